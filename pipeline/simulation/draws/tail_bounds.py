"""Tail bounds on sums, which say how much fits in one block. "Surely" means with probability 1 − 1e-20."""

import math

import numpy as np

from pipeline.kernels.jit import inline

TAIL_EXPONENT = 46.1  # exp(−46.1) = 1e-20
OVERRUN = "A block of pulls overran its checkpoint, which has probability 1e-20. Please report this."


@inline
def fits_within_bound(slack: float, variance: float, scale: float) -> bool:
    """Say whether a sub-gamma sum surely stays within `slack` of its mean, by Bernstein's bound."""
    spare = slack - TAIL_EXPONENT * scale
    return spare >= 0 and spare * spare >= 2 * TAIL_EXPONENT * variance


@inline
def most_that_fit(room: float, mean: float, variance: float, scale: float, other_variance: float) -> float:
    """Return the most terms, each of this mean and variance, whose sum `fits_within_bound` in `room`."""
    spare, spread, other = (
        np.maximum(room - TAIL_EXPONENT * scale, 0.0),
        TAIL_EXPONENT * variance,
        2 * TAIL_EXPONENT * other_variance,
    )
    # The quadratic's smaller root, in the form that holds where the mean or the variance is 0.
    root = np.sqrt(spread * (spread + 2 * spare * mean) + other * mean * mean)
    return (spare * spare - other) / (spare * mean + spread + root + 1e-300)


@inline
def safe_count(room: float, mean: float, variance: float, span: float) -> float:
    """Return the most terms, each within `span` of its mean, whose running sum surely stays within `room`."""
    return np.floor(most_that_fit(room, mean, variance, 2 / 3 * span, 0.0))


@inline
def safe_room(count: float, mean: float, variance: float, span: float) -> float:
    """The inverse of `safe_count`. Both are Freedman's bound."""
    return np.ceil(
        count * mean + (math.sqrt(2 * TAIL_EXPONENT * count * variance) + 2 / 3 * TAIL_EXPONENT * span)
    )
