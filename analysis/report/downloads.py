"""The report's tables as CSV: in files beside the page, and as links that the page itself holds."""

import base64
import io
import zipfile
from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from pipeline.console.formatting import without_formula

# A larger table is zipped. If that is too large, the page holds its own priors, to fewer digits.
_MOST_PLAIN, _MOST_ZIPPED = 300_000, 1_000_000
TABLES = {
    "answer": "the table of the answer, with the policy and the checkpoint behind each entry",
    "curves": "each cell at each checkpoint: regret, gap, intervals, place, slope and the yardsticks",
    "ranking": "the rankings of this page, with the quantiles of single replicates",
    "cells": "each cell's status, verdict, limit and proof",
    "rates": "the law and the slope of each gap",
    "best_policy": "the best policy at each checkpoint",
    "best_k": "the best k of Fixed run at each checkpoint",
    "crossovers": "where one policy overtakes another",
    "check": "the simulation against the exact curves",
    "sample_paths": "the single replicates that are drawn",
    "gap_quantiles": "the 95% quantile of a single replicate's gap",
    "arm_gap": "how far the arm in use falls short of c",
    "policies": "each policy's name, rule and source",
    "priors": "each prior's name, c, mean and origin",
}


class Download(NamedTuple):
    file: str
    meaning: str
    url: str  # empty if the table is too large for the page
    is_whole: bool


def as_csv(table: pd.DataFrame, float_format: str | None = None) -> bytes:
    """Return CSV in which a spreadsheet takes no text for a formula, and reads θ as θ."""
    texts = table.select_dtypes(exclude=["number", "bool"])
    safe = table.assign(
        **{
            name: texts[name].map(
                {text: without_formula(str(text)) for text in texts[name].dropna().unique()}
            )
            for name in texts
        }
    )
    return safe.to_csv(index=False, lineterminator="\r\n", float_format=float_format).encode(
        "utf-8-sig", "replace"
    )


def _packed(name: str, csv: bytes) -> tuple[str, str]:
    """Return a file's name and its data URL, which is empty if it is too large."""
    if len(csv) <= _MOST_PLAIN:
        return f"{name}.csv", "data:text/csv;base64," + base64.b64encode(csv).decode()
    packed = io.BytesIO()
    if len(csv) <= 10 * _MOST_ZIPPED:
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr(zipfile.ZipInfo(f"{name}.csv"), csv, zipfile.ZIP_DEFLATED)
    if not 0 < packed.tell() <= _MOST_ZIPPED:
        return f"{name}.csv", ""
    return f"{name}.csv.zip", "data:application/zip;base64," + base64.b64encode(packed.getvalue()).decode()


def download(name: str, table: pd.DataFrame, csv: bytes, shown_priors: Collection[str]) -> Download:
    file, url = _packed(name, csv)
    if url or "prior" not in table:
        return Download(file, TABLES[name], url, True)
    file, url = _packed(name, as_csv(table[table["prior"].isin(shown_priors)], "%.7g"))
    return Download(file, TABLES[name], url, False)
