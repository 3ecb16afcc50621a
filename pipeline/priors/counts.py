"""Reads a file with one row for each arm: its successes, and its trials or failures."""

import os
import re
from typing import NamedTuple

import numpy as np

from pipeline.checks import MAX_HORIZON, InputError
from pipeline.priors.base import Floats
from pipeline.tables import Row, read_rows, to_number

_ROWS_ABOVE_HEADER = 100
_TOTALS = {"total", "total:", "totals", "grand total", "subtotal", "sum"}


class Counts(NamedTuple):
    """The distinct outcomes in order, and how many arms had each. The rows' order leaves no trace."""

    successes: Floats
    trials: Floats
    arms: Floats

    @property
    def failures(self) -> Floats:
        return self.trials - self.successes

    @property
    def pooled_rate(self) -> float:
        return float((self.arms * self.successes).sum() / (self.arms * self.trials).sum())


class Columns(NamedTuple):
    """The headers to look for. A file needs `trials` or `failures`; if it has both, they must agree."""

    successes: str = "successes"
    trials: str | None = "trials"
    failures: str | None = "failures"


def tally(successes: Floats, trials: Floats) -> Counts:
    """Group arms by outcome. One with no trials says nothing about the prior, and is left out."""
    outcomes, arms = np.unique((trials + 1j * successes)[trials > 0], return_counts=True)
    return Counts(outcomes.imag.copy(), outcomes.real.copy(), arms.astype(float))


def read_counts(path: str | os.PathLike[str], columns: Columns) -> Counts:
    """Return a file's counts, or raise InputError with the row at fault."""
    rows = read_rows(path)
    start, places = _find_header(rows, columns, path)
    header = rows[start][1]
    rows = [row for row in rows[start + 1 :] if row[1] != header and not _is_comment(row[1])]
    outcomes = np.array([_outcome(cells, header, places, f"{path}, row {number}") for number, cells in rows])
    outcomes = _without_total(rows, outcomes.astype(float), path)
    if not len(outcomes) or not outcomes[:, 0].any():
        raise InputError(
            f"{path} has no arm with a success, and c must be positive. Add arms that have some."
        )
    return tally(*outcomes.T)


def _spelling(name: object) -> str:
    return re.sub(r"[\s_-]+", "", str(name)).casefold()


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("# ") and not any(cell.isdecimal() for cell in cells)


def _find_header(rows: list[Row], columns: Columns, path: object) -> tuple[int, dict[str, int]]:
    """Return the header's place among the rows, and the place in it of each column that it has."""
    wanted = {role: _spelling(name) for role, name in columns._asdict().items() if name is not None}
    for start, (number, cells) in enumerate(rows[:_ROWS_ABOVE_HEADER]):
        names = list(map(_spelling, cells))
        places = {role: names.index(name) for role, name in wanted.items() if name in names}
        if "successes" in places and len(places) > 1:
            for place in places.values():
                if names.count(names[place]) > 1 or list(places.values()).count(place) > 1:
                    raise InputError(
                        f"{path}, row {number}: the header {cells[place]} is used twice. "
                        "Give each column its own."
                    )
            return start, places
    raise InputError(_no_header(rows, columns, path))


def _no_header(rows: list[Row], columns: Columns, path: object) -> str:
    if not rows:
        return (
            f"{path} is empty. Give it a header {columns.successes},{columns.trials} and a row for each arm."
        )
    widest = max((cells for _, cells in rows[:_ROWS_ABOVE_HEADER]), key=len)
    sizes = " or ".join(str(name) for name in columns[1:] if name is not None)
    return (
        f"{path} needs columns headed {columns.successes} and {sizes}, and has {str(widest)[:200]}. "
        "Add a header, or name yours with prior.successes=… and prior.trials=… or prior.failures=…"
    )


def _outcome(cells: list[str], header: list[str], places: dict[str, int], row: str) -> tuple[int, int]:
    """Return one arm's successes and trials."""
    if len(cells) > len(header) and cells[len(header)][:1].isdecimal():
        raise InputError(
            f"{row} has {len(cells)} cells under {len(header)} headers, so its columns may have slipped. "
            "Give every column a header, and write numbers without commas."
        )
    counts = {role: _count(cells[i] if i < len(cells) else "", row, header[i]) for role, i in places.items()}
    successes = counts["successes"]
    trials = counts["trials"] if "trials" in counts else successes + counts["failures"]
    if successes > trials:
        raise InputError(
            f"{row} has {successes} successes in {trials} trials. Successes cannot exceed trials."
        )
    if successes + counts.get("failures", trials - successes) != trials:
        raise InputError(
            f"{row}: {successes} successes and {counts['failures']} failures do not make {trials} trials. "
            "Correct the row, or leave a column out with prior.trials=null or prior.failures=null."
        )
    return successes, trials


def _count(cell: str, row: str, column: str) -> int:
    if cell.isdecimal() and len(cell) < 16:
        return int(cell)
    count = to_number(cell, f"{row}, {column}", whole=True)
    if not 0 <= count <= MAX_HORIZON:
        raise InputError(f"{row}, {column}: {cell} is not allowed. Use a count from 0 to {MAX_HORIZON:g}.")
    return int(count)


def _without_total(rows: list[Row], outcomes: Floats, path: object) -> Floats:
    """Drop a spreadsheet's row of totals, which would pass for one very well measured arm."""
    labelled = [i for i, (_, cells) in enumerate(rows) if not _TOTALS.isdisjoint(map(str.lower, cells))]

    def adds_up(i: int) -> bool:
        return bool((2 * outcomes[i] == outcomes.sum(axis=0)).all())

    if len(labelled) == 1 and adds_up(labelled[0]):
        return np.delete(outcomes, labelled, axis=0)
    if labelled:
        raise InputError(
            f"{path}, row {rows[labelled[0]][0]} is marked as a total, but not of all the other rows. "
            "Delete it or, if it is an arm, rename it."
        )
    if len(rows) > 3 and adds_up(-1):
        raise InputError(
            f"{path}, row {rows[-1][0]} is the total of the rows above. "
            "Delete it or, if it is an arm, move it up."
        )
    return outcomes
