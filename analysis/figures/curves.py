"""Figures of each policy's mean against n."""

from dataclasses import replace

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from analysis.curves import Source, evidence_of
from analysis.dataset import thinned, with_bounds_loaded
from analysis.figures.chart import Chart, Guide, Noise
from analysis.figures.layout import INK, FigSize, NothingToDraw, OwnAxes, some_priors
from analysis.figures.palette import BEST_POSSIBLE, Look
from analysis.figures.text import Labels
from analysis.rates import slopes_by_decade
from pipeline.estimates.mean_regret import LEVEL, Estimates, estimate
from pipeline.priors.base import Floats

LEAST = "least possible regret"
BOUND: Look = {"color": INK, "linewidth": 3.5, "alpha": 0.3, "zorder": 1.6}
_ASYMPTOTIC = "asymptotic lower bound"
_NEEDS_LEAST = "least_regret. Run the sweep again with optimum=true"
# An excess below this share of the regret may be no more than the error of the least regret.
_LEAST_EXCESS = 1e-5
_LONGEST_BAR = 3  # times the mean


def _estimated(
    ds: xr.Dataset, source: Source, ax: OwnAxes, yardstick: str = "", need: str = "a finished cell"
) -> tuple[xr.Dataset, Estimates, list[str]]:
    """Return the priors to draw, which have results and any `yardstick`; their mean regret; and a note."""
    sweep = thinned(ds)
    usable = (sweep["status"].values == "done").any(axis=1)
    if not usable.all():
        usable |= sweep["expected_regret"].notnull().any(["policy", "n"]).values
    lacking = usable & ~(sweep[yardstick].values > 0).any(axis=1) if yardstick else np.zeros_like(usable)
    sweep, notes = some_priors(sweep, usable & ~lacking, need, ax)
    if lacking.any():
        notes.append(f"Left out: {lacking.sum():,} of the priors, where this is undefined.")
    sweep = with_bounds_loaded(sweep)
    return sweep, estimate(evidence_of(sweep, source), 1 - LEVEL), notes


def _chart(
    sweep: xr.Dataset,
    found: Estimates,
    y: str,
    notes: list[str],
    per: Floats | float = 1.0,
    plus: Floats | float = 0.0,
) -> Chart:
    """Return a chart of mean regret / `per` + `plus`. Both broadcast over (prior, policy, n)."""
    # A worst-case interval, or nearly one, says nothing of how far this mean is likely to be out.
    no_bar = found.is_worst_case | (found.high > _LONGEST_BAR * found.mean)
    ends = np.sort([np.where(no_bar, np.nan, end) / per + plus for end in (found.low, found.high)], axis=0)
    noise = Noise(~found.exact, *ends)
    if (~found.exact & (found.mean < sweep["least_regret"].values[:, None])).any():
        notes = ["A simulated mean can beat what is possible, by chance.", *notes]
    return Chart(
        sweep, found.mean / per + plus, y, noise=noise, merit=found.mean, notes=notes, if_zero="no regret"
    )


def _positive(values: Floats) -> Floats:
    return np.where(values > 0, values, np.nan)


def _shortfall_in_the_limit(sweep: xr.Dataset) -> Floats:
    """Return c − limit over (prior, policy), for the curves that are one endless run and do not reach c."""
    short = _positive(sweep["c"].values[:, None] - sweep["limit"].values)
    return np.where(sweep["policy_single_path"].values, short, np.nan)


def _gap_chart(sweep: xr.Dataset, found: Estimates, notes: list[str]) -> Chart:
    n, least = sweep["n"].values, _positive(sweep["least_regret"].values)
    asymptotic = np.where(np.isnan(least).all(axis=1, keepdims=True), sweep["lower_bound"].values, np.nan)
    guides = [
        Guide("least possible gap", BOUND, least / n),
        Guide(_ASYMPTOTIC, {**BOUND, "linestyle": ":"}, asymptotic / n),
    ]
    chart = _chart(sweep, found, "gap: c − average reward", notes, per=n)
    return replace(chart, guides=guides, limits=_shortfall_in_the_limit(sweep))


def gap(
    ds: xr.Dataset,
    *,
    ax: OwnAxes = None,
    labels: Labels = None,
    figsize: FigSize = None,
    source: Source = "auto",
) -> Figure:
    """Draw the gap against n, with each limit and the least possible gap (or else the asymptotic bound)."""
    return _gap_chart(*_estimated(ds, source, ax)).draw(ax, labels, figsize)


def m_distributions(
    ds: xr.Dataset,
    *,
    ax: OwnAxes = None,
    labels: Labels = None,
    figsize: FigSize = None,
    source: Source = "auto",
) -> Figure:
    """Draw the gap of `random_run` under each law of M, side by side."""
    if not thinned(ds)["m_dist_name"].values.astype(bool).any():
        raise NothingToDraw("a policy with a law of M, such as random_run")
    chart = _gap_chart(*_estimated(ds, source, ax))
    # The others are blanked, and not dropped, so that each policy keeps the look that it has elsewhere.
    drawn = chart.sweep["m_dist_name"].values != ""
    return replace(chart, values=np.where(drawn[:, None], chart.values, np.nan)).draw(ax, labels, figsize)


