"""Brings a store of format 1 up to date: in memory when it is opened, and on disk when it is next swept.

Format 1 had no record and no version of its theory, and it kept several facts only in labels and sentences.
This is the one place that reads them from there.
"""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.store import schema
from pipeline.store.chunks import DamagedStore, blank
from pipeline.store.layout import Layout, digest_of
from pipeline.store.location import Location
from pipeline.store.record import Record

Tables = dict[str, NDArray[Any]]

IN_EVERY_FORMAT = {"successes", "status", "verdict", "prior", "policy", "replicate", "n", schema.MARKS}
# It held 0, or 1 once the verdict was stored, or 2 with the curves.
_THEORY = schema.Variable(f"{schema.BOOKKEEPING}/theory", schema.MODEL_DIMS, "int64", "")
RETIRED = {_THEORY.name: _THEORY}
# What the theory in such a store counts as. Every later version is higher.
FIRST_THEORY = 1
_RANDOM_LIMIT = "The limit is random"
_PAPER_PROOFS = ("Theorem ", "Proposition ", "Renewal reward")
_FALSE_EXCUSE = " The limit hangs on more of the tail than the prior knows."
_MADE_OF_FILES_OR_CODE = ("empirical", "scipy", "custom", "boundary")
_WITHDRAWN = "An earlier release's verdict was withdrawn. Sweep this cell again for today's."


def upgraded(location: Location, record: Record) -> tuple[Record, Tables]:
    """Return the record in today's format, and the new tables that follow from what the store holds."""
    old = record.layout
    settings = {"question": "", "commands": "[]"} | old.settings | {"format_version": schema.FORMAT_VERSION}
    arrays = {name: array for name, array in old.arrays.items() if name not in RETIRED}
    record = replace(record, layout=Layout(dict(sorted(settings.items())), arrays))
    if _THEORY.name not in old.arrays or schema.VERDICTS.versions in old.arrays:
        return record, {}
    theory, verdict, reason = (
        _readable(location, old, name) for name in (_THEORY.name, "verdict", "verdict_reason")
    )
    tables = {
        schema.VERDICTS.versions: FIRST_THEORY * (theory >= 1),
        schema.CELL_CURVES.versions: FIRST_THEORY * (theory == 2),
        schema.PRIOR_THEORIES["lower_bound"].versions: np.full(len(theory), FIRST_THEORY),
        "limit_kind": np.frompyfunc(_limit_kind, 2, 1)(verdict, reason),
        "proved_by": np.frompyfunc(_proved_by, 2, 1)(verdict, reason),
    }
    return record, tables | _model_facts(record) | {"predicted_law": _predicted_laws(location, old)}


def _predicted_laws(location: Location, old: Layout) -> NDArray[Any]:
    """Add "subpower", which format 1 left to the analyses to tell from the names."""
    law, prior, c, policy, m_dist = (
        _readable(location, old, name)
        for name in ("predicted_law", "prior_name", "c", "policy_name", "m_dist_name")
    )
    is_slow = (policy == "heavy_run") | np.outer((prior != "discrete") | (c < 1), m_dist == "poisson")
    law[is_slow & (law == "")] = "subpower"
    return law


def settings_from_arrays(location: Location, layout: Layout) -> dict[str, Any]:
    """Return what can be told of settings that are lost. Such a store takes no more replicates."""
    grid = layout.arrays["n"].load(location)
    return {
        "format": schema.FORMAT,
        "horizon": int(grid[-1]),
        "checkpoints": f"the {len(grid):,} values of its n",
        "checkpoints_digest": digest_of(grid),
    }


def remove_retired(location: Location) -> None:
    for name in RETIRED:
        location.each(location.remove, [f"{name}/{file}" for file in location.names(name)])
        location.remove_empty_folder(name)


def withdraw_false_verdicts(tables: Tables) -> None:
    """Take back what the first theory had wrong. The cells that a sweep names are then solved afresh.

    It judged a policy that is tuned to each checkpoint by a run with one tuning, and it blamed the tail for a
    limit that it had failed to integrate.
    """
    is_first = tables[schema.VERDICTS.versions] == FIRST_THEORY
    for place in zip(*np.nonzero(is_first), strict=True):
        reason = tables["verdict_reason"][place]
        tables["verdict_reason"][place] = reason.replace(_FALSE_EXCUSE, " The limit is not computed.")
    # These cells are found by tables that this leaves alone, so that it can be finished after a kill.
    false = is_first & (tables["limit_kind"] == "random") & ~tables["policy_single_path"]
    tables["limit"][false], tables["proved_by"][false] = np.nan, ""
    tables["verdict"][false], tables["verdict_reason"][false] = "unknown", _WITHDRAWN
    tables["predicted_law"][false], tables["predicted_exponent"][false] = "", np.nan


