"""Reads tables as people keep them: text with any common separator, .xlsx workbooks and DataFrames."""

import csv
import io
import json
import math
import os
import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Union

from pipeline.checks import InputError

if TYPE_CHECKING:
    import pandas as pd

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
_ACCOUNTANTS_NEGATIVE = re.compile(r"^(?:\((\d.*)\)|(\d.*)-)$")
_PLAIN_SIGNS = str.maketrans("−－．，", "--.,")
_OTHER_MARK = {",": ".", ".": ","}

Row = tuple[int, list[str]]
Source = Union[str, os.PathLike[str], "pd.DataFrame"]


class Sheet(NamedTuple):
    """Each row that is not blank: its number as an editor shows it, and its cells, stripped.

    Empty cells at a row's end are dropped. A DataFrame's rows are numbered as `iloc` numbers them.
    """

    rows: list[Row]
    file: str  # without its folder
    where: str  # for errors
    name: str | None = None  # in a workbook
    other_sheets: list[str] | None = None


def read_sheet(source: Source, name: str | None = None) -> Sheet:
    """Read a table. Of a workbook, the default is the sheet that was open when it was saved."""
    file = Path(source).expanduser() if isinstance(source, str | os.PathLike) else None
    if file and file.suffix.lower() in (".xlsx", ".xlsm"):
        sheet = _workbook_sheet(_content(file), file, name)
    elif name is not None:
        raise InputError(f"sheet={name} needs an .xlsx workbook, and {file or 'this'} is none. Leave it out.")
    elif file:
        sheet = Sheet(_text_rows(_content(file), file), file.name, str(source))
    else:
        sheet = Sheet(_frame_rows(source), "a DataFrame", "The DataFrame")
    for _, cells in sheet.rows:
        while cells and not cells[-1]:
            cells.pop()
    return sheet._replace(rows=[row for row in sheet.rows if row[1]])


def _frame_rows(frame: object) -> list[Row]:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(
            f"path={repr(frame)[:60]} is not allowed. Use a CSV or .xlsx file's path, or a pandas DataFrame."
        )
    # An index can hold the arms' names, or the word Total.
    flat = frame.reset_index(
        drop=isinstance(frame.index, pd.RangeIndex) and not frame.index.name, allow_duplicates=True
    )
    cells = flat.astype(object).where(flat.notna(), None).to_numpy().tolist()
    return [(i, list(map(_cell_text, row))) for i, row in enumerate([flat.columns, *cells], start=-1)]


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
    # JSON's rule tells UTF-8, UTF-16 and UTF-32 apart. In other encodings, names stay distinct as escapes.
    encoding = json.detect_encoding(content)
    text = io.TextIOWrapper(io.BytesIO(content), encoding, errors="backslashreplace").read()
    if "\0" in text:
        raise InputError(
            f"{file} holds a NUL byte, so it is not text. "
            "Save it as CSV or .xlsx; a gzip file's name must end in .gz."
        )
    rows: list[Row] = []
    last_line = widest = 0
    try:
        separator = _separator(text)
        is_padded = 2 * text.count(f"{separator} ") > text.count(separator)
        for number, cells in _split(text, separator):
            widest = max(widest, len(cells))
            if number > last_line + 1 and _swallows_rows(cells, separator, widest, is_padded):
                raise csv.Error(f"a quotation mark joins it to the rows down to {number}")
            if not (len(cells) == 1 and cells[0].startswith("```")):  # a fence, pasted with the table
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


def _swallows_rows(cells: list[str], separator: str, widest: int, is_padded: bool) -> bool:
    """Say whether a cell of several lines is really rows of numbers, between two stray quotation marks.

    Such rows are no wider than the others, and are spaced as they are. A list in a sentence is neither.
    """

    def numbers(line: str) -> int:
        parts = (
            part.strip() if is_padded else part.rstrip()
            for part in line.replace("\n", separator).split(separator)
        )
        return sum(bool(_NUMERIC.fullmatch(part)) for part in parts)

    lines = separator.join(cells).split("\n")
    rows = [line for line in lines if numbers(line) > 1 and line.rstrip(separator).count(separator) < widest]
    return len(rows) > 1 and any("\n" in cell and numbers(cell) > 1 for cell in cells)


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


def _workbook_sheet(content: bytes, file: Path, name: str | None) -> Sheet:
    import openpyxl

    with io.BytesIO(content) as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which hold no cells
        try:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            titles = [sheet.title for sheet in book.worksheets]
            # As in Excel, a sheet's name has no case. The command line makes a number of one such as 2024.
            wanted = str(book.active.title if name is None else name)
            title = next((title for title in titles if title.casefold() == wanted.casefold()), None)
            if title is not None:
                book[title].reset_dimensions()  # some programs state too small a sheet
                rows = [
                    (i, list(map(_cell_text, cells))) for i, cells in enumerate(book[title].values, start=1)
                ]
        except Exception as error:  # a damaged workbook can raise nearly anything
            raise InputError(
                f"Cannot read {file} as a workbook: {error}. Save it again, or as CSV."
            ) from error
    if title is None:
        raise InputError(f"{file} has no sheet of cells named {wanted!r}. Use one of {titles}.")
    return Sheet(
        rows, file.name, f"{file}, sheet {title}", title, [other for other in titles if other != title]
    )


def _cell_text(value: object) -> str:
    return "" if value is None else str(value).strip()


def plain_name(name: str) -> str:
    """Return one spelling for names that look alike, whatever their spaces and the form of their accents."""
    return " ".join(unicodedata.normalize("NFC", name).split())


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
    text = cell.translate(_PLAIN_SIGNS).removesuffix("%").rstrip()
    text = _ACCOUNTANTS_NEGATIVE.sub(r"-\1\2", text)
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
