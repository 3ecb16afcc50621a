"""Cuts a store's missing work into tasks: slow pieces alone, and quick ones in batches.

The order serves the forecast. A few cells of each policy's name come first. Then comes one piece of every
job, in an order whose beginning is a fair sample of the grid, and then the other pieces.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from itertools import islice, product
from typing import Any

import numpy as np

from pipeline.store import schema
from pipeline.sweeps.pace import Family, Job, Pace, Tally, job_of
from pipeline.sweeps.pieces import (
    ALL_POLICIES,
    Cell,
    Failed,
    Outcome,
    Piece,
    PriorCurves,
    Rows,
    RowsDone,
    Theory,
)
from pipeline.sweeps.plan import SECONDS_PER_BLOCK, Counts
from pipeline.sweeps.work import Task
from pipeline.sweeps.writer import Writer

# Pieces that are estimated to take longer go first, so that the workers finish together.
_QUICK_SECONDS = 0.25
# Before them go so many cells of each name, whatever their estimates.
_FIRST_CELLS, _FIRST_RANK = 4, 1000
# The grid is taken in so many stretches, as neighbours share their prior's tables and their files.
_STRETCHES = 64
# A task holds at most so many pieces for each one like them that has been timed.
_GROWTH = 3
_GOLDEN_RATIO = (1 + 5**0.5) / 2


class Schedule:
    """The pieces that no worker has yet. They are made as they are needed, and hold the plan's estimates."""

    def __init__(self, writer: Writer, families: defaultdict[Family, Tally]) -> None:
        self.writer, self.pace = writer, Pace(writer.plan, families)
        self._order = self._cell_order()
        self._fresh = self._pieces()
        self.abandoned: set[Job] = set()
        self._returned: deque[Piece] = deque()

    def _cell_order(self) -> Counts:
        """Return the flat places of the unfinished cells."""
        plan = self.writer.plan
        block_seconds = np.minimum(plan.rows_missing, plan.block_rows) * plan.costs.replicate
        longest = np.maximum(block_seconds, plan.needs_theory * plan.costs.theory)
        cells = np.flatnonzero(plan.unfinished)
        rank = np.ceil(np.log2(np.maximum(longest.ravel()[cells] / _QUICK_SECONDS, 1)))
        stretch = np.arange(len(cells)) * _STRETCHES // max(len(cells), _STRETCHES)
        spread = np.argsort(stretch * _GOLDEN_RATIO % 1, kind="stable")
        cells, rank = cells[spread], rank[spread]
        names = np.unique([policy.name for policy in plan.request.policies], return_inverse=True)[1]
        name_of = names[cells % len(names)]
        for turn, name in product(range(_FIRST_CELLS), np.unique(name_of)):
            if turn < len(alike := np.flatnonzero(name_of == name)):
                rank[alike[turn * len(alike) // min(len(alike), _FIRST_CELLS)]] = _FIRST_RANK - turn
        return cells[np.argsort(-rank, kind="stable")]

    def _cell(self, flat: int) -> Cell:
        return Cell(*divmod(int(flat), len(self.writer.plan.request.policies)))

    def _first_pieces(self, cell: Cell) -> Iterator[Piece]:
        plan = self.writer.plan
        if plan.rows_missing[cell]:
            yield next(self._rows(cell))
        if plan.needs_theory[cell]:
            yield Theory(cell, float(plan.costs.theory[cell]))

    def _prior_pieces(self) -> Iterator[Piece]:
        plan = self.writer.plan
        for prior, names in enumerate(plan.prior_curves_missing):
            if names:
                yield PriorCurves(Cell(prior, ALL_POLICIES), float(plan.prior_seconds[prior]), names)

    def _pieces(self) -> Iterator[Piece]:
        of_priors = self._prior_pieces()
        begun: list[Rows] = []
        for cell in map(self._cell, self._order):
            yield from islice(of_priors, 1)
            for piece in self._first_pieces(cell):
                if isinstance(piece, Rows) and self.writer.plan.rows_missing[cell] > piece.stop - piece.start:
                    begun.append(piece)
                yield piece
        yield from of_priors
        for first in begun:
            yield from (piece for piece in self._rows(first.cell) if piece.block > first.block)

    def _rows(self, cell: Cell) -> Iterator[Rows]:
        plan, place = self.writer.plan, self.writer.place(cell)
        marks = np.nan_to_num(self.writer.tables[schema.MARKS][place])
        starts, stops = plan.spans(marks, plan.reach[cell.policy])
        for block in np.flatnonzero(stops > starts).tolist():
            start, stop, reach = int(starts[block]), int(stops[block]), int(marks[block, schema.REACH])
            yield self.rows(cell, (*place, block), start, stop, reach)

    def rows(self, cell: Cell, block: tuple[int, int, int], start: int, stop: int, stored_reach: int) -> Rows:
        seconds = (stop - start) * float(self.writer.plan.costs.replicate[cell]) + SECONDS_PER_BLOCK
        return Rows(cell, seconds, block, start, stop, stored_reach)

    def give_back(self, pieces: list[Piece]) -> None:
        self._returned.extendleft(reversed(pieces))

    def _peek(self) -> Piece | None:
        while self._returned or self._draw():
            if job_of(self._returned[0]) not in self.abandoned:
                return self._returned[0]
            self._returned.popleft()
        return None

    def _draw(self) -> bool:
        self._returned.extend(islice(self._fresh, 1))
        return bool(self._returned)

    @property
    def has_more(self) -> bool:
        return self._peek() is not None

    def take(self, seconds: float) -> list[Piece]:
        """Return the next pieces, worth up to so many seconds. One whose pace is unknown goes alone."""
        taken: list[Piece] = []
        room = seconds
        while piece := self._peek():
            room -= max(self.pace.seconds(piece), seconds / (_GROWTH * self.pace.precedents(piece) or 1))
            if taken and room < 0:
                break
            taken.append(self._returned.popleft())
        return taken

    def record(self, piece: Piece, outcome: Outcome, seconds: float) -> None:
        """Note what came of a piece that was taken, and how long that took."""
        self.writer.record(outcome)
        if isinstance(outcome, Failed):
            self.abandoned.add(job_of(piece))
            self.pace.drop(piece)
            return
        estimated = piece.seconds
        if isinstance(outcome, RowsDone) and outcome.mark[0] < outcome.piece.stop:
            rows, reach = outcome.mark
            rest = self.rows(piece.cell, outcome.piece.block, rows, outcome.piece.stop, reach)
            self.give_back([rest])
            estimated -= rest.seconds
        if estimated > 0:  # a damaged block starts again, and may not get as far as before
            self.pace.record(piece, estimated, seconds)

    def task(self, pieces: list[Piece], packed: Callable[[Any], Any]) -> Task:
        """Return the pieces with all that they need, and with their times at the measured pace."""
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
            [piece._replace(seconds=self.pace.seconds(piece)) for piece in pieces],
        )
