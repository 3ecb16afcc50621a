"""Sees a store of an earlier release as one of today's. The next sweep writes it so.

Format 1 had no record and no version of its theory, and it kept several facts only in names and sentences.
This is the one place that reads them from there. Any other new variable is blank until the store is swept.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.store import schema
from pipeline.store.layout import Layout, digest_of
from pipeline.store.location import Location, StoreError
from pipeline.store.record import Record

Tables = dict[str, NDArray[Any]]

IN_EVERY_FORMAT = {
    *("successes", "arms", "pseudo_regret", "status", "verdict", "lower_bound"),
    *("prior", "policy", "replicate", "n", schema.MARKS),
}
# It held 0, or 1 once the verdict was stored, or 2 with the curves.
_THEORY = schema.Variable(f"{schema.BOOKKEEPING}/theory", schema.MODEL_DIMS, "int64", "")
RETIRED = {_THEORY.name: _THEORY}
# What format 1's theory counts as. Every later version is higher, so the next sweep solves it afresh.
_FIRST_THEORY = 1
_WITHDRAWN = "An earlier release's verdict was withdrawn. Sweep this cell again for today's."


def upgraded(location: Location, record: Record) -> tuple[Record, Tables]:
    """Return the record in today's format, and the arrays that take the place of the store's."""
    old = record.layout
    settings = {"question": "", "commands": "[]"} | old.settings | {"format_version": schema.FORMAT_VERSION}
    is_first = _THEORY.name in old.arrays and schema.VERDICTS.versions not in old.arrays
    arrays = {name: array for name, array in old.arrays.items() if name not in RETIRED}
    record = replace(record, layout=Layout(dict(sorted(settings.items())), arrays))
    if not is_first:
        return record, {}
    grid = old.arrays["n"].load(location)
    if (np.diff(grid) <= 0).any():
        raise StoreError(
            f"The checkpoints of {location} are damaged, or another program has saved over them, and format "
            "1 cannot tell what else was saved. Choose another store."
        )
    theory = _first_theory(location, old, is_tuned=~record.columns["policy_single_path"])
    # Its bound was the bare asymptotic formula, even where that is more than any regret can be.
    bound = old.arrays["lower_bound"].load(location)
    bound[bound > np.outer(record.columns["c"], grid)] = np.nan
    versions = schema.THEORY_OF["lower_bound"].versions
    return record, theory | {"lower_bound": bound, versions: np.full(len(bound), _FIRST_THEORY)}


def _first_theory(location: Location, old: Layout, is_tuned: NDArray[np.bool_]) -> Tables:
    """Return it marked as stale. It judged a tuned policy by a run with one tuning, which is withdrawn."""
    solved = old.arrays[_THEORY.name].load(location)
    tables = {
        fact.name: old.arrays[fact.name].load(location) for fact in schema.FACTS if fact.name in old.arrays
    }
    is_withdrawn = (solved >= 1) & is_tuned
    for name, table in tables.items():
        stand_in = {"verdict": "unknown", "verdict_reason": _WITHDRAWN}.get(name, schema.VARIABLES[name].fill)
        table[is_withdrawn] = stand_in
    kind = np.where(np.isin(tables["verdict"], ["", "unknown"]), tables["verdict"], "constant")
    kind[np.char.find(tables["verdict_reason"].astype(str), "The limit is random") >= 0] = "random"
    return tables | {
        "limit_kind": kind,
        schema.VERDICTS.versions: _FIRST_THEORY * (solved >= 1),
        schema.CELL_CURVES.versions: _FIRST_THEORY * (solved == 2),
    }


def implied_facts(columns: Tables) -> Tables:
    """Return what a released store's columns say of the facts that it lacks: 1, 0, or NaN if nothing."""
    name = columns["policy_name"]
    if "rule_kind" not in columns:
        is_tuned = ~columns["policy_single_path"] | (columns.get("policy_tuned_for", 0) > 0)
        reads_prior = np.isin(name, ["random_run", "cbt", "two_target", "gittins"])
        return {"told_horizon": is_tuned, "told_prior": reads_prior}
    # No released boundary changed as the run went on, and only recall kept anything of a discarded arm.
    kind = columns["rule_kind"]
    recalls = np.where(kind == "", np.nan, kind == "recall")
    is_stationary = (kind == "boundary") | np.isin(name, ["fixed_run", "random_run", "heavy_run"])
    is_known = is_stationary | (kind == "recall") | (name == "growing_run")
    stationary = np.where(is_known, is_stationary, np.nan)
    return {"stationary": stationary, "remembers_discarded": recalls, "returns_to_arms": recalls.copy()}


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
