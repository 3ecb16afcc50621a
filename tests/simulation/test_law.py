"""The simulator has the plain loop's law, at horizons that the loop can reach."""

import numpy as np
import pytest

from pipeline import simulate
from pipeline.policies import FixedRun, GrowingRun, HeavyRun, RandomRun
from pipeline.policies.m_dist import Constant, Mass, Poisson, Table, Tail
from pipeline.priors import Beta, Discrete, LogitNormal, Uniform, WeibullOdds
from pipeline.simulation import Paths
from pipeline.simulation.runs.planning import plan_for_law, plan_for_schedule
from tests.simulation.plain_loop import pull_by_pull
from tests.statistics import FALSE_ALARM, same_law_pvalue

CHECKPOINTS = [1, 7, 150, 3_000, 3_003, 3_400, 30_000]
POOLED = [
    (Uniform(), FixedRun(1)),
    (Uniform(), FixedRun(2)),
    (Uniform(0, 0.6), FixedRun(3)),
    (Beta(1, 3), FixedRun(3)),
    (Beta(0.3, 2, 0.8), FixedRun(5)),
    (Discrete(), FixedRun(2)),
    (Discrete([0, 0.5], [0.9, 0.1]), FixedRun(6)),
    (Discrete([0, 0.3, 1], [0.5, 0.4998, 0.0002]), FixedRun(2)),
    (Discrete([0.3], [1]), FixedRun(2)),
    (LogitNormal(), FixedRun(2)),
    (Uniform(0, 0.6), RandomRun(Constant(1))),
    (WeibullOdds(c=0.9), RandomRun(Poisson(1))),
    (LogitNormal(), RandomRun(Tail(0.5))),
    (Beta(1, 3), RandomRun(Mass(2))),
    (Beta(1, 6, 0.5), RandomRun(Table([0.7, 0, 0.3]))),
    (Uniform(0, 0.3), HeavyRun(0.7)),
]
ARM_BY_ARM = [
    (Uniform(), FixedRun(6)),
    (Beta(0.05, 0.05), FixedRun(200)),
    (Uniform(0, 0.01), FixedRun(301)),
    (Discrete([0, 0.5], [0.9, 0.1]), FixedRun(20)),
    (Uniform(), FixedRun(10**6)),
    (Uniform(), GrowingRun()),
    (Uniform(0, 0.1), GrowingRun()),
    (Discrete([0, 1], [0.99, 0.01]), GrowingRun()),
    (Beta(500, 500), GrowingRun()),
    (Uniform(0, 0.6), GrowingRun("sqrt")),
    (Uniform(), GrowingRun("linear", 2.5)),
    (Uniform(), HeavyRun(0.5)),
    (Discrete([0, 0.001], [0.5, 0.5]), HeavyRun(0.1)),
]
POOLED_BY_BLOCK = [
    (Uniform(0, 0.6), GrowingRun("log", 0.25)),
    (Beta(1, 3), GrowingRun("log", 0.4)),
    (Discrete([0, 0.3], [0.5, 0.5]), GrowingRun("sqrt", 1 / 32)),
    (Beta(0.5, 9, 0.8), GrowingRun("linear", 1 / 1024)),
]
# Bands of several N, and lone long limits, are pooled only farther out.
POOLED_LATE = [(Uniform(0, 0.03), RandomRun(Constant(2))), (Uniform(0, 0.002), FixedRun(300))]


def label(value):
    return getattr(value, "label", None)


def fast(prior, policy, checkpoints, replicates):
    dataset = simulate(prior, policy, checkpoints[-1], replicates, checkpoints=checkpoints)
    return Paths(*(dataset[name].values for name in Paths._fields))


def views(paths):
    """The totals, their increments, and combinations that show how they move together."""
    totals = [paths.successes, paths.arms]
    steps = [np.diff(total) for total in totals]
    echo = steps[0][:, 1:] - steps[0][:, :-1]
    sums = paths.successes + paths.arms, paths.successes - paths.arms
    # Rounding makes an atom's gap the same on both sides.
    gap = paths.arm_gap.round(12)
    return np.hstack([*totals, *steps, echo, *sums, gap, np.diff(gap), gap[:, 1:] * steps[0]]).T


def least_pvalue(first, second):
    return min(same_law_pvalue(a, b) for a, b in zip(views(first), views(second), strict=True))


