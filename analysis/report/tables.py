"""The page's tables, as headings and cells of text."""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import pandas as pd
from markupsafe import Markup

from analysis.agreement import OUTCOMES
from analysis.report.by_prior import predicted_rate
from analysis.report.overall import PROVERS
from analysis.report.sentences import LAW_NAMES, factor, limit_gap, milestones, say
from analysis.report.study import Study, of_prior, with_a_verdict
from analysis.typography import number, pulls, span

MOST_ROWS, _MOST_CROSSOVERS, _MOST_HORIZONS = 60, 12, 5


class Column(NamedTuple):
    heading: str
    text: Callable[[pd.Series], str]
    style: str = "number"  # or "title", "word" or "prose"


class Table(NamedTuple):
    caption: str
    columns: list[Column]
    rows: list[list[str]]
    total: int
    source: str  # the table of numbers that it comes from


def _table(
    caption: str, source: str, data: pd.DataFrame, columns: list[Column], most: int = MOST_ROWS
) -> Table:
    """Write out the first rows, without the columns that are empty in them all."""
    rows = [[column.text(row) for column in columns] for _, row in data.head(most).iterrows()]
    kept = [at for at in range(len(columns)) if any(row[at] for row in rows)]
    return Table(
        caption, [columns[at] for at in kept], [[row[at] for at in kept] for row in rows], len(data), source
    )


def _policy(study: Study, heading: str = "Policy", column: str = "policy", style: str = "title") -> Column:
    return Column(heading, lambda row: study.names(row[column]), style)


def _place(cell: pd.Series) -> str:
    if math.isnan(cell["mean"]):
        return ""
    return f"{cell['rank']:.0f}" + f"–{cell['worst_rank']:.0f}\u00a0(tie)" * bool(cell["tied"])


def _basis(cell: pd.Series) -> str:
    if math.isnan(cell["mean"]):
        return ": ".join(filter(None, [cell["note"].replace("_", " "), cell["reason"]]))
    if cell["source"] == "exact":
        return "exact"
    return span(cell["interval_low"], cell["interval_high"]) if cell["trusted"] else cell["note"]


def _ranking(study: Study, ranked: pd.DataFrame) -> Table:
    ranked = ranked.merge(study.cells[["prior", "policy", "reason"]])
    least = ranked["mean"].min()
    columns = [
        _policy(study),
        Column("Place", _place),
        Column("Mean regret", lambda cell: number(cell["mean"])),
        Column("95% interval", _basis, "word"),
        Column("× the best here", lambda cell: factor(cell["mean"] / least) if least > 0 else ""),
        Column("× least possible", lambda cell: factor(cell["over_least_regret"])),
        Column("Excess", lambda cell: number(cell["excess_regret"])),
        Column("Gap", lambda cell: number(cell["gap"])),
        Column("Median", lambda cell: number(cell["median"])),
    ]
    return _table(f"Ranking at {pulls(ranked['n'].iloc[0])} pulls", "ranking", ranked, columns)


def _other_horizons(study: Study, prior: str) -> Table:
    curves = study.on(prior)
    chosen = milestones(study.sweep["n"].values.tolist(), _MOST_HORIZONS)
    points = curves[curves["n"].isin(chosen)]

    def text(point: Any) -> str:
        regret = number(point.mean) if point.exact else f"≈ {number(point.mean)}"
        return say("<strong>{}</strong>", regret) if point.rank == 1 else regret

    texts = {(point.policy, point.n): text(point) for point in points.itertuples()}
    rows = study.policies[study.policies["policy"].isin(points["policy"])]
    columns = [Column(f"n = {pulls(n)}", lambda row, n=n: texts.get((row["policy"], n), "")) for n in chosen]  # type: ignore[misc]
    table = _table("Mean regret at other horizons", "curves", rows, [_policy(study), *columns])
    least = points.drop_duplicates("n").set_index("n")["least_regret"]
    if least.notna().any():
        bound = [Markup("<i>least possible</i>"), *map(number, least)]
        table = table._replace(rows=[bound, *table.rows], total=table.total + 1)
    return table._replace(
        caption=f"{table.caption}: first place in bold" + ", and ≈ if simulated" * (not points["exact"].all())
    )


