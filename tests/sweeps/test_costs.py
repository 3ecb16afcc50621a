"""Tasks, the time left and the budget follow the measured costs, however wrong the guesses are."""

import re
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import dask.system
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba.core.compiler_lock import global_compiler_lock

from pipeline import InputError, exact
from pipeline.clusters import local
from pipeline.policies import AlphaRate, FixedRun, GrowingRun, Thompson
from pipeline.priors import Beta, Uniform
from pipeline.simulation import OutOfRoom, TooSlow, sample_paths
from pipeline.store.lease import sole_writer
from pipeline.sweeps import Request, SweepFailed, budget, costs, dispatch, open_store, plan, work
from pipeline.sweeps.display import plan_text
from pipeline.sweeps.pieces import Rows, RowsDone, TheoryDone
from pipeline.sweeps.schedule import Schedule
from pipeline.sweeps.writer import Writer
from tests.sweeps.support import (
    HORIZON,
    POLICIES,
    PRIORS,
    Stoppable,
    assert_simulated,
    count_replicates,
    run,
)


@contextmanager
def scheduled(priors, policies, replicates, guess):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(costs, "seconds_per_replicate", lambda prior, policy, grid: guess(policy))
        request = Request(priors, policies, 1000, replicates, store="s.zarr", exact=False, optimum=False)
        (planned,) = plan.make_plans([request], dry_run=True)
    with sole_writer(planned.location) as lease:
        writer = Writer(planned, lease)
        writer.record = lambda outcome: None
        yield Schedule(writer)


def play(schedule, true_cost):
    """Yield each task's rows, its true seconds, and the forecast before it."""
    request = schedule.backlog.request
    while pieces := schedule.take(5):
        forecast, taken = budget.total_seconds([schedule.backlog]), 0.0
        for piece in pieces:
            seconds, outcome = 1e-3, TheoryDone(piece, {})
            if isinstance(piece, Rows):
                cell = request.priors[piece.cell.prior], request.policies[piece.cell.policy]
                seconds += (piece.stop - piece.start) * true_cost(*cell)
                outcome = RowsDone(piece, (piece.stop, 1), {})
            schedule.record(outcome, seconds)
            taken += seconds
        schedule.read_costs()
        yield [piece for piece in pieces if isinstance(piece, Rows)], taken, forecast


def forecast_errors(tasks):
    """Return forecast ÷ truth, from a fifth of the way through to four fifths."""
    _, taken, forecasts = map(list, zip(*tasks, strict=True))
    left = np.cumsum(taken[::-1])[::-1]
    return (forecasts / left)[(left < 0.8 * left[0]) & (left > 0.2 * left[0])]


def test_slow_cells_are_split_and_quick_ones_are_batched():
    policies = [FixedRun(k) for k in range(1, 41)]

    def cost(policy):
        return 1 if policy.k == 30 else 1e-4

    with scheduled(Uniform(), policies, 100, cost) as schedule:
        tasks = [rows for rows, _, _ in play(schedule, lambda _, policy: cost(policy)) if rows]
    ks = [{policies[piece.cell.policy].k for piece in task} for task in tasks]

    assert sum(30 in task for task in ks) >= 15
    assert max(map(len, ks)) >= 20
    assert sum(piece.stop - piece.start for task in tasks for piece in task) == 40 * 100


@pytest.mark.parametrize("wrong_by", [80, 1 / 80])
def test_one_policy_s_wrong_guess_spoils_neither_tasks_nor_the_time_left(wrong_by):
    """A guess weighs as one cell, so after 120 of them one that is 80 times too high adds a third."""
    priors, policies = [Beta(1, b) for b in range(1, 301)], [FixedRun(2), GrowingRun()]
    with scheduled(priors, policies, 50, lambda p: 0.01 / (wrong_by if p == policies[1] else 1)) as schedule:
        tasks = list(play(schedule, lambda prior, policy: 0.01))

    assert forecast_errors(tasks) == pytest.approx(1, abs=0.4)
    assert 3 <= np.median([taken for _, taken, _ in tasks]) <= 5.5


def test_the_time_left_sees_a_cost_that_grows_along_the_grid():
    """In the grid's own order, the forecast would be a tenth of the truth."""
    priors = [Beta(1, b) for b in range(1, 1001)]
    with scheduled(priors, FixedRun(2), 10, lambda policy: 0.01) as schedule:
        errors = forecast_errors(play(schedule, lambda prior, policy: 1e-7 * prior.b**2))

    assert 0.4 < errors.min() <= errors.max() < 2.5


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.floats(1e-6, 2), min_size=1, max_size=5), st.integers(1, 300), st.floats(0.01, 100))
def test_every_replicate_is_handed_out_once_and_then_nothing_is_left(guesses, replicates, wrong_by):
    policies = [FixedRun(k + 1) for k in range(len(guesses))]
    with scheduled([Uniform(), Beta(1, 2)], policies, replicates, lambda p: guesses[p.k - 1]) as schedule:
        tasks = list(play(schedule, lambda prior, policy: wrong_by * guesses[policy.k - 1]))
    pieces = [piece for rows, _, _ in tasks for piece in rows]

    assert len({piece.block for piece in pieces}) == len(pieces)
    assert sum(piece.stop - piece.start for piece in pieces) == 2 * len(guesses) * replicates
    assert budget.total_seconds([schedule.backlog]) == 0


