"""The answer to a sweep's question: one table, as the experiment declares it, and a few sentences on it.

Everything here is plain text, which the page escapes and the terminal prints.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from analysis.figures.layout import spread
from analysis.opening import unfinished
from analysis.report.answer_table import AnswerTable, Entry
from analysis.report.measures import METHODS
from analysis.report.rows import Row, policy_facts, rows
from analysis.report.study import Study
from analysis.typography import listed, pulls
from pipeline.console.formatting import counted
from pipeline.console.typos import suggestion
from pipeline.store.answer_spec import AnswerSpec, Measure, answer_spec, conditions_of
from pipeline.store.reading import OUTDATED

MOST_COLUMNS, MOST_ROWS, _MOST_UNGROUPED, _MOST_NAMED = 8, 60, 16, 3


@dataclass(frozen=True)
class Answer:
    question: str
    warnings: list[str]
    sentences: list[str]
    caption: str
    columns: dict[str, str]  # each prior's name, under its label
    rows: list[tuple[str, list[Entry]]]
    figures: tuple[str, ...]

    @property
    def has_best(self) -> bool:
        return any(entry.is_best for _, row in self.rows for entry in row)

    def as_table(self) -> pd.DataFrame:
        listing = [
            (name, prior, *entry)
            for name, row in self.rows
            for prior, entry in zip(self.columns, row, strict=False)
        ]
        return pd.DataFrame(listing, columns=["row", "prior", *Entry._fields]).astype({"n": "Int64"})


def _spec(study: Study) -> AnswerSpec:
    """Return the sweep's own declaration, or the default, as far as the sweep has what it needs."""
    declared = study.sweep.attrs.get("answer", "")
    spec = answer_spec(declared)
    if not declared and len(study.policies) > _MOST_UNGROUPED and study.policies["policy_name"].all():
        spec = replace(spec, by=["policy_name"])
    if spec.measure is Measure.OVER_LEAST_REGRET and not (study.sweep["least_regret"] > 0).any():
        spec = replace(spec, measure=Measure.REGRET)
    return spec


def _on_every_prior(study: Study) -> str:
    total = len(study.priors)
    return {1: "on this prior", 2: "on both priors"}.get(total, f"on all {total:,} priors")


def _who_is_best(study: Study, groups: Sequence[Row]) -> Iterator[str]:
    """Name the rows that have a first place on every prior, and not only on those shown."""
    firsts = study.curves[(study.curves["n"] == study.horizon) & (study.curves["rank"] == 1)]
    if len(groups) < 2 or firsts["prior"].nunique() < len(study.priors):
        return
    wins = {row.name: firsts.loc[firsts["policy"].isin(row.members), "prior"].nunique() for row in groups}
    where = f"{_on_every_prior(study)} at {pulls(study.horizon)} pulls"
    if always := [name for name, count in wins.items() if count == len(study.priors)]:
        best = "best or tied for best" if sum(wins.values()) > len(study.priors) else "best"
        yield f"Of those swept, the {best} {where}: {listed(always, _MOST_NAMED)}."
    else:
        yield f"Of those swept, none is best {where}."


def _who_is_optimal(study: Study, groups: Sequence[Row]) -> str:
    """Name the rows that hold one policy that is optimal on every prior."""
    cells, where = study.cells, f"in the limit {_on_every_prior(study)}"
    is_always = (cells["has_verdict"] & (cells["verdict"] == "optimal")).groupby(cells["policy"]).all()
    if is_always.all() and len(is_always) > 1:
        return f"All of those swept are optimal {where}."
    if always := [row.name for row in groups if is_always[list(row.members)].any()]:
        return f"Optimal {where}: {listed(always, _MOST_NAMED + 1)}."
    return f"None of those swept is known to be optimal {where}."


def agreement(study: Study) -> str:
    outcomes = study.check["outcome"].value_counts().drop("not checked", errors="ignore")
    if not len(outcomes):
        return ""
    agreeing, checked = outcomes.get("agrees", 0), counted(outcomes.sum(), "checked cell")
    return f"The simulation agrees with the exact curves in {agreeing:,} of {checked}."


