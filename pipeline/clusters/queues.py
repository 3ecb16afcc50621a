"""Each batch system's commands, and how to read what they print, banners and all."""

import contextlib
import getpass
import math
import os
import re
import subprocess
from collections.abc import Collection, Iterator, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

_SECONDS_TO_SUBMIT, _SECONDS_TO_ANSWER = 120, 30
_LONGEST_REASON = 200
# These would filter a listing, or make a cancellation skip jobs or ask first.
_FILTERS = ("SQUEUE_", "SCANCEL_")


class CommandFailed(Exception):
    """A batch system's command gave no answer. The message names it, and quotes what it said."""


class Resources(NamedTuple):
    cores: int
    memory: int  # bytes
    seconds: int
    account: str | None
    directives: Sequence[str]

    @property
    def clock(self) -> str:
        return f"{self.seconds // 3600:02}:{self.seconds // 60 % 60:02}:{self.seconds % 60:02}"


class JobId(NamedTuple):
    number: str
    cluster: str = ""  # Slurm's, under --clusters


class State(Enum):
    WAITING = auto()
    RUNNING = auto()
    BROKEN = auto()  # this job will not run, but another may
    HOPELESS = auto()  # no job with these settings will


class Listed(NamedTuple):
    state: State
    reason: str = ""


Listing = dict[JobId, Listed]


