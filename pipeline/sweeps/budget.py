"""Measures a sweep's CPU time before it starts, and says how one that is over its budget could fit."""

import contextlib
import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from itertools import chain, zip_longest
from typing import NamedTuple

import numpy as np

from pipeline.console.formatting import in_short, roughly
from pipeline.console.interrupts import Computation
from pipeline.console.progress import duration
from pipeline.policies.base import Policy
from pipeline.priors.base import Floats
from pipeline.simulation import TooSlow, sample_paths, seconds_per_replicate
from pipeline.store.request import Request
from pipeline.sweeps.costs import SECONDS_PER_POINT, Costs, Work, timed
from pipeline.sweeps.pieces import Cell, Rows, Theory

# The measuring takes a share of the time that the sweep will, within these limits, and apart from compiling.
_SHARE_OF_TIME, _SHORTEST_SECONDS, _LONGEST_SECONDS = 0.02, 0.2, 20.0
_SECONDS_TO_GIVE_UP = 40.0
_SECONDS_A_CELL, _SECONDS_OF_PATIENCE = 0.02, 2.0
_MOST_POINTS_TIMED = 2**18
# So many pulls take about a second even if they are made one by one, and are not worth measuring.
_FEW_PULLS = 10**6
# A stop is named only if it leaves room for the measurement's noise.
_SHARE_OF_BUDGET_TO_FIT = 0.5


class Backlog(NamedTuple):
    """The work that one store still needs, and what that costs."""

    request: Request
    costs: Costs
    work: Work
    max_cpu_hours: float  # of the whole command


def total_seconds(backlogs: Sequence[Backlog], at_least: bool = False) -> float:
    return sum(backlog.costs.seconds(backlog.work, at_least) for backlog in backlogs)


def budget_seconds(backlogs: Sequence[Backlog]) -> float:
    return 3600 * backlogs[0].max_cpu_hours


def measure(backlogs: Sequence[Backlog]) -> None:
    """Time the replicates of a random sample of the cells. The workers time the rest as they come to them."""
    if sum(map(_pulls, backlogs)) < _FEW_PULLS * min(1, budget_seconds(backlogs)):
        return
    # A rule may never return, so it gets a thread that can be left behind.
    is_over = threading.Event()
    measuring = Computation(lambda: _time_cells(backlogs, is_over))
    try:
        measuring.start()
        deadline = time.monotonic() + _SECONDS_TO_GIVE_UP
        while time.monotonic() < deadline:
            if wait([measuring], 0.1).done:
                return measuring.result()
    finally:
        is_over.set()


def _pulls(backlog: Backlog) -> float:
    grid = backlog.request.grid.astype(float)
    each = [grid[-1] if policy.single_path else grid.sum() for policy in backlog.request.policies]
    return float(backlog.work[Rows].sum(axis=0) @ each)


def _time_cells(backlogs: Sequence[Backlog], is_over: threading.Event) -> None:
    spent: list[float] = []
    distinct = {id(backlog.costs): backlog for backlog in backlogs}.values()
    for backlog, cell in filter(None, chain.from_iterable(zip_longest(*map(_in_random_order, distinct)))):
        with timed(spent), contextlib.suppress(Exception, SystemExit):  # the sweep reports a cell that fails
            _time_replicates(backlog, cell)
        needed = total_seconds(backlogs, at_least=True)
        allowed = math.inf if needed > budget_seconds(backlogs) else _SHARE_OF_TIME * needed
        # The first cell's time is mostly imports.
        if is_over.is_set() or sum(spent[1:]) > np.clip(allowed, _SHORTEST_SECONDS, _LONGEST_SECONDS):
            return


def _in_random_order(backlog: Backlog) -> Iterator[tuple[Backlog, Cell]]:
    for cell in np.random.default_rng(0).permutation(np.argwhere(backlog.work[Rows])):
        yield backlog, Cell(*cell.tolist())


