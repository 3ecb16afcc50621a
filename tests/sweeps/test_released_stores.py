"""A store of each released format goes on opening, whole. Never regenerate these archives."""

import tarfile
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import analysis

STORES = Path(__file__).with_name("stores")


@pytest.mark.parametrize("open_it", [xr.open_zarr, analysis.open_sweep])
def test_format_1(open_it):
    # Made with prior=uniform,discrete policy=fixed_run,cbt policy.k=2 horizon=1000 checkpoints=1
    with tarfile.open(STORES / "format-1.tar.xz") as archive:
        archive.extractall("s.zarr", filter="data")
    ds = open_it("s.zarr").load()
    assert ds.status.values.tolist() == [["undefined", "done"], ["done", "done"]]
    assert ds.verdict.sel(policy="fixed_run(k=2)").values.tolist() == ["not optimal", "optimal"]
    np.testing.assert_array_equal(
        ds.successes.sel(n=1000), [[[np.nan] * 3, [677, 701, 675]], [[953, 914, 952], [937, 947, 943]]]
    )
    np.testing.assert_allclose(
        analysis.compare(ds, n=1000)["mean"].sel(policy="fixed_run(k=2)"), [68.278107, 95.356349]
    )
