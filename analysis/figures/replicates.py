"""Figures of what single replicates do, which a mean hides."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from scipy import special

from analysis import dataset, risk, typography
from analysis.comparisons import QUANTILES, compare
from analysis.dataset import as_sweep, thinned
from analysis.figures import layout, palette
from analysis.figures.chart import PULLS, Chart, Noise
from analysis.figures.curves import BOUND
from analysis.figures.layout import (
    FAINT,
    INK,
    FigSize,
    NothingToDraw,
    OwnAxes,
    Room,
    panels,
    some_priors,
    spread,
)
from analysis.figures.log_axes import log_axis, pulls_axis
from analysis.figures.palette import BEST_POSSIBLE, BLUE, RED, Look, key
from analysis.figures.text import Labels, Ready, letters, names, plain
from analysis.replicates import fits_in_a_block, quantiles
from pipeline.checks import whole_number
from pipeline.console.formatting import counted
from pipeline.estimates.mean_regret import LEVEL
from pipeline.estimates.moments import sample_moments
from pipeline.priors.base import Floats

_MOST_CELLS = 6
_MOST_REPLICATES_IN_A_QUANTILE = 10_000
_MEDIANS_PER_CURVE = 13
_PATH: Look = {"color": BLUE, "linewidth": 0.7, "alpha": 0.45}
_MEAN_PATH: Look = {"color": RED, "linewidth": 2}
_WHISKER: Look = {"linewidth": 1.2}
_BOX: Look = {"linewidth": 6}
_MEDIAN: Look = {"color": INK, "marker": "|", "markersize": 10, "markeredgewidth": 1.2, "linestyle": ""}
_MEAN: Look = {"color": INK, "marker": "D", "markersize": 3.6, "markerfacecolor": "white", "linestyle": ""}
_ROW, _FURTHER_LINE = 0.21, 0.13  # inches
_LETTERS_IN_A_ROW = 26


def _cells_with_replicates(sweep: xr.Dataset) -> np.ndarray:
    return (sweep["status"].values == "done") & bool(sweep.sizes["replicate"])


def _cells_with_paths(sweep: xr.Dataset) -> np.ndarray:
    single = sweep["policy_single_path"].values
    if not single.any():
        raise NothingToDraw(
            f"a single path, but each checkpoint of {typography.listed(dataset.labels(sweep, 'policy'))} "
            "comes from a run tuned to it. Sweep with policy.tuned_for=1e6, say, to fix the tuning"
        )
    cells = np.argwhere(_cells_with_replicates(sweep) & single)
    if not len(cells):
        raise NothingToDraw("a finished cell with replicates")
    return cells


def _first_paths(
    ds: xr.Dataset, replicates: int, ax: OwnAxes
) -> tuple[xr.Dataset, np.ndarray, list[xr.Dataset]]:
    """Return the sweep, the places of the cells to draw, and each one's paths and mean path."""
    sweep = thinned(ds).isel(replicate=slice(whole_number("replicates", replicates, 1, 1000)))
    cells = _cells_with_paths(sweep)
    shown = cells if ax is not None else cells[spread(len(cells), _MOST_CELLS)]
    parts = (sweep[["successes", "expected_regret"]].isel(prior=i, policy=j).compute() for i, j in shown)
    return sweep, shown, [part.assign(average_reward=part["successes"] / part["n"]) for part in parts]


def paths_shown(ds: xr.Dataset, replicates: int = 20) -> pd.DataFrame:
    """Return the `average_reward` that `sample_paths` draws, with a row for each cell, replicate and n."""
    tables = [
        part["average_reward"].to_dataframe().reset_index() for part in _first_paths(ds, replicates, None)[2]
    ]
    return pd.concat(tables)[[*dataset.CELL, "replicate", "n", "average_reward"]].dropna(ignore_index=True)


def sample_paths(
    ds: xr.Dataset,
    replicates: int = 20,
    *,
    ax: OwnAxes = None,
    labels: Labels = None,
    figsize: FigSize = None,
) -> Figure:
    """Draw the average reward of the first replicates, a panel a cell: up to six, or all on `ax`."""
    sweep, shown, parts = _first_paths(ds, replicates, ax)
    cells = _cells_with_paths(sweep)
    n, priors, policies = sweep["n"].values, names(sweep, "prior", labels), names(sweep, "policy", labels)
    tuned = int((~sweep["policy_single_path"].values).sum())
    notes = layout.shown_of(len(shown), len(cells), "cells")
    if tuned:
        notes.append(f"Left out: {counted(tuned, 'policy', 'policies')} with no single path.")
    keys = [key("one replicate", **_PATH), key("c, the best arm's chance", **BEST_POSSIBLE)]
    if any(part["expected_regret"].notnull().any() for part in parts):
        keys.append(key("exact mean", **_MEAN_PATH))
    titles = [Ready(f"{plain(policies[j])}\non {plain(priors[i])}") for i, j in shown]
    made = panels(titles, PULLS, "average reward", keys, notes, ax, figsize)
    for axes, part, c in zip(made, parts, sweep["c"].values[shown[:, 0]], strict=True):
        pulls_axis(axes, n)
        rewards, mean = part["average_reward"].values, c - part["expected_regret"].values / n
        known = np.isfinite(rewards).any(axis=0)
        axes.plot(n[known], rewards[:, known].T, marker="." if known.sum() == 1 else "", **_PATH)
        axes.plot(n[np.isfinite(mean)], mean[np.isfinite(mean)], **_MEAN_PATH)
        axes.axhline(c, **BEST_POSSIBLE)
        axes.set_ylim(-0.02 * c, min(1.04, 2 * c))
    return layout.figure_of(made[0])


