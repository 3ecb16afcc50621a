"""The driver's side of a sweep: marks the cells to compute, and records what the workers finish."""

import math
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.store import schema
from pipeline.store.growth import grown
from pipeline.store.lease import Lease
from pipeline.store.writing import StoreWriter
from pipeline.sweeps.pieces import ALL_POLICIES, Cell, Failed, Outcome, PriorCurves, RowsDone, TheoryDone
from pipeline.sweeps.plan import Plan

_CURVE_POINTS_HELD = 2**22
_SHARE_OF_TIME_SAVING = 0.02
_LONGEST_UNSAVED_SECONDS = 10


class Writer:
    """Whenever it is killed, the store says no more than is true, and the same plan finishes it."""

    def __init__(self, plan: Plan, lease: Lease) -> None:
        self.plan, self.lease = plan, lease
        contents = grown(plan.stored, plan.request, plan.block_rows, plan.command if plan.seconds else None)
        self.layout, self.tables, self.replicates = contents.layout, contents.tables, contents.replicates
        self.prior_places, self.policy_places = contents.places(plan.request)
        self.requested = np.ix_(self.prior_places, self.policy_places)
        self.failures: dict[Cell, str] = {}
        self._least_reach: dict[Cell, int] = {}  # of the cells that ran out of room for arms
        self._store = StoreWriter(lease, plan.stored, contents, plan.request.grid)
        self._rows_left, self._theory_left = plan.rows_missing.copy(), plan.needs_theory.copy()
        self._next_save, self._has_news = 0.0, False

    def place(self, cell: Cell) -> tuple[int, int]:
        return int(self.prior_places[cell.prior]), int(self.policy_places[cell.policy])

    def begin(self) -> None:
        """Create or extend the store, and mark the cells that are to be computed."""
        with self.lease.location.explaining("write to"):
            self._store.prepare()
            self._mark_cells()
            self._store.publish_metadata()

    def _mark_cells(self) -> None:
        """Save the statuses and last pulls, taking back old claims before making new ones."""
        last_pull = self.tables[schema.LAST_PULL]
        self._set_statuses()
        last_pulls = self._last_pulls()
        self._demote_cells_short_of(last_pulls)
        np.minimum(last_pull, last_pulls, out=last_pull)
        for name in (schema.LAST_PULL, "status"):
            self._store.save_tables([name])
        last_pull[:] = last_pulls
        self.save()

    def _set_statuses(self) -> None:
        status, reason = self.tables["status"], self.tables["reason"]
        status[self.requested] = np.where(self.plan.unfinished, schema.PENDING, schema.DONE)
        reason[self.requested] = ""
        for cell, why in self.plan.costs.undefined.items():
            place = self.place(Cell(*cell))
            status[place], reason[place] = schema.UNDEFINED, why

    def _shortest_reach(self) -> NDArray[Any]:
        reach = self.tables[schema.MARKS][..., schema.REACH]
        return np.fmin.reduce(reach, axis=-1, initial=len(self.plan.request.grid)).astype(int)

    def _last_pulls(self) -> NDArray[Any]:
        """Return the request's last pulls, but keep a later one that all of its cells have reached."""
        plan, grid = self.plan, self.plan.request.grid
        last_pulls = self.tables[schema.LAST_PULL].copy()
        earlier = last_pulls[self.policy_places]
        shortest = self._shortest_reach()
        has_reached = shortest[self.requested] >= np.searchsorted(grid, earlier, side="right")
        stands = (has_reached & (plan.rows_missing == 0)).all(axis=0)
        asked = plan.last_pulls
        if not plan.request.replicates:  # nothing is simulated, so no policy gets further
            asked = np.minimum(asked, np.append(0, grid)[shortest[:, self.policy_places].min(axis=0)])
        last_pulls[self.policy_places] = np.maximum(asked, np.where(stands, earlier, 0))
        return last_pulls

    def _demote_cells_short_of(self, last_pulls: NDArray[Any]) -> None:
        short = self._shortest_reach() < np.searchsorted(self.plan.request.grid, last_pulls, side="right")
        left_behind = short & (self.tables["status"] == schema.DONE)
        self.tables["status"][left_behind] = schema.NOT_REQUESTED
        self.tables["reason"][left_behind] = "its replicates stop before this policy's last pull"

    def record(self, outcome: Outcome) -> None:
        cell, self._has_news = outcome.piece.cell, True
        place = self.place(cell)
        match outcome:
            case Failed(_, reason):
                reason = self.failures.setdefault(cell, self.lease.location.scrubbed(reason))
                if cell.policy != ALL_POLICIES:
                    self.tables["status"][place], self.tables["reason"][place] = schema.FAILED, reason
                return
            case TheoryDone(PriorCurves(), values):
                for name in values:
                    self._store.put(schema.PRIOR_THEORIES[name], place[:1], values, schema.THEORY_VERSION)
                return
            case TheoryDone(_, values):
                for theory in self.plan.cell_theories:
                    self._store.put(theory, place, values, schema.THEORY_VERSION)
                self._theory_left[cell] = False
            case RowsDone(piece, mark, unpublished, why_short):
                self.lease.publish(unpublished)
                self.tables[schema.MARKS][piece.block] = mark
                self._rows_left[cell] -= mark[schema.ROWS] - piece.start
                if why_short and mark[schema.REACH] < self._least_reach.get(cell, math.inf):
                    self._least_reach[cell] = mark[schema.REACH]
                    self.failures.pop(cell, None)
                    self.record(Failed(piece, why_short))
        if not self._rows_left[cell] and not self._theory_left[cell] and cell not in self.failures:
            self.tables["status"][place] = schema.DONE

    def save_if_due(self) -> None:
        crowded = self._store.curve_points_held > _CURVE_POINTS_HELD
        if crowded or (self._has_news and time.monotonic() >= self._next_save):
            self.save()

    def save(self) -> None:
        began = time.monotonic()
        self._count_replicates()
        self._store.save()
        pause = min((time.monotonic() - began) / _SHARE_OF_TIME_SAVING, _LONGEST_UNSAVED_SECONDS)
        self._next_save, self._has_news = time.monotonic() + pause, False

    def _count_replicates(self) -> None:
        rows = np.nan_to_num(self.tables[schema.MARKS][..., schema.ROWS])
        unbroken = np.logical_and.accumulate(rows == self.layout.block_rows, axis=-1)
        rows[..., 1:] *= unbroken[..., :-1]
        done = self.tables["replicates_done"]
        done[...] = rows.sum(axis=-1)
        fewer = (done < self.replicates) & (self.tables["status"] == schema.DONE)
        self.tables["reason"][fewer] = "it was asked for fewer replicates than the store has room for"
