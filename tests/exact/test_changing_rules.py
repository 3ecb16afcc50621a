"""Exact curves of boundaries that change with the pulls or the arms, and each total's own error."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pipeline.checks import InputError
from pipeline.exact import exact_curves, expected_arms, expected_regret, limit
from pipeline.exact.boundaries.boundary_totals import boundary_totals, lattice_totals
from pipeline.exact.boundaries.staged_totals import refined_totals, staged_totals
from pipeline.exact.totals import LARGEST_ERROR
from pipeline.policies import AlphaRate, Boundary, HorizonIndex, KFailure
from pipeline.policies.epochs import EPOCH_STARTS, CountedIn, Epochs
from pipeline.priors import Beta, Discrete, Uniform
from pipeline.stays.nodes import ARMS, REGRET
from tests.exact.boundaries.cases import corners_at, random_atoms, random_prior
from tests.exact.changing_rules import (
    FAR,
    NEAR,
    REFERENCE,
    SIMULATED,
    all_or_nothing,
    by_arms,
    by_root_of_pulls,
    leaving_at,
    random_epochs,
    state_by_state,
)

each_count = pytest.mark.parametrize("counted_in", CountedIn)


def heavy(*values):
    return [pytest.param(value, marks=pytest.mark.heavy) for value in values]


def assert_covered(totals, truth, least_known):
    """Each value that would be given lies within its error, and at least this share of each total's are."""
    is_given = totals.is_within(LARGEST_ERROR)
    assert np.all(np.abs(totals.values - truth)[is_given] <= totals.errors[is_given] + 1e-12)
    assert np.all(is_given.mean(axis=1) >= least_known)


@pytest.mark.parametrize("needed", [*list(REFERENCE)[:2], *heavy(*list(REFERENCE)[2:])])
def test_reference_values_of_the_recursion(needed):
    prior, expected, _ = REFERENCE[needed]
    curves = exact_curves(prior, Boundary(needed), NEAR)
    assert_allclose(curves[:2], expected, rtol=1e-7)
    assert np.all(curves.expected_regret_error <= 1e-6 * curves.expected_regret)


@pytest.mark.heavy
@pytest.mark.parametrize("needed", REFERENCE)
def test_reference_values_far_out(needed):
    prior, _, expected = REFERENCE[needed]
    curves = exact_curves(prior, Boundary(needed), FAR)
    assert np.isfinite(curves).all()
    assert_allclose(curves.expected_regret, expected, rtol=2e-3)


@pytest.mark.parametrize("needed", SIMULATED)
def test_reference_values_of_plain_runs(needed):
    """The two rules' regrets differ by 80 standard errors, so the wrong count would fail."""
    mean, standard_error = SIMULATED[needed]
    assert abs(expected_regret(Uniform(), Boundary(needed), 10**6) - mean) < 4 * standard_error


@each_count
@pytest.mark.parametrize("seed", range(4))
def test_any_epochs_match_the_chance_of_every_state(seed, counted_in):
    prior = random_atoms(np.random.default_rng(seed))
    epochs = random_epochs(seed, counted_in, prior.c, 36)
    found = boundary_totals(prior, epochs, np.arange(1, 37), prior.c / 2).values
    assert_allclose(found, state_by_state(prior, epochs, 36, prior.c / 2), rtol=1e-7, atol=1e-9)


@each_count
@pytest.mark.parametrize("seed", [0, 1, *heavy(*range(2, 10))])
def test_each_totals_error_covers_the_lattice(seed, counted_in):
    prior, n = random_prior(np.random.default_rng(seed)), np.array([10_001, 12_000, 16_384, 16_500, 19_000])
    epochs = random_epochs(seed, counted_in, prior.c, 19_000)
    truth = lattice_totals(prior, epochs, n, prior.c / 2).values
    assert_covered(refined_totals(prior, epochs, n, prior.c / 2), truth, least_known=seed < 2)


@pytest.mark.heavy
def test_each_totals_error_covers_finer_stages_where_two_coarse_walks_agree():
    prior = Uniform(0, 1e-4)
    epochs, n = HorizonIndex(clock="pulls").epochs(prior, 1), np.geomspace(1e5, 1e8, 13).astype(int)
    truth = staged_totals(prior, epochs, n, prior.c / 2, 0.0375).values
    assert_covered(boundary_totals(prior, epochs, n, prior.c / 2), truth, least_known=1)


STAYS = {
    "long": lambda start: 20_000,
    "short": lambda start: 37,
    "an eighth": lambda start: 1000 + start // 8,
    "just short of an epoch": lambda start: max(start - 1, 3),
    "hundreds to an epoch": lambda start: 50 + start // 200,
}


