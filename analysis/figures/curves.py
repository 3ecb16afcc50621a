"""Curves against n: one panel for each prior, and one line for each policy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.curves import estimate
from analysis.dataset import labels, thinned
from analysis.figures.layout import FAINT, INK, MOST_PANELS, Key, NothingToDraw, log_axis, panels, say, spread
from analysis.figures.palette import OTHERS, Look, key, looks, named_policies
from analysis.rates import slopes_by_decade
from pipeline.formatting import counted
from pipeline.priors.base import Floats

PULLS = "pulls, n"
_BOUND: Look = {"color": INK, "linewidth": 3, "alpha": 0.35, "zorder": 1.6}
_LIMIT: Look = {"marker": "<", "markersize": 5.5, "linestyle": "", "markeredgewidth": 0, "clip_on": False}
_DOT: Look = {"marker": "o", "markersize": 3.4, "linestyle": "", "markeredgewidth": 0.8, "zorder": 3}
_MOST_GREY = 200
_HEADROOM = 8


def some_priors(sweep: xr.Dataset, usable: np.ndarray | np.bool_, need: str) -> tuple[xr.Dataset, str]:
    """Return as many of the usable priors as a figure can hold, and a note if some were left out."""
    found = np.flatnonzero(usable)
    if not len(found):
        raise NothingToDraw(need)
    note = f"{MOST_PANELS} of {len(found):,} priors are shown; select others with ds.sel(prior=…)."
    return sweep.isel(prior=found[spread(len(found), MOST_PANELS)]), note if len(found) > MOST_PANELS else ""


def _with_regret(
    sweep: xr.Dataset, usable: np.ndarray | bool = True, need: str = ""
) -> tuple[xr.Dataset, str]:
    computed = np.isfinite(sweep["expected_regret"].values).any(axis=-1) | (sweep["status"].values == "done")
    return some_priors(sweep, computed.any(axis=1) & usable, need or "a finished cell")


@dataclass(frozen=True)
class _Chart:
    figure: Figure
    axes: list[Axes]
    looks: dict[int, Look]


def _lines(
    sweep: xr.Dataset,
    values: Floats,
    y: str,
    *,
    merit: Floats | None = None,
    keys: Sequence[Key] = (),
    notes: Sequence[str] = (),
) -> _Chart:
    """Draw values over (prior, policy, n). The policies of least `merit` are among those that are named."""
    drawn = np.flatnonzero(np.isfinite(values).any(axis=(0, 2)))
    if not len(drawn):
        raise NothingToDraw(f"a cell with a value of its {y}")
    n, policies = sweep["n"].values, labels(sweep, "policy")
    given = looks(sweep, named_policies(sweep, values if merit is None else merit))
    others = drawn[~np.isin(drawn, list(given))]
    legend = [key(policies[j], **look) for j, look in given.items()]
    legend += [key(counted(len(others), "other policy", "other policies"), **OTHERS)] if len(others) else []
    figure, made = panels(labels(sweep, "prior"), PULLS, y, [*legend, *keys], notes)
    for axes, curves in zip(made, values, strict=True):
        log_axis(axes, "x", n, margin=0.015)
        for j in [*others[spread(len(others), _MOST_GREY)], *given]:
            known = np.isfinite(curves[j])
            lone: Look = {"marker": "_", "markersize": 14} if known.sum() == 1 else {}
            axes.plot(n[known], curves[j, known], **given.get(j, OTHERS), **lone)
    return _Chart(figure, made, given)


def _positive(values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan)


def _regret_chart(
    sweep: xr.Dataset, per: Floats, y: str, note: str, drawn: np.ndarray, limit: Floats
) -> Figure:
    """Draw the `drawn` policies' mean regret divided by `per`, which is over (prior, n), and each `limit`."""
    n, per = sweep["n"].values, per[:, None]
    sample = estimate(sweep, "replicates", 0.05)
    exact = sweep["expected_regret"].values
    mean = np.where(drawn[:, None], np.where(np.isnan(exact), sample.mean, exact) / per, np.nan)
    bound = sweep["lower_bound"].values / per[:, 0]
    present = {
        "simulated mean, 95% band": (sample.trusted.any(), {"color": FAINT, **_DOT}),
        "no band can be trusted": (
            (~sample.trusted & (sample.mean > 0))[:, drawn].any(),
            {"color": FAINT, "markerfacecolor": "white", **_DOT},
        ),
        "limit, where it is above 0": (np.isfinite(limit[:, drawn]).any(), {"color": FAINT, **_LIMIT}),
        "asymptotic lower bound": (np.isfinite(bound).any(), _BOUND),
    }
    keys = [key(label, **look) for label, (shown, look) in present.items() if shown]
    chart = _lines(sweep, mean, y, keys=keys, notes=[_what_lines_are(exact, mean), note])
    for i, axes in enumerate(chart.axes):
        axes.plot(n, bound[i], **_BOUND)
        for place, (j, look) in enumerate(chart.looks.items()):
            band = (values[i, j] / per[i, 0] for values in sample[:3])
            _simulation(axes, n, *band, trusted=sample.trusted[i, j], colour=look["color"], place=place)
        named = list(chart.looks)
        curves = _positive(np.concatenate([mean[i], sample.mean[i, named] / per[i]], axis=None))
        # A far limit or bound would squeeze the curves flat, so it runs off the panel, unless it is level.
        floor = np.fmin.reduce(curves) / _HEADROOM
        beyond = np.append(np.maximum(limit[i, named], floor), np.maximum(bound[i], min(floor, bound[i, 0])))
        log_axis(axes, "y", np.append(curves, beyond))
        for j, look in chart.looks.items():
            arrow = {**_LIMIT, "color": look["color"], "marker": "v" if limit[i, j] < floor else "<"}
            axes.plot(1.025, np.maximum(limit[i, j], floor), transform=axes.get_yaxis_transform(), **arrow)
        if not (mean[i] > 0).any():
            say(axes, "no regret" if (mean[i] == 0).any() else "no results")
    return chart.figure


