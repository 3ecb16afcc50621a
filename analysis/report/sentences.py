"""Parts of the report's sentences. Whatever a user wrote goes in through `say`, which escapes it."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np
import pandas as pd
import xarray as xr
from markupsafe import Markup

from analysis.dataset import labels
from analysis.names import readable_labels
from analysis.typography import listed, number, span
from pipeline.console.formatting import counted

LAWS = {
    "power": "falls as a power of n",
    "log": "falls only logarithmically",
    "plateau": "levels off above 0",
    "zero": "is 0",
}
LAW_NAMES = {
    "power": "a power of n",
    "log": "logarithmic",
    "subpower": "slower than any power",
    "plateau": "levels off",
    "zero": "0",
    "unclear": "unclear",
}
_RAISED = "⁻⁰¹²³⁴⁵⁶⁷⁸⁹ᵐ"
_MOST_NAMES = 12
# c − limit is a difference of two numbers near c, and has no three digits to show below this share of c.
_LEAST_GAP = 1e-13


def say(template: str, *values: object) -> Markup:
    return Markup(template).format(*values)


def together(sentences: Iterable[Markup]) -> Markup:
    return Markup(" ").join(sentences)


def as_plain_text(text: Markup) -> str:
    """Return a sentence for a terminal, which may have no raised digits.

    >>> as_plain_text(say("<b>{}</b> falls like n<sup>−1</sup> to 10⁻¹²", "<i>"))
    '<i> falls like n^−1 to 10^−12'
    """
    plain = text.replace(Markup("<sup>"), "^").striptags()
    return re.sub(f"[{_RAISED}]+", lambda run: "^" + unicodedata.normalize("NFKC", run[0]), plain)


def series(parts: Sequence[Markup]) -> Markup:
    """Join parts that may hold commas of their own.

    >>> series([Markup(part) for part in ("a, 1", "b", "c")]).striptags()
    'a, 1; b; and c'
    """
    if len(parts) < 3:
        return Markup(" and ").join(parts)
    return Markup("; ").join([*parts[:-1], "and " + parts[-1]])


def _ranges(counts: Sequence[float]) -> str:
    """Return whole numbers, with each run of three or more by its ends.

    >>> _ranges([1, 2, 3, 4, 6, 8, 9])
    '1 to 4, 6, 8 and 9'
    """
    runs = ([k for _, k in run] for _, run in groupby(enumerate(sorted(counts)), lambda at: at[1] - at[0]))
    written = (
        [f"{run[0]:.0f} to {run[-1]:.0f}"] if len(run) > 2 else map("{:.0f}".format, run) for run in runs
    )
    return listed([part for parts in written for part in parts], len(counts))


class Names:
    """The readable names of a sweep's priors and policies, as markup."""

    def __init__(self, sweep: xr.Dataset) -> None:
        self.readable = readable_labels(sweep)
        is_fixed = (sweep["policy_name"].values == "fixed_run") & np.isfinite(sweep["policy_k"].values)
        self._k = pd.Series(sweep["policy_k"].values, labels(sweep, "policy"))[is_fixed].to_dict()
        self._priors = labels(sweep, "prior")

    def __call__(self, label: str) -> Markup:
        return say('<b class="name">{}</b>', self.readable[label])

    def _parts(self, chosen: list[str]) -> Iterator[Markup]:
        fixed = [label for label in chosen if label in self._k]
        for label in chosen:
            if len(fixed) < 2 or label not in self._k:
                yield self(label)
            elif label == fixed[0]:
                yield say('<b class="name">Fixed run, k = {}</b>', _ranges([self._k[one] for one in fixed]))

    def of(self, chosen: Iterable[str], plural: str = "policies") -> Markup:
        """Name them all. More than a sentence can hold are counted, and named from the first to the last."""
        parts = list(self._parts(chosen := list(chosen)))
        if len(parts) > _MOST_NAMES:
            return say("{:,} {}, from {} to {}", len(chosen), plural, self(chosen[0]), self(chosen[-1]))
        return series(parts)

    def priors(self, chosen: Iterable[str]) -> Markup:
        if len(chosen := list(chosen)) == len(self._priors) > 1:
            return Markup(out_of(len(chosen), len(chosen), "prior"))
        return self.of(chosen, "priors")


def verb(count: int, singular: str = "is", plural: str = "are") -> str:
    return singular if count == 1 else plural


def out_of(count: int, total: int, noun: str) -> str:
    """Return a count as a part of its total.

    >>> out_of(2, 6, "prior"), out_of(2, 2, "prior")
    ('2 of the 6 priors', 'both priors')
    """
    if count < total:
        return f"{count:,} of the {counted(total, noun)}"
    return {1: f"the one {noun}", 2: f"both {noun}s"}.get(total, f"all {counted(total, noun)}")


def factor(ratio: float) -> str:
    """Return a ratio to three digits, or to as many more as tell it from 1.

    >>> factor(4012.3), factor(1.234), factor(1.000123), factor(1.0)
    ('4,010', '1.23', '1.00012', '1')
    """
    apart = abs(ratio - 1)
    return number(ratio, 2 + math.ceil(-math.log10(apart)) if 1e-7 < apart < 0.1 else 3)


def about(*cells: pd.Series) -> str:
    """Mark a figure that rests on a simulated mean."""
    return "" if all(cell["exact"] for cell in cells) else "about "


def regret_of(cell: pd.Series) -> str:
    """Return a mean regret, with its uncertainty if it is simulated."""
    if cell["exact"]:
        return number(cell["mean"])
    if math.isnan(cell["joint_low"]):
        return f"about {number(cell['mean'])} (simulated, with no reliable interval)"
    return f"about {number(cell['mean'])} (95% interval {span(cell['joint_low'], cell['joint_high'])})"


def as_much_as(cell: pd.Series, other: pd.Series) -> str:
    """Return the regret of `cell`, measured by that of `other`, which is above 0."""
    ratio = factor(cell["mean"] / other["mean"])
    return about(cell, other) + ("the same regret" if ratio == "1" else f"{ratio} times as much regret")


def is_too_small_to_show(cells: pd.DataFrame | pd.Series) -> pd.Series:
    return cells["limit_gap"] <= _LEAST_GAP * cells["c"]


def limit_gap(cell: pd.Series) -> str:
    """Return what the gap tends to. Unlike the limit itself, this never rounds to look optimal."""
    if cell["verdict"] != "not optimal":
        return "0" if cell["verdict"] == "optimal" else ""
    if cell["limit_kind"] == "random":
        return "a random value"
    if math.isnan(cell["limit_gap"]):
        return "a value above 0"
    if is_too_small_to_show(cell):
        return f"a value above 0 but below {number(_LEAST_GAP)}"
    return number(cell["limit_gap"])


def milestones(values: Sequence[float], most: int) -> list[float]:
    """Return up to so many checkpoints that end at the last and lie whole decades apart, where they can."""
    logs = np.log10(values)
    step = max(1, math.ceil(logs[-1] / most))
    wanted = np.arange(logs[-1], 0.5, -step)[::-1]
    return list(dict.fromkeys([*(values[np.abs(logs - at).argmin()] for at in wanted), values[-1]]))
