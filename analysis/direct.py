"""TRANSITIONAL: stores are read through zarr alone. Delete this once dataset.py stops importing it."""

from typing import Any

import xarray as xr


def readers(location: Any) -> xr.Dataset:
    return xr.Dataset()


def offer(ds: xr.Dataset, direct: xr.Dataset) -> None:
    pass


def quickest(ds: xr.Dataset, name: Any) -> xr.Variable:
    return ds.variables[name]
