"""What the run asks of a cluster, and the one that needs no workers."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

from pipeline.console.interrupts import Computation
from pipeline.console.typos import refuse_unknown
from pipeline.model import Model
from pipeline.store.lease import Lease

# The budget of a sweep that names none: half a day of each worker on this machine, and more on a cluster.
CPU_HOURS_A_WORKER, MOST_CPU_HOURS = 12.0, 1000.0


class SweepFailed(RuntimeError):
    """Some cells failed, or the run could not go on. The store keeps what was finished."""


class WorkerDied(Exception):
    """The workers that had a task died with it, several times over."""


class Workload(NamedTuple):
    """What a cluster is told before its first task."""

    models: Sequence[Model]
    leases: Sequence[Lease]


@dataclass
class Cluster:
    """Its fields are its settings, which it checks when it is made. It does nothing until `start`."""

    name: str = ""

    @classmethod
    def settings(cls) -> list[str]:
        return [field.name for field in fields(cls)]

    def accept(self, others: Mapping[str, Any]) -> None:
        """Take settings beyond its fields, or refuse them."""
        refuse_unknown(f"cluster={self.name}", others, self.settings(), "cluster.")

    @property
    def threads(self) -> int:
        """How many tasks can run at this moment."""
        return 1

    @property
    def window(self) -> int:
        """How many tasks to have under way."""
        return 1

    @property
    def default_cpu_hours(self) -> float:
        return MOST_CPU_HOURS

    def start(self, workload: Workload) -> None:
        """Raise InputError if the workers cannot do this work."""

    def packed(self, model: Model) -> Model | bytes:
        """Return one of the workload's models in the form that a task carries."""
        return model

    def submit(self, task: Callable[[], Any], lease: Lease) -> Future[Any]:
        """Start a task, which writes under this lease."""
        raise NotImplementedError

    def result(self, future: Future[Any]) -> Any:
        return future.result()

    def is_short_handed(self) -> bool:
        """Say whether a worker may arrive at any moment."""
        return False

    def tend(self, seconds_waiting: float) -> str:
        """Replace lost workers, or add some for the work that is waiting. Say briefly how things stand."""
        return ""

    def close(self) -> None:
        """Leave nothing behind, however far `start` got."""


@dataclass
class Inline(Cluster):
    """Runs one task at a time in this process."""

    def __post_init__(self) -> None:
        self._latest: Computation[Any] | None = None

    @property
    def default_cpu_hours(self) -> float:
        return CPU_HOURS_A_WORKER

    @property
    def is_busy(self) -> bool:
        return self._latest is not None and not self._latest.done()

    def submit(self, task: Callable[[], Any], lease: Lease) -> Future[Any]:
        self._latest = Computation(task)
        self._latest.start()
        return self._latest

    def close(self) -> None:
        if self._latest is not None:
            self._latest.abandon()
