"""What differs between batch systems, beyond what dask-jobqueue knows."""

import getpass
import math
import re
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

_SECONDS_FOR_A_COMMAND = 120


class Resources(NamedTuple):
    cores: int
    memory: int  # bytes
    seconds: int
    account: str | None
    directives: Sequence[str]

    @property
    def clock(self) -> str:
        return f"{self.seconds // 3600:02}:{self.seconds // 60 % 60:02}:{self.seconds % 60:02}"


@dataclass(frozen=True)
class Queue:
    job_class: str  # in dask_jobqueue's module of the same name as the queue
    listing: str  # a command that prints this user's live jobs, a line each and ids first
    options: Callable[[Resources], dict[str, Any]]

    def live_jobs(self) -> set[str] | None:
        """Return the ids of the jobs that are queued or running, or None if the system does not answer."""
        try:
            done = call([word.format(user=getpass.getuser()) for word in self.listing.split()])
        except (OSError, subprocess.TimeoutExpired):
            return None
        if done.returncode and "No unfinished job" not in done.stderr + done.stdout:
            return None
        return set(re.findall(r"^\s*(\d+)", done.stdout, re.MULTILINE))


def call(command: Sequence[str], script: str = "") -> subprocess.CompletedProcess[str]:
    """Run a batch system's command, out of Ctrl-C's reach, so that no job is submitted unbeknown."""
    return subprocess.run(
        command, input=script, capture_output=True, text=True, process_group=0, timeout=_SECONDS_FOR_A_COMMAND
    )


# Each job writes its own log, and inherits the environment, which may hold a store's credentials.
_NO_LOGS = ("-o /dev/null", "-e /dev/null")


def _slurm(job: Resources) -> dict[str, Any]:
    return {
        "walltime": job.clock,
        "account": job.account,
        "job_extra_directives": [*_NO_LOGS, *job.directives],
    }


def _pbs(job: Resources) -> dict[str, Any]:
    return _slurm(job._replace(directives=["-V", *job.directives]))


def _sge(job: Resources) -> dict[str, Any]:
    has_slots = job.cores == 1 or any(line.startswith("-pe ") for line in job.directives)
    slots = [] if has_slots else [f"-pe smp {job.cores}"]
    return {
        "walltime": job.clock,
        "project": job.account,
        "resource_spec": f"mem_free={math.ceil(job.memory / job.cores / 2**20)}M",
        "job_extra_directives": [*_NO_LOGS, "-V", "-S /bin/bash", *slots, *job.directives],
    }


def _lsf(job: Resources) -> dict[str, Any]:
    minutes = math.ceil(job.seconds / 60)
    return {
        "walltime": f"{minutes // 60:02}:{minutes % 60:02}",  # LSF takes no seconds
        "project": job.account,
        "job_extra_directives": [*_NO_LOGS, *job.directives],
    }


QUEUES = {
    "slurm": Queue("SLURMJob", "squeue --noheader --all --user={user} --format=%i", _slurm),
    "pbs": Queue("PBSJob", "qselect -u {user} -s EHQRSTW", _pbs),
    "sge": Queue("SGEJob", "qstat -u {user}", _sge),
    "lsf": Queue("LSFJob", "bjobs -w", _lsf),
}
