"""Says what each policy and prior of a sweep is, from the facts that the store keeps."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from analysis.report.rows import alike
from analysis.report.study import Study
from analysis.typography import listed, number

_MOST_LISTED = 6
# By whether it is told the prior, and the horizon.
_TOLD = {
    (False, False): "It is told neither the prior nor the horizon.",
    (True, False): "It is told a prior, but not the horizon.",
    (False, True): "It is told the horizon, but not the prior.",
    (True, True): "It is told a prior and the horizon.",
}
_FIDELITY = {
    "paper": "Implemented as its source states it.",
    "published code": "Implemented after its authors' published code.",
    "reconstructed": "Reconstructed without its source at hand, so details may differ.",
    "project": "Worked out by this project.",
    "user": "A rule written by whoever ran this sweep.",
}
_FAMILIES = {
    "uniform": "θ is uniform between the two numbers.",
    "beta": "θ is c times a Beta(a, b) variable. The larger b is, the rarer are arms near c.",
    "discrete": "θ takes each value with its weight, so some arms have θ = c exactly.",
    "logit_normal": "ln(θ/(c − θ)) is normal, with this mean and deviation. Arms near c are very rare.",
    "weibull_odds": "θ/(c − θ) has a Weibull law. Arms near c are extremely rare.",
    "empirical": "A law fitted to a file of counts. “npmle” assumes no shape, and “beta” a Beta law.",
    "scipy": "θ has this law of SciPy's.",
}


class Definition(NamedTuple):
    name: str
    meaning: str
    notes: str
    label: str  # the first, as the store writes it
    has_more: bool = False


def _memory(rule: Any) -> str:
    """Say what a policy keeps, in the paper's terms. In an old store a fact can be NaN, for unknown."""
    if rule.returns_to_arms == 1:
        return "It has memory, and can go back to an earlier arm."
    if rule.remembers_discarded == 1:
        return "It has memory of the arms that it has left, but never goes back to one."
    if rule.remembers_discarded != 0:
        return ""
    without = "It has no memory: it keeps nothing from an arm that it has left, and never goes back to one."
    return f"{without} It is stationary." if rule.stationary == 1 else without


def policies(study: Study) -> Iterator[Definition]:
    """Define the policies, together where only their parameters differ."""
    facts = study.policies.columns.difference(["policy", "name", "policy_k"]).tolist()
    for _, family in study.policies.groupby(facts, sort=False, dropna=False):
        rule, row = family.iloc[0], alike(study, family["policy"].tolist())
        notes = [_memory(rule), _TOLD[rule.told_prior, rule.told_horizon]] if rule.rule_kind else []
        if rule.rule_source:
            notes.append(f"Source: {rule.rule_source}.")
        notes.append(_FIDELITY.get(rule.rule_fidelity, ""))
        members = listed(list(row.members.values()), _MOST_LISTED)
        yield Definition(
            ": ".join(filter(None, [row.name, members])),
            rule.rule_description or "The store does not describe this policy.",
            " ".join(notes),
            rule.policy,
            len(family) > 1,
        )


def priors(study: Study) -> Iterator[Definition]:
    for row in study.priors[study.priors["prior"].isin(study.shown_priors)].itertuples():
        sizes = {
            "The best possible arm has c = {}.": row.c,
            "An untried arm wins with chance {}.": row.prior_mean,
        }
        notes = " ".join(text.format(number(size, 4)) for text, size in sizes.items() if number(size))
        meaning = _FAMILIES.get(row.prior_name, "A law given by whoever ran this sweep.")
        meaning += " " + str(json.loads(row.prior_provenance or "{}").get("summary", ""))
        yield Definition(row.name, meaning, notes, row.prior)
