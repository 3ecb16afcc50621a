"""Reads counts from a table whose rows are arms, groups of equal arms, or parts of arms, such as days."""

import re
from collections.abc import Iterable
from numbers import Integral
from typing import NamedTuple

import numpy as np

from pipeline.checks import MAX_HORIZON, InputError
from pipeline.priors.base import Floats
from pipeline.priors.fitting.counts import Counts, tally
from pipeline.priors.fitting.counts_header import (
    Columns,
    Header,
    cell_at,
    count,
    find_header,
    outcome,
    with_row_names,
)
from pipeline.priors.fitting.total_rows import Hint, Mask, find_totals, hints_of
from pipeline.tables import Row, Source, plain_name, read_sheet, thousands_mark

# Beyond this many arms, a float no longer holds the log-likelihood to the digits that the fits need.
MAX_ARMS = 10**12
_ROWS_NAMED = 20
_MARKS = {"comma": ",", "point": ".", ",": ",", ".": "."}
_ROUNDED_ID = re.compile(r"\d([.,]\d+)?e\+\d+", re.IGNORECASE)

# Rows by their number, or by the text of one of their cells.
RowChoice = int | str | Iterable[int | str] | None


class CountsFile(NamedTuple):
    counts: Counts
    total_rows: list[int]  # the numbers of the rows that were left out as totals
    file: str
    sheet: str | None
    repeats_names: bool  # whether rows that were read as arms share their names


def read_counts(
    source: Source,
    columns: Columns,
    thousands: str | None = None,
    total_rows: RowChoice = None,
    arm_rows: RowChoice = None,
    sheet: str | None = None,
    blank: int | None = None,
) -> CountsFile:
    """Return a table's counts, or raise InputError with the row at fault. The settings are `Empirical`'s."""
    _check_settings(columns, thousands, blank)
    read = read_sheet(source, sheet)
    path = read.where
    try:
        start, header = find_header(read.rows, columns, path)
    except InputError as error:
        others = f" Or choose one of {read.other_sheets} with prior.sheet=…" if read.other_sheets else ""
        raise InputError(f"{error}{others}") from None
    rows = [row for row in read.rows[start + 1 :] if row[1] != header.names and not _is_comment(row[1])]
    totals = _chosen(rows, "total_rows", total_rows, path)
    arms = {n for n, _ in rows} - totals if arm_rows == "all" else _chosen(rows, "arm_rows", arm_rows, path)
    if both := totals & arms:
        raise InputError(f"{path}, row {min(both)} is in both total_rows and arm_rows. Keep it in one.")
    rows = [row for row in rows if row[0] not in totals]
    header = with_row_names(header, rows, path)
    mark = _MARKS[thousands] if thousands else thousands_mark(rows, header.places.values())
    table, is_total = _outcomes(rows, header._replace(thousands=mark, blank=blank), arms, path)
    totals |= {rows[i][0] for i in np.flatnonzero(is_total)}
    (kept,) = np.nonzero(~is_total & (table[:, 1] > 0))
    if header.by:
        counts = tally(*_summed_by_arm([rows[i] for i in kept], table[kept], header, path))
    else:
        counts = tally(*table[kept].T)
    if not counts.successes.any():
        raise InputError(
            f"{path} has no arm with a success, and c must be positive. Add arms that have some."
        )
    if (size := counts.arms.sum()) > MAX_ARMS:
        raise InputError(f"{path} counts {size:g} arms, and the limit is {MAX_ARMS:g}. Check prior.count.")
    repeats_names = not header.by and columns.arms is None and _repeats_names([rows[i] for i in kept])
    return CountsFile(counts, sorted(totals), read.file, read.name, repeats_names)


def _repeats_names(rows: list[Row]) -> bool:
    """Say whether there are columns of words, and each has some text twice."""
    worded = [place for place, cell in enumerate(rows[0][1]) if cell[:1].isalpha()]
    return bool(worded) and all(len({cell_at(cells, i) for _, cells in rows}) < len(rows) for i in worded)


def _check_settings(columns: Columns, thousands: object, blank: object) -> None:
    if thousands not in (None, *_MARKS):
        raise InputError(f"thousands={thousands!r} is not allowed. Use comma or point.")
    if blank not in (None, 0) or isinstance(blank, bool):
        raise InputError(
            f"blank={blank!r} is not allowed. Use 0 if a blank count means none, or leave it out."
        )
    if columns.by and columns.arms is not None:
        raise InputError("by joins rows into one arm, and count makes a row several arms. Give only one.")


