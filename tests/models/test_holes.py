"""Laws with holes in their support and steps in their density, against sums over their bins."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

from pipeline import InputError, expected_regret, limit, simulate, verdict
from pipeline.policies import FixedRun
from pipeline.priors import Beta, Discrete, LogitNormal, Prior, Scipy
from pipeline.priors.base import Arms, check_prior
from pipeline.priors.quadrature import mean_shortfall, mean_theta, quadrature

_RNG = np.random.default_rng(0)
BINS = {
    "one hole": ([3, 0, 1], [0, 0.2, 0.4, 0.8]),
    "steps": ([1, 9, 2, 5], [0.1, 0.2, 0.3, 0.7, 0.9]),
    "several holes": ([2, 0, 5, 0, 1, 0, 3], [0, 0.1, 0.25, 0.3, 0.5, 0.62, 0.85, 0.9]),
    "a narrow top beyond a hole": ([99, 0, 1], [0, 0.3, 0.8998, 0.9]),
    "sixty bins": ([*_RNG.poisson(1.5, 59), 1], np.linspace(0, 0.9, 61)),
}


def histogram(counts, edges):
    return Scipy(stats.rv_histogram((counts, edges), density=False))


def by_bins(counts, edges):
    """Return θ and weights of a Gauss rule on each bin."""
    nodes, weights = np.polynomial.legendre.leggauss(40)
    theta = np.array(edges[:-1])[:, None] + np.diff(edges)[:, None] * (nodes + 1) / 2
    return theta.ravel(), np.outer(counts, weights).ravel() / (2 * sum(counts))


def renewal_limit(theta, weight, k):
    stay = ((1 - theta) ** -k - 1) / theta
    return weight @ (theta * stay) / (weight @ stay)


@pytest.fixture(scope="module", params=BINS)
def law(request):
    return histogram(*BINS[request.param]), *by_bins(*BINS[request.param])


def test_the_limit_of_a_law_with_one_hole():
    assert limit(histogram(*BINS["one hole"]), FixedRun(1)) == pytest.approx(0.34358, abs=5e-6)


@pytest.mark.parametrize("k", [1, 3, 12])
def test_limits_are_those_of_the_bins(law, k):
    prior, theta, weight = law
    assert limit(prior, FixedRun(k)) == pytest.approx(renewal_limit(theta, weight, k), abs=1e-7)


def test_means_are_those_of_the_bins(law):
    prior, theta, weight = law
    assert mean_theta(prior) == pytest.approx(weight @ theta, abs=1e-8)
    assert mean_shortfall(prior) == pytest.approx(prior.c - weight @ theta, abs=1e-8)


def test_the_exact_curve_is_that_of_the_bins(law):
    prior, theta, weight = law
    atoms, n = Discrete(theta, weight), np.array([1, 30, 10**4, 10**9])
    reward = [each.c - expected_regret(each, FixedRun(3), n) / n for each in (prior, atoms)]
    np.testing.assert_allclose(*reward, atol=1e-7, rtol=0)


@pytest.mark.parametrize("name", ["one hole", "several holes"])
def test_the_sampler_follows_the_exact_curve(name):
    prior, n = histogram(*BINS[name]), [50, 10**7]
    paths = simulate(prior, FixedRun(3), horizon=n[-1], checkpoints=n, replicates=1000).squeeze()
    regret = prior.c * paths.n - paths.successes
    error = regret.std("replicate").values / math.sqrt(1000)
    right, wrong = (
        abs(regret.mean("replicate").values - expected_regret(prior, FixedRun(k), n)) for k in (3, 4)
    )
    # Five standard errors: a false alarm has a chance of 6e-7 at each checkpoint.
    assert (right < 5 * error).all()
    assert (wrong > 5 * error).any()


@dataclass(frozen=True)
class TwoBlocks(Prior):
    """θ is uniform on [0.6, 0.8] with chance `top`, and otherwise on [0, 0.2]."""

    name = "two_blocks"
    top: float
    c = 0.8

    def quantile(self, rank, worse):
        shortfall = np.where(rank < self.top, 0.2 * rank / self.top, 0.8 - 0.2 * worse / (1 - self.top))
        return Arms(0.8 - shortfall, shortfall)

    def log_xi_moment(self, m):
        return math.inf if m else 0.0


@pytest.mark.parametrize("top", [0.5, 0.499, 0.502, *_RNG.random(5)])
def test_a_users_own_jump_is_found_even_beside_the_end_of_a_strip(top):
    rule, bins = quadrature(TwoBlocks(top)), by_bins([1 - top, 0, top], [0, 0.2, 0.6, 0.8])
    assert np.sum(rule.weight * rule.theta) == pytest.approx(0.1 + 0.6 * top, abs=1e-10)
    assert limit(TwoBlocks(top), FixedRun(2)) == pytest.approx(renewal_limit(*bins, 2), abs=1e-9)


class BlockAndBeta(stats.rv_continuous):
    """θ is uniform on [0, 0.2] with chance 0.7, and otherwise 0.5 + Beta(1, 3)/2."""

    def _cdf(self, x):
        return 1 - self._sf(x)

    def _sf(self, x):
        return 0.7 * (1 - x / 0.2).clip(0) + 0.3 * (2 - 2 * x).clip(0, 1) ** 3


def test_moments_across_a_hole():
    prior = Scipy(BlockAndBeta(a=0, b=1), tail_alpha=2.4, tail_beta=3)
    moments = [-3.5 * math.log(0.8) + 0.3 * 3, 3.5 * 0.25 + 0.3 * 12]
    np.testing.assert_allclose(np.exp([prior.log_xi_moment(m) for m in (1, 2)]), moments, rtol=1e-6)


def test_a_histogram_is_flat_at_its_top():
    prior = histogram([3, 0, 1, 0], [0, 0.2, 0.4, 0.8, 1])
    assert prior.power_tail[:2] == pytest.approx((0.625, 1))
    assert verdict(histogram([3, 0, 1], [0, 0.2, 0.4, 1]), FixedRun(1)).verdict == "optimal"


def test_means_keep_their_digits_at_both_ends():
    assert mean_theta(LogitNormal(-50, 3)) == pytest.approx(math.exp(-45.5), rel=1e-10, abs=0)
    assert mean_shortfall(Beta(1e6, 1e-3)) == pytest.approx(1e-3 / (1e6 + 1e-3), rel=1e-10, abs=0)


@pytest.mark.parametrize("law", [stats.beta(1, 3), stats.rv_histogram(([1], [0, 1]))])
def test_a_bare_scipy_law_is_told_about_scipy(law):
    with pytest.raises(InputError, match=r"Scipy\(law\)"):
        check_prior(law)
