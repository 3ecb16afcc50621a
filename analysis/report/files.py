"""Makes a report's files: the page, the figures and the tables."""

import contextlib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from analysis.dataset import CELL, CURVE, as_sweep
from analysis.figures.layout import NothingToDraw
from analysis.figures.replicates import median_arm_gap, paths_shown, quantiles_shown
from analysis.report import folder as report_folder
from analysis.report import page, pictures
from analysis.report.answer import Answer, answer
from analysis.report.downloads import TABLES, as_csv, download
from analysis.report.folder import PAGE
from analysis.report.pictures import FIGURES
from analysis.report.study import Study, as_table, study, without_shared_law_of_m
from pipeline.checks import InputError
from pipeline.store.answer_spec import answer_json

FORMATS = ("png", "svg", "pdf")
DEFAULT_FORMATS = ("png", "svg")


def _tables(found: Study, given: Answer) -> dict[str, pd.DataFrame]:
    tables = found.tables | {"answer": given.as_table()}
    with contextlib.suppress(NothingToDraw):
        tables["gap_quantiles"] = as_table(
            quantiles_shown(found.sweep, pictures.UNLUCKY), (*CELL, "quantile", "n")
        ).dropna(subset="gap")
    with contextlib.suppress(NothingToDraw):
        tables["sample_paths"] = paths_shown(found.sweep)
    with contextlib.suppress(NothingToDraw):
        tables["arm_gap"] = as_table(median_arm_gap(found.sweep), CURVE).dropna(subset="median")
    return {name: table for name in TABLES if (table := tables.get(name)) is not None}


def save(
    ds: xr.Dataset, folder: Path, title: str | None, formats: Sequence[str], command: str = ""
) -> Answer:
    """Write the report, and return its answer. `command` is the one that does so."""
    if unknown := set(formats) - set(FORMATS):
        raise InputError(f"The format {min(unknown)!r} is unknown. Use a list of {', '.join(FORMATS)}.")
    found = study(ds)
    given = answer(found)
    drawn, tables = (
        pictures.draw(without_shared_law_of_m(found.sweep), given.figures, formats),
        _tables(found, given),
    )
    csv = {name: as_csv(table) for name, table in tables.items()}
    downloads = {name: download(name, tables[name], csv[name], found.shown_priors) for name in tables}
    contents: dict[str, bytes | None] = {f"tables/{name}.csv": csv.get(name) for name in TABLES}
    contents |= {f"figures/{name}.{kind}": None for name in FIGURES for kind in FORMATS}
    contents |= {f"figures/{one.name}.{kind}": one.images[kind] for one in drawn for kind in formats}
    contents[PAGE] = page.render(found, given, title, drawn, downloads, command).encode(errors="replace")
    report_folder.write(folder, contents)
    return given


def write_report(
    ds: xr.Dataset,
    folder: str | PathLike[str],
    title: str | None = None,
    formats: Sequence[str] = DEFAULT_FORMATS,
    answer: Mapping[str, Any] | None = None,
) -> Path:
    """Write report.html, figures/ and tables/ in `folder`, and return the page's path.

    The page is complete by itself. Its `title` is by default the sweep's question. `formats` are those of the
    figures' files: any of png, svg and pdf. `answer` declares the answer's table in place of the sweep's own,
    as in {"measure": "gap"}. An earlier report is replaced. Any other file is left alone, and if one is in
    the way, nothing is written.
    """
    if answer is not None:
        ds = as_sweep(ds).assign_attrs(answer=answer_json(answer))
    save(ds, Path(folder), title, formats)
    return Path(folder) / PAGE
