"""Fills in the report's page."""

import base64
import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from analysis import typography
from analysis.agreement import OUTCOMES
from analysis.dataset import labels
from analysis.figures.layout import MOST_PANELS, spread
from analysis.report import by_prior, findings
from analysis.report.study import Study
from pipeline.estimates.evidence import USUAL_ERROR
from pipeline.formatting import counted

MOST_ROWS = 60
GENERATOR = "longrun-report"


@dataclass(frozen=True)
class Picture:
    name: str
    title: str
    caption: str
    svg: bytes

    @property
    def url(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg).decode()


@dataclass(frozen=True)
class _PriorSection:
    label: str
    summary: Markup
    fit_summary: str
    fit: list[tuple[str, str]]
    rankings: list[pd.DataFrame]
    crossovers: pd.DataFrame | None


def _facts(provenance: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield a fitted prior's facts. A long list, such as its atoms, is only counted."""
    for key, value in provenance.items():
        name = prefix + key.replace("_", " ")
        if isinstance(value, Mapping):
            yield from _facts(value, f"{name}: ")
        elif isinstance(value, list):
            short = ", ".join(typography.number(v, 4) if isinstance(v, float) else str(v) for v in value[:12])
            yield (
                name,
                short if len(value) <= 12 else f"{len(value):,} values, in the store's prior_provenance",
            )
        else:
            yield name, typography.number(value, 6) if isinstance(value, float) else str(value)


def _sections(study: Study) -> Iterator[_PriorSection]:
    priors = labels(study.sweep, "prior")
    tables = [study.standings(n) for n in study.ranking["n"].unique()]
    for prior in (priors[i] for i in spread(len(priors), MOST_PANELS)):
        rankings = [table[table["prior"] == prior] for table in tables]
        latest = next((ranking for ranking in rankings if ranking["mean"].notna().any()), rankings[0])
        provenance = json.loads(study.provenance.get(prior, "{}"))
        crossovers = (
            None if study.crossovers is None else study.crossovers[study.crossovers["prior"] == prior]
        )
        summary = by_prior.paragraph(study, prior, latest)
        fit_summary = str(provenance.pop("summary", ""))
        yield _PriorSection(prior, summary, fit_summary, list(_facts(provenance)), rankings, crossovers)


def _worst_fits(check: pd.DataFrame) -> pd.DataFrame:
    """Return the cells that do not agree, worst first, and at least the five that fit least well."""
    checked = check[check["outcome"] != "not checked"]
    order = checked.assign(a=checked["outcome"].map(OUTCOMES.index), b=checked["z"].abs())
    return order.sort_values(["a", "b"], ascending=False).head(max(5, int((order["a"] > 1).sum())))


def render(study: Study, title: str, pictures: list[Picture]) -> str:
    environment = Environment(
        loader=PackageLoader("analysis.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": typography.number,
        "span": typography.span,
        "pulls": typography.pulls,
        "counted": counted,
    }
    environment.tests["known"] = lambda value: not math.isnan(value)
    return environment.get_template("page.html").render(
        generator=GENERATOR,
        title=title,
        study=study,
        sizes=study.sweep.sizes,
        settings=study.sweep.attrs,
        cautions=list(findings.cautions(study)),
        findings=findings.overall(study),
        sections=list(_sections(study)),
        pictures=pictures,
        agreement=list(findings.agreement(study)),
        worst_fits=_worst_fits(study.check),
        exact_error=USUAL_ERROR,
        most_rows=MOST_ROWS,
    )