def listed_rows(numbers: list[int]) -> str:
    """Name rows in a sentence.

    >>> listed_rows([4]), listed_rows([4, 9])
    ('row 4', 'rows 4, 9')
    """
    more = f" and {len(numbers) - _ROWS_NAMED:,} more" if len(numbers) > _ROWS_NAMED else ""
    return f"{'rows' if len(numbers) > 1 else 'row'} {', '.join(map(str, numbers[:_ROWS_NAMED]))}{more}"


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("# ") and not any(cell.isdecimal() for cell in cells)


def _chosen(rows: list[Row], setting: str, choice: RowChoice, path: object) -> set[int]:
    """Return the numbers of the rows that a setting names."""
    if choice is None:
        return set()
    chosen: set[int] = set()
    numbers = {number for number, _ in rows}
    for entry in choice if isinstance(choice, Iterable) and not isinstance(choice, str) else [choice]:
        if isinstance(entry, str):
            found = {number for number, cells in rows if entry in cells}
        else:
            found = numbers & {int(entry)} if isinstance(entry, Integral) else set()
        if not found:
            raise InputError(
                f"{setting} has {entry!r}, which is no row of counts in {path}. "
                "Give a row's number as an editor shows it, or the text of one of its cells."
            )
        chosen |= found
    return chosen


def _outcomes(rows: list[Row], header: Header, arms: set[int], path: object) -> tuple[Floats, Mask]:
    """Return each row's outcome, and whether it is a total. Refuse one that may be, unless among `arms`."""
    is_settled = np.array([number in arms for number, _ in rows], dtype=bool)
    hints, is_grouped = hints_of(rows, header.places.values(), is_settled), "arms" in header.places

    def of_row(cells: list[str], hint: int, row: str) -> tuple[int, int, int]:
        if hint >= Hint.STATISTIC:
            return 0, 0, 0
        # A frequency table's total has a number of arms, and anything or nothing in its other cells.
        if is_grouped and hint == Hint.LABEL:
            return 0, 0, count(cells, header, "arms", row)
        return outcome(cells, header, row)

    outcomes = [
        of_row(cells, hint, f"{path}, row {number}")
        for (number, cells), hint in zip(rows, hints.tolist(), strict=True)
    ]
    table = np.array(outcomes, dtype=float).reshape(-1, 3)
    is_total, doubts = find_totals(table if is_grouped else table[:, :2], hints, is_settled)
    if doubts:
        first, *others = (rows[i][0] for i in sorted(doubts))
        cells = rows[min(doubts)][1]
        numbers = ",".join(map(str, [first, *others][: _ROWS_NAMED + 1]))
        raise InputError(
            f"{path}, row {first} {doubts[min(doubts)]}: {', '.join(cells)[:60]!r}. "
            + (f"Also in doubt: {listed_rows(others)}. " if others else "")
            + f"Leave out totals with 'prior.total_rows=[{numbers}]', or keep arms with "
            f"'prior.arm_rows=[{numbers}]'."
        )
    return table, is_total


def _summed_by_arm(rows: list[Row], table: Floats, header: Header, path: object) -> tuple[Floats, Floats]:
    """Return each arm's successes and trials. Names that differ only in their spaces are one arm's."""
    numbers: dict[tuple[str, ...], int] = {}
    as_written: dict[tuple[str, ...], int] = {}
    arm = np.empty(len(rows), int)
    for i, (number, cells) in enumerate(rows):
        written = tuple(cell_at(cells, place) for place in header.by)
        if written not in as_written:
            _check_name(written, header, f"{path}, row {number}")
            name = tuple(map(plain_name, written))
            as_written[written] = numbers.setdefault(name, len(numbers))
        arm[i] = as_written[written]
    successes, trials = (np.bincount(arm, column).astype(float) for column in table.T[:2])
    if trials.max(initial=0) > MAX_HORIZON:
        raise InputError(f"{path} has an arm of over {MAX_HORIZON:g} trials, the limit. Check prior.by.")
    return successes, trials


def _check_name(name: tuple[str, ...], header: Header, row: str) -> None:
    for place, part in zip(header.by, name, strict=True):
        if not part:
            raise InputError(
                f"{row}, {header.names[place]} is empty, so its arm is unknown. Fill it in on every row, "
                "or leave out a total with prior.total_rows."
            )
        if _ROUNDED_ID.fullmatch(part):
            raise InputError(
                f"{row}, {header.names[place]}: {part} is a long number that was rounded, which can merge "
                "arms. Export it again with that column as text, or use another in prior.by."
            )
