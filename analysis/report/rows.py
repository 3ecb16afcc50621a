"""The rows of the answer's table: which policies each holds, and what it and they are called."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from analysis.dataset import labels
from analysis.report.study import Study
from pipeline.store import schema
from pipeline.store.answer_spec import AnswerSpec, Conditions, conditions_of


class Row(NamedTuple):
    name: str
    # For each policy's label, what names it within the row. That is "" if the row's own name does.
    members: dict[str, str]


def policy_facts(sweep: xr.Dataset) -> set[str]:
    """Return the names of the facts and parameters by which rows can be chosen."""
    return {str(name) for name, variable in sweep.variables.items() if variable.dims == ("policy",)}


def _values(sweep: xr.Dataset, fact: str) -> list[object]:
    """Return a fact or a parameter of each policy, with None where it has none."""
    if fact not in policy_facts(sweep):
        return [None] * sweep.sizes["policy"]
    return [None if pd.isna(value) or value == "" else value for value in sweep.variables[fact].values]


def _meeting(sweep: xr.Dataset, conditions: Conditions) -> list[str]:
    """Return the policies that meet all these conditions."""
    meets = np.ones(sweep.sizes["policy"], bool)
    for fact, allowed in conditions.items():
        choices = allowed if isinstance(allowed, list | tuple) else [allowed]
        meets &= [(value in choices) or (value is None and "" in choices) for value in _values(sweep, fact)]
    return [policy for policy, is_met in zip(labels(sweep, "policy"), meets, strict=True) if is_met]


def alike(study: Study, policies: Sequence[str]) -> Row:
    """Name policies by what their names share, and each of them by the rest of its own."""
    parts = [study.name_parts[policy] for policy in policies]
    shared = [part for part in parts[0] if all(part in others for others in parts)]
    if len(policies) == 1:
        return Row(study.names[policies[0]], {policies[0]: ""})
    rest = (", ".join(part for part in own if part not in shared) for own in parts)
    members = {policy: text or study.names[policy] for policy, text in zip(policies, rest, strict=True)}
    return Row(", ".join(shared) if parts[0][0] in shared else "", members)


def _condition_text(fact: str, value: object) -> str:
    if value is not None and fact in schema.VARIABLES and schema.VARIABLES[fact].dtype == "bool":
        return f"{fact}: {'yes' if value else 'no'}"
    return f"{fact}: {value:g}" if isinstance(value, float) else f"{fact}: {value or 'none'}"


def rows(study: Study, spec: AnswerSpec) -> Iterator[Row]:
    """Yield the declared groups, and then the other policies by what `spec.by` lists."""
    grouped: set[str] = set()
    for group in spec.groups:
        grouped.update(members := _meeting(study.sweep, conditions_of(group)))
        yield Row(group["name"], {policy: study.names[policy] for policy in members})
    others: dict[tuple[object, ...], list[str]] = {}
    facts = [_values(study.sweep, fact) for fact in spec.by]
    for policy, *values in zip(labels(study.sweep, "policy"), *facts, strict=True):
        if policy not in grouped:
            others.setdefault(tuple(values), []).append(policy)
    named = {values: alike(study, policies) for values, policies in others.items()}
    uses = [row.name for row in named.values()]
    for shared, row in named.items():
        if row.name and uses.count(row.name) == 1:
            yield row
        else:
            name = ", ".join(map(_condition_text, spec.by, shared)) or "All the policies"
            yield Row(name, {policy: study.names[policy] for policy in row.members})
