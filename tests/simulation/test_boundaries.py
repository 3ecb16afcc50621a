"""The one boundary sampler: its tables, its lines, and its law on boundaries of every shape."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pipeline import InputError, simulate
from pipeline.policies import Boundary, Gittins, HorizonIndex
from pipeline.priors import Beta, Discrete, Uniform
from pipeline.simulation.boundaries.jump_lines import jump_lines_of
from pipeline.simulation.boundaries.pools import pools_for
from tests.simulation.plain_loop import pull_by_pull
from tests.simulation.test_law import assert_same_law, fast, label, least_pvalue
from tests.simulation.test_simulate import log_uniform, priors
from tests.statistics import FALSE_ALARM

LOW = Uniform(0, 0.6)
CHECKPOINTS = [1, 7, 150, 3_000, 3_003, 3_400, 30_000]


def shaped(failures, slope=1.0, dip=0.0, stair=1.0, start=0.0, wall=1e15):
    """A line less a square root, in stairs of any height, up to a wall."""
    if failures >= wall:
        return math.inf
    return start + stair * math.floor(max(slope * failures - dip * math.sqrt(failures), 0.0) / stair)


def pools_of(prior, policy, horizon):
    boundary = jump_lines_of(policy.needed(prior, policy.tunings(np.array([horizon]))[0]), horizon)
    return pools_for(prior, boundary, horizon)


POOLED = [
    (LOW, Boundary(shaped, slope=1.5)),  # the slope is c itself
    (LOW, Boundary(shaped, slope=1.6, dip=2)),
    (Uniform(0, 0.5), Boundary(shaped, slope=1.2, stair=7)),
    (Discrete([0, 0.4, 1], [0.5, 0.4999, 0.0001]), Boundary(shaped)),
    (Beta(1, 3), Boundary(shaped, slope=0, start=2, wall=5)),
    (Beta(0.5, 400), Boundary(shaped, slope=0.01, start=0.5)),
    (LOW, HorizonIndex(tuned_for=10**6)),
]
JUMPING = [
    (LOW, Boundary(shaped, slope=1.4, dip=5)),
    (Uniform(0.45, 0.55), Boundary(shaped, stair=300)),
    (Discrete([0.5], [1]), Boundary(shaped, slope=1.1, dip=12)),
    (Uniform(0.9, 1), Boundary(shaped, slope=30, dip=150)),
    (Uniform(0, 0.01), Boundary(shaped, slope=0.008, dip=0.1)),
    (Uniform(), Boundary(shaped, slope=0, wall=2000)),
    (Uniform(), HorizonIndex(tuned_for=30_000)),
    (Uniform(0, 0.02), Gittins(0.99)),
]
# Thousands of pulls pass between one possible end of a stay and the next.
TINY = [
    (Uniform(0, 1e-3), Boundary(shaped, slope=1 / 600)),
    (Beta(1, 2000), Boundary(shaped, slope=1e-3, start=0.5)),
]


@pytest.mark.parametrize("replicates", [1_000, pytest.param(20_000, marks=pytest.mark.heavy)])
@pytest.mark.parametrize(("prior", "policy"), POOLED + JUMPING, ids=label)
def test_any_boundary_has_the_law_of_the_plain_loop(prior, policy, replicates):
    assert_same_law(prior, policy, CHECKPOINTS, replicates)


@pytest.mark.heavy
@pytest.mark.parametrize(("prior", "policy"), [*TINY, *POOLED[:2], *JUMPING[:3], POOLED[-1]], ids=label)
def test_long_stays_have_the_law_of_the_plain_loop(prior, policy):
    assert_same_law(prior, policy, [200_000, 1_000_000], 1_500)


@pytest.mark.parametrize(
    ("prior", "policy", "horizon"),
    [(*cell, CHECKPOINTS[-1]) for cell in POOLED] + [(*cell, 10**6) for cell in TINY],
    ids=label,
)
def test_the_comparisons_reach_the_pooled_rounds(prior, policy, horizon):
    assert (pools_of(prior, policy, horizon).levels["least_room"] < 0.8 * horizon).any()


@pytest.mark.parametrize(
    ("prior", "policy", "wrong"),
    [
        (*POOLED[1], Boundary(shaped, slope=1.62, dip=2)),
        (*JUMPING[1], Boundary(shaped, stair=100)),
        (*JUMPING[2], Boundary(shaped, slope=1.1, dip=11)),
        (*POOLED[-1], HorizonIndex(tuned_for=10**5)),
    ],
    ids=label,
)
def test_the_comparison_rejects_a_nearby_boundary(prior, policy, wrong):
    plain = pull_by_pull(prior, policy, CHECKPOINTS, 1_000)
    assert least_pvalue(fast(prior, wrong, CHECKPOINTS, 4_000), plain) < FALSE_ALARM


@pytest.mark.parametrize("examples", [40, pytest.param(400, marks=pytest.mark.heavy)])
def test_every_path_under_any_boundary_is_a_possible_one(examples):
    # Halves keep every setting a float, so that the rule is compiled once.
    shapes = st.fixed_dictionaries(
        {
            "slope": log_uniform(1e-6, 1e4).map(lambda x: x * math.pi),
            "dip": st.sampled_from([1e-9, 0.5, 9.5]),
            "stair": st.sampled_from([0.5, 30.5, 1e6 + 0.5]),
            "start": st.sampled_from([-0.5, 0.5, 200.5]),
            "wall": st.sampled_from([1.5, 4.5, 3000.5, 1e14 + 0.5]),
        }
    )

    @settings(max_examples=examples, deadline=None, derandomize=True, database=None)
    @given(priors, shapes, log_uniform(1, 1e8).map(round))
    def check(prior, shape, horizon):
        paths = simulate(prior, Boundary(shaped, **shape), horizon, 3, checkpoints=1)
        pulls = np.diff(paths.n, prepend=0)
        for name in ("successes", "arms"):
            steps = np.diff(paths[name], prepend=0)
            assert ((steps >= 0) & (steps <= pulls) & (steps % 1 == 0)).all()
        assert (paths.arms - 1 <= paths.n - paths.successes).all()
        assert ((paths.arm_gap >= 0) & (paths.arm_gap <= prior.c)).all()
        # Hoeffding's bound at 1e-10.
        assert (abs(paths.regret - paths.pseudo_regret) < 3.5 * np.sqrt(paths.n)).all()

    check()


def test_a_kept_arm_is_left_at_a_wall_however_far_out():
    paths = simulate(
        Discrete([0.75], [1]), Boundary(shaped, wall=1e14), 10**15, 5_000, checkpoints=[3 * 10**14]
    )
    late = paths.arms.sel(n=10**15) - paths.arms.sel(n=3 * 10**14)

    # A kept arm takes 4e14 pulls. Two more are kept by 1e15, each after a geometric search of mean 3/2.
    assert late.min() == 2
    assert stats.ttest_1samp(late, 3).pvalue > FALSE_ALARM > stats.ttest_1samp(late, 3.2).pvalue


def late_fault(failures):
    """It is NaN only between the counts that are checked when the policy is made."""
    return 0.0 if failures < 16_401 else math.nan if failures == 16_401 else math.inf


def test_a_boundary_that_gives_nan_far_out_stops_the_run():
    policy = Boundary(late_fault)
    with pytest.raises(InputError, match="The boundary raises or gives NaN"):
        simulate(Uniform(), policy, 10**6, 5)


def test_stays_that_all_outlast_a_long_grace_are_pooled():
    """Each arm has 10,000 failures free, and then needs 3 successes a failure: 5e10 arms by pull 1e15."""
    policy = Boundary(shaped, slope=3, start=-30_000)
    assert pools_of(LOW, policy, 10**15).levels["long"].min(initial=1) < 1e-8

    # Wald's equation. An arm is left 1, 2 or 3 successes short, so its mean stay lies between these.
    arms = simulate(LOW, policy, 10**15, 1, checkpoints=[]).arms.item()
    per_success_short = np.log(5) / 4 / 0.6  # E[1/(3 − 4θ)]
    # Five standard deviations are 1e-5 of the arms.
    assert 30_001 * (1 - 1e-5) < 10**15 / arms / per_success_short < 30_003 * (1 + 1e-5)
