"""Says what each policy and prior of a sweep is, from the facts that the store keeps."""

from collections.abc import Iterator
from typing import NamedTuple

from markupsafe import Markup

from analysis.report.study import Study
from analysis.typography import number

_MEMORY = {
    "run": "It has no memory: of past results it knows only the current run of failures.",
    "boundary": "It remembers the current arm's successes and failures, and never goes back to an arm.",
    "function": "It remembers the current arm's record, and never goes back to an arm.",
    "recall": "It remembers earlier arms, and can go back to them.",
}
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
    names: Markup
    meaning: str
    notes: str
    label: str  # the first, as the store writes it
    has_more: bool = False


def policies(study: Study) -> Iterator[Definition]:
    """Define the policies, together where only their parameters differ."""
    facts = [
        "policy_name",
        "rule_description",
        "rule_kind",
        "told_prior",
        "told_horizon",
        "rule_fidelity",
        "rule_source",
    ]
    for (_, rule, kind, *told, fidelity, source), alike in study.policies.groupby(facts, sort=False):
        knows = f"{_MEMORY[kind]} {_TOLD[told[0], told[1]]}" if kind in _MEMORY else ""
        origin = f"Source: {source}. " * bool(source) + _FIDELITY.get(fidelity, "")
        meaning = rule or "The store does not describe this policy."
        yield Definition(
            study.names.of(alike["policy"]),
            meaning,
            f"{knows} {origin}".strip(),
            alike["policy"].iloc[0],
            len(alike) > 1,
        )


def priors(study: Study) -> Iterator[Definition]:
    for row in study.priors[study.priors["prior"].isin(study.shown_priors)].itertuples():
        sizes = {
            "The best possible arm has c = {}.": row.c,
            "An untried arm wins with chance {}.": row.prior_mean,
        }
        notes = " ".join(text.format(number(size, 4)) for text, size in sizes.items() if number(size))
        meaning = _FAMILIES.get(row.prior_name, "A law given by whoever ran this sweep.")
        yield Definition(study.names(row.prior), meaning, notes, row.prior)
