"""Plays one arm until it crosses a boundary, without visiting its pulls.

Near the boundary it jumps from failure to failure. Far from it, one binomial draw covers a block of pulls in
which the arm surely stays: by Freedman's bound, it would cross with probability below 1e-20.
"""

import math

import numpy as np

from pipeline.jit import helper, inline
from pipeline.policies.thresholds import Boundary
from pipeline.simulation.draws import binomial
from pipeline.simulation.rivals.ledger import Arm, Totals, credit, pull_to_failure
from pipeline.simulation.stream import Stream
from pipeline.simulation.sure import sure_count

_JUMPS_BETWEEN_BLOCKS = 6


@inline
def failure_bound(successes: float, failures: float, width: float) -> float:
    """Return the L of `Boundary`."""
    pulls = successes + failures
    share = failures / pulls
    if width == 1:
        return share
    return max(share / width, share - width * math.sqrt(share * (1 - share) / pulls))


@inline
def leaves(boundary: Boundary, successes: float, failures: float) -> bool:
    """Say whether an arm that has just failed is left."""
    return (
        (failures == 1 and successes < boundary.first_target)
        or (failures == boundary.failures and successes < boundary.target)
        or failure_bound(successes, failures, boundary.width) > boundary.rate
    )


@inline
def _most_failures(pulls: float, rate: float, width: float) -> float:
    """Solve L = rate for the failures. The result grows by at least `rate` a pull."""
    root = width * math.sqrt(width * width + 4 * rate * (1 - rate) * pulls)
    return min(
        width * rate * pulls, (2 * rate * pulls + width * width + root) / (2 + 2 * width * width / pulls)
    )


@inline
def _sure_pulls(boundary: Boundary, arm: Arm, failure: float) -> float:
    """Return how many more pulls the arm surely stays for. It is past its first failure."""
    block, variance = math.inf, arm.theta * failure
    if arm.failures < boundary.failures and arm.successes < boundary.target:
        slack = boundary.failures - arm.failures - 1
        block = max(slack, sure_count(slack, failure, variance, 1.0))
    if boundary.rate < 1:
        rate = max(boundary.rate, 0.0)
        slack = np.floor(
            _most_failures(arm.successes + arm.failures, rate, boundary.width) - arm.failures - 1
        )
        block = min(block, max(slack, sure_count(slack, max(failure - rate, 0.0), variance, 1.0)))
    return block


@helper
def stay(arm: Arm, boundary: Boundary, totals: Totals, end: float, rng: Stream) -> bool:
    """Pull the arm until it is left, and say so, or until the run has made `end` pulls."""
    failure = 1 - totals.c + arm.shortfall
    while totals.pulls < end:
        if arm.failures >= _JUMPS_BETWEEN_BLOCKS:
            block = min(_sure_pulls(boundary, arm, failure), end - totals.pulls)
            if block * failure > 3:
                failures = binomial(rng, block, failure, arm.theta)
                credit(arm, totals, block - failures, failures)
                continue
        for _ in range(_JUMPS_BETWEEN_BLOCKS):
            if not pull_to_failure(arm, totals, end, rng):
                return False
            if leaves(boundary, arm.successes, arm.failures):
                return True
    return False


@inline
def bounded_by(rate: float, width: float) -> Boundary:
    """Return the boundary that leaves an arm once its L exceeds `rate`."""
    return Boundary(0.0, 0.0, 0.0, rate, width, math.inf)
