"""Plays an open arm of a failure-run policy through one word of pulls, with no branch on their outcomes."""

import numpy as np

from pipeline.kernels.jit import inline
from pipeline.simulation.draws.pull_bits import (
    WORD,
    leading_zeros,
    low_bits,
    next_successes,
    ones,
    spend,
    trailing_zeros,
)
from pipeline.simulation.draws.stream import Stream


@inline
def _run_starts(failures: np.uint64, length: int) -> np.uint64:
    """Return the bits at which `length` failures in a row begin, for a length of up to 64."""
    covered = 1
    while covered < length:
        shift = min(covered, length - covered)
        failures &= failures >> np.uint64(shift)
        covered += shift
    return failures


@inline
def step_word(rng: Stream, theta: float, run_limit: int, run: int, pulls: int) -> tuple[int, int, int]:
    """Play until the arm is left, or the word or `pulls` ends. Return the pulls, successes and run."""
    successes = next_successes(rng, theta)
    later_run = trailing_zeros(_run_starts(~successes, min(run_limit, WORD))) + run_limit
    left_at = run_limit - run if run + trailing_zeros(successes) >= run_limit else later_run
    played = min(left_at, pulls, WORD)
    spend(rng, played)
    successes &= low_bits(played)
    return played, ones(successes), leading_zeros(successes) - (WORD - played) + run * (successes == 0)
