"""The banded pass of `beta.kernels`, for a prior that is given by nodes and weights.

A state's chances of success and failure follow from those of its two successors, with no subtraction, so the
nodes are needed only for the one state or so that enters the band at each level.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.gittins.accuracy import Floats
from pipeline.gittins.beta.kernels import stay_or_leave
from pipeline.kernels.jit import helper, inline, kernel

_NEGLIGIBLE_LOG_WEIGHT = -40.0


class Likelihoods(NamedTuple):
    """The likelihoods are logarithms, relative to an arm near the boundary, which keeps their digits."""

    success: Floats
    failure: Floats
    log_weight: Floats
    per_success: Floats
    per_failure: Floats
    scratch: Floats


class BandStates(NamedTuple):
    """One level, by successes."""

    worth: Floats
    derivative: Floats
    success: Floats
    failure: Floats


@helper
def _chances(nodes: Likelihoods, successes: float, failures: float) -> tuple[float, float]:
    """Return the posterior chances that the next pull succeeds, and that it fails."""
    logs, best, largest = nodes.scratch, 0, -np.inf
    for j in range(len(logs)):
        logs[j] = nodes.log_weight[j] + successes * nodes.per_success[j] + failures * nodes.per_failure[j]
    for j in range(len(logs)):
        if logs[j] > largest:
            best, largest = j, logs[j]
    # Each chance must keep its own digits, however small it is.
    floor = largest + _NEGLIGIBLE_LOG_WEIGHT + math.log(min(nodes.success[best], nodes.failure[best]))
    success = failure = 0.0
    for j in range(len(logs)):
        if logs[j] > floor:
            weight = math.exp(logs[j] - largest)
            success += weight * nodes.success[j]
            failure += weight * nodes.failure[j]
    return success / (success + failure), failure / (success + failure)


@kernel
def break_even(nodes: Likelihoods, pulls: float, sure: float) -> float:
    """Return the real number of successes, from 0 to `pulls`, at which the posterior mean is `sure`."""
    low, high = 0.0, pulls
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (low, middle) if _chances(nodes, middle, pulls - middle)[0] >= sure else (middle, high)
    return low


@inline
def _step_back(band: BandStates, low: int, high: int, discount: float, sure: float) -> None:
    worth, derivative = band.worth[low:], band.derivative[low:]
    success, failure = band.success[low:], band.failure[low:]
    for i in range(high - low):
        per_total = 1 / (success[i] + failure[i + 1])
        up, down = success[i] * per_total, failure[i + 1] * per_total
        success[i], failure[i] = up, down
        stay_or_leave(worth, derivative, i, up, down, discount, sure - up)


@kernel
def sweep(
    nodes: Likelihoods,
    band: BandStates,
    discount: float,
    sure: float,
    error: float,
    needed: NDArray[np.int64],
) -> None:
    """Pass from the band's last level, which starts as zeros, back to the first pull's two outcomes.

    `needed[n]` becomes the fewest successes with which the arm is kept after n pulls.
    """
    level = len(band.worth) - 2
    depth = level - len(needed)
    least = error / 2 / (depth + 1 / (1 - discount))
    allowance = least / discount**depth
    low = high = math.ceil(break_even(nodes, float(level), sure))
    known_low = known_high = low
    while True:
        start, stop = (max(low - 1, 0), min(high, level)) if level > 1 else (0, 1)
        for s in range(start, min(known_low, stop + 1)):
            band.success[s], band.failure[s] = _chances(nodes, s, level - s)
        for s in range(known_high, stop + 1):
            band.success[s], band.failure[s] = _chances(nodes, s, level - s)
        for s in range(start, low):
            band.worth[s], band.derivative[s] = sure - band.success[s], 1.0
        if level == 1:
            return
        level -= 1
        _step_back(band, start, stop, discount, sure)
        known_low, known_high = low, high = start, stop
        while low < high and band.derivative[low] == 1:
            low += 1
        allowance = max(allowance * discount, least)
        while high > low and band.worth[high - 1] < allowance and band.success[high - 1] >= sure:
            high -= 1
            band.worth[high], band.derivative[high] = 0.0, 0.0
        if level < len(needed):
            needed[level] = low
