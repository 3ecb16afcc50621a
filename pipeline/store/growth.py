"""Makes room for a request's cells, in memory. Labels are appended, so no chunk ever moves."""

import json
import re
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from numbers import Real
from typing import Any

from pipeline.model import Model, canonical
from pipeline.simulation import SAMPLER_VERSION
from pipeline.store import schema
from pipeline.store.chunks import Chunked, Index, blank, tile_shape
from pipeline.store.contents import Contents, table_names
from pipeline.store.layout import Layout
from pipeline.store.request import Request

_TABLE_TILE = 4096
_BULK_TILE = 65_536
_PACKAGES = ("longrun-bandits", "numpy", "numba", "scipy", "zarr")

Columns = dict[str, dict[str, Any]]  # a value for each label, under each array's name


def grown(old: Contents | None, request: Request, block_rows: int) -> Contents:
    """Return a copy of `old`, or a new store, that has a place for all of the request."""
    old_arrays, old_tables = (old.layout.arrays, old.tables) if old else ({}, {})
    labels = {
        dim: list(dict.fromkeys([*old_tables.get(dim, ()), *(model.label for model in models)]))
        for dim, models in (("prior", request.priors), ("policy", request.policies))
    }
    replicates = max(request.replicates, old.replicates if old else 0)
    sizes = {dim: len(names) for dim, names in labels.items()}
    sizes |= {
        "replicate": replicates,
        "block": -(-replicates // block_rows),
        "mark": 3,
        "n": len(request.grid),
    }
    variables = schema.VARIABLES | {name: array.variable for name, array in old_arrays.items()}
    columns = _columns(request, variables)

    arrays = {}
    for name, variable in variables.items():
        shape = tuple(sizes[dim] for dim in variable.dims)
        has_chunks = name in old_arrays and all(old_arrays[name].shape)
        chunk = old_arrays[name].chunk if has_chunks else _chunk(variable, shape, block_rows)
        arrays[name] = Chunked(variable, shape, chunk)
    layout = Layout(_settings(old, request), arrays)

    tables = {name: blank(variables[name], arrays[name].shape) for name in table_names(layout)}
    for name, table in old_tables.items():
        tables[name][tuple(map(slice, table.shape))] = table
    places = {dim: {label: place for place, label in enumerate(names)} for dim, names in labels.items()}
    for name, column in columns.items():
        place = places[variables[name].dims[0]]
        tables[name][[place[label] for label in column]] = list(column.values())
    return Contents(layout, tables)


def _chunk(variable: schema.Variable, shape: Index, block_rows: int) -> Index:
    if variable in schema.AXES:
        return (min(shape[0], _BULK_TILE) if variable.name == "n" else _BULK_TILE,)
    if variable.dims[-1] == "n":
        width = min(shape[-1], schema.CHECKPOINTS_PER_CHUNK)
        if variable in schema.SAMPLES:
            return (1, 1, block_rows, width)
        return (*tile_shape(shape[:-1], _BULK_TILE // width), width)
    if variable.name == schema.MARKS:
        return (*tile_shape(shape[:-1], _TABLE_TILE), shape[-1])
    return tile_shape(shape, _TABLE_TILE)


@cache
def _versions() -> str:
    return ", ".join(f"{package} {version(package)}" for package in _PACKAGES)


def _settings(old: Contents | None, request: Request) -> dict[str, Any]:
    if old:
        every = dict.fromkeys([*old.layout.settings["versions"].split("; "), _versions()])
        return old.layout.settings | {"versions": "; ".join(every)}
    return {
        "format": schema.FORMAT,
        "format_version": schema.FORMAT_VERSION,
        "experiment": request.experiment,
        "seed": request.seed,
        "horizon": request.horizon,
        "checkpoints": request.grid_text,
        "checkpoints_digest": request.grid_digest,
        "sampler_version": SAMPLER_VERSION,
        "versions": _versions(),
    }


def _columns(request: Request, variables: dict[str, schema.Variable]) -> Columns:
    """Describe each prior and policy, adding to `variables` a coordinate for each new parameter."""
    provenance = {prior.label: prior.provenance() for prior in request.priors}
    columns: Columns = {
        "c": {prior.label: prior.c for prior in request.priors},
        "prior_provenance": {label: json.dumps(facts) for label, facts in provenance.items() if facts},
        "policy_single_path": {policy.label: policy.single_path for policy in request.policies},
    }
    for dim, models in (("prior", request.priors), ("policy", request.policies)):
        columns[dim] = {model.label: model.label for model in models}
        for model in models:
            for name, value in _parameters(dim, model):
                columns.setdefault(_coordinate(name, dim, value, variables), {})[model.label] = value
    return columns


def _parameters(prefix: str, model: Model) -> Iterator[tuple[str, float | str]]:
    yield f"{prefix}_name", model.name
    for name, value in model.parameters().items():
        if isinstance(value, Model):
            yield from _parameters(name, value)
        else:
            column = f"{prefix}_{name}" + ("_" if name == "name" else "")
            yield column, float(value) if isinstance(value, Real) else canonical(value)


def _coordinate(name: str, dim: str, value: float | str, variables: dict[str, schema.Variable]) -> str:
    """Return the coordinate for this value. An array's type never changes, so a clash takes another name."""
    dtype = "string" if isinstance(value, str) else "float64"
    while True:
        if name not in variables:
            name = re.sub(r"\W", "_", name)
        found = variables.get(name) or variables.setdefault(name, schema.parameter(name, dim, dtype))
        if found.is_coordinate and found.dims == (dim,) and found.dtype == dtype:
            return name
        name += "_text" if dtype == "string" else "_number"
