"""Plays an open arm through a short stretch: one pull at a time, or 64 at a time as the bits of a word."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import int64, uint64
from numba.core.cgutils import false_bit
from numba.extending import intrinsic

from pipeline.jit import inline
from pipeline.simulation.stream import Stream, random_bits

_ZERO, _ONE, _ALL = np.uint64(0), np.uint64(1), np.uint64(2**64 - 1)


def _bit_count(instruction: Callable[[Any, Any], Any]) -> Callable[[np.uint64], int]:
    def typer(context: Any, word: Any) -> Any:
        return int64(uint64), lambda context, builder, signature, words: instruction(builder, words[0])

    return intrinsic(typer)


_ones = _bit_count(lambda builder, word: builder.ctpop(word))
_trailing_zeros = _bit_count(lambda builder, word: builder.cttz(word, false_bit))
_leading_zeros = _bit_count(lambda builder, word: builder.ctlz(word, false_bit))


@inline
def _low_bits(count: int) -> np.uint64:
    return _ALL >> np.uint64(64 - count)


@inline
def _outcomes(rng: Stream, theta: float, lanes: np.uint64) -> np.uint64:
    """Return a success bit in each lane, by comparing uniforms with θ digit by digit until all differ."""
    digits = np.uint64(np.int64(min(theta, 1 - theta) * 2.0**63)) << _ONE
    undecided, below = lanes, _ZERO
    while undecided:
        # Four digits to a test of the loop, which the processor cannot predict.
        for _ in range(4):
            digit, bits = _ZERO - (digits >> np.uint64(63)), random_bits(rng)
            below |= undecided & digit & bits
            undecided &= ~bits
            digits <<= _ONE
    return below if theta <= 0.5 else lanes & ~below


@inline
def _run_starts(failures: np.uint64, length: int) -> np.uint64:
    """Return the bits at which `length` failures in a row begin."""
    covered = 1
    while covered < length:
        shift = min(covered, length - covered)
        failures &= failures >> np.uint64(shift)
        covered += shift
    return failures


@inline
def _step_word(rng: Stream, theta: float, run_limit: int, run: int, pulls: int) -> tuple[int, int, int]:
    width = min(pulls, 64)
    lanes = _low_bits(width)
    outcomes = _outcomes(rng, theta, lanes)
    if run + min(_trailing_zeros(outcomes), width) >= run_limit:
        return run_limit - run, 0, run_limit
    starts = _run_starts(lanes & ~outcomes, run_limit) if run_limit < 64 else _ZERO
    if starts:
        played = _trailing_zeros(starts) + run_limit
        return played, _ones(outcomes & _low_bits(played)), run_limit
    return width, _ones(outcomes), _leading_zeros(outcomes) - (64 - width) if outcomes else run + width


@inline
def step_arm(rng: Stream, theta: float, run_limit: int, run: int, pulls: int) -> tuple[int, int, int]:
    """Play until the arm is left or the pulls are spent. Return the pulls played, successes and run."""
    played = successes = 0
    if pulls >= 4 and (run_limit >= 3 or theta > 0.9):
        while played < pulls and run < run_limit:
            more, gained, run = _step_word(rng, theta, run_limit, run, pulls - played)
            played, successes = played + more, successes + gained
        return played, successes, run
    threshold = np.int64(theta * 2.0**62)
    while played < pulls and run < run_limit:
        success = int(np.int64(random_bits(rng) >> np.uint64(2)) < threshold)
        played, successes, run = played + 1, successes + success, (run + 1) & (success - 1)
    return played, successes, run
