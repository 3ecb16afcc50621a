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
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pipeline.checks import whole_number
from pipeline.clusters.base import CPU_HOURS_A_WORKER, MOST_CPU_HOURS, Inline, SweepFailed, Workload
from pipeline.clusters.on_dask import WORKER_ENVIRONMENT, OnDask, checked_port
from pipeline.console.interrupts import Computation, uninterrupted
from pipeline.store.lease import Lease

MAX_WORKERS = 1024
# About what it costs to start a worker.
_SECONDS_WORTH_A_WORKER = 3.0
_FALSE_STARTS_ALLOWED = 3
_PROGRAM = Path(__file__).with_name("local_worker.py")


@dataclass
class Local(OnDask):
    """Runs tasks in this process until their measured cost shows that workers will pay."""

    workers: int | None = None
    dashboard_port: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.workers is not None:
            self.workers = whole_number("cluster.workers", self.workers, 1, MAX_WORKERS)
        self.dashboard_port = checked_port(self.dashboard_port)
        self._processes: list[subprocess.Popen[str]] = []
        self._false_starts = 0
        self._here = Inline()

    @property
    def _release(self) -> None:
        return None

    @property
    def threads(self) -> int:
        return super().threads if self._client else 1

    @property
    def window(self) -> int:
        return super().window + self._here.is_busy if self._client else 1

    @property
    def default_cpu_hours(self) -> float:
        return min(CPU_HOURS_A_WORKER * min(self.workers or MAX_WORKERS, _cores()), MOST_CPU_HOURS)

    @cached_property
    def _scratch(self) -> str:
        return self._closers.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))

    def _connect(self, workload: Workload) -> None:
        if self.workers or self.dashboard_port is not None:
            self._start_workers(self.workers or 1)

    def submit(self, task: Callable[[], Any], lease: Lease) -> Future[Any]:
        if self._client:
            return super().submit(task, lease)
        return self._here.submit(task, lease)

    def result(self, future: Future[Any]) -> Any:
        return self._here.result(future) if isinstance(future, Computation) else super().result(future)

    def _start_workers(self, workers: int) -> None:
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
                [sys.executable, str(_PROGRAM), self._scratch, str(_PROGRAM.parents[2])],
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
        return len(self._workers) < len(self._processes) or not self._client

    def tend(self, seconds_waiting: float) -> str:
        wanted = self.workers or _workers_for(seconds_waiting)
        if not self._client:
            if wanted == 1:
                return ""
            self._start_workers(wanted)
        while len(self._processes) < wanted:
            self._introduce(self._spawn())
        for process in [process for process in self._processes if process.poll() is not None]:
            self._false_starts += process.returncode > 0
            if self._false_starts > _FALSE_STARTS_ALLOWED * len(self._processes) and not self._workers:
                raise SweepFailed("Worker processes keep failing as they start. Try cluster=inline.")
            self._processes.remove(process)
            _end(process)
            self._introduce(self._spawn())
        standing = super().tend(seconds_waiting)
        if self._workers:
            self._false_starts = 0
        return standing

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        for process in self._processes:
            _end(process)
        self._here.close()
        super().close()


def _cores() -> int:
    from dask.system import CPU_COUNT

    return int(CPU_COUNT)


def _workers_for(seconds: float) -> int:
    workers = int(seconds / _SECONDS_WORTH_A_WORKER)
    return min(workers, _cores()) if workers > 1 else 1


def _end(process: subprocess.Popen[str]) -> None:
    process.kill()
    process.wait()
    with contextlib.suppress(BrokenPipeError):
        assert process.stdin
        process.stdin.close()