def _slope(cell: pd.Series) -> str:
    reach = cell["exponent_high"] - cell["exponent"]
    return number(round(cell["exponent"], 3)) + (f" ± {reach:.3f}" if reach >= 0.0005 else "")


def _judged(study: Study, prior: str) -> pd.DataFrame:
    return with_a_verdict(of_prior(study.facts, prior))


def _verdicts(study: Study, prior: str) -> Table:
    columns = [
        _policy(study),
        Column("In the limit", lambda cell: cell["verdict"], "word"),
        Column("The gap tends to", limit_gap, "word"),
        Column("Why", lambda cell: cell["verdict_reason"], "prose"),
        Column("Proved by", lambda cell: PROVERS.get(cell["proved_by"], ""), "word"),
    ]
    return _table("Verdicts", "cells", _judged(study, prior), columns)


def _rates(study: Study, prior: str) -> Table:
    def law(cell: pd.Series) -> str:
        return LAW_NAMES[cell["law"]] + f" (so far: {LAW_NAMES[cell['apparent_law']]})" * (
            cell["law"] != cell["apparent_law"]
        )

    columns = [
        _policy(study),
        Column("Law seen", law, "word"),
        Column("Last slope", _slope),
        Column("Theory predicts", predicted_rate, "word"),
    ]
    return _table("How the gap falls", "rates", _judged(study, prior), columns)


def _crossovers(study: Study, flips: pd.DataFrame) -> Table:
    columns = [
        _policy(study, "This policy", "winner"),
        _policy(study, "overtakes", "loser", "prose"),
        Column("at about n", lambda flip: number(flip["n"], 2)),
        Column("surely between", lambda flip: f"{number(flip['after'])} and {number(flip['by'])}", "word"),
    ]
    return _table("Crossovers, latest first", "crossovers", flips[::-1], columns, _MOST_CROSSOVERS)


def rankings(study: Study, prior: str) -> list[Table]:
    return [_ranking(study, ranked) for _, ranked in of_prior(study.ranking, prior).groupby("n", sort=False)]


def further(study: Study, prior: str) -> list[Table]:
    tables = [_other_horizons(study, prior), _verdicts(study, prior), _rates(study, prior)]
    if study.crossovers is not None:
        tables.append(_crossovers(study, of_prior(study.crossovers, prior)))
    return [table for table in tables if table.rows]


def worst_fits(study: Study) -> Table:
    """Return the cells that do not agree, worst first, and at least the five that fit least well."""
    checked = study.check[study.check["outcome"] != "not checked"]
    order = checked.assign(doubt=checked["outcome"].map(OUTCOMES.index), size=checked["z"].abs())
    worst = order.sort_values(["doubt", "size"], ascending=False).head(
        max(5, int((order["doubt"] > 1).sum()))
    )
    columns = [
        Column(
            "Cell",
            lambda cell: say("{} on {}", study.names(cell["policy"]), study.names(cell["prior"])),
            "title",
        ),
        Column("Outcome", lambda cell: cell["outcome"], "word"),
        Column("Quantity", lambda cell: cell["quantity"].replace("_", "-"), "word"),
        Column("n", lambda cell: number(cell["checkpoint"])),
        Column("Simulated", lambda cell: number(cell["simulated"], 6)),
        Column("Exact", lambda cell: number(cell["exact"], 6)),
        Column("z", lambda cell: number(cell["z"], 2)),
    ]
    return _table("The cells that fit least well", "check", worst, columns)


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


def origin(study: Study, prior: str) -> tuple[str, list[Table]]:
    """Return a fitted prior's summary and its facts. Any other prior has neither."""
    provenance = json.loads(of_prior(study.priors, prior)["prior_provenance"].iloc[0] or "{}")
    summary = str(provenance.pop("summary", ""))
    facts = pd.DataFrame(_facts(provenance), columns=["fact", "value"])
    columns = [
        Column("Fact", lambda row: row["fact"], "title"),
        Column("Value", lambda row: row["value"], "prose"),
    ]
    return summary, [_table("Where this prior comes from", "priors", facts, columns)] * bool(provenance)
