"""How fast each cell's gap falls."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import xarray as xr
from scipy import special

from analysis import intervals
from analysis.blind_spots import blind_spots
from analysis.curves import Source, exact_error, exact_values, most_regret, risk_of
from analysis.dataset import CELL, CURVE, coordinates, thinned
from analysis.laws import name_law
from analysis.replicates import Flags, Moments, batch_sums, loaded_if_small, moments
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
    start = np.searchsorted(n, n / 9.9, side="right") - 1
    return (_log(gap) - _log(gap)[..., start]) / np.where(start >= 0, np.log(n / n[start]), np.nan)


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
    mild: Flags
    caution: np.ndarray

    def at(self, columns: Flags | slice) -> "_Noise":
        return _Noise(
            self.resamples[:, columns], self.skew[:, columns], self.mild[columns], self.caution[columns]
        )


def _reach(noise: _Noise, weights: Floats, exponent: float, risk: float) -> Floats:
    """Return how far below and above `exponent` its interval reaches. Skew may tilt it the worst way."""
    sampling = np.quantile(np.abs(_log(noise.resamples) @ weights - exponent), 1 - risk)
    return sampling + np.where(weights > 0, noise.skew, noise.skew[::-1]) @ np.abs(weights)


def _fit(n: Floats, gap: Floats, noise: _Noise | None, risk: float) -> _Rate:
    """Fit one curve: an exact one, or a mean with its `noise`."""
    known = ~np.isnan(gap)
    n, gap, noise = n[known], gap[known], noise and noise.at(known)
    source = "replicates" if noise else "exact"
    law = name_law(n, gap, noise.resamples if noise else None, exact_error())
    if len(n) < 2 or law == "zero":
        return _Rate(law, source=source, note="" if law == "zero" else "one checkpoint has no slope")
    weights = _slope_weights(n)
    last = slice(-len(weights), None)
    exponent, note = float(_log(gap[last]) @ weights), ""
    below = above = exact_error() * np.abs(weights).sum()
    if noise:
        noise = noise.at(last)
        below, above = _reach(noise, weights, exponent, risk)
        note = max(map(str, noise.caution)) or intervals.TOO_SKEWED * bool(np.isnan(below + above))
        # A few replicates say little of their own noise, and a skewed mean may lack what rules the true one.
        law = law if noise.mild.all() else "unclear"
    if note:
        below = above = np.nan
    return _Rate(law, exponent, exponent - below, exponent + above, n[last][0], n[-1], source, note)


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
    n, sweep = sweep["n"].values, sweep.assign(pseudo_regret=loaded_if_small(sweep["pseudo_regret"]))
    sample = moments(sweep, "pseudo_regret", wanted)
    skew, most = intervals.nearby_skew(sample, n), most_regret(sweep)
    mild = intervals.is_mild(sample, skew, most)
    cautions = intervals.why_untrusted(sample, intervals.is_trusted(sample, skew))
    low, high = intervals.interval(sample, skew, most, risk, blind_spots(sweep, sample))
    beyond = _beyond_student(sample, low, high, risk)
    for cell, sums, counts in batch_sums(
        sweep["pseudo_regret"], MOST_BATCHES, wanted & sample.size.any(axis=-1)
    ):
        mean = sample.mean[cell]
        resamples = np.where(mean > 0, _resampled(sums, counts, mean, risk), 0) / n
        rate = _fit(n, mean / n, _Noise(resamples, beyond[:, *cell], mild[cell], cautions[cell]), risk)
        lone = sample.size[cell][sample.size[cell] > 0][-1] < 2
        yield cell, mean / n, rate._replace(apparent_law="unclear") if lone else rate


def _ruled_out(sweep: xr.Dataset, law: np.ndarray) -> Flags:
    from pipeline.exact.rates import only_mimics_a_power

    predicted, verdict = sweep["predicted_law"].values, sweep["verdict"].values
    against_rate = (predicted != "") & (law != predicted)
    against_verdict = np.where(law == "plateau", verdict == "optimal", verdict == "not optimal")
    # A verdict is about one endless run, and says nothing of a curve of runs tuned to each checkpoint.
    against_verdict &= sweep["policy_single_path"].values.astype(bool)
    mimics = np.vectorize(only_mimics_a_power)(
        sweep["prior_name"].values[:, None],
        sweep["c"].values[:, None],
        sweep["policy_name"].values,
        sweep["m_dist_name"].values,
    )
    return against_rate | against_verdict | (mimics & (law == "power"))


def convergence_rates(ds: xr.Dataset, source: Source = "auto", level: float = 0.95) -> xr.Dataset:
    """Name the `law` by which each cell's gap falls, and give its slope on logarithmic axes.

    `exponent` is that slope from `fit_from` to `fit_to`, whatever the law; its interval is for that stretch.
    `apparent_law` is read from n and the gap alone. A curve can match one law to twelve digits and change
    course beyond the horizon, so where theory rules that name out, `law` is "unclear". Theory
    never supplies a name.
    """
    sweep, risk = thinned(ds), risk_of(level)
    n = sweep["n"].values
    gap = exact_values(sweep, source) / n
    found = {(i, j): _fit(n, gap[i, j], None, risk) for i, j in np.argwhere(np.isfinite(gap).any(axis=-1))}
    for cell, mean, rate in _simulated_rates(sweep, np.isnan(gap[..., -1]) & (source != "exact"), risk):
        if cell not in found or rate.fit_to > found[cell].fit_to:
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
    return xr.Dataset(
        {
            **{name: (CELL, values) for name, values in fields.items()},
            **{name: sweep[name] for name in ("predicted_law", "predicted_exponent", "predicted_log_factor")},
            "local_slope": (CURVE, slopes_by_decade(n, gap)),
        },
        coordinates(ds, CELL),
        {"level": level},
    )
