"""Fills in the report's page."""

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version
from importlib.resources import files
from itertools import accumulate

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from analysis import typography
from analysis.report import definitions, entries, explorer, tables
from analysis.report.answer import Answer, agreement
from analysis.report.downloads import Download
from analysis.report.folder import GENERATOR
from analysis.report.pictures import Picture
from analysis.report.study import Study
from pipeline.console.formatting import counted

# A page must go by mail. The figures get what room is left, and the first of them matter most.
_MOST_BYTES, _BYTES_AROUND_A_FIGURE = 9_900_000, 4_000
_MADE_WITH = ("longrun-bandits", "xarray", "matplotlib", "plotly")


def _scripts() -> list[str]:
    """Return the page's scripts. plotly.js comes from the installed plotly package."""
    own, library = files("analysis.report"), files("plotly") / "package_data" / "plotly.min.js"
    return [path.read_text(encoding="utf-8") for path in (own / "page.js", library, own / "explorer.js")]


def _permit(script: str) -> str:
    """Return what lets this script run under the page's security policy, which lets no other."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def render(
    study: Study,
    answer: Answer,
    title: str | None,
    pictures: Sequence[Picture],
    downloads: Mapping[str, Download],
    command: str = "",
) -> str:
    environment = Environment(
        loader=PackageLoader("analysis.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"pulls": typography.pulls, "unbroken": typography.unbroken, "counted": counted}
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    scripts = _scripts()
    fill = partial(
        environment.get_template("page.html").render,
        generator=GENERATOR,
        title=title or answer.question,
        study=study,
        sizes=study.sweep.sizes,
        settings=study.sweep.attrs,
        answer=answer,
        policies=list(definitions.policies(study)),
        priors=list(definitions.priors(study)),
        sections={prior: tables.on_prior(study, prior) for prior in study.shown_priors},
        ranking_headings=entries.RANKING,
        agreement=agreement(study),
        worst_fits=tables.worst_fits(study),
        downloads=downloads,
        commands=json.loads(study.sweep.attrs.get("commands", "[]")),
        report_command=command,
        made_with=", ".join(f"{package} {version(package)}" for package in _MADE_WITH),
        explorer=explorer.data(study),
        scripts=list(map(Markup, scripts)),
        permits=" ".join(map(_permit, scripts)),
    )
    room = _MOST_BYTES - len(fill(pictures=[], left_out=[]).encode(errors="replace"))
    sizes = (len(one.url) + len(one.phone_url) + _BYTES_AROUND_A_FIGURE for one in pictures)
    fitting = max(1, sum(total <= room for total in accumulate(sizes)))
    return fill(pictures=pictures[:fitting], left_out=pictures[fitting:])
