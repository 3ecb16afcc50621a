"""Exact curves under schedules and assumed priors, against figures, closed forms and two slow twins."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pipeline.checks import InputError
from pipeline.exact import RELATIVE_ERROR, exact_curves, expected_regret
from pipeline.exact.fourier_series import BATCH, exponents, first_terms, sum_series
from pipeline.exact.inversion import invert
from pipeline.exact.runs.blocks import Blocks
from pipeline.exact.runs.blocks_kernel import pass_blocks
from pipeline.exact.runs.nodes import Spread, nodes_for
from pipeline.exact.runs.periodic.arm_by_arm import arm_by_arm
from pipeline.exact.runs.scheduled import Scheduled
from pipeline.exact.runs.stay_kernel import transforms_by_run
from pipeline.policies import FixedRun, GrowingRun, RandomRun
from pipeline.policies.m_dist import Constant
from pipeline.policies.step_function import from_knots
from pipeline.priors import Beta, Discrete, Uniform
from pipeline.simulation import checkpoint_grid
from pipeline.stays.nodes import ARMS, POOR, REGRET
from tests.exact.twin import assert_matches_recursion, by_euler_over_blocks, by_recursion, label
from tests.reference_regret import ROUNDING

GRID = checkpoint_grid(10**15, 4)
ACCURACY = 1e-6
RARELY_GOOD = Discrete([0, 0.9], [0.999, 0.001])
TINY = Discrete([0, 2e-4, 1e-3, 4e-3], [0.2, 0.3, 0.4999, 1e-4])


def bends(arm, start=1.0, power=1.0, at=1e18, jump=0.0, after=0.0):
    """Grows as a power up to an arm, where it jumps, and then rises at a steady rate."""
    return start * min(1.0 * arm, at) ** power + (jump + after * (arm - at) if arm > at else 0.0)


def doubles(arm):
    return 2.0 ** min(arm, 1000)


def own(**settings):
    return GrowingRun(bends, **{name: float(value) for name, value in settings.items()})


JUMPS, STALLS, STARTS_HIGH = own(at=40, jump=150, after=1), own(at=12), own(start=90, power=0.2)
DOUBLES = GrowingRun(doubles)
SCHEDULES = [
    GrowingRun("sqrt"),
    GrowingRun("log", 0.5),
    GrowingRun("log", 30),
    GrowingRun("linear", 0.3),
    GrowingRun("linear", 2.5),
    JUMPS,
    STALLS,
    STARTS_HIGH,
    DOUBLES,
]
MISLED = RandomRun(Constant(2), assumed=Uniform(0, 0.8))
# From a separate inversion, at n = 1e4, 1e6, 1e9, 1e12 and 1e15.
REFERENCE = {
    Beta(1, 1, c=1): {
        GrowingRun("sqrt", scale=1): (820.37591, 45942.292, 27609729, 1.9442448e10, 1.480873e13),
        GrowingRun("log", scale=0.5): (462.38609, 11027.707, 3162678.9, 8.1082031e08, 4.4119247e11),
        GrowingRun("log", scale=3): (1318.5934, 83171.21, 50234730, 3.3198874e10, 2.3150162e13),
        GrowingRun("linear", scale=0.25): (928.7372, 63911.206, 48041579, 3.9845832e10, 3.4567638e13),
        MISLED: (659.12748, 24658.646, 8886214.9, 4.0046314e09, 2.0214503e12),
    },
    Beta(1, 1, c=0.6): {
        GrowingRun("sqrt", scale=1): (938.17199, 45884.885, 25694995, 1.8017744e10, 1.3898006e13),
        GrowingRun("log", scale=3): (842.99028, 44561.321, 25400016, 1.8218298e10, 1.4407514e13),
        GrowingRun("linear", scale=0.25): (892.85744, 52825.009, 37088370, 3.0202707e10, 2.6114978e13),
        MISLED: (1909.8839, 189682.29, 1.8963113e08, 1.8963083e11, 1.8963082e14),
    },
    Beta(1, 3, c=1): {
        GrowingRun("sqrt", scale=1): (3248.5925, 230117.77, 1.8245006e08, 1.5793644e11, 1.4178708e14),
        GrowingRun("log", scale=0.5): (3680.1587, 128365.56, 38096526, 1.8691365e10, 1.0458438e13),
        GrowingRun("log", scale=3): (3631.2671, 262434.23, 1.8979635e08, 1.4717898e11, 1.1837731e14),
        GrowingRun("linear", scale=0.25): (3640.2353, 299512.25, 2.653008e08, 2.4632636e11, 2.3315735e14),
        MISLED: (3956.4563, 189844.3, 58098331, 3.0889854e10, 1.9434407e13),
    },
    Discrete([0.25, 0.75], [0.5, 0.5]): {
        GrowingRun("sqrt", scale=1): (64.004348, 349.84093, 2718.2848, 16407.826, 89352.168),
        GrowingRun("log", scale=3): (31.976716, 151.08141, 1772.2737, 21761.808, 265980.25),
        GrowingRun("linear", scale=0.25): (50.958773, 183.51697, 919.25858, 4067.6887, 17332.418),
        MISLED: (198.10768, 11511.898, 8110539.9, 7.0802859e09, 6.7071689e12),
    },
}


@pytest.mark.parametrize("prior", REFERENCE, ids=label)
def test_reference_values(prior):
    for policy, values in REFERENCE[prior].items():
        assert_allclose(expected_regret(prior, policy, [1e4, 1e6, 1e9, 1e12, 1e15]), values, rtol=ROUNDING)


@pytest.mark.parametrize(
    "prior", [Discrete(), pytest.param(Beta(1, 1, 0.6), marks=pytest.mark.heavy)], ids=label
)
def test_long_blocks_end_at_nearly_fixed_times(prior):
    """The curve then has sharp bends, which put the usual 45 terms of Euler summation off by up to 1e-5."""
    policy, n = GrowingRun("log", 0.5), [10**6, 10**9, 10**12, 10**15]
    found = expected_regret(prior, policy, n)
    assert_allclose(found, by_euler_over_blocks(prior, policy, n, 1000), rtol=ACCURACY)
    assert np.abs(found / by_euler_over_blocks(prior, policy, n, 45) - 1).max() > 5 * ACCURACY


@pytest.mark.parametrize("policy", SCHEDULES, ids=label)
@pytest.mark.parametrize(
    ("prior", "horizon"),
    [
        (Discrete([0, 0.01, 0.9], [0.989, 0.01, 0.001]), 1500),
        (Discrete(), 1000),
        pytest.param(TINY, 2500, marks=pytest.mark.heavy),
        pytest.param(Beta(0.05, 0.05, 0.5), 600, marks=pytest.mark.heavy),
        pytest.param(Uniform(0, 0.05), 1500, marks=pytest.mark.heavy),
    ],
    ids=label,
)
def test_schedules_match_the_recursion(prior, horizon, policy):
    assert_matches_recursion(prior, policy, horizon, ACCURACY)


def test_the_recursion_tells_neighbouring_schedules_apart():
    truth = by_recursion(Discrete(), GrowingRun("sqrt"), 1000)[0][-1]
    assert expected_regret(Discrete(), GrowingRun("sqrt", 1.01), 1000) != pytest.approx(truth, rel=1e-3)


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(
    values=st.lists(st.just(0) | st.floats(0, 1), min_size=1, max_size=3),
    lean=st.floats(0.01, 1),
    start=st.floats(0.1, 50),
    power=st.floats(0, 2),
    at=st.integers(1, 100),
    jump=st.integers(0, 100),
    after=st.floats(0, 3),
)
def test_any_schedule_matches_the_recursion(values, lean, **settings):
    weights = lean ** np.arange(len(values) + 1)
    assert_matches_recursion(
        Discrete([*values, 0.6], weights / weights.sum()), own(**settings), 500, ACCURACY
    )


@pytest.mark.parametrize(
    "policy",
    [
        GrowingRun("sqrt", 3),
        GrowingRun("linear", 0.7),
        own(at=700, jump=300, after=1),
        own(at=900, after=0.01),
    ],
    ids=label,
)
def test_panels_of_irregular_blocks_match_the_sum_over_each_block(policy):
    prior, n = Discrete([1e-3, 4e-3, 0.01], [0.5, 0.49, 0.01]), [10**9, 3 * 10**11]
    assert_allclose(
        expected_regret(prior, policy, n), by_euler_over_blocks(prior, policy, n), rtol=RELATIVE_ERROR
    )


def test_a_train_of_block_edges_is_not_missed():
    """Stays vary too much for steps to show, and too little to blur the ends of the blocks."""
    prior, n, band = Discrete([1e-4, 1e-3], [0.5, 0.5]), np.array([2_500_000, 3_456_789, 4_000_000]), 2**22
    policy = GrowingRun("sqrt")
    functions = Scheduled(Blocks(prior, None, policy.run_rule(prior), n))

    def arms_by_series(terms):
        series, bands = first_terms(band, terms), np.array([band])
        return sum_series(functions.values(bands, series.indices), series, bands, n * 0, n - 1)[0, ARMS].real

    truth = arms_by_series(10_240)
    assert_allclose(exact_curves(prior, policy, n).expected_arms, truth, rtol=ACCURACY)
    assert np.abs(arms_by_series(80) / truth - 1).max() > ACCURACY


@settings(derandomize=True, deadline=None, max_examples=50, database=None)
@given(arms=st.integers(1, 8 * 10**15), decay=st.floats(1e-30, 30), turn=st.floats(0, 1))
def test_a_block_is_a_geometric_series(arms, decay, turn):
    log_factor = -(decay + 1j * turn * np.arange(BATCH)) / arms
    losses, product = -np.expm1(log_factor)[None], np.full(BATCH, 2j)
    weights = 2j * np.expm1(arms * log_factor) / np.expm1(log_factor)
    pass_blocks(losses, np.array([float(arms)]), product)
    assert_allclose(product, 2j * np.exp(arms * log_factor), rtol=0, atol=1e-12)
    assert_allclose(losses[0], weights, rtol=0, atol=1e-12 * abs(weights[0]))


@pytest.mark.parametrize("prior", [Uniform(), Beta(0.3, 40), Beta(5, 0.5, 0.7), TINY], ids=label)
def test_merged_arms_keep_the_transforms(prior):
    """Brief stays are merged from band to band, and so are arms that are nearly kept."""
    nodes, runs = nodes_for(prior, Spread(1, 64), prior.c / 2), np.array([1.0, 9, 33, 64])
    bands, indices = 2 ** np.arange(8, 51, 3), np.arange(BATCH)
    s = exponents(bands, indices)[..., None]
    for run, found in zip(runs, transforms_by_run(nodes, runs, bands, indices, False), strict=True):
        stays = np.expm1(-run * (s + nodes.rate)) / (
            np.expm1(-s) - nodes.theta * np.exp(-s - run * (s + nodes.rate))
        )
        plain = np.moveaxis(stays @ nodes.amounts, -1, 0)
        assert_allclose(found[..., 0], plain[..., 0], rtol=1e-8)
        assert_allclose(found, plain, rtol=1e-5)


def test_merged_blocks_keep_each_earliest_start():
    prior = Discrete([1e-6, 2e-5], [0.9, 0.1])
    blocks = Blocks(prior, None, GrowingRun().run_rule(prior), np.array([10**12]))
    assert len(blocks.run) < blocks.arms[-1] / 2
    arms = blocks.arms.astype(np.int64)
    assert np.array_equal(blocks.pulls, arms * (arms + 1) // 2)


def with_no_success(good, policy, n):
    """Return regret and arms where θ is 0 or 1: an arm starts at its earliest, if all before it had θ = 0."""
    runs = np.minimum(policy.run_rule(None).at(np.arange(1, 2_000_002)), 1e16)
    start, reached = np.append(0, np.cumsum(runs[:-1])), np.exp(np.arange(len(runs)) * math.log1p(-good))
    assert start[-1] > max(n) or reached[-1] < 1e-20
    regret = [(1 - good) * np.sum(reached * np.clip(one - start, 0, runs)) for one in n]
    return regret, [reached[start < one].sum() for one in n]


@pytest.mark.parametrize(
    ("good", "policy", "n"),
    [
        *(
            (good, GrowingRun(), [1_999_000, 1_999_001, 10**9, 499_999_500_000, 499_999_500_001, 2 * 10**12])
            for good in (1e-3, 1e-6, 1e-12)
        ),
        (1e-5, GrowingRun("sqrt"), [671_650, 671_651, 10**7, 10**9]),
        (1e-6, GrowingRun("log", 3), [10**5, 10**7, 10**7 + 20]),
        (1e-5, GrowingRun("linear", 0.3), [10**6, 10**9, 10**11]),
        (1e-3, own(start=1e6, power=0.5), [10**6, 10**6 + 1, 10**9, 10**11]),
        (1e-3, own(power=0, at=1e5, jump=9999), [10**5, 10**6, 10**6 + 1]),
        (0.5, DOUBLES, [2**20 - 2, 2**20 - 1, 10**9, 10**15]),
        (0.01, DOUBLES, [2**40 - 2, 2**40 - 1, 10**15]),
    ],
    ids=label,
)
def test_steps_stay_sharp_far_out(good, policy, n):
    found = exact_curves(Discrete([0, 1], [1 - good, good]), policy, n)
    assert_allclose(
        found[:2], with_no_success(good, policy, n), rtol=ACCURACY if policy is DOUBLES else RELATIVE_ERROR
    )


@pytest.mark.parametrize(
    "policy", [GrowingRun(), GrowingRun("sqrt", 2), own(power=0, at=3000, jump=400)], ids=label
)
def test_arm_by_arm_matches_the_whole_circle(policy):
    prior, n = Discrete([0, 0.001, 0.7], [0.95, 0.049, 0.001]), np.array([9000, 12_001, 16_384])
    blocks, totals = Blocks(prior, 0.3, policy.run_rule(prior), n), (REGRET, POOR, ARMS)
    whole = invert(Scheduled(blocks), np.arange(8193, 16_385)).values[:, n - 8193]
    assert_allclose(arm_by_arm(blocks, n, totals).values, whole, rtol=RELATIVE_ERROR)
    assert_allclose(exact_curves(prior, policy, n).expected_arms, whole[ARMS], rtol=RELATIVE_ERROR)


def test_steps_after_a_jump_are_not_missed():
    """Successes on the first arms, whose N is 1, shift the later steps a little and leave them sharp."""
    prior, policy = Discrete([0, 0.5], [0.998, 0.002]), own(power=0, at=40_000, jump=499)
    n = np.array([100_000, 120_250])
    blocks = Blocks(prior, None, policy.run_rule(prior), n)
    whole = invert(Scheduled(blocks), np.arange(65_537, 131_073)).values[ARMS, n - 65_537]
    assert_allclose(exact_curves(prior, policy, n).expected_arms, whole, rtol=RELATIVE_ERROR)


@pytest.mark.parametrize("prior", [Uniform(), Beta(1, 3, 0.6), RARELY_GOOD], ids=label)
def test_a_schedule_that_rises_too_late_is_fixed_run(prior):
    """The first block has 9e14 arms, which take 2.7e15 pulls at least."""
    late = own(start=3, power=0, at=9e14, jump=1)
    assert_allclose(exact_curves(prior, late, GRID), exact_curves(prior, FixedRun(3), GRID), rtol=1e-12)


def test_a_block_of_1e14_arms():
    """With one θ, each failure makes an arm until the block ends, and the next arm is kept."""
    policy = own(power=0, at=1e14, jump=1e17)
    arms = exact_curves(Uniform(0.5, 0.5), policy, [10**14, 10**15]).expected_arms
    assert_allclose(arms, [5e13, 1e14], rtol=RELATIVE_ERROR)


def test_a_schedule_that_falls_is_refused():
    with pytest.raises(InputError, match="falls"):
        Blocks(Uniform(), None, from_knots([1, 5, 6], [1, 9, 2]), np.array([1000]))


@pytest.mark.heavy
@pytest.mark.parametrize("policy", SCHEDULES, ids=label)
@pytest.mark.parametrize("prior", [Uniform(), Uniform(0, 0.02), Beta(0.05, 0.05), RARELY_GOOD], ids=label)
def test_awkward_cells_converge_everywhere(prior, policy):
    regret, arms, share, error = exact_curves(prior, policy, GRID)
    assert np.all(error <= ACCURACY * regret)
    for total in (regret, arms, share * GRID):
        assert np.all(np.diff(total) >= -2 * ACCURACY * total[1:])