def _what_lines_are(exact: Floats, mean: Floats) -> str:
    simulated = np.isnan(exact) & ~np.isnan(mean)
    if not simulated.any():
        return "Lines are exact."
    if np.isnan(exact).all():
        return "Lines are simulated means."
    return "Lines are exact for the policies that have an exact curve, and simulated means for the others."


def _simulation(
    axes: Axes,
    n: Floats,
    mean: Floats,
    low: Floats,
    high: Floats,
    *,
    trusted: np.ndarray,
    colour: str,
    place: int,
) -> None:
    if trusted.any():
        axes.fill_between(n, low, high, where=trusted.tolist(), color=colour, alpha=0.18, linewidth=0)
    # Each policy's dots start at another checkpoint, so that close curves do not hide each other's.
    step = max(1, len(n) // 6)
    dotted = (np.arange(len(n))[::-1] % step == place % step) & (mean > 0)
    for shown, face in ((dotted & trusted, colour), (dotted & ~trusted, "white")):
        if shown.any():
            axes.plot(n[shown], mean[shown], color=colour, markerfacecolor=face, **_DOT)


def _gap_chart(sweep: xr.Dataset, drawn: np.ndarray) -> Figure:
    sweep, note = _with_regret(sweep)
    per = np.broadcast_to(sweep["n"].values, (sweep.sizes["prior"], sweep.sizes["n"]))
    limit = _positive(sweep["c"].values[:, None] - sweep["limit"].values)
    return _regret_chart(sweep, per, "gap: c − average reward", note, drawn, limit)


def gap(ds: xr.Dataset) -> Figure:
    """Draw the gap against n: exact curves, simulated means with bands, limits and the lower bound."""
    sweep = thinned(ds)
    return _gap_chart(sweep, np.ones(sweep.sizes["policy"], bool))


def m_distributions(ds: xr.Dataset) -> Figure:
    """Draw the gap of `random_run` under each law of M, side by side."""
    sweep = thinned(ds)
    drawn = sweep["policy_name"].values == "random_run"
    if not drawn.any():
        raise NothingToDraw("the policy random_run")
    return _gap_chart(sweep, drawn)


def regret_over_bound(ds: xr.Dataset) -> Figure:
    """Draw regret over the lower bound n·ρ, on the priors to which it applies."""
    sweep = thinned(ds)
    bounded = np.isfinite(sweep["lower_bound"].values).any(axis=1)
    sweep, note = _with_regret(sweep, bounded, "a prior with a lower bound: c = 1, and a power tail there")
    everyone, no_limit = np.ones(sweep.sizes["policy"], bool), np.full(sweep["limit"].shape, np.nan)
    return _regret_chart(sweep, sweep["lower_bound"].values, "regret / lower bound", note, everyone, no_limit)


def poor_share(ds: xr.Dataset) -> Figure:
    """Draw the exact share of pulls on poor arms, those with θ ≤ c/2."""
    sweep = thinned(ds)
    sweep, note = some_priors(
        sweep, (sweep["expected_poor_share"].values > 0).any(axis=(1, 2)), "exact curves"
    )
    share = _positive(sweep["expected_poor_share"].values)
    chart = _lines(sweep, share, "share of pulls with θ ≤ c/2", notes=["Lines are exact.", note])
    for axes, values in zip(chart.axes, share, strict=True):
        log_axis(axes, "y", values)
    return chart.figure


def local_slopes(ds: xr.Dataset) -> Figure:
    """Draw the slope of log gap against log n. That of a power law levels off below 0."""
    sweep, note = _with_regret(thinned(ds))
    n, mean = sweep["n"].values, estimate(sweep, "auto", 0.05).mean
    slopes = slopes_by_decade(n, mean / n)
    notes = [_what_lines_are(sweep["expected_regret"].values, mean), "Each slope spans about a decade.", note]
    merit = np.where(np.isfinite(slopes).any(axis=-1, keepdims=True), mean, np.nan)
    return _lines(sweep, slopes, "slope of log gap on log n", merit=merit, notes=notes).figure
