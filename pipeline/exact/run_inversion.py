"""Coefficients of a generating function F(z) = Σ f(n) z^(n−1), at any n.

The counts n fall in bands (H/2, H], with H a power of two. A band's values come from one Fourier series: F on
2H equally spaced points of a circle of radius exp(−σ). The whole circle gives f exactly, but for aliasing of
relative size exp(−2σH). Where f is smooth, the first 80 points are enough, if their terms are faded out
smoothly. What f still holds near n at the frequencies where they fade estimates the error, and each n doubles
its points until that is small. So other counts in a call move a value by far less than its error.
"""

import math
from abc import ABC, abstractmethod

import numpy as np
from scipy import fft

from pipeline.exact.arguments import Counts
from pipeline.exact.batches import BATCH, Complexes
from pipeline.exact.series import DAMPING, Series, series
from pipeline.exact.waves import fourier_sums
from pipeline.priors.base import Floats

# The largest relative estimate that passes. At a kink, the worst case, the error is 3.3 times the estimate.
TOLERANCE = 6e-9
_FIRST_BAND = 64
# The most terms, each one arm at one point, that a series may take: about half a minute's work.
MOST_TERMS = 3e10
_TERMS_A_COUNT = 1e6
_MOST_POINTS = BATCH * 2**15
# A series that leaves points out may go on doubling, this far past the whole circle.
_MOST_CIRCLES = 64


def bands_of(n: Counts | int) -> Counts:
    return np.maximum(np.int64(1) << np.frexp(n - 1)[1], _FIRST_BAND)


class Transform(ABC):
    """The generating functions of a cell's three totals: regret, poor pulls and arms."""

    @abstractmethod
    def values(self, bands: Counts, points: Series) -> Complexes:
        """Return F, shaped (band, total, point), less the part that `known_part` inverts."""

    @abstractmethod
    def ringing(self, bands: Counts) -> Floats:
        """Return the highest frequency at which a total may oscillate visibly, or 0, shaped (total, band)."""

    @abstractmethod
    def terms_per_point(self, band: int, points: int) -> float: ...

    def series(self, band: int, points: int) -> Series:
        return series(band, points)

    def size(self, band: int, points: int) -> float:
        """Return about how many points `series` holds."""
        return min(points, band)

    def known_part(self, n: Counts) -> Floats | float:
        return 0.0

    def fewest_points(self, bands: Counts) -> Floats:
        """Put any oscillation in the series' first quarter: the estimate would miss one past the end."""
        return np.minimum(self.ringing(bands) * bands * (4 / math.pi), bands + 1)

    def fill(self, totals: Floats, n: Counts) -> None:
        """Fill those NaNs of `totals`, shaped (total, n), whose series converge. The counts rise."""
        bands, which, counts = np.unique(bands_of(n), return_inverse=True, return_counts=True)
        fewest = self.fewest_points(bands)
        # So many counts will hit every step and kink.
        fewest = np.where((8 * counts > bands) & (fewest > BATCH), bands + 1, fewest)[:, which]
        points = BATCH
        while points <= _MOST_CIRCLES * bands[-1] and np.isnan(totals).any():
            ready = np.isnan(totals) & (fewest <= points)
            for at in self._groups(np.flatnonzero(ready.any(axis=0)), bands[which], points):
                value, error = self._sum(n[at], points)
                passed = ready[:, at] & (error <= TOLERANCE * np.abs(value))
                totals[:, at] = np.where(passed, value, totals[:, at])
            points *= 2

    def _groups(self, ready: Counts, bands: Counts, points: int) -> list[Counts]:
        """Split the ready places into those to sum in one go, and leave out any that would take too long."""
        if points == BATCH:  # most bands need no more, so one call serves all but the whole circle
            return [at for at in np.split(ready, [np.searchsorted(bands[ready], points)]) if len(at)]
        by_band = {band: ready[bands[ready] == band] for band in np.unique(bands[ready]).tolist()}
        return [at for band, at in by_band.items() if self._is_affordable(band, points, len(at))]

    def _is_affordable(self, band: int, points: int, counts: int) -> bool:
        size = self.size(band, points)
        terms = size * self.terms_per_point(band, points)
        return size <= _MOST_POINTS and terms <= MOST_TERMS + _TERMS_A_COUNT * counts

    def _sum(self, n: Counts, count: int) -> tuple[Floats, Floats]:
        """Return the totals from so many points, and an estimate of their error."""
        bands, which = np.unique(bands_of(n), return_inverse=True)
        band, circles = int(bands[0]), 2 * bands[which]
        points = self.series(band, count)
        terms = (points.fades[:, None] * self.values(bands, points)[:, None]).reshape(len(bands), 6, -1)
        if count == BATCH or len(n) * len(points.indices) < 200 * band:
            sums = fourier_sums(terms, points.indices[::BATCH].copy(), which, n - 1, circles)
        else:
            circle, sums = np.zeros(2 * band, np.complex128), np.empty((6, len(n)), np.complex128)
            for row, some in enumerate(terms[0]):
                circle[points.indices] = some
                sums[row] = fft.ifft(circle, norm="forward")[n - 1]
        sums *= np.exp(2 * DAMPING * (n - 1) / circles) * 2 / circles
        return sums[:3].real + self.known_part(n), np.abs(sums[3:])
