"""Tasks on a Dask client, and the private scheduler of the clusters that start their own workers."""

import contextlib
import logging
import re
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass
from typing import Any

from pipeline.checks import InputError, whole_number
from pipeline.clusters import shipping
from pipeline.clusters.base import Cluster, SweepFailed, WorkerDied, Workload
from pipeline.console.formatting import counted
from pipeline.console.terminal import remark
from pipeline.model import Model
from pipeline.store.lease import Lease

# Dask watches itself so closely by default that it takes a few percent of each core.
_QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.system-monitor.interval": "5s",
}
# A worker has one core, and must not take a `pipeline.py` in the working folder for this package.
WORKER_ENVIRONMENT = {
    "PYTHONSAFEPATH": "1",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    **{
        "DASK_" + re.sub(r"\W", "_", key.upper().replace(".", "__")): str(value)
        for key, value in _QUIET.items()
    },
}
_SECONDS_BETWEEN_HEAD_COUNTS = 1.0
_SECONDS_TO_CLOSE = 0.5


@dataclass
class OnDask(Cluster):
    def __post_init__(self) -> None:
        self._client: Any = None
        self._closers = contextlib.ExitStack()
        self._futures: set[Future[Any]] = set()
        self._workers: dict[str, Any] = {}
        self._next_head_count = 0.0

    @property
    def threads(self) -> int:
        return sum(worker["nthreads"] for worker in self._workers.values())

    @property
    def window(self) -> int:
        """Two tasks a thread, so that none waits for the driver."""
        return max(1, 2 * self.threads)

    @property
    def _release(self) -> str | None:
        """The version that workers must have, or None if they are sure to."""
        return shipping.release()

    def start(self, workload: Workload) -> None:
        self._pickles = dict(zip(map(id, workload.models), shipping.packed(workload.models), strict=True))
        self._connect(workload)

    def _connect(self, workload: Workload) -> None:
        raise NotImplementedError

    def packed(self, model: Model) -> Model | bytes:
        return self._pickles[id(model)]

    def submit(self, task: Callable[[], Any], lease: Lease) -> Future[Any]:
        call = shipping.envelope(lease, task, self._release)
        future: Future[Any] = self._client.get_executor(pure=False).submit(call)
        self._futures.add(future)
        return future

    def result(self, future: Future[Any]) -> Any:
        from distributed import KilledWorker

        self._futures.discard(future)
        try:
            complaint, value = future.result()
        except KilledWorker:
            raise WorkerDied from None
        except CancelledError:
            raise SweepFailed("The Dask scheduler went away, or cancelled the sweep's tasks.") from None
        except Exception as error:
            raise SweepFailed(
                f"A Dask worker could not run a task: {type(error).__name__}: {error}"
            ) from error
        if complaint:
            raise SweepFailed(complaint)
        return value

    def tend(self, seconds_waiting: float) -> str:
        # Until every worker is there, each new one should get work at once.
        if time.monotonic() >= self._next_head_count or self.is_short_handed():
            try:
                self._workers = self._client.sync(self._client.scheduler.identity, n_workers=-1)["workers"]
            except Exception as error:
                raise SweepFailed(f"The Dask scheduler went away: {error}") from None
            self._next_head_count = time.monotonic() + max(
                _SECONDS_BETWEEN_HEAD_COUNTS, len(self._workers) / 50
            )
        count = len(self._workers)
        return counted(count, "worker") if count else "waiting for workers"

    def is_short_handed(self) -> bool:
        return not self._workers

    def close(self) -> None:
        self._closers.close()

    def _start_scheduler(self, dashboard_port: int | None, security: Any, **address: Any) -> str:
        """Start a scheduler in this process, with its web pages on loopback only, and return its address."""
        import dask
        from distributed import Client, Scheduler, SpecCluster
        from distributed.utils import silence_logging_cmgr

        self._closers.enter_context(silence_logging_cmgr(logging.CRITICAL + 1))
        # The dispatcher decides what a lost task means.
        self._closers.enter_context(dask.config.set({"distributed.scheduler.allowed-failures": 1, **_QUIET}))
        options = {
            "dashboard": dashboard_port is not None,
            "dashboard_address": f"127.0.0.1:{dashboard_port or 0}",
            "protocol": "tls" if security else "tcp",
            "security": security,
            "port": 0,
        }
        try:
            scheduler = SpecCluster(
                scheduler={"cls": Scheduler, "options": options | address}, security=security
            )
        except (RuntimeError, OSError, ValueError, TypeError) as error:
            raise InputError(f"Cannot start a Dask scheduler: {error.__cause__ or error}") from None
        self._closers.callback(close_quietly, scheduler)
        self._client = Client(scheduler, set_as_default=False)
        self._closers.callback(close_quietly, self._client)
        if dashboard_port is not None:
            port = scheduler.scheduler.http_server.port
            remark(f"Dashboard: http://127.0.0.1:{port}/status")
        return str(scheduler.scheduler_address)


def close_quietly(closable: Any) -> None:
    """Close a client or a cluster, which can hang or raise just after its workers have died."""
    with contextlib.suppress(Exception):
        closable.close(timeout=_SECONDS_TO_CLOSE)


def checked_port(port: Any) -> int | None:
    return None if port is None else whole_number("cluster.dashboard_port", port, 0, 65535)


def checked_text(name: str, value: Any) -> str | None:
    """Return a setting that goes on one line of a script or a command."""
    if value is None:
        return None
    if (
        isinstance(value, str | int)
        and not isinstance(value, bool)
        and str(value).isprintable()
        and value != ""
    ):
        return str(value)
    raise InputError(f"cluster.{name}={value!r} is not allowed. Use one line of text.")
