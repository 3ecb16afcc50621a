"""How fast each cell's gap falls."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import special

from analysis.curves import Source, checked_level, evidence_of
from analysis.dataset import CURVE, last_true, result, thinned
from analysis.laws import EXACT_DECADES, name_law
from analysis.replicates import batch_sums, fits_in_a_block
from pipeline.estimates import intervals
from pipeline.estimates.blind_spots import blind_spots
from pipeline.estimates.evidence import USUAL_ERROR
from pipeline.estimates.mean_regret import LEVEL
from pipeline.estimates.moments import Flags, Moments
from pipeline.priors.base import Floats

RESAMPLES = 1000
# More replicates than this are resampled in so many batches of whole replicates.
MOST_BATCHES = 1000
# The exponent is fitted to this share of the decades, at the end, and to at least one decade.
FITTED_SHARE = 0.2


class _Rate(NamedTuple):
    apparent_law: str = "unclear"
    exponent: float = np.nan
    exponent_low: float = np.nan
    exponent_high: float = np.nan
    fit_from: float = np.nan
    fit_to: float = np.nan
    source: str = ""
    note: str = "no value from this source"


def _log(gap: Floats) -> Floats:
    return np.log(np.where(gap > 0, gap, np.nan))


def slopes_by_decade(n: Floats, gap: Floats) -> Floats:
    """Return the slope of log gap on log n over the decade, or longer step, up to each checkpoint."""
    decade_before = np.searchsorted(n, n / 9.9, side="right") - 1
    start = np.where(decade_before >= 0, last_true(~np.isnan(gap))[..., decade_before], -1)
    rise = _log(gap) - np.take_along_axis(_log(gap), start, axis=-1)
    return rise / np.where(start >= 0, np.log(n / n[start]), np.nan)


def _slope_weights(n: Floats) -> Floats:
    """Return the weights that give the least-squares slope on log n over the last checkpoints."""
    start = max(0, np.searchsorted(n, 1.01 * n[-1] / max(10, n[-1] ** FITTED_SHARE), side="right") - 1)
    centred = np.log(n[min(start, len(n) - 2) :] / n[-1])
    centred -= centred.mean()
    return centred / (centred @ centred)


class _Noise(NamedTuple):
    """What is known of a simulated gap's error, over n."""

    resamples: Floats  # one in each row
    skew: Floats  # in two rows: how much further down and up skew could put the gap's logarithm
    has_little_skew: Flags
    caution: np.ndarray

    def at(self, columns: Flags | slice) -> "_Noise":
        return _Noise(*(np.asarray(values)[..., columns] for values in self))


def _reach(noise: _Noise, weights: Floats, exponent: float, risk: float) -> Floats:
    """Return how far below and above `exponent` its interval reaches. Skew may tilt it the worst way."""
    sampling = np.quantile(np.abs(_log(noise.resamples) @ weights - exponent), 1 - risk)
    return sampling + np.where(weights > 0, noise.skew, noise.skew[::-1]) @ np.abs(weights)


def _slope(n: Floats, gap: Floats, law: str, source: str) -> tuple[_Rate, Floats]:
    """Return a curve's rate with no interval, and the weights of its last points in the exponent."""
    if len(n) < 2 or law == "zero":
        note = "" if law == "zero" else "one checkpoint has no slope"
        return _Rate(law, source=source, note=note), np.empty(0)
    weights = _slope_weights(n)
    exponent = float(_log(gap[-len(weights) :]) @ weights)
    return _Rate(law, exponent, fit_from=n[-len(weights)], fit_to=n[-1], source=source, note=""), weights


def _fit_exact(n: Floats, gap: Floats, error: Floats) -> _Rate:
    """Fit an exact gap, given its absolute error."""
    known = ~np.isnan(gap)
    n, gap, relative = n[known], gap[known], (error / np.where(gap > 0, gap, np.inf))[known]
    law = name_law(n, gap, error=max(USUAL_ERROR, relative[n >= n[-1] / 10**EXACT_DECADES].max()))
    rate, weights = _slope(n, gap, law, "exact")
    reach = float(np.abs(weights) @ relative[len(n) - len(weights) :])
    return rate._replace(exponent_low=rate.exponent - reach, exponent_high=rate.exponent + reach)


def _fit_simulated(n: Floats, gap: Floats, noise: _Noise, risk: float) -> _Rate:
    """Fit a mean gap, given its noise."""
    known = ~np.isnan(gap)
    n, gap, noise = n[known], gap[known], noise.at(known)
    rate, weights = _slope(n, gap, name_law(n, gap, noise.resamples), "replicates")
    if not len(weights):
        return rate
    noise = noise.at(slice(-len(weights), None))
    below, above = _reach(noise, weights, rate.exponent, risk)
    # A few replicates say little of their own noise, and a skewed mean may lack what rules the true one.
    if not noise.has_little_skew.all():
        rate = rate._replace(apparent_law="unclear")
    if note := max(map(str, noise.caution)) or intervals.TOO_SKEWED * bool(np.isnan(below + above)):
        return rate._replace(note=note)
    return rate._replace(exponent_low=rate.exponent - below, exponent_high=rate.exponent + above)


