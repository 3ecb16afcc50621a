"""Plays one arm until it crosses a boundary, without visiting its pulls.

Near the boundary it goes by words of pulls, or from failure to failure if those are rare. Far from it, one
binomial draw covers a block of pulls in which the arm surely stays: by Freedman's bound, it would cross with
probability below 1e-20.
"""

import math

import numpy as np

from pipeline.jit import helper, inline
from pipeline.policies.thresholds import Boundary
from pipeline.simulation.draws import binomial, geometric
from pipeline.simulation.rivals.ledger import Arm, Totals, credit
from pipeline.simulation.stream import Stream
from pipeline.simulation.sure import sure_count
from pipeline.simulation.words import (
    WORD,
    low_bits,
    next_successes,
    ones,
    spend,
    trailing_zeros,
    without_first,
)

_FAILURES_BETWEEN_BLOCKS = 6.0
_SHORTEST_BLOCK = 3 * WORD


@inline
def failure_bound(successes: float, failures: float, width: float) -> float:
    """Return the L of `Boundary`."""
    pulls = successes + failures
    share = failures / pulls
    if width == 1:
        return share
    return max(share / width, share - width * math.sqrt(share * (1 - share) / pulls))


@inline
def _exceeds(successes: float, failures: float, width: float, rate: float) -> bool:
    """Say whether L > rate. As x/width ≤ L ≤ x, that seldom needs the square root."""
    share = failures / (successes + failures)
    return share > rate and (share / width > rate or failure_bound(successes, failures, width) > rate)


@inline
def _leaves_within(boundary: Boundary, successes: float, failures: float, more: float) -> bool:
    """Say whether an arm is left if its next pulls are this many more failures."""
    return (
        (failures == 0 and successes < boundary.first_target)
        or (failures < boundary.failures <= failures + more and successes < boundary.target)
        or (boundary.rate < 1 and _exceeds(successes, failures + more, boundary.width, boundary.rate))
    )


@inline
def leaves(boundary: Boundary, successes: float, failures: float) -> bool:
    """Say whether an arm that has just failed is left."""
    return _leaves_within(boundary, successes, failures - 1, 1.0)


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


@inline
def _play_word(arm: Arm, boundary: Boundary, totals: Totals, room: float, rng: Stream) -> bool:
    """Play up to a word of pulls, and say whether the arm is left."""
    pulls = int(min(room, WORD))
    failed = ~next_successes(rng, arm.theta) & low_bits(pulls)
    failures, is_left = ones(failed), False
    if not arm.failures or _leaves_within(boundary, arm.successes, arm.failures, failures):
        for count in range(1, failures + 1):
            played, failed = trailing_zeros(failed) + 1, without_first(failed)
            if leaves(boundary, arm.successes + (played - count), arm.failures + count):
                pulls, failures, is_left = played, count, True
                break
    spend(rng, pulls)
    credit(arm, totals, pulls - failures, failures)
    return is_left


@inline
def _play_streak(arm: Arm, boundary: Boundary, totals: Totals, room: float, rng: Stream) -> bool:
    """Play up to the next failure, and say whether the arm is left."""
    streak = geometric(rng, arm.streak_rate)
    credit(arm, totals, min(streak, room), 1.0 * (streak < room))
    return streak < room and leaves(boundary, arm.successes, arm.failures)


@helper
def stay(arm: Arm, boundary: Boundary, totals: Totals, end: float, rng: Stream) -> bool:
    """Pull the arm until it is left, and say so, or until the run has made `end` pulls."""
    failure, block_from = 1 - totals.c + arm.shortfall, _FAILURES_BETWEEN_BLOCKS
    while totals.pulls < end:
        room = end - totals.pulls
        if arm.failures >= block_from and room > _SHORTEST_BLOCK:
            block = min(_sure_pulls(boundary, arm, failure), room)
            if block > _SHORTEST_BLOCK and block * failure > 3:
                failures = binomial(rng, block, failure, arm.theta)
                credit(arm, totals, block - failures, failures)
                continue
            block_from = arm.failures + _FAILURES_BETWEEN_BLOCKS
        if arm.streak_rate < math.inf:
            if _play_streak(arm, boundary, totals, room, rng):
                return True
        elif _play_word(arm, boundary, totals, room, rng):
            return True
    return False


@inline
def bounded_by(rate: float, width: float) -> Boundary:
    """Return the boundary that leaves an arm once its L exceeds `rate`."""
    return Boundary(0.0, 0.0, 0.0, rate, width, math.inf)