def _time_replicates(backlog: Backlog, cell: Cell) -> None:
    request, seconds = backlog.request, list[float]()
    given = request.priors[cell.prior], request.policies[cell.policy], request.grid, request.seed
    wanted = range(min(request.replicates, math.ceil(_MOST_POINTS_TIMED / len(request.grid))))
    try:
        sample_paths(*given, range(1), patience=_SECONDS_OF_PATIENCE)  # builds the tables
        with timed(seconds):
            paths = sample_paths(*given, wanted, seconds=_SECONDS_A_CELL, patience=_SECONDS_OF_PATIENCE)
    except TooSlow as slow:
        backlog.costs.add_slow_replicate(cell, slow.seconds)
    else:
        storing = SECONDS_PER_POINT * paths.successes.size
        backlog.costs.timings[Rows].add(cell, seconds[0] + storing, len(paths.successes))


def over_budget(backlogs: Sequence[Backlog], seconds: float) -> str:
    """Say that the sweep needs so long, which cell is the slowest, and what would fit."""
    by_cell = [
        sum(backlog.work[sort] * backlog.costs.timings[sort].each(at_least=True) for sort in (Rows, Theory))
        for backlog in backlogs
    ]
    slowest, backlog = max(zip(by_cell, backlogs, strict=True), key=lambda pair: np.max(pair[0]))
    i, j = divmod(int(np.argmax(slowest)), len(backlog.request.policies))
    stop = stop_that_fits(backlogs, _SHARE_OF_BUDGET_TO_FIT * budget_seconds(backlogs))
    remedy = f"{stop}, or fewer replicates" if stop else "fewer replicates"
    return (
        f"This sweep needs about {roughly(seconds / 3600)} CPU hours, and the budget is "
        f"{backlog.max_cpu_hours:g}. The slowest cell is {backlog.request.policies[j].label} on "
        f"{backlog.request.priors[i].label}. Use {remedy}, or raise max_cpu_hours."
    )


def stop_that_fits(backlogs: Sequence[Backlog], allowed: float) -> str:
    """Name the last power of ten at which the replicates could stop within so many seconds, or return ""."""
    settings: dict[str, Callable[[Policy], bool]] = {
        "policy.max_horizon": lambda policy: hasattr(policy, "max_horizon"),
        "horizon": lambda policy: True,
    }
    first, last = (
        max(backlog.request.grid[0] for backlog in backlogs),
        max(backlog.request.horizon for backlog in backlogs),
    )
    stops = [10**power for power in range(len(str(last)), 0, -1) if first <= 10**power < last]
    for setting, stops_it in settings.items():
        for stop in stops:
            seconds = sum(_seconds_if_stopped(backlog, stop, stops_it) for backlog in backlogs)
            if seconds <= allowed:
                typed = in_short(stop).replace(",", "")  # a comma would sweep it
                return f"{setting}={typed}, which needs {duration(seconds)}"
    return ""


def _seconds_if_stopped(backlog: Backlog, stop: int, stops_it: Callable[[Policy], bool]) -> float:
    request, costs, work, _ = backlog
    reach = int(np.searchsorted(request.grid, stop, side="right"))

    def guessed_share(policy: Policy) -> float:
        short, whole = (
            seconds_per_replicate(request.priors[0], policy, request.grid[:k]) for k in (reach, None)
        )
        return short / whole

    by_policy = [guessed_share(policy) if stops_it(policy) else 1.0 for policy in request.policies]
    shares: Floats = np.tile(by_policy, (len(request.priors), 1))
    for cell, measured in list(costs.shares_by_checkpoint.items()):
        if stops_it(request.policies[cell.policy]):
            shares[cell] = measured[reach - 1]
    others = costs.seconds({sort: units for sort, units in work.items() if sort is not Rows}, at_least=True)
    return others + float((work[Rows] * costs.timings[Rows].each(at_least=True, scale=shares)).sum())
