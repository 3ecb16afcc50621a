import math

import numpy as np
import pytest
from scipy import integrate, stats

from pipeline import InputError
from pipeline.priors import Beta, Discrete, LogitNormal, Uniform, WeibullOdds
from pipeline.priors.quadrature import quadrature

# Each prior with the law of θ/(c − θ) = ξ − 1, from scipy.
ODDS = [
    (Beta(2, 7.5, 0.8), stats.betaprime(2, 7.5)),
    (LogitNormal(-0.5, 0.7, 0.9), stats.lognorm(0.7, scale=math.exp(-0.5))),
    (WeibullOdds(1.5, 2, 0.3), stats.weibull_min(1.5, scale=2)),
]


@pytest.mark.parametrize(("prior", "odds"), ODDS)
def test_quantiles_keep_their_digits_in_both_tails(prior, odds):
    tail = 10.0 ** -np.arange(0.4, 13)
    best, worst = prior.quantile(tail, 1 - tail), prior.quantile(1 - tail, tail)
    np.testing.assert_allclose(odds.sf(best.theta / best.shortfall), tail, rtol=1e-9)
    np.testing.assert_allclose(odds.cdf(worst.theta / worst.shortfall), tail, rtol=1e-9)
    np.testing.assert_allclose(best.theta + best.shortfall, prior.c, rtol=1e-15)


def test_beta_quantiles_are_right_where_scipys_inverse_is_not():
    rng, tail = np.random.default_rng(0), np.append(np.geomspace(1e-30, 0.4, 300), 2.0**-54)
    shapes = [
        (1.02, 0.8),
        (1.306, 0.4955),
        (1.03, 0.00138),
        (1000, 1e6),
        *10 ** rng.uniform(-0.7, 1, (100, 2)),
        *10 ** rng.uniform(-1, 4, (50, 2)),
    ]
    for a, b in shapes:
        for small in (
            Beta(a, b).quantile(1 - tail, tail).theta,
            Beta(b, a).quantile(tail, 1 - tail).shortfall,
        ):
            told = ~(small > 0.5) & ~(small < 1e-290)
            np.testing.assert_allclose(stats.beta(a, b).cdf(small[told]), tail[told], rtol=1e-8)


def test_a_faulty_quantile_function_is_refused():
    class Faulty(Uniform):
        def quantile(self, rank, worse):
            return super().quantile(np.where(rank < 1e-20, np.nan, rank), worse)

    with pytest.raises(InputError, match="shortfall=nan"):
        quadrature(Faulty())


@pytest.mark.parametrize("m", [0, 1, 4])
@pytest.mark.parametrize(("prior", "odds"), ODDS)
def test_moments_of_xi(prior, odds, m):
    expected = integrate.quad(lambda x: (1 + x) ** m * odds.pdf(x), 0, np.inf)[0]
    assert math.exp(prior.log_xi_moment(m)) == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    ("prior", "first_infinite"),
    [(Uniform(0.2, 0.5), 1), (Discrete(), 1), (Beta(1, 3), 3), (Beta(4, 3.01), 4)],
)
def test_which_moments_are_infinite(prior, first_infinite):
    assert math.isfinite(prior.log_xi_moment(first_infinite - 1))
    assert math.isinf(prior.log_xi_moment(first_infinite))


def test_which_exponential_moments_are_finite():
    assert WeibullOdds(1.01).has_xi_exponential_moment(100)
    assert WeibullOdds(1, 2).has_xi_exponential_moment(0.49)
    assert not WeibullOdds(1, 2).has_xi_exponential_moment(0.5)
    assert not WeibullOdds(0.99).has_xi_exponential_moment(1e-6)
    assert not LogitNormal().has_xi_exponential_moment(1e-6)


@pytest.mark.parametrize("prior", [Uniform(0.2, 0.7), Beta(2, 3, 0.5), Beta(0.5, 0.5)])
def test_power_tail_is_that_of_the_quantiles(prior):
    alpha, beta, _ = prior.power_tail
    shortfall = prior.quantile(np.array([1e-20]), np.ones(1)).shortfall[0]
    assert alpha * shortfall**beta == pytest.approx(1e-20, rel=1e-5, abs=0)


@pytest.mark.parametrize(("a", "b"), [(1, 3), (0.05, 0.05), (500, 500), (0.001, 1e4), (1e6, 0.5)])
def test_quadrature_gives_beta_moments_and_probabilities(a, b):
    law = stats.beta(a, b)
    rule = quadrature(Beta(a, b), cuts=(law.mean(),))
    assert (rule.weight * rule.theta).sum() == pytest.approx(law.mean(), rel=1e-9, abs=0)
    assert (rule.weight * rule.shortfall**2).sum() == pytest.approx(
        b * (b + 1) / (a + b) / (a + b + 1), rel=1e-9, abs=0
    )
    assert rule.weight[rule.theta <= law.mean()].sum() == pytest.approx(law.cdf(law.mean()), rel=1e-8)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Beta(-1, 1), "a=-1"),
        (lambda: Beta(c=0), "c=0"),
        (lambda: Beta(b=float("nan")), "b=nan"),
        (lambda: Beta(a="1"), "a='1'"),
        (lambda: Uniform(0.7, 0.2), "low=0.7"),
        (lambda: LogitNormal(sigma=0), "sigma=0"),
        (lambda: Discrete([0.1, 0.2], [0.5, 0.6]), "sum to 1.1"),
        (lambda: Discrete([0.1, 0.2], [1]), "2 values and 1 weights"),
        (lambda: Discrete([0, 0.2], [1, 0]), "c must be positive"),
        (lambda: Discrete(0.5, 1), "list of numbers"),
    ],
)
def test_bad_parameters_are_named(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_long_lists_are_told_apart_by_a_hash():
    first, second = (
        Discrete(np.linspace(0, top, 100), np.full(100, 0.01)).label for top in (0.9, 0.9 + 1e-15)
    )
    assert first != second
    assert len(first) < 100
