"""Keeps a cluster fed with a bounded window of tasks, records their results, and shows the progress."""

import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import groupby
from typing import NamedTuple

from pipeline.clusters.base import Cluster, SweepFailed, WorkerDied
from pipeline.console.interrupts import uninterrupted
from pipeline.console.progress import Display
from pipeline.sweeps.budget import budget_seconds, over_budget, total_seconds
from pipeline.sweeps.pieces import Failed, Piece, Report, SlowRow, job_of
from pipeline.sweeps.schedule import Schedule

# Long tasks spare the scheduler. Short ones lose less to a kill, and let the workers finish together.
LONGEST_TASK_SECONDS = 5.0
_SHORTEST_TASK_SECONDS = 0.2
# A new worker should not wait for work, and busy ones should not share their cores with the driver.
_EAGER_POLL_SECONDS, _POLL_SECONDS = 0.1, 0.5
_SHARE_OF_TIME_FORECASTING = 0.01
# A sweep that was accepted is stopped only for a clear overrun, which starting its workers cannot explain.
_OVERRUN, _SECONDS_TO_START = 1.5, 60.0


class OverBudget(SweepFailed):
    """The work turned out to cost more than its measured sample did."""


class _Batch(NamedTuple):
    schedule: Schedule
    pieces: list[Piece]
    deaths: int = 0


class Dispatcher:
    """A task that keeps killing workers is split by cell, and then tried alone before its cell is failed."""

    def __init__(self, schedules: Sequence[Schedule], cluster: Cluster, display: Display) -> None:
        self._schedules, self._cluster, self._display = schedules, cluster, display
        self._running: dict[Future[Report], _Batch] = {}
        self._retries: deque[_Batch] = deque()
        self._suspects: deque[_Batch] = deque()
        self._backlogs = [schedule.backlog for schedule in schedules]
        self._seconds_left = self._least_seconds_left = 0.0
        self._seconds_busy = 0.0  # of all threads, on finished tasks and on those under way
        self._seconds_done = self._seconds_shown = self._share_done = 0.0
        self._most_threads = 1
        self._last_result = self._last_look = self._next_forecast = time.monotonic()

    def run(self) -> None:
        self._forecast()
        while True:
            self._fill_window()
            if not (tasks := len(self._running)):
                return
            patience = _EAGER_POLL_SECONDS if self._cluster.is_short_handed() else _POLL_SECONDS
            finished, _ = wait(self._running, patience, FIRST_COMPLETED)
            with uninterrupted():
                for future in finished:
                    self._collect(future, self._running.pop(future))
                for schedule in self._schedules:
                    schedule.writer.save_if_due()
            self._forecast()
            standing, threads = self._cluster.tend(self._seconds_waiting()), min(tasks, self._cluster.threads)
            self._check_budget(threads)
            self._show(standing, threads)

    def _forecast(self) -> None:
        if (began := time.monotonic()) < self._next_forecast:
            return
        for schedule in self._schedules:
            schedule.read_costs()
        self._seconds_left = total_seconds(self._backlogs)
        self._least_seconds_left = total_seconds(self._backlogs, at_least=True)
        # New work counts against what is left of the bar, so a worse forecast only slows it.
        if newly_done := self._seconds_done - self._seconds_shown:
            self._share_done += (1 - self._share_done) * newly_done / (newly_done + self._seconds_left)
        self._seconds_shown = self._seconds_done
        self._next_forecast = began + (time.monotonic() - began) / _SHARE_OF_TIME_FORECASTING

    def _seconds_waiting(self) -> float:
        """Return the least work that more workers could take on."""
        return self._least_seconds_left if any(schedule.has_more for schedule in self._schedules) else 0.0

    def _check_budget(self, threads: int) -> None:
        earlier, self._last_look = self._last_look, time.monotonic()
        self._seconds_busy += threads * (self._last_look - earlier)
        self._most_threads = max(self._most_threads, threads)
        starting = _SECONDS_TO_START * self._most_threads
        needed = max(self._seconds_busy - starting, self._seconds_done + self._least_seconds_left)
        if needed > _OVERRUN * budget_seconds(self._backlogs) and (self._running or self._seconds_waiting()):
            raise OverBudget(over_budget(self._backlogs, needed))

    def _show(self, standing: str, threads: int) -> None:
        """Claim no more than is known: a forecast that has run out, or is a guess, gives no time left."""
        is_known = threads and self._least_seconds_left > self._seconds_left / 2
        left = self._seconds_left / threads - (time.monotonic() - self._last_result) if is_known else 0.0
        self._display.show(self._share_done, left if left > 0 else None, standing)

    def _fill_window(self) -> None:
        while len(self._running) < self._cluster.window and (batch := self._next_batch()):
            task = batch.schedule.task(batch.pieces, self._cluster.packed)
            self._running[self._cluster.submit(task, task.lease)] = batch

    def _next_batch(self) -> _Batch | None:
        if self._retries:
            return self._retries.popleft()
        share = self._seconds_left / (4 * self._cluster.window)
        for schedule in self._schedules:
            if pieces := schedule.take(min(max(share, _SHORTEST_TASK_SECONDS), LONGEST_TASK_SECONDS)):
                return _Batch(schedule, pieces)
        while self._suspects and not self._running:
            suspect = self._suspects.popleft()
            if job_of(suspect.pieces[0]) not in suspect.schedule.abandoned:
                return suspect
        return None

    def _collect(self, future: Future[Report], batch: _Batch) -> None:
        try:
            report = self._cluster.result(future)
        except WorkerDied:
            report = self._after_death(batch)
        else:
            batch.schedule.give_back(batch.pieces[len(report.outcomes) :])
        for outcome, seconds in zip(*report, strict=True):
            batch.schedule.record(outcome, seconds)
            if isinstance(outcome, SlowRow):  # the budget must see its cost before it is tried again
                self._next_forecast = 0.0
        self._seconds_done += sum(report.seconds)
        self._last_result = time.monotonic()

    def _after_death(self, batch: _Batch) -> Report:
        if batch.deaths == 0:
            self._retries += (
                _Batch(batch.schedule, list(same), 1) for _, same in groupby(batch.pieces, job_of)
            )
        elif batch.deaths == 1:
            self._suspects.append(batch._replace(deaths=2))
        else:
            reason = "it kept killing its worker, by a crash or for want of memory"
            return Report([Failed(piece, reason) for piece in batch.pieces], [0.0] * len(batch.pieces))
        return Report([], [])
