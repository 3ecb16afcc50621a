"""Plays one arm of a failure-run policy without visiting its pulls.

An arm that is left after N failures in a row is a series of attempts: fewer than N failures and then a
success, a geometric number of times, and then the last N failures. The total length of any number of
attempts takes about log N binomial draws.
"""

import math

import numpy as np

from pipeline.kernels.jit import helper, inline, macro
from pipeline.simulation.draws.distributions import binomial, exponential, geometric, log_reciprocal, poisson
from pipeline.simulation.draws.stream import Stream
from pipeline.simulation.draws.tail_bounds import OVERRUN, TAIL_EXPONENT, most_that_fit
from pipeline.simulation.recorder import RECORDED, Record

# More than any horizon, and still exact in a float.
ENDLESS = 2e15
# Fewer attempts than this are cheaper one at a time.
_BULK = 40.0
_UNDRAWN = -1.0

# One replicate's totals, and the arm in play.
POSITION = np.dtype(
    [
        *RECORDED,
        ("checkpoint", "f8"),  # the next
        ("left", "f8"),  # pulls before it
        ("longest_tallied", "i8"),
        ("theta", "f8"),
        ("rate", "f8"),  # λ = −log(1 − θ); not set for an open arm
        ("growth", "f8"),  # 1/(1 − θ); likewise
        ("run_limit", "f8"),  # N
        ("run", "f8"),  # of an open arm: its failures in a row so far
        ("failures_ahead", "f8"),  # of a drawn arm: those before its next success, or before it is left
        ("successes_ahead", "f8"),  # of a drawn arm: all that it has still to give
        ("state", "i8"),
        ("spare_theta", "f8"),  # of the next arm to be stepped
        ("spare_shortfall", "f8"),
        ("spare_run_offset", "f8"),
        ("first_run", "f8"),  # the least N in the current block of arms
        ("block_end", "f8"),  # the number of that block's last arm
        ("band", "i8"),
    ]
)
Position = Record
# An open arm's future is yet to be decided; a drawn arm's successes are.
NO_ARM, OPEN, DRAWN = 0, 1, 2


@inline
def _attempt_failures(rng: Stream, spacing: float, run_limit: float) -> float:
    """A geometric count, taken modulo N, has the law of one that is conditioned to stay below N."""
    failures = np.floor(exponential(rng) * spacing)
    return failures if failures < run_limit else failures % run_limit


@macro
def _failures_by_bits(rng: Stream, attempts: float, rate: float, run_limit: float) -> float:
    """Total the failures bit by bit: below a power of two, a geometric count's bits are independent.

    An attempt is `bound` while its high bits equal those of N, and `free` once it has fallen below them.
    """
    size = np.int64(min(run_limit, 2 + 2 * TAIL_EXPONENT / rate))  # longer attempts never occur
    step = 1
    while 2 * step <= size:
        step *= 2
    bound, free, failures = attempts, 0.0, 0.0
    while step:
        odds = math.exp(-rate * step)
        if free:
            failures += step * binomial(rng, free, odds / (1 + odds), 1 / (1 + odds))
        if size & step and bound:
            whole, size = math.expm1(-rate * size), size - step
            past = 0.0
            if size:
                past = binomial(
                    rng, bound, odds * math.expm1(-rate * size) / whole, math.expm1(-rate * step) / whole
                )
            failures += step * past
            bound, free = past, free + bound - past
        step //= 2
    return failures


@helper
def attempts_length(rng: Stream, attempts: float, rate: float, run_limit: float) -> float:
    """Draw the pulls that this many successful attempts take."""
    if run_limit == 1:
        return attempts
    if attempts >= _BULK:
        return attempts + _failures_by_bits(rng, attempts, rate, run_limit)
    length, spacing = attempts, 1 / rate
    for _ in range(int(attempts)):
        length += _attempt_failures(rng, spacing, run_limit)
    return length


@inline
def mean_attempt(position: Position, mean_successes: float) -> float:
    """Return the mean length of a successful attempt, given e^(Nλ) − 1; a shade more if θ is tiny."""
    return (
        1 / position.theta - position.run_limit / mean_successes
        if mean_successes > 1e-4
        else (position.run_limit + 1) / 2
    )


@inline
def set_rate(position: Position, c: float) -> None:
    failure = 1 - c + position.shortfall
    position.rate, position.growth = log_reciprocal(failure, position.theta), 1 / failure


@inline
def set_successes(position: Position, successes: float) -> None:
    position.successes_ahead, position.failures_ahead, position.state = successes, _UNDRAWN, DRAWN


@helper
def draw_open_arm(position: Position, rng: Stream, c: float) -> None:
    """Decide an open arm's future: the run that it is in, and then its successes."""
    set_rate(position, c)
    failures, fatal = geometric(rng, position.rate), position.run_limit - position.run
    mean = exponential(rng) * math.expm1(position.rate * position.run_limit)
    set_successes(position, 1 + poisson(rng, min(mean, ENDLESS)) if failures < fatal else 0.0)
    position.failures_ahead = min(failures, fatal)


@macro
def _play_in_bulk(position: Position, rng: Stream, left: float) -> float:
    mean = mean_attempt(position, math.expm1(position.rate * position.run_limit))
    # An attempt's length varies less than an exponential of rate λ does, and less than its range allows.
    scale = min(1 / position.rate, position.run_limit / 2)
    while True:
        fitting = max(left / position.run_limit, most_that_fit(left, mean, scale * scale, scale, 0.0))
        attempts = min(np.floor(fitting), position.successes_ahead)
        if attempts < _BULK:
            return left
        left -= attempts_length(rng, attempts, position.rate, position.run_limit)
        if left < 0:
            raise RuntimeError(OVERRUN)
        position.successes += attempts
        position.successes_ahead -= attempts


@inline
def _play_singly(position: Position, rng: Stream, left: float, most: float) -> float:
    """Finish up to `most` attempts, one at a time, or stop inside one when no pulls are left."""
    failures, ahead = position.failures_ahead, position.successes_ahead
    spacing, run_limit, stop = 1 / position.rate, position.run_limit, position.successes_ahead - most
    while ahead > stop:
        if failures == _UNDRAWN:
            failures = _attempt_failures(rng, spacing, run_limit) if ahead else run_limit
        if failures >= left or not ahead:
            played = min(failures, left)
            failures, left = failures - played, left - played
            position.state = DRAWN if ahead or failures else NO_ARM
            break
        left, ahead, failures = left - failures - 1, ahead - 1, _UNDRAWN
    position.successes += position.successes_ahead - ahead
    position.failures_ahead, position.successes_ahead = failures, ahead
    return left


@helper
def play_drawn_arm(position: Position, rng: Stream) -> None:
    """Play until the arm is left or the checkpoint is reached."""
    left = _play_singly(position, rng, position.left, 1.0)
    if min(left, position.successes_ahead) >= _BULK:
        left = _play_in_bulk(position, rng, left)
    if left and position.state == DRAWN:
        left = _play_singly(position, rng, left, math.inf)
    position.pseudo_regret += position.shortfall * (position.left - left)
    position.left = left
