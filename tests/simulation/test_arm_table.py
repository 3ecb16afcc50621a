import numba
import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from pipeline.priors import Beta, Discrete, LogitNormal, Scipy, Uniform, WeibullOdds
from pipeline.simulation.draws.arm_table import arm_at, arm_table


@numba.njit
def arms_at(table, ranks):
    return [arm_at(table, rank) for rank in ranks]


@pytest.mark.parametrize(
    "prior",
    [
        Uniform(0.2, 0.6),
        Beta(1, 3),
        Beta(0.05, 0.05),
        Beta(500, 500, 0.3),
        Beta(0.001, 0.002),
        Beta(2, 1e5),
        Beta(1.03, 0.00138, 0.11),
        LogitNormal(-3, 8),
        WeibullOdds(0.3, 2, 0.9),
        WeibullOdds(20, 0.01),
        Discrete([0, 0.3, 0.31, 1], [0.5, 0.2, 0.3 - 1e-20, 1e-20]),
    ],
    ids=lambda prior: prior.label,
)
def test_table_follows_the_quantile_function_into_both_tails(prior):
    rng = np.random.default_rng(0)
    ranks = np.concatenate([expit(rng.uniform(-69, 36, 3000)), rng.random(3000), [0.5000001, 0.25]])
    theta, shortfall = np.transpose(arms_at(arm_table(prior), ranks))
    exact = prior.quantile(ranks, 1 - ranks)
    np.testing.assert_allclose(theta, exact.theta, rtol=1e-7, atol=2e-16)
    np.testing.assert_allclose(shortfall, exact.shortfall, rtol=1e-7, atol=1e-24)


def test_no_arm_falls_in_a_hole_or_overshoots_it():
    prior = Scipy(stats.rv_histogram(([3, 0, 1], [0, 0.2, 0.98, 1]), density=False))
    theta, _ = np.transpose(arms_at(arm_table(prior), 0.25 + np.linspace(-2e-5, 2e-5, 4001)))
    assert ((np.abs(theta - 0.2) < 1e-3) | (np.abs(theta - 0.98) < 1e-3)).all()
