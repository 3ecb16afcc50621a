"""Text for figures: a stored label is drawn letter for letter, and the caller's as matplotlib reads it."""

import re
import textwrap
from collections.abc import Mapping

import xarray as xr

from analysis import dataset
from analysis.names import readable_labels
from pipeline.checks import InputError

Labels = Mapping[str, str] | None


class Ready(str):
    """Text that goes to matplotlib as it is."""


def _wrapped(text: str, width: int) -> list[str]:
    """Break lines between parameters, or anywhere if one of those is too long.

    >>> _wrapped("Law, values [1, 2], c = 1", 17)
    ['Law,', 'values [1, 2],', 'c = 1']
    """
    parts = re.split(r"(?<=,) (?=[^\W\d])", text)
    if max(map(len, parts)) > width:
        return textwrap.wrap(text, width)
    unbroken = " ".join(part.replace(" ", "\0") for part in parts)
    return [line.replace("\0", " ") for line in textwrap.wrap(unbroken, width, break_on_hyphens=False)]


def wrapped(text: str, width: int) -> str:
    """Break text that is ready for matplotlib into lines, unless it holds mathematics."""
    if re.search(r"(?<!\\)\$", text):
        return text
    lines = (line for given in text.replace(r"\$", "$").split("\n") for line in _wrapped(given, width))
    return "\n".join(lines).replace("$", r"\$")


def plain(text: str, width: int = 90, lines: int = 1) -> Ready:
    """Return text cut in the middle to fit, with nothing that matplotlib reads as mathematics."""
    if isinstance(text, Ready):
        return text if lines == 1 else Ready(wrapped(text, width))
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    room = width if lines == 1 else max(60, (width - 6) * lines)
    if len(text) > room:
        text = f"{text[: room // 2]}…{text[-(room // 2 - 1) :]}"
    return Ready(wrapped(text.replace("$", r"\$"), width))


def letters(text: str) -> int:
    """Return about how many letters wide matplotlib draws this text.

    >>> letters(r"$\\alpha^{2}$ or")
    5
    """
    return max(len(re.sub(r"[${}^]", "", re.sub(r"\\[a-zA-Z]+", "x", line))) for line in text.split("\n"))


def names(sweep: xr.Dataset, dim: str, labels: Labels) -> list[str]:
    """Return what to call each prior or policy."""
    if not isinstance(labels, Mapping | None):
        raise InputError(
            f'labels={labels!r} is not allowed. Use a dict such as {{"fixed_run(k=2)": "k = 2"}}.'
        )
    own = {label: Ready(text) for label, text in (labels or {}).items()}
    readable = readable_labels(sweep[dim])
    return [own.get(label, readable[label]) for label in dataset.labels(sweep, dim)]