def assert_same_law(prior, policy, checkpoints, replicates):
    ours, plain = (
        fast(prior, policy, checkpoints, 4 * replicates),
        pull_by_pull(prior, policy, checkpoints, replicates),
    )
    assert least_pvalue(ours, plain) > FALSE_ALARM
    # Pooling makes pseudo-regret a conditional mean, so only its expectation is the loop's.
    difference = ours.pseudo_regret.mean(axis=0) - plain.pseudo_regret.mean(axis=0)
    error = np.sqrt(ours.pseudo_regret.var(axis=0) / 4 + plain.pseudo_regret.var(axis=0)) / replicates**0.5
    assert (np.abs(difference) <= 5.4 * error + 1e-9).all()


@pytest.mark.parametrize("replicates", [1_500, pytest.param(30_000, marks=pytest.mark.heavy)])
@pytest.mark.parametrize(("prior", "policy"), POOLED + POOLED_BY_BLOCK + ARM_BY_ARM, ids=label)
def test_fast_sampler_has_the_law_of_the_plain_loop(prior, policy, replicates):
    assert_same_law(prior, policy, CHECKPOINTS, replicates)


@pytest.mark.parametrize("replicates", [400, pytest.param(8_000, marks=pytest.mark.heavy)])
@pytest.mark.parametrize(("prior", "policy"), POOLED_LATE, ids=label)
def test_long_run_limits_pool_to_the_same_law(prior, policy, replicates):
    plan = plan_for_law(prior, policy.run_rule(prior), 10**6)
    assert plan.first_run + plan.nodes["longest"].max() > 40
    assert_same_law(prior, policy, [1_000, 900_000, 1_000_000], replicates)


@pytest.mark.parametrize(("prior", "policy"), POOLED, ids=label)
def test_the_comparison_reaches_the_pooled_rounds(prior, policy):
    assert len(plan_for_law(prior, policy.run_rule(prior), CHECKPOINTS[-1]).nodes)


@pytest.mark.parametrize(("prior", "policy"), POOLED_BY_BLOCK, ids=label)
def test_the_comparison_reaches_several_pooled_blocks(prior, policy):
    schedule = policy.run_rule(prior)
    plan = plan_for_schedule(prior, schedule, CHECKPOINTS[-1])
    reached = schedule.at(fast(prior, policy, CHECKPOINTS, 100).arms[:, -1].max())
    assert np.count_nonzero(plan.pools["nodes"].any(axis=1) & (plan.bands[0] <= reached)) >= 2


@pytest.mark.parametrize("replicates", [300, pytest.param(5_000, marks=pytest.mark.heavy)])
def test_run_limits_that_share_a_band_pool_to_the_same_law(replicates):
    prior, policy = Uniform(0, 0.02), GrowingRun("linear", 1 / 1024)
    least, greatest = plan_for_schedule(prior, policy.run_rule(prior), 10**6).bands
    assert (least < greatest)[least < 36].any()
    assert_same_law(prior, policy, [1_000, 700_000, 1_000_000], replicates)


@pytest.mark.parametrize(
    ("prior", "policy", "wrong_prior", "wrong_policy"),
    [
        (Uniform(0, 0.6), FixedRun(3), Uniform(0, 0.602), FixedRun(3)),
        (Uniform(), FixedRun(2), Uniform(), FixedRun(3)),
        (Uniform(), GrowingRun(), Uniform(), HeavyRun()),
        (Uniform(0, 0.6), GrowingRun("log", 0.25), Uniform(0, 0.6), GrowingRun("log", 0.251)),
        (Beta(1, 3), RandomRun(Mass(2)), Beta(1, 3), RandomRun(Mass(1.7))),
    ],
    ids=label,
)
def test_the_comparison_rejects_a_nearby_law(prior, policy, wrong_prior, wrong_policy):
    ours = fast(prior, policy, CHECKPOINTS, 6_000)
    assert least_pvalue(ours, pull_by_pull(wrong_prior, wrong_policy, CHECKPOINTS, 1_500)) < FALSE_ALARM


def test_the_comparison_rejects_the_gap_of_a_fresh_arm():
    """The arm at a checkpoint is more likely one that stays long."""
    prior, policy = Uniform(0, 0.6), FixedRun(1)
    ours, plain = (
        fast(prior, policy, CHECKPOINTS[:5], 12_000),
        pull_by_pull(prior, policy, CHECKPOINTS[:5], 3_000),
    )
    fresh = np.random.default_rng(0).uniform(0, 0.6, ours.arm_gap.shape)
    assert least_pvalue(ours._replace(arm_gap=fresh), plain) < FALSE_ALARM < least_pvalue(ours, plain)
