import shutil

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import analysis
from analysis import replicates
from analysis.dataset import as_sweep
from pipeline import InputError, simulate
from pipeline.estimates import moments
from pipeline.estimates.evidence import thinned_checkpoints
from pipeline.policies import FixedRun
from pipeline.priors import Uniform
from pipeline.store.chunks import DamagedStore
from tests.analysis.support import dataset


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.integers(1, 3), st.integers(1, 4), st.integers(3, 40), st.integers(1, 300), st.sampled_from([0, 1e15])
)
def test_blocks_of_any_size_give_the_whole_samples_statistics(priors, policies, size, block, offset):
    rng = np.random.default_rng(size)
    small = np.round(rng.exponential(1000, (priors, policies, size, 3)))
    small[:, :, 2:][rng.random(small[:, :, 2:].shape) < 0.2] = np.nan
    ds = dataset([1, 10, 100], offset + small)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(moments, "VALUES_PER_BLOCK", block)
        found = replicates.moments(ds, "pseudo_regret")
        middle = replicates.quantiles(ds["pseudo_regret"].isel(n=[1]), [0.5])
        batches = list(
            replicates.batch_sums(ds["pseudo_regret"] - offset, 7, np.ones((priors, policies), bool))
        )

    deviations = small - np.nanmean(small, axis=2, keepdims=True)
    squares, cubes = (np.nansum(deviations**power, axis=2) for power in (2, 3))
    # Near 1e15 a mean is rounded to an eighth, which is 1e-4 of this spread.
    tolerance = 1e-2 if offset else 1e-10
    np.testing.assert_allclose(found.mean - offset, np.nanmean(small, axis=2), rtol=tolerance)
    np.testing.assert_allclose(found.squares, squares, rtol=tolerance)
    np.testing.assert_allclose(found.skewness_of_mean, cubes / squares**1.5, atol=tolerance)
    np.testing.assert_allclose(middle[0, ..., 0] - offset, np.nanmedian(small[..., 1], axis=2))
    assert len(batches) == priors * policies
    for cell, sums, counts in batches:
        np.testing.assert_array_equal(sums[1], np.nansum(small[cell][1::7], axis=0))
        np.testing.assert_array_equal(counts.sum(axis=0), found.size[cell])


@pytest.mark.parametrize("harm", [lambda file: file.unlink(), lambda file: file.write_bytes(b"corrupt")])
def test_a_lost_or_corrupt_chunk_is_reported(store, tmp_path, harm):
    copy = shutil.copytree(store, tmp_path / "copy.zarr")
    harm(min(copy.glob("pseudo_regret/c.*")))

    with pytest.raises(DamagedStore, match="pseudo_regret/c"):
        analysis.compare(analysis.open_sweep(copy), source="replicates")


def test_exact_cells_never_read_their_replicates():
    def unreadable(block):
        raise AssertionError("the replicates were read")

    n = 10 ** np.arange(8)
    ds = dataset(n, np.ones((1, 2, 5, 8)), [[n**0.5, n**0.7]]).chunk()
    ds["pseudo_regret"].data = ds["pseudo_regret"].data.map_blocks(unreadable, meta=np.empty((0,) * 4))

    assert analysis.convergence_rates(ds)["law"].values.tolist() == [["power", "power"]]
    with pytest.raises(AssertionError, match="were read"):
        analysis.convergence_rates(ds, source="replicates")


def test_thinning_keeps_the_ends_the_decades_and_the_checkpoint_asked_for():
    n = np.arange(1, 123_457)
    ds = dataset(n, expected=[[n**0.5]]).assign_coords(policy_last_pull=("policy", [54_321]))

    kept = n[thinned_checkpoints(n, [777, 54_321])]

    assert len(kept) < 90
    assert {1, 777, 1000, 54_321, 100_000, 123_456} <= set(kept)
    assert analysis.compare(ds, 777)["mean"].item() == 777**0.5


def test_any_selection_and_the_result_of_simulate_can_be_analysed():
    paths = simulate(Uniform(), FixedRun(2), 1000, 50)
    ds = dataset([10, 100], np.arange(48.0).reshape(2, 3, 4, 2) / 10)
    whole = analysis.compare(ds)["mean"]

    assert analysis.compare(paths)["mean"].item() == pytest.approx(
        paths["pseudo_regret"][:, -1].mean().item()
    )
    assert analysis.compare(ds.sel(prior="prior1", policy="p2", n=100))["mean"].item() == whole[1, 2]
    assert analysis.compare(ds.isel(replicate=0))["mean"][0, 0] == 0.1
    xr.testing.assert_equal(analysis.compare(ds.transpose().isel(n=[1, 0]))["mean"], whole)


@pytest.mark.parametrize(
    "wrong", ["results/a.zarr", xr.Dataset(), dataset([1], expected=[[[1]]]).isel(policy=[])]
)
def test_what_is_no_sweep_is_refused(wrong):
    with pytest.raises(InputError, match=r"no sweep|no policy"):
        as_sweep(wrong)
