"""Worker processes on this machine, which listen on loopback only and never outlive the driver.

They are plain subprocesses: Dask's own would run the user's script again, and wait for the scheduler. Other
users of the machine can reach loopback too, so every connection needs this sweep's own TLS key.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pipeline.checks import whole_number
from pipeline.clusters.base import SweepFailed
from pipeline.clusters.on_dask import WORKER_ENVIRONMENT, OnDask, checked_port
from pipeline.interrupts import uninterrupted
from pipeline.store.lease import Lease
from pipeline.sweeps.work import Task

MAX_WORKERS = 1024
# About what it costs to start a worker.
_SECONDS_WORTH_A_WORKER = 3.0
_SURELY_LONG_SECONDS = 20
_SHORTEST_TRIAL_SECONDS = 0.3
_TRIAL_TASKS = 4
_FALSE_STARTS_ALLOWED = 3
_PROGRAM = Path(__file__).with_name("local_worker.py")


@dataclass
class Local(OnDask):
    workers: int | None = None
    dashboard_port: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.workers is not None:
            self.workers = whole_number("cluster.workers", self.workers, 1, MAX_WORKERS)
        self.dashboard_port = checked_port(self.dashboard_port)
        self._processes: list[subprocess.Popen[str]] = []
        self._false_starts = 0
        self._trials: list[tuple[float, float]] = []  # seconds taken, and estimated

    @property
    def _release(self) -> None:
        return None

    @property
    def window(self) -> int:
        return super().window if self._client else _TRIAL_TASKS

    def _connect(self, leases: Sequence[Lease]) -> None:
        if self.workers or self.dashboard_port is not None or self._seconds > _SURELY_LONG_SECONDS:
            self._start_workers(self.workers or _workers_for(self._seconds))

    def submit(self, task: Task) -> Future[Any]:
        """Until there are workers, run the task here, and start them if its pace says that they will pay."""
        if self._client:
            return super().submit(task)
        began, future = time.monotonic(), Future[Any]()
        report = task()
        estimate = sum(outcome.piece.seconds for outcome in report.outcomes)
        self._seconds -= estimate
        self._trials.append((time.monotonic() - began, estimate))
        if warm := self._trials[1:]:  # the first also loads the kernels
            taken, estimated = map(sum, zip(*warm, strict=True))
            left = self._seconds * taken / estimated
            if taken > _SHORTEST_TRIAL_SECONDS and (workers := _workers_for(left)) > 1:
                self._start_workers(workers)
        future.set_result(("", report))
        return future

    def _start_workers(self, workers: int) -> None:
        self._scratch = self._closers.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        for _ in range(workers):
            self._spawn()
        from distributed import Security  # slow, so the workers start first

        security = Security.temporary()
        address = self._start_scheduler(self.dashboard_port, security, host="127.0.0.1")
        self._introduction = json.dumps([address, security.tls_ca_file, security.tls_worker_key])
        for process in self._processes:
            self._introduce(process)

    def _spawn(self) -> subprocess.Popen[str]:
        with uninterrupted():
            process = subprocess.Popen(
                [sys.executable, str(_PROGRAM), self._scratch, str(_PROGRAM.parents[3])],
                stdin=subprocess.PIPE,
                text=True,
                env=os.environ | WORKER_ENVIRONMENT,
                process_group=0,  # Ctrl-C is the driver's to handle
            )
            self._processes.append(process)
        return process

    def _introduce(self, process: subprocess.Popen[str]) -> None:
        with contextlib.suppress(BrokenPipeError):
            print(self._introduction, file=process.stdin, flush=True)

    def is_short_handed(self) -> bool:
        return len(self._workers) < len(self._processes)

    def tend(self) -> str:
        if not self._client:
            return ""
        for process in [process for process in self._processes if process.poll() is not None]:
            self._false_starts += process.returncode > 0
            if self._false_starts > _FALSE_STARTS_ALLOWED * len(self._processes) and not self._workers:
                raise SweepFailed("Worker processes keep failing as they start. Try cluster=inline.")
            self._processes.remove(process)
            _end(process)
            self._introduce(self._spawn())
        standing = super().tend()
        if self._workers:
            self._false_starts = 0
        return standing

    def close(self) -> None:
        while self._processes:
            _end(self._processes.pop())
        super().close()


def _workers_for(seconds: float) -> int:
    workers = int(seconds / _SECONDS_WORTH_A_WORKER)
    if workers <= 1:
        return 1
    from dask.system import CPU_COUNT

    return int(min(workers, CPU_COUNT))


def _end(process: subprocess.Popen[str]) -> None:
    process.kill()
    process.wait()
    with contextlib.suppress(BrokenPipeError):
        assert process.stdin
        process.stdin.close()