def call(*command: str, script: str = "") -> subprocess.CompletedProcess[str]:
    """Run a command out of Ctrl-C's reach, so that no job is submitted unbeknown."""
    try:
        return subprocess.run(
            command,
            input=script,
            capture_output=True,
            errors="replace",
            env={name: value for name, value in os.environ.items() if not name.startswith(_FILTERS)},
            process_group=0,
            timeout=_SECONDS_TO_SUBMIT if script else _SECONDS_TO_ANSWER,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise CommandFailed(f"{command[0]} failed: {error}") from None


def last_words(done: subprocess.CompletedProcess[str]) -> str:
    return " ".join(f"{done.stdout} {done.stderr}".split())[-2 * _LONGEST_REASON :].rstrip(".")


def _output(*command: str, unless: str | None = None) -> str:
    done = call(*command)
    if done.returncode and not (unless and unless in done.stderr + done.stdout):
        raise CommandFailed(f"{command[0]} failed: {last_words(done) or f'status {done.returncode}'}")
    return done.stdout


def _details(*command: str) -> str:
    """Return what a command adds to a listing, which stands without it."""
    with contextlib.suppress(CommandFailed):
        return call(*command).stdout
    return ""


def _found(pattern: str, text: str) -> str:
    """Return the pattern's group on one short line, or "" if it does not match."""
    match = re.search(pattern, text, re.MULTILINE)
    return " ".join(match[1].split())[:_LONGEST_REASON] if match else ""


class Queue:
    """A batch system."""

    job_class: str  # in dask_jobqueue's module of the same name as the queue
    submit_command: str
    cancel_command: str
    # What the submit command prints, from the surest form down. Each gives the number, and maybe the cluster.
    receipts: tuple[str, ...]
    # Whether it passes the environment on to a job, and shows it to no other user.
    keeps_environment_private = False

    def options(self, job: Resources) -> dict[str, Any]:
        """Return the arguments of dask-jobqueue's job that differ between systems."""
        raise NotImplementedError

    def header(self, job: Resources) -> list[str]:
        """Return the lines that dask-jobqueue leaves out: each job writes its own log."""
        return ["-o /dev/null", "-e /dev/null"]

    def listing(self, name: str, known: Collection[JobId]) -> Listing:
        """Return the unfinished jobs that have this name or one of these ids, or raise CommandFailed."""
        raise NotImplementedError

    def job_id(self, printed: str) -> JobId | None:
        for receipt in self.receipts:
            if matches := list(re.finditer(receipt, printed, re.MULTILINE)):
                return JobId(*matches[-1].groups(""))
        return None

    def cancel(self, ids: Collection[JobId]) -> None:
        """Cancel the jobs, or raise CommandFailed, as some systems do if one of them has ended."""
        _output(self.cancel_command, *(job.number for job in ids))


class Slurm(Queue):
    job_class, submit_command, cancel_command = "SLURMJob", "sbatch", "scancel"
    receipts = (r"Submitted batch job (\d+)(?: on cluster (\S+))?", r"^(\d+)(?:;(\S+))?$")
    keeps_environment_private = True
    _HOPELESS = re.compile(
        r"BadConstraints|DependencyNeverSatisfied|Partition(TimeLimit|Config)|Invalid(Account|QOS)"
        r"|(Account|QOS)NotAllowed|MaxMemPerLimit|QOSMin|(QOS|Assoc)Max\w+Per(Job|Node)"
    )
    _BROKEN = re.compile(r"requeued.held|JobHoldMaxRequeue|JobLaunchFailure|SPECIAL_EXIT|REQUEUE_HOLD")

    def options(self, job: Resources) -> dict[str, Any]:
        return {"walltime": job.clock, "account": job.account}

    def listing(self, name: str, known: Collection[JobId]) -> Listing:
        command = ("squeue", "--noheader", "--all", f"--user={getpass.getuser()}", "--format=%i|%T|%r|%j")
        listing = {}
        for cluster, choice in self._clusters(known):
            rows = re.findall(r"^ *(\d+)\|(\w+)\|(.*?)\|(.*)$", _output(*command, *choice), re.MULTILINE)
            for number, state, reason, its_name in rows:
                if state != "COMPLETING" and (its_name == name or JobId(number, cluster) in known):
                    listing[JobId(number, cluster)] = self._listed(state, reason)
        return listing

    def _listed(self, state: str, reason: str) -> Listed:
        if state == "RUNNING":
            return Listed(State.RUNNING)
        if self._BROKEN.search(f"{state} {reason}"):
            return Listed(State.BROKEN, reason)
        waiting = State.HOPELESS if self._HOPELESS.match(reason) else State.WAITING
        return Listed(waiting, "" if reason == "None" else reason[:_LONGEST_REASON])

    def cancel(self, ids: Collection[JobId]) -> None:
        failures = []
        for cluster, choice in self._clusters(ids):
            try:
                _output("scancel", *choice, *(job.number for job in ids if job.cluster == cluster))
            except CommandFailed as failure:
                failures.append(failure)
        if failures:
            raise failures[0]

    def _clusters(self, ids: Collection[JobId]) -> Iterator[tuple[str, list[str]]]:
        for cluster in sorted({job.cluster for job in ids}) or [""]:
            yield cluster, ["-M", cluster] if cluster else []


class PBS(Queue):
    """PBS Professional, OpenPBS and Torque."""

    job_class, submit_command, cancel_command = "PBSJob", "qsub", "qdel"
    receipts = (r"^\s*(\d+)\.[A-Za-z]\S*\s*$", r"^\s*(\d+)(?:\.\S+)?\s*$")

    def options(self, job: Resources) -> dict[str, Any]:
        return {"walltime": job.clock, "account": job.account}

    def listing(self, name: str, known: Collection[JobId]) -> Listing:
        ours = (self._selected() & set(known)) | self._selected("-N", name)
        described = _details("qstat", "-f", *(job.number for job in ours)) if ours else ""
        # A long value goes on in lines that start with a tab. One that holds a newline goes on anyhow.
        _, *parts = re.split(r"^Job Id: (\d+)", described.replace("\n\t", ""), flags=re.MULTILINE)
        records = dict(zip(parts[::2], parts[1::2], strict=True))
        return {job: self._listed(records.get(job.number, "")) for job in ours}

    def _selected(self, *options: str) -> set[JobId]:
        # The states that Torque knows too.
        printed = _output("qselect", "-u", getpass.getuser(), "-s", "HQRTW", *options)
        return set(map(JobId, re.findall(self.receipts[-1], printed, re.MULTILINE)))

    def _listed(self, record: str) -> Listed:
        state, comment = _found(r"^ +job_state = (\w)", record), _found(r"^ +comment = (.*)", record)
        if state == "R":
            return Listed(State.RUNNING)
        if "too many failed attempts" in comment:
            return Listed(State.BROKEN, comment)
        if comment.startswith("Can Never Run"):
            return Listed(State.HOPELESS, comment)
        return Listed(State.WAITING, comment or ("held" if state == "H" else ""))


class GridEngine(Queue):
    job_class, submit_command, cancel_command = "SGEJob", "qsub", "qdel"
    receipts = (r"Your job (\d+) ", r"^(\d+)$")

    def options(self, job: Resources) -> dict[str, Any]:
        memory = f"mem_free={math.ceil(job.memory / job.cores / 2**20)}M"
        return {"walltime": job.clock, "project": job.account, "resource_spec": memory}

    def header(self, job: Resources) -> list[str]:
        has_slots = job.cores == 1 or any(line.startswith("-pe ") for line in job.directives)
        return [*super().header(job), "-S /bin/bash", *([] if has_slots else [f"-pe smp {job.cores}"])]

    def listing(self, name: str, known: Collection[JobId]) -> Listing:
        printed = _output("qstat", "-u", getpass.getuser())
        listing, reasons = {}, dict[str, str]()
        for number, its_name, code in re.findall(r"^ *(\d+) +\S+ +(\S+) +\S+ +(\w+)", printed, re.MULTILINE):
            if "d" not in code and (its_name == name or JobId(number) in known):
                state = State.BROKEN if "E" in code else State.WAITING if "q" in code else State.RUNNING
                if state is not State.RUNNING and code not in reasons:
                    details = _details("qstat", "-j", number)
                    reasons[code] = _found(r"^(?:error reason *\d*|scheduling info):(.*)", details) or code
                listing[JobId(number)] = Listed(state, reasons.get(code, ""))
        return listing


class LSF(Queue):
    job_class, submit_command, cancel_command = "LSFJob", "bsub", "bkill"
    receipts = (r"Job <(\d+)> is submitted",)

    def options(self, job: Resources) -> dict[str, Any]:
        minutes = math.ceil(job.seconds / 60)  # LSF takes no seconds
        return {"walltime": f"{minutes // 60:02}:{minutes % 60:02}", "project": job.account}

    def header(self, job: Resources) -> list[str]:
        return [*super().header(job), '-env "none"']  # by default, bsub copies all of it

    def listing(self, name: str, known: Collection[JobId]) -> Listing:
        printed = _output("bjobs", "-w", unless="No unfinished job")
        listing, reasons = {}, dict[str, str]()
        for number, code, rest in re.findall(r"^(\d+) +\S+ +([A-Z]+) (.*)", printed, re.MULTILINE):
            if code not in ("DONE", "EXIT") and (name in rest.split() or JobId(number) in known):
                if code in ("PEND", "PSUSP"):
                    if code not in reasons:  # they follow the job's own line
                        reasons[code] = _found(
                            rf"^{number} .*\n((?:.+\n?)*)", _details("bjobs", "-p", number)
                        )
                    listing[JobId(number)] = Listed(State.WAITING, reasons[code])
                else:
                    is_broken = code in ("UNKWN", "ZOMBI")
                    listing[JobId(number)] = (
                        Listed(State.BROKEN, code) if is_broken else Listed(State.RUNNING)
                    )
        return listing


QUEUES: dict[str, Queue] = {"slurm": Slurm(), "pbs": PBS(), "sge": GridEngine(), "lsf": LSF()}
