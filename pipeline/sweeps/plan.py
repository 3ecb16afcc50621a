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

from pipeline import exact
from pipeline.checks import InputError
from pipeline.console.formatting import roughly
from pipeline.priors.base import Floats
from pipeline.simulation import SAMPLER_VERSION, sample_paths, seconds_per_replicate
from pipeline.store import schema
from pipeline.store.commands import command_line, python_call
from pipeline.store.contents import Stored, read_contents, takes_replicates
from pipeline.store.location import Location
from pipeline.store.request import Request
from pipeline.sweeps.pilot import measured_over_estimated

Counts = NDArray[np.int64]

MAX_BLOCKS = 20_000_000
BYTES_PER_POINT = 8 * len(schema.SAMPLES)
_SMALLEST_FILE = 4096
# What a piece costs beyond its mathematics.
SECONDS_PER_BLOCK = 1e-3
_SECONDS_PER_POINT = 1e-7
_SECONDS_PER_VERDICT = 1e-3
_SECONDS_PER_CURVE_POINT = 2e-6
# An estimate over the budget by less than this factor is checked by the clock before it refuses a sweep.
ROUGHNESS = 300
# Bounds on a block of replicates.
_USUAL_ROWS = 256
_USUAL_CHUNK_BYTES = 2**17
_CHUNK_BYTES = 2**21
_BLOCK_BYTES = 2**26
_LONGEST_BLOCK_SECONDS = 20


@dataclass(frozen=True, eq=False)
class Costs:
    """Rough estimates in CPU seconds, by prior and policy."""

    replicate: Floats
    theory: Floats
    undefined: dict[tuple[int, int], str]


@dataclass(frozen=True, eq=False)
class Plan:
    """Its arrays are by the request's priors and policies, whatever their places in the store."""

    request: Request
    location: Location
    costs: Costs
    stored: Stored | None
    command: str  # as the store will keep it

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
        defined = np.ones(self.costs.theory.shape, dtype=bool)
        for cell in self.costs.undefined:
            defined[cell] = False
        return defined

    @cached_property
    def block_rows(self) -> int:
        if self.stored and self.stored.replicates:
            return self.stored.layout.block_rows
        return _block_rows(self.request, self.costs.replicate)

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
        return self._stored(theory.versions) < exact.THEORY_VERSION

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
    def prior_seconds(self) -> Floats:
        each = {"least_regret": exact.seconds_for_least_regret(self.request.grid)}
        missing = self.prior_curves_missing
        return np.array([sum(each.get(name, _SECONDS_PER_VERDICT) for name in row) for row in missing], float)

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
    def cell_seconds(self) -> Floats:
        blocks = np.ceil(self.rows_missing / self.block_rows)
        simulating = self.rows_missing * self.costs.replicate + blocks * SECONDS_PER_BLOCK
        return simulating + self.needs_theory * self.costs.theory

    @property
    def seconds(self) -> float:
        return float(self.cell_seconds.sum() + self.prior_seconds.sum())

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


