"""The prior's nodes, and the logs of chances, against closed forms."""

import mpmath
import numpy as np
import pytest
from scipy import stats

from pipeline.kernels.jit import kernel
from pipeline.priors import Beta, Discrete
from pipeline.stays.log_chances import log_orders, log_poisson_pmf
from pipeline.stays.nodes import binomial_scale, coarsened, nodes_met, nodes_of


@pytest.mark.parametrize("seed", range(6))
def test_nodes_give_the_beta_binomial_law_before_and_after_coarsening(seed):
    rng = np.random.default_rng(seed)
    (a, b), pulls = rng.uniform(0.3, 5, 2), int(rng.integers(10, 500))
    fine = nodes_of(Beta(a, b), binomial_scale(25 * pulls, 1), poor_up_to=0.3)
    coarse, successes = coarsened(fine, 1.0, binomial_scale(pulls, 2)), np.arange(pulls + 1)

    assert len(coarse.theta) < len(fine.theta) / 2
    for nodes in (fine, coarse):
        assert (np.diff(nodes.theta) > -1e-15).all()
        chances = stats.binom.pmf(successes[:, None], pulls, nodes.theta) @ nodes.weight
        np.testing.assert_allclose(chances, stats.betabinom.pmf(successes, pulls, a, b), rtol=1e-7)
        np.testing.assert_allclose(nodes.from_here[0], [b / (a + b), stats.beta.cdf(0.3, a, b), 1], rtol=1e-9)


def test_arms_that_never_fail_or_never_succeed_have_logarithms():
    nodes = nodes_met(Discrete([0, 1]), binomial_scale(100, 1), None, 100)
    assert np.isfinite(np.log([nodes.theta, nodes.v])).all()
    assert np.exp([nodes.log_success, nodes.log_failure]).round(20).tolist() == [[0, 1], [1, 0]]


@kernel
def both_logs(count, mean):
    return log_poisson_pmf(count, mean, count - mean), log_orders(count, np.floor(mean))


def test_log_chances_keep_their_digits_at_every_size():
    rng = np.random.default_rng(0)
    for mean in 1e15 ** rng.random(200):
        count = max(np.round(2 * (mean + 3 * rng.normal() * mean**0.5)) / 2, 0.0)
        with mpmath.workdps(40):
            poisson = count * mpmath.log(mean) - mean - mpmath.loggamma(mpmath.mpf(count) + 1)
            orders = mpmath.log(mpmath.binomial(mpmath.mpf(count) + int(mean), int(mean)))
        found = both_logs(count, mean)
        # Two terms the size of count − mean cancel.
        assert found[0] == pytest.approx(float(poisson), abs=1e-13 + 1e-15 * abs(count - mean))
        assert found[1] == pytest.approx(float(orders), rel=1e-13)
