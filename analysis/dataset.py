"""Opens a sweep, and brings whatever part of one a user has selected to the shape that the analyses need."""

import warnings
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import xarray as xr

from analysis import direct
from pipeline.checks import InputError, whole_number
from pipeline.formatting import natural_key
from pipeline.store.location import Location, latest_store

CELL = ("prior", "policy")
CURVE = (*CELL, "n")
SIMULATED = ("successes", "arms", "pseudo_regret")
# Checkpoints closer than this add nothing to a curve on a logarithmic axis.
MOST_PER_DECADE = 16

# What stands in for a variable that a dataset lacks, as the result of `pipeline.simulate` does.
_DEFAULTS: dict[str, tuple[tuple[str, ...], Any]] = {
    "expected_regret": (CURVE, np.nan),
    "expected_arms": (CURVE, np.nan),
    "expected_poor_share": (CURVE, np.nan),
    "lower_bound": (("prior", "n"), np.nan),
    "limit": (CELL, np.nan),
    "status": (CELL, "done"),
    "reason": (CELL, ""),
    "verdict": (CELL, "unknown"),
    "verdict_reason": (CELL, ""),
    "predicted_law": (CELL, ""),
    "predicted_exponent": (CELL, np.nan),
    "predicted_log_factor": (CELL, False),
    "c": (("prior",), np.nan),
    "prior_name": (("prior",), ""),
    "prior_provenance": (("prior",), ""),
    "policy_name": (("policy",), ""),
    "policy_k": (("policy",), np.nan),
    "m_dist_name": (("policy",), ""),
    "policy_single_path": (("policy",), True),
    "policy_last_pull": (("policy",), np.inf),
    **dict.fromkeys(SIMULATED, ((*CELL, "replicate", "n"), np.nan)),
}


class UnfinishedSweepWarning(UserWarning):
    """Some cells of a store are pending or have failed."""


def _natural_order(ds: xr.Dataset) -> dict[str, list[int]]:
    """Return the positions that sort each dimension whose labels are out of order."""
    orders = {}
    for dim in CELL:
        keys = [natural_key(name) for name in labels(ds, dim)]
        if keys != sorted(keys):
            orders[dim] = sorted(range(len(keys)), key=keys.__getitem__)
    return orders


def labels(ds: xr.Dataset, dim: str) -> list[str]:
    return [str(label) for label in ds.variables[dim].values]


def limit_is_random(sweep: xr.Dataset) -> np.ndarray:
    """Say which cells have a random limit. A limit can also be NaN because it is not computed."""
    return np.char.find(sweep["verdict_reason"].values.astype(object).astype(str), "limit is random") >= 0


def unfinished(ds: xr.Dataset) -> str:
    """Say how many cells are pending or have failed, or return "" if none."""
    status = ds["status"].values
    counts = {state: int((status == state).sum()) for state in ("pending", "failed")}
    listed = " and ".join(f"{count:,} {state}" for state, count in counts.items() if count)
    return listed and f"{listed} among {int((status != 'not_requested').sum()):,} cells"


def open_sweep(
    store: str | PathLike[str] | None = None, storage_options: Mapping[str, Any] | None = None
) -> xr.Dataset:
    """Open a store lazily (by default the latest sweep's), and add `regret`, `gap` and `average_reward`."""
    from pipeline.sweeps import open_store

    store = latest_store() if store is None else store
    ds = open_store(store, storage_options)
    for variable in ds.variables.values():
        if "n" not in variable.dims:  # labels and facts are small, and every analysis asks for them
            variable.load()
    order = _natural_order(ds)
    ds = ds.isel(order)
    direct.offer(ds, direct.readers(Location(store)).isel(order, missing_dims="ignore"))
    if missing := unfinished(ds):
        warnings.warn(
            f"This sweep is unfinished: {missing}. What is missing is NaN. Run its command again.",
            UnfinishedSweepWarning,
            stacklevel=2,
        )
    regret = -(ds["successes"] - ds["c"] * ds["n"])
    derived = {"regret": regret, "gap": regret / ds["n"], "average_reward": ds["successes"] / ds["n"]}
    for name, values in derived.items():
        values.attrs = {"long_name": name.replace("_", " ")}
    return ds.assign(derived)


def as_sweep(ds: xr.Dataset) -> xr.Dataset:
    """Restore the dimensions that a selection dropped, and fill in the variables that `ds` lacks."""
    if not isinstance(ds, xr.Dataset) or not set(CURVE) <= set(ds.coords):
        raise InputError(
            "This is no sweep: it must be a Dataset with the coordinates prior, policy and n. "
            "Use the result of analysis.open_sweep, pipeline.sweep or pipeline.simulate."
        )
    coords = {dim: np.atleast_1d(ds.variables[dim].values) for dim in CURVE}
    if empty := [dim for dim, values in coords.items() if not len(values)]:
        raise InputError(f"This selection has no {empty[0]}. Select at least one.")
    sizes = {dim: len(values) for dim, values in coords.items()}
    sizes["replicate"] = ds.sizes.get("replicate", int(any(name in ds for name in SIMULATED)))
    variables = {name: v for name, v in ds.variables.items() if str(name).endswith("_moments")}
    for name, (dims, default) in _DEFAULTS.items():
        variable = direct.quickest(ds, name) if name in ds.variables else xr.Variable((), default)
        if variable.dims != dims:
            variable = variable.set_dims({dim: sizes[dim] for dim in dims})
        variables[name] = variable if "n" in dims or not variable.chunks else variable.compute()
    full = xr.Dataset(variables, coords, ds.attrs)
    return full if full.indexes["n"].is_monotonic_increasing else full.sortby("n")


def kept_checkpoints(sweep: xr.Dataset, keep: int | None = None) -> np.ndarray:
    """Return the positions of no more than 16 checkpoints a decade, with `keep` and each policy's last."""
    n = sweep["n"].values
    _, first = np.unique(np.floor(np.log10(n) * MOST_PER_DECADE + 1e-9), return_index=True)
    ends = np.append(sweep["policy_last_pull"].values.astype(float), [n[-1], keep or n[-1]])
    return np.union1d(first, np.maximum(np.searchsorted(n, ends, side="right") - 1, 0))


def thinned(ds: xr.Dataset) -> xr.Dataset:
    """Return `as_sweep(ds)` at its `kept_checkpoints`."""
    sweep = as_sweep(ds)
    kept = kept_checkpoints(sweep)
    return sweep if len(kept) == sweep.sizes["n"] else sweep.isel(n=kept)


def checkpoint(ds: xr.Dataset, n: float | None) -> int:
    """Return `n` if it is one of the sweep's checkpoints, or the horizon if it is None."""
    grid = np.atleast_1d(ds["n"].values)
    if n is None:
        return int(grid.max())
    n = whole_number("n", n, 1)
    if n not in grid:
        nearest = grid[np.argmin(np.abs(np.log(grid / n)))]
        raise InputError(
            f"n={n} is not a checkpoint of this sweep. Use one of ds.n; the nearest is {nearest}."
        )
    return n


def coordinates(ds: xr.Dataset, dims: tuple[str, ...]) -> dict[Any, xr.Variable]:
    """Return the coordinates that lie along `dims`, so that a result can be selected by parameter too."""
    named = ((name, ds.variables[name]) for name in ds.coords if name not in dims)
    return {name: c.compute() if c.chunks else c for name, c in named if c.dims and set(c.dims) <= set(dims)}
