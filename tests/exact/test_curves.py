"""The exact curves against the reference values, a recursion in time, and Euler summation."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pipeline.checks import InputError
from pipeline.exact import (
    RELATIVE_ERROR,
    exact_curves,
    expected_arms,
    expected_regret,
    expected_share_below,
    seconds_for_curves,
)
from pipeline.exact.arguments import pull_counts
from pipeline.exact.inversion import GeneratingFunctions
from pipeline.exact.runs.nodes import Spread, nodes_for
from pipeline.exact.runs.periodic.high_frequencies import HighFrequencies
from pipeline.exact.runs.periodic.one_run_length import OneRunLength
from pipeline.exact.runs.run_law import RunLaw
from pipeline.policies import FixedRun, Greedy, GrowingRun, HeavyRun, RandomRun, SuccessRun
from pipeline.policies.m_dist import Constant, Mass, Poisson, Table, Tail
from pipeline.priors import Beta, Discrete, LogitNormal, Scipy, Uniform, WeibullOdds
from pipeline.simulation import checkpoint_grid
from tests.exact.euler_inversion import by_euler
from tests.exact.twin import assert_matches_recursion, by_recursion, label
from tests.reference_regret import EXPECTED_REGRET, ROUNDING

GRID = checkpoint_grid(10**15, 4)
RARELY_GOOD = Discrete([0, 0.9], [0.999, 0.001])
MANY_ATOMS = Discrete(np.random.default_rng(0).random(1000), np.full(1000, 0.001))


@pytest.mark.parametrize(("prior", "policy", "values"), EXPECTED_REGRET, ids=label)
def test_reference_values(prior, policy, values):
    assert_allclose(expected_regret(prior, policy, list(values)), list(values.values()), rtol=ROUNDING)


@pytest.mark.heavy
@pytest.mark.parametrize(("prior", "policy"), [cell[:2] for cell in EXPECTED_REGRET], ids=label)
def test_reference_cells_match_the_recursion(prior, policy):
    assert_matches_recursion(prior, policy, 10**4)


@pytest.mark.parametrize(
    ("prior", "policy", "horizon"),
    [
        # Nearly periodic stays.
        (Discrete([0, 0.5], [0.9, 0.1]), FixedRun(20), 10**4),
        (RARELY_GOOD, FixedRun(200), 10**4),
        (Uniform(0, 0.1), FixedRun(6), 10**4),
        (Uniform(0, 1e-4), FixedRun(6), 10**4),
        (Discrete([0, 0.005, 1], [0.9, 0.09, 0.01]), FixedRun(200), 10**4),
        (Discrete([0, 1], [0.999, 0.001]), RandomRun(Table([0, 0, 0.5, 0, 0, 0.5])), 10**4),
        (Discrete([0, 0.99], [0.99, 0.01]), RandomRun(Constant(100)), 10**4),
        (Discrete([0, 0.01, 0.9], [0.989, 0.01, 0.001]), GrowingRun(), 6000),
        # Tiny θ: panels of arms, harmonics alone, and sums from moments.
        (Discrete([0.0002, 0.001, 0.004, 0.9], [0.5, 0.3, 0.1999, 0.0001]), GrowingRun(), 6000),
        (Beta(0.1, 300, 0.7), FixedRun(7), 10**4),
        (Beta(0.1, 300, 0.7), FixedRun(12), 10**4),
        (Beta(0.3, 60), RandomRun(Mass(1.2)), 2500),
        # Ripples from pull to pull, under a smooth law of N.
        (Uniform(0, 0.1), RandomRun(Poisson(5)), 140),
        (Discrete([0.001, 0.02], [0.5, 0.5]), RandomRun(Constant(1)), 1500),
        # Awkward priors and policies.
        (Beta(0.05, 0.05), FixedRun(200), 3000),
        (Beta(0.05, 0.05, 0.5), GrowingRun(), 400),
        (Beta(500, 500), RandomRun(Tail()), 1000),
        (WeibullOdds(2, 1, 0.5), RandomRun(Mass(2)), 300),
        (MANY_ATOMS, FixedRun(3), 3000),
        (Scipy("triang", c=0.25, scale=0.8), FixedRun(4), 1000),
        (Discrete([0, 0.002, 0.3], [0.5, 0.3, 0.2]), HeavyRun(0.05), 2500),
        (Uniform(), HeavyRun(0.5), 200),
        (LogitNormal(0, 2, 0.7), HeavyRun(0.99), 1000),
    ],
    ids=label,
)
def test_curves_match_the_recursion(prior, policy, horizon):
    assert_matches_recursion(prior, policy, horizon)


def test_the_recursion_tells_neighbouring_policies_apart():
    with pytest.raises(AssertionError):
        assert_allclose(
            exact_curves(RARELY_GOOD, FixedRun(201), np.arange(1, 1001))[:3],
            by_recursion(RARELY_GOOD, FixedRun(200), 1000),
            rtol=RELATIVE_ERROR,
        )


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(
    values=st.lists(st.sampled_from([0, 1]) | st.floats(0, 1), min_size=0, max_size=3),
    top=st.floats(0.05, 1),
    lean=st.floats(0.01, 1),
    policy=st.integers(1, 400).map(FixedRun)
    | st.just(GrowingRun())
    | st.floats(0.05, 0.99).map(HeavyRun)
    | st.integers(1, 30).map(lambda k: RandomRun(Constant(k))),
)
def test_any_finite_prior_matches_the_recursion(values, top, lean, policy):
    weights = lean ** np.arange(len(values) + 1)
    assert_matches_recursion(Discrete([*values, top], weights / weights.sum()), policy, 600)


@pytest.mark.parametrize(
    ("prior", "policy"),
    [
        (Beta(0.05, 0.05), FixedRun(200)),
        (Beta(500, 500, 0.8), FixedRun(30)),
        (Uniform(0, 0.02), GrowingRun()),
        (Beta(1, 1000), GrowingRun()),
        (Discrete([0, 1e-4, 2e-3], [0.2, 0.4, 0.4]), GrowingRun()),
        (Beta(2, 3, 0.1), RandomRun(Poisson(2))),
        (MANY_ATOMS, RandomRun(Constant(3))),
        (Beta(0.5, 2, 0.6), HeavyRun(0.6)),
        (Discrete([1e-3, 0.01, 0.3], [0.5, 0.3, 0.2]), HeavyRun(0.05)),
    ],
    ids=label,
)
def test_long_horizons_match_euler_summation(prior, policy):
    n = [10**9, 3 * 10**12, 10**15]
    assert_allclose(expected_regret(prior, policy, n), by_euler(prior, policy, n), rtol=RELATIVE_ERROR)


@pytest.mark.parametrize("shape", [0.05, 0.2])
def test_heavy_runs_past_the_table(shape):
    """Arms of θ = 0 stay N pulls and the others for good, so the regret tends to a sum over N's law."""
    n, prior = 3 * 10**6, Discrete([0, 1], [1e-9, 1 - 1e-9])
    mean_stay = np.exp(-(np.arange(n) ** shape)).sum()
    assert expected_regret(prior, HeavyRun(shape), n) == pytest.approx(1e-9 * mean_stay, rel=RELATIVE_ERROR)


