"""What a request still needs, what that will cost, and whether it is within budget. It writes nothing."""

import itertools
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.checks import InputError
from pipeline.clusters.base import MOST_CPU_HOURS
from pipeline.console.formatting import roughly
from pipeline.priors.base import Floats
from pipeline.simulation import SAMPLER_VERSION
from pipeline.store import schema
from pipeline.store.commands import command_line, python_call
from pipeline.store.contents import Stored, read_contents, takes_replicates
from pipeline.store.location import Location
from pipeline.store.request import Request
from pipeline.sweeps.budget import Backlog, budget_seconds, measure, over_budget, total_seconds
from pipeline.sweeps.costs import Costs, Work, guessed_costs
from pipeline.sweeps.pieces import PriorCurves, Rows, Theory

Counts = NDArray[np.int64]

MAX_BLOCKS = 20_000_000
BYTES_PER_POINT = 8 * len(schema.SAMPLES)
_SMALLEST_FILE = 4096
# Bounds on a block of replicates.
_USUAL_ROWS = 256
_USUAL_CHUNK_BYTES = 2**17
_CHUNK_BYTES = 2**21
_BLOCK_BYTES = 2**26
_SHORTEST_BLOCK_SECONDS, _LONGEST_BLOCK_SECONDS = 0.02, 20


@dataclass(frozen=True, eq=False)
class Plan:
    """Its arrays are by the request's priors and policies, whatever their places in the store."""

    request: Request
    location: Location
    costs: Costs
    stored: Stored | None
    command: str  # as the store will keep it
    max_cpu_hours: float

    @cached_property
    def last_pulls(self) -> Counts:
        return np.array(
            [policy.last_pull(self.request.horizon) for policy in self.request.policies], np.int64
        )

    @cached_property
    def reach(self) -> Counts:
        """How many checkpoints each policy fills."""
        return np.searchsorted(self.request.grid, self.last_pulls, side="right")

    @cached_property
    def defined(self) -> NDArray[np.bool_]:
        defined = np.ones((len(self.request.priors), len(self.request.policies)), dtype=bool)
        for cell in self.costs.undefined:
            defined[cell] = False
        return defined

    @cached_property
    def block_rows(self) -> int:
        if self.stored and self.stored.replicates:
            return self.stored.layout.block_rows
        rows = self.costs.timings[Rows]
        return _block_rows(self.request, np.maximum(rows.each(), np.where(rows.is_measured, 0, rows.guess)))

    @property
    def cell_theories(self) -> tuple[schema.TheoryPart, ...]:
        return (schema.VERDICTS, schema.CELL_CURVES) if self.request.exact else (schema.VERDICTS,)

    def _stored(self, name: str) -> NDArray[Any]:
        """Return a table of the store for the request's cells, with zeros for cells that are new."""
        assert self.stored
        table = self.stored.tables[name]
        places = self.stored.places(self.request)[: table.ndim]
        values = np.nan_to_num(table[np.ix_(*places)], copy=False)
        for axis, along in enumerate(places):
            np.moveaxis(values, axis, 0)[along < 0] = 0
        return values

    def _is_outdated(self, theory: schema.TheoryPart) -> NDArray[np.bool_]:
        """Say where the store lacks this theory, or has it from an earlier version."""
        if not self.stored:
            return np.ones(self.defined.shape[: len(theory.dims)], dtype=bool)
        return self._stored(theory.versions) < schema.THEORY_VERSION

    @cached_property
    def needs_theory(self) -> NDArray[np.bool_]:
        return self.defined & np.any([self._is_outdated(theory) for theory in self.cell_theories], axis=0)

    @cached_property
    def prior_curves_missing(self) -> list[tuple[str, ...]]:
        """For each prior, the names of the curves that are to be computed."""
        wanted = [
            name for name in schema.PRIOR_THEORIES if name != "least_regret" or self.request.wants_optimum
        ]
        outdated = np.transpose([self._is_outdated(schema.PRIOR_THEORIES[name]) for name in wanted])
        return [tuple(itertools.compress(wanted, row)) for row in outdated]

    @cached_property
    def rows_missing(self) -> Counts:
        if not self.stored or not self.request.replicates:
            return self.defined * self.request.replicates
        marks = self._stored(schema.MARKS)
        start, stop = self.spans(marks, self.reach[:, None])
        past_the_store = max(0, self.request.replicates - marks.shape[2] * self.block_rows)
        return self.defined * ((stop - start).sum(axis=-1) + past_the_store)

    def spans(self, marks: Floats, reach: Any) -> tuple[Counts, Counts]:
        """Return the rows that each block lacks. One that stops short of `reach` is done again in full."""
        rows = marks[..., schema.ROWS].astype(np.int64)
        firsts = self.block_rows * np.arange(rows.shape[-1])
        wanted = np.clip(self.request.replicates - firsts, 0, self.block_rows)
        return np.where(marks[..., schema.REACH] < reach, 0, rows), np.maximum(wanted, rows)

    @property
    def unfinished(self) -> NDArray[np.bool_]:
        return self.needs_theory | (self.rows_missing > 0)

    @cached_property
    def work(self) -> Work:
        of_priors = np.array([[bool(names)] for names in self.prior_curves_missing])
        return {Rows: self.rows_missing, Theory: self.needs_theory, PriorCurves: of_priors}

    @property
    def backlog(self) -> Backlog:
        return Backlog(self.request, self.costs, self.work, self.max_cpu_hours)

    @property
    def seconds(self) -> float:
        return self.costs.seconds(self.work)

    @cached_property
    def new_bytes(self) -> float:
        """An upper estimate: it counts nothing for compression."""
        rows = self.rows_missing.astype(float)
        files = np.ceil(rows / self.block_rows) * np.ceil(self.reach / schema.CHECKPOINTS_PER_CHUNK)
        samples = np.maximum(
            rows * self.reach * BYTES_PER_POINT, files * len(schema.SAMPLES) * _SMALLEST_FILE
        )
        curves = (
            self.request.exact * self.needs_theory.sum() * len(self.request.grid) * 8.0 * len(schema.CURVES)
        )
        return float(samples.sum() + curves)

    def refreshed(self) -> "Plan":
        """Plan again from what the store holds now."""
        damaged = self.stored.damage.lost if self.stored and self.request.repair else None
        return _of_one_sampler(replace(self, stored=read_contents(self.location, self.request, damaged)))


