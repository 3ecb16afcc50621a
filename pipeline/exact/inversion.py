"""Coefficients of a generating function F(z) = Σ f(n) z^(n−1), at any n.

The counts n fall in bands (H/2, H], with H a power of two. A band's values come from one Fourier series: F on
2H equally spaced points of a circle of radius exp(−σ). The whole circle gives f exactly, but for aliasing of
relative size exp(−2σH). Where f is smooth, the first 80 points are enough, if their terms are faded out
smoothly. What f still holds near n at the frequencies where they fade estimates the error, and each n doubles
its points until that is small. So a value does not depend on which other counts are asked for.
"""

import math
from abc import ABC, abstractmethod
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft, special

from pipeline.exact.arguments import Counts
from pipeline.exact.batches import BATCH, Complexes, fourier_sums
from pipeline.priors.base import Floats

# The largest relative estimate that passes. At a kink, the worst case, the error is 3.3 times the estimate.
TOLERANCE = 6e-9
FIRST_BAND = 64
# The most terms, each one arm at one point, that a series may take: about half a minute's work.
MOST_TERMS = 3e10
_TERMS_A_COUNT = 1e6
_MOST_POINTS = BATCH * 2**15
DAMPING = 13.5  # σ·H


class Series(NamedTuple):
    """The points z = exp(−s) of a band's series, with s·H = damping + i·frequency, and their weights."""

    damping: float
    frequencies: Floats
    fades: Floats  # the weights for the value, and those for the estimate of its error


def series(band: int, points: int) -> Series:
    if points > band:
        fades = np.zeros((2, (band // BATCH + 1) * BATCH))
        fades[0, : band + 1], fades[0, [0, band]] = 1, 0.5
    else:
        fades = _fades(points)
    return Series(DAMPING, np.arange(fades.shape[1], dtype=np.float64) * math.pi, fades)


@lru_cache(maxsize=8)
def _fades(points: int) -> Floats:
    """Return a window that is flat at 0 and vanishes at the end, and a bump. Both are Gaussian in time."""
    along, middle = 11.2 * np.arange(points) / points, 11.2 * 0.52
    window = (special.erfc(along - middle) - special.erfc(along + middle)) / 2
    fades = np.array([window, np.exp(-((along - middle) ** 2))])
    fades[:, 0] /= 2  # the other terms stand for their conjugates too
    return fades


def bands_of(n: Counts | int) -> Counts:
    return np.maximum(np.int64(1) << np.frexp(n - 1)[1], FIRST_BAND)


class Transform(ABC):
    """The generating functions of a cell's three totals: regret, poor pulls and arms."""

    @abstractmethod
    def values(self, bands: Counts, points: Series) -> Complexes:
        """Return F, shaped (band, total, point), less the part that `known_part` inverts."""

    @abstractmethod
    def ringing(self, bands: Counts) -> Floats:
        """Return the highest frequency at which a total may oscillate visibly, or 0, shaped (total, band)."""

    @abstractmethod
    def terms_per_point(self, band: int) -> float: ...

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
        while points <= _MOST_POINTS and np.isnan(totals).any():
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
        return [
            at
            for band, at in by_band.items()
            if min(points, band) * self.terms_per_point(band) <= MOST_TERMS + _TERMS_A_COUNT * len(at)
        ]

    def _sum(self, n: Counts, count: int) -> tuple[Floats, Floats]:
        """Return the totals from so many points, and an estimate of their error."""
        bands, which = np.unique(bands_of(n), return_inverse=True)
        points, times = series(bands[0], count), (n - 1) / bands[which]
        terms = (points.fades[:, None] * self.values(bands, points)[:, None]).reshape(len(bands), 6, -1)
        if count == BATCH or len(n) * count < 50 * bands[0]:
            sums = fourier_sums(terms, which, times / 2)
        else:
            sums = np.array([fft.ifft(row, 2 * bands[0], norm="forward")[n - 1] for row in terms[0]])
        sums *= np.exp(points.damping * times) / bands[which]
        return sums[:3].real + self.known_part(n), np.abs(sums[3:])
