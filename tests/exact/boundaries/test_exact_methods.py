"""The two methods that are good to 1e-6: the lattice, and the closed form for a few failures."""

import math

import numpy as np
import pytest

from pipeline.exact import exact_curves, expected_regret
from pipeline.exact.boundaries import long_run_gap
from pipeline.policies import AlphaRate, Boundary, FixedRun, KFailure, SuccessRun, TwoTarget
from pipeline.priors import Beta, Discrete, LogitNormal, Uniform
from tests.exact.boundaries import reference_values as reference
from tests.exact.boundaries.cases import between, corners_at, random_atoms, random_boundary, random_prior
from tests.exact.boundaries.one_boundary import boundary_totals, lattice_totals
from tests.exact.boundaries.twins import pull_by_pull

GRID = np.unique(np.geomspace(1, 1e15, 61).round().astype(int))


@pytest.mark.parametrize(
    ("make_policy", "n", "regrets"),
    [
        (lambda: KFailure(3), reference.LARGE, reference.K_FAILURE),
        (lambda: TwoTarget(3, assumed=Uniform()), reference.LARGE, reference.TWO_TARGET),
        (lambda: AlphaRate(0.4375), reference.SMALL, reference.ALPHA_RATE),
        (lambda: Boundary(reference.root_horizon), reference.SMALL, reference.ROOT_HORIZON),
    ],
    ids=["k_failure", "two_target", "alpha_rate", "own"],
)
def test_reference_values(make_policy, n, regrets):
    policy = make_policy()
    for prior, expected in regrets.items():
        curves = exact_curves(prior, policy, n)
        np.testing.assert_allclose(curves.expected_regret, expected, rtol=2e-7)
        assert np.all(curves.expected_regret_error <= 1e-6 * curves.expected_regret)


