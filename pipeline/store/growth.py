"""Makes room for a request's cells, in memory. Labels are appended, so no chunk ever moves."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from numbers import Real
from typing import Any

from pipeline.model import Model, canonical
from pipeline.policies.facts import policy_facts, prior_facts
from pipeline.simulation import SAMPLER_VERSION
from pipeline.store import schema
from pipeline.store.chunks import blank
from pipeline.store.commands import versions, with_command
from pipeline.store.contents import Contents
from pipeline.store.layout import Layout
from pipeline.store.request import Request

Columns = dict[str, dict[str, Any]]  # a value for each label, under each array's name


def grown(old: Contents | None, request: Request, block_rows: int, command: str | None) -> Contents:
    """Return a copy of `old`, or a new store, that has a place for all of the request.

    `command` is noted in it, and is None for a sweep that has nothing to compute.
    """
    layout, old_tables = (old.layout, old.tables) if old else (Layout({}, {}), {})
    labels = {
        dim: list(dict.fromkeys([*old_tables.get(dim, ()), *(model.label for model in models)]))
        for dim, models in (("prior", request.priors), ("policy", request.policies))
    }
    sizes = {dim: len(names) for dim, names in labels.items()}
    sizes |= {"replicate": max(request.replicates, old.replicates if old else 0), "n": len(request.grid)}
    variables = schema.VARIABLES | {name: array.variable for name, array in layout.arrays.items()}
    columns = _columns(request, variables)
    layout = layout.resized(variables.values(), sizes, block_rows)

    tables = {name: blank(variables[name], layout.arrays[name].shape) for name in layout.tables}
    for name, table in old_tables.items():
        tables[name][tuple(map(slice, table.shape))] = table
    places = {dim: {label: place for place, label in enumerate(names)} for dim, names in labels.items()}
    for name, column in columns.items():
        place = places[variables[name].dims[0]]
        tables[name][[place[label] for label in column]] = list(column.values())
    unasked = tables["status"] == ""
    tables["status"][unasked], tables["reason"][unasked] = (
        schema.NOT_REQUESTED,
        "no sweep has asked for this pair",
    )
    return Contents(replace(layout.with_booleans(tables), settings=_settings(old, request, command)), tables)


def _settings(old: Contents | None, request: Request, command: str | None) -> dict[str, Any]:
    settings = {
        "format": schema.FORMAT,
        "format_version": schema.FORMAT_VERSION,
        "experiment": request.experiment,
        "question": "",
        "answer": "",
        "horizon": request.horizon,
        "checkpoints": request.grid_text,
        "checkpoints_digest": request.grid_digest,
        "versions": versions(),
        "commands": "[]",
    }
    settings |= old.layout.settings if old else {}
    if not (old and old.replicates):
        settings |= {"seed": request.seed, "sampler_version": SAMPLER_VERSION}
    if request.experiment == settings["experiment"]:
        settings |= {name: text for name in ("question", "answer") if (text := getattr(request, name))}
    if command is not None:
        every = dict.fromkeys([*filter(None, str(settings["versions"]).split("; ")), versions()])
        settings |= {
            "versions": "; ".join(every),
            "commands": with_command(str(settings["commands"]), command),
        }
    return dict(sorted(settings.items()))


def _columns(request: Request, variables: dict[str, schema.Variable]) -> Columns:
    """Describe each prior and policy, adding to `variables` a coordinate for each new parameter."""
    columns: Columns = {}
    for dim, models in (("prior", request.priors), ("policy", request.policies)):
        for model in models:
            for name, fact in _facts(dim, model).items():
                columns.setdefault(name, {})[model.label] = fact
            for name, value in _parameters(dim, model):
                columns.setdefault(_coordinate(name, dim, value, variables), {})[model.label] = value
    return columns


def _facts(dim: str, model: Any) -> dict[str, Any]:
    if dim == "policy":
        return {dim: model.label, "policy_single_path": model.single_path} | policy_facts(model)
    provenance = json.dumps(model.provenance()) if model.provenance() else ""
    return {dim: model.label, "c": model.c, "prior_provenance": provenance} | prior_facts(model)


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