def test_compiling_is_no_cost_and_starts_no_worker(monkeypatch):
    """Each cell seems to compile for 1,000 s, by a clock that otherwise stands still."""
    now = [0.0]

    def compiling(*given, **limits):
        with global_compiler_lock:
            now[0] += 1000
        return sample_paths(*given, **limits)

    run(store="warm.zarr")
    monkeypatch.setattr(costs, "time", type("Clock", (), {"perf_counter": lambda: now[0]}))
    monkeypatch.setattr("numba.core.event.timer", lambda: now[0])
    monkeypatch.setattr(work, "sample_paths", compiling)
    monkeypatch.setattr(dispatch, "LONGEST_TASK_SECONDS", 0)
    monkeypatch.setattr(dask.system, "CPU_COUNT", 2)
    monkeypatch.setattr(local.Local, "_start_workers", lambda *_: pytest.fail("workers were started"))
    run(cluster="local")

    assert now[0] == 4000


def taking(seconds_a_pull, policy_class=Stoppable):
    """Return a `sample_paths` by which this class of policy needs so long, and may be cut short."""

    def sample(prior, policy, grid, *rest, patience, **limits):
        seconds = np.where(grid <= policy.last_pull(grid[-1]), seconds_a_pull * grid, np.nan)
        if type(policy) is policy_class and np.nanmax(seconds) > patience:
            raise TooSlow(patience / seconds_a_pull, seconds)
        return sample_paths(prior, policy, grid, *rest, **limits)

    return sample


@pytest.mark.parametrize("cluster", ["inline", "local", "slurm", "pbs", "sge", "lsf"])
def test_a_sweep_that_measures_over_budget_is_refused_with_a_stop_that_fits(cluster, monkeypatch):
    """At 1 µs a pull, 200 replicates need 55,556 hours to 1e12, 556 to 1e10, and 55.6 to 1e9."""
    monkeypatch.setattr(budget, "sample_paths", taking(1e-6))
    with pytest.raises(
        InputError, match=r"55,556 CPU hours.*stoppable.*max_horizon=1e9, which needs 55\.6 h"
    ):
        run(
            Uniform(),
            [FixedRun(1), Stoppable(2)],
            horizon=10**12,
            replicates=200,
            cluster=cluster,
            max_cpu_hours=1000,
        )
    assert not list(Path().iterdir())

    (planned,) = plan.make_plans([Request(Uniform(), Stoppable(2, 10**9), 10**12, store="s.zarr")])
    assert planned.seconds / 3600 == pytest.approx(55.6, abs=0.1)
    assert planned.block_rows == 1
    assert "use policy.max_horizon=1e7, which needs 33 min" in plan_text(planned)


@pytest.mark.parametrize(
    ("cluster", "cores", "hours"),
    [
        ("inline", 8, 12),
        ("local", 8, 96),
        ({"name": "local", "workers": 2}, 8, 24),
        ({"name": "local", "workers": 20}, 8, 96),
        ("local", 128, 1000),
        ("slurm", 8, 1000),
    ],
)
def test_the_default_budget_follows_the_cluster(cluster, cores, hours, monkeypatch):
    monkeypatch.setattr(budget, "sample_paths", taking(1e-6))
    monkeypatch.setattr(dask.system, "CPU_COUNT", cores)
    with pytest.raises(InputError, match=rf"the budget is {hours}\..*max_horizon=.*raise max_cpu_hours"):
        run(Uniform(), Stoppable(2), horizon=10**12, cluster=cluster)


def test_a_policy_that_cannot_stop_early_is_given_a_horizon(monkeypatch):
    monkeypatch.setattr(budget, "sample_paths", taking(1e-6, FixedRun))
    with pytest.raises(InputError, match="Use horizon=1e9,"):
        run(Uniform(), FixedRun(1), horizon=10**12, replicates=200, max_cpu_hours=1000)


