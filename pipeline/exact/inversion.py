"""Coefficients of a generating function F(z) = Σ f(n) z^(n−1), at any n.

The counts n fall in bands (H/2, H], with H a power of two, and a band's values come from one Fourier series:
F on 2H equally spaced points of a circle of radius exp(−σ). The whole circle gives f exactly, but for
aliasing of relative size exp(−2σH). Where f is smooth, the first 80 points are enough, if their terms are
faded out smoothly. A second, earlier fade estimates the error, and each n doubles its points until the two agree.
So a value does not depend on which other counts are asked for.
"""

import math
from functools import cache
from typing import Protocol

import numpy as np
from scipy import fft, special

from pipeline.exact.arguments import Counts
from pipeline.exact.kernels import BATCH, Complexes, fourier_sums
from pipeline.priors.base import Floats

# The most by which the two fades may differ. The slowest convergence, at a kink, leaves four times as much.
AGREEMENT = 2e-8
_FIRST_BAND = 64
_DAMPING = 13.5  # σ·H
_MOST_POINTS = BATCH * 2**15
_MOST_TERMS = 4e9


class Transform(Protocol):
    """The generating functions of a cell's three totals."""

    def values(self, band: int, damping: float, frequencies: Floats) -> Complexes:
        """Return F at z = exp(−damping − i·frequency), less the part that `known_part` inverts."""

    def known_part(self, band: int, n: Counts) -> Floats | float: ...

    def ringing(self, band: int) -> Floats:
        """Return for each total the highest frequency at which it may oscillate visibly, or 0."""

    def terms_per_point(self, band: int) -> float: ...


def bands_of(n: Counts) -> Counts:
    return np.maximum(np.int64(1) << np.frexp(n - 1)[1], _FIRST_BAND)


def invert(transform: Transform, n: Counts, wanted: tuple[int, ...]) -> Floats:
    """Return the totals, shaped (total, n), at rising counts. They are NaN where they did not converge."""
    totals = np.full((3, len(n)), np.nan)
    bands, starts = np.unique(bands_of(n), return_index=True)
    for band, start, end in zip(bands.tolist(), starts, [*starts[1:], len(n)], strict=True):
        _invert_band(transform, band, n[start:end], wanted, totals[:, start:end])
    return totals


def _invert_band(transform: Transform, band: int, n: Counts, wanted: tuple[int, ...], totals: Floats) -> None:
    pending = np.zeros(totals.shape, bool)
    pending[list(wanted)] = True
    # Both fades would miss an oscillation above their points, and agree. So put it in the first quarter.
    fewest = np.minimum(4 * transform.ringing(band) * band / math.pi, band)
    most = min(_MOST_POINTS, _MOST_TERMS / transform.terms_per_point(band))
    points = BATCH
    while pending.any() and points <= max(most, BATCH):
        ready = pending & (fewest <= points)[:, None]
        at = np.flatnonzero(ready.any(axis=0))
        if len(at):
            value, error = _series(transform, band, n[at], points)
            agreed = ready[:, at] & (error <= AGREEMENT * np.abs(value))
            totals[:, at] = np.where(agreed, value, totals[:, at])
            pending[:, at] &= ~agreed
        points *= 2


def _series(transform: Transform, band: int, n: Counts, points: int) -> tuple[Floats, Floats]:
    """Return the totals from so many points, and an estimate of their error."""
    is_whole_circle = points > band
    if is_whole_circle:
        points = (band // BATCH + 1) * BATCH
    damping = _DAMPING / band
    values = transform.values(band, damping, np.arange(points) * (math.pi / band))
    if is_whole_circle:
        sums = np.vstack([fft.irfft(values[:, : band + 1])[:, n - 1] * band, np.zeros((3, len(n)))])
    else:
        sums = _sums((_fades(points)[:, None] * values).reshape(6, points), band, n)
    sums *= np.exp(damping * (n - 1)) / band
    return sums[:3].real + transform.known_part(band, n), np.abs(sums[3:])


def _sums(terms: Complexes, band: int, n: Counts) -> Complexes:
    if len(n) * terms.shape[1] < 50 * band:
        return fourier_sums(terms, (n - 1) / (2 * band))
    return np.array([fft.ifft(row, 2 * band, norm="forward")[n - 1] for row in terms])


@cache
def _fades(points: int) -> Floats:
    """Return the weights of the terms, and how far they lie above those of the earlier fade."""
    late, early = special.erfc(9.8 * (np.arange(points) / points / np.array([[1.0], [0.8]]) - 0.5)) / 2
    late[0], early[0] = 0.5, 0.5  # the other terms stand for their conjugates too
    return np.array([late, late - early])
