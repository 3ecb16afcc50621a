"""Tasks and the time left follow the measured pace, however wrong the plan's estimates are."""

import time
from collections import defaultdict
from contextlib import contextmanager

import dask.system
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.clusters import local
from pipeline.console import progress
from pipeline.policies import FixedRun, GrowingRun
from pipeline.priors import Beta, Uniform
from pipeline.store.lease import sole_writer
from pipeline.sweeps import Request, dispatch, pace, plan, work
from pipeline.sweeps.pieces import Rows
from pipeline.sweeps.schedule import Schedule
from pipeline.sweeps.writer import Writer
from tests.sweeps.support import assert_simulated, run, wait_for


@contextmanager
def scheduled(priors, policies, replicates, estimate):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(plan, "seconds_per_replicate", lambda prior, policy, grid: estimate(policy))
        request = Request(priors, policies, 1000, replicates, store="s.zarr", exact=False)
        (planned,) = plan.make_plans([request])
    with sole_writer(planned.location) as lease:
        yield Schedule(Writer(planned, lease), defaultdict(pace.Tally))


def play(schedule, true_cost):
    """Yield each task's rows, its true seconds, and the forecast before it, if that rests on measurements."""
    request = schedule.writer.plan.request
    while pieces := schedule.take(5):
        left = schedule.pace.forecast()
        forecast = np.nan if left.guessed else left.measured
        rows, taken = [piece for piece in pieces if isinstance(piece, Rows)], 0.0
        for piece in pieces:
            seconds = 1e-3
            if isinstance(piece, Rows):
                cell = request.priors[piece.cell.prior], request.policies[piece.cell.policy]
                seconds += (piece.stop - piece.start) * true_cost(*cell)
            schedule.pace.record(piece, piece.seconds, seconds)
            taken += seconds
        yield rows, taken, forecast


def forecast_errors(tasks):
    """Return forecast ÷ truth, from a tenth of the way through to nine tenths."""
    _, taken, forecasts = map(list, zip(*tasks, strict=True))
    left = np.cumsum(taken[::-1])[::-1]
    return (forecasts / left)[(left < 0.9 * left[0]) & (left > 0.1 * left[0])]


def test_slow_cells_are_split_and_quick_ones_are_batched():
    policies = [FixedRun(k) for k in range(1, 41)]

    def cost(policy):
        return 1 if policy.k == 30 else 1e-4

    with scheduled(Uniform(), policies, 100, cost) as schedule:
        tasks = [rows for rows, _, _ in play(schedule, lambda _, policy: cost(policy)) if rows]
    ks = [{policies[piece.cell.policy].k for piece in task} for task in tasks]

    assert 30 in set().union(*ks[:3])
    assert sum(30 in task for task in ks) >= 15
    assert max(map(len, ks)) >= 20
    assert sum(piece.stop - piece.start for task in tasks for piece in task) == 40 * 100


@pytest.mark.parametrize("wrong_by", [80, 1 / 80])
def test_one_policy_s_wrong_estimate_spoils_neither_tasks_nor_the_time_left(wrong_by):
    priors, policies = [Beta(1, b) for b in range(1, 301)], [FixedRun(2), GrowingRun()]
    with scheduled(priors, policies, 50, lambda p: 0.01 / (wrong_by if p == policies[1] else 1)) as schedule:
        tasks = list(play(schedule, lambda prior, policy: 0.01))

    assert forecast_errors(tasks) == pytest.approx(1, abs=0.1)
    assert 4 <= np.median([taken for _, taken, _ in tasks]) <= 5.5


def test_the_time_left_sees_a_cost_that_grows_along_the_grid():
    """In the grid's own order, the forecast would be a tenth of the truth."""
    priors = [Beta(1, b) for b in range(1, 1001)]
    with scheduled(priors, FixedRun(2), 10, lambda policy: 0.01) as schedule:
        errors = forecast_errors(play(schedule, lambda prior, policy: 1e-7 * prior.b**2))

    assert 0.5 < errors.min() <= errors.max() < 2


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.floats(1e-6, 2), min_size=1, max_size=5), st.integers(1, 300), st.floats(0.01, 100))
def test_every_replicate_is_handed_out_once_and_then_nothing_is_left(costs, replicates, wrong_by):
    policies = [FixedRun(k + 1) for k in range(len(costs))]
    with scheduled([Uniform(), Beta(1, 2)], policies, replicates, lambda p: costs[p.k - 1]) as schedule:
        tasks = list(play(schedule, lambda prior, policy: wrong_by * costs[policy.k - 1]))
    pieces = [piece for rows, _, _ in tasks for piece in rows]

    assert len({piece.block for piece in pieces}) == len(pieces)
    assert sum(piece.stop - piece.start for piece in pieces) == 2 * len(costs) * replicates
    assert sum(schedule.pace.forecast()) == pytest.approx(0, abs=1e-3)


def test_compiling_is_not_pace_and_starts_no_worker(monkeypatch):
    """Each cell seems to compile for 1,000 s. The first also takes its time over imports."""
    run(store="warm.zarr")
    skipped, monotonic, sample_paths, seen = [0.0], time.monotonic, work.sample_paths, set()

    def compiling(prior, policy, *rest):
        with progress.warming_up():
            skipped[0] += 1000 * ((prior, policy) not in seen)
        skipped[0] += 0.9 * (not seen)
        seen.add((prior, policy))
        return sample_paths(prior, policy, *rest)

    forecasts = []
    monkeypatch.setattr(time, "monotonic", lambda: monotonic() + skipped[0])
    monkeypatch.setattr(progress, "_clock", progress._Clock())
    monkeypatch.setattr(work, "sample_paths", compiling)
    monkeypatch.setattr(dask.system, "CPU_COUNT", 2)
    monkeypatch.setattr(local.Local, "_start_workers", lambda *_: pytest.fail("workers were started"))
    monkeypatch.setattr(dispatch.Display, "show", lambda _, share, left, note: forecasts.append(left or 0))
    assert_simulated(run(cluster="local"))

    assert len(seen) == 4
    assert max(forecasts) < 60


def test_a_sweep_is_not_nearly_done_while_a_policy_is_untimed(monkeypatch):
    """The last policy is estimated to take no time, and takes nearly all of it."""
    shares, sample_paths = [], work.sample_paths

    def slow(prior, policy, *rest):
        if policy.name == "growing_run" and not shares:
            shares.append(0)
            wait_for(lambda: len(shares) > 3)
            shares.append(None)
        return sample_paths(prior, policy, *rest)

    def estimate(prior, policy, grid):
        return 1e-9 if policy.name == "growing_run" else 1e-3

    monkeypatch.setattr(plan, "seconds_per_replicate", estimate)
    monkeypatch.setattr(work, "sample_paths", slow)
    monkeypatch.setattr(dispatch, "_POLL_SECONDS", 0.01)
    monkeypatch.setattr(dispatch.Display, "show", lambda _, share, *rest: shares and shares.append(share))
    run(Uniform())

    assert max(shares[: shares.index(None)]) < 0.8
