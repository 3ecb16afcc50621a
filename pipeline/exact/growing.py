"""The transform of growing_run."""

import math

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.batches import BATCH, Complexes
from pipeline.exact.cost import most_growing_arms
from pipeline.exact.gauss import sum_rules
from pipeline.exact.growing_kernels import delayed_sums, growing_transform
from pipeline.exact.inversion import (
    FIRST_BAND,
    MOST_TERMS,
    TOLERANCE,
    Transform,
    band_of,
    series,
    split_into_bands,
)
from pipeline.exact.nodes import Spread, nodes_for
from pipeline.exact.rhythm import highest_visible, log_no_success
from pipeline.priors.base import Floats, Prior

# Besides its nodes, an arm costs about as much as this many more.
_ARM_OVERHEAD = 40
# Panels of arms keep the evaluations for one point below about this.
_MOST_EVALUATIONS = 5000
# Up to this band an arm's own term can ripple from pull to pull, so it takes the whole circle.
_ROUGH_BAND = 512


class Growing(Transform):
    """While arm after arm has no success, the i-th starts after exactly i(i − 1)/2 pulls.

    The steps that this makes come too fast for one series over a long band. There each arm's term is inverted
    on its own, counted from its earliest start, which leaves it smooth.
    """

    def __init__(self, prior: Prior, poor_up_to: float | None) -> None:
        self.prior, most = prior, most_growing_arms(prior)
        self.nodes = nodes_for(prior, Spread(1, most), poor_up_to)
        self.arms = np.geomspace(1, most, 200)
        log_chances = log_no_success(self.nodes, self.arms)
        self.log_unbroken = np.cumsum(np.append(0, log_chances[:-1] * np.diff(self.arms)))

    def values(self, band: int, damping: float, frequencies: Floats) -> Complexes:
        return growing_transform(self.nodes, sum_rules(), damping, frequencies)

    def terms_per_point(self, band: int) -> float:
        return (len(self.nodes.rate) + _ARM_OVERHEAD) * min(
            most_growing_arms(self.prior, band), _MOST_EVALUATIONS
        )

    def ringing(self, band: int) -> Floats:
        arms = math.sqrt(band)
        swing = math.exp(np.interp(arms, self.arms, self.log_unbroken, right=-np.inf) / 2)
        return highest_visible(2 * math.pi / arms, swing, arms)

    def fill(self, totals: Floats, n: Counts) -> None:
        stepping = np.zeros(len(n), bool)
        for band, span in split_into_bands(n):
            stepping[span] = self._is_cheaper_arm_by_arm(band, np.isnan(totals[:, span]))
        if stepping.any():
            found = self._arm_by_arm(n[stepping])
            totals[:, stepping] = np.where(np.isnan(totals[:, stepping]), found, totals[:, stepping])
        super().fill(totals, n)

    def _is_cheaper_arm_by_arm(self, band: int, wanted: Floats) -> bool:
        """Compare the two ways, in points of an arm."""
        per_point = min(len(self.nodes.rate), 30) + _ARM_OVERHEAD
        own = BATCH * (band.bit_length() + 10 * wanted.shape[1] / per_point)
        shared = 2 * self.fewest_points(band)[wanted.any(axis=1)].max(initial=0)
        return own < shared and own * per_point * math.sqrt(2 * band) < MOST_TERMS

    def _arm_by_arm(self, n: Counts) -> Floats:
        """Return the totals, or NaN. Each band of the arms' own times doubles its points as it needs."""
        bands = [FIRST_BAND << doublings for doublings in range((band_of(n[-1]) // FIRST_BAND).bit_length())]
        points = [2 * band if band <= _ROUGH_BAND else BATCH for band in bands]
        sums = np.array([self._delayed(n, band, count) for band, count in zip(bands, points, strict=True)])
        most = MOST_TERMS / (len(self.nodes.rate) + _ARM_OVERHEAD) / math.sqrt(2 * n[-1])
        while True:
            value, errors = sums[:, :3].real.sum(axis=0), np.abs(sums[:, 3:])
            rough = errors > TOLERANCE / 2 * np.abs(value)
            again = [at for at in np.flatnonzero(rough.any(axis=(1, 2))) if 2 * points[at] <= most]
            if not again:
                return np.where(rough.any(axis=0), np.nan, value)
            for at in again:
                points[at] *= 2
                sums[at] = self._delayed(n, bands[at], points[at])

    def _delayed(self, n: Counts, band: int, points: int) -> Complexes:
        span = (0 if band == FIRST_BAND else band // 2, band)
        return delayed_sums(self.nodes, n - 1.0, span, *series(band, points))
