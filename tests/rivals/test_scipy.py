"""Priors from scipy.stats."""

import math
import pickle

import numpy as np
import pytest
from scipy import stats

from pipeline import InputError, expected_regret, verdict
from pipeline.policies import CBT, FixedRun, KFailure
from pipeline.priors import Beta, Discrete, LogitNormal, Scipy, Uniform
from tests.rivals.test_laws import fast, least_pvalue
from tests.statistics import FALSE_ALARM


class Kumaraswamy(stats.rv_continuous):
    def _cdf(self, x, b):
        return 1 - (1 - x**2) ** b


class OnlyADensity(stats.rv_continuous):
    def _pdf(self, x):
        return 12 * x * (1 - x) ** 2


def histogram(*counts):
    return stats.rv_histogram((counts, np.linspace(0, 1, len(counts) + 1)), density=False)


KUMARASWAMY = Kumaraswamy(a=0, b=1)
LAWS = {
    "uniform": stats.uniform(0.1, 0.5),
    "u-shaped": stats.beta(0.05, 0.05),
    "narrow": stats.beta(2e5, 1e5),
    "kinked": stats.triang(0.3, scale=0.8),
    "truncated": stats.truncnorm(-2, 2, 0.5, 0.25),
    "gaps": histogram(0, 1, 3, 0, 0, 2, 0, 0),
    "cdf only": KUMARASWAMY(3),
    "pdf only": OnlyADensity(a=0, b=1),
}


@pytest.mark.parametrize("law", LAWS.values(), ids=LAWS)
def test_quantiles_are_the_laws_own(law):
    prior, rank = pickle.loads(pickle.dumps(Scipy(law))), np.random.default_rng(0).random(60)
    theta, shortfall = prior.quantile(rank, 1 - rank)

    np.testing.assert_allclose(theta, law.isf(rank), atol=1e-6, rtol=0)
    np.testing.assert_allclose(theta + shortfall, prior.c, atol=1e-15)


@pytest.mark.skipif(not hasattr(stats, "Mixture"), reason="SciPy's newer random variables")
def test_a_mixture_of_newer_random_variables():
    prior = Scipy(stats.Mixture([stats.Uniform(a=0, b=0.3), stats.Uniform(a=0.5, b=0.8)]))
    rank = np.array([0.25, 0.499, 0.501])

    np.testing.assert_allclose(prior.quantile(rank, 1 - rank).theta, [0.65, 0.5006, 0.2994], atol=1e-6)


def test_c_is_where_the_weight_ends():
    assert Scipy(LAWS["gaps"]).c == 0.75
    assert Scipy(stats.beta(500, 500)).c == 1


@pytest.mark.parametrize(
    ("law", "twin"),
    [
        (stats.beta(2, 3), Beta(2, 3)),
        (stats.beta(1, 0.5, scale=0.7), Beta(1, 0.5, 0.7)),
        (stats.uniform(), Uniform()),
        (stats.johnsonsb(0, 1), LogitNormal()),
        (stats.rv_discrete(values=([0.25, 0.75], [0.5, 0.5])), Discrete()),
        (stats.bernoulli(0.25), Discrete([0, 1], [0.75, 0.25])),
    ],
)
def test_exact_regret_is_that_of_the_same_built_in_law(law, twin):
    n = [10, 10**4, 10**9, 10**15]
    for policy in (FixedRun(1), FixedRun(4)):
        np.testing.assert_allclose(
            expected_regret(Scipy(law), policy, n), expected_regret(twin, policy, n), rtol=1e-5
        )


@pytest.mark.parametrize("policy", [FixedRun(2), KFailure(2), CBT()])
def test_simulation_has_the_law_of_the_same_built_in_prior(policy):
    own = fast(Scipy("beta", a=2, b=3), policy, [100, 10**5], 2000)

    assert least_pvalue(own, fast(Beta(2, 3), policy, [100, 10**5], 2000)) > FALSE_ALARM
    assert least_pvalue(own, fast(Beta(2, 3.3), policy, [100, 10**5], 2000)) < FALSE_ALARM


@pytest.mark.parametrize(
    "law",
    [
        stats.beta(2, 3, 0.1, 0.5),
        stats.arcsine(),
        stats.triang(0.3, scale=0.8),
        stats.triang(1),
        stats.uniform(0.2, 0.4),
        stats.powerlaw(3),
        stats.truncnorm(-2, 2, 0.5, 0.25),
        stats.truncexpon(2, scale=0.5),
        stats.loguniform(0.01, 0.9),
        stats.bradford(2),
    ],
)
def test_a_built_in_tail_is_the_laws_own(law):
    prior = Scipy(law)
    alpha, beta, _ = prior.power_tail
    assert law.sf(prior.c - 1e-5) == pytest.approx(alpha * 1e-5**beta, rel=1e-3)


@pytest.mark.parametrize("b", [2.01, 3, 8])
def test_moments_are_those_of_the_beta_law(b):
    moments = [[prior.log_xi_moment(m) for m in range(4)] for prior in (Scipy("beta", a=2, b=b), Beta(2, b))]
    np.testing.assert_allclose(*moments, atol=1e-6)


def test_an_unknown_tail_is_never_guessed_and_can_be_stated():
    unknown, stated = Scipy(KUMARASWAMY(3)), Scipy(KUMARASWAMY(3), tail_alpha=8, tail_beta=3)

    assert math.isnan(unknown.log_xi_moment(1))
    assert CBT().undefined_reason(unknown)
    assert verdict(unknown, FixedRun(3)).verdict == "unknown"
    assert CBT().undefined_reason(stated) is None
    assert [verdict(stated, FixedRun(k)).verdict for k in (2, 3)] == ["not optimal", "optimal"]


def test_identity_follows_content_and_not_spelling():
    spellings = [Scipy(stats.beta(2, 3.0)), Scipy("beta", b=3, a=2), Scipy(stats.beta, a=2, b=3, scale=1)]
    assert {prior.label for prior in spellings} == {"scipy(law=beta, a=2, b=3, loc=0, scale=1)"}
    assert Scipy(histogram(1, 2)).label == Scipy(histogram(1, 2)).label

    namesake = Kumaraswamy(a=0, b=1, name="beta")
    laws = [histogram(1, 2), histogram(1, 2.000001), namesake(3), namesake(3.000001)]
    assert len({Scipy(law).label for law in laws}) == len(laws)


@pytest.mark.parametrize(
    ("law", "parameters", "message"),
    [
        ("nrom", {}, "no scipy.stats law"),
        ("describe", {}, "no scipy.stats law"),
        (stats.norm(), {}, r"lies on \[-inf, inf\]"),
        ("uniform", {"scale": 2}, r"lies on \[0, 2\]"),
        ("beta", {"a": 1}, "Give a, b"),
        ("beta", {"a": [1, 2], "b": 1}, "each one number|is not allowed"),
        ("beta", {"a": -1, "b": 1}, "outside their range"),
        (stats.beta(1, 2), {"a": 3}, "does not take"),
        ("beta", {"a": 1, "b": 2, "tail_beta": 2}, "tail_alpha=None is not allowed"),
        (KUMARASWAMY(3), {"tail_alpha": 8, "tail_beta": 2}, "the stated tail gives"),
        ("bernoulli", {"p": 0.5, "tail_alpha": 1, "tail_beta": 1}, "atom at c"),
        ("bernoulli", {"p": 0}, "c must be positive"),
    ],
)
def test_a_bad_law_gets_a_clear_error(law, parameters, message):
    with pytest.raises(InputError, match=message):
        Scipy(law, **parameters)
