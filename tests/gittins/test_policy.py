import numpy as np
import pytest
from scipy import stats

from pipeline import simulate
from pipeline.checks import InputError
from pipeline.gittins import bernoulli_index, prior_index, stopping_boundary
from pipeline.gittins.accuracy import TIE
from pipeline.gittins.any_prior.boundary import _pass
from pipeline.policies import Gittins
from pipeline.priors import Beta, Discrete, LogitNormal, Uniform, WeibullOdds
from tests.gittins.twins import mixture_index
from tests.simulation.plain_loop import pull_by_pull

FALSE_ALARM = 1e-5
COIN = Discrete([0.25, 0.75], [0.5, 0.5])
PRIORS = [
    Uniform(),
    Uniform(0.2, 0.6),
    Beta(1, 3),
    Beta(0.05, 0.05),
    Beta(500, 500),
    Beta(2, 2, c=0.02),
    LogitNormal(),
    WeibullOdds(c=0.8),
    COIN,
    Discrete([0, 1], [0.9, 0.1]),
    Discrete([0, 0.3, 0.31, 1], [0.3, 0.3, 0.39, 0.01]),
    Discrete(np.linspace(0, 0.9, 1_000), np.full(1_000, 1e-3)),
]


@pytest.mark.parametrize(("a", "b"), [(1, 1), (0.05, 0.05), (500, 500), (0.5, 40), (30, 0.5)])
@pytest.mark.parametrize("discount", [0, 0.9, 0.99, pytest.param(0.999, marks=pytest.mark.heavy)])
def test_beta_priors_follow_the_certified_index(a, b, discount):
    boundary, tol = stopping_boundary(Beta(a, b), discount), 5e-14 / (1 - discount)
    successes = np.unique(np.geomspace(1, len(boundary.table), 40).astype(int)) - 1
    failures = boundary.table[successes] - successes
    fresh = bernoulli_index(a, b, discount, tol)

    assert boundary.fresh_index == pytest.approx(fresh, abs=1e-9)
    assert (bernoulli_index(a + successes, b + failures, discount, tol) < fresh).all()
    assert (bernoulli_index(a + successes, b + failures - 1, discount, tol) > fresh - 1e-9).all()


@pytest.mark.parametrize(("a", "b"), [(1, 1), (0.5, 40), (500, 500), (3, 0.5)])
@pytest.mark.parametrize("discount", [0.9, 0.99, pytest.param(0.999, marks=pytest.mark.heavy)])
def test_far_past_the_table_the_boundary_is_within_one_success(a, b, discount):
    boundary, tol = stopping_boundary(Beta(a, b), discount), 5e-14 / (1 - discount)
    successes = np.geomspace(len(boundary.table), 1e9 * boundary.slope, 25).round()
    pulls, fresh = boundary.leave_at(successes), bernoulli_index(a, b, discount, tol)

    assert (bernoulli_index(a + successes - 1, b + pulls - successes + 1, discount, tol) < fresh).all()
    assert (bernoulli_index(a + successes + 1, b + pulls - successes - 2, discount, tol) > fresh).all()


@pytest.mark.parametrize("prior", [Uniform(0.2, 0.6), Discrete([0.1, 0.5, 0.6], [0.6, 0.3, 0.1])], ids=str)
def test_other_priors_use_their_own_posterior(prior):
    nodes, weights = np.polynomial.legendre.leggauss(60)
    law = prior.atoms or (0.4 + 0.2 * nodes, weights)
    boundary, fresh = stopping_boundary(prior, 0.8), mixture_index(*law, 0.8, 110)

    assert boundary.fresh_index == pytest.approx(fresh, abs=1e-9)
    for successes in (0, 1, 2, 5, 20, 100):
        failures = boundary.leave_at(successes) - successes
        assert mixture_index(*law, 0.8, 110, successes, failures) < fresh
        assert mixture_index(*law, 0.8, 110, successes, failures - 1) > fresh - 1e-9


@pytest.mark.heavy
@pytest.mark.parametrize("prior", [*PRIORS, Uniform(0.49, 0.51)], ids=lambda prior: prior.label)
@pytest.mark.parametrize("discount", [0.9, 0.99])
def test_the_extension_is_within_one_success_of_a_far_longer_table(prior, discount):
    boundary = stopping_boundary(prior, discount)
    sure = boundary.fresh_index * (1 - TIE)
    needed = _pass(prior, discount, sure, TIE * sure / 10, 10**6)[1]
    pulls = np.arange(2**14, 10**6)

    assert (boundary.leave_at(needed[pulls] + 1) > pulls).all()
    assert (boundary.leave_at(needed[pulls] - 2) <= pulls).all()


