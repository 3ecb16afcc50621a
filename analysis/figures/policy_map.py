"""The map of the best policy, over priors and horizons."""

from itertools import groupby

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from analysis import dataset
from analysis.comparisons import best_policy
from analysis.figures import layout, palette
from analysis.figures.layout import FONT, Key, NothingToDraw, OwnAxes
from analysis.figures.log_axes import log_axis
from analysis.figures.palette import Look
from analysis.figures.text import Labels, letters, names, plain
from pipeline.priors.base import Floats

MOST_ROWS, _MOST_SHADES = 40, 8
_TAG_LETTER, _ROW, _WIDTH = 0.085, 0.36, 11.0  # inches
_TIE: Look = {"fill": False, "hatch": "////", "edgecolor": "#ffffff99", "linewidth": 0}


def _stretches(values: np.ndarray, edges: Floats) -> list[tuple[int, float, float]]:
    """Return each run of equal values, with the edges at which it starts and ends."""
    runs = ((value, list(run)) for value, run in groupby(range(len(values)), values.__getitem__))
    return [(int(value), edges[run[0]], edges[run[-1] + 1]) for value, run in runs]


def _edges(n: Floats) -> Floats:
    return np.concatenate([[n[0] / 1.3], np.sqrt(n[1:] * n[:-1]), [n[-1] * 1.3]])


def _block(axes: Axes, row: int, start: float, end: float, **look: object) -> None:
    axes.add_artist(Rectangle((start, row - 0.44), end - start, 0.88, **look))  # type: ignore[arg-type]


def _tagged_block(axes: Axes, row: int, start: float, end: float, colour: str, tag: str) -> None:
    _block(axes, row, start, end, facecolor=colour, edgecolor="white", linewidth=1)
    left, right = axes.get_xlim()
    inches = layout.inches(axes)[0] * np.log(end / start) / np.log(right / left)
    if tag.isdigit() and inches >= (len(tag) + 2) * _TAG_LETTER:
        tag = f"k={tag}"
    if inches >= len(tag) * _TAG_LETTER:
        ink = "white" if np.dot(to_rgb(colour), [0.3, 0.59, 0.11]) < 0.55 else "black"
        backing = {"facecolor": colour, "linewidth": 0, "pad": 0.6}
        axes.text(
            np.sqrt(start * end), row, tag, color=ink, fontsize=FONT, ha="center", va="center", bbox=backing
        )


def _keys(policies: list[str], tags: dict[int, str], looks: dict[int, Look], has_ties: bool) -> list[Key]:
    shaded = [j for j, tag in tags.items() if tag.isdigit()]
    unlisted = set(shaded) - {shaded[at] for at in layout.spread(len(shaded), _MOST_SHADES)}
    keys: list[Key] = [
        (Patch(color=looks[j]["color"]), palette.tagged(tag, policies[j]))
        for j, tag in tags.items()
        if j not in unlisted
    ]
    tie = Patch(**{**_TIE, "fill": True, "facecolor": layout.FAINT})
    return keys + [(tie, "tied with another policy")] * has_ties


def _map_axes(priors: list[str], keys: list[Key], note: str, ax: OwnAxes) -> Axes:
    if ax is not None:
        return layout.own_axes(ax, 1, keys)[0]
    figure, bottom = layout.sheet(_WIDTH, _ROW * len(priors) + 0.7, keys, [note.strip()])
    left = 0.3 + layout.INCHES_PER_LETTER * max(map(letters, priors))
    axes = layout.add_axes(figure, left, bottom + 0.55, _WIDTH - left - 0.25, _ROW * len(priors))
    axes.spines["left"].set_visible(False)
    return axes


def best_policy_map(ds: xr.Dataset, *, ax: OwnAxes = None, labels: Labels = None) -> Figure:
    """Draw the policy of least mean regret, for each prior and horizon, in one panel."""
    whole = dataset.thinned(ds)
    sweep = whole.isel(prior=layout.spread(whole.sizes["prior"], MOST_ROWS))
    found = best_policy(sweep)
    best = sweep.indexes["policy"].get_indexer(found["best"].values.ravel()).reshape(found["best"].shape)
    leaders, tied = np.unique(best[best >= 0]).tolist(), found["tied"].values
    if not leaders:
        raise NothingToDraw("a finished cell")
    looks, tags = palette.looks(sweep, leaders), palette.tags(sweep, leaders)
    priors = [plain(name, 44, 2) for name in names(sweep, "prior", labels)]
    note = f"{len(priors)} of the {whole.sizes['prior']:,} priors are shown." * (
        whole.sizes["prior"] > len(priors)
    )
    stops = (sweep["policy_last_pull"] < sweep["n"][-1]) & sweep["expected_regret"][..., -1].isnull()
    note += " A policy that stops early competes only until then." * bool(stops.any())
    axes = _map_axes(
        list(priors), _keys(names(sweep, "policy", labels), tags, looks, bool(tied.any())), note, ax
    )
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
    axes.set_xlabel("horizon, n")
    axes.tick_params(axis="y", length=0)
    return layout.figure_of(axes)
