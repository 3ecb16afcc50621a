"""Panels: the caller's, or new ones in a figure that matplotlib's constrained layout arranges."""

import io
import math
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.figures.legends import Key, inches, legend_on_top, legend_outside
from analysis.figures.text import plain
from pipeline.checks import InputError, real_number
from pipeline.console.formatting import counted

MOST_PANELS = 12
INK, FAINT, GRID = "#222222", "#666666", "#e8e8e8"
FONT = 9
INCHES_PER_LETTER = 0.068
# In inches. A cell is a panel with its title and labels.
_NARROWEST_CELL, _AROUND_A_PANEL, _USUAL_HEIGHT, _LOWEST_PANEL = 2.7, 0.85, 1.9, 0.5

OwnAxes = Axes | Iterable[Axes] | None
FigSize = tuple[float, float | None] | None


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


class Room(NamedTuple):
    """Inches wanted: left of each row for its names, right of each panel, and a panel's height."""

    left: float = 0
    right: float = 0
    height: float = 0


def spread(count: int, most: int) -> np.ndarray:
    """Return at most `most` of `count` positions, evenly apart."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def shown_of(shown: int, total: int, plural: str) -> list[str]:
    """Return a note that only some are shown, or none."""
    return [f"{shown} of the {total:,} {plural} are shown."] if shown < total else []


def some_priors(
    sweep: xr.Dataset, usable: np.ndarray | np.bool_, need: str, ax: OwnAxes
) -> tuple[xr.Dataset, list[str]]:
    """Return the usable priors, or on new axes as many as fit; and any note on the rest."""
    found = np.flatnonzero(usable)
    if not len(found):
        raise NothingToDraw(need)
    shown = found if ax is not None else found[spread(len(found), MOST_PANELS)]
    notes = shown_of(len(shown), len(found), "priors")
    return sweep if len(shown) == sweep.sizes["prior"] else sweep.isel(prior=shown), notes


def figure_of(axes: Axes) -> Figure:
    return axes.figure.figure  # type: ignore[return-value]  # the second step leaves a subfigure


def starts_a_row(axes: Axes, among: Sequence[Axes]) -> bool:
    return axes.get_position().x0 < min(other.get_position().x0 for other in among) + 0.01


def _own_panels(titles: Sequence[str], keys: Sequence[Key], ax: OwnAxes, room: Room) -> list[Axes]:
    given: list[Any] = list(np.ravel(list(ax))) if isinstance(ax, Iterable) else [ax]
    if wrong := [item for item in given if not isinstance(item, Axes)]:
        raise InputError(
            f"ax={wrong[0]!r} is not allowed. Use a matplotlib Axes, or a list or array of them."
        )
    if len(given) < len(titles):
        raise InputError(
            f"This figure has {counted(len(titles), 'panel')}, and ax has "
            f"{counted(len(given), 'Axes', 'Axes')}. Give one for each, or select fewer with ds.sel(prior=…)."
        )
    made = given[: len(titles)]
    for axes, title in zip(made, titles, strict=True):
        letter = INCHES_PER_LETTER * axes.title.get_fontsize() / FONT
        # The layout has yet to run. A lone panel will give up room to its legend.
        width = 0.7 * inches(axes)[0] if len(made) == 1 else inches(axes)[0] + 0.25
        axes.set_title(plain(title, max(12, int(width / letter)), 4))
    if figure_of(made[0]).get_layout_engine() is None:  # nothing else would make room for the legend
        figure_of(made[0]).set_layout_engine("constrained")
    legend_outside(made, keys, room.right)
    return made


def _size(figsize: FigSize, count: int, room: Room) -> tuple[float, float | None]:
    if figsize is None:
        return 6.5 if count == 1 else room.left + (7.0 if count in (2, 4, 5, 6) else 9.5), None
    if not (isinstance(figsize, tuple | list) and len(figsize) == 2):
        raise InputError(f"figsize={figsize!r} is not allowed. Use inches, such as (6.5, 4) or (6.5, None).")
    width = real_number("figsize's width", figsize[0], 2, 100)
    return width, None if figsize[1] is None else real_number("figsize's height", figsize[1], 1, 100)


def _columns(count: int, width: float, height: float | None, room: Room) -> int:
    """Return as many columns as fit, or for a given height those that shrink the panels least."""
    if height is None:
        most = min(count, max(1, int(width / _NARROWEST_CELL)))
        return math.ceil(count / math.ceil(count / most))

    def scale(columns: int) -> float:
        tall = height / math.ceil(count / columns) - _AROUND_A_PANEL
        return min(width / columns / _NARROWEST_CELL, tall / (room.height or _USUAL_HEIGHT))

    return max(range(1, count + 1), key=scale)


def _new_panels(
    titles: Sequence[str], keys: Sequence[Key], notes: Sequence[str], figsize: FigSize, room: Room
) -> list[Axes]:
    width, height = _size(figsize, len(titles), room)
    figure = ShowableFigure((width, height or 4), dpi=130, facecolor="white", layout="constrained")
    footer = textwrap.fill(" ".join(notes), int((width - 0.2) / 0.062))
    margins = inches(legend_on_top(figure, keys, FONT))[1] + 0.2
    if footer:
        margins += inches(figure.supxlabel(footer, x=0.01, ha="left", fontsize=FONT - 1, color=FAINT))[1]
    columns = _columns(len(titles), width - room.left, height and height - margins, room)
    rows, cell = math.ceil(len(titles) / columns), (width - room.left) / columns
    # Named rows take the place of tick labels, and need most of their height.
    ticks, lowest = (0.2, 0.8 * room.height) if room.left else (0.7, _LOWEST_PANEL)
    titles = [plain(title, max(12, int((cell - ticks) / 0.076)), 4) for title in titles]
    around = _AROUND_A_PANEL + 0.17 * max(title.count("\n") for title in titles)
    if height is None:
        figure.set_figheight(
            margins + rows * (around + (room.height or np.clip(0.5 * cell, _USUAL_HEIGHT, 3.2)))
        )
    elif height < (least := margins + rows * (around + lowest)):
        raise InputError(
            f"figsize={figsize!r} is too low for these panels and their legend, which need "
            f"{least:.1f} inches. Use figsize=({width:g}, None), or select fewer priors or policies."
        )
    grid = figure.add_gridspec(rows, columns)
    made = [figure.add_subplot(grid[i]) for i in range(len(titles))]
    for axes, title in zip(made, titles, strict=True):
        axes.set_title(title, fontsize=FONT + 0.5, color=INK, loc="left", y=1)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color(FAINT)
        axes.tick_params(which="both", labelsize=FONT, color=FAINT, labelcolor=INK)
        axes.grid(color=GRID, linewidth=0.7)
        axes.set_axisbelow(True)
        for axis in (axes.xaxis, axes.yaxis):
            axis.label.set(fontsize=FONT, color=INK)
    return made


def panels(
    titles: Sequence[str],
    x: str,
    y: str,
    keys: Sequence[Key],
    notes: Sequence[str],
    ax: OwnAxes,
    figsize: FigSize,
    room: Room = Room(),  # noqa: B008
) -> list[Axes]:
    """Return one panel for each title, with a legend outside them. Only a new figure has the notes."""
    if ax is not None and figsize is not None:
        raise InputError("figsize is for a new figure, and ax is in one of yours. Give only one of them.")
    made = (
        _new_panels(titles, keys, notes, figsize, room) if ax is None else _own_panels(titles, keys, ax, room)
    )
    for axes in made:
        axes.set_xlabel(x)
        axes.set_ylabel(y if starts_a_row(axes, made) else "")
    return made


def say(axes: Axes, text: str) -> None:
    """Write in an empty panel why it is empty."""
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", fontsize=FONT, color=FAINT)
