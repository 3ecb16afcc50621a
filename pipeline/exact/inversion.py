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
# The most terms, each one arm at one point, that a series may take: some seconds' work.
MOST_TERMS = 1e10
_MOST_POINTS = BATCH * 2**15
_DAMPING = 13.5  # σ·H


class Series(NamedTuple):
    """The points z = exp(−damping − i·frequency) of a band's series, and their weights."""

    damping: float
    frequencies: Floats
    fades: Floats  # the weights for the value, and those for the estimate of its error


def series(band: int, points: int) -> Series:
    if points > band:
        fades = np.zeros((2, (band // BATCH + 1) * BATCH))
        fades[0, : band + 1], fades[0, [0, band]] = 1, 0.5
    else:
        fades = _fades(points)
    return Series(_DAMPING / band, np.arange(fades.shape[1]) * (math.pi / band), fades)


@lru_cache(maxsize=8)
def _fades(points: int) -> Floats:
    """Return a window that is flat at 0 and vanishes at the end, and a bump. Both are Gaussian in time."""
    along, middle = 11.2 * np.arange(points) / points, 11.2 * 0.52
    window = (special.erfc(along - middle) - special.erfc(along + middle)) / 2
    fades = np.array([window, np.exp(-((along - middle) ** 2))])
    fades[:, 0] /= 2  # the other terms stand for their conjugates too
    return fades


def band_of(n: int) -> int:
    return max(1 << (int(n) - 1).bit_length(), FIRST_BAND)


def split_into_bands(n: Counts) -> list[tuple[int, slice]]:
    """Return each band that holds some of these rising counts, and where they are."""
    bands = 1 << np.arange(FIRST_BAND.bit_length() - 1, band_of(n[-1]).bit_length(), dtype=np.int64)
    ends = np.searchsorted(n, bands, side="right").tolist()
    spans = zip(bands.tolist(), [0, *ends], ends, strict=False)
    return [(band, slice(start, end)) for band, start, end in spans if start < end]


class Transform(ABC):
    """The generating functions of a cell's three totals: regret, poor pulls and arms."""

    @abstractmethod
    def values(self, band: int, damping: float, frequencies: Floats) -> Complexes:
        """Return F, shaped (total, point), less the part that `known_part` inverts."""

    @abstractmethod
    def ringing(self, band: int) -> Floats:
        """Return for each total the highest frequency at which it may oscillate visibly, or 0."""

    @abstractmethod
    def terms_per_point(self, band: int) -> float: ...

    def known_part(self, band: int, n: Counts) -> Floats | float:
        return 0.0

    def fewest_points(self, band: int) -> Floats:
        """Put any oscillation in the series' first quarter: the estimate would miss one past the end."""
        return np.minimum(self.ringing(band) * (4 * band / math.pi), band + 1)

    def fill(self, totals: Floats, n: Counts) -> None:
        """Fill those NaNs of `totals`, shaped (total, n), whose series converge. The counts rise."""
        for band, span in split_into_bands(n):
            self._fill_band(totals[:, span], n[span], band)

    def _fill_band(self, totals: Floats, n: Counts, band: int) -> None:
        fewest, points = self.fewest_points(band)[:, None], BATCH
        while np.isnan(totals).any() and (points == BATCH or self._can_afford(band, points)):
            ready = np.isnan(totals) & (fewest <= points)
            at = np.flatnonzero(ready.any(axis=0))
            if len(at):
                value, error = self._sum(band, n[at], series(band, points))
                passed = ready[:, at] & (error <= TOLERANCE * np.abs(value))
                totals[:, at] = np.where(passed, value, totals[:, at])
            points *= 2

    def _can_afford(self, band: int, points: int) -> bool:
        return points <= _MOST_POINTS and min(points, band) * self.terms_per_point(band) <= MOST_TERMS

    def _sum(self, band: int, n: Counts, points: Series) -> tuple[Floats, Floats]:
        """Return the totals, and an estimate of their error."""
        terms = (points.fades[:, None] * self.values(band, points.damping, points.frequencies)).reshape(6, -1)
        if len(n) * terms.shape[1] < 50 * band:
            sums = fourier_sums(terms, (n - 1) / (2 * band))
        else:
            sums = np.array([fft.ifft(row, 2 * band, norm="forward")[n - 1] for row in terms])
        sums *= np.exp(points.damping * (n - 1)) / band
        return sums[:3].real + self.known_part(band, n), np.abs(sums[3:])