def make_plans(
    requests: Sequence[Request],
    arguments: Sequence[str] | None = None,
    dry_run: bool = False,
    default_cpu_hours: float = MOST_CPU_HOURS,
) -> list[Plan]:
    """Return a plan for each request, or raise InputError if any of them cannot be run.

    `arguments` are those of the command that made the requests, if one did. A `dry_run` measures nothing,
    unless its guess is over the budget.
    """
    locations = [Location(request.target, request.storage_options) for request in requests]
    seen: set[str] = set()
    for location in locations:
        if (url := os.path.realpath(location.url) if location.is_local else location.url) in seen:
            raise InputError(
                f"Two sweeps would share {location}. Put what differs in its name, as in "
                "'store=results/seed${seed}.zarr'."
            )
        seen.add(url)
    costs: dict[object, Costs] = {}
    hours = requests[0].max_cpu_hours or default_cpu_hours
    plans = [_plan(*pair, arguments, costs, hours) for pair in zip(requests, locations, strict=True)]
    if (cells := sum(request.cells for request in requests)) > requests[0].max_cells:
        raise InputError(
            f"{len(plans):,} stores make {cells:,} cells, and the budget is {requests[0].max_cells:,}. "
            "Narrow the grid, or raise max_cells."
        )
    backlogs = [plan.backlog for plan in plans]
    if not dry_run or total_seconds(backlogs) > budget_seconds(backlogs):
        measure(backlogs)
    if (seconds := total_seconds(backlogs, at_least=True)) > budget_seconds(backlogs):
        raise InputError(over_budget(backlogs, seconds))
    plans = [replace(plan) for plan in plans]  # their blocks follow the measured costs
    _check_sizes(plans)
    return plans


