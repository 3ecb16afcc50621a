"""Rank-one updates of a matrix that wait, a panel at a time, for one matrix product.

Choosing the next pivot needs only one row and one column, so only those are brought up to date at once.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dgemm

from pipeline.gittins.accuracy import Floats
from pipeline.kernels.jit import macro


class Panel(NamedTuple):
    """The matrix as it stands is `matrix + into.T @ out_of`. Each pivot adds one line to both."""

    matrix: Floats
    into: Floats
    out_of: Floats
    weights: Floats  # scratch


def new_panel(matrix: Floats) -> Panel:
    """Return an empty panel on a matrix that has no more rows than columns."""
    rows, columns = matrix.shape
    lines = min(rows, 32 if rows < 1_000 else 64)
    return Panel(matrix, np.zeros((lines, rows)), np.zeros((lines, columns)), np.empty(lines))


@macro
def start_line(panel: Panel, done: int, row: int, column: int) -> None:
    """Set line `done` to what the earlier lines add to this row (`out_of`) and this column (`into`)."""
    for source, place, lines in ((panel.into, row, panel.out_of), (panel.out_of, column, panel.into)):
        for line in range(done):
            panel.weights[line] = source[line, place]
        if done:
            np.dot(panel.weights[:done], lines[:done], lines[done])


def apply(panel: Panel) -> int:
    """Add a full panel to the rows that are left, one having gone with each line, and return their number."""
    live = len(panel.matrix) - len(panel.into)
    if live:
        into = np.ascontiguousarray(panel.into[:, :live])
        dgemm(1, panel.out_of.T, into.T, 1, panel.matrix[:live].T, trans_b=True, overwrite_c=True)
    return live
