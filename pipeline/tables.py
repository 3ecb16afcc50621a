"""Reads tables as people save them: text with commas, semicolons, tabs, bars or spaces, and .xlsx."""

import csv
import io
import json
import math
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from pipeline.checks import InputError

MAX_BYTES = 2**30
_SEPARATORS = "\t;|,"
_LINES_SAMPLED = 200
_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(
    r"[-+]?[1-9]\d{0,2}(?P<mark>[,.'’\s])\d{3}((?P=mark)\d{3})*(?P<decimals>(?!(?P=mark))[.,]\d+)?"
)
_ONE_MARK = re.compile(r"[-+]?[1-9]\d{0,2}[,.]\d{3}")
_NUMERIC = re.compile(r"[-+]?[.,]?\d[\d.,]*%?")
_DECIMAL = re.compile(r"[-+]?\d*(?P<mark>[.,])\d+")
_OTHER_MARK = {",": ".", ".": ","}

Row = tuple[int, list[str]]


def read_rows(path: str | os.PathLike[str]) -> list[Row]:
    """Return each row that is not blank: its number as an editor shows it, and its cells, stripped.

    Empty cells at a row's end are dropped. Of a workbook, the sheet that was open when it was saved is read.
    """
    file = Path(path).expanduser()
    content = _content(file)
    is_workbook = file.suffix.lower() in (".xlsx", ".xlsm")
    rows = _sheet_rows(content, file) if is_workbook else _text_rows(content, file)
    for _, cells in rows:
        while cells and not cells[-1]:
            cells.pop()
    return [row for row in rows if row[1]]


def _content(file: Path) -> bytes:
    from fsspec.implementations.local import LocalFileSystem

    if file.suffix.lower() == ".zip":
        raise InputError(f"{file} is an archive, which can hold several files. Unpack the one to read.")
    try:
        with LocalFileSystem().open(str(file), compression="infer") as stream:
            content = stream.read(MAX_BYTES + 1) if file.stat().st_size <= MAX_BYTES else None
    except Exception as error:  # each kind of compression has errors of its own
        raise InputError(
            f"Cannot read {file}: {getattr(error, 'strerror', None) or error}. "
            "Give the path of a CSV or .xlsx file."
        ) from error
    if content is None or len(content) > MAX_BYTES:
        raise InputError(f"{file} is over {MAX_BYTES // 2**30} GiB, the limit. Keep only the needed columns.")
    return bytes(content)


def _text_rows(content: bytes, file: Path) -> list[Row]:
    # JSON's rule tells UTF-8, UTF-16 and UTF-32 apart. Numbers are ASCII, so other encodings do no harm.
    text = io.TextIOWrapper(io.BytesIO(content), json.detect_encoding(content), errors="replace").read()
    if "\0" in text:
        raise InputError(
            f"{file} holds a NUL byte, so it is not text. "
            "Save it as CSV or .xlsx; a gzip file's name must end in .gz."
        )
    rows: list[Row] = []
    last_line = 0
    try:
        separator = _separator(text)
        for number, cells in _split(text, separator):
            if number > last_line + 1 and _swallows_rows(cells, separator):
                raise csv.Error(f"a quotation mark joins it to the rows down to {number}")
            rows.append((number, cells))
            last_line = number
    except csv.Error as error:
        raise InputError(
            f"Cannot read {file}, row {last_line + 1}, as CSV: {error}. Delete stray quotation marks."
        ) from error
    return rows


def _split(text: str, separator: str, strict: bool = True) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    return ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """Say whether a cell of several lines is really rows of numbers, between two stray quotation marks."""

    def has_numbers(text: str) -> bool:
        parts = text.replace("\n", separator).split(separator)
        return sum(bool(_NUMERIC.fullmatch(part.strip())) for part in parts) > 1

    lines = separator.join(cells).split("\n")
    return any("\n" in cell and has_numbers(cell) for cell in cells) and sum(map(has_numbers, lines)) > 1


def _separator(text: str) -> str:
    """Return the separator that splits most lines alike, or a space if none splits any.

    A comma loses a tie, as it may be a decimal mark.
    """
    sample = "\n".join(text.lstrip().split("\n", _LINES_SAMPLED)[:_LINES_SAMPLED])

    def lines_alike(separator: str) -> int:
        widths = Counter(len(cells) for _, cells in _split(sample, separator, strict=False) if len(cells) > 1)
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=lines_alike)
    return best if lines_alike(best) else " "


