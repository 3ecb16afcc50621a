"""Figures for choosing the k of `fixed_run`: the best one, and where each ends up."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from analysis import comparisons, typography
from analysis.curves import evidence_of
from analysis.dataset import thinned
from analysis.figures.layout import FAINT, FigSize, NothingToDraw, OwnAxes, figure_of, panels, some_priors
from analysis.figures.log_axes import log_axis, pulls_axis
from analysis.figures.palette import BEST_POSSIBLE, BLUE, RED, Look, key
from analysis.figures.text import Labels, names
from pipeline.estimates.mean_regret import LEVEL, estimate
from pipeline.priors.base import Floats


def several_k(ds: xr.Dataset) -> xr.Dataset:
    """Return the family that these figures are about, by k."""
    sweep = thinned(ds)
    if (sweep["policy_name"].values == "fixed_run").sum() < 2:
        raise NothingToDraw("fixed_run with several k. Sweep policy.k=1,2,3")
    return comparisons.family(sweep, "fixed_run").sortby("policy_k")


def _k_axis(axes: Axes, which: str, k: Floats) -> None:
    if k.max() > 30 * k.min():
        log_axis(axes, which, k, marked=k.max())
    else:
        axes.set(**{f"{which}lim": (k.min() - 0.5, k.max() + 0.5)})
        getattr(axes, f"{which}axis").set_major_locator(MaxNLocator(6, integer=True))


def best_k(ds: xr.Dataset, *, ax: OwnAxes = None, labels: Labels = None, figsize: FigSize = None) -> Figure:
    """Draw the best k of `fixed_run` against the horizon."""
    sweep = several_k(ds)
    found = comparisons.best_k(sweep)
    best, notes = some_priors(found, np.isfinite(found["k"].values).any(axis=1), "a finished cell", ax)
    n, k = best["n"].values, sweep["policy_k"].values
    edge: Look = {"color": FAINT, "linewidth": 1, "linestyle": (0, (4, 2))}
    keys = [
        key("best k", color=BLUE, linewidth=1.8),
        (Patch(color=BLUE, alpha=0.18, linewidth=0), "tied with it"),
        key("largest k in the sweep", **edge),
    ]
    made = panels(names(best, "prior", labels), "horizon, n", "k", keys, notes, ax, figsize)
    for i, axes in enumerate(made):
        pulls_axis(axes, n)
        _k_axis(axes, "y", k)
        axes.axhline(k.max(), **edge)
        known = np.isfinite(best["k"].values[i])
        middle, low, high = (best[name].values[i, known] for name in ("k", "k_low", "k_high"))
        axes.fill_between(n[known], low, high, step="mid", color=BLUE, alpha=0.18, linewidth=0)
        axes.step(
            n[known], middle, where="mid", color=BLUE, linewidth=1.8, marker="o" if len(middle) == 1 else ""
        )
    return figure_of(made[0])


def limits(ds: xr.Dataset, *, ax: OwnAxes = None, labels: Labels = None, figsize: FigSize = None) -> Figure:
    """Draw w_k, the limit of `fixed_run`, against k, beside its average reward at the horizon."""
    sweep = several_k(ds)
    sweep, notes = some_priors(
        sweep, np.isfinite(sweep["limit"].values).any(axis=1), "the limits of fixed_run", ax
    )
    k, c, n = (sweep[name].values for name in ("policy_k", "c", "n"))
    found = estimate(evidence_of(sweep), 1 - LEVEL)
    last = np.flatnonzero(np.append(True, np.isfinite(found.mean[..., 1:]).any(axis=(0, 1))))[-1]
    reached, high, low = (c[:, None] - regret[..., last] / n[last] for regret in found[:3])
    has_bar = ~found.exact[..., last] & ~found.is_worst_case[..., last]
    lines: dict[str, Look] = {
        "c, the best arm's chance": BEST_POSSIBLE,
        "wₖ, the limit": {"color": BLUE, "linewidth": 1.6, "marker": "o", "markersize": 4},
        f"mean after {typography.pulls(n[last])} pulls": {
            "color": RED,
            "linestyle": "",
            "marker": "x",
            "markersize": 5,
        },
    }
    keys = [key(label, **look) for label, look in lines.items()]
    if has_bar.any():
        notes.insert(0, "A bar is a simulated mean's 95% interval.")
    made = panels(
        names(sweep, "prior", labels), "run of failures, k", "average reward", keys, notes, ax, figsize
    )
    for i, axes in enumerate(made):
        _k_axis(axes, "x", k)
        for curve, look in zip(
            (np.full(len(k), c[i]), sweep["limit"].values[i], reached[i]), lines.values(), strict=True
        ):
            axes.plot(k, curve, **look)
        axes.vlines(k[has_bar[i]], low[i, has_bar[i]], high[i, has_bar[i]], color=RED, linewidth=0.8)
        axes.ticklabel_format(axis="y", useOffset=False)
    return figure_of(made[0])
