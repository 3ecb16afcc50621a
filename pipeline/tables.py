"""Reads tables as people save them: CSV with commas, semicolons, tabs or bars, and .xlsx."""

import csv
import io
import math
import os
import re
import warnings
from collections import Counter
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

Row = tuple[int, list[str]]


def read_rows(path: str | os.PathLike[str]) -> list[Row]:
    """Return each row that is not blank: its number as an editor shows it, and its cells, stripped.

    Empty cells at a row's end are dropped. Of a workbook, the sheet that was open when it was saved is read.
    """
    file = Path(path).expanduser()
    try:
        if file.stat().st_size > MAX_BYTES:
            raise InputError(
                f"{path} is over {MAX_BYTES // 2**30} GiB, the limit. Keep only the needed columns."
            )
        rows = _sheet_rows(file) if file.suffix.lower() in (".xlsx", ".xlsm") else _text_rows(file)
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Give the path of a CSV or .xlsx file."
        ) from error
    except csv.Error as error:
        raise InputError(f"Cannot read {path} as CSV: {error}. Check its quotation marks.") from error
    for _, cells in rows:
        while cells and not cells[-1]:
            cells.pop()
    return [row for row in rows if row[1]]


def _text_rows(file: Path) -> list[Row]:
    # Numbers are ASCII, so a name in some other encoding does no harm.
    text = file.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(f"{file} is not UTF-8 text. Save it as CSV UTF-8, or as .xlsx.")
    return _split(text, _separator(text))


def _split(text: str, separator: str, strict: bool = True) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict)
    return [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]


def _separator(text: str) -> str:
    """Return the separator that splits most lines alike. A comma loses a tie, as it may be a decimal mark."""
    sample = "\n".join(text.lstrip().split("\n", _LINES_SAMPLED)[:_LINES_SAMPLED])

    def lines_alike(separator: str) -> int:
        widths = Counter(len(cells) for _, cells in _split(sample, separator, strict=False) if len(cells) > 1)
        return max(widths.values(), default=0)

    best = max(_SEPARATORS, key=lines_alike)
    return best if lines_alike(best) else ","


def _sheet_rows(file: Path) -> list[Row]:
    import openpyxl

    with file.open("rb") as stream, warnings.catch_warnings():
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


def to_number(cell: str, where: str, whole: bool = False) -> float:
    """Return a cell's finite number. `where` places it in an error, as in "arms.csv, row 3, trials".

    A decimal comma and marks between thousands are read where they can mean only one thing. `1,234` can mean
    two, and is refused; so is `1.234` if the number must be `whole`.

    >>> [to_number(cell, "") for cell in ("12.0", "0,25", "1 234", "1,234,567", "1.234,5", "1.234", "5%")]
    [12.0, 0.25, 1234.0, 1234567.0, 1234.5, 1.234, 0.05]
    """
    if not cell:
        raise InputError(f"{where} is empty. Fill it in, or delete the row.")
    text = cell.replace("−", "-").removesuffix("%").rstrip()
    if _ONE_MARK.fullmatch(text) and (whole or "," in text):
        raise InputError(
            f"{where}: {cell} could have a decimal mark or a thousands mark. "
            f"Write it plainly, as {re.sub('[.,]', '', text)} or {float(text.replace(',', '.')):g}."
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
