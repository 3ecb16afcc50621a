"""Finds a counts file's columns, and reads one row's counts from them."""

import re
from contextlib import suppress
from typing import NamedTuple

from pipeline.checks import MAX_HORIZON, InputError
from pipeline.tables import Row, to_number

_ROWS_ABOVE_HEADER = 100
_ROWS_SAMPLED = 200
# Exports write a dash where they have nothing to report.
_BLANKS = ("", "-", "--", "–", "—")


class Columns(NamedTuple):
    """The headers to look for. A file needs `trials` or `failures`; if it has both, they must agree."""

    successes: str = "successes"
    trials: str | None = "trials"
    failures: str | None = "failures"
    arms: str | None = None
    by: tuple[str, ...] = ()  # together they name a row's arm


class Header(NamedTuple):
    """The headers that a file has, and how to read the cells below them."""

    names: list[str]
    places: dict[str, int]  # of each column of counts that the file has
    by: tuple[int, ...]
    thousands: str | None = None
    blank: int | None = None


def _spelling(name: object) -> str:
    return re.sub(r"[\s_-]+", "", str(name)).casefold()


def find_header(rows: list[Row], columns: Columns, path: object) -> tuple[int, Header]:
    """Return the header's place among the rows, and the header."""
    roles = {role: name for role, name in columns._asdict().items() if role != "by" and name is not None}
    for start, (number, cells) in enumerate(rows[:_ROWS_ABOVE_HEADER]):
        names = list(map(_spelling, cells))
        places = {
            role: names.index(_spelling(name)) for role, name in roles.items() if _spelling(name) in names
        }
        if "successes" not in places or not ("trials" in places or "failures" in places):
            continue
        for setting, name in [("count", columns.arms), *(("by", name) for name in columns.by)]:
            if name is not None and _spelling(name) not in names:
                raise InputError(
                    f"{path} has no column headed {name}, only {str(cells)[:200]}. "
                    f"Name one of them with prior.{setting}=…, or leave that out if each row is one arm."
                )
        by = tuple(names.index(_spelling(name)) for name in columns.by)
        used = [*places.values(), *by]
        for place in used:
            if names.count(names[place]) > 1 or used.count(place) > 1:
                raise InputError(
                    f"{path}, row {number}: the header {cells[place]} is used twice. "
                    "Give each column its own."
                )
        return start, Header(cells, places, by)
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


def with_row_names(header: Header, rows: list[Row], path: object) -> Header:
    """Move the columns one to the right if each row starts with a name that has no header, as R writes."""
    sample = [cells for _, cells in rows[:_ROWS_SAMPLED]]
    names = [cells[0] for cells in sample]
    wide = sum(len(cells) > len(header.names) for cells in sample)
    if not wide or len(set(names)) < len(names):
        return header
    places = {role: place + 1 for role, place in header.places.items()}
    shifted = Header(["", *header.names], places, tuple(place + 1 for place in header.by))
    if 2 * sum(_is_arm(cells, shifted) for cells in sample) <= len(sample):
        return header
    numbered = len(names) > 2 and names == [str(i + 1) for i in range(len(names))]
    if numbered or all(
        any(re.match(r"[^\W\d]", cell_at(cells, i)) for i in header.places.values()) for cells in sample
    ):
        return shifted
    if 2 * wide <= len(sample):
        return header
    raise InputError(
        f"{path}: the header has {len(header.names)} cells, and the rows have one more. Add a header for "
        "the first column if it holds row names, or else for the last, and write numbers without commas."
    )


def _is_arm(cells: list[str], header: Header) -> bool:
    with suppress(InputError):
        return len(cells) > max(header.places.values()) and bool(
            outcome(cells, header._replace(thousands=","), "")
        )
    return False


def cell_at(cells: list[str], place: int) -> str:
    return cells[place] if place < len(cells) else ""


def outcome(cells: list[str], header: Header, row: str) -> tuple[int, int, int]:
    """Return one row's successes and trials, and how many arms had them. `row` places it in an error."""
    width = len(header.names)
    if len(cells) > width and cells[width][:1].isdecimal():
        raise InputError(
            f"{row} has {len(cells)} cells under {width} headers, so its columns may have slipped. "
            "Give every column a header, and write numbers without commas."
        )
    counts = {role: count(cells, header, role, row) for role in header.places}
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


def count(cells: list[str], header: Header, role: str, row: str) -> int:
    place = header.places[role]
    cell = cell_at(cells, place)
    if cell.isdecimal() and len(cell) < 16:
        return int(cell)
    where = f"{row}, {header.names[place]}"
    if cell in _BLANKS:
        if header.blank is None and all(cell_at(cells, i) in _BLANKS for i in header.places.values()):
            raise InputError(
                f"{row} has no counts: {', '.join(cells)[:60]!r}. Delete it if it is a note, or if a blank "
                "means none, say so with prior.blank=0."
            )
        is_untried = (
            role != "trials" and "trials" in header.places and not count(cells, header, "trials", row)
        )
        if header.blank is None and not is_untried:
            raise InputError(
                f"{where} is {f'only {cell!r}' if cell else 'empty'}. Fill it in, or if a blank means none, "
                "say so with prior.blank=0."
            )
        return 0
    remedy = " Or name the thousands mark, with prior.thousands=comma or prior.thousands=point."
    number = to_number(cell, where, whole=True, thousands=header.thousands, other_remedy=remedy)
    if not 0 <= number <= MAX_HORIZON:
        raise InputError(f"{where}: {cell} is not allowed. Use a count from 0 to {MAX_HORIZON:g}.")
    return int(number)
