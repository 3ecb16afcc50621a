"""The lattice, and the tables of short stays that it gives, against closed forms and a plain recursion."""

import numpy as np
import pytest
from scipy import stats

from pipeline.policies import AlphaRate, KFailure, SuccessRun
from pipeline.priors import Beta, Discrete, LogitNormal, Uniform, WeibullOdds
from pipeline.simulation.boundaries.short_stays import extended, no_short_stays
from pipeline.stays.lattice import Survivors, end_stays


def tabulated(prior, policy, size):
    failures, short = policy.needed(prior, 10**12).first_above(np.arange(size)), no_short_stays(prior)
    while len(short.failures) < size:
        short = extended(short, failures[len(short.failures) :][: max(len(short.failures), 1)])
    return short


@pytest.mark.parametrize("policy", [SuccessRun(), KFailure(7), AlphaRate(0.2), AlphaRate(0.6)], ids=repr)
@pytest.mark.parametrize(
    "prior",
    [
        Beta(2, 3.3),
        Beta(0.05, 0.05),
        Beta(500, 500),
        Beta(2, 3, 0.02),
        Discrete(),
        Discrete([0, 1], [0.5, 0.5]),
        LogitNormal(0, 4),
        WeibullOdds(c=0.8),
    ],
    ids=repr,
)
def test_the_short_and_the_long_stays_have_total_chance_one(prior, policy):
    short = tabulated(prior, policy, 512)

    assert short.chance.sum() + short.long == pytest.approx(1, rel=1e-10)
    assert short.long_at_best @ np.diff(short.rank_edges) >= short.long * (1 - 1e-9) - 1e-25


@pytest.mark.parametrize("k", [1, 7, 200, 2000])
def test_the_short_stays_of_k_failure_are_beta_negative_binomial(k):
    short, s = tabulated(Beta(2, 1.5), KFailure(k), 4096), np.arange(4096)

    np.testing.assert_allclose(short.chance, stats.betanbinom.pmf(s, k, 1.5, 2), rtol=1e-8)
    np.testing.assert_allclose(short.shortfall, (k + 1.5) / (s + k + 3.5), rtol=1e-8)


@pytest.mark.parametrize(("gap", "theta"), [(1, 0.5), (3, 0.2), (5_000, 2e-4), (10**9, 5e-10)])
def test_the_short_stays_at_a_line_follow_the_hitting_time_theorem(gap, theta):
    """Each success buys `gap` more failures, so a stay is the first passage of a skip-free walk."""
    s, prior = np.arange(128), Discrete([theta], [1])
    pulls = s + gap * (s + 1)
    short = extended(no_short_stays(prior), gap * (s + 1.0))

    np.testing.assert_allclose(short.chance, gap / pulls * stats.binom.pmf(s, pulls, theta), rtol=1e-9)


@pytest.mark.heavy
def test_deep_tables_keep_their_digits():
    short = tabulated(Uniform(0, 0.6), AlphaRate(0.4), 2**14)
    deep = tabulated(Uniform(), KFailure(2), 2**18)

    assert short.chance.sum() + short.long == pytest.approx(1, rel=1e-11)
    assert deep.long == pytest.approx(2 / (2**18 + 2), rel=1e-8)


def plain_shares(failures):
    """Return the surviving shares at each stay's end and after the last, from every state at every pull."""
    ends = {int(s + failure): s for s, failure in enumerate(failures)}
    shares, ended = np.ones(1), []
    for pulls in range(1, max(ends) + 1):
        successes = np.arange(pulls + 1) / pulls
        shares = successes * np.append(0, shares) + (1 - successes) * np.append(shares, 0)
        if pulls in ends:
            ended.append(shares[ends[pulls]])
            shares[ends[pulls]] = 0
    return ended, shares[len(failures) :]


@pytest.mark.parametrize("seed", range(10))
def test_carrying_only_the_states_near_the_boundary_loses_nothing(seed):
    """The stays come in three batches, start late, and now and then lie a convolution apart."""
    rng = np.random.default_rng(seed)
    gaps = rng.poisson(rng.uniform(0.2, 3), 300) + 600 * (rng.random(300) < 0.005)
    failures = rng.integers(1, 1500) + np.cumsum(gaps, dtype=float)
    survivors, found = Survivors(), []
    for batch in np.split(failures, [1, 100]):
        ended, survivors = end_stays(survivors, batch, 1.0)
        found.extend(ended.shares)
    expected_ended, expected_shares = plain_shares(failures)

    np.testing.assert_allclose(found, expected_ended, rtol=1e-11, atol=1e-28)
    np.testing.assert_allclose(survivors.states(1.0).shares, expected_shares, rtol=1e-11, atol=1e-28)


def test_a_boundary_that_starts_late_has_few_states_to_carry():
    _, survivors = end_stays(Survivors(), 10_001 + np.arange(15_000.0) // 3, 0.6)
    assert 10 * len(survivors.shares) < len(survivors.states(0.6).shares)