def _plan(
    request: Request,
    location: Location,
    arguments: Sequence[str] | None,
    costs: dict[object, Costs],
    hours: float,
) -> Plan:
    if location.is_read_only:
        raise InputError(f"{location} can only be read. Sweep into a folder, or an s3:// or sftp:// URL.")
    stored = read_contents(location, request)
    command = python_call(request) if arguments is None else command_line(arguments)
    # Stores that differ in their seeds alone share what is measured.
    stops = [(policy.label, policy.last_pull(request.horizon)) for policy in request.policies]
    wanted = request.exact, request.wants_optimum, request.replicates > 0
    key = (*(prior.label for prior in request.priors), *stops, request.grid_digest, wanted)
    if key not in costs:
        costs[key] = guessed_costs(request)
    return _of_one_sampler(Plan(request, location, costs[key], stored, command, hours))


def _of_one_sampler(plan: Plan) -> Plan:
    """Refuse to add replicates to those of another sampler. Theory can be added to any store."""
    if plan.stored and not takes_replicates(plan.stored.layout) and plan.rows_missing.any():
        raise InputError(
            f"Cannot add replicates to {plan.location}: its sampler version is "
            f"{plan.stored.layout.settings.get('sampler_version', 'unknown')}, and this one's is "
            f"{SAMPLER_VERSION}. Use replicates=0 to refresh its exact values, or choose another store."
        )
    return plan


def _block_rows(request: Request, seconds: Floats) -> int:
    """Choose the replicates in a chunk: few enough to share out the slowest cell, and else as many as fit."""
    points, replicates = len(request.grid), request.replicates
    width = min(points, schema.CHECKPOINTS_PER_CHUNK)
    rows = min(_CHUNK_BYTES // (8 * width), _BLOCK_BYTES // (BYTES_PER_POINT * points))
    if seconds.any():
        longest = np.clip(seconds.sum() * replicates / 64, 1, _LONGEST_BLOCK_SECONDS)
        # One slow cell must not shred a great many cheap ones into files that cost more than their work.
        fewest = _SHORTEST_BLOCK_SECONDS / seconds.mean()
        rows = int(min(rows, max(1, longest / seconds.max(), fewest)))
    if rows >= replicates:  # leave room, so that an extension does not make a great many small files
        return min(rows, max(replicates, min(_USUAL_ROWS, _USUAL_CHUNK_BYTES // (8 * width))))
    return math.ceil(replicates / math.ceil(replicates / rows))


def _check_sizes(plans: Sequence[Plan]) -> None:
    first, cells = plans[0].request, sum(plan.request.cells for plan in plans)
    if (gigabytes := sum(plan.new_bytes for plan in plans) / 1e9) > first.max_gigabytes:
        raise InputError(
            f"{cells:,} cells of {first.replicates:,} replicates at {len(first.grid):,} checkpoints need "
            f"up to {roughly(gigabytes)} GB, and the budget is {first.max_gigabytes:g}. Use fewer, or raise "
            "max_gigabytes."
        )
    for plan in plans:
        _check_blocks(plan)


def _check_blocks(plan: Plan) -> None:
    request, sizes = plan.request, [len(plan.request.priors), len(plan.request.policies)]
    replicates = request.replicates
    if plan.stored:
        new = [int((places < 0).sum()) for places in plan.stored.places(request)]
        sizes = [old + more for old, more in zip(plan.stored.tables["status"].shape, new, strict=True)]
        replicates = max(replicates, plan.stored.replicates)
    if (blocks := math.prod(sizes) * max(1, math.ceil(replicates / plan.block_rows))) > MAX_BLOCKS:
        raise InputError(
            f"{plan.location} would have {blocks:,} blocks of {plan.block_rows:,} replicates, and the "
            f"limit is {MAX_BLOCKS:,}. Spread the sweep over several new stores."
        )
