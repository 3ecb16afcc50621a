"""The points and weights of a band's Fourier series."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from pipeline.exact.arguments import Counts
from pipeline.exact.batches import BATCH
from pipeline.priors.base import Floats

DAMPING = 13.5  # σ·H


class Series(NamedTuple):
    """The points z = exp(−s) with s·H = DAMPING + iπ·index, in batches of consecutive indices."""

    indices: Counts
    fades: Floats  # the weights for the value, and those for the estimate of its error

    @property
    def frequencies(self) -> Floats:
        return self.indices.astype(np.float64) * math.pi


def series(band: int, points: int) -> Series:
    """Return the first points, fading out. More points than the band make the whole circle."""
    if points > band:
        indices = np.arange((band // BATCH + 1) * BATCH)
        return Series(indices, _weights(indices, band, points))
    return _faded_series(points)


@lru_cache(maxsize=8)
def _faded_series(points: int) -> Series:
    return Series(np.arange(points), _weights(np.arange(points), points, points))


def series_at_harmonics(band: int, points: int, period: int) -> Series:
    """Return those of the points that lie near a harmonic of this period, fading out around each.

    That is enough where the totals are smooth but for a factor of this period. Doubling `points` first
    reaches more harmonics, and once it has them all, widens the window around each.
    """
    reach = BATCH * max(points // (2 * band), 1)
    if (reach + 1) * period > band:
        return series(band, points)
    centres = np.arange(min(points, band) * period // (2 * band) + 1)[:, None] * (2.0 * band) / period
    near = centres.astype(np.int64) + np.arange(-reach, reach)
    indices = near.ravel()[reach:]
    window, bump = _fades(np.abs(near - centres).ravel()[reach:] / reach)
    fades = _weights(indices, band, points)
    return Series(indices, np.array([fades[0] * window, fades[0] * bump + fades[1] * window]))


def _weights(indices: Counts, band: int, points: int) -> Floats:
    fades = _fades(indices / points) if points <= band else np.outer([1.0, 0.0], indices <= band)
    fades[:, indices % band == 0] /= 2  # the other terms stand for their conjugates too
    return fades


def _fades(shares: Floats) -> Floats:
    """Return a window that is flat at 0 and vanishes at 1, and a bump. Both are Gaussian in time."""
    along, middle = 11.2 * shares, 11.2 * 0.52
    window = (special.erfc(along - middle) - special.erfc(along + middle)) / 2
    return np.array([window, np.exp(-((along - middle) ** 2))])
