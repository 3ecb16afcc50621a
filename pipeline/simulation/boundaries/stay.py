"""Plays one arm against a boundary, without visiting its pulls.

Near the boundary it goes by words of pulls, or from failure to failure if those are rare. Otherwise it jumps
to the first failure at which it could be left: one that its successes so far do not cover, and by which it
could have fallen to a line above the boundary with a probability of 1e-20 or more.
"""

import math

import numpy as np

from pipeline.kernels.jit import helper, inline
from pipeline.simulation.boundaries.jump_lines import JumpLines, last_failure, needed
from pipeline.simulation.draws.arm_table import count_at_most
from pipeline.simulation.draws.distributions import binomial, gamma, poisson
from pipeline.simulation.draws.pull_bits import WORD
from pipeline.simulation.draws.stream import Stream
from pipeline.simulation.draws.tail_bounds import OVERRUN, TAIL_EXPONENT
from pipeline.simulation.ledger import Arm, Totals, credit, pull_to_failure, word_player

# A jump costs about as much as this many words, or failures of an arm that seldom fails.
_WORDS_PER_JUMP, _STREAKS_PER_JUMP = 3, 7
_GUESSED_SHARE = 0.9


@inline
def _failures_above_line(arm: Arm, start: float, value: float, slope: float) -> float:
    """Return for how many more failures the arm surely stays above a line.

    The successes between failures are geometric, so the lower tail of their sum is sub-Gaussian with its own
    variance. This solves lead + drift·m = √(2·TAIL_EXPONENT·variance·m), with each term multiplied by 1 − θ.
    """
    lead = (arm.successes - value - slope * (arm.failures - start)) * arm.failure_chance
    if lead <= 0:
        return 0.0
    gain, spread = lead * (arm.theta - slope * arm.failure_chance), TAIL_EXPONENT * arm.theta
    if 2 * gain >= spread:
        return math.inf
    return np.floor(lead * lead / (spread - gain + math.sqrt(spread * (spread - 2 * gain))))


@inline
def _failures_to_jump(arm: Arm, boundary: JumpLines, covered: float, spare: float) -> float:
    """Count the failures up to one at which the arm could be left, and before which it surely is not.

    Its successes cover the next `covered` failures, with `spare` of them over.
    """
    if arm.successes >= boundary.enough:
        return math.inf
    survived = covered
    if len(boundary.lines) and boundary.starts[0] <= arm.failures:
        piece = count_at_most(boundary.starts, arm.failures)
        lines = boundary.lines[piece - (boundary.starts[piece] > arm.failures)]
        far = _failures_above_line(arm, lines.start, lines.far_value, lines.far_slope)
        if far == math.inf:
            return far
        near = _failures_above_line(arm, lines.start, lines.near_value, lines.near_slope)
        survived = max(covered, far, min(near, lines.near_end - arm.failures))
        # The slope says about how many failures the spare successes cover, which saves a search.
        guess = covered + np.floor(min(_GUESSED_SHARE * spare / (lines.near_slope + 1e-30), lines.near_end))
        if guess > survived and needed(boundary, arm.failures + guess) <= arm.successes:
            survived = guess
        if needed(boundary, arm.failures + 2 * survived) > arm.successes:
            return survived + 1
    return last_failure(boundary.steps, arm.successes, arm.failures + survived + 1) - arm.failures


@helper
def pull_to_later_failure(arm: Arm, count: float, totals: Totals, room: float, rng: Stream) -> bool:
    """Pull the arm until it has failed `count` more times, and say so, or else `room` times."""
    expected = room * arm.failure_chance
    if count + math.sqrt(2 * TAIL_EXPONENT * expected) < expected:
        successes = poisson(rng, gamma(rng, count) * arm.theta / arm.failure_chance)
        if successes + count > room:
            raise RuntimeError(OVERRUN)
    else:
        failures = binomial(rng, room, arm.failure_chance, arm.theta)
        if failures < count:
            credit(arm, totals, room - failures, failures)
            return False
        # Give each of these pulls a uniform time. That of the failure in question is Beta.
        before, after = gamma(rng, count), gamma(rng, failures - count + 1)
        successes = binomial(rng, room - failures, before / (before + after), after / (before + after))
    credit(arm, totals, successes, count)
    return True


@inline
def _falls_short(boundary: JumpLines, successes: float, failures: float) -> bool:
    return successes < needed(boundary, failures)


_play_word = word_player(_falls_short)


@helper
def stay(arm: Arm, boundary: JumpLines, totals: Totals, end: float, rng: Stream) -> bool:
    """Pull the arm until it is left, and say so, or until the path has made `end` pulls."""
    worth_a_jump = max(float(_STREAKS_PER_JUMP), np.floor(_WORDS_PER_JUMP * WORD * arm.failure_chance))
    while totals.pulls < end:
        room = end - totals.pulls
        has_room = room * arm.failure_chance > worth_a_jump
        spare = arm.successes - needed(boundary, arm.failures + worth_a_jump) if has_room else -1.0
        if spare >= 0:
            count = _failures_to_jump(arm, boundary, worth_a_jump, spare)
            has_failed = pull_to_later_failure(arm, count, totals, room, rng)
        elif arm.streak_rate < math.inf:
            has_failed = pull_to_failure(arm, totals, room, rng)
        elif _play_word(arm, boundary, totals, room, rng):
            return True
        else:
            continue
        if has_failed and _falls_short(boundary, arm.successes, arm.failures):
            return True
    return False