def lower_bound_files(
    location: Location, layout: Layout, tables: Tables, grid: NDArray[Any]
) -> Iterator[tuple[str, bytes]]:
    """Return the first theory's `lower_bound` without the values above the regret of never staying.

    Where E θ is unknown, no value can be vouched for.
    """
    array = layout.arrays["lower_bound"]
    is_first = tables[schema.PRIOR_THEORIES["lower_bound"].versions] == FIRST_THEORY
    for index in array.indices():
        rows, points = array.region(index)
        if is_first[rows].any():
            most = np.outer((tables["c"] - tables["prior_mean"])[rows], grid[points])
            values = array.read(location, index)[: len(most), : most.shape[1]]
            values[is_first[rows, None] & ~(values <= most)] = np.nan
            yield array.key(index), array.encode(values)


def _readable(location: Location, layout: Layout, name: str) -> NDArray[Any]:
    """Return a table, blank where it is damaged."""
    array = layout.arrays[name]
    values = blank(array.variable, array.shape)
    for index in array.indices():
        with contextlib.suppress(DamagedStore):
            part = values[array.region(index)]
            part[...] = array.read(location, index)[tuple(map(slice, part.shape))]
    return values


def _limit_kind(verdict: str, reason: str) -> str:
    if _RANDOM_LIMIT in reason:
        return "random"
    return verdict if verdict in ("", "unknown") else "constant"


def _proved_by(verdict: str, reason: str) -> str:
    if verdict in ("", "unknown"):
        return ""
    return "paper" if reason.startswith(_PAPER_PROOFS) else "project"


def _model_facts(record: Record) -> Tables:
    """Return the facts about the priors and policies. Those that the store does not settle are blank."""
    tables: Tables = {}
    for dim, facts_at in (("prior", _prior_facts), ("policy", _policy_facts)):
        arrays = record.layout.arrays
        columns = {
            name: values for name, values in record.columns.items() if arrays[name].variable.dims == (dim,)
        }
        for place, row in enumerate(zip(*(values.tolist() for values in columns.values()), strict=True)):
            for name, fact in facts_at(dict(zip(columns, row, strict=True))).items():
                tables.setdefault(name, blank(schema.VARIABLES[name], columns[dim].shape))[place] = fact
    return {name: table for name, table in tables.items() if name not in record.columns}


def _prior_facts(row: dict[str, Any]) -> dict[str, Any]:
    from pipeline import priors  # which loads SciPy, and only an old store needs it
    from pipeline.policies.facts import prior_facts

    prior = _built_in(priors, "prior", row)
    if prior and prior.label == row["prior"]:
        return prior_facts(prior)
    if row["prior_name"] == "empirical":
        with contextlib.suppress(ValueError, KeyError):
            law = json.loads(row["prior_provenance"])["law"]
            if fitted := _built_in(priors, "prior", {f"prior_{name}": value for name, value in law.items()}):
                return prior_facts(fitted)
    if hidden := re.match(r"\[(\d+) numbers", str(row.get("prior_weights"))):
        return {"lightest_atom": 1 / int(hidden[1])}  # a long list is kept as a hash, and this is its mean
    return {}


def _policy_facts(row: dict[str, Any]) -> dict[str, Any]:
    from pipeline import policies
    from pipeline.policies.facts import policy_facts

    policy = _built_in(policies, "policy", row)
    if policy and policy.label == row["policy"]:
        return policy_facts(policy)
    facts = {"told_horizon": not row["policy_single_path"] or row.get("policy_tuned_for", 0) > 0}
    if row["policy_name"] == "custom":
        return facts | {"rule_kind": "function", "rule_fidelity": "user"}
    return facts | ({"rule_kind": "run"} if row["m_dist_name"] else {})


def _built_in(module: ModuleType, prefix: str, row: dict[str, Any]) -> Any:
    """Return the model of `module` that a row of coordinates names, or None if they do not make one."""
    members = (getattr(module, name) for name in dir(module))
    family = next(
        (m for m in members if is_dataclass(m) and getattr(m, "name", 0) == row[f"{prefix}_name"]), None
    )
    if family is None or row[f"{prefix}_name"] in _MADE_OF_FILES_OR_CODE:
        return None
    with contextlib.suppress(ValueError, TypeError):
        parameters = {}
        for field in fields(family):
            value = row.get(f"{prefix}_{field.name}", "")
            if field.name == "m_dist":
                parameters[field.name] = _built_in(module.m_dist, field.name, row)
            elif isinstance(value, str) and value:
                parameters[field.name] = json.loads(value) if value.startswith("[") else value
            elif value != "" and value == value:  # NaN where the parameter does not apply
                parameters[field.name] = bool(value) if isinstance(field.default, bool) else value
        return family(**parameters)  # type: ignore[operator]
    return None
