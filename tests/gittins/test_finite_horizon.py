"""The finite-horizon index and its stopping rule, against backward induction on the whole lattice."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pipeline import InputError
from pipeline.gittins import bernoulli_index, finite_horizon_index
from pipeline.gittins.finite_horizon import best_stopping
from pipeline.gittins.finite_horizon.looks import look_times, looks_at
from pipeline.policies import HorizonIndex
from pipeline.priors import Beta, Discrete, Uniform
from tests.gittins import finite_horizon_twin as twin

seeded = settings(max_examples=40, deadline=None, derandomize=True, database=None)
shapes = st.floats(-3, 6).map(lambda power: 10.0**power)


def rule_ratio(prior, means):
    n = len(means)
    return twin.ratio_of_boundary(means, HorizonIndex().needed(prior, n).at(np.arange(1, n + 1)))


def test_one_and_two_pulls_by_hand():
    # With two pulls left, go on only after a success: (1/2 + 1/3) successes in 3/2 pulls.
    assert finite_horizon_index(1, 1, 1) == pytest.approx(1 / 2, abs=1e-9)
    assert finite_horizon_index(1, 1, 2) == pytest.approx(5 / 9, abs=1e-9)


@seeded
@given(shapes, shapes, st.integers(1, 150))
def test_beta_index_is_the_lattice_s(a, b, n):
    expected = twin.index(twin.beta_means(a, b, n))
    assert abs(finite_horizon_index(a, b, n) - expected) < 1e-6 * min(expected, 1 - expected) + 1e-15


@seeded
@given(twin.finite_priors(), st.integers(1, 150))
def test_gap_is_just_below_the_lattice_s_and_the_rule_attains_it(prior, n):
    means = twin.finite_means(prior, n)
    gap = prior.c - twin.index(means)
    assert gap * (1 - 1e-6) <= best_stopping(prior, n).least_gap <= gap + 1e-15
    assert prior.c - rule_ratio(prior, means) == pytest.approx(gap, rel=1e-6)


@pytest.mark.parametrize(("a", "b"), [(1, 1), (3, 40), (300, 300), (2000, 1), (0.1, 0.1)])
def test_growing_steps_bound_the_gap_and_their_rule_nearly_attains_it(a, b):
    n = 4000
    means = twin.beta_means(a, b, n)
    index = twin.index(means)
    room = min(1 - index, index - a / (a + b))
    assert 0 < 1 - index - best_stopping(Beta(a, b), n).least_gap < 0.01 * room
    assert index - rule_ratio(Beta(a, b), means) < 1e-3 * room
    assert finite_horizon_index(a, b, n) == pytest.approx(index, abs=1e-7)


def test_many_atoms_are_merged_without_loss():
    generator = np.random.default_rng(0)
    prior = Discrete(list(generator.beta(2, 5, 400)), list(generator.dirichlet(np.full(400, 0.3))))
    gap = prior.c - twin.index(twin.finite_means(prior, 200))
    assert gap * (1 - 1e-6) <= best_stopping(prior, 200).least_gap <= gap


@pytest.mark.parametrize("width", [1e-9, 1e-10])
def test_arms_too_alike_to_tell_apart_have_nearly_the_index_of_their_mean(width):
    """n pulls move the posterior mean by about variance·√n/σ, with σ = ½ the deviation of a pull."""
    n = 10**15
    lift = width / 2 - best_stopping(Uniform(0.5, 0.5 + width), n).least_gap
    assert 0.2 < lift / (width**2 / 12 * n**0.5 / 0.5) < 2


@pytest.mark.parametrize("chance", [1e-12, 1e-4, 0.3, 0.5, 1 - 2.0**-30])
def test_steps_are_binomial_on_the_counts_that_are_kept(chance):
    looks = looks_at(look_times(10**15, 16), (chance, 1 - chance))
    for look in range(0, len(looks.pulls) - 1, 7):
        law, spacing = looks.law[look], looks.spacing[look]
        rises = looks.least_rise[law] + spacing * np.arange(looks.rises[law])
        expected = spacing * stats.binom.pmf(rises, looks.pulls[look + 1] - looks.pulls[look], chance)
        np.testing.assert_allclose(looks.chances[law, : len(rises)], expected, rtol=1e-6)
        assert expected.sum() == pytest.approx(1, abs=1e-8)


def test_it_broadcasts_and_rises_with_successes_and_horizon():
    indices = finite_horizon_index([[1], [2]], 3, [1, 5, 50, 10**9])
    assert indices.shape == (2, 4)
    assert indices[1, 2] == finite_horizon_index(2, 3, 50)
    assert (np.diff(indices, axis=0) > 0).all()
    assert (np.diff(indices, axis=1) > 0).all()
    assert finite_horizon_index([], 1, 5).shape == (0,)


def test_a_long_horizon_beats_a_discount():
    assert finite_horizon_index(2, 3, 2) < bernoulli_index(2, 3, 0.9) < finite_horizon_index(2, 3, 200)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, 1, 5), "a=0"),
        ((1, 1e7, 5), "b=10000000"),
        ((1, 1, 0), "horizon=0"),
        ((1, 1, [5, 2.5]), "horizon=2.5"),
        ((1, 1, 1e16), r"horizon=1e\+16"),
        ((np.nan, 1, 5), "a=nan"),
        (("x", 1, 5), "a is not an array"),
        (([1, 2], [1, 2, 3], 5), "broadcast"),
        ((1, 1, np.arange(1, 100_002)), "100,001 indices"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        finite_horizon_index(*arguments)
