import itertools
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pipeline import simulate
from pipeline.policies import FixedRun, HeavyRun
from pipeline.priors import Beta, Discrete, Uniform
from pipeline.sweeps import Request, open_store, run_requests, work
from tests.sweeps.support import (
    HORIZON,
    POLICIES,
    PRIORS,
    SAMPLES,
    Stoppable,
    assert_same_cells,
    assert_simulated,
    count_replicates,
    files,
    killed_at_write,
    run,
)

pytestmark = pytest.mark.usefixtures("small_blocks")


def test_the_same_sweep_computes_and_changes_nothing(monkeypatch):
    run(exact=True)
    before, simulated = files("s.zarr"), count_replicates(monkeypatch)
    run(exact=True)
    run(PRIORS[:1], replicates=2)

    assert simulated == []
    assert files("s.zarr") == before


def test_an_extension_computes_only_what_is_missing(monkeypatch):
    whole = run(store="whole.zarr", replicates=11, exact=True)
    simulated = count_replicates(monkeypatch)
    run(PRIORS[:1], POLICIES[1:], replicates=6, exact=True)
    extended = run(replicates=11, exact=True)

    assert len(simulated) == len(set(simulated)) == 4 * 11
    assert list(extended.policy.values) == ["growing_run", "fixed_run(k=2)"]
    assert_same_cells(extended, whole)


def test_cells_that_an_extension_leaves_out_say_so():
    run(PRIORS[:1], POLICIES[:1], replicates=3)
    ds = run(PRIORS[1:], POLICIES[1:], replicates=9).compute()

    assert ds.status.values.tolist() == [["done", "not_requested"], ["not_requested", "done"]]
    assert ds.replicates_done.values.tolist() == [[3, 0], [0, 9]]
    assert "fewer replicates" in ds.reason.values[0, 0]
    np.testing.assert_array_equal(ds.successes.count("replicate").isel(n=-1), ds.replicates_done)


def test_a_policy_that_stopped_early_is_taken_further(capsys, monkeypatch):
    def sweep_to(last_pull, priors=PRIORS, replicates=6):
        request = Request(priors, Stoppable(2, last_pull), HORIZON, replicates, exact=False, store="s.zarr")
        assert run_requests([request], {"name": "inline"}) == 0
        return open_store("s.zarr").compute()

    short = sweep_to(150)
    printed = capsys.readouterr().out
    assert f"{Stoppable(2).label} stops at 150 pulls" in printed
    assert "at 100 pulls" in printed
    assert (short.successes.notnull() == (short.n <= 150)).all()

    half = sweep_to(HORIZON, PRIORS[:1], replicates=2)
    assert half.policy_last_pull.item() == HORIZON
    assert list(half.status.values.ravel()) == ["not_requested", "done"]
    assert_simulated(half, PRIORS[:1], [Stoppable(2)])

    assert_simulated(sweep_to(HORIZON), PRIORS, [Stoppable(2)])
    simulated = count_replicates(monkeypatch)
    assert sweep_to(150).policy_last_pull.item() == HORIZON
    assert simulated == []

    wider = sweep_to(150, replicates=7)
    assert wider.policy_last_pull.item() == 150
    assert_simulated(wider, PRIORS, [Stoppable(2)])
    assert_simulated(sweep_to(HORIZON, replicates=7), PRIORS, [Stoppable(2)], 7)


def test_an_exact_only_sweep_does_not_claim_a_later_last_pull():
    run(PRIORS[:1], [Stoppable(2, 150)])
    ds = run(PRIORS[1:], [Stoppable(2)], replicates=0, exact=True).compute()

    assert ds.policy_last_pull.item() == 150
    assert (ds.status == "done").all()


def test_a_policy_can_stop_before_the_first_checkpoint():
    ds = run(policies=[Stoppable(2, 5)], checkpoints=[10]).compute()
    assert (ds.status == "done").all()
    assert ds.successes.isnull().all()


