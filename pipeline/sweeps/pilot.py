"""Times a little of a sweep's work, so that a rough estimate alone never refuses it."""

import contextlib
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from pipeline.console.progress import working_time
from pipeline.priors.base import Floats
from pipeline.simulation.checkpoints import Checkpoints

CELLS_TIMED = 4
_SECONDS_A_TRIAL = 0.2

# Does a cell's work at these checkpoints, so many times over.
Work = Callable[[int, int, Checkpoints, int], Any]
Estimate = Callable[[int, int, Checkpoints], float]


def measured_over_estimated(seconds: Floats, grid: Checkpoints, work: Work, estimate: Estimate) -> float:
    """Return the factor by which the sum of `seconds`, which is by prior and policy, is off.

    Cells are drawn evenly along that sum, so the mean of their own factors estimates the factor of the whole.
    """
    if not seconds.any():
        return 1.0
    shares = np.cumsum(seconds) / seconds.sum()
    drawn = np.searchsorted(shares, (np.arange(CELLS_TIMED) + 0.5) / CELLS_TIMED)
    cells, times_drawn = np.unique(drawn, return_counts=True)
    places = (divmod(int(cell), seconds.shape[1]) for cell in cells)
    factors = [_factor(i, j, grid, work, estimate) for i, j in places]
    return float(np.average(factors, weights=times_drawn))


def _factor(i: int, j: int, grid: Checkpoints, work: Work, estimate: Estimate) -> float:
    """Time a cell, with its horizon cut short if it would be slow."""
    while estimate(i, j, grid) > _SECONDS_A_TRIAL and grid[-1] > 1:
        grid = np.unique(np.minimum(grid, grid[-1] // 2))
    with contextlib.suppress(Exception):  # the sweep itself reports a cell that fails
        work(i, j, grid, 1)  # builds its tables
        repeats = 1
        while True:
            began, cpu_began = working_time(), time.thread_time()
            work(i, j, grid, repeats)
            took = min(working_time() - began, time.thread_time() - cpu_began)
            if took > _SECONDS_A_TRIAL / 4 or repeats * len(grid) > 2**20:
                return took / (repeats * estimate(i, j, grid))
            repeats *= 4
    return 1.0