def _sheet_rows(content: bytes, file: Path) -> list[Row]:
    import openpyxl

    with io.BytesIO(content) as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which hold no cells
        try:
            sheet = openpyxl.load_workbook(stream, read_only=True, data_only=True).active
            sheet.reset_dimensions()  # some programs state too small a sheet
            return [(i, list(map(_cell_text, cells))) for i, cells in enumerate(sheet.values, start=1)]
        except Exception as error:  # a damaged workbook can raise nearly anything
            raise InputError(
                f"Cannot read {file} as a workbook: {error}. Save it again, or as CSV."
            ) from error


def _cell_text(value: object) -> str:
    return "" if value is None else str(value).strip()


def thousands_mark(rows: list[Row], whole_places: Iterable[int]) -> str | None:
    """Return the mark between thousands, if the columns of whole numbers need one and the rows settle it.

    Any number that can mean only one thing is evidence, and all the evidence must agree. So is `1,400` in a
    column with `150`, as decimals would be written `1,4` or `150,000`.

    >>> [thousands_mark([(1, ["1,234", other])], [0]) for other in ("1,250,000", "0.86%", "0,5", "7")]
    [',', ',', '.', None]
    """
    columns = [[cells[place] for _, cells in rows if place < len(cells)] for place in whole_places]
    marks, is_needed = set(), False
    for column in columns:
        unsure = [cell for cell in column if not cell.isdecimal() and _ONE_MARK.fullmatch(cell)]
        is_needed |= bool(unsure)
        if unsure and 0 < max((len(cell) for cell in column if cell.isdecimal()), default=0) <= 3:
            marks |= {cell[-4] for cell in unsure if cell.endswith("0")}
    if not is_needed:
        return None
    for cell in {cell.strip("%$€£ \xa0") for _, cells in rows for cell in cells if not cell.isdecimal()}:
        if _ONE_MARK.fullmatch(cell):
            continue
        if (grouped := _GROUPED.fullmatch(cell)) and grouped["mark"] in _OTHER_MARK:
            marks.add(grouped["mark"])
        elif decimal := _DECIMAL.fullmatch(cell):
            marks.add(_OTHER_MARK[decimal["mark"]])
    return marks.pop() if len(marks) == 1 else None


def to_number(
    cell: str, where: str, whole: bool = False, thousands: str | None = None, other_remedy: str = ""
) -> float:
    """Return a cell's finite number. `where` places it in an error, as in "arms.csv, row 3, trials".

    A decimal comma and marks between thousands are read where they can mean only one thing. `1,234` can mean
    two, and is refused unless the `thousands` mark is known; so is `1.234` if the number must be `whole`.
    That error ends with `other_remedy`.

    >>> [to_number(cell, "") for cell in ("12.0", "0,25", "1 234", "1,234,567", "1.234,5", "1.234", "5%")]
    [12.0, 0.25, 1234.0, 1234567.0, 1234.5, 1.234, 0.05]
    """
    if not cell:
        raise InputError(f"{where} is empty. Fill it in, or delete the row.")
    text = cell.replace("−", "-").removesuffix("%").rstrip()
    if _ONE_MARK.fullmatch(text) and thousands:
        text = text.replace(thousands, "").replace(",", ".")
    elif _ONE_MARK.fullmatch(text) and (whole or "," in text):
        raise InputError(
            f"{where}: {cell} could have a decimal mark or a thousands mark. "
            f"Write it plainly, as {re.sub('[.,]', '', text)} or {float(text.replace(',', '.')):g}."
            + other_remedy
        )
    if not _PLAIN.fullmatch(text) and (grouped := _GROUPED.fullmatch(text)):
        text = text.replace(grouped["mark"], "")
    text = text.replace(",", ".")
    number = float(text) if _PLAIN.fullmatch(text) else math.nan
    if not math.isfinite(number):
        raise InputError(
            f"{where}: {cell[:40]!r} is no number. Write one, such as {'12' if whole else '0.25'}."
        )
    if whole and (cell.endswith("%") or not number.is_integer()):
        raise InputError(f"{where}: {cell} is no whole number. Write a count, such as 12.")
    return number / 100 if cell.endswith("%") else number
