import pickle
import shutil

import dask
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import analysis
from analysis import direct
from pipeline.store import schema
from pipeline.store.chunks import Chunked, DamagedStore
from pipeline.store.location import Location

SHAPE, CHUNK = (2, 3, 11, 7), (1, 1, 4, 3)


def along(size):
    position = st.integers(0, size - 1)
    slices = st.slices(size).filter(lambda chosen: range(size)[chosen])
    return position | slices | st.lists(position, min_size=1, max_size=5)


@pytest.fixture(scope="module")
def chunked(tmp_path_factory):
    """Values in many chunks with ragged ends, and their direct reader."""
    location, array = Location(tmp_path_factory.mktemp("chunks")), Chunked(schema.SAMPLES[0], SHAPE, CHUNK)
    values = xr.Variable(array.variable.dims, np.random.default_rng(0).random(SHAPE))
    location.make_folder(array.variable.name)
    for index in array.indices():
        location.write(array.key(index), array.encode(values.values[array.region(index)]))
    return values, direct.lazy_variable(location, array, None)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(key=st.tuples(*map(along, SHAPE)), threaded_values=st.sampled_from([1, 100]))
def test_any_selection_reads_what_was_written(chunked, key, threaded_values):
    values, reader = chunked
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(direct, "_THREADED_VALUES", threaded_values)
        np.testing.assert_array_equal(reader[key].values, values[key].values, strict=True)


def test_a_store_as_opened_is_analysed_without_dask_and_gives_the_same_results(store):
    def refuse(*_, **__):
        raise AssertionError("Dask was used")

    ds = analysis.open_sweep(store)
    with dask.config.set(scheduler=refuse):
        found = analysis.compare(ds, source="replicates"), analysis.check_simulation(ds)

    through_dask = ds.drop_encoding()
    xr.testing.assert_allclose(found[0], analysis.compare(through_dask, source="replicates"), rtol=1e-12)
    xr.testing.assert_equal(found[1]["outcome"], analysis.check_simulation(through_dask)["outcome"])
    xr.testing.assert_equal(found[0], analysis.compare(pickle.loads(pickle.dumps(ds)), source="replicates"))


def test_changed_values_are_never_read_from_the_store(store):
    ds = analysis.open_sweep(store)
    mean = analysis.compare(ds, source="replicates")["mean"]

    reversed_ = analysis.compare(ds.isel(policy=slice(None, None, -1)), source="replicates")["mean"]
    xr.testing.assert_allclose(reversed_, mean[:, ::-1])
    ds["pseudo_regret"][0, 0] = 1
    assert analysis.compare(ds, source="replicates")["mean"][0, 0] == 1
    ds["pseudo_regret"] *= 0.5
    assert analysis.compare(ds, source="replicates")["mean"][0, 1] == pytest.approx(mean[0, 1].item() / 2)


@pytest.mark.parametrize("harm", [lambda file: file.unlink(), lambda file: file.write_bytes(b"corrupt")])
def test_a_lost_or_corrupt_chunk_is_reported(store, tmp_path, harm):
    copy = shutil.copytree(store, tmp_path / "copy.zarr")
    harm(min(copy.glob("pseudo_regret/c.*")))

    with pytest.raises(DamagedStore, match="pseudo_regret/c"):
        analysis.compare(analysis.open_sweep(copy), source="replicates")
