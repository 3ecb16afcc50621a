"""The map of the best policy, over priors and horizons."""

from itertools import groupby
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.text import Text

from analysis import dataset
from analysis.comparisons import best_policy
from analysis.figures import layout, palette
from analysis.figures.layout import FONT, FigSize, NothingToDraw, OwnAxes, Room
from analysis.figures.legends import Key
from analysis.figures.log_axes import log_axis
from analysis.figures.palette import Look
from analysis.figures.text import Labels, names, plain
from pipeline.priors.base import Floats

MOST_ROWS, _MOST_SHADES = 40, 8
_ROW, _PIXELS_TO_SPARE = 0.4, 2  # a row is in inches
_TIE: Look = {"fill": False, "hatch": "////", "edgecolor": "#ffffff99", "linewidth": 0}


def _stretches(values: np.ndarray, edges: Floats) -> list[tuple[int, float, float]]:
    """Return each run of equal values, with the edges at which it starts and ends."""
    runs = ((value, list(run)) for value, run in groupby(range(len(values)), values.__getitem__))
    return [(int(value), edges[run[0]], edges[run[-1] + 1]) for value, run in runs]


def _edges(n: Floats) -> Floats:
    return np.concatenate([[n[0] / 1.3], np.sqrt(n[1:] * n[:-1]), [n[-1] * 1.3]])


def _block(axes: Axes, row: int, start: float, end: float, **look: object) -> None:
    axes.add_artist(Rectangle((start, row - 0.44), end - start, 0.88, **look))  # type: ignore[arg-type]


class _BlockTag(Text):
    """The first of some names that fits its block, at whatever size the panel is drawn."""

    def __init__(self, start: float, end: float, row: int, choices: list[str], **look: Any) -> None:
        super().__init__(np.sqrt(start * end), row, choices[0], in_layout=False, **look)
        self.ends, self.choices = [(start, row), (end, row)], choices

    def draw(self, renderer: RendererBase) -> None:
        room = np.ptp(self.get_transform().transform(self.ends)[:, 0])
        for choice in self.choices:
            self.set_text(choice)
            if self.get_window_extent(renderer).width + _PIXELS_TO_SPARE <= room:
                return super().draw(renderer)
        self.set_text("")


def _tagged_block(axes: Axes, row: int, start: float, end: float, colour: str, tag: str) -> None:
    _block(axes, row, start, end, facecolor=colour, edgecolor="white", linewidth=1)
    ink = "white" if np.dot(to_rgb(colour), [0.3, 0.59, 0.11]) < 0.55 else "black"
    backing = {"facecolor": colour, "linewidth": 0, "pad": 0.6}
    look = {"color": ink, "fontsize": FONT, "ha": "center", "va": "center", "bbox": backing}
    axes.add_artist(_BlockTag(start, end, row, [f"k={tag}", tag] if tag.isdigit() else [tag], **look))


def _keys(policies: list[str], tags: dict[int, str], looks: dict[int, Look], has_ties: bool) -> list[Key]:
    shaded = [j for j, tag in tags.items() if tag.isdigit()]
    unlisted = set(shaded) - {shaded[at] for at in layout.spread(len(shaded), _MOST_SHADES)}
    keys: list[Key] = [
        (Patch(color=looks[j]["color"]), palette.tagged(tag, policies[j]))
        for j, tag in tags.items()
        if j not in unlisted
    ]
    tie = Patch(**{**_TIE, "fill": True, "facecolor": layout.FAINT})
    return [*keys, (tie, "tied with another policy")] if has_ties else keys


def best_policy_map(
    ds: xr.Dataset, *, ax: OwnAxes = None, labels: Labels = None, figsize: FigSize = None
) -> Figure:
    """Draw the policy of least mean regret, for each prior and horizon, in one panel."""
    whole = dataset.thinned(ds)
    sweep = whole.isel(prior=layout.spread(whole.sizes["prior"], MOST_ROWS))
    found = best_policy(sweep)
    best = sweep.indexes["policy"].get_indexer(found["best"].values.ravel()).reshape(found["best"].shape)
    leaders, tied = np.unique(best[best >= 0]).tolist(), found["tied"].values
    if not leaders:
        raise NothingToDraw("a finished cell")
    looks, tags = palette.looks(sweep, leaders), palette.tags(sweep, leaders)
    priors = [plain(name, 24, 3) for name in names(sweep, "prior", labels)]
    notes = layout.shown_of(len(priors), whole.sizes["prior"], "priors")
    if ((sweep["policy_last_pull"] < sweep["n"][-1]) & sweep["expected_regret"][..., -1].isnull()).any():
        notes.append("A policy that stops early competes only until then.")
    keys = _keys(names(sweep, "policy", labels), tags, looks, bool(tied.any()))
    (axes,) = layout.panels([""], "horizon, n", "", keys, notes, ax, figsize, Room(height=_ROW * len(priors)))
    axes.grid(False)
    axes.spines["left"].set_visible(False)
    n = found["n"].values.astype(float)
    log_axis(axes, "x", _edges(n), margin=0, marked=n[-1])
    for row in np.flatnonzero((best >= 0).any(axis=1)).tolist():
        ranked = best[row] >= 0
        edges = _edges(n[ranked])
        for j, start, end in _stretches(best[row, ranked], edges):
            _tagged_block(axes, row, start, end, looks[j]["color"], tags[j])
        for _, start, end in filter(lambda stretch: stretch[0], _stretches(tied[row, ranked], edges)):
            _block(axes, row, start, end, **_TIE)
    axes.set_yticks(range(len(priors)), priors)
    axes.set_ylim(len(priors) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    return layout.figure_of(axes)