@each_count
@pytest.mark.parametrize("name", heavy(*STAYS))
def test_periodic_stays_give_the_true_totals_or_none(name, counted_in):
    good, n = 1e-3, np.sort([*np.geomspace(11_000, 10**6, 12).astype(int), 59_990, 2**18, 2**18 + 9])
    totals = refined_totals(Discrete([0, 1], [1 - good, good]), leaving_at(counted_in, STAYS[name]), n, 0.5)
    truth = [all_or_nothing(good, counted_in, STAYS[name], count) for count in n.tolist()]
    assert_covered(totals, np.transpose(truth), least_known=[0.8, 0.8, 0])


@each_count
def test_epochs_with_one_boundary_are_stationary(counted_in):
    prior, n = Discrete([0.3, 0.45, 0.5], [0.5, 0.3, 0.2]), np.array([3000, 10**5, 10**7])
    needed = AlphaRate(0.5).needed(prior, 1)
    epochs, one = Epochs(counted_in, EPOCH_STARTS, lambda _: needed), Epochs.one(needed)
    assert_covered(boundary_totals(prior, epochs, n, 0.4), boundary_totals(prior, one, n, 0.4).values, 1)


@each_count
def test_a_search_that_has_ended_adds_nothing_however_bad_the_later_epochs(counted_in):
    """Each arm is kept with the chance 1/2 until the count reaches 256. Every later one would be kept."""
    searching, keeping = corners_at([1], [np.inf]), corners_at([1], [0])
    epochs = Epochs(counted_in, EPOCH_STARTS, lambda start: searching if start < 256 else keeping)
    values = boundary_totals(Discrete([0, 1]), epochs, np.array([10**15]), 0.5).values
    assert_allclose(values[:, 0], [1, 1, 2], rtol=1e-4)


@each_count
def test_a_rare_search_keeps_its_digits(counted_in):
    """The first 32 arms are all poor with the chance 2⁻³², and the next is then kept."""
    searching, keeping = corners_at([1], [np.inf]), corners_at([1], [0])
    epochs = Epochs(counted_in, EPOCH_STARTS, lambda start: searching if start < 32 else keeping)
    values = boundary_totals(Discrete([0, 1]), epochs, np.array([10**15]), 0.5).values
    assert values[REGRET, 0] == pytest.approx(1 + 1e15 / 2**33, rel=1e-4)


def towards_the_horizon(failures, pulls_before, horizon):
    return failures * math.sqrt(horizon + pulls_before) / 2


def test_a_changing_rule_is_tuned_to_each_checkpoint():
    n = [50, 400, 30_000]
    alone = [expected_regret(Uniform(), Boundary(towards_the_horizon, tuned_for=each), each) for each in n]
    assert_allclose(expected_regret(Uniform(), Boundary(towards_the_horizon), n), alone, rtol=1e-9)
    assert expected_regret(Uniform(), Boundary(towards_the_horizon, tuned_for=50), 400) > 1.1 * alone[1]


@pytest.mark.parametrize("needed", [by_root_of_pulls, by_arms])
def test_no_limit_comes_from_the_first_epoch_alone(needed):
    """The first boundary is f², whose mean stay is finite here."""
    assert math.isnan(limit(Beta(1, 3), Boundary(needed)))


def test_the_arms_just_before_a_step():
    """Each stay has at least 20,000 pulls, so there is no room for a fourth arm."""
    arms = exact_curves(Uniform(0, 1e-3), KFailure(20_000), [59_990]).expected_arms
    assert arms == pytest.approx(3, rel=1e-6)


def test_each_total_is_nan_on_its_own():
    prior, policy, n = Uniform(0, 1e-3), KFailure(2 * 10**6), [5 * 10**6, 5_999_000]
    regret, arms, share, error = exact_curves(prior, policy, n)
    assert_allclose([regret / n, share], [[5e-4] * 2, [0.5] * 2], rtol=1e-3)
    assert np.isfinite(error).all()
    assert_allclose(arms, [3, np.nan], rtol=2e-3)
    with pytest.raises(InputError, match="n=5,999,000"):
        expected_arms(prior, policy, n)


def test_steps_in_the_arms_at_a_fraction_of_the_longest_stay():
    """Stays last 4e9 or 12e9 pulls, all but exactly, so arms are opened only at multiples of 4e9."""
    steps = np.array([3, 8, 30, 100, 2000])
    n = (4 * steps[:, None] + [1, 3]).ravel() * 10**9
    opened = [0, 0, 1.0]
    for _ in range(steps[-1]):
        opened.append((opened[-1] + opened[-3]) / 2)
    totals = boundary_totals(Discrete(), KFailure(3 * 10**9).epochs(Discrete(), 1), n, None)
    assert np.all(abs(totals.values[ARMS] - np.cumsum(opened[2:])[steps].repeat(2)) <= totals.errors[ARMS])
    assert totals.is_within(LARGEST_ERROR)[ARMS, -1]
