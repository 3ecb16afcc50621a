"""Ordinary xarray works on a store, and a store survives ordinary xarray."""

from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

from analysis import compare, in_natural_order, open_sweep
from pipeline import InputError
from pipeline.policies import FixedRun, GrowingRun
from pipeline.priors import Beta
from pipeline.sweeps import open_store
from tests.sweeps.support import (
    HORIZON,
    POLICIES,
    PRIORS,
    assert_same_cells,
    assert_simulated,
    count_replicates,
    run,
)

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
BETAS = [Beta(1, b) for b in (1, 2, 3)]
MORE_POLICIES = [*POLICIES, FixedRun(1)]


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    first, second = (tmp_path_factory.mktemp("stores") / "s.zarr" for _ in range(2))
    run(BETAS, [FixedRun(1), FixedRun(4), GrowingRun()], store=first)
    run(PRIORS, [FixedRun(4), FixedRun(5)], store=second)
    return first, second


@pytest.fixture(params=[xr.open_zarr, pytest.param(open_sweep, marks=pytest.mark.heavy)])
def opened(request, stores):
    return [request.param(store) for store in stores]


def test_masking_and_reindexing_keep_the_parameters(opened):
    ds, _ = opened
    masked = ds.where((ds.policy_k > 1).compute(), drop=True).compute()
    wider = ds.reindex(policy=["fixed_run(k=4)", "another"]).compute()

    assert masked.policy_k.values.tolist() == [4]
    assert masked.policy_name.values.tolist() == ["fixed_run"]
    assert (masked.status == "done").all()
    np.testing.assert_array_equal(wider.policy_k, [4, np.nan])
    assert wider.verdict.isnull().all("prior").values.tolist() == [False, True]


def test_idxmin_names_a_policy(opened):
    ds, _ = opened
    failures = HORIZON - ds.successes.sel(n=HORIZON).mean("replicate")
    best = failures.idxmin("policy").compute()

    assert best.values.tolist() == ds.policy.values[failures.values.argmin(axis=1)].tolist()
    assert best.prior_b.values.tolist() == [1, 2, 3]


def test_two_sweeps_merge(opened):
    merged = xr.merge(opened, join="outer", compat="no_conflicts").compute()
    combined = opened[0].combine_first(opened[1]).compute()
    # combine_first drops any coordinate that either side has to pad, unless it is a variable for the while.
    with_parameters = opened[0].reset_coords().combine_first(opened[1].reset_coords()).compute()

    np.testing.assert_array_equal(merged.coords["policy_k"], [1, 4, 5, np.nan])
    np.testing.assert_array_equal(merged.coords["prior_b"], [1, 2, 3, np.nan])
    np.testing.assert_array_equal(with_parameters.policy_k, merged.policy_k)
    for ds in (merged, combined):
        assert_simulated(ds.assign_attrs(horizon=HORIZON), BETAS, [FixedRun(1), GrowingRun()])
        assert_simulated(ds.assign_attrs(horizon=HORIZON), PRIORS, [FixedRun(4), FixedRun(5)])
    merged.drop_encoding().to_zarr("merged.zarr")
    assert open_sweep("merged.zarr").successes.equals(merged.successes)


def test_a_heat_map_of_k_by_b_leaves_out_the_policies_without_k(opened):
    ds, _ = opened
    with_k = ds.where(ds.policy_k.notnull().compute(), drop=True)
    table = with_k.successes.sel(n=HORIZON).mean("replicate").compute()
    mesh = table.swap_dims(prior="prior_b", policy="policy_k").plot(ax=Figure().subplots())

    np.testing.assert_array_equal(mesh.get_array(), ds.successes[:, :2, :, -1].mean("replicate"))


