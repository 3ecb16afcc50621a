"""The driver's side of a store: makes room, records what the workers finish, and saves it in batches."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.priors.base import Floats
from pipeline.store import schema
from pipeline.store.chunks import Chunked, Index, blank
from pipeline.store.contents import CREATING, EXTENDING
from pipeline.store.growth import grown
from pipeline.store.integrity import parse_key
from pipeline.store.lease import Lease
from pipeline.sweeps.pieces import Cell, Failed, Outcome, RowsDone, TheoryDone
from pipeline.sweeps.plan import Plan

_BYTES_PER_PUBLICATION = 2**25
_CURVE_POINTS_HELD = 2**20
_SHARE_OF_TIME_SAVING = 0.02
_LONGEST_UNSAVED_SECONDS = 10
# Each of these vouches for what is saved before it.
_VOUCHERS = (schema.THEORY, schema.MARKS, "replicates_done", "status")
_RESULTS = (*schema.SAMPLES, *schema.CURVES)

Files = Iterator[tuple[str, bytes]]


class Writer:
    """Whenever it is killed, the store says no more than is true, and the same plan finishes it."""

    def __init__(self, plan: Plan, lease: Lease) -> None:
        self.plan, self.lease = plan, lease
        contents = grown(plan.stored, plan.request, plan.block_rows)
        self.layout, self.tables, self.replicates = contents.layout, contents.tables, contents.replicates
        self.prior_places, self.policy_places = contents.places(plan.request)
        self.requested = np.ix_(self.prior_places, self.policy_places)
        self.failures: dict[Cell, str] = {}
        self._rows_left, self._theory_left = plan.rows_missing.copy(), plan.needs_theory.copy()
        self._saved: dict[str, NDArray[Any]] = {}
        self._curves: dict[Index, dict[str, Floats]] = {}
        self._next_save, self._has_news = 0.0, False

    def place(self, cell: Cell) -> tuple[int, int]:
        return int(self.prior_places[cell.prior]), int(self.policy_places[cell.policy])

    def begin(self) -> None:
        """Create or extend the store, and mark the cells that are to be computed."""
        stored, location = self.plan.stored, self.lease.location
        with location.explaining("write to"):
            if (
                stored
                and stored.layout == self.layout
                and not stored.damaged
                and location.read(EXTENDING) is None
            ):
                self._saved = stored.tables
                self._mark_cells()
            else:
                self._lay_out()
            damaged = stored.damaged if stored else ()
            lost = [key for key in damaged if self.layout.arrays[parse_key(key)[0]].variable in _RESULTS]
            location.each(location.remove, [*lost, CREATING, EXTENDING])

    def _mark_cells(self) -> None:
        """Save the statuses and last pulls, taking back old claims before making new ones."""
        earlier = self.tables["policy_last_pull"].copy()
        self._set_statuses()
        last_pulls = self._last_pulls()
        self._demote_cells_short_of(last_pulls)
        self.tables["policy_last_pull"] = np.minimum(earlier, last_pulls)
        for stage in (["policy_last_pull"], ["status"], [schema.THEORY, schema.MARKS]):
            self._save_tables(stage)
        self.tables["policy_last_pull"] = last_pulls
        self.save()

    def _set_statuses(self) -> None:
        status, reason = self.tables["status"], self.tables["reason"]
        reason[status == ""] = "no sweep has asked for this pair"
        status[status == ""] = schema.NOT_REQUESTED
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
        last_pulls = self.tables["policy_last_pull"].copy()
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

    def _lay_out(self) -> None:
        """Write all that the new shape needs, and last the root's metadata, which makes it take effect.

        Every table is written whole, over anything that an interrupted extension left past the old shape.
        """
        self.lease.publish({EXTENDING if self.plan.stored else CREATING: b""})
        for name in self.layout.arrays:
            self.lease.location.make_folder(name)
        self._mark_cells()
        self._publish(self._axis_files())
        self._publish(self._lower_bound_files())
        metadata = self.layout.files()
        root = metadata.pop(schema.ROOT)
        self.lease.publish(metadata)
        self.lease.publish({schema.ROOT: root})

    def _is_stored(self, array: Chunked, index: Index) -> bool:
        stored = self.plan.stored
        if not stored or array.key(index) in stored.damaged:
            return False
        return array.region(index)[0].stop <= stored.layout.arrays[array.variable.name].shape[0]

    def _axis_files(self) -> Files:
        for name in ("n", "replicate"):
            array = self.layout.arrays[name]
            for index in (index for index in array.indices() if not self._is_stored(array, index)):
                (span,) = array.region(index)
                values = self.plan.request.grid[span] if name == "n" else np.arange(span.start, span.stop)
                yield array.key(index), array.encode(values)

    def _lower_bound_files(self) -> Files:
        from pipeline.exact import lower_bound

        array, request = self.layout.arrays[schema.LOWER_BOUND.name], self.plan.request
        priors = dict(zip(self.prior_places.tolist(), request.priors, strict=True))
        for index in (index for index in array.indices() if not self._is_stored(array, index)):
            rows, columns = array.region(index)
            places = range(rows.start, rows.stop)
            keeps_some = any(place not in priors for place in places)
            values = (
                array.read(self.lease.location, index) if keeps_some else blank(array.variable, array.chunk)
            )
            for row, place in enumerate(places):
                if place in priors:
                    values[row, : columns.stop - columns.start] = lower_bound(
                        priors[place], request.grid[columns]
                    )
            yield array.key(index), array.encode(values)

    def record(self, outcome: Outcome) -> None:
        cell, self._has_news = outcome.piece.cell, True
        place = self.place(cell)
        match outcome:
            case Failed(_, reason):
                self.failures.setdefault(cell, self.lease.location.scrubbed(reason))
                self.tables["status"][place], self.tables["reason"][place] = (
                    schema.FAILED,
                    self.failures[cell],
                )
            case RowsDone(piece, mark, unpublished):
                self.lease.publish(unpublished)
                self.tables[schema.MARKS][piece.block] = mark
                self._rows_left[cell] -= mark[schema.ROWS] - piece.start
            case TheoryDone(_, facts, curves):
                for name, value in facts.items():
                    if name in self.tables:
                        self.tables[name][place] = value
                if curves:
                    self._curves[place] = curves
                self.tables[schema.THEORY][place] = self.plan.theory_wanted
                self._theory_left[cell] = False
        if not self._rows_left[cell] and not self._theory_left[cell]:
            self.tables["status"][place] = schema.DONE

    def save_if_due(self) -> None:
        crowded = len(self._curves) * len(self.plan.request.grid) > _CURVE_POINTS_HELD
        if crowded or (self._has_news and time.monotonic() >= self._next_save):
            self.save()

    def save(self) -> None:
        """Write what has changed. Each mark follows the results that it vouches for."""
        began = time.monotonic()
        self._count_replicates()
        self._publish(self._curve_files())
        self._curves.clear()
        self._save_tables([name for name in self.tables if name not in _VOUCHERS])
        for name in _VOUCHERS:
            self._save_tables([name])
        pause = min((time.monotonic() - began) / _SHARE_OF_TIME_SAVING, _LONGEST_UNSAVED_SECONDS)
        self._next_save, self._has_news = time.monotonic() + pause, False

    def _save_tables(self, names: Sequence[str]) -> None:
        self._publish(file for name in names for file in self._changed_files(name))
        self._saved = self._saved | {name: self.tables[name].copy() for name in names}

    def _count_replicates(self) -> None:
        rows = np.nan_to_num(self.tables[schema.MARKS][..., schema.ROWS])
        unbroken = np.logical_and.accumulate(rows == self.layout.block_rows, axis=-1)
        rows[..., 1:] *= unbroken[..., :-1]
        done = self.tables["replicates_done"]
        done[...] = rows.sum(axis=-1)
        fewer = (done < self.replicates) & (self.tables["status"] == schema.DONE)
        self.tables["reason"][fewer] = "it was asked for fewer replicates than the store has room for"

    def _changed_files(self, name: str) -> Files:
        array, table, saved = self.layout.arrays[name], self.tables[name], self._saved.get(name)
        for index in array.indices():
            region = array.region(index)
            if saved is None or not np.array_equal(
                table[region], saved[region], equal_nan=table.dtype == float
            ):
                yield array.key(index), array.encode(table[region])

    def _curve_files(self) -> Files:
        for array in (self.layout.arrays[variable.name] for variable in schema.CURVES):
            tiles = defaultdict(list)
            for i, j in self._curves:
                tiles[i // array.chunk[0], j // array.chunk[1]].append((i, j))
            for tile, places in tiles.items():
                for column in range(-(-array.shape[2] // array.chunk[2])):
                    yield array.key((*tile, column)), self._curve_chunk(array, (*tile, column), places)

    def _curve_chunk(self, array: Chunked, index: Index, places: list[tuple[int, int]]) -> bytes:
        rows, columns, points = array.region(index)
        holds_some = (self._saved[schema.THEORY][rows, columns] == schema.WITH_CURVES).any()
        values = array.read(self.lease.location, index) if holds_some else blank(array.variable, array.chunk)
        for i, j in places:
            curve = self._curves[i, j][array.variable.name][points]
            values[i - rows.start, j - columns.start, : len(curve)] = curve
        return array.encode(values)

    def _publish(self, files: Iterable[tuple[str, bytes]]) -> None:
        batch, size = {}, 0
        for key, content in files:
            batch[key], size = content, size + len(content)
            if size > _BYTES_PER_PUBLICATION:
                self.lease.publish(batch)
                batch, size = {}, 0
        self.lease.publish(batch)
