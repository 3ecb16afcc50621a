"""The simulator against theory, far past where the plain loop can go."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from pipeline import expected_regret, simulate
from pipeline.exact import exact_curves
from pipeline.policies import (
    CBT,
    AlphaRate,
    FixedRun,
    Gittins,
    GrowingRun,
    HeavyRun,
    HorizonIndex,
    KFailure,
    RandomRun,
    TwoTarget,
)
from pipeline.policies.m_dist import Constant, Scipy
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


def matches(sample, expected, rounding=REFERENCE_ROUNDING):
    error = sample.std("replicate") / np.sqrt(sample.sizes["replicate"])
    return abs(sample.mean("replicate") - expected) <= 5 * error + rounding * expected


def sample_that_sees(error, prior, policy, checkpoints, fewest=1_000, name="pseudo_regret"):
    """Take enough replicates, by a pilot's spread, to put this relative error 11 standard errors out."""
    pilot = simulate(prior, policy, checkpoints[-1], fewest // 2, seed=1, checkpoints=checkpoints)[name]
    spread = float((pilot.std("replicate") / pilot.mean("replicate")).max())
    replicates = max(fewest, round((11 * spread / error) ** 2))
    return simulate(prior, policy, checkpoints[-1], replicates, checkpoints=checkpoints)


def assert_mean_is(sample, expected, error, rounding=REFERENCE_ROUNDING):
    """At every checkpoint the mean matches, and would not if it were off by this share either way."""
    assert matches(sample, expected, rounding).all()
    assert not matches(sample, (1 + error) * expected, rounding).any()
    assert not matches(sample, (1 - error) * expected, rounding).any()


@pytest.mark.parametrize("error", [0.1, pytest.param(0.03, marks=pytest.mark.heavy)])
@pytest.mark.parametrize(("prior", "policy", "reference"), EXPECTED_REGRET, ids=label)
def test_means_match_the_reference(prior, policy, reference, error):
    paths = sample_that_sees(error, prior, policy, list(reference))
    expected = np.array(list(reference.values()))
    assert matches(paths.regret, expected).all()
    assert_mean_is(paths.pseudo_regret, expected, error)


def heavily(*cell):
    return pytest.param(*cell, marks=pytest.mark.heavy)


@pytest.mark.parametrize(
    ("prior", "policy", "horizon", "error"),
    [
        (Uniform(), GrowingRun("log", 0.5), FAR, 0.05),
        (Uniform(0, 0.6), GrowingRun("log", 0.25), FAR, 1e-5),  # its blocks hold 1e14 arms
        heavily(Uniform(0, 0.6), GrowingRun("log"), FAR, 0.03),
        heavily(Uniform(0, 0.1), GrowingRun("sqrt", 0.01), FAR, 0.03),
        heavily(Beta(1, 3), GrowingRun("sqrt"), FAR, 0.02),
        (Uniform(0, 0.6), AlphaRate(0.3), FAR, 0.01),
        heavily(Uniform(0, 0.6), AlphaRate(0.39), FAR, 0.01),
        heavily(Uniform(0, 0.6), AlphaRate(0.41), FAR, 0.02),
        heavily(Uniform(0, 1e-5), AlphaRate(1 - 1e-4), FAR, 0.01),
        heavily(Beta(1, 3), CBT(tuned_for=FAR), FAR, 0.08),
        heavily(Uniform(), TwoTarget(tuned_for=FAR), FAR, 0.08),
        heavily(Uniform(0, 0.02), Gittins(), FAR, 0.02),
        heavily(Uniform(0, 0.6), HorizonIndex(tuned_for=10**8), 10**8, 0.06),
        heavily(Uniform(0, 1e-4), HorizonIndex(tuned_for=10**10), 10**10, 0.06),
        heavily(Discrete(), HorizonIndex(tuned_for=FAR), FAR, 0.1),
    ],
    ids=label,
)
def test_schedules_and_boundaries_have_their_exact_means(prior, policy, horizon, error):
    checkpoints = [horizon // 10, horizon]
    paths = sample_that_sees(error, prior, policy, checkpoints, fewest=200)
    exact = exact_curves(prior, policy, np.array(checkpoints))
    rounding = exact.expected_regret_error / exact.expected_regret + REFERENCE_ROUNDING
    assert_mean_is(paths.pseudo_regret, exact.expected_regret, error, rounding)


@pytest.mark.parametrize(
    ("prior", "policy"),
    [(Uniform(), FixedRun(3)), (Uniform(0, 0.6), GrowingRun("log", 0.25)), (Beta(1, 3), KFailure(3))],
    ids=label,
)
def test_the_mean_gap_of_the_arm_in_play_is_the_slope_of_the_regret(prior, policy):
    n = FAR // 2
    slope = np.diff(expected_regret(prior, policy, np.array([0.99 * n, 1.01 * n]))) / (0.02 * n)
    gaps = sample_that_sees(0.15, prior, policy, [n], name="arm_gap").arm_gap
    assert_mean_is(gaps, slope, 0.15, rounding=1e-3)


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


def test_a_run_limit_past_its_table_has_the_laws_own_tail():
    """With c = 1, N is M. Every pull fails, so the first arm is still in play if N is at least n."""
    prior, law, n = Discrete([0, 1], [1, 1e-30]), stats.zipf(1.3), 10**7
    arms = simulate(prior, RandomRun(Scipy(law)), n, 5_000, checkpoints=[n]).arms.values
    lasting, chance = int((arms == 1).sum()), special.zeta(1.3, n) / special.zeta(1.3)

    assert stats.binomtest(lasting, len(arms), chance).pvalue > FALSE_ALARM
    assert stats.binomtest(lasting, len(arms), 3 * chance).pvalue < FALSE_ALARM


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