def make_plans(requests: Sequence[Request], arguments: Sequence[str] | None = None) -> list[Plan]:
    """Return a plan for each request, or raise InputError if any of them cannot be run.

    `arguments` are those of the command that made the requests, if one did.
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
    plans = [
        _plan(request, location, arguments) for request, location in zip(requests, locations, strict=True)
    ]
    if 1 < _hours(plans) / requests[0].max_cpu_hours < ROUGHNESS:
        plans = _timed(plans)
    _check_budgets(plans)
    return plans


def _plan(request: Request, location: Location, arguments: Sequence[str] | None) -> Plan:
    if location.is_read_only:
        raise InputError(f"{location} can only be read. Sweep into a folder, or an s3:// or sftp:// URL.")
    stored = read_contents(location, request)
    command = python_call(request) if arguments is None else command_line(arguments)
    return _of_one_sampler(Plan(request, location, _estimate(request), stored, command))


def _of_one_sampler(plan: Plan) -> Plan:
    """Refuse to add replicates to those of another sampler. Theory can be added to any store."""
    if plan.stored and not takes_replicates(plan.stored.layout) and plan.rows_missing.any():
        raise InputError(
            f"Cannot add replicates to {plan.location}: its sampler version is "
            f"{plan.stored.layout.settings.get('sampler_version', 'unknown')}, and this one's is "
            f"{SAMPLER_VERSION}. Use replicates=0 to refresh its exact values, or choose another store."
        )
    return plan


def _estimate(request: Request) -> Costs:
    grid, shape = request.grid, (len(request.priors), len(request.policies))
    costs = Costs(np.zeros(shape), np.zeros(shape), {})
    storing_curves, storing_path = _SECONDS_PER_CURVE_POINT * len(grid), _SECONDS_PER_POINT * len(grid)
    for i, prior in enumerate(request.priors):
        for j, policy in enumerate(request.policies):
            if reason := policy.undefined_reason(prior):
                costs.undefined[i, j] = reason
                continue
            costs.theory[i, j] = _SECONDS_PER_VERDICT
            if request.exact:
                costs.theory[i, j] += exact.seconds_for_curves(prior, policy, grid) + storing_curves
            if request.replicates:
                costs.replicate[i, j] = seconds_per_replicate(prior, policy, grid) + storing_path
    return costs


def _hours(plans: Sequence[Plan]) -> float:
    return sum(plan.seconds for plan in plans) / 3600


def _timed(plans: Sequence[Plan]) -> list[Plan]:
    """Scale the estimates by the time that a sample of the largest plan's work really takes."""
    plan = max(plans, key=lambda plan: plan.seconds)
    priors, policies, grid = plan.request.priors, plan.request.policies, plan.request.grid
    simulating = measured_over_estimated(
        plan.rows_missing * plan.costs.replicate,
        grid,
        lambda i, j, n, repeats: sample_paths(priors[i], policies[j], n, 0, range(repeats)),
        lambda i, j, n: seconds_per_replicate(priors[i], policies[j], n),
    )
    solving = measured_over_estimated(
        plan.request.exact * plan.needs_theory * plan.costs.theory,
        grid,
        lambda i, j, n, repeats: [exact.exact_curves(priors[i], policies[j], n) for _ in range(repeats)],
        lambda i, j, n: exact.seconds_for_curves(priors[i], policies[j], n) + _SECONDS_PER_VERDICT,
    )
    costs = (
        replace(p.costs, replicate=p.costs.replicate * simulating, theory=p.costs.theory * solving)
        for p in plans
    )
    return [replace(plan, costs=scaled) for plan, scaled in zip(plans, costs, strict=True)]


def _block_rows(request: Request, seconds: Floats) -> int:
    """Choose the replicates in a chunk: few enough to share out the slowest cell, and else as many as fit."""
    points, replicates = len(request.grid), request.replicates
    width = min(points, schema.CHECKPOINTS_PER_CHUNK)
    rows = min(_CHUNK_BYTES // (8 * width), _BLOCK_BYTES // (BYTES_PER_POINT * points))
    if seconds.any():
        longest = np.clip(seconds.sum() * replicates / 64, 1, _LONGEST_BLOCK_SECONDS)
        # One slow cell must not shred a great many cheap ones into files that cost more than their work.
        fewest = 20 * SECONDS_PER_BLOCK / seconds.mean()
        rows = int(min(rows, max(1, longest / seconds.max(), fewest)))
    if rows >= replicates:  # leave room, so that an extension does not make a great many small files
        return min(rows, max(replicates, min(_USUAL_ROWS, _USUAL_CHUNK_BYTES // (8 * width))))
    return math.ceil(replicates / math.ceil(replicates / rows))


def _check_budgets(plans: Sequence[Plan]) -> None:
    first = plans[0].request
    if (cells := sum(plan.request.cells for plan in plans)) > first.max_cells:
        raise InputError(
            f"{len(plans):,} stores make {cells:,} cells, and the budget is {first.max_cells:,}. "
            "Narrow the grid, or raise max_cells."
        )
    if (hours := _hours(plans)) > first.max_cpu_hours:
        plan = max(plans, key=lambda plan: plan.cell_seconds.max())
        i, j = divmod(int(plan.cell_seconds.argmax()), len(plan.request.policies))
        policy = plan.request.policies[j]
        stop = "policy.max_horizon" if hasattr(policy, "max_horizon") else "a shorter horizon"
        raise InputError(
            f"This sweep needs about {roughly(hours)} CPU hours, and the budget is {first.max_cpu_hours:g}. "
            f"The slowest cell is {policy.label} on {plan.request.priors[i].label}, at "
            f"{roughly(plan.cell_seconds[i, j] / 3600)}. Use fewer replicates or {stop}, or raise "
            "max_cpu_hours."
        )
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