def test_a_slow_block_is_saved_as_it_goes(monkeypatch):
    monkeypatch.setattr(work, "LONGEST_PIECE_SECONDS", 0)
    simulated = count_replicates(monkeypatch)

    assert_simulated(run())
    assert len(simulated) == 4 * 6


_PRIORS = [Uniform(), Beta(1, 3), Discrete()]
_sweeps = st.tuples(
    st.lists(st.sampled_from(_PRIORS), min_size=1, max_size=3),
    st.lists(
        st.sampled_from([FixedRun(2), *(Stoppable(2, n) for n in (10, 100, HORIZON))]), min_size=1, max_size=2
    ),
    st.integers(0, 9),
)


def assert_truthful(ds):
    """Every number is the right one, and no done cell lacks one."""
    ds = ds.compute()
    models = {model.label: model for model in (*_PRIORS, FixedRun(2), Stoppable(2), *POLICIES, HeavyRun())}
    for prior, policy in itertools.product(ds.prior.values, ds.policy.values):
        cell = ds.sel(prior=prior, policy=policy)
        assert cell.c == models[prior].c
        done = cell.isel(replicate=slice(int(cell.replicates_done))).sel(n=slice(int(cell.policy_last_pull)))
        if cell.status == "done":
            assert all(done[name].notnull().all() for name in SAMPLES)
            assert cell.verdict != ""
        if not policy.startswith("stoppable"):
            right = simulate(models[prior], models[policy], HORIZON, ds.sizes["replicate"])
            for name in SAMPLES:
                assert ((cell[name].values == right[name].values) | cell[name].isnull().values).all()


@settings(
    max_examples=8, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
@given(st.lists(_sweeps, min_size=2, max_size=4))
def test_any_history_of_sweeps_leaves_each_request_met(history):
    store = tempfile.mkdtemp(dir=".")
    for priors, policies, replicates in history:
        policies = list({policy.label: policy for policy in policies}.values())
        ds = run(priors, policies, store=store, replicates=replicates, exact=not replicates).compute()
        asked = ds.sel(prior=[prior.label for prior in priors], policy=[policy.label for policy in policies])

        assert_truthful(ds)
        assert (asked.status == "done").all()
        assert (asked.replicates_done >= replicates).all()
        assert not replicates or (asked.policy_last_pull >= [p.last_pull(HORIZON) for p in policies]).all()


_STRIDES = [29, pytest.param(1, marks=pytest.mark.heavy)]


@pytest.mark.parametrize("stride", _STRIDES)
def test_a_kill_at_any_write_of_a_creation_is_recoverable(stride):
    whole = run(store="whole.zarr", exact=True).compute()
    for number in itertools.count(0, stride):
        store = f"{number}.zarr"
        if not killed_at_write(number, lambda: run(store=store, exact=True)):  # noqa: B023
            break
        if Path(store, "zarr.json").exists():
            assert_truthful(xr.open_zarr(store, chunks=None))
        assert_same_cells(run(store=store, exact=True), whole)
    assert number > 80


@pytest.mark.parametrize("stride", _STRIDES)
def test_a_kill_at_any_write_of_an_extension_is_recoverable(stride):
    """Half of the time, the next sweep extends the store in another way."""
    run(PRIORS[:1], POLICIES[:1], store="old.zarr", replicates=3, exact=True)
    others = ([PRIORS[0], Discrete()], [POLICIES[0], Stoppable(2)])
    grids = [(PRIORS, POLICIES), others]
    wholes = [run(*grid, store=f"whole{i}.zarr", exact=True).compute() for i, grid in enumerate(grids)]
    for number in itertools.count(0, stride):
        store = shutil.copytree("old.zarr", f"{number}.zarr")
        if not killed_at_write(number, lambda: run(store=store, exact=True)):  # noqa: B023
            break
        left = xr.open_zarr(store, chunks=None)
        assert_truthful(left)
        assert left.successes[0, 0, :3].notnull().all()
        assert_same_cells(run(*grids[number % 2], store=store, exact=True), wholes[number % 2])
        assert not Path(store, "bookkeeping/writers").exists()
    assert number > 80
