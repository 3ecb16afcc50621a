"""Reads a file with a row for each arm, or group of equal arms: successes, and trials or failures."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from numbers import Integral
from typing import NamedTuple

import numpy as np

from pipeline.checks import MAX_HORIZON, InputError
from pipeline.priors.fitting.counts import Counts, tally
from pipeline.priors.fitting.total_rows import Hint, find_totals, hints_of
from pipeline.tables import Row, read_rows, thousands_mark, to_number

# Beyond this many arms, a float no longer holds the log-likelihood to the digits that the fits need.
MAX_ARMS = 10**12
_ROWS_ABOVE_HEADER = 100
_ROWS_SAMPLED = 200
_ROWS_NAMED = 20
_MARKS = {"comma": ",", "point": ".", ",": ",", ".": "."}

# Rows by their number, or by the text of one of their cells.
RowChoice = int | str | Iterable[int | str] | None


class Columns(NamedTuple):
    """The headers to look for. A file needs `trials` or `failures`; if it has both, they must agree."""

    successes: str = "successes"
    trials: str | None = "trials"
    failures: str | None = "failures"
    arms: str | None = None


class CountsFile(NamedTuple):
    counts: Counts
    total_rows: list[int]  # the numbers of the rows that were left out as totals


class _Header(NamedTuple):
    header: list[str]
    places: dict[str, int]  # of each field of `Columns` that the file has
    thousands: str | None = None


def read_counts(
    path: str | os.PathLike[str],
    columns: Columns,
    thousands: str | None = None,
    total_rows: RowChoice = None,
    arm_rows: RowChoice = None,
) -> CountsFile:
    """Return a file's counts, or raise InputError with the row at fault. The settings are `Empirical`'s."""
    if thousands not in (None, *_MARKS):
        raise InputError(f"thousands={thousands!r} is not allowed. Use comma or point.")
    rows = read_rows(path)
    start, places = _find_header(rows, columns, path)
    header = rows[start][1]
    rows = [row for row in rows[start + 1 :] if row[1] != header and not _is_comment(row[1])]
    totals = _chosen(rows, "total_rows", total_rows, path)
    arms = {n for n, _ in rows} - totals if arm_rows == "all" else _chosen(rows, "arm_rows", arm_rows, path)
    if both := totals & arms:
        raise InputError(f"{path}, row {min(both)} is in both total_rows and arm_rows. Keep it in one.")
    rows = [row for row in rows if row[0] not in totals]
    layout = _with_row_names(_Header(header, places), rows, path)
    layout = layout._replace(
        thousands=_MARKS[thousands] if thousands else thousands_mark(rows, layout.places.values())
    )
    found = _without_totals(rows, layout, arms, path)
    if not found.counts.successes.any():
        raise InputError(
            f"{path} has no arm with a success, and c must be positive. Add arms that have some."
        )
    if (size := found.counts.arms.sum()) > MAX_ARMS:
        raise InputError(f"{path} counts {size:g} arms, and the limit is {MAX_ARMS:g}. Check prior.count.")
    return CountsFile(found.counts, sorted([*totals, *found.total_rows]))


def listed_rows(numbers: list[int]) -> str:
    """Name rows in a sentence.

    >>> listed_rows([4]), listed_rows([4, 9])
    ('row 4', 'rows 4, 9')
    """
    more = f" and {len(numbers) - _ROWS_NAMED:,} more" if len(numbers) > _ROWS_NAMED else ""
    return f"row{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers[:_ROWS_NAMED]))}{more}"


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
        if "successes" in places and ("trials" in places or "failures" in places):
            for place in places.values():
                if names.count(names[place]) > 1 or list(places.values()).count(place) > 1:
                    raise InputError(
                        f"{path}, row {number}: the header {cells[place]} is used twice. "
                        "Give each column its own."
                    )
            if "arms" in wanted and "arms" not in places:
                raise InputError(
                    f"{path} has no column headed {columns.arms}, only {str(cells)[:200]}. "
                    "Name one of them with prior.count=…, or leave that out if each row is one arm."
                )
            return start, places
    raise InputError(_no_header(rows, columns, path))


def _no_header(rows: list[Row], columns: Columns, path: object) -> str:
    if not rows:
        return (
            f"{path} is empty. Give it a header {columns.successes},{columns.trials} and a row for each arm."
        )
    widest = max((cells for _, cells in rows[:_ROWS_ABOVE_HEADER]), key=len)
    sizes = " or ".join(str(name) for name in (columns.trials, columns.failures) if name is not None)
    return (
        f"{path} needs columns headed {columns.successes} and {sizes}, and has {str(widest)[:200]}. "
        "Add a header, or name yours with prior.successes=… and prior.trials=… or prior.failures=…"
    )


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


def _with_row_names(layout: _Header, rows: list[Row], path: object) -> _Header:
    """Move the columns one to the right if each row starts with a name that has no header, as R writes."""
    sample = [cells for _, cells in rows[:_ROWS_SAMPLED]]
    names = [cells[0] for cells in sample]
    wide = sum(len(cells) > len(layout.header) for cells in sample)
    if not wide or len(set(names)) < len(names):
        return layout
    shifted = _Header(["", *layout.header], {role: place + 1 for role, place in layout.places.items()})
    if 2 * sum(_is_arm(cells, shifted) for cells in sample) <= len(sample):
        return layout
    numbered = len(names) > 2 and names == [str(i + 1) for i in range(len(names))]
    if numbered or all(
        any(re.match(r"[^\W\d]", cells[i]) for i in layout.places.values()) for cells in sample
    ):
        return shifted
    if 2 * wide <= len(sample):
        return layout
    raise InputError(
        f"{path}: the header has {len(layout.header)} cells, and the rows have one more. Add a header for "
        "the first column if it holds row names, or else for the last, and write numbers without commas."
    )


def _is_arm(cells: list[str], layout: _Header) -> bool:
    with suppress(InputError):
        return len(cells) > max(layout.places.values()) and bool(
            _outcome(cells, layout._replace(thousands=","), "")
        )
    return False


def _without_totals(rows: list[Row], layout: _Header, arms: set[int], path: object) -> CountsFile:
    """Leave out the totals that are certain, and refuse a row that may be one, unless it is among `arms`."""
    hints, is_grouped = hints_of(rows, layout.places.values()), "arms" in layout.places
    is_settled = np.array([number in arms for number, _ in rows], dtype=bool)
    hints[is_settled] = Hint.NONE
    outcomes = [
        # A frequency table's total has a number of arms, and anything or nothing in its other cells.
        (0, 0, _count(cells, layout, "arms", f"{path}, row {number}"))
        if is_grouped and hint == Hint.LABEL
        else _outcome(cells, layout, f"{path}, row {number}")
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
    return CountsFile(tally(*table[~is_total].T), [rows[i][0] for i in np.flatnonzero(is_total)])


def _outcome(cells: list[str], layout: _Header, row: str) -> tuple[int, int, int]:
    """Return one row's successes and trials, and how many arms had them."""
    width = len(layout.header)
    if len(cells) > width and cells[width][:1].isdecimal():
        raise InputError(
            f"{row} has {len(cells)} cells under {width} headers, so its columns may have slipped. "
            "Give every column a header, and write numbers without commas."
        )
    counts = {role: _count(cells, layout, role, row) for role in layout.places}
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
    return successes, trials, counts.get("arms", 1)


def _count(cells: list[str], layout: _Header, role: str, row: str) -> int:
    place = layout.places[role]
    cell = cells[place] if place < len(cells) else ""
    if cell.isdecimal() and len(cell) < 16:
        return int(cell)
    where = f"{row}, {layout.header[place]}"
    remedy = " Or name the thousands mark, with prior.thousands=comma or prior.thousands=point."
    count = to_number(cell, where, whole=True, thousands=layout.thousands, other_remedy=remedy)
    if not 0 <= count <= MAX_HORIZON:
        raise InputError(f"{where}: {cell} is not allowed. Use a count from 0 to {MAX_HORIZON:g}.")
    return int(count)
