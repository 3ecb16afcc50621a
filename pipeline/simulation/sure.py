"""Bounds on what can surely be taken in one block: one that is wrong with probability below 1e-20."""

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
    spare, offset = np.maximum(room - SURE * scale, 0.0), SURE * variance / mean
    margin = np.sqrt(offset * offset + 2 * offset * spare + 2 * SURE * other_variance) - offset
    return (spare - margin) / mean


@inline
def sure_count(room: float, mean: float, variance: float, span: float) -> float:
    """Return the most terms, each within `span` of its mean, whose running sum surely stays within `room`."""
    spare = room - 2 / 3 * SURE * span
    if spare <= 0:
        return 0.0
    spread = math.sqrt(2 * SURE * variance)
    return np.floor((2 * spare / (spread + math.sqrt(spread * spread + 4 * mean * spare))) ** 2)


@inline
def sure_room(count: float, mean: float, variance: float, span: float) -> float:
    """The inverse of `sure_count`. Both are Freedman's bound."""
    return np.ceil(count * mean + (math.sqrt(2 * SURE * count * variance) + 2 / 3 * SURE * span))
