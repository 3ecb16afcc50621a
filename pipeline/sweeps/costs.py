"""What each sort of work costs in each cell: a rough guess, until the clock has measured it.

Cells are timed in a random order, so those that have been stand for the rest.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline import exact
from pipeline.priors.base import Floats
from pipeline.simulation import seconds_per_replicate
from pipeline.store.request import Request
from pipeline.sweeps.pieces import Cell, PriorCurves, Rows, Theory

# For each sort of piece, by prior and policy: the replicates, or else whether the piece is wanted.
Work = Mapping[type, NDArray[Any]]

# A guess can be so many times too high.
_ROUGHNESS = 100
# What a piece costs beyond its mathematics.
SECONDS_PER_POINT = 1e-7
_SECONDS_PER_VERDICT = 1e-3
_SECONDS_PER_CURVE_POINT = 2e-6


class Timings:
    """CPU seconds for one unit of one sort of work, by prior and policy."""

    def __init__(self, guess: Floats) -> None:
        self.guess = guess
        self._seconds, self._units = np.zeros((2, *guess.shape))

    @property
    def is_measured(self) -> NDArray[np.bool_]:
        return self._units > 0

    def add(self, cell: Cell, seconds: float, units: int = 1) -> None:
        self._seconds[cell] += seconds
        self._units[cell] += units

    def each(self, at_least: bool = False, scale: Floats | float = 1.0) -> Floats:
        """Return the likely costs, or `at_least` those that the guesses cannot have inflated.

        A cell that has not been timed takes the mean of those that have, with its own guess in place of the
        slowest. So one freak, or a process's first imports, says nothing of the others.
        """
        measured = scale * self._seconds / np.maximum(self._units, 1)
        guess = scale * self.guess / (_ROUGHNESS if at_least else 1)
        inferred = (measured.sum() - measured.max() + guess) / max(self.is_measured.sum(), 1)
        return np.where(self.is_measured, measured, inferred)


@dataclass(frozen=True, eq=False)
class Costs:
    timings: dict[type, Timings]  # by the sort of piece
    undefined: dict[tuple[int, int], str]
    # For a cell whose replicate was cut short, the share of its time that it needs to reach each checkpoint.
    shares_by_checkpoint: dict[Cell, Floats] = field(default_factory=dict)

    def seconds(self, work: Work, at_least: bool = False) -> float:
        return sum(float((units * self.timings[sort].each(at_least)).sum()) for sort, units in work.items())

    def add_slow_replicate(self, cell: Cell, seconds_by_checkpoint: Floats) -> None:
        whole = float(np.nanmax(seconds_by_checkpoint))
        self.timings[Rows].add(cell, whole)
        self.shares_by_checkpoint[cell] = np.nan_to_num(seconds_by_checkpoint / whole, nan=1.0)


def guessed_costs(request: Request) -> Costs:
    """Guess at once, and without compiling anything. Raise InputError for a cell that is past a limit."""
    grid, undefined = request.grid, {}
    replicate, theory = np.zeros((2, len(request.priors), len(request.policies)))
    storing_curves, storing_path = _SECONDS_PER_CURVE_POINT * len(grid), SECONDS_PER_POINT * len(grid)
    for i, prior in enumerate(request.priors):
        for j, policy in enumerate(request.policies):
            if reason := policy.undefined_reason(prior):
                undefined[i, j] = reason
                continue
            theory[i, j] = _SECONDS_PER_VERDICT
            if request.exact:
                theory[i, j] += exact.seconds_for_curves(prior, policy, grid) + storing_curves
            if request.replicates:
                replicate[i, j] = seconds_per_replicate(prior, policy, grid) + storing_path
    bounds = _SECONDS_PER_VERDICT + (exact.seconds_for_least_regret(grid) if request.wants_optimum else 0)
    guesses = {Rows: replicate, Theory: theory, PriorCurves: np.full((len(request.priors), 1), bounds)}
    return Costs({sort: Timings(guess) for sort, guess in guesses.items()}, undefined)


@contextmanager
def timed(seconds: list[float]) -> Iterator[None]:
    """Append the time that this takes, apart from compiling kernels or loading them."""
    from numba.core.event import install_timer

    began, compiling = time.perf_counter(), list[float]()
    with install_timer("numba:compiler_lock", compiling.append):
        yield
    seconds.append(time.perf_counter() - began - sum(compiling))
