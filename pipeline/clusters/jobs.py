"""Workers in a batch system's jobs, whose scripts dask-jobqueue writes.

dask-jobqueue's own clusters never learn of a job that ends before its workers connect, as one does that is
cancelled in the queue. So jobs are submitted and watched here: one that has no worker, and that the batch
system no longer lists, is replaced.
"""

import contextlib
import itertools
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import psutil

from pipeline.checks import InputError, whole_number
from pipeline.clusters.base import SweepFailed, Workload
from pipeline.clusters.on_dask import WORKER_ENVIRONMENT, OnDask, checked_port, checked_text
from pipeline.clusters.queues import QUEUES, Resources, call
from pipeline.interrupts import uninterrupted

MAX_JOBS = 10_000
SECONDS_BETWEEN_LISTINGS = 10.0
_BYTES_PER_CORE = 2 * 10**9
_FEWEST_BYTES_PER_CORE = 4 * 10**8
_FALSE_STARTS_ALLOWED = 3
_WALLTIME = re.compile(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)")


@dataclass
class Jobs(OnDask):
    jobs: int = 4
    cores: int = 1
    memory: str | None = None
    walltime: str = "01:00:00"
    queue: str | None = None
    account: str | None = None
    interface: str | None = None
    directives: Sequence[str] = ()
    prologue: Sequence[str] = ()
    tls: bool = True
    shared_folder: str = "."
    dashboard_port: int | None = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.jobs = whole_number("cluster.jobs", self.jobs, 1, MAX_JOBS)
        self.cores = whole_number("cluster.cores", self.cores, 1, 1024)
        self.dashboard_port = checked_port(self.dashboard_port)
        self.queue, self.interface = (
            checked_text("queue", self.queue),
            checked_text("interface", self.interface),
        )
        self.prologue = _lines("prologue", self.prologue)
        self._resources = Resources(
            self.cores,
            _bytes(self.memory, self.cores),
            _seconds(self.walltime),
            checked_text("account", self.account),
            _lines("directives", self.directives),
        )
        if not isinstance(self.tls, bool):
            raise InputError(f"cluster.tls={self.tls!r} is not allowed. Use true or false.")
        if self.interface and self.interface not in (known := psutil.net_if_addrs()):
            raise InputError(f"cluster.interface={self.interface} is unknown. Use one of {', '.join(known)}.")
        if not os.path.isdir(os.path.expanduser(str(self.shared_folder))):
            raise InputError(f"cluster.shared_folder={self.shared_folder} is no folder. Check the path.")
        self._ids: dict[str, str] = {}  # of the jobs that are thought to live, by name
        self._joined: set[str] = set()
        self._names = (f"job{number}" for number in itertools.count())
        self._false_starts, self._next_listing = 0, 0.0

    def job(self, name: str, address: str, folder: Path) -> Any:
        """Return a dask-jobqueue Job that keeps its log in `folder`, and finds its keys there."""
        queue = QUEUES[self.name]
        # Dask pauses a worker near its memory limit, for ever if the memory is not Dask's to free.
        arguments = ["--memory-limit", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        if self.interface:
            arguments += ["--interface", self.interface]
        if self.tls:
            certificate, key = str(folder / "certificate.pem"), str(folder / "key.pem")
            arguments += ["--protocol", "tls", "--tls-ca-file", certificate]
            arguments += ["--tls-cert", certificate, "--tls-key", key]
        prologue = [
            f"exec >{shlex.quote(str(folder / name))}.log 2>&1",
            *self.prologue,
            *(f"export {variable}={value}" for variable, value in WORKER_ENVIRONMENT.items()),
        ]
        return getattr(import_module(f"dask_jobqueue.{self.name}"), queue.job_class)(
            address,
            name=name,
            job_name="longrun",
            cores=self.cores,
            processes=self.cores,
            memory=self._resources.memory,
            queue=self.queue,
            python=shlex.quote(sys.executable),
            worker_extra_args=[shlex.quote(argument) for argument in arguments],
            job_script_prologue=prologue,
            **queue.options(self._resources),
        )

    def _connect(self, workload: Workload) -> None:
        self._example = self.job("example", "", Path())
        if not shutil.which(submit := self._example.submit_command):
            raise InputError(
                f"cluster={self.name} needs {submit}, which is not here. Run this on a login node."
            )
        shared = os.path.abspath(os.path.expanduser(str(self.shared_folder)))
        try:
            with uninterrupted():
                private = tempfile.TemporaryDirectory(
                    prefix=".longrun-", dir=shared, ignore_cleanup_errors=True
                )
                self._folder = Path(self._closers.enter_context(private))
        except OSError as error:
            raise InputError(
                f"Cannot write to {shared}: {error.strerror}. Set cluster.shared_folder."
            ) from None
        security = self._new_keys() if self.tls else None
        self._address = self._start_scheduler(self.dashboard_port, security, interface=self.interface)
        if complaint := self._submit():
            raise InputError(complaint)
        print(
            f"Submitting {self.jobs:,} {self.name} jobs. Work starts when one runs.",
            file=sys.stderr,
            flush=True,
        )
        self._next_listing = time.monotonic() + SECONDS_BETWEEN_LISTINGS
        self._top_up()

    def _new_keys(self) -> Any:
        from distributed import Security

        security = Security.temporary()
        for name, text in (("certificate.pem", security.tls_ca_file), ("key.pem", security.tls_worker_key)):
            (self._folder / name).touch(0o600)
            (self._folder / name).write_text(text)
        return security

    def _submit(self) -> str:
        """Submit a job, and return the batch system's complaint, if it has one."""
        name = next(self._names)
        job = self.job(name, self._address, self._folder)
        with uninterrupted():
            try:
                done = call([job.submit_command], job.job_script())
            except (OSError, subprocess.TimeoutExpired) as error:
                return f"{job.submit_command} failed: {error}"
            if done.returncode or not (found := re.search(job.job_id_regexp, done.stdout)):
                answer = " ".join((done.stderr or done.stdout).split()).rstrip(".")
                return f"{job.submit_command} refused the job: {answer}. Check the cluster's settings."
            self._ids[name] = found["job_id"]
        return ""

    def _top_up(self) -> None:
        """Submit the jobs that are lacking. A refusal, as at a site's limit, is tried again later."""
        while len(self._ids) < self.jobs:
            if complaint := self._submit():
                if not self._ids:
                    self._count_false_start(complaint)
                return

    def _count_false_start(self, explanation: str) -> None:
        self._false_starts += 1
        if self._false_starts > _FALSE_STARTS_ALLOWED + self.jobs and not self._workers:
            raise SweepFailed(f"Jobs keep ending before their workers connect. {explanation}")

    def tend(self, seconds_waiting: float) -> str:
        workers = super().tend(seconds_waiting)
        working = {
            str(worker["name"]).partition("-")[0] for worker in self._workers.values()
        } & self._ids.keys()
        if working:
            self._false_starts = 0
        self._joined |= working
        if len(working) < self.jobs and time.monotonic() >= self._next_listing:
            self._replace_lost(self._ids.keys() - working)
            self._next_listing = time.monotonic() + SECONDS_BETWEEN_LISTINGS
        queued = len(self._ids.keys() - working)
        return f"{workers}, {queued:,} of {self.jobs:,} jobs queued" if queued else workers

    def _replace_lost(self, idle: set[str]) -> None:
        live = QUEUES[self.name].live_jobs()
        lost = idle & self._joined if live is None else {name for name in idle if self._ids[name] not in live}
        if live is None:
            self._cancel(lost)
        for name in sorted(lost):
            del self._ids[name]
            if name not in self._joined:
                self._count_false_start(self._last_words(name))
        self._top_up()

    def _last_words(self, name: str) -> str:
        log = self._folder / f"{name}.log"
        if not log.exists():
            return f"The last left no log: it was cancelled, or its node cannot see {self._folder.parent}."
        return "\n  ".join(["The last one's log ends:", *log.read_text(errors="replace").splitlines()[-8:]])

    def _cancel(self, names: Any) -> None:
        if ids := [self._ids[name] for name in names]:
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                call([self._example.cancel_command, *ids])

    def close(self) -> None:
        self._cancel(self._ids)
        super().close()


def _lines(name: str, given: Any) -> list[str]:
    listed = given if isinstance(given, list | tuple) else [given]
    return [line for entry in listed if (line := checked_text(name, entry))]


def _bytes(memory: Any, cores: int) -> int:
    if memory is None:
        return cores * _BYTES_PER_CORE
    from dask.utils import parse_bytes

    with contextlib.suppress(ValueError):
        if (size := parse_bytes(str(memory))) >= cores * _FEWEST_BYTES_PER_CORE:
            return size
    raise InputError(
        f"cluster.memory={memory} is not allowed. Use at least 400MB a core, as in {2 * cores}GB."
    )


def _seconds(walltime: Any) -> int:
    if found := _WALLTIME.fullmatch(str(walltime)):
        days, hours, minutes, seconds = (int(part or 0) for part in found.groups())
        if (total := ((days * 24 + hours) * 60 + minutes) * 60 + seconds) >= 60:
            return total
    raise InputError(
        f"cluster.walltime={walltime} is not allowed. Use hours:minutes:seconds, from 00:01:00 up, and in "
        "a YAML file put it in quotes."
    )
