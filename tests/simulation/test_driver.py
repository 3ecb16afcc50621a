"""Stopping early: after some seconds, inside one slow replicate, and where there is no room for more arms."""

import numpy as np
import pytest

from pipeline import InputError, simulate
from pipeline.policies import CBT, AlphaRate, EmpiricalCBT, FixedRun, GrowingRun, Index
from pipeline.priors import Discrete, Uniform
from pipeline.simulation import OutOfRoom, TooSlow, checkpoint_grid, limits, sample_paths, samplers, watch
from pipeline.simulation.recall import empirical_cbt

FAR = 10**15
# Its threshold is c itself, so no arm is kept and the stays have a heavy tail. One replicate takes an hour.
CRITICAL = Uniform(0, 0.9), AlphaRate(0.1)


@pytest.mark.parametrize("policy", [FixedRun(2), CBT()])
def test_when_the_time_is_up_the_rows_so_far_are_returned(policy):
    cell = Uniform(), policy, checkpoint_grid(10**6, 1), 0, range(3, 9)
    np.testing.assert_array_equal(sample_paths(*cell, seconds=0), np.array(sample_paths(*cell))[:, :1])


@pytest.mark.parametrize(
    ("prior", "policy", "checkpoints"),
    [
        (*CRITICAL, 4),
        pytest.param(*CRITICAL, [FAR], marks=pytest.mark.heavy),
        pytest.param(
            Discrete([0, 0.5], [1, 1e-30]), GrowingRun("linear", 0.05), [FAR], marks=pytest.mark.heavy
        ),
    ],
)
def test_a_slow_replicate_is_cut_short_and_says_how_far_it_got(prior, policy, checkpoints):
    grid, steps = checkpoint_grid(FAR, checkpoints), []
    with pytest.raises(TooSlow) as raised:
        sample_paths(prior, policy, grid, 0, range(200), steps.append, patience=0.2)
    pulls, seconds = raised.value.pulls, raised.value.seconds

    assert 1 < pulls < FAR
    assert (np.diff(seconds) >= 0).all()
    assert (seconds[grid > pulls] >= 0.2).all()
    assert min(steps) > 0
    assert sum(steps) == pytest.approx(pulls / FAR)


@pytest.mark.parametrize(
    ("power", "most", "assumed"),
    [(1, 1, 1), (0.7, 1, 0.7), (0.5, 1, 0.5), (0.2, 1, 0.5), (2, 1, 1), (1.5, 2, 1.5)],
)
def test_a_cost_is_extended_by_the_power_that_it_followed(power, most, assumed):
    watcher, before = watch.Watch(lambda _: None, np.inf), 0.0
    for seconds in np.geomspace(1, 100, 201):
        watcher.gauge[0] = 1e3 * seconds ** (1 / power)
        watcher.look(seconds - before)
        before = seconds
    reached = watcher.gauge[0]

    expected = [100 * 0.5**power, 100, 100 * 1e3**assumed]
    found = watcher.too_slow(reached * np.array([0.5, 1, 1e3]), most)
    np.testing.assert_allclose(found.seconds, expected, 1e-3)


@pytest.mark.heavy
def test_the_cost_of_scoring_ever_more_arms_at_every_pull_outgrows_the_pulls():
    def bonus(successes, failures, time):
        return (successes + time**0.5) / (successes + failures)

    def always(time, arms, total_successes):
        return np.inf

    with pytest.raises(TooSlow) as raised:
        sample_paths(Uniform(), Index(bonus, always), np.array([10**6, 10**7]), 0, range(1), patience=2)
    assert raised.value.seconds[1] > 11 * raised.value.seconds[0]


@pytest.fixture
def little_room(monkeypatch):
    def leave_room_for(arms):
        samplers._kept_samplers.cache_clear()
        for module in (empirical_cbt, limits):
            monkeypatch.setattr(module, "MAX_OPEN_ARMS", arms)

    yield leave_room_for
    samplers._kept_samplers.cache_clear()


@pytest.mark.parametrize("policy", [EmpiricalCBT(), EmpiricalCBT(tuned_for=4_000)])
def test_a_policy_that_runs_out_of_room_keeps_its_earlier_checkpoints(policy, little_room):
    cell = Uniform(0, 0.61), policy, checkpoint_grid(4_000, 30), 0, range(20)
    whole = np.array(sample_paths(*cell))
    fits = np.logical_and.accumulate(whole[1] <= 200, axis=1).sum(axis=1)
    little_room(200)
    with pytest.raises(OutOfRoom, match=f"max_horizon={cell[2][fits.min() - 1]} are kept") as raised:
        sample_paths(*cell)
    with pytest.warns(RuntimeWarning, match="201 or more arms in memory"):
        shown = simulate(*cell[:2], 4_000, 20, checkpoints=30)

    assert fits[0] > fits.min() == raised.value.reach
    whole[:, :, fits.min() :] = np.nan
    np.testing.assert_array_equal(raised.value.paths, whole)
    np.testing.assert_array_equal(shown.successes, whole[0])


def test_with_no_room_for_the_first_checkpoint_there_is_nothing_to_keep(little_room):
    little_room(200)
    with pytest.raises(InputError, match="arms in memory"):
        simulate(Uniform(0, 0.61), EmpiricalCBT(), 40_000, 3, checkpoints=[40_000])
