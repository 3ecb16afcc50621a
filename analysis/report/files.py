"""Makes a report's files: the page, the figures and the tables."""

import contextlib
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import pandas as pd
import xarray as xr

from analysis.dataset import CURVE
from analysis.figures.layout import NothingToDraw
from analysis.figures.replicates import median_arm_gap, paths_shown
from analysis.report import folder as report_folder
from analysis.report import page, pictures
from analysis.report.downloads import TABLES, as_csv, download
from analysis.report.findings import Findings, findings
from analysis.report.folder import PAGE
from analysis.report.pictures import FIGURES
from analysis.report.study import Study, as_table, study, without_shared_law_of_m
from pipeline.checks import InputError

FORMATS = ("png", "svg", "pdf")
DEFAULT_FORMATS = ("png", "svg")


def _tables(found: Study) -> dict[str, pd.DataFrame]:
    tables = found.tables
    with contextlib.suppress(NothingToDraw):
        tables["sample_paths"] = paths_shown(found.sweep)
    with contextlib.suppress(NothingToDraw):
        tables["arm_gap"] = as_table(median_arm_gap(found.sweep), CURVE).dropna(subset="median")
    return {name: table for name in TABLES if (table := tables.get(name)) is not None}


def save(ds: xr.Dataset, folder: Path, title: str | None, formats: Sequence[str]) -> tuple[Study, Findings]:
    """Write the report, and return what it says."""
    if unknown := set(formats) - set(FORMATS):
        raise InputError(f"The format {min(unknown)!r} is unknown. Use a list of {', '.join(FORMATS)}.")
    found = study(ds)
    words, drawn, tables = (
        findings(found),
        pictures.draw(without_shared_law_of_m(found.sweep), formats),
        _tables(found),
    )
    csv = {name: as_csv(table) for name, table in tables.items()}
    downloads = {name: download(name, tables[name], csv[name], found.shown_priors) for name in tables}
    contents: dict[str, bytes | None] = {f"tables/{name}.csv": csv.get(name) for name in TABLES}
    contents |= {f"figures/{name}.{kind}": None for name in FIGURES for kind in FORMATS}
    contents |= {f"figures/{one.name}.{kind}": one.images[kind] for one in drawn for kind in formats}
    contents[PAGE] = page.render(found, words, title, drawn, downloads).encode(errors="replace")
    report_folder.write(folder, contents)
    return found, words


def write_report(
    ds: xr.Dataset,
    folder: str | PathLike[str],
    title: str | None = None,
    formats: Sequence[str] = DEFAULT_FORMATS,
) -> Path:
    """Write report.html, figures/ and tables/ in `folder`, and return the page's path.

    The page is complete by itself. Its `title` is by default the sweep's question. `formats` are those of the
    figures' files: any of png, svg and pdf. An earlier report is replaced. Any other file is left alone, and
    if one is in the way, nothing is written.
    """
    save(ds, Path(folder), title, formats)
    return Path(folder) / PAGE
