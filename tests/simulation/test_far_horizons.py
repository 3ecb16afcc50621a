"""The simulator against theory, far past where the plain loop can go."""

import numpy as np
import pytest
from scipy import integrate, stats

from pipeline import simulate
from pipeline.policies import FixedRun, GrowingRun, HeavyRun, RandomRun
from pipeline.policies.m_dist import Constant
from pipeline.priors import Beta, Discrete, LogitNormal, Uniform, WeibullOdds
from pipeline.simulation.runs.panels import cut_into_panels
from tests.reference_regret import EXPECTED_REGRET
from tests.statistics import FALSE_ALARM, fit_pvalue

FAR = 10**15
REFERENCE_ROUNDING = 2e-7
NORMAL_EDGES = np.arange(-3, 3.1, 0.5)


def label(value):
    return getattr(value, "label", "")


def at_far_horizon(prior, policy, replicates):
    return simulate(prior, policy, FAR, replicates, checkpoints=[FAR // 3]).sel(n=FAR)


def matches(sample, expected):
    error = sample.std("replicate") / np.sqrt(sample.sizes["replicate"])
    return abs(sample.mean("replicate") - expected) <= 5 * error + REFERENCE_ROUNDING * expected


@pytest.mark.parametrize("replicates", [1_000, pytest.param(30_000, marks=pytest.mark.heavy)])
@pytest.mark.parametrize(("prior", "policy", "reference"), EXPECTED_REGRET, ids=label)
def test_means_match_the_reference(prior, policy, reference, replicates):
    paths = simulate(prior, policy, FAR, replicates, checkpoints=list(reference))
    expected = np.array([reference[n] for n in paths.n.values])
    assert matches(prior.c * paths.n - paths.successes, expected).all()
    assert matches(paths.pseudo_regret, expected).all()
    assert not matches(paths.pseudo_regret, 1.25 * expected).all()


@pytest.mark.parametrize("replicates", [25_000, pytest.param(300_000, marks=pytest.mark.heavy)])
@pytest.mark.parametrize(
    "policy",
    [FixedRun(1), FixedRun(4), FixedRun(500), GrowingRun(), RandomRun(Constant(1)), HeavyRun()],
    ids=label,
)
def test_a_one_point_prior_gives_binomial_successes(policy, replicates):
    paths = at_far_horizon(Discrete([0.3], [1]), policy, replicates)
    standardised = (paths.successes.values - 0.3 * FAR) / np.sqrt(0.21 * FAR)
    spread = stats.chi2(replicates)
    assert spread.ppf(FALSE_ALARM) < (standardised**2).sum() < spread.isf(FALSE_ALARM)
    # NumPy's Poisson sampler would make the variance 9% too high.
    assert 1.09 * (standardised**2).sum() > spread.isf(FALSE_ALARM)
    assert fit_pvalue(standardised, stats.norm.cdf, NORMAL_EDGES) > FALSE_ALARM
    assert not paths.pseudo_regret.any()


def test_pooled_arms_have_the_renewal_theorems_variance():
    # With k = 1 an arm gives S ~ Geometric successes in S + 1 pulls.
    def over_prior(function):
        return integrate.quad(function, 0, 0.6, epsrel=1e-13)[0] / 0.6

    stay = over_prior(lambda theta: 1 / (1 - theta))
    variance = over_prior(lambda theta: (1 + theta) / (1 - theta) ** 2) - stay**2
    arms = at_far_horizon(Uniform(0, 0.6), FixedRun(1), 40_000).arms.values
    standardised = (arms - FAR / stay) / np.sqrt(FAR * variance / stay**3)
    assert fit_pvalue(standardised, stats.norm.cdf, NORMAL_EDGES) > FALSE_ALARM
    assert fit_pvalue(standardised * 1.045, stats.norm.cdf, NORMAL_EDGES) < FALSE_ALARM


def test_a_lasting_arm_keeps_its_exact_theta():
    # Quadrature nodes in place of θ would turn this law into a comb.
    rates = at_far_horizon(Beta(2, 3), FixedRun(10**6), 20_000).successes.values / FAR
    assert stats.kstest(rates, stats.beta(2, 3).cdf).pvalue > FALSE_ALARM
    assert stats.kstest(rates, stats.beta(2, 3.2).cdf).pvalue < FALSE_ALARM


@pytest.mark.parametrize("k", [1, 3, 10, 40])
@pytest.mark.parametrize(
    ("prior", "density"),
    [
        (Uniform(0, 0.5), stats.uniform(0, 0.5).pdf),
        (Beta(2, 3, 0.5), stats.beta(2, 3, scale=0.5).pdf),
        (LogitNormal(c=0.5), lambda t: stats.lognorm(1).pdf(t / (0.5 - t)) * 0.5 / (0.5 - t) ** 2),
        (WeibullOdds(c=0.5), lambda t: stats.weibull_min(2).pdf(t / (0.5 - t)) * 0.5 / (0.5 - t) ** 2),
    ],
    ids=label,
)
def test_the_pooled_types_bias_is_far_below_the_noise(prior, density, k):
    nodes = cut_into_panels(prior, FixedRun(k).run_rule(prior), FAR).nodes

    def stay(theta):
        return sum((1 - theta) ** -i for i in range(1, k + 1))

    def relative_error(function):
        exact = integrate.quad(
            lambda theta: function(theta) * density(theta), 0, 0.5, epsabs=0, epsrel=1e-12
        )[0]
        return abs((nodes["weight"] * function(nodes["theta"])).sum() / exact - 1)

    noise = (FAR / (nodes["weight"] * stay(nodes["theta"])).sum()) ** -0.5
    assert relative_error(stay) < 1e-3 * noise
    assert relative_error(lambda theta: (0.5 - theta) * stay(theta)) < 1e-2 * noise
    assert relative_error(lambda theta: stay(theta) ** 2) < 1e-4
