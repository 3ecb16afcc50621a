"""Cuts a store's missing work into tasks: slow pieces alone, and quick ones in batches.

One piece of every cell comes first, in a random order, so that the whole sweep's cost is soon known.
"""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from pipeline.store import schema
from pipeline.sweeps.pieces import (
    ALL_POLICIES,
    Cell,
    Failed,
    Outcome,
    Piece,
    PriorCurves,
    Rows,
    RowsDone,
    SlowRow,
    Theory,
    job_of,
)
from pipeline.sweeps.work import Task
from pipeline.sweeps.writer import Writer

# Neighbours share their prior's tables and their files, so quick cells are taken in stretches.
_SECONDS_A_STRETCH, _FEWEST_STRETCHES = 2.0, 64


class Schedule:
    """The pieces that no worker has yet. They are made as they are needed."""

    def __init__(self, writer: Writer) -> None:
        self.writer, plan = writer, writer.plan
        self.backlog = plan.backlog._replace(work={sort: units.copy() for sort, units in plan.work.items()})
        self.abandoned: set[tuple[Cell, type]] = set()
        self._begun: list[Rows] = []
        self._first, self._later = self._first_pieces(), self._later_blocks()
        self._next: deque[Piece] = deque()
        self._cut_short: deque[Piece] = deque()
        self.read_costs()

    def read_costs(self) -> None:
        """Size the coming tasks by all that has been measured so far."""
        self._seconds_each = {sort: timings.each() for sort, timings in self.backlog.costs.timings.items()}

    def _seconds(self, piece: Piece) -> float:
        units = piece.stop - piece.start if isinstance(piece, Rows) else 1
        return units * float(self._seconds_each[type(piece)][piece.cell])

    def _cells(self) -> Iterator[Cell]:
        plan = self.writer.plan
        if not len(cells := np.argwhere(plan.unfinished)):
            return
        stretches = min(len(cells), max(_FEWEST_STRETCHES, int(plan.seconds / _SECONDS_A_STRETCH)))
        for stretch in np.random.default_rng(0).permutation(stretches).tolist():
            start, stop = (len(cells) * end // stretches for end in (stretch, stretch + 1))
            yield from map(Cell._make, cells[start:stop].tolist())

    def _first_pieces(self) -> Iterator[Piece]:
        plan = self.writer.plan
        missing = enumerate(plan.prior_curves_missing)
        of_priors = (PriorCurves(Cell(prior, ALL_POLICIES), names) for prior, names in missing if names)
        for cell in self._cells():
            if plan.rows_missing[cell]:
                first = next(self._rows(cell))
                if plan.rows_missing[cell] > first.stop - first.start:
                    self._begun.append(first)
                yield first
            if plan.needs_theory[cell]:
                yield Theory(cell)
            yield from islice(of_priors, 1)
        yield from of_priors

    def _later_blocks(self) -> Iterator[Piece]:
        for first in self._begun:
            yield from (piece for piece in self._rows(first.cell) if piece.block > first.block)

    def _rows(self, cell: Cell) -> Iterator[Rows]:
        plan, place = self.writer.plan, self.writer.place(cell)
        marks = np.nan_to_num(self.writer.tables[schema.MARKS][place])
        starts, stops = plan.spans(marks, plan.reach[cell.policy])
        for block in np.flatnonzero(stops > starts).tolist():
            start, stop, reach = int(starts[block]), int(stops[block]), int(marks[block, schema.REACH])
            yield Rows(cell, (*place, block), start, stop, reach)

    def give_back(self, pieces: list[Piece]) -> None:
        self._next.extendleft(reversed(pieces))

    def _peek(self) -> Piece | None:
        while piece := self._next.popleft() if self._next else self._draw():
            if job_of(piece) not in self.abandoned:
                self._next.appendleft(piece)
                return piece
        return None

    def _draw(self) -> Piece | None:
        return next(self._first, None) or (
            self._cut_short.popleft() if self._cut_short else next(self._later, None)
        )

    @property
    def has_more(self) -> bool:
        return self._peek() is not None

    def take(self, seconds: float) -> list[Piece]:
        """Return the next pieces, worth up to so many seconds."""
        taken: list[Piece] = []
        while piece := self._peek():
            seconds -= self._seconds(piece)
            if taken and seconds < 0:
                break
            taken.append(self._next.popleft())
        return taken

    def record(self, outcome: Outcome, seconds: float) -> None:
        """Note what came of a piece that was taken, and how long that took."""
        self.writer.record(outcome)
        cell, sort = job_of(outcome.piece)
        left, timings = self.backlog.work[sort], self.backlog.costs.timings[sort]
        match outcome:
            case Failed():
                self.abandoned.add((cell, sort))
                left[cell] = 0
            case SlowRow(piece, seconds_by_checkpoint):
                self.backlog.costs.add_slow_replicate(cell, seconds_by_checkpoint)
                self._cut_short.append(piece._replace(slowest_row=float(np.nanmax(seconds_by_checkpoint))))
            case RowsDone(piece, (rows, reach)):
                # A damaged block starts again, and may not get as far as before.
                timings.add(cell, seconds, max(rows - piece.start, 1))
                left[cell] = max(left[cell] - (rows - piece.start), 0)
                if rows < piece.stop:
                    self._cut_short.append(piece._replace(start=rows, stored_reach=reach))
            case _:
                timings.add(cell, seconds)
                left[cell] = 0

    def task(self, pieces: list[Piece], packed: Callable[[Any], Any]) -> Task:
        """Return the pieces with all that they need."""
        writer, request = self.writer, self.writer.plan.request
        return Task(
            writer.lease,
            tuple(writer.layout.arrays[variable.name] for variable in schema.SAMPLES),
            request.horizon,
            request.checkpoints,
            request.seed,
            request.exact,
            {piece.cell.prior: packed(request.priors[piece.cell.prior]) for piece in pieces},
            {piece.cell.policy: packed(request.policies[piece.cell.policy]) for piece in pieces},
            pieces,
            [self._seconds(piece) for piece in pieces],
        )