def _first_replicates(ds: xr.Dataset, need: str, ax: OwnAxes) -> tuple[xr.Dataset, list[str]]:
    """Return the priors to draw, with no more replicates than a quantile's curve needs; and notes."""
    sweep = thinned(ds)
    sweep, notes = some_priors(sweep, _cells_with_replicates(sweep).any(axis=1), need, ax)
    if sweep.sizes["replicate"] > _MOST_REPLICATES_IN_A_QUANTILE:
        notes.append(f"This rests on the first {_MOST_REPLICATES_IN_A_QUANTILE:,} replicates.")
    return sweep.isel(replicate=slice(_MOST_REPLICATES_IN_A_QUANTILE)), notes


def _gap_quantiles(
    ds: xr.Dataset, q: float | Iterable[float], level: float, ax: OwnAxes
) -> tuple[xr.Dataset, xr.Dataset, list[str]]:
    sweep, notes = _first_replicates(ds, "a finished cell with replicates", ax)
    found = risk.gap_quantiles(sweep, q, level)
    return (
        sweep,
        found.sortby("quantile") if "quantile" in found.dims else found.expand_dims("quantile", 2),
        notes,
    )


def quantiles_shown(ds: xr.Dataset, q: float) -> xr.Dataset:
    """Return the `analysis.gap_quantiles` that the figure draws."""
    return _gap_quantiles(ds, q, LEVEL, None)[1]


def gap_quantiles(
    ds: xr.Dataset,
    q: float | Iterable[float] = (0.05, 0.5, 0.95),
    level: float = LEVEL,
    *,
    ax: OwnAxes = None,
    labels: Labels = None,
    figsize: FigSize = None,
) -> Figure:
    """Draw a single run's realised gap against n: the middle quantile of `q` as a line, in a band.

    The band runs from the lowest of `q` to the highest. The line's bars hold with probability `level`.
    """
    sweep, found, notes = _gap_quantiles(ds, q, level, ax)
    shares, c = found["quantile"].values, sweep["c"].values[:, None, None]
    line = found.isel(quantile=len(shares) // 2)
    gaps, low, high = (line[name].values for name in ("gap", "interval_low", "interval_high"))
    # With too few replicates an end is only the gap's own bound.
    low, high = np.where((low > c - 1) & (high < c), [low, high], np.nan)
    noise = Noise(np.ones(gaps.shape, bool), low, high, f"{100 * line['quantile'].item():g}% quantile", level)
    bands = None
    if len(shares) > 1:
        bands = np.moveaxis(found["gap"].values[:, :, [0, -1]], 2, 0)
        notes.insert(0, f"A band runs from the {100 * shares[0]:g}% quantile to the {100 * shares[-1]:g}%.")
    if (gaps <= 0).any():
        notes.append("A lucky run's gap can be negative, and is drawn at 0.")
    chart = Chart(
        sweep, np.maximum(gaps, 0), "gap of a single run", "log with zero", noise, bands=bands, notes=notes
    )
    return chart.draw(ax, labels, figsize)


def _median_arm_gap(ds: xr.Dataset, ax: OwnAxes) -> tuple[xr.Dataset, xr.Dataset, list[str]]:
    """Return the priors to draw, their medians, and notes."""
    need = "replicates that record arm_gap"
    sweep, notes = _first_replicates(ds, need, ax)
    # Each checkpoint has noise of its own, so more of them would only draw a scribble.
    stops = np.searchsorted(sweep["n"].values, sweep["policy_last_pull"].values, side="right") - 1
    sweep = sweep.isel(n=np.union1d(spread(sweep.sizes["n"], _MEDIANS_PER_CURVE), stops.clip(0)))
    gaps = sweep["arm_gap"].compute() if fits_in_a_block(sweep["arm_gap"]) else sweep["arm_gap"]
    size = sample_moments(gaps.variable).size
    if not size.any():
        raise NothingToDraw(need)
    # The median lies between these quantiles, whatever the law. The smallest sample sets them for all.
    fewest = size[size > 0].min()
    reach = (special.ndtri((1 + LEVEL) / 2) / np.sqrt(fewest) + 1 / fewest) / 2
    median, *ends = quantiles(gaps, np.clip([0.5, 0.5 - reach, 0.5 + reach], 0, 1).tolist())
    low, high = np.where(reach < 0.5, ends, np.nan)
    found = {"median": median, "interval_low": low, "interval_high": high}
    return sweep, dataset.result(sweep, dataset.CURVE, found, level=LEVEL), notes


def median_arm_gap(ds: xr.Dataset) -> xr.Dataset:
    """Return the `median` that `arm_gap` draws, with `interval_low` and `interval_high`."""
    return _median_arm_gap(ds, None)[1]


def arm_gap(ds: xr.Dataset, *, ax: OwnAxes = None, labels: Labels = None, figsize: FigSize = None) -> Figure:
    """Draw how far below c lies the arm that makes the n-th pull: the median over replicates, against n."""
    sweep, found, notes = _median_arm_gap(ds, ax)
    median, low, high = (found[name].values for name in ("median", "interval_low", "interval_high"))
    noise = Noise(np.ones(median.shape, bool), low, high, "median")
    notes = [
        "A median ignores a minority of pulls on poor arms, so it does not rank policies by regret.",
        *notes,
    ]
    chart = Chart(sweep, median, "median c − θ of the arm in use", "log with zero", noise, notes=notes)
    return chart.draw(ax, labels, figsize)


def _regret_axis(axes: Axes, values: Floats, mean: Floats) -> None:
    """Use a logarithmic axis where the means are far apart, or all the values are and can be shown."""
    if any(0 < 5 * np.nanmin(spanned) < np.nanmax(spanned) for spanned in (mean, values)):
        log_axis(axes, "x", values, margin=0.05)
    else:
        axes.xaxis.set_major_locator(MaxNLocator(2, min_n_ticks=2))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: typography.number(value, 9)))


