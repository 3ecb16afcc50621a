"""Opens a sweep for analysis."""

import warnings
from collections.abc import Mapping
from os import PathLike
from typing import Any

import xarray as xr

from pipeline.console.formatting import natural_key
from pipeline.derived import with_derived
from pipeline.store import schema
from pipeline.store.location import latest_store


class UnfinishedSweepWarning(UserWarning):
    """Some cells of a store are pending or have failed."""


def open_sweep(
    store: str | PathLike[str] | None = None, storage_options: Mapping[str, Any] | None = None
) -> xr.Dataset:
    """Open a store lazily, with `regret`, `gap` and `average_reward` added.

    `store` is a path or an fsspec URL, and by default the latest sweep run from this folder.
    `storage_options` go to fsspec. A store with pending or failed cells opens with a warning.
    The labels keep the store's order, since xarray saves into a store by position. See `in_natural_order`.
    """
    from pipeline.store.reading import open_store, with_facts_loaded

    ds = with_facts_loaded(open_store(latest_store() if store is None else store, storage_options))
    if missing := unfinished(ds):
        warnings.warn(
            f"This sweep is unfinished: {missing}. What is missing is NaN. Run its command again.",
            UnfinishedSweepWarning,
            stacklevel=2,
        )
    return with_derived(ds)


def unfinished(ds: xr.Dataset) -> str:
    """Say how many cells are pending or have failed, or return "" if none."""
    status = ds["status"].values
    counts = {state: int((status == state).sum()) for state in (schema.PENDING, schema.FAILED)}
    listed = " and ".join(f"{count:,} {state}" for state, count in counts.items() if count)
    return listed and f"{listed} among {int((status != schema.NOT_REQUESTED).sum()):,} cells"


def in_natural_order(ds: xr.Dataset) -> xr.Dataset:
    """Sort the priors and policies by their labels, with k=2 before k=10.

    A store is in this order until it is extended. Do not save a reordered dataset back into its store.
    """
    orders = {}
    for dim in {"prior", "policy"} & set(ds.dims):
        keys = [natural_key(str(label)) for label in ds[dim].values]
        if keys != sorted(keys):
            orders[dim] = sorted(range(len(keys)), key=keys.__getitem__)
    return ds.isel(orders)
