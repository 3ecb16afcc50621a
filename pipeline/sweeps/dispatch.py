"""Keeps a cluster fed with a bounded window of tasks, records their results, and shows the progress."""

import time
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from pipeline.clusters.base import Cluster, WorkerDied
from pipeline.console.interrupts import uninterrupted
from pipeline.console.progress import Display, working_time
from pipeline.sweeps.pace import Forecast, job_of
from pipeline.sweeps.pieces import Failed, Piece, Report
from pipeline.sweeps.schedule import Schedule
from pipeline.sweeps.work import Task

# Long tasks spare the scheduler. Short ones lose less to a kill, and let the workers finish together.
LONGEST_TASK_SECONDS = 5.0
_SHORTEST_TASK_SECONDS = 0.2
# A new worker should not wait for work, and busy ones should not share their cores with the driver.
_EAGER_POLL_SECONDS, _POLL_SECONDS = 0.1, 0.5
_SHARE_OF_TIME_FORECASTING = 0.01
# The plan's estimates can be so many times too high.
_ROUGHNESS = 100


class _Batch(NamedTuple):
    schedule: Schedule
    pieces: list[Piece]
    deaths: int = 0


@dataclass(frozen=True, repr=False)
class _Timed:
    """A task whose report spreads the time that it spent on the store over its pieces."""

    task: Task

    def __call__(self) -> Report:
        began = working_time()
        report = self.task()
        overhead = max(0.0, working_time() - began - sum(report.seconds)) / len(report.seconds)
        return report._replace(seconds=[seconds + overhead for seconds in report.seconds])


class Dispatcher:
    """A task that keeps killing workers is split by cell, and then tried alone before its cell is failed."""

    def __init__(self, schedules: Sequence[Schedule], cluster: Cluster, display: Display) -> None:
        self._schedules, self._cluster, self._display = schedules, cluster, display
        self._running: dict[Future[Report], _Batch] = {}
        self._retries: deque[_Batch] = deque()
        self._suspects: deque[_Batch] = deque()
        self._seconds_done = self._share_timed = 0.0
        self._left = Forecast(0.0, 0.0)
        self._last_result = self._next_forecast = time.monotonic()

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
            self._show(self._cluster.tend(self._seconds_waiting()), min(tasks, self._cluster.threads))

    def _forecast(self) -> None:
        if (began := time.monotonic()) >= self._next_forecast:
            paces = [schedule.pace for schedule in self._schedules]
            self._left = Forecast(*map(sum, zip(*(pace.forecast() for pace in paces), strict=True)))
            self._share_timed = min(pace.share_of_families_timed for pace in paces)
            self._next_forecast = began + (time.monotonic() - began) / _SHARE_OF_TIME_FORECASTING

    def _seconds_waiting(self) -> float:
        """Return the least work that more workers could take on."""
        if not any(schedule.has_more for schedule in self._schedules):
            return 0.0
        return self._left.measured + self._left.guessed / _ROUGHNESS

    def _show(self, standing: str, threads: int) -> None:
        """Claim no more than is known: a forecast that has run out, or has gaps, gives no time left."""
        silence = time.monotonic() - self._last_result
        left = self._left.measured / threads - silence if threads and not self._left.guessed else 0.0
        whole = self._seconds_done + max(sum(self._left), silence * bool(threads))
        share = min(self._seconds_done / (whole or 1), self._share_timed)
        self._display.show(share, left if left > 0 else None, standing)

    def _fill_window(self) -> None:
        while len(self._running) < self._cluster.window and (batch := self._next_batch()):
            task = batch.schedule.task(batch.pieces, self._cluster.packed)
            self._running[self._cluster.submit(_Timed(task), task.lease)] = batch

    def _next_batch(self) -> _Batch | None:
        if self._retries:
            return self._retries.popleft()
        share = sum(self._left) / (4 * self._cluster.window)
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
        for piece, outcome, seconds in zip(batch.pieces, report.outcomes, report.seconds, strict=False):
            batch.schedule.record(piece, outcome, seconds)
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
