"""Plays the leading arm until a failure lifts its bound L above a bar, without visiting its pulls.

L is that of `cbt_bound`, and a width of 1 makes it the share x of failures.
Near the bar the arm goes by words of pulls, or from failure to failure if those are rare. Far from it, one
binomial draw covers a block of pulls in which, by Freedman's bound, it crosses with probability below 1e-20.
"""

import math

import numpy as np

from pipeline.kernels.jit import helper, inline
from pipeline.policies.cbt_bound import failure_bound
from pipeline.simulation.draws.distributions import binomial
from pipeline.simulation.draws.pull_bits import WORD
from pipeline.simulation.draws.stream import Stream
from pipeline.simulation.draws.tail_bounds import safe_count
from pipeline.simulation.ledger import Arm, Totals, credit, pull_to_failure, word_player

_FAILURES_BETWEEN_BLOCKS = 6.0
_SHORTEST_BLOCK = 3 * WORD


@inline
def _exceeds(rule: tuple[float, float], successes: float, failures: float) -> bool:
    """Say whether L > bar. As x/width ≤ L ≤ x, that seldom needs the square root."""
    (bar, width), share = rule, failures / (successes + failures)
    return share > bar and (share / width > bar or failure_bound(successes, failures, width) > bar)


@inline
def _safe_pulls(arm: Arm, bar: float, width: float) -> float:
    """Return how many more pulls the arm surely stays for. It is past its first failure."""
    if bar >= 1:
        return math.inf
    pulls, bar = arm.successes + arm.failures, max(bar, 0.0)
    # This solves L = bar for the failures. It grows by at least `bar` a pull.
    root = width * math.sqrt(width * width + 4 * bar * (1 - bar) * pulls)
    most = min(
        width * bar * pulls, (2 * bar * pulls + width * width + root) / (2 + 2 * width * width / pulls)
    )
    slack, drift = np.floor(most - arm.failures - 1), max(arm.failure_chance - bar, 0.0)
    return max(slack, safe_count(slack, drift, arm.theta * arm.failure_chance, 1.0))


_play_word = word_player(_exceeds)


@helper
def stay(arm: Arm, bar: float, width: float, totals: Totals, end: float, rng: Stream) -> bool:
    """Pull the arm until its L passes the bar, and say so, or until the path has made `end` pulls."""
    block_from = _FAILURES_BETWEEN_BLOCKS
    while totals.pulls < end:
        room = end - totals.pulls
        if arm.failures >= block_from and room > _SHORTEST_BLOCK:
            block = min(_safe_pulls(arm, bar, width), room)
            if block > _SHORTEST_BLOCK and block * arm.failure_chance > 3:
                failures = binomial(rng, block, arm.failure_chance, arm.theta)
                credit(arm, totals, block - failures, failures)
                continue
            block_from = arm.failures + _FAILURES_BETWEEN_BLOCKS
        if arm.streak_rate < math.inf:
            if pull_to_failure(arm, totals, room, rng) and _exceeds(
                (bar, width), arm.successes, arm.failures
            ):
                return True
        elif _play_word(arm, (bar, width), totals, room, rng):
            return True
    return False
