"""Panels: the caller's, or new ones laid out in inches, as matplotlib's layout would draw them twice."""

import io
import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.figures.text import letters, plain
from pipeline.checks import InputError
from pipeline.console.formatting import counted

MOST_PANELS = 12
INK, FAINT, GRID = "#222222", "#666666", "#e8e8e8"
FONT = 9
INCHES_PER_LETTER = 0.068
_LINE = 0.2
_LEFT, _RIGHT, _BETWEEN, _BELOW = 0.85, 0.25, 0.7, 0.6

Key = tuple[Artist, str]
OwnAxes = Axes | Iterable[Axes] | None


class NothingToDraw(InputError):
    """The sweep lacks what a figure shows."""

    def __init__(self, need: str) -> None:
        super().__init__(f"There is nothing to draw: this figure needs {need}.")


class ShowableFigure(Figure):
    """A figure that a notebook can show although pyplot, with its global state, never saw it."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def spread(count: int, most: int) -> np.ndarray:
    """Return at most `most` of `count` positions, evenly apart."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def some_priors(
    sweep: xr.Dataset, usable: np.ndarray | np.bool_, need: str, ax: OwnAxes
) -> tuple[xr.Dataset, str]:
    """Return the usable priors, or on new axes as many as fit; and a note on the rest."""
    found = np.flatnonzero(usable)
    if not len(found):
        raise NothingToDraw(need)
    shown = found if ax is not None else found[spread(len(found), MOST_PANELS)]
    note = f"{len(shown)} of the {len(found):,} priors are shown." * (len(shown) < len(found))
    return sweep if len(shown) == sweep.sizes["prior"] else sweep.isel(prior=shown), note


def figure_of(axes: Axes) -> Figure:
    return axes.figure.figure  # type: ignore[return-value]  # the second step leaves a subfigure


def own_axes(ax: OwnAxes, count: int, keys: Sequence[Key]) -> list[Axes]:
    """Return the first `count` of the caller's axes, with the legend on the first."""
    given: list[Any] = list(np.ravel(list(ax))) if isinstance(ax, Iterable) else [ax]
    if wrong := [item for item in given if not isinstance(item, Axes)]:
        raise InputError(
            f"ax={wrong[0]!r} is not allowed. Use a matplotlib Axes, or a list or array of them."
        )
    if len(given) < count:
        raise InputError(
            f"This figure has {counted(count, 'panel')}, and ax has {counted(len(given), 'Axes', 'Axes')}. "
            "Give one for each, or select fewer with ds.sel(prior=…)."
        )
    if keys:
        given[0].legend(*zip(*keys, strict=True), fontsize="small", handlelength=2.6)
    return given[:count]


def sheet(width: float, body: float, keys: Sequence[Key], notes: Sequence[str]) -> tuple[Figure, float]:
    """Return a figure with `body` inches between a legend and notes, and the height where they start."""
    longest = max((letters(label) for _, label in keys), default=0)
    columns = max(1, int((width - 0.3) / (0.62 + longest * INCHES_PER_LETTER)))
    legend_rows = math.ceil(len(keys) / columns)
    footer = textwrap.wrap(" ".join(filter(None, notes)), int((width - 0.4) / 0.06))
    bottom = 0.16 * len(footer) + 0.08
    height = bottom + body + _LINE * legend_rows + 0.12
    figure = ShowableFigure((width, height), dpi=130, facecolor="white")
    figure.set_layout_engine("none")
    if keys:
        handles, texts = zip(*keys, strict=True)
        options = {"frameon": False, "fontsize": FONT, "handlelength": 3, "columnspacing": 1.2}
        figure.legend(handles, texts, loc="upper center", ncols=math.ceil(len(keys) / legend_rows), **options)
    figure.text(0.2 / width, 0.08 / height, "\n".join(footer), fontsize=FONT - 1, color=FAINT, va="bottom")
    return figure, bottom


def add_axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = figure.get_size_inches()
    axes = figure.add_axes((left / across, bottom / up, width / across, height / up))
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(FAINT)
    axes.tick_params(which="both", labelsize=FONT, color=FAINT, labelcolor=INK)
    for axis in (axes.xaxis, axes.yaxis):
        axis.label.set(fontsize=FONT, color=INK)
    axes.set_axisbelow(True)
    return axes


def inches(axes: Axes) -> tuple[float, float]:
    """Return the width and height of a panel."""
    return axes.bbox.width / axes.figure.dpi, axes.bbox.height / axes.figure.dpi


def starts_a_row(axes: Axes, among: Sequence[Axes]) -> bool:
    return axes.get_position().x0 < min(other.get_position().x0 for other in among) + 0.01


def _new_panels(
    titles: Sequence[str], keys: Sequence[Key], notes: Sequence[str], left: float, right: float, tall: float
) -> list[Axes]:
    columns = 2 if len(titles) == 4 else min(len(titles), 3)
    rows = math.ceil(len(titles) / columns)
    width, usual_height = {1: (7.5, 3.6), 2: (11.0, 3.0), 3: (11.0, 2.5)}[columns]
    tall, between = tall or usual_height, right + (0.35 if left else _BETWEEN)
    left, right = left or _LEFT, right + _RIGHT
    wide = (width - left - right - between * (columns - 1)) / columns
    titles = [plain(title, int((wide + right - 0.05) / 0.076), 3) for title in titles]
    pitch = tall + _BELOW + 0.12 + 0.17 * (1 + max(title.count("\n") for title in titles))
    figure, bottom = sheet(width, rows * pitch, keys, notes)
    made = []
    for i, title in enumerate(titles):
        row, column = divmod(i, columns)
        corner = (left + column * (wide + between), bottom + (rows - 1 - row) * pitch + _BELOW)
        axes = add_axes(figure, *corner, wide, tall)
        axes.set_title(title, fontsize=FONT + 0.5, color=INK, loc="left", y=1)
        axes.grid(color=GRID, linewidth=0.7)
        made.append(axes)
    return made


def panels(
    titles: Sequence[str],
    x: str,
    y: str,
    keys: Sequence[Key],
    notes: Sequence[str],
    ax: OwnAxes,
    *,
    left: float = 0,
    right: float = 0,
    tall: float = 0,
) -> list[Axes]:
    """Return one panel for each title.

    New ones can have inches `left` of each row for its names, inches `right` of each panel, and a height.
    """
    if ax is None:
        made = _new_panels(titles, keys, notes, left, right, tall)
    else:
        made = own_axes(ax, len(titles), keys)
        for axes, title in zip(made, titles, strict=True):
            axes.set_title(plain(title, max(20, int(inches(axes)[0] / 0.09)), 3))
    for axes in made:
        axes.set_xlabel(x)
        axes.set_ylabel(y if starts_a_row(axes, made) else "")
    return made


def say(axes: Axes, text: str) -> None:
    """Write in an empty panel why it is empty."""
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", fontsize=FONT, color=FAINT)
