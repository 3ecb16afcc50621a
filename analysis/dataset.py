"""Brings whatever a user has selected, masked or merged from sweeps to the shape that the analyses need."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from pipeline.checks import InputError, whole_number
from pipeline.estimates.evidence import thinned_checkpoints
from pipeline.store import schema

CELL = ("prior", "policy")
CURVE = (*CELL, "n")
SIMULATED = ("successes", "arms", "pseudo_regret")
_POLICY_PREFIXES = ("policy_", "m_dist_", "assumed_")
_DIMS = {*CURVE, "replicate"}

# What stands in for a variable that a dataset lacks, as the result of `pipeline.simulate` does, and for the
# NaN that a merge or a mask leaves in one. Any other variable is blank.
_DEFAULTS: dict[str, Any] = {
    "limit_kind": "unknown",
    "verdict": "unknown",
    "status": "done",
    "policy_single_path": True,
    "policy_last_pull": np.inf,
    # An older store may not know these, so they are 1, 0 or NaN.
    **dict.fromkeys(("stationary", "remembers_discarded", "returns_to_arms"), np.nan),
}
_BLANKS = {"string": "", "bool": False}


def _declared() -> list[schema.Variable]:
    """Return what a store holds beside its axes, and the one parameter that analyses read from any sweep."""
    stored = (v for v in schema.VARIABLES.values() if set(v.dims) <= _DIMS and v.name not in _DIMS)
    shown = [variable for variable in stored if not variable.name.startswith(f"{schema.BOOKKEEPING}/")]
    return [*shown, schema.parameter("policy_k", "policy", "float64")]


def labels(ds: xr.Dataset, dim: str) -> list[str]:
    return [str(label) for label in np.atleast_1d(ds.variables[dim].values)]


def limit_is_random(sweep: xr.Dataset) -> np.ndarray:
    """Say which cells have a random limit. A limit can also be NaN because it is not computed."""
    return np.asarray(sweep["limit_kind"].values == "random")


def _as_objects(values: np.ndarray) -> np.ndarray:
    """Return text as Python strings, the one form in which xarray can mask, reindex and merge it."""
    return values.astype(object) if values.dtype.kind in "UT" else values


def _without_repeats(variable: xr.Variable, dims: tuple[str, ...]) -> xr.Variable:
    """Drop the dimensions along which `where` has repeated a variable, and masked some of the repeats."""
    extra = [dim for dim in variable.dims if dim not in dims]
    if not extra:
        return variable
    kept = [dim for dim in variable.dims if dim in dims]
    values = variable.transpose(*kept, *extra).values
    values = values.reshape(*values.shape[: len(kept)], -1)
    first = pd.notna(values).argmax(axis=-1, keepdims=True)
    return xr.Variable(kept, np.take_along_axis(values, first, axis=-1)[..., 0])


def _filled(values: np.ndarray, fill: str | bool | float) -> np.ndarray:
    values = _as_objects(values)
    return np.where(pd.isna(values), fill, values).astype(object if isinstance(fill, str) else type(fill))


def _usual_variable(ds: xr.Dataset, declared: schema.Variable, sizes: Mapping[str, int]) -> xr.Variable:
    name, dims = declared.name, declared.dims
    default = _DEFAULTS.get(name, _BLANKS.get(declared.dtype, np.nan))
    given = ds.variables.get(name)
    variable = xr.Variable((), default) if given is None else _without_repeats(given, dims)
    if "n" not in dims:
        # A cell that a merge made up, or that a mask hid, is one that nobody asked for.
        fill = "not_requested" if name == "status" else default
        variable = xr.Variable(variable.dims, _filled(variable.values, fill))
    return variable if variable.dims == dims else variable.set_dims({dim: sizes[dim] for dim in dims})


def _parameters(ds: xr.Dataset, sizes: Mapping[str, int]) -> dict[str, xr.Variable]:
    """Return the coordinates that describe each prior or policy, along its dimension."""
    found = {}
    for name in map(str, ds.variables):
        variable = ds.variables[name]
        owner = (
            "prior" if name.startswith("prior_") else "policy" if name.startswith(_POLICY_PREFIXES) else ""
        )
        dims = variable.dims or (owner,)
        # `combine_first` keeps parameters only if `reset_coords` has made them variables.
        declared = schema.VARIABLES.get(name)
        was_coordinate = dims == (owner,) and (declared is None or declared.is_coordinate)
        if (name in ds.coords or was_coordinate) and name not in sizes and set(dims) <= set(CELL):
            values = _as_objects(variable.values)
            found[name] = xr.Variable(variable.dims, values).set_dims({dim: sizes[str(dim)] for dim in dims})
    return found


def _without_other_dims(ds: xr.Dataset, names: Iterable[str]) -> xr.Dataset:
    """Refuse results that lie along a dimension of the user's own, as several seeds joined by `concat` do."""
    others = {dim for name in names if name in ds.variables for dim in ds.variables[name].dims} - _DIMS
    if long := sorted(str(dim) for dim in others if ds.sizes[dim] > 1):
        raise InputError(
            f"This dataset holds {ds.sizes[long[0]]} sweeps along its dimension {long[0]}, and an analysis "
            f"takes one. Analyse each, as in ds.isel({long[0]}=0). To pool seeds, join them along replicate."
        )
    return ds.squeeze(list(others), drop=True) if others else ds


