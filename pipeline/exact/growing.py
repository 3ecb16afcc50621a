"""The transform of growing_run."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial, reduce

import numpy as np

from pipeline.checks import MAX_HORIZON
from pipeline.exact.arguments import Counts
from pipeline.exact.batches import BATCH, GROUP, Complexes
from pipeline.exact.growing_kernels import Route, Times, delayed_sums, growing_transform
from pipeline.exact.nodes import Spread, coarsened, nodes_for, stacked, terms_a_run
from pipeline.exact.panel_rules import panel_rules
from pipeline.exact.rhythm import if_visible, log_no_success
from pipeline.exact.run_inversion import MOST_TERMS, TOLERANCE, Transform, bands_of
from pipeline.exact.series import DAMPING, Series, series
from pipeline.priors.base import Floats, Prior

# A point of an arm's series, at one count, costs about as much as this many nodes.
_TERMS_A_WAVE = 6
# Panels of arms keep the evaluations for one point below about this.
_MOST_EVALUATIONS = 5000
# Up to this time an arm's own term can ripple from pull to pull, so one whole circle serves it all.
_ROUGH_BAND = 512
# The radians across which a Gauss rule of 16 nodes is exact, and those that it may have where terms fade out.
_TURN, _FADED_TURN = 14.0, 32.0
_RANKS = np.geomspace(1e-7, 0.9, 24)


@lru_cache(maxsize=256)
def _rates_by_rank(prior: Prior) -> Floats:
    return prior.quantile(_RANKS, 1 - _RANKS).failure_rate(prior.c)


@lru_cache(maxsize=256)
def _most_growing_arms(prior: Prior, horizon: int = MAX_HORIZON) -> float:
    """Return about the most arms that growing_run sees: enough for one of some rank to come and to last."""
    lasting = (math.log(horizon) + 5) / np.maximum(_rates_by_rank(prior), 1e-300)
    return min(float(np.min(lasting + 20 / _RANKS)), 3 * math.sqrt(horizon))


class Growing(Transform):
    """While arm after arm has no success, the i-th starts after exactly i(i − 1)/2 pulls.

    The steps that this makes come too fast for one series over a long band. There each arm's term is inverted
    on its own, counted from its earliest start, which leaves it smooth.
    """

    def __init__(self, prior: Prior, poor_up_to: float | None, horizon: int) -> None:
        self.prior, most = prior, _most_growing_arms(prior)
        nodes = nodes_for(prior, Spread(1, most), poor_up_to)
        self.arms = np.geomspace(1, most, 200)
        log_chances = log_no_success(nodes, self.arms)
        self.log_unbroken = np.cumsum(np.append(0, log_chances[:-1] * np.diff(self.arms)))
        # Runs within a factor of two need far fewer nodes than all runs do.
        shortest = 2.0 ** np.arange(int(_most_growing_arms(prior, int(bands_of(horizon)))).bit_length())
        self.octaves = stacked(
            [coarsened(nodes, prior.c, Spread(run, min(2 * run, most))) for run in shortest]
        )

    def _terms_an_arm(self, band: int) -> int:
        run = max(_most_growing_arms(self.prior, band) / 6, 1)
        return int(terms_a_run(self.octaves.rate[int(math.log2(run))], run))

    def values(self, bands: Counts, points: Series) -> Complexes:
        # The sums rise from band to band, so each band's are lower bounds for the next.
        walk = partial(growing_transform, self.octaves, panel_rules(), np.zeros(2))
        return np.array([np.hstack(list(_in_batches(walk, points, band))) for band in bands.tolist()])

    def terms_per_point(self, band: int, points: int) -> float:
        return self._terms_an_arm(band) * min(_most_growing_arms(self.prior, band), _MOST_EVALUATIONS)

    def ringing(self, bands: Counts) -> Floats:
        arms = np.sqrt(bands)
        swing = np.exp(np.interp(arms, self.arms, self.log_unbroken, right=-np.inf) / 2)
        return if_visible(2 * math.pi / arms, swing, arms)

    def fill(self, totals: Floats, n: Counts) -> None:
        bands, which, counts = np.unique(bands_of(n), return_inverse=True, return_counts=True)
        fewest = self.fewest_points(bands)[np.isnan(totals[:, 0])].max(axis=0)
        stepping = np.array(list(map(self._is_cheaper_arm_by_arm, bands.tolist(), counts, fewest)))[which]
        if stepping.any():
            found = self._arm_by_arm(n[stepping])
            totals[:, stepping] = np.where(np.isnan(totals[:, stepping]), found, totals[:, stepping])
        super().fill(totals, n)

    def _is_cheaper_arm_by_arm(self, band: int, counts: int, fewest_points: float) -> bool:
        """Compare the two ways by their terms for one arm."""
        # One series must resolve the distance from each count to its nearest step.
        shared = min(band, 16 * counts * fewest_points)
        if shared <= BATCH * band.bit_length():
            return False
        each = self._terms_an_arm(band)
        own = BATCH * (band.bit_length() * each + _TERMS_A_WAVE * counts)
        return own < shared * each

    def _arm_by_arm(self, n: Counts) -> Floats:
        """Return the totals, or NaN. Each band of the arms' own times doubles its points as it needs."""
        bands = [
            _ROUGH_BAND << doublings
            for doublings in range(((int(n[-1]) - 1) // _ROUGH_BAND).bit_length() + 1)
        ]
        points = [2 * _ROUGH_BAND] + [BATCH] * len(bands[1:])
        sums = np.array([self._delayed(n, band, count) for band, count in zip(bands, points, strict=True)])
        most = MOST_TERMS / self._terms_an_arm(bands[-1]) / _MOST_EVALUATIONS
        while True:
            value, errors = sums[:, :3].real.sum(axis=0), np.abs(sums[:, 3:])
            rough = errors > TOLERANCE / 2 * np.abs(value)
            again = [at for at in np.flatnonzero(rough.any(axis=(1, 2))) if 2 * points[at] <= most]
            if not again:
                return np.where(rough.any(axis=0), np.nan, value)
            for at in again:
                points[at] *= 2
                sums[at] = self._delayed(n, bands[at], points[at])

    def _delayed(self, n: Counts, band: int, count: int) -> Complexes:
        span = (0 if band == _ROUGH_BAND else band // 2, band)
        points = series(band, count)
        walk = partial(
            delayed_sums, self.octaves, panel_rules(), Times((n - 1).astype(float), span, points.fades)
        )
        return reduce(np.add, _in_batches(walk, points, band))


def _in_batches(
    walk: Callable[[Route], tuple[Complexes, Counts]], points: Series, band: int
) -> Iterator[Complexes]:
    """Yield each batch's result. They follow one plan, as a jump in the error would ring through the band."""
    damping, frequencies = DAMPING / band, points.frequencies / band
    groups = frequencies.reshape(-1, GROUP)
    spread = np.geomspace(1, len(groups), BATCH // GROUP).astype(int) - 1
    probes = groups[np.maximum(spread, np.arange(len(spread)))].ravel()
    result, plan = walk(Route(damping, probes, 0, _FADED_TURN, np.empty(0, np.int64)))
    if len(frequencies) == BATCH:
        yield result
    else:
        for first in range(0, len(frequencies), BATCH):
            yield walk(Route(damping, frequencies[first : first + BATCH], first, _TURN, plan))[0]
