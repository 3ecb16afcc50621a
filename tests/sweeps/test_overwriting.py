"""What another program saves over a store's results or labels is never shown, and a repair restores them."""

import itertools
import shutil

import numpy as np
import pytest
import xarray as xr
import zarr

from analysis import compare, open_sweep
from pipeline.policies import FixedRun
from pipeline.store import schema
from pipeline.store.chunks import DamagedStore
from pipeline.sweeps import open_store
from tests.sweeps.support import POLICIES, assert_same_cells, count_replicates, files, killed_at_write, run

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")
ARRAYS = [*(name for name in schema.VARIABLES if "/" not in name), "policy_k"]
ONE_OF_EACH_KIND = {"successes", "verdict", "c"}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    store = tmp_path_factory.mktemp("original") / "s.zarr"
    run(store=store, exact=True)
    return store


@pytest.fixture
def whole(original):
    """The dataset of a fresh copy at s.zarr."""
    return open_store(shutil.copytree(original, "s.zarr"), chunks=None).load()


def changed(values):
    if values.dtype.kind in "OT":
        return values + "!"
    return ~values if values.dtype == bool else np.nan_to_num(values) + 1


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=() if name in ONE_OF_EACH_KIND else pytest.mark.heavy) for name in ARRAYS],
)
def test_any_array_that_is_saved_over_is_named_and_restored(name, whole):
    with zarr.config.set(
        {"array.write_empty_chunks": True}
    ):  # a deleted chunk is lost, which is another test
        array = zarr.open_array(f"s.zarr/{name}", mode="r+")
        array[...] = changed(array[...])

    with pytest.raises(DamagedStore, match=f"saved other values over `{name}` in s.zarr.*repair=true"):
        open_sweep("s.zarr")
    run(exact=True, repair=True)  # which opens it again
    assert_same_cells(xr.open_zarr("s.zarr", chunks=None), whole)


@pytest.mark.parametrize(("name", "replicates"), [("expected_regret", 0), ("successes", 4 * 6)])
def test_a_plain_sweep_recomputes_what_arithmetic_saved_over_and_no_more(
    name, replicates, whole, monkeypatch
):
    np.log10(whole[name] + 1).to_zarr("s.zarr", mode="a")
    simulated = count_replicates(monkeypatch)

    assert_same_cells(run(exact=True), whole)
    assert len(simulated) == replicates


def test_one_cell_that_is_saved_over_is_neither_shown_nor_built_on(whole):
    zarr.open_array("s.zarr/arms", mode="r+")[1, 1, 0, 0] = 7

    with pytest.raises(DamagedStore, match="saved other values over `arms`"):
        open_store("s.zarr").arms.compute()
    assert run(exact=True, replicates=7).arms.isel(replicate=slice(6)).equals(whole.arms)


def test_an_earlier_state_of_the_store_cannot_be_saved_back_over_a_later_one():
    earlier = run(policies=POLICIES[:1], replicates=3).compute()
    run(policies=POLICIES[:1], replicates=3, exact=True)
    earlier.expected_regret.to_zarr("s.zarr", mode="a")

    with pytest.raises(DamagedStore):
        open_store("s.zarr").expected_regret.compute()


@pytest.mark.heavy
def test_the_whole_tree_can_be_saved_back(whole, monkeypatch):
    xr.open_datatree("s.zarr", engine="zarr").load().to_zarr("s.zarr", mode="a")
    simulated = count_replicates(monkeypatch)

    assert_same_cells(open_store("s.zarr"), whole)
    assert_same_cells(run(exact=True), whole)
    assert simulated == []


def backwards(array, dim):
    return array.isel({dim: slice(None, None, -1)})


@pytest.mark.parametrize(
    "dim", ["n", *(pytest.param(dim, marks=pytest.mark.heavy) for dim in schema.DIMS[:3])]
)
def test_an_array_saved_in_another_order_keeps_its_labels_and_mislabels_nothing(dim, whole, monkeypatch):
    earlier, mine = (whole.arms + 1).rename("earlier"), (whole.successes + whole.replicate).rename("mine")
    earlier.to_zarr("s.zarr", mode="a")
    run(exact=True)
    backwards(mine, dim).to_zarr("s.zarr", mode="a")
    chunks = {path: content for path, content in files("s.zarr/mine").items() if path.name != "zarr.json"}

    with pytest.raises(DamagedStore, match=f"saved other values over `{dim}`"):
        open_sweep("s.zarr")
    simulated = count_replicates(monkeypatch)
    run(exact=True, repair=True)

    assert simulated == []
    assert files("s.zarr/mine").items() >= chunks.items()
    for ds in (xr.open_zarr("s.zarr", chunks=None), open_store("s.zarr", chunks=None)):
        assert_same_cells(ds, whole)
        np.testing.assert_array_equal(ds.earlier, earlier)
        np.testing.assert_array_equal(ds.mine.sel({f"{dim}_saved": mine[dim].values}), mine)


def test_the_analyses_and_an_extension_work_beside_such_an_array(whole):
    backwards(whole.arms.rename("mine"), "policy").to_zarr("s.zarr", mode="a")
    ds = run(policies=[*POLICIES, FixedRun(1)], exact=True)

    assert compare(ds)["mean"].sel(policy=whole.policy).equals(compare(whole)["mean"])
    np.testing.assert_array_equal(ds.mine.sel(policy_saved=whole.policy.values), whole.arms)


def test_arrays_that_may_be_older_than_the_labels_get_none(whole):
    whole.arms.rename("first").to_zarr("s.zarr", mode="a")
    backwards(whole.arms.rename("second"), "n").to_zarr("s.zarr", mode="a")
    ds = run(exact=True)

    assert ds["first"].dims[-1] == ds.second.dims[-1] == "n_saved"
    assert "n_saved" not in ds.coords
    np.testing.assert_array_equal(ds.n_saved_last, whole.n[::-1])
    np.testing.assert_array_equal(ds["first"], whole.arms)


def test_a_whole_dataset_saved_in_another_order_is_recomputed(whole):
    backwards(whole, "policy").to_zarr("s.zarr", mode="a")

    with pytest.raises(DamagedStore, match=r"over `policy`, .* and \d+ more"):
        open_store("s.zarr")
    assert_same_cells(run(exact=True), whole)


@pytest.mark.heavy
def test_a_kill_at_any_write_of_a_repair_mislabels_nothing(whole):
    def assert_right(ds):
        assert ds.successes.equals(whole.successes)
        np.testing.assert_array_equal(ds.mine.sel({ds.mine.dims[-1]: whole.n.values}), whole.arms)

    backwards(whole.arms.rename("mine"), "n").to_zarr("s.zarr", mode="a")
    for number in itertools.count():
        store = shutil.copytree("s.zarr", f"{number}.zarr")
        if not killed_at_write(number, lambda: run(store=store, exact=True)):  # noqa: B023
            break
        if xr.open_zarr(store).n.equals(whole.n):
            assert_right(xr.open_zarr(store))
        assert_right(run(store=store, exact=True))
    assert number > 10
