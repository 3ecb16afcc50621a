"""Tail bounds on sums, which say how much fits in one block. "Surely" means with probability 1 − 1e-20."""

import math

import numpy as np

from pipeline.jit import inline

SURE = 46.1  # exp(−46.1) = 1e-20
OVERRUN = "A block of pulls overran its checkpoint, which has probability 1e-20. Please report this."


@inline
def surely_fits(slack: float, variance: float, scale: float) -> bool:
    """Say whether a sub-gamma sum surely stays within `slack` of its mean, by Bernstein's bound."""
    spare = slack - SURE * scale
    return spare >= 0 and spare * spare >= 2 * SURE * variance


@inline
def surely_fitting(room: float, mean: float, variance: float, scale: float, other_variance: float) -> float:
    """Return the most terms, each of this mean and variance, whose sum `surely_fits` in `room`."""
    spare, spread, other = np.maximum(room - SURE * scale, 0.0), SURE * variance, 2 * SURE * other_variance
    # The quadratic's smaller root, in the form that holds where the mean or the variance is 0.
    root = np.sqrt(spread * (spread + 2 * spare * mean) + other * mean * mean)
    return (spare * spare - other) / (spare * mean + spread + root + 1e-300)


@inline
def sure_count(room: float, mean: float, variance: float, span: float) -> float:
    """Return the most terms, each within `span` of its mean, whose running sum surely stays within `room`."""
    return np.floor(surely_fitting(room, mean, variance, 2 / 3 * span, 0.0))


@inline
def sure_room(count: float, mean: float, variance: float, span: float) -> float:
    """The inverse of `sure_count`. Both are Freedman's bound."""
    return np.ceil(count * mean + (math.sqrt(2 * SURE * count * variance) + 2 / 3 * SURE * span))
