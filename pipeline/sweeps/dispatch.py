"""Keeps a cluster fed with a bounded window of tasks, and records their results."""

from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import groupby
from typing import NamedTuple

from pipeline.clusters.base import Cluster, WorkerDied
from pipeline.interrupts import uninterrupted
from pipeline.sweeps.pieces import Failed, Piece, Report, Rows, RowsDone
from pipeline.sweeps.progress import Progress
from pipeline.sweeps.schedule import Schedule, job_of

# Long tasks spare the scheduler. Short ones lose less to a kill, and let the workers finish together.
LONGEST_TASK_SECONDS = 5.0
_SHORTEST_TASK_SECONDS = 0.2
# A new worker should not wait for work, and busy ones should not share their cores with the driver.
_EAGER_POLL_SECONDS, _POLL_SECONDS = 0.1, 0.5


class _Batch(NamedTuple):
    schedule: Schedule
    pieces: list[Piece]
    deaths: int = 0


class Dispatcher:
    """A task that keeps killing workers is split by cell, and then tried alone before its cell is failed."""

    def __init__(self, schedules: Sequence[Schedule], cluster: Cluster, progress: Progress) -> None:
        self._schedules, self._cluster, self._progress = schedules, cluster, progress
        self._running: dict[Future[Report], _Batch] = {}
        self._retries: deque[_Batch] = deque()
        self._suspects: deque[_Batch] = deque()
        self._seconds_left = sum(schedule.writer.plan.seconds for schedule in schedules)

    def run(self) -> None:
        while True:
            self._fill_window()
            if not self._running:
                return
            patience = _EAGER_POLL_SECONDS if self._cluster.is_short_handed() else _POLL_SECONDS
            finished, _ = wait(self._running, patience, FIRST_COMPLETED)
            with uninterrupted():
                for future in finished:
                    self._collect(future, self._running.pop(future))
                for schedule in self._schedules:
                    schedule.writer.save_if_due()
            self._progress.show(self._cluster.tend())

    def _fill_window(self) -> None:
        while len(self._running) < self._cluster.window and (batch := self._next_batch()):
            future = self._cluster.submit(batch.schedule.task(batch.pieces))
            self._running[future] = batch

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
        schedule, advance = batch.schedule, 0.0
        schedule.give_back(report.left)
        for outcome in report.outcomes:
            schedule.writer.record(outcome)
            advance += outcome.piece.seconds
            if isinstance(outcome, Failed):
                schedule.abandoned.add(job_of(outcome.piece))
            elif isinstance(outcome, RowsDone) and outcome.mark[0] < outcome.piece.stop:
                rest = _rest(schedule, outcome)
                schedule.give_back([rest])
                advance -= rest.seconds
        self._seconds_left -= advance
        self._progress.advance(advance)

    def _after_death(self, batch: _Batch) -> Report:
        if batch.deaths == 0:
            self._retries += (
                _Batch(batch.schedule, list(same), 1) for _, same in groupby(batch.pieces, job_of)
            )
        elif batch.deaths == 1:
            self._suspects.append(batch._replace(deaths=2))
        else:
            reason = "it kept killing its worker, by a crash or for want of memory"
            return Report([Failed(piece, reason) for piece in batch.pieces], [])
        return Report([], [])


def _rest(schedule: Schedule, done: RowsDone) -> Rows:
    rows, reach, _ = done.mark
    return schedule.rows(done.piece.cell, done.piece.block, rows, done.piece.stop, reach)