def _key(
    study: Study, spec: AnswerSpec, groups: Sequence[Row], shown: Sequence[tuple[str, Entry]]
) -> Iterator[str]:
    """Say how to read the table, given each entry with its prior."""
    cells = study.cells[study.cells["policy"].isin([entry.policy for _, entry in shown])]
    if any(len(row.members) > 1 for row in groups):
        which = "worst" if spec.measure is Measure.AGREEMENT else "best"
        yield f"A row of several policies shows the {which} of those swept, and names it."
    points = [
        study.points[prior, entry.policy][entry.n] for prior, entry in shown if entry.policy and entry.n
    ]
    if any("±" in entry.text for _, entry in shown):
        yield "A value with ± is a simulated mean and its standard error."
    elif points and all(point.exact for point in points):
        yield "Values are exact."
    if spec.measure.is_of_the_limit and (cells["proved_by"] == "project").any():
        yield "Some verdicts rest on this project's own proofs, which are unrefereed."
    rules = study.policies[study.policies["policy"].isin(cells["policy"])]
    if len(rebuilt := rules["policy"][rules["rule_fidelity"] == "reconstructed"]):
        families = list(dict.fromkeys(study.name_parts[policy][0] for policy in rebuilt))
        yield f"Reconstructed without the source at hand: {listed(families, _MOST_NAMED)}."
    if spec.measure is Measure.REGRET and study.sweep["least_regret"].isnull().all():
        yield "The least possible regret was not computed; optimum=true adds it."


def _cell_names(study: Study, cells: pd.DataFrame) -> str:
    pairs = zip(cells["policy"], cells["prior"], strict=True)
    return listed([f"{study.names[policy]} on {study.names[prior]}" for policy, prior in pairs], 2)


def _warnings(study: Study, spec: AnswerSpec) -> Iterator[str]:
    """Yield what a reader must know before trusting the answer."""
    if len(wrong := study.check[study.check["outcome"] == "disagrees"]):
        yield f"Simulation and theory disagree, so do not rely on these results: {_cell_names(study, wrong)}."
    if missing := unfinished(study.sweep):
        yield f"This sweep is unfinished: {missing}. Run its command again to finish it."
    if len(failed := study.cells[study.cells["status"] == "failed"]):
        yield f"Failed: {_cell_names(study, failed)}. The first reason given: {failed['reason'].iloc[0]}"
    if outdated := study.sweep.encoding.get(OUTDATED):
        yield outdated
    facts = policy_facts(study.sweep)
    for name in sorted({*spec.by, *(name for group in spec.groups for name in conditions_of(group))} - facts):
        yield f"The rows are chosen by {name}, which no policy here has.{suggestion(name, facts)}"


def _question(study: Study) -> str:
    """Return the sweep's own question, or else the one that any sweep answers."""
    if own := str(study.sweep.attrs.get("question", "")).strip():
        return own
    priors, policies = study.priors["name"].tolist(), study.policies["name"].tolist()
    where = priors[0] if len(priors) == 1 else f"each of {len(priors):,} priors"
    if len(policies) == 1:
        return f"How well does {policies[0]} do on {where}?"
    return f"Which of {len(policies):,} policies does best on {where}?"


def _findings(study: Study, table: AnswerTable, groups: Sequence[Row]) -> Iterator[str]:
    measure = table.spec.measure
    if measure is Measure.AGREEMENT:
        yield agreement(study) or "No cell has both replicates and an exact curve."
    elif not measure.is_of_the_limit:
        yield from _who_is_best(study, groups)
    if measure.is_of_the_limit or measure is Measure.RATE:
        yield _who_is_optimal(study, groups)
    if measure is Measure.RATE and (ranges := table.fitted_ranges):
        fitted = f", fitted {min(ranges)}" if len(ranges) == 1 else ""
        yield f"A slope is given where the gap falls as a power of n, and is that power{fitted}."


def answer(study: Study) -> Answer:
    spec = _spec(study)
    method, groups = METHODS[spec.measure], list(rows(study, spec))
    table = AnswerTable(study, spec, groups[: max(len(spec.groups), MOST_ROWS // spec.horizons)])
    priors = [study.shown_priors[at] for at in spread(len(study.shown_priors), MOST_COLUMNS)]
    body = list(table.rows(priors))

    sentences = [*_findings(study, table, groups)]
    placed = [pair for _, row in body for pair in zip(priors, row, strict=False)]
    sentences += _key(study, spec, table.groups, placed)
    for shown, every, plural in ((priors, study.priors, "priors"), (table.groups, groups, "rows")):
        if len(shown) < len(every):
            sentences.append(f"The table has {len(shown)} of the {len(every):,} {plural}; the data have all.")
    at = f"at {pulls(study.horizon)} pulls"
    if len(table.horizons) > 1:
        at = "at several horizons" if len(groups) > 1 else f"of {groups[0].name}"
    caption = method.caption.format(at=at, baseline=spec.baseline)
    columns = {prior: study.names[prior] for prior in priors}
    warnings = list(_warnings(study, spec))
    return Answer(_question(study), warnings, sentences, caption, columns, body, method.figures)
