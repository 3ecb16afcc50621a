"""What the run asks of a cluster, and the one that needs no workers."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from pipeline.store.lease import Lease
from pipeline.sweeps.pieces import Report
from pipeline.sweeps.plan import Plan
from pipeline.sweeps.work import Task


class SweepFailed(RuntimeError):
    """Some cells failed, or the run could not go on. The store keeps what was finished."""


class WorkerDied(Exception):
    """The workers that had a task died with it, several times over."""


@dataclass
class Cluster:
    """Its fields are its settings, which it checks when it is made. It does nothing until `start`."""

    name: str = ""

    @property
    def window(self) -> int:
        """How many tasks to have under way."""
        return 1

    def start(self, plans: Sequence[Plan], leases: Sequence[Lease]) -> None:
        """Raise InputError if the workers cannot do these sweeps."""

    def submit(self, task: Task) -> Future[Any]:
        raise NotImplementedError

    def result(self, future: Future[Any]) -> Report:
        report: Report = future.result()
        return report

    def is_short_handed(self) -> bool:
        """Say whether a worker may arrive at any moment."""
        return False

    def tend(self) -> str:
        """Replace lost workers, and say in a few words how things stand."""
        return ""

    def close(self) -> None:
        """Leave nothing behind, however far `start` got."""


@dataclass
class Inline(Cluster):
    """Runs each task in this process, as it is submitted."""

    def submit(self, task: Task) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(task())
        return future
