"""A result as a LaTeX table that needs no editing."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from analysis import typography
from analysis.dataset import CELL
from analysis.names import LATEX_WORDS, as_tex, readable_labels
from pipeline.checks import InputError, whole_number
from pipeline.console.formatting import MOST_DIGITS, significant, within_error


def _math(printed: str) -> str:
    return as_tex(printed.replace(",", "{,}")) if printed else "--"


def _entry(value: object, error: float, digits: int, names: Mapping[str, str]) -> str:
    if isinstance(value, str):
        return names.get(value, value.translate(str.maketrans(LATEX_WORDS)))
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    number = float(value)  # type: ignore[arg-type]
    if error == 0:
        return _math(typography.typeset(significant(number, digits, keep_zeros=not number.is_integer())))
    return _math(typography.typeset(within_error(number, error, digits, is_exact=False)))


def _headings(axis: xr.DataArray, names: Mapping[str, str]) -> list[str]:
    if axis.name == "n":
        return [_math(f"n = {typography.pulls(n)}") for n in axis.values.tolist()]
    return [
        _math(typography.number(value, MOST_DIGITS))
        if isinstance(value, float)
        else _entry(value, 0, MOST_DIGITS, names)
        for value in axis.values.tolist()
    ]


def latex_table(
    values: xr.DataArray,
    digits: int = 3,
    *,
    error: xr.DataArray | None = None,
    labels: Mapping[str, str] | None = None,
) -> str:
    """Return a `tabular` for the booktabs package, with a row along the first dimension of `values`.

    Dimensions of length 1 are dropped, and at most two may remain. Numbers have so many significant `digits`.
    Where `error`, a standard error, is not 0, they are shown with it. `labels` maps stored labels to your
    own LaTeX; the rest get their `readable_labels`.
    """
    if not isinstance(values, xr.DataArray):
        raise InputError("A table needs one variable. Pick one, such as compare(ds).over_least_regret.")
    digits = whole_number("digits", digits, 1, MOST_DIGITS)
    errors = xr.zeros_like(values, float) if error is None else error.broadcast_like(values)
    errors = errors.reindex_like(values).transpose(*values.dims)
    dims = [dim for dim in values.dims if values.sizes[dim] > 1] or list(values.dims[:1])
    if not 1 <= len(dims) <= 2:
        raise InputError(f"A table has one or two dimensions, and this has {len(dims)}. Select with .sel().")
    names = readable_labels(values, "latex") if any(dim in values.coords for dim in CELL) else {}
    names |= labels or {}
    pairs = zip(values.values.ravel(), errors.values.ravel(), strict=True)
    entries = np.reshape([_entry(*pair, digits, names) for pair in pairs], (values.sizes[dims[0]], -1))
    rows, *columns = (_headings(values[dim], names) for dim in dims)
    title = _entry(str(values.name or "").replace("_", " "), 0, digits, {})
    table = pd.DataFrame(entries, rows, columns[0] if columns else [title])
    return str(table.style.to_latex(column_format="l" + "r" * entries.shape[1], hrules=True))
