"""A law that no table can hold has the right curves and the right sampler, far into its tail."""

import numpy as np
import pytest
from scipy import stats

from pipeline import InputError, expected_regret, simulate
from pipeline.policies import RandomRun
from pipeline.policies.m_dist import Scipy
from pipeline.policies.run_lengths import long_pascal_mixture
from pipeline.priors import Discrete, Uniform
from tests.exact.test_verdicts_on_tails import Drawn

FALSE_ALARM = 1e-5
ZIPF = stats.zipf(1.5)


@pytest.mark.parametrize("c", [1, 0.6, 0.01])
def test_a_geometric_m_gives_a_geometric_n_to_the_end(c):
    lengths, expected = RandomRun(Scipy("geom", p=1e-5)).run_rule(Uniform(0, c)), stats.geom(1e-5 * c)
    runs = np.geomspace(lengths.last, expected.isf(1e-6), 50).round()
    np.testing.assert_allclose(lengths.pmf, expected.pmf(np.arange(1, lengths.last + 1)), rtol=1e-8)
    np.testing.assert_allclose(lengths.in_tail(runs)[0], expected.sf(runs), rtol=1e-7)


def test_a_power_tail_is_followed_past_every_horizon():
    law, runs = stats.yulesimon(0.3), np.geomspace(2**14, 4e15, 50).round()
    lengths = RandomRun(Scipy(law)).run_rule(Uniform())
    np.testing.assert_allclose(lengths.in_tail(runs)[0], law.sf(runs), rtol=1e-7)


@pytest.mark.heavy
@pytest.mark.parametrize("prior", [Uniform(), Discrete([0, 1e-4, 0.5], [0.5, 0.49, 0.01])], ids=str)
def test_a_tail_gives_the_curve_of_the_whole_table(prior):
    class WithTail(Drawn):
        def run_lengths(self, prior):
            return long_pascal_mixture(1, self.law.pmf, 1)

    law, n = stats.nbinom(2, 2e-4, loc=1), [10**5, 10**8, 10**15]
    assert not Drawn(law).run_rule(prior).tail_shape
    assert WithTail(law).run_rule(prior).tail_weight > 0.1
    np.testing.assert_allclose(
        expected_regret(prior, WithTail(law), n), expected_regret(prior, Drawn(law), n), rtol=2e-7
    )


def test_the_sampler_draws_from_the_tail():
    """An arm with θ = 0 is pulled N times. Nearly every first arm is one, and so shows its N."""
    prior, n = Discrete([0, 1], [1 - 1e-12, 1e-12]), [10**3, 10**6, 10**8]
    law = stats.yulesimon(0.15)
    arms = simulate(prior, RandomRun(Scipy(law)), n[-1], 4000, checkpoints=n).arms.values
    for pulls, on_the_first in zip(n, (arms == 1).sum(axis=0), strict=True):
        right, wrong = (
            stats.binomtest(on_the_first, 4000, law.sf(x)).pvalue for x in (pulls - 1, 100 * pulls)
        )
        assert wrong < FALSE_ALARM < right


@pytest.mark.parametrize("law", [ZIPF, stats.nbinom(3, 0.9, loc=1)], ids=["zipf", "nbinom"])
def test_simulation_and_the_exact_curve_agree(law):
    prior, policy, n = Uniform(0, 0.6), RandomRun(Scipy(law)), 10**9
    regret = simulate(prior, policy, n, 4000, checkpoints=[n]).pseudo_regret.values[:, 0]
    exact = expected_regret(prior, policy, n)
    assert (
        stats.ttest_1samp(regret, 1.25 * exact).pvalue < FALSE_ALARM < stats.ttest_1samp(regret, exact).pvalue
    )


@pytest.mark.parametrize(
    ("law", "c", "message"),
    [
        (Scipy("randint", low=1, high=10**6), 1, "past 524,288 values"),
        (Scipy("poisson", mu=20_000, loc=1), 0.6, "past M=10,000"),
        (Scipy("zipf", a=3, loc=1000), 0.01, "not smooth enough"),
    ],
)
def test_a_long_law_with_an_edge_is_refused(law, c, message):
    with pytest.raises(InputError, match=message):
        expected_regret(Uniform(0, c), RandomRun(law), 100)
