"""Rewards in [0, 1] reduce to Bernoulli ones, as the guide says: count a success with chance r."""

import numpy as np

from pipeline.exact import exact_curves
from pipeline.policies import FixedRun
from pipeline.priors import Uniform

N, REPLICATES = 200, 10_000


def totals(is_success):
    """Play `FixedRun(2)` on arms that pay Beta(5θ, 5(1 − θ)). Return the regret in rewards, and the arms."""
    rng = np.random.default_rng(0)
    theta, run, earned, arms = np.zeros(REPLICATES), np.full(REPLICATES, 2), 0, 0
    for _ in range(N):
        is_new = run == 2
        theta = np.where(is_new, rng.random(REPLICATES), theta)
        reward = rng.beta(5 * theta, 5 * (1 - theta))
        run = np.where(is_success(reward, rng), 0, np.where(is_new, 1, run + 1))
        earned, arms = earned + reward, arms + is_new
    return np.array([N - earned, arms])


def standard_errors_off(found):
    exact = exact_curves(Uniform(), FixedRun(2), N)
    expected = np.concatenate([exact.expected_regret, exact.expected_arms])
    return abs(found.mean(axis=1) - expected) / found.std(axis=1) * REPLICATES**0.5


def test_a_coin_gives_the_bernoulli_regret_and_a_threshold_does_not():
    # Five standard errors are a false alarm once in a million.
    assert (standard_errors_off(totals(lambda reward, rng: rng.random(REPLICATES) < reward)) < 5).all()
    assert (standard_errors_off(totals(lambda reward, _: reward > 0.5)) > 5).any()