def _boxes(axes: Axes, spread_of: Floats, mean: Floats, colours: list[str]) -> None:
    rows, (lowest, lower, median, upper, highest) = np.arange(len(mean)), spread_of
    axes.hlines(rows, lowest, highest, colors=colours, **_WHISKER)
    axes.hlines(rows, lower, upper, colors=colours, **_BOX)
    axes.plot(median, rows, **_MEDIAN)
    axes.plot(mean, rows, **_MEAN)


def distribution(
    ds: xr.Dataset,
    n: float | None = None,
    *,
    ax: OwnAxes = None,
    labels: Labels = None,
    figsize: FigSize = None,
) -> Figure:
    """Draw a box plot of the replicates' regret at checkpoint `n`, by default the horizon."""
    sweep, need = as_sweep(ds), "replicates that reach this checkpoint"
    sweep, notes = some_priors(sweep, _cells_with_replicates(sweep).any(axis=1), need, ax)
    found = compare(sweep, dataset.checkpoints(sweep, n)[:1])
    ranked = np.where(found["median"].notnull(), found["mean"], np.nan)
    if not (rows := palette.named_policies(sweep, ranked)):
        raise NothingToDraw(need)
    colours = [look["color"] for look in palette.looks(sweep, rows).values()]
    every = names(sweep, "policy", labels)
    policies = [plain(every[j], _LETTERS_IN_A_ROW, 2) for j in rows]
    least = sweep["least_regret"].sel(n=found["n"]).values[:, 0]
    keys = [key("5% to 95% of replicates", color=FAINT, **_WHISKER), key("25% to 75%", color=FAINT, **_BOX)]
    keys += [key("median", **_MEDIAN), key("mean", **_MEAN)]
    if np.isfinite(least).any():
        keys.append(key("least possible mean", **BOUND))
    if absent := int(np.isnan(ranked).all(axis=(0, 2)).sum()):
        notes.append(
            f"Left out: {counted(absent, 'policy', 'policies')} with no replicate that gets this far."
        )
    notes += layout.shown_of(len(rows), sweep.sizes["policy"] - absent, "policies")
    notes.append("Where no box shows, the replicates barely differ.")
    if (found["q05"] <= 0).any():
        notes.append("A lucky run has a regret of 0 or less, which lies off the left of a logarithmic axis.")
    x = f"regret after {typography.pulls(found['n'].item())} pulls"
    pitch = _ROW + _FURTHER_LINE * max(name.count("\n") for name in policies)
    room = Room(left=layout.INCHES_PER_LETTER * max(map(letters, policies)), height=pitch * (len(rows) + 1))
    made = panels(names(sweep, "prior", labels), x, "", keys, notes, ax, figsize, room)
    for i, axes in enumerate(made):
        spread_of, mean = np.array([found[name].values[i, rows, 0] for name in QUANTILES]), ranked[i, rows, 0]
        _boxes(axes, spread_of, mean, colours)
        axes.axvline(least[i], **BOUND)
        if np.isfinite(mean).any():
            _regret_axis(axes, np.concatenate([spread_of.ravel(), mean, least[[i]]]), mean)
        axes.set_yticks(range(len(rows)), policies)
        axes.tick_params(axis="y", length=0, labelleft=layout.starts_a_row(axes, made))
        axes.set_ylim(len(rows) - 0.4, -0.6)
    return layout.figure_of(made[0])