@pytest.mark.filterwarnings("error::xarray.SerializationWarning")
def test_netcdf_keeps_counts_past_32_bits():
    ds = run(PRIORS[:1], horizon=10**15, replicates=2, checkpoints=1, seed=2**64 - 1)
    ds.to_netcdf("s.nc")

    with xr.open_dataset("s.nc") as back:
        xr.testing.assert_equal(back, ds.compute())
        assert (back.n.values[-1], back.seed) == (10**15, 2**64 - 1)


def test_a_sweeps_result_selects_by_parameter_with_no_compute():
    ds = run(PRIORS[:1], [FixedRun(1), FixedRun(4)])

    assert ds.successes.where(ds.policy_k == 4, drop=True).policy.values.tolist() == ["fixed_run(k=4)"]


def means(ds):
    return ds.successes.mean("replicate").rename("mine")


SAVES = {
    "array": lambda ds, store: means(ds).to_zarr(store, mode="a"),
    "unconsolidated": lambda ds, store: means(ds).to_zarr(store, mode="a", consolidated=False),
    "dataset": lambda ds, store: (
        ds.assign(mine=means(ds)).assign_attrs(note="!").load().to_zarr(store, mode="a")
    ),
    "subgroup": lambda ds, store: ds.assign(mine=means(ds)).to_zarr(store, group="notes/first", mode="a"),
}


@pytest.mark.parametrize(
    "how", ["array", "dataset", "subgroup", pytest.param("unconsolidated", marks=pytest.mark.heavy)]
)
def test_a_store_survives_a_save_and_keeps_it(how, monkeypatch):
    ds = run(replicates=1, exact=True)
    whole, mine = ds.compute(), means(ds).compute()
    SAVES[how](ds, "s.zarr")

    def assert_kept():
        for opener in (xr.open_zarr, open_store):
            kept = opener("s.zarr", group="notes/first" if how == "subgroup" else None)
            np.testing.assert_array_equal(kept.mine.sel(policy=mine.policy), mine)
            assert kept.attrs.get("note") == ("!" if how == "dataset" else None)

    opened = open_sweep("s.zarr").compute()
    assert_same_cells(opened, whole)
    assert opened.attrs.items() >= whole.attrs.items()
    simulated = count_replicates(monkeypatch)
    assert_same_cells(run(replicates=1, exact=True, max_cpu_hours=1e-12), whole)
    assert_kept()
    run(replicates=1, exact=True, repair=True, max_cpu_hours=1e-12)
    assert simulated == []

    if how != "dataset":  # whose attribute is in the root alone
        Path("s.zarr/zarr.json").write_bytes(b"")
    assert_simulated(run(policies=MORE_POLICIES, exact=True), policies=MORE_POLICIES)
    assert_kept()
    assert how == "subgroup" or xr.open_zarr("s.zarr").mine.sel(policy="fixed_run(k=1)").isnull().all()


@pytest.mark.parametrize(
    "saved", [lambda ds: ds, lambda ds: compare(ds)[["mean"]]], ids=["whole", "analysis"]
)
def test_an_extended_store_can_be_saved_back_into_itself(saved, monkeypatch):
    run()
    whole = run(policies=MORE_POLICIES).compute()
    ds = open_sweep("s.zarr")
    assert ds.policy.values.tolist() != in_natural_order(ds).policy.values.tolist()
    saved(ds).drop_vars("n").assign(mine=ds.replicates_done).to_zarr("s.zarr", mode="a")

    np.testing.assert_array_equal(xr.open_zarr("s.zarr").policy, whole.policy)
    simulated = count_replicates(monkeypatch)
    assert_same_cells(run(policies=MORE_POLICIES), whole)
    assert simulated == []


def test_a_sweep_never_takes_the_name_of_a_user_s_array():
    ds = run(policies=GrowingRun())
    means(ds).rename("policy_k").to_zarr("s.zarr", mode="a")

    with pytest.raises(InputError, match="your own `policy_k`"):
        run()
    np.testing.assert_array_equal(open_store("s.zarr").policy_k, means(ds))
