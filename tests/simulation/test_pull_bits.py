"""Pulls that are read 64 at a time are independent, with exactly their arm's chance."""

import numba
import numpy as np
import pytest
from scipy import stats

from pipeline.simulation.draws import pull_bits, stream
from tests.statistics import FALSE_ALARM, fit_pvalue

KEY = np.array([1, 2, 3], np.uint64)


@numba.njit
def count_successes(theta, count):
    rng, successes = stream.new_stream(), 0
    stream.restart(rng, KEY, 0)
    for _ in range(count):
        successes += pull_bits.ones(pull_bits.next_successes(rng, theta))
        pull_bits.spend(rng, pull_bits.WORD)
    return successes


@numba.njit
def streaks(thetas):
    """Play each arm to its first failure, and leave the rest of the word to the next."""
    rng, lengths = stream.new_stream(), np.zeros(len(thetas))
    stream.restart(rng, KEY, 0)
    for arm, theta in enumerate(thetas):
        streak = pull_bits.WORD
        while streak == pull_bits.WORD:
            streak = pull_bits.trailing_zeros(~pull_bits.next_successes(rng, theta))
            pull_bits.spend(rng, min(streak + 1, pull_bits.WORD))
            lengths[arm] += streak
    return lengths


@pytest.mark.parametrize("sides", [0.3, 2.5, 2**16 - 0.3])
def test_ties_give_theta_its_digits_past_the_coins(sides):
    theta, pulls = sides / 2**16, pull_bits.WORD * 2_000_000
    successes = count_successes(theta, pulls // pull_bits.WORD)
    assert stats.binomtest(successes, pulls, theta).pvalue > FALSE_ALARM
    for rounded in (np.floor(sides), np.ceil(sides)):
        assert stats.binomtest(successes, pulls, rounded / 2**16).pvalue < FALSE_ALARM


def test_the_ends_are_sure():
    assert count_successes(0.0, 100_000) == 0
    assert count_successes(1.0, 100_000) == pull_bits.WORD * 100_000


def test_unspent_coins_serve_the_next_arm_afresh():
    poor, good = streaks(np.tile([0.4, 0.97], 200_000)).reshape(-1, 2).T
    for lengths, theta in [(poor, 0.4), (good, 0.97), (good[poor == 0], 0.97)]:
        right, wrong = stats.geom(1 - theta, loc=-1), stats.geom(1.05 * (1 - theta), loc=-1)
        edges = right.ppf(np.arange(0.05, 1, 0.1))
        assert fit_pvalue(lengths, right.cdf, edges) > FALSE_ALARM > fit_pvalue(lengths, wrong.cdf, edges)