def as_sweep(ds: xr.Dataset) -> xr.Dataset:
    """Bring any selection, mask or merge of sweeps to a store's dimensions, variables and types."""
    if not isinstance(ds, xr.Dataset) or any(dim not in ds.coords or ds[dim].ndim > 1 for dim in CURVE):
        raise InputError(
            "This is no sweep: it must be a Dataset with the coordinates prior, policy and n. "
            "Use the result of analysis.open_sweep, pipeline.sweep or pipeline.simulate."
        )
    if swapped := {along: dim for dim in CELL for along in ds.variables[dim].dims if along != dim}:
        ds = ds.swap_dims(swapped)
    declared = _declared()
    ds = _without_other_dims(ds, (variable.name for variable in declared))
    axes = {dim: _as_objects(np.atleast_1d(ds.variables[dim].values)) for dim in CURVE}
    if empty := [dim for dim, values in axes.items() if not len(values)]:
        raise InputError(f"This selection has no {empty[0]}. Select at least one.")
    if len(np.unique(axes["n"])) < len(axes["n"]):
        raise InputError("This dataset has a checkpoint twice. Analyse each sweep, or use xarray.merge.")
    sizes = {dim: len(values) for dim, values in axes.items()}
    sizes["replicate"] = ds.sizes.get("replicate", int(any(name in ds for name in SIMULATED)))
    variables = {name: v for name, v in ds.variables.items() if str(name).endswith("_moments")}
    variables |= {variable.name: _usual_variable(ds, variable, sizes) for variable in declared}
    parameters = {name: variables.pop(name, given) for name, given in _parameters(ds, sizes).items()}
    full = xr.Dataset(variables, {**axes, **parameters}, ds.attrs)
    full.encoding = dict(ds.encoding)  # it says if the store's theory is outdated
    return full if full.indexes["n"].is_monotonic_increasing else full.sortby("n")


def thinned(ds: xr.Dataset) -> xr.Dataset:
    """Return `as_sweep(ds)` at no more than 16 checkpoints a decade, with each policy's last."""
    sweep = as_sweep(ds)
    kept = thinned_checkpoints(sweep["n"].values, sweep["policy_last_pull"].values)
    return sweep if len(kept) == sweep.sizes["n"] else sweep.isel(n=kept)


def with_bounds_loaded(sweep: xr.Dataset) -> xr.Dataset:
    """Read the two bounds on regret now, in one pass."""
    return sweep.assign(sweep[["least_regret", "lower_bound"]].compute().data_vars)


def is_several(n: object) -> bool:
    """Say whether `n` is a list of checkpoints, which an array with no dimension is not."""
    return isinstance(n, Iterable) and not isinstance(n, str) and getattr(n, "ndim", 1) > 0


def checkpoints(sweep: xr.Dataset, n: float | Iterable[float] | None) -> list[int]:
    """Return the checkpoint or checkpoints `n` as a list without repeats, or the horizon if it is None."""
    grid = sweep["n"].values
    if n is None:
        return [int(grid[-1])]
    listed = np.ravel([*n] if is_several(n) else n)  # type: ignore[arg-type, misc]
    if not listed.size:
        raise InputError("n is empty. Give at least one of the sweep's checkpoints, which are in ds.n.")
    asked = list(dict.fromkeys(whole_number("n", count, 1) for count in listed.tolist()))
    if missing := [count for count in asked if count not in grid]:
        nearest = grid[np.argmin(np.abs(np.log(grid / missing[0])))]
        raise InputError(
            f"n={missing[0]} is not a checkpoint of this sweep. Use one of ds.n; the nearest is {nearest}."
        )
    return asked


def last_true(flags: np.ndarray) -> np.ndarray:
    """Return at each checkpoint the position of the last one so far that is flagged, or −1."""
    return np.maximum.accumulate(np.where(flags, np.arange(flags.shape[-1]), -1), axis=-1)


def result(
    sweep: xr.Dataset, dims: tuple[str, ...], variables: Mapping[str, np.ndarray], **attrs: Any
) -> xr.Dataset:
    """Return an analysis's answer, with the sweep's parameters as coordinates to select it by."""
    named = ((name, sweep.variables[name]) for name in sweep.coords)
    coords = {name: values for name, values in named if set(values.dims) <= set(dims)}
    data = {name: (dims[: values.ndim], _as_objects(values)) for name, values in variables.items()}
    return xr.Dataset(data, coords, attrs)