def test_stores_that_differ_in_their_seeds_share_one_measurement(monkeypatch):
    monkeypatch.setattr(budget, "sample_paths", taking(1e-6))
    monkeypatch.setattr(budget, "_LONGEST_SECONDS", 0)
    with pytest.raises(InputError, match="5,556 CPU hours"):
        plan.make_plans([Request(Uniform(), Stoppable(2), 10**9, seed=seed) for seed in range(100)])


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_guess_alone_refuses_nothing(dry_run, monkeypatch):
    monkeypatch.setattr(costs, "seconds_per_replicate", lambda *_: 1e9)
    (planned,) = plan.make_plans([Request(Uniform(), FixedRun(2), 10**6)], dry_run=dry_run)

    assert planned.seconds < 1000


def test_a_slow_cell_that_the_sample_missed_stops_the_sweep(monkeypatch):
    monkeypatch.setattr(work, "sample_paths", taking(1e4))
    monkeypatch.setattr("pipeline.sweeps.dispatch._SHARE_OF_TIME_FORECASTING", 1e-9)  # no routine forecast
    with pytest.raises(SweepFailed, match=r"(?s)16,667 CPU hours.*max_horizon=10,.*finished is saved"):
        run(PRIORS[0], [*POLICIES, Stoppable(2)], max_cpu_hours=1000)

    assert open_store("s.zarr").status.sel(policy=Stoppable(2).label) == "pending"


def test_a_slow_cell_within_budget_finishes_and_progress_never_falls(monkeypatch, small_blocks):
    shares, slow = [], taking(10.0)

    def late_surprise(prior, policy, grid, seed, replicates, **limits):
        time.sleep(0.01)
        return (slow if replicates[0] else sample_paths)(prior, policy, grid, seed, replicates, **limits)

    monkeypatch.setattr(work, "sample_paths", late_surprise)
    monkeypatch.setattr(dispatch, "LONGEST_TASK_SECONDS", 0)
    monkeypatch.setattr(dispatch, "_SHARE_OF_TIME_FORECASTING", np.inf)
    monkeypatch.setattr(dispatch.Display, "show", lambda _, share, *rest: shares.append(share))
    policies = [*POLICIES, Stoppable(2)]
    assert_simulated(run(PRIORS, policies, max_cpu_hours=1000), PRIORS, policies)

    assert shares == sorted(shares)
    assert len(set(shares)) > 5


def test_work_that_never_returns_is_stopped_at_the_budget(monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(exact, "exact_curves", lambda *_: released.wait())
    monkeypatch.setattr(dispatch, "_SECONDS_TO_START", 0)
    try:
        with pytest.raises(SweepFailed, match=r"CPU hours, and the budget is 0\.0001"):
            run(replicates=0, exact=True, max_cpu_hours=1e-4)
    finally:
        released.set()


def test_a_policy_that_runs_out_of_room_keeps_its_earlier_checkpoints(monkeypatch, small_blocks):
    """Replicate 1 has room up to 100 pulls, and the others up to 316. Each is done in a call of its own."""

    def cramped(prior, policy, grid, seed, replicates, **limits):
        paths = sample_paths(prior, policy, grid, seed, replicates[:1])
        raise OutOfRoom("No room.").keeping(paths, grid[grid <= (100 if replicates[0] == 1 else 316)])

    with monkeypatch.context() as patch:
        patch.setattr(work, "sample_paths", cramped)
        with pytest.raises(SweepFailed, match=r"1 cell failed(?s:.*)max_horizon=100 "):
            run(PRIORS[0], Stoppable(2))
    stored = open_store("s.zarr").compute().squeeze()
    expected = sample_paths(PRIORS[0], Stoppable(2), stored.n.values, 0, range(6)).successes

    assert stored.status == "failed"
    np.testing.assert_array_equal(stored.successes.sel(n=slice(100)), expected[:, stored.n <= 100])
    assert stored.successes.sel(n=HORIZON).isnull().all()
    simulated = count_replicates(monkeypatch)
    assert run(PRIORS[0], Stoppable(2, 100)).status == "done"
    assert simulated == []
    assert_simulated(run(PRIORS[0], Stoppable(2)), PRIORS[:1], [Stoppable(2)])


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("prior", "policy", "horizon"),
    [
        (Uniform(0, 0.9), AlphaRate, 10**15),
        (Uniform(), Thompson, 10**12),
    ],
    ids=["alpha_rate", "thompson"],
)
def test_a_real_slow_cell_is_refused_and_then_fits_at_the_stop_that_was_named(prior, policy, horizon):
    options = {"replicates": 10**5, "exact": False, "optimum": False, "max_cpu_hours": 10}
    with pytest.raises(InputError, match="CPU hours") as refusal:
        plan.make_plans([Request(prior, policy(), horizon, **options)])
    stop = float(re.search(r"max_horizon=(\w+)", str(refusal.value))[1])

    # Loosely, as the machine's load may change between the two measurements.
    options["max_cpu_hours"] *= 5
    assert plan.make_plans([Request(prior, policy(max_horizon=stop), horizon, **options)])