@pytest.mark.parametrize("seed", range(25))
def test_any_boundary_matches_the_plain_recursion(seed):
    rng = np.random.default_rng(seed)
    prior, n = random_prior(rng), np.arange(1, 151)
    needed = random_boundary(rng, prior.c, 150)
    poor_up_to = None if prior.atoms is None else prior.c / 2
    totals, error = boundary_totals(prior, needed, n, poor_up_to)
    expected = pull_by_pull(prior, needed, 150, poor_up_to or -1)
    np.testing.assert_allclose(totals, expected, rtol=1e-7, atol=1e-9)
    assert np.all(abs(totals[0] - expected[0]) <= error)


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(8))
def test_any_boundary_matches_the_plain_recursion_at_ten_thousand(seed):
    rng = np.random.default_rng(seed)
    prior, horizon = (
        (random_atoms(rng), 10_000) if seed % 2 else (Beta(*between(rng, 1, 4) * rng.random(2) + 0.3), 2000)
    )
    needed, n = random_boundary(rng, prior.c, horizon), np.arange(horizon // 20, horizon + 1, horizon // 20)
    totals, error = boundary_totals(prior, needed, n, None)
    expected = pull_by_pull(prior, needed, horizon, count=200)[:, n - 1]
    np.testing.assert_allclose(totals, expected, rtol=3e-7, atol=1e-9)
    assert np.all(error <= 1e-6 * totals[0])


def test_poor_pulls_on_a_continuous_prior():
    """A stay lasts 1/v pulls, so arms up to θ take a share of the pulls in proportion to −log v."""
    share = exact_curves(Uniform(0, 0.75), KFailure(1), [10**4, 10**12]).expected_poor_share
    np.testing.assert_allclose(share, math.log(1 - 0.375) / math.log(1 - 0.75), rtol=1e-4)


def test_nearly_periodic_stays():
    prior, needed = Discrete([0, 0.9], [0.999, 0.001]), corners_at([30], [np.inf])
    n = np.array([29, 30, 31, 60, 61, 999, 12_000])
    expected = pull_by_pull(prior, needed, 12_000, 0.45)[:, n - 1]
    np.testing.assert_allclose(boundary_totals(prior, needed, n, 0.45)[0], expected, rtol=1e-7)


@pytest.mark.parametrize("seed", range(12))
def test_closed_form_matches_the_lattice(seed):
    rng = np.random.default_rng(seed)
    prior = LogitNormal(2, 2) if seed == 0 else random_prior(rng)
    failures = np.unique(rng.integers(1, 11, rng.integers(1, 5)))
    successes = np.sort(np.ceil(30_000 ** rng.random(len(failures))))
    successes[-1] = rng.choice([successes[-1], 15_000, np.inf])
    needed = corners_at(failures, np.maximum.accumulate(successes))
    n = np.array([10_001, 15_000, 15_000 + failures[-1], 20_000])
    totals, error = boundary_totals(prior, needed, n, prior.c / 2)
    expected = lattice_totals(prior, needed, n, prior.c / 2).values
    assert np.all(abs(totals[0] - expected[0]) <= error)
    assert np.all(error <= 1e-6 * totals[0])
    np.testing.assert_allclose(totals[1:], expected[1:], rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("prior", [Uniform(), Beta(0.1, 0.1), Beta(2, 3, 1e-6), Discrete([0, 1])], ids=repr)
def test_leaving_at_the_first_failure_is_a_run_of_one(prior):
    ours, run = exact_curves(prior, KFailure(1), GRID), exact_curves(prior, FixedRun(1), GRID)
    np.testing.assert_allclose(ours[:3], run[:3], rtol=4e-7, atol=1e-15)


def test_success_run_keeps_a_size_biased_arm():
    """On the uniform prior, the arm that starts with m successes has θ ~ Beta(m + 1, 1)."""
    regret = expected_regret(Uniform(), SuccessRun(1000), [10**14, 10**15])
    assert np.diff(regret)[0] / 9e14 == pytest.approx(1 / 1002, rel=1e-7)


@pytest.mark.parametrize(
    "needed", [corners_at([10**15], [np.inf]), corners_at([1], [0])], ids=["late", "never"]
)
def test_an_arm_that_cannot_be_left_is_the_only_one(needed):
    totals, _ = boundary_totals(Beta(1, 3), needed, GRID, 0.5)
    np.testing.assert_allclose(totals, [0.75 * GRID, 0.875 * GRID, np.ones(len(GRID))], rtol=1e-9)


def test_thousands_of_atoms_are_condensed_without_loss():
    rng = np.random.default_rng(0)
    prior = Discrete(rng.random(3000), rng.dirichlet(np.ones(3000)))
    needed = AlphaRate(0.3).needed(prior, 1)
    totals, _ = boundary_totals(prior, needed, np.arange(1, 101), 0.5)
    np.testing.assert_allclose(totals, pull_by_pull(prior, needed, 100, 0.5), rtol=1e-7)


def test_tunings_that_share_a_boundary_keep_their_own_counts():
    n = [3, 4, 5, 8, 9, 24, 25]
    alone = [expected_regret(Uniform(), SuccessRun(math.isqrt(count)), count) for count in n]
    np.testing.assert_allclose(expected_regret(Uniform(), SuccessRun(), n), alone, rtol=1e-7)


@pytest.mark.parametrize("b", [1.01, 1.5, 3])
def test_long_run_gap_of_k_failure_counts_arms_too_rare_to_list(b):
    """Each stay has k failures and lasts k/v pulls, and E[1/v] = b/(b − 1)."""
    assert long_run_gap(Beta(1, b), corners_at([4], [np.inf])) == pytest.approx((b - 1) / b, rel=1e-7)


@pytest.mark.parametrize("prior", [Beta(1, 3), Uniform(0, 0.6), Discrete()], ids=repr)
def test_long_run_gap_is_the_curves_last_slope(prior):
    needed, n = corners_at([1, 3, 6], [2, 9, np.inf]), np.array([10**15])
    regret = boundary_totals(prior, needed, n, None)[0][0, 0]
    assert long_run_gap(prior, needed) == pytest.approx(regret / 1e15, rel=1e-7)


@pytest.mark.parametrize(
    ("prior", "policy"),
    [
        (Uniform(), KFailure(2)),
        (Uniform(0, 0.6), SuccessRun(200)),
        (Uniform(0, 0.6), AlphaRate(0.400001)),
        (LogitNormal(), AlphaRate(1e-9)),
    ],
    ids=repr,
)
def test_long_run_gap_is_nan_where_the_mean_stay_is_infinite(prior, policy):
    assert math.isnan(long_run_gap(prior, policy.needed(prior, 1)))