def test_a_tie_stays_at_any_number_of_pulls():
    successes = np.array([0, 1, 2, 1_000, 8_191, 8_192, 8_193, 10**6, 10**9])

    # As many failures as successes give back the prior.
    assert stopping_boundary(COIN, 0.99).leave_at(successes).tolist() == (2 * successes + 1).tolist()


@pytest.mark.parametrize("prior", PRIORS, ids=lambda prior: prior.label)
@pytest.mark.parametrize("discount", [0.9, pytest.param(0.99, marks=pytest.mark.heavy)])
def test_the_discounted_reward_is_the_fresh_index_over_one_minus_the_discount(prior, discount):
    horizon = round(16 / (1 - discount))
    regret = simulate(prior, Gittins(discount), horizon, 20_000, checkpoints="all").pseudo_regret.values
    rewards = (prior.c - np.diff(regret, prepend=0)) @ discount ** np.arange(horizon)
    index = prior_index(prior, discount)

    assert stats.ttest_1samp(rewards, index / (1 - discount)).pvalue > FALSE_ALARM
    assert stats.ttest_1samp(rewards, prior_index(prior, 0) / (1 - discount)).pvalue < FALSE_ALARM


@pytest.mark.parametrize("prior", [Uniform(), COIN, Beta(2, 2, c=0.1)], ids=lambda prior: prior.label)
def test_jumps_have_the_law_of_the_plain_loop(prior):
    fast = simulate(prior, Gittins(0.95), 1_500, 8_000, checkpoints=1).sel(n=1_500)
    other = simulate(prior, Gittins(0), 1_500, 8_000, checkpoints=1).sel(n=1_500)

    plain = pull_by_pull(prior, Gittins(0.95), [1_500], 8_000, seed=1)

    for name in ("successes", "arms", "pseudo_regret"):
        slow = getattr(plain, name)[:, 0]
        assert stats.ks_2samp(fast[name].round(6), slow.round(6)).pvalue > FALSE_ALARM
        # On the coin every discount gives the same rule.
        assert prior == COIN or stats.ks_2samp(other[name], slow).pvalue < FALSE_ALARM


def test_the_number_of_arms_on_the_coin_is_geometric():
    arms = simulate(COIN, Gittins(), 10**15, 50_000, checkpoints=[10**15]).arms.values.ravel()

    # Half the arms are good, and a good one escapes ruin with chance 1 − 1/3.
    assert stats.ttest_1samp(arms, 3).pvalue > FALSE_ALARM
    assert stats.ttest_1samp(arms, 3.1).pvalue < FALSE_ALARM


def test_arms_below_the_fresh_index_are_left_however_late():
    prior, policy = Beta(20_000, 20_000), Gittins(0.9)
    paths = simulate(prior, policy, 10**15, 3_000, checkpoints=[10**6, 10**14])
    kept = 1 - paths.pseudo_regret.diff("n").isel(n=-1) / 9e14

    assert (paths.arms.sel(n=10**14) > paths.arms.sel(n=10**6)).any()
    assert kept.min() > prior_index(prior, 0.9)


@pytest.mark.parametrize("prior", PRIORS, ids=lambda prior: prior.label)
def test_the_kept_arm_is_above_the_boundarys_slope(prior):
    paths = simulate(prior, Gittins(0.9), 10**15, 500).sel(n=10**15)

    assert (paths.successes / 1e15).min() > stopping_boundary(prior, 0.9).slope
    np.testing.assert_allclose(paths.successes + paths.pseudo_regret, prior.c * 1e15, atol=6 * 1e15**0.5 / 2)


def test_arms_that_hardly_ever_fail_reach_the_horizon():
    paths = simulate(Beta(1e6, 1e-3), Gittins(), 10**15, 200).sel(n=10**15)

    assert (paths.successes > 1e15 * (1 - 2e-10)).all()


@pytest.mark.parametrize("theta", [1e-3, 0.5, 1])
def test_a_one_point_prior_never_leaves(theta):
    prior = Discrete([theta], [1])

    assert prior_index(prior, 0.99) == pytest.approx(theta, rel=1e-12)
    assert (simulate(prior, Gittins(), 10**15, 20).arms == 1).all()


@pytest.mark.parametrize("discount", [1, -0.5, "high", 0.99999])
def test_refuses(discount):
    with pytest.raises(InputError, match="discount="):
        Gittins(discount)


@pytest.mark.parametrize("c", [1e-50, 1e-100, 1e-160, 1e-300])
def test_arms_too_poor_to_teach_anything_are_kept_at_their_mean(c):
    prior = Uniform(0, c)
    assert prior_index(prior, 0.9) == pytest.approx(c / 2, rel=1e-8, abs=0)
    assert (simulate(prior, Gittins(0.9), 10**15, 3).arms == 1).all()
