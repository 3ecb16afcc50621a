"""Workers in a batch system's jobs, whose scripts dask-jobqueue writes."""

import contextlib
import inspect
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import psutil

from pipeline.checks import InputError, whole_number
from pipeline.clusters.base import Workload
from pipeline.clusters.fleet import Fleet, new_name
from pipeline.clusters.job_environment import environment_script
from pipeline.clusters.on_dask import WORKER_ENVIRONMENT, OnDask, checked_port, checked_text
from pipeline.clusters.queues import QUEUES, Resources
from pipeline.console.formatting import counted
from pipeline.console.interrupts import uninterrupted
from pipeline.console.terminal import remark
from pipeline.console.typos import refuse_unknown

MAX_JOBS = 10_000
_BYTES_PER_CORE = 2 * 10**9
_FEWEST_BYTES_PER_CORE = 4 * 10**8
_WALLTIME = re.compile(r"(?:(\d+)-)?(\d+):([0-5]\d):([0-5]\d)")
# dask-jobqueue's and the scheduler's arguments that the sweep must choose itself, or that are obsolete.
_RESERVED = {"self", "scheduler", "security", "protocol", "processes", "log_directory", "use_stdin", "loop"}
_RESERVED |= {"extra", "env_extra", "job_extra", "header_skip", "base_class_kwargs", "kwargs"}
# dask-jobqueue's lists, to which the sweep adds, each with its former name in jobqueue.yaml.
_LISTS = {
    "job_extra_directives": "job_extra",
    "job_script_prologue": "env_extra",
    "worker_extra_args": "extra",
}
# In jobqueue.yaml, these would override the sweep's cores and memory.
_SIZES = ("resource_spec", "job_cpu", "job_mem", "ncpus", "mem")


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
    # These are dask-jobqueue's own, as are any that `accept` is given.
    python: str | None = None
    job_directives_skip: Sequence[str] = ()
    scheduler_options: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.jobs = whole_number("cluster.jobs", self.jobs, 1, MAX_JOBS)
        self.cores = whole_number("cluster.cores", self.cores, 1, 1024)
        self.dashboard_port = checked_port(self.dashboard_port)
        self.queue, self.interface = (
            checked_text("queue", self.queue),
            checked_text("interface", self.interface),
        )
        self.python = checked_text("python", self.python)
        self.prologue = _lines("prologue", self.prologue)
        self.job_directives_skip = _lines("job_directives_skip", self.job_directives_skip)
        self._listening = _scheduler_options(self.scheduler_options, self.interface)
        self._resources = Resources(
            self.cores,
            _bytes(self.memory, self.cores),
            _seconds(self.walltime),
            checked_text("account", self.account),
            _lines("directives", self.directives),
        )
        if not isinstance(self.tls, bool):
            raise InputError(f"cluster.tls={self.tls!r} is not allowed. Use true or false.")
        if not os.path.isdir(os.path.expanduser(str(self.shared_folder))):
            raise InputError(f"cluster.shared_folder={self.shared_folder} is no folder. Check the path.")
        self._queue, self._job_name = QUEUES[self.name], new_name()
        self._passed_on: dict[str, Any] = {}
        self._fleet: Fleet | None = None

    @property
    def _job_class(self) -> Any:
        return getattr(import_module(f"dask_jobqueue.{self.name}"), self._queue.job_class)

    def accept(self, others: Mapping[str, Any]) -> None:
        """Pass them on to dask-jobqueue. Its lists are added to the sweep's own."""
        theirs = _parameters(self._job_class) | _parameters(self._job_class.__base__)
        refuse_unknown(f"cluster={self.name}", others, [*self.settings(), *sorted(theirs)], "cluster.")
        self._passed_on = {
            key: _lines(key, given) if key in _LISTS else given for key, given in others.items()
        }
        for key in self._passed_on.keys() - _LISTS:
            if isinstance(self._passed_on[key], str):
                checked_text(key, self._passed_on[key])
        try:
            self.script("example", "", Path())
        except (TypeError, ValueError, KeyError) as error:
            given = ", ".join(f"cluster.{key}={value}" for key, value in others.items())
            raise InputError(f"dask-jobqueue cannot use {given}: {error}. See its manual.") from None

    @cached_property
    def _site_settings(self) -> dict[str, Any]:
        """What the user's jobqueue.yaml, or Dask's other configuration, sets for this batch system."""
        import dask

        section = dask.config.get(
            f"jobqueue.{self._passed_on.get('config_name', self._job_class.config_name)}"
        )
        return {key.replace("-", "_"): value for key, value in section.items() if value}

    def _site_lines(self, key: str) -> list[str]:
        lines = self._site_settings.get(key) or self._site_settings.get(_LISTS.get(key, key), [])
        return [lines] if isinstance(lines, str) else [str(line) for line in lines if line != "-V"]

    def script(self, name: str, address: str, folder: Path) -> str:
        """Return the script of a job that keeps its log in `folder`, and finds its keys there."""
        import dask

        # Dask pauses a worker near its memory limit, for ever if the memory is not Dask's to free.
        arguments = ["--memory-limit", "0", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        if self.tls:
            certificate, key = str(folder / "certificate.pem"), str(folder / "key.pem")
            arguments += ["--protocol", "tls", "--tls-ca-file", certificate]
            arguments += ["--tls-cert", certificate, "--tls-key", key]
        skipped = [*self._site_lines("job_directives_skip"), *self.job_directives_skip]
        site_header = self._site_lines("job_extra_directives")
        job = self._resources._replace(directives=[*site_header, *self._resources.directives])
        header = [*site_header, *self._queue.header(job)]
        environment = shlex.quote(str(folder / "environment.sh"))
        options = {
            "job_name": self._job_name,
            "cores": self.cores,
            "processes": self.cores,
            "memory": self._resources.memory,
            "queue": self.queue,
            "python": self.python or shlex.quote(sys.executable),
            "interface": self.interface and shlex.quote(self.interface),
            "job_directives_skip": skipped,
            "job_extra_directives": [
                *(line for line in header if not any(text in line for text in skipped)),
                *self._resources.directives,
            ],
            "job_script_prologue": [
                f"exec >{shlex.quote(str(folder / name))}.log 2>&1",
                "" if self._queue.keeps_environment_private else f". {environment}",
                *self._site_lines("job_script_prologue"),
                *self.prologue,
                *(f"export {variable}={value}" for variable, value in WORKER_ENVIRONMENT.items()),
            ],
            "worker_extra_args": [*self._site_lines("worker_extra_args"), *map(shlex.quote, arguments)],
            **self._queue.options(self._resources),
        }
        for key, given in self._passed_on.items():
            options[key] = options[key] + given if key in _LISTS else given
        section = f"jobqueue.{options.get('config_name', self._job_class.config_name)}"
        with dask.config.set(
            {f"{section}.{key}": None for key in (*_SIZES, *_LISTS.values(), "log_directory")}
        ):
            return str(self._job_class(address, name=name, **options).job_script())

    def _connect(self, workload: Workload) -> None:
        if not shutil.which(submit := self._queue.submit_command):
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
        for key in sorted(self._site_settings.keys() & set(_SIZES) - self._passed_on.keys()):
            remark(
                f"cluster.cores and cluster.memory replace jobqueue.yaml's {key.replace('_', '-')}. "
                f"To use it, give it as +cluster.{key}."
            )
        if not self._queue.keeps_environment_private:
            self._write_privately("environment.sh", environment_script())
        security = self._new_keys() if self.tls else None
        address = self._start_scheduler(self.dashboard_port, security, **self._listening)
        if contact := self._listening.get("contact_address"):
            address = f"{address.partition('://')[0]}://{contact.rpartition('://')[2]}"
        self._fleet = Fleet(
            self._queue,
            self._job_name,
            self.jobs,
            lambda key: self.script(key, address, self._folder),
            self._folder,
        )
        if complaint := self._fleet.submit():
            raise InputError(complaint)
        remark(f"Submitting {counted(self.jobs, f'{self.name} job')}. Work starts when one runs.")
        self._fleet.top_up()

    def _new_keys(self) -> Any:
        from distributed import Security

        security = Security.temporary()
        self._write_privately("certificate.pem", security.tls_ca_file)
        self._write_privately("key.pem", security.tls_worker_key)
        return security

    def _write_privately(self, name: str, text: str) -> None:
        (self._folder / name).touch(0o600)
        (self._folder / name).write_bytes(os.fsencode(text))

    def tend(self, seconds_waiting: float) -> str:
        assert self._fleet
        workers = super().tend(seconds_waiting)
        jobs = self._fleet.tend({str(worker["name"]).partition("-")[0] for worker in self._workers.values()})
        return f"{workers}, {jobs}" if jobs else workers

    def close(self) -> None:
        if self._fleet:
            self._fleet.close()
        super().close()


def _parameters(kind: type) -> set[str]:
    return inspect.signature(kind).parameters.keys() - _RESERVED


def _scheduler_options(given: Any, interface: str | None) -> dict[str, Any]:
    """Return the scheduler's arguments. It takes the nodes' interface unless it has its own, or a host."""
    if not isinstance(given, Mapping | None):
        raise InputError(
            f"cluster.scheduler_options={given!r} is not allowed. Give it keys, as in "
            "+cluster.scheduler_options.port=8786."
        )
    options, setting = dict(given or {}), "cluster.scheduler_options"
    if options:
        from distributed import Scheduler

        refuse_unknown("Dask's scheduler", options, sorted(_parameters(Scheduler)), f"{setting}.")
    for key in options.keys() & {"host", "interface", "contact_address"}:
        options[key] = checked_text(f"scheduler_options.{key}", options[key])
    if "port" in options:
        options["port"] = whole_number(f"{setting}.port", options["port"], 0, 65535)
    if not options.keys() & {"host", "interface"}:
        options["interface"], setting = interface, "cluster"
    if (chosen := options.get("interface")) and chosen not in (known := psutil.net_if_addrs()):
        raise InputError(
            f"{setting}.interface={chosen} is unknown. Use one of {', '.join(known)}. If the nodes' differs, "
            "give it as cluster.interface, and this machine's as +cluster.scheduler_options.interface."
        )
    return options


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