@lru_cache(maxsize=4)
def _resampling(batches: int) -> Floats:
    """Return how often each resample draws each batch. Every cell and every run uses the same draws."""
    return (
        np.random.default_rng(0).multinomial(batches, np.full(batches, 1 / batches), RESAMPLES).astype(float)
    )


def _resampled(sums: Floats, counts: Floats, mean: Floats, risk: float) -> Floats:
    """Return mean curves of resampled replicates, spread out as Student's law is wider than the normal."""
    used = counts.any(axis=1)
    batches = int(used.sum())
    draws = _resampling(batches)
    size = max(batches, 3)
    widening = intervals.student(np.array(size), risk) / -special.ndtri(risk / 2) * np.sqrt(size / (size - 1))
    with np.errstate(invalid="ignore", divide="ignore"):
        return mean * ((draws @ sums[used]) / (draws @ counts[used]) / mean) ** widening


def _beyond_student(sample: Moments, low: Floats, high: Floats, risk: float) -> Floats:
    """Return how far an interval reaches below and above Student's, in the logarithm of the mean."""
    reach, mean = intervals.student(sample.size, risk) * sample.error, _log(sample.mean)
    return np.maximum([mean - _log(low + reach), _log(high - reach) - mean], 0)


def _simulated_rates(
    sweep: xr.Dataset, wanted: Flags, risk: float
) -> Iterator[tuple[tuple[int, int], Floats, _Rate]]:
    if not wanted.any():
        return
    if fits_in_a_block(sweep["pseudo_regret"]):  # it is gone through twice
        sweep = sweep.assign(pseudo_regret=sweep.variables["pseudo_regret"].compute())
    evidence = evidence_of(sweep, "replicates")
    n, most = evidence.n.astype(float), evidence.most_regret
    sample = evidence.moments("pseudo_regret", wanted)
    skew = intervals.nearby_skew(sample, n)
    little_skew = intervals.has_little_skew(sample, skew, most)
    cautions = intervals.why_untrusted(sample, intervals.is_trusted(sample, skew))
    low, high, _ = intervals.interval(sample, skew, most, risk, blind_spots(evidence, sample))
    beyond = _beyond_student(sample, low, high, risk)
    for cell, sums, counts in batch_sums(
        sweep["pseudo_regret"], MOST_BATCHES, wanted & sample.size.any(axis=-1)
    ):
        mean = sample.mean[cell]
        resamples = np.where(mean > 0, _resampled(sums, counts, mean, risk), 0) / n
        noise = _Noise(resamples, beyond[:, *cell], little_skew[cell], cautions[cell])
        rate = _fit_simulated(n, mean / n, noise, risk)
        lone = sample.size[cell][sample.size[cell] > 0][-1] < 2
        yield cell, mean / n, rate._replace(apparent_law="unclear") if lone else rate


def _ruled_out(sweep: xr.Dataset, law: np.ndarray) -> Flags:
    predicted, verdict = sweep["predicted_law"].values, sweep["verdict"].values
    against_rate = np.where(predicted == "subpower", law == "power", (predicted != "") & (law != predicted))
    against_verdict = np.where(law == "plateau", verdict == "optimal", verdict == "not optimal")
    return against_rate | against_verdict


def convergence_rates(ds: xr.Dataset, source: Source = "auto", level: float = LEVEL) -> xr.Dataset:
    """Name the `law` by which each cell's gap falls, and give its slope on logarithmic axes.

    `exponent` is that slope from `fit_from` to `fit_to`, whatever the law; its interval is for that stretch.
    `apparent_law` is read from n and the gap alone. A curve can match one law to twelve digits and change
    course beyond the horizon, so if theory contradicts it, `law` is "unclear". A law is never named from
    theory alone. `local_slope` is the slope at each n, decade by decade.
    """
    sweep, risk = thinned(ds), 1 - checked_level(level)
    evidence = evidence_of(sweep, source)
    n = evidence.n.astype(float)
    gap, error = evidence.exact / n, evidence.exact_error / n
    found = {
        (i, j): _fit_exact(n, gap[i, j], error[i, j]) for i, j in np.argwhere(np.isfinite(gap).any(axis=-1))
    }
    for cell, mean, rate in _simulated_rates(sweep, np.isnan(gap[..., -1]) & (source != "exact"), risk):
        if cell not in found or rate.fit_to > np.nan_to_num(found[cell].fit_to):
            found[cell], gap[cell] = rate, mean
    status = sweep["status"].values
    absent = {state: _Rate() if state == "done" else _Rate(note=str(state)) for state in set(status.flat)}
    rates = [found.get(cell, absent[status[cell]]) for cell in np.ndindex(status.shape)]
    fields = {
        name: np.reshape(v, status.shape)
        for name, v in zip(_Rate._fields, zip(*rates, strict=True), strict=True)
    }
    fields = {
        "law": np.where(_ruled_out(sweep, fields["apparent_law"]), "unclear", fields["apparent_law"]),
        **fields,
    }
    theory = {
        name: sweep[name].values for name in ("predicted_law", "predicted_exponent", "predicted_log_factor")
    }
    return result(sweep, CURVE, {**fields, **theory, "local_slope": slopes_by_decade(n, gap)}, level=level)