def test_huge_runs_are_the_limit_of_long_ones():
    """With θ = x/k, the curves at multiples of k converge like 1/k, which Richardson's rule removes."""

    def scaled(curves_of, k):
        prior = Discrete([0, 1 / k, 1], [0.5, 0.4, 0.1])
        regret, arms, share = curves_of(prior, FixedRun(k), k * np.array([2, 3, 4, 8]) // 2)[:3]
        return np.array([regret / k, arms, share])

    def recursed(prior, policy, n):
        return np.array(by_recursion(prior, policy, n[-1]))[:, n - 1]

    coarse, middle, fine = (scaled(recursed, k) for k in (500, 1000, 2000))
    assert_allclose(scaled(exact_curves, 10**10), (coarse - 6 * middle + 8 * fine) / 3, rtol=RELATIVE_ERROR)


@pytest.mark.parametrize("k", [2, 7, 150])
def test_fixed_run_keeps_its_steps_far_out(k):
    """With θ ∈ {0, 1}, a new arm comes every k pulls until one is good."""
    good, n = 1e-7, k * np.array([[10**5], [10**7]]) + [0, 1, 2]
    arms = expected_arms(Discrete([0, 1], [1 - good, good]), FixedRun(k), n)
    assert_allclose(arms, -np.expm1(-(-n // k) * np.log1p(-good)) / good, rtol=RELATIVE_ERROR)


def test_the_terms_near_harmonics_match_the_plain_series(monkeypatch):
    cell = Beta(0.05, 3000, 0.8), FixedRun(9), [70_000, 100_003, 131_072]
    short = exact_curves(*cell)
    monkeypatch.setattr(OneRunLength, "series", GeneratingFunctions.series)
    assert_allclose(short, exact_curves(*cell), rtol=RELATIVE_ERROR)


def test_high_frequencies_by_fft_match_the_sum_over_runs():
    prior, band, indices = Beta(1, 1000), 2048, np.arange(800, 1040)
    law = RandomRun(Tail()).run_rule(prior)
    nodes = nodes_for(prior, Spread(law.first, law.last), 0.002)
    high = HighFrequencies(nodes, law)
    assert high.lowest(band) < 1
    plain = RunLaw(nodes, law, band).transforms(np.array([band]), indices)[0]
    assert_allclose(high.transforms(band, indices), plain, rtol=1e-8)


def test_thousands_of_nearly_periodic_run_lengths_converge():
    prior, policy, n = Beta(0.017, 9590, 0.698), RandomRun(Tail(0.914)), np.array([10**5, 10**7])
    regret, arms, *_ = exact_curves(prior, policy, n)
    # Arms all but never succeed, so they are renewals of N, and the regret is nearly c·n.
    law = policy.run_rule(prior)
    runs = np.arange(law.first, law.last + 1.0)
    assert_allclose(arms, n / (law.pmf @ runs), rtol=0.1)
    assert_allclose(regret, prior.c * n, rtol=1e-4)


@pytest.mark.parametrize("k", [10**3, 10**9, 10**15])
def test_a_run_above_the_horizon_keeps_the_first_arm(k):
    n = np.array([1, 2, k // 3, k])
    assert_allclose(exact_curves(Beta(1, 3), FixedRun(k), n)[:3], [0.75 * n, n**0, 0.875 * n**0], rtol=1e-9)


@pytest.mark.parametrize("policy", [FixedRun(3), GrowingRun(), RandomRun(), HeavyRun(0.7)], ids=label)
def test_one_point_priors_have_no_regret(policy):
    for theta in (0.3, 1):
        regret, arms, share, _ = exact_curves(Uniform(theta, theta), policy, GRID)
        assert not regret.any()
        assert not share.any()
        assert theta < 1 or arms == pytest.approx(1, rel=RELATIVE_ERROR)


def test_one_failure_makes_an_arm():
    n = GRID[GRID > 1]
    prior = Beta(2, 3, 0.8)
    failures = (1 - prior.c) * (n - 1) + expected_regret(prior, FixedRun(1), n - 1)
    assert_allclose(expected_arms(prior, FixedRun(1), n), 1 + failures, rtol=RELATIVE_ERROR)


def test_share_below_any_level():
    prior, policy = Beta(2, 2, 0.9), GrowingRun()
    for a in (0.01, 0.7):
        truth = by_recursion(prior, policy, 200, a)[2]
        assert_allclose(expected_share_below(prior, policy, np.arange(1, 201), a), truth, rtol=RELATIVE_ERROR)
    assert expected_share_below(Beta(0.001, 1), policy, 100, 0) == 0
    assert expected_share_below(RARELY_GOOD, policy, 1, 0) == pytest.approx(0.999)
    for a in (0.9, 1):
        assert expected_share_below(prior, policy, 10**12, a) == pytest.approx(1, rel=RELATIVE_ERROR)


@pytest.mark.parametrize("policy", [FixedRun(7), GrowingRun(), HeavyRun(0.6)], ids=label)
def test_a_value_does_not_depend_on_the_other_counts(policy):
    prior = Beta(0.5, 2, 0.9)
    together = expected_regret(prior, policy, GRID)
    assert_allclose([expected_regret(prior, policy, n) for n in GRID[::7]], together[::7], rtol=1e-9)
    assert_array_equal(expected_regret(prior, policy, GRID), together)


@pytest.mark.heavy
def test_values_do_not_depend_on_which_kernel_was_compiled_first(tmp_path):
    script = """
from pipeline.exact import exact_curves
from pipeline.policies import FixedRun, GrowingRun
from pipeline.priors import Beta
policies, n = [FixedRun(70), GrowingRun()], [10**power for power in range(16)]
found = {{p.name: exact_curves(Beta(0.03, 18000), p, n) for p in policies[::{step}]}}
print([[curve.tolist() for curve in found[name]] for name in sorted(found)])
"""
    forward, backward = (
        subprocess.check_output(
            [sys.executable, "-c", script.format(step=step)],
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / str(step))},
        )
        for step in (1, -1)
    )
    assert forward == backward


def test_counts_keep_their_shape_and_order():
    values = expected_regret(Uniform(), FixedRun(2), [[1e6, 10], [10, 1]])
    assert_allclose(values, [[5647.2158, 3.8598658], [3.8598658, 0.5]], rtol=ROUNDING)
    assert isinstance(expected_arms(Uniform(), FixedRun(2), 1e6), float)
    assert expected_regret(Uniform(), FixedRun(2), []).shape == (0,)


def test_counts_are_rounded_to_whole_pulls():
    n = np.logspace(1, 12, 23)
    for function in (expected_regret, expected_arms):
        assert_array_equal(function(Uniform(), FixedRun(2), n), function(Uniform(), FixedRun(2), n.round()))
    assert pull_counts([1 - 1e-15, 31.6, 1e15 + 2]).tolist() == [1, 32, 10**15]


@pytest.mark.parametrize("n", [0, -1, 0.7, 1e16, 10**30, np.nan, np.inf, "ten", None, True, [5, 0]])
def test_a_bad_count_is_refused(n):
    with pytest.raises(InputError, match="Use a whole number from 1"):
        expected_regret(Uniform(), FixedRun(2), n)


def test_other_bad_input_is_refused():
    with pytest.raises(InputError, match="is no prior"):
        expected_regret(FixedRun(2), Uniform(), 10)
    with pytest.raises(InputError, match="is no policy"):
        expected_arms(Uniform(), FixedRun, 10)
    with pytest.raises(InputError, match="a=2"):
        expected_share_below(Uniform(), FixedRun(2), 10, 2)


@pytest.mark.parametrize("policy", [Greedy(), SuccessRun(recall=True)], ids=label)
def test_policies_with_recall_have_no_curves(policy):
    assert np.isnan(exact_curves(Uniform(), policy, GRID)).all()
    assert (
        seconds_for_curves(Uniform(), policy, GRID) < seconds_for_curves(Uniform(), FixedRun(2), GRID) / 100
    )
    with pytest.raises(InputError, match="no exact curves"):
        expected_regret(Uniform(), policy, 10)


def test_a_series_that_is_cut_short_states_its_error_or_gives_no_number(monkeypatch):
    prior, policy, n = Discrete([0, 0.05, 1], [0.5, 0.4, 0.1]), FixedRun(50), np.arange(70, 250, 10)
    truth = by_recursion(prior, policy, n[-1])[0][n - 1]
    monkeypatch.setattr(GeneratingFunctions, "most_terms", 80)
    regret, _, _, error = exact_curves(prior, policy, n)
    assert np.abs(regret / truth - 1).max() > RELATIVE_ERROR
    assert np.all(np.abs(regret - truth) <= error)

    monkeypatch.setattr("pipeline.exact.curves.LARGEST_ERROR", RELATIVE_ERROR)
    regret, _, _, error = exact_curves(prior, policy, [150, 10**9])
    assert np.isnan([regret, error]).tolist() == [[True, False]] * 2
    with pytest.raises(InputError, match="n=150"):
        expected_regret(prior, policy, [10**9, 150])


@pytest.mark.heavy
@pytest.mark.parametrize(
    "prior",
    [
        Uniform(0, 0.02),
        Beta(0.05, 0.05),
        Beta(500, 500),
        WeibullOdds(2, 1, 0.1),
        RARELY_GOOD,
        Discrete([0, 0.01, 1], [0.98, 0.01, 0.01]),
        MANY_ATOMS,
    ],
    ids=label,
)
@pytest.mark.parametrize(
    "policy",
    [FixedRun(200), FixedRun(10**9), GrowingRun(), RandomRun(Constant(50)), HeavyRun(0.05), HeavyRun(0.99)],
    ids=label,
)
def test_awkward_cells_converge_everywhere(prior, policy):
    regret, arms, share, _ = exact_curves(prior, policy, GRID)
    for total in (regret, arms, share * GRID):
        assert np.all(np.diff(total) >= -2 * RELATIVE_ERROR * total[1:])
    assert_matches_recursion(prior, policy, 280)
