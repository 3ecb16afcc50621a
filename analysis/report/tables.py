"""The page's tables on each prior, as headings and text."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from analysis.report import entries
from analysis.report.entries import LAWS, regret_text
from analysis.report.study import Study, milestones, of_prior
from analysis.typography import number, pulls, typeset
from pipeline.console.formatting import digits_to_tell
from pipeline.estimates.agreement import OUTCOMES

MOST_ROWS, _MOST_CROSSOVERS, _MOST_HORIZONS = 60, 12, 5
_PROVERS = {"paper": "the paper", "project": "this project (unrefereed)"}
# How a column is set, by its heading. The first is a title, and any other holds numbers.
_STYLES = {
    **dict.fromkeys(("Why", "overtakes", "Value"), "prose"),
    **dict.fromkeys(
        ("95% interval", "In the limit", "Proved by", "Law seen", "Fitted", "Theory predicts"), "word"
    ),
    **dict.fromkeys(("surely between", "Outcome", "Quantity"), "word"),
}


class PageTable(NamedTuple):
    caption: str
    styles: dict[str, str]  # under each column's heading
    rows: list[list[str]]
    total: int
    source: str  # the table of numbers that it comes from


def _table(
    caption: str, source: str, headings: Sequence[str], rows: Iterable[Sequence[str]], most: int = MOST_ROWS
) -> PageTable:
    """Keep the first rows, without the columns that are empty in them all."""
    every = list(rows)
    kept = [at for at in range(len(headings)) if any(row[at] for row in every[:most])]
    styles = {headings[at]: _STYLES.get(headings[at], "number") if at else "title" for at in kept}
    return PageTable(caption, styles, [[row[at] for at in kept] for row in every[:most]], len(every), source)


def _ranking(study: Study, prior: str, n: int, ranked: list[Any]) -> PageTable:
    points = [study.points.get((prior, cell.policy), {}).get(n) for cell in ranked]

    def row(cell: Any, point: Any) -> list[str]:
        if point is None:
            why = ": ".join(
                filter(None, [cell.note.replace("_", " "), study.facts[prior, cell.policy].reason])
            )
            return [study.names[cell.policy], "", "", why, "", "", "", "", ""]
        return [study.names[cell.policy], *entries.ranking(point, points[0]), number(cell.median, 2)]

    caption = f"Ranking on {study.names[prior]} at {pulls(n)} pulls"
    return _table(caption, "ranking", ["Policy", *entries.RANKING, "Median"], map(row, ranked, points))


def _other_horizons(study: Study, prior: str, cells: list[Any]) -> PageTable:
    chosen = milestones(study.sweep["n"].values.tolist(), _MOST_HORIZONS)
    least = study.sweep["least_regret"].sel(prior=prior, n=chosen)
    rows = [["The least possible", *map(number, least.values)]] if least.notnull().any() else []
    for cell in cells:
        if points := study.points.get((prior, cell.policy)):
            texts = (typeset(regret_text(points[n]).regret()) if n in points else "" for n in chosen)
            rows.append([study.names[cell.policy], *texts])
    headings = ["Policy", *(f"n = {pulls(n)}" for n in chosen)]
    return _table(f"Mean regret on {study.names[prior]} at other horizons", "curves", headings, rows)


def _verdicts(study: Study, prior: str, cells: list[Any]) -> PageTable:
    rows = (
        [
            study.names[c.policy],
            c.verdict,
            entries.limit_gap(c),
            c.verdict_reason,
            _PROVERS.get(c.proved_by, ""),
        ]
        for c in cells
    )
    headings = ["Policy", "In the limit", "The gap tends to", "Why", "Proved by"]
    return _table(f"Verdicts on {study.names[prior]}", "cells", headings, rows)


def _rates(study: Study, prior: str, cells: list[Any]) -> PageTable:
    def row(cell: Any) -> list[str]:
        law = LAWS[cell.law]
        if cell.law != cell.apparent_law:
            law += f" (so far: {LAWS[cell.apparent_law]})"
        slope = entries.slope(cell), entries.fitted_range(cell)
        return [study.names[cell.policy], law, *slope, entries.predicted_rate(cell)]

    headings = ["Policy", "Law seen", "Slope", "Fitted", "Theory predicts"]
    return _table(f"How the gap falls on {study.names[prior]}", "rates", headings, map(row, cells))


def _crossovers(study: Study, prior: str, flips: Iterable[Any]) -> PageTable:
    rows = (
        [study.names[f.winner], study.names[f.loser], number(f.n, 2), f"{number(f.after)} and {number(f.by)}"]
        for f in flips
    )
    headings = ["This policy", "overtakes", "at about n", "surely between"]
    caption = f"Crossovers on {study.names[prior]}, latest first"
    return _table(caption, "crossovers", headings, rows, _MOST_CROSSOVERS)


def _facts(provenance: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield a fitted prior's facts. A long list, such as its atoms, is only counted."""
    for key, value in provenance.items():
        name = prefix + key.replace("_", " ")
        if isinstance(value, Mapping):
            yield from _facts(value, f"{name}: ")
        elif isinstance(value, list):
            short = ", ".join(number(v, 4) if isinstance(v, float) else str(v) for v in value[:12])
            yield name, short if len(value) <= 12 else f"{len(value):,} values"
        else:
            yield name, number(value, 6) if isinstance(value, float) else str(value)


def on_prior(study: Study, prior: str) -> list[PageTable]:
    rankings = of_prior(study.ranking, prior).groupby("n", sort=False)
    cells = [cell for policy in study.policies["policy"] if (cell := study.facts[prior, policy]).has_verdict]
    tables = [_ranking(study, prior, n, list(ranked.itertuples())) for n, ranked in rankings]  # type: ignore[arg-type]
    tables += [table(study, prior, cells) for table in (_other_horizons, _verdicts, _rates)]
    if study.crossovers is not None:
        tables.append(_crossovers(study, prior, of_prior(study.crossovers, prior)[::-1].itertuples()))
    provenance = json.loads(of_prior(study.priors, prior)["prior_provenance"].iloc[0] or "{}")
    tables.append(
        _table(f"Where {study.names[prior]} comes from", "priors", ["Fact", "Value"], _facts(provenance))
    )
    return [table for table in tables if table.rows]


def worst_fits(study: Study) -> PageTable:
    """Return the cells that do not agree, worst first, and at least the five that fit least well."""
    checked = study.check[study.check["outcome"] != "not checked"]
    order = checked.assign(doubt=checked["outcome"].map(OUTCOMES.index), size=checked["z"].abs())
    count = max(5, int((order["doubt"] > 1).sum()))

    def row(cell: Any) -> list[str]:
        name = f"{study.names[cell.policy]} on {study.names[cell.prior]}"
        digits = min(digits_to_tell(cell.simulated, cell.exact, 3), 6)
        values = (
            pulls(cell.checkpoint),
            number(cell.simulated, digits),
            number(cell.exact, digits),
            number(cell.z, 2),
        )
        return [name, cell.outcome, cell.quantity.replace("_", "-"), *values]

    worst = order.sort_values(["doubt", "size"], ascending=False).head(count).itertuples()
    headings = ["Cell", "Outcome", "Quantity", "n", "Simulated", "Exact", "z"]
    return _table("The cells that fit least well", "check", headings, map(row, worst))
