"""What an experiment declares of the table that answers its question: what it measures, and its rows."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any

from pipeline.checks import InputError, whole_number
from pipeline.store import schema

# For some facts and parameters of a policy: a value, or a list of those allowed. None means "has none".
Conditions = Mapping[str, Any]

MOST_HORIZONS = 15
_PARAMETER_PREFIXES = ("policy_", "m_dist_", "assumed_")


class Measure(StrEnum):
    OVER_LEAST_REGRET = "over_least_regret"
    OVER_BASELINE = "over_baseline"
    REGRET = "regret"
    GAP = "gap"
    RATE = "rate"
    LIMIT_GAP = "limit_gap"
    VERDICT = "verdict"
    AGREEMENT = "agreement"

    @property
    def is_of_the_limit(self) -> bool:
        return self in (Measure.LIMIT_GAP, Measure.VERDICT)


@dataclass(frozen=True)
class AnswerSpec:
    """Each of `groups` is a row: a `name`, and the conditions that its policies meet.

    The policies in no group share a row if they agree in everything that `by` lists. A row shows the best of
    its policies, at each of so many `horizons`. `over_baseline` divides by the group named `baseline`.
    """

    measure: Measure = Measure.OVER_LEAST_REGRET
    groups: Sequence[Conditions] = ()
    by: Sequence[str] = ("policy",)
    horizons: int = 1
    baseline: str | None = None

    def __post_init__(self) -> None:
        if self.measure not in list(Measure):
            raise InputError(f"answer.measure={self.measure!r} is unknown. Use one of {', '.join(Measure)}.")
        by = [self.by] if isinstance(self.by, str) else self.by
        if not isinstance(by, list | tuple):
            raise InputError(f"answer.by={by!r} is not allowed. Use a list, such as [policy_name].")
        for name in by:
            _check_fact("answer.by", name)
        _check_groups(self.groups)
        if self.measure == Measure.OVER_BASELINE and self.baseline not in [g["name"] for g in self.groups]:
            raise InputError(
                f"answer.baseline={self.baseline!r} is no group's name, and over_baseline needs one. "
                "Name one of answer.groups."
            )
        object.__setattr__(self, "measure", Measure(self.measure))
        object.__setattr__(self, "by", tuple(by))
        object.__setattr__(self, "horizons", whole_number("answer.horizons", self.horizons, 1, MOST_HORIZONS))


def _check_fact(setting: str, name: object) -> None:
    facts = [name for name, variable in schema.VARIABLES.items() if variable.dims == ("policy",)]
    if name not in facts and not (isinstance(name, str) and name.startswith(_PARAMETER_PREFIXES)):
        raise InputError(
            f"{setting} names {name!r}, which describes no policy. Use a parameter's coordinate, such as "
            f"policy_k, or one of {', '.join(facts)}."
        )


def _check_condition(fact: str, allowed: object) -> None:
    _check_fact("answer.groups", fact)
    values = allowed if isinstance(allowed, list | tuple) else [allowed]
    if not all(isinstance(value, str | int | float | None) for value in values):
        raise InputError(
            f"answer.groups gives {fact} as {allowed!r}. Use a word, a number, true, false, null or a list."
        )


def _check_groups(groups: object) -> None:
    example = "{name: Without recall, returns_to_arms: false}"
    if not isinstance(groups, list | tuple):
        raise InputError(f"answer.groups={groups!r} is no list. Use one such as [{example}].")
    for group in groups:
        if not (isinstance(group, Mapping) and isinstance(group.get("name"), str)):
            raise InputError(f"The group {group!r} in answer.groups has no name. Write it as {example}.")
        for fact, allowed in conditions_of(group).items():
            _check_condition(fact, allowed)
    if repeated := [name for name, uses in Counter(group["name"] for group in groups).items() if uses > 1]:
        raise InputError(f"Two of answer.groups are called {repeated[0]!r}. Give each its own name.")


def conditions_of(group: Conditions) -> Conditions:
    return {fact: allowed for fact, allowed in group.items() if fact != "name"}


def answer_spec(declared: Mapping[str, Any] | str | None) -> AnswerSpec:
    """Check a declaration, given as a mapping or as the JSON that a store keeps."""
    return AnswerSpec(**json.loads(answer_json(declared) or "{}"))


def answer_json(declared: Mapping[str, Any] | str | None) -> str:
    """Check a declaration, and return it as a store keeps it: as JSON, or "" if it declares nothing.

    >>> answer_json({"measure": "gap"}), answer_json('{"measure": "gap"}'), answer_json({})
    ('{"measure": "gap"}', '{"measure": "gap"}', '')
    """
    given: object = declared or {}
    if isinstance(given, str):
        try:
            given = json.loads(given)
        except ValueError:
            given = declared
    if not isinstance(given, Mapping):
        raise InputError(f"answer={declared!r} is no mapping. Use one such as {{measure: gap}}.")
    keys = [one.name for one in fields(AnswerSpec)]
    if unknown := [key for key in given if key not in keys]:
        raise InputError(f"answer.{unknown[0]} is no setting. Use {', '.join(keys)}.")
    spec = AnswerSpec(**given)
    return json.dumps({key: getattr(spec, key) for key in given}, default=dict) if given else ""