def average_reward(
    ds: xr.Dataset,
    *,
    ax: OwnAxes = None,
    labels: Labels = None,
    figsize: FigSize = None,
    source: Source = "auto",
) -> Figure:
    """Draw the mean of successes/n against n, below c and the most that any policy could average."""
    sweep, found, notes = _estimated(ds, source, ax)
    n, c = sweep["n"].values, sweep["c"].values[:, None]
    guides = [
        Guide("c, the best arm's chance", BEST_POSSIBLE, c * np.ones(len(n))),
        Guide("the most that is possible", BOUND, c - sweep["least_regret"].values / n),
    ]
    chart = _chart(sweep, found, "average reward", notes, per=-n, plus=c[..., None])
    return replace(chart, scale="linear", guides=guides, limits=c - _shortfall_in_the_limit(sweep)).draw(
        ax, labels, figsize
    )


def _ratio_chart(
    sweep: xr.Dataset, found: Estimates, notes: list[str], yardstick: Floats, name: str
) -> Chart:
    chart = _chart(sweep, found, f"regret / {name}", notes, per=_positive(yardstick)[:, None])
    return replace(chart, guides=[Guide(name, BOUND, np.where(yardstick > 0, 1.0, np.nan))])


def regret_over_least(
    ds: xr.Dataset,
    *,
    ax: OwnAxes = None,
    labels: Labels = None,
    figsize: FigSize = None,
    source: Source = "auto",
) -> Figure:
    """Draw mean regret as a multiple of the least that any policy could have."""
    sweep, found, notes = _estimated(ds, source, ax, "least_regret", _NEEDS_LEAST)
    return _ratio_chart(sweep, found, notes, sweep["least_regret"].values, LEAST).draw(ax, labels, figsize)


def excess_regret(
    ds: xr.Dataset,
    *,
    ax: OwnAxes = None,
    labels: Labels = None,
    figsize: FigSize = None,
    source: Source = "auto",
) -> Figure:
    """Draw mean regret minus the least that any policy could have: the successes that are lost needlessly."""
    sweep, found, notes = _estimated(ds, source, ax, "least_regret", _NEEDS_LEAST)
    chart = _chart(sweep, found, f"regret − {LEAST}", notes, plus=-sweep["least_regret"].values[:, None])
    error = np.maximum(_LEAST_EXCESS * found.mean, (found.high - found.mean) * found.exact)
    excess = np.where(chart.values <= error, 0, chart.values)
    if (excess[..., 1:] == 0).any():
        notes = ["An excess too small to tell from 0 is not drawn.", *notes]
    return replace(chart, values=excess, notes=notes, if_zero="no excess").draw(ax, labels, figsize)


def regret_over_bound(
    ds: xr.Dataset,
    *,
    ax: OwnAxes = None,
    labels: Labels = None,
    figsize: FigSize = None,
    source: Source = "auto",
) -> Figure:
    """Draw regret over the asymptotic lower bound n·ρ, on the priors to which it applies."""
    need = "a prior with a lower bound: c = 1, and a power tail there"
    sweep, found, notes = _estimated(ds, source, ax, "lower_bound", need)
    notes = ["The bound holds only as n grows, so a ratio can start below 1.", *notes]
    return _ratio_chart(sweep, found, notes, sweep["lower_bound"].values, _ASYMPTOTIC).draw(
        ax, labels, figsize
    )


def poor_share(
    ds: xr.Dataset, *, ax: OwnAxes = None, labels: Labels = None, figsize: FigSize = None
) -> Figure:
    """Draw the exact share of pulls on poor arms, those with θ ≤ c/2."""
    sweep = thinned(ds)
    usable = (sweep["expected_poor_share"] > 0).any(["policy", "n"]).values
    sweep, notes = some_priors(sweep, usable, "exact curves", ax)
    share = sweep["expected_poor_share"].values
    return Chart(sweep, share, "share of pulls with θ ≤ c/2", notes=notes).draw(ax, labels, figsize)


def local_slopes(
    ds: xr.Dataset,
    *,
    ax: OwnAxes = None,
    labels: Labels = None,
    figsize: FigSize = None,
    source: Source = "auto",
) -> Figure:
    """Draw the slope of log gap against log n. That of a power law levels off below 0."""
    sweep, found, notes = _estimated(ds, source, ax)
    n, unknown = sweep["n"].values, np.full(found.mean.shape, np.nan)
    slopes, noise = slopes_by_decade(n, found.mean / n), Noise(~found.exact, unknown, unknown, "slope")
    notes = ["Each slope spans about a decade.", *notes]
    chart = Chart(sweep, slopes, "slope of log gap on log n", "linear", noise, merit=found.mean, notes=notes)
    return chart.draw(ax, labels, figsize)
