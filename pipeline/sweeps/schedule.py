"""Cuts a store's missing work into tasks: dear pieces first and alone, cheap ones in batches."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from pipeline.store import schema
from pipeline.sweeps.pieces import Cell, Piece, Rows, Theory
from pipeline.sweeps.plan import SECONDS_PER_BLOCK
from pipeline.sweeps.work import Task
from pipeline.sweeps.writer import Writer

# Below this, pieces keep the grid's order, in which neighbours share their prior's tables and their files.
_CHEAP_SECONDS = 0.1


def job_of(piece: Piece) -> tuple[Cell, type]:
    """A cell's replicates fail together, and its theory apart from them."""
    return piece.cell, type(piece)


class Schedule:
    """The pieces that no worker has yet. They are made as they are needed."""

    def __init__(self, writer: Writer) -> None:
        self.writer = writer
        self._fresh = self._pieces()
        self.abandoned: set[tuple[Cell, type]] = set()
        self._returned: deque[Piece] = deque()

    def _pieces(self) -> Iterator[Piece]:
        plan = self.writer.plan
        block_seconds = np.minimum(plan.rows_missing, plan.block_rows) * plan.costs.replicate
        longest = np.maximum(block_seconds, plan.needs_theory * plan.costs.theory)
        rank = np.floor(2 * np.log2(np.maximum(longest, _CHEAP_SECONDS)))
        order = np.argsort(-rank, axis=None, kind="stable")
        for flat in order[plan.unfinished.ravel()[order]]:
            cell = Cell(*divmod(int(flat), rank.shape[1]))
            if plan.needs_theory[cell]:
                yield Theory(cell, float(plan.costs.theory[cell]))
            if plan.rows_missing[cell]:
                yield from self._rows(cell)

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

    def take(self, seconds: float) -> list[Piece]:
        """Return the next pieces, worth about so many seconds, or none if there are no more."""
        taken: list[Piece] = []
        while piece := (self._returned.popleft() if self._returned else next(self._fresh, None)):
            if job_of(piece) in self.abandoned:
                continue
            if taken and piece.seconds > seconds:
                self._returned.appendleft(piece)
                break
            taken.append(piece)
            seconds -= piece.seconds
        return taken

    def task(self, pieces: list[Piece]) -> Task:
        writer, request = self.writer, self.writer.plan.request
        return Task(
            writer.lease,
            tuple(writer.layout.arrays[variable.name] for variable in schema.SAMPLES),
            request.horizon,
            request.checkpoints,
            request.seed,
            request.exact,
            {piece.cell.prior: request.priors[piece.cell.prior] for piece in pieces},
            {piece.cell.policy: request.policies[piece.cell.policy] for piece in pieces},
            pieces,
        )
