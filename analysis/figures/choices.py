"""Figures for choosing a policy: the best one, the best k, and where each k ends up."""

from itertools import groupby
from string import ascii_uppercase

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import MaxNLocator

from analysis import comparisons, typography
from analysis.curves import estimate
from analysis.dataset import labels, thinned
from analysis.figures import layout
from analysis.figures.curves import some_priors
from analysis.figures.layout import FAINT, FONT, INK, NothingToDraw, log_axis, panels, plain
from analysis.figures.palette import COLOURS, Look, key, looks, ramp_family
from pipeline.priors.base import Floats

_MOST_ROWS, _MOST_SHADES = 40, 8
_TAG_LETTER = 0.085  # inches
_ROW, _MAP_WIDTH = 0.36, 11.0
_TIE: Look = {"fill": False, "hatch": "////", "edgecolor": "#ffffff99", "linewidth": 0}
_BLUE, _RED = COLOURS[-1], COLOURS[0]


def _tags(sweep: xr.Dataset, leaders: list[int]) -> dict[int, str]:
    """Return a short mark for each leader: its k in the family that has the ramp, and otherwise a letter."""
    k = sweep["policy_k"].values.astype(float)
    ramp = [j for j in ramp_family(sweep, leaders) if np.isfinite(k[j])]
    tags = {j: f"k={k[j]:g}" for j in ramp} if len(set(k[ramp])) == len(ramp) else {}
    lettered = [j for j in leaders if j not in tags]
    return tags | {j: ascii_uppercase[i % 26] + str(i // 26 or "") for i, j in enumerate(lettered)}


def _stretches(values: np.ndarray, edges: Floats) -> list[tuple[int, float, float]]:
    """Return each run of equal values, with the edges at which it starts and ends."""
    runs = ((value, list(run)) for value, run in groupby(range(len(values)), values.__getitem__))
    return [(int(value), edges[run[0]], edges[run[-1] + 1]) for value, run in runs]


def _block(axes: Axes, row: int, start: float, end: float, **look: object) -> None:
    axes.add_artist(Rectangle((start, row - 0.44), end - start, 0.88, **look))  # type: ignore[arg-type]


def _map_row(
    axes: Axes, row: int, stretch: tuple[float, float], colour: str, tag: str, inches: float
) -> None:
    _block(axes, row, *stretch, facecolor=colour, edgecolor="white", linewidth=1)
    if inches < len(tag) * _TAG_LETTER:
        tag = tag.removeprefix("k=")
    if inches >= len(tag) * _TAG_LETTER:
        ink = "white" if np.dot(to_rgb(colour), [0.3, 0.59, 0.11]) < 0.55 else "black"
        backing = {"facecolor": colour, "linewidth": 0, "pad": 0.6}
        middle = np.sqrt(stretch[0] * stretch[1])
        axes.text(middle, row, tag, color=ink, fontsize=FONT, ha="center", va="center", bbox=backing)


def best_policy_map(ds: xr.Dataset) -> Figure:
    """Draw the policy of least mean regret, for each prior and horizon."""
    whole = thinned(ds)
    sweep = whole.isel(prior=layout.spread(whole.sizes["prior"], _MOST_ROWS))
    first, unbeaten = comparisons.leaders(comparisons.jointly(sweep, "auto", 0.95))
    leaders = np.unique(first[first >= 0]).tolist()
    if not leaders:
        raise NothingToDraw("a finished cell")
    given, tags, names = looks(sweep, leaders), _tags(sweep, leaders), labels(sweep, "policy")
    shaded = [j for j in leaders if "=" in tags[j]]
    unlisted = set(shaded) - {shaded[at] for at in layout.spread(len(shaded), _MOST_SHADES)}
    keys: list[layout.Key] = [
        (Patch(color=given[j]["color"]), plain(names[j] if "=" in tags[j] else f"{tags[j]}: {names[j]}"))
        for j in leaders
        if j not in unlisted
    ]
    priors = [plain(label, 52, 2) for label in labels(sweep, "prior")]
    notes = ["A number is k." * bool(shaded), "Hatched: another policy is tied with it."]
    notes += [f"{len(priors)} of {whole.sizes['prior']:,} priors are shown."] * (
        whole.sizes["prior"] > len(priors)
    )
    figure, bottom = layout.sheet(_MAP_WIDTH, _ROW * len(priors) + 0.7, keys, notes)
    left = 0.3 + layout.INCHES_PER_LETTER * max(len(line) for label in priors for line in label.split("\n"))
    wide = _MAP_WIDTH - left - 0.25
    axes = layout.add_axes(figure, left, bottom + 0.55, wide, _ROW * len(priors))
    n = sweep["n"].values.astype(float)
    edges = np.concatenate([[n[0] / 1.3], np.sqrt(n[1:] * n[:-1]), [n[-1] * 1.3]])
    for row, (best, tied) in enumerate(zip(first, unbeaten.sum(axis=1) > 1, strict=True)):
        for j, start, end in _stretches(best, edges):
            if j >= 0:
                inches = wide * np.log(end / start) / np.log(edges[-1] / edges[0])
                _map_row(axes, row, (start, end), given[j]["color"], tags[j], inches)
        for _, start, end in filter(lambda stretch: stretch[0], _stretches(tied, edges)):
            _block(axes, row, start, end, **_TIE)
    log_axis(axes, "x", edges, margin=0)
    axes.set_yticks(range(len(priors)), priors)
    axes.set_ylim(len(priors) - 0.5, -0.5)
    axes.set_xlabel("horizon, n", fontsize=FONT, color=INK)
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    return figure


def _several_k(ds: xr.Dataset) -> xr.Dataset:
    sweep = thinned(ds)
    if (sweep["policy_name"].values == "fixed_run").sum() < 2:
        raise NothingToDraw("fixed_run with several k. Sweep policy.k=1,2,3")
    return comparisons.family(sweep, "fixed_run").sortby("policy_k")


def _k_axis(axes: Axes, which: str, k: Floats) -> None:
    if k.max() > 30 * k.min():
        log_axis(axes, which, k)
    else:
        axes.set(**{f"{which}lim": (k.min() - 0.5, k.max() + 0.5)})
        getattr(axes, f"{which}axis").set_major_locator(MaxNLocator(6, integer=True))


def best_k(ds: xr.Dataset) -> Figure:
    """Draw the best k of `fixed_run` against the horizon."""
    sweep = _several_k(ds)
    best, note = some_priors(
        found := comparisons.best_k(sweep), np.isfinite(found["k"].values).any(axis=1), "a finished cell"
    )
    n, k = best["n"].values, sweep["policy_k"].values.astype(float)
    edge: Look = {"color": FAINT, "linewidth": 1, "linestyle": (0, (4, 2))}
    keys = [
        key("best k", color=_BLUE, linewidth=1.8),
        (Patch(color=_BLUE, alpha=0.18, linewidth=0), "tied with it"),
        key("largest k in the sweep", **edge),
    ]
    figure, made = panels(labels(best, "prior"), "horizon, n", "k", keys, [note])
    for i, axes in enumerate(made):
        log_axis(axes, "x", n, margin=0.015)
        _k_axis(axes, "y", k)
        axes.axhline(k.max(), **edge)
        low, high = (best[end].values[i] for end in ("k_low", "k_high"))
        axes.fill_between(n, low, high, step="mid", color=_BLUE, alpha=0.18, linewidth=0)
        axes.step(n, best["k"].values[i], where="mid", color=_BLUE, linewidth=1.8, marker="o" * (len(n) == 1))
    return figure


def limits(ds: xr.Dataset) -> Figure:
    """Draw w_k, the limit of `fixed_run`, against k, beside its average reward at the horizon."""
    sweep = _several_k(ds)
    sweep, note = some_priors(
        sweep, np.isfinite(sweep["limit"].values).any(axis=1), "the limits of fixed_run"
    )
    k, horizon = sweep["policy_k"].values.astype(float), sweep["n"].values[-1]
    reached = sweep["c"].values[:, None] - estimate(sweep, "auto", 0.05).mean[..., -1] / horizon
    lines: dict[str, Look] = {
        "c, the best possible": {"color": INK, "linewidth": 1, "linestyle": (0, (4, 2))},
        "wₖ, the limit": {"color": _BLUE, "linewidth": 1.6, "marker": "o", "markersize": 4},
        f"mean after {typography.pulls(horizon)} pulls": {
            "color": _RED,
            "linestyle": "",
            "marker": "x",
            "markersize": 5,
        },
    }
    keys = [key(label, **look) for label, look in lines.items()]
    figure, made = panels(labels(sweep, "prior"), "run of failures, k", "average reward", keys, [note])
    for axes, *curves in zip(
        made, np.outer(sweep["c"], np.ones(len(k))), sweep["limit"].values, reached, strict=True
    ):
        _k_axis(axes, "x", k)
        for curve, look in zip(curves, lines.values(), strict=True):
            axes.plot(k, curve, **look)
        axes.ticklabel_format(axis="y", useOffset=False)
    return figure
