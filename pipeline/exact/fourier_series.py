"""The damped Fourier series that gives a generating function's coefficients across one octave of n.

The counts n fall in bands (H/2, H], with H a power of two. A band's series has its terms at the points
z = exp(−s), s = (DAMPING + iπ·index)/H. The whole circle gives the coefficients exactly, but for aliasing of
relative size exp(−2·DAMPING). Where they are smooth in n, the first 80 terms are enough, if they fade out.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import fft, special

from pipeline.exact.arguments import Counts
from pipeline.priors.base import Floats

Complexes = NDArray[np.complex128]

DAMPING = 13.5
# The terms of the shortest series. Longer ones are made of batches of so many consecutive indices.
BATCH = 80
_FIRST_BAND = 64
_PRODUCTS_AT_ONCE = 2**16


class Series(NamedTuple):
    indices: Counts
    weights: Floats  # two rows: those that give the value, and those that estimate its error


def bands_of(n: Counts | int) -> Counts:
    return np.maximum(np.int64(1) << np.frexp(n - 1)[1], _FIRST_BAND)


def exponents(bands: Counts, indices: Counts) -> Complexes:
    """Return s, shaped (band, point)."""
    return (DAMPING + 1j * math.pi * indices.astype(complex)) / bands[:, None]


def first_terms(band: int, count: int) -> Series:
    """Return the first terms, fading out. A count above the band makes the whole circle."""
    if count > band:
        indices = np.arange((band // BATCH + 1) * BATCH)
        return Series(indices, term_weights(indices, band, count))
    return _fading_terms(count)


@lru_cache(maxsize=8)
def _fading_terms(count: int) -> Series:
    return Series(np.arange(count), term_weights(np.arange(count), count, count))


def term_weights(indices: Counts, band: int, count: int) -> Floats:
    weights = window_and_bump(indices / count) if count <= band else np.outer([1.0, 0.0], indices <= band)
    weights[:, indices % band == 0] /= 2  # the other terms stand for their conjugates too
    return weights


def window_and_bump(shares: Floats) -> Floats:
    """Return a window that is flat at 0 and vanishes at 1, and a bump where it fades.

    Both are Gaussian in time, so what happens far from n has no effect on the sums at n.
    """
    along, middle = 11.2 * shares, 11.2 * 0.52
    window = (special.erfc(along - middle) - special.erfc(along + middle)) / 2
    return np.array([window, np.exp(-((along - middle) ** 2))])


def sum_series(values: Complexes, series: Series, bands: Counts, which: Counts, times: Counts) -> Complexes:
    """Return the coefficients of z^time, shaped (2, total, time), for the two rows of weights.

    `values` is shaped (band, total, point), and `which` gives each time's place among the bands. The real
    part of the first row is the coefficient, and the size of the second is the estimate of its error.
    """
    terms = (series.weights[:, None] * values[:, None]).reshape(len(bands), -1, len(series.indices))
    if len(bands) == 1 and len(times) * len(series.indices) > 50 * bands[0]:
        sums = np.array([_on_the_circle(row, series.indices, bands[0])[times] for row in terms[0]])
    else:
        size = max(_PRODUCTS_AT_ONCE // len(series.indices), BATCH if len(bands) == 1 else 1)
        parts = (slice(at, at + size) for at in range(0, len(times), size))
        sums = np.hstack([_at_times(terms, series.indices, bands, which[at], times[at]) for at in parts])
    return sums.reshape(2, -1, len(times)) * (np.exp(DAMPING * times / bands[which]) / bands[which])


def _on_the_circle(terms: Complexes, indices: Counts, band: int) -> Complexes:
    circle = np.zeros(2 * band, np.complex128)
    circle[indices] = terms
    return fft.ifft(circle, norm="forward", overwrite_x=True)


def _powers(bases: Complexes) -> Complexes:
    """Return a batch of powers from the 0th on, shaped (power, base)."""
    powers, known = np.empty((BATCH, len(bases)), complex), 1
    powers[0] = 1
    while known < BATCH:
        np.multiply(powers[: min(known, BATCH - known)], bases, out=powers[known : 2 * known])
        known, bases = 2 * known, bases * bases
    return powers


def _at_times(terms: Complexes, indices: Counts, bands: Counts, which: Counts, times: Counts) -> Complexes:
    half_turn = bands[which]
    waves = _powers(np.exp(1j * math.pi * (times / half_turn)))
    if len(bands) > 1:
        batches = (terms[which].reshape(len(times), -1, BATCH) @ waves.T[:, :, None]).T
    else:
        batches = terms.reshape(-1, BATCH) @ waves
    if len(indices) == BATCH and not indices[0]:
        return batches.reshape(-1, len(times))
    # The product may wrap around, which keeps the bits that count.
    turned = indices[::BATCH, None] * times & (2 * half_turn - 1)
    return np.sum(batches.reshape(-1, *turned.shape) * np.exp(1j * math.pi * (turned / half_turn)), axis=1)
