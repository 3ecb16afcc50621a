"""Keeps so many batch jobs alive, without trusting all that the batch system prints.

dask-jobqueue's own clusters never learn of a job that ends before its workers connect, as one does that is
cancelled in the queue. So jobs are submitted and watched here.

A job is known by the id that its submission printed, and failing that by the name that all of this sweep's
jobs share. One that is given up is cancelled, in case it lives. Jobs that end without a worker connecting are
replaced only a few times, so the submissions are bounded even if the listing hides them all.
"""

import contextlib
import itertools
import secrets
import time
from collections import Counter
from collections.abc import Callable, Collection
from pathlib import Path

from pipeline.clusters.base import SweepFailed
from pipeline.clusters.queues import CommandFailed, JobId, Listing, Queue, State, call, last_words
from pipeline.console.interrupts import uninterrupted
from pipeline.console.terminal import remark

SECONDS_BETWEEN_LISTINGS = 10.0
_FALSE_STARTS_ALLOWED = 3
_FAILED_LISTINGS_TO_REPORT = 3
# A batch system can give such a reason for a moment, as it restarts.
_HOPELESS_LISTINGS_TO_STOP = 2


def new_name() -> str:
    """Name a sweep's jobs, in the ten characters that Grid Engine lists."""
    return f"lr{secrets.token_hex(4)}"


class Fleet:
    """`script` gives the script of a job with this key, which names its workers and its log in `logs`."""

    def __init__(self, queue: Queue, name: str, size: int, script: Callable[[str], str], logs: Path) -> None:
        self._queue, self._name, self._size, self._script, self._logs = queue, name, size, script, logs
        self._keys = (f"job{number}" for number in itertools.count())
        self._live: dict[str, JobId] = {}
        self._submitted: set[JobId] = set()
        self._joined: set[str] = set()
        self._false_starts = self._failed_listings = self._hopeless_listings = 0
        self._next_listing = time.monotonic() + SECONDS_BETWEEN_LISTINGS
        self._reason = ""

    @property
    def _wanted(self) -> int:
        """Past the allowance, each false start takes a job away, until a new worker connects."""
        return self._size - max(0, self._false_starts - _FALSE_STARTS_ALLOWED - self._size)

    def submit(self) -> str:
        """Submit a job, and return the batch system's complaint, if it has one."""
        key, command = next(self._keys), self._queue.submit_command
        script = self._script(key)
        with uninterrupted():
            try:
                done = call(command, script=script)
                job = self._queue.job_id(done.stdout) or self._queue.job_id(done.stderr)
                is_refusal = done.returncode != 0
                fault = "refused the job" if is_refusal else "printed no job id"
                complaint = f"{command} {fault}: {last_words(done)}. Check the cluster's settings."
            except CommandFailed as failure:
                job, is_refusal, complaint = None, False, f"{failure}."
            with contextlib.suppress(CommandFailed):  # it may have been taken all the same
                job = job or min(self._listing().keys() - self._submitted, default=None)
            if job:
                self._note(key, job)
            elif not is_refusal:  # it may live, out of sight
                self._false_starts += 1
        return "" if job else complaint

    def top_up(self) -> None:
        """Submit the jobs that are lacking. A refusal, as at a site's limit, is tried again later."""
        while len(self._live) < self._wanted:
            if complaint := self.submit():
                if not self._live:
                    self._count_false_start(complaint)
                break
        self._next_listing = time.monotonic() + SECONDS_BETWEEN_LISTINGS

    def tend(self, connected: set[str]) -> str:
        """Replace lost jobs, given the keys of those that have workers. Say how the others stand."""
        if connected - self._joined:
            self._joined |= connected
            self._false_starts = 0
        if len(connected & self._live.keys()) < self._size and time.monotonic() >= self._next_listing:
            self._review(connected)
            self.top_up()
        if queued := len(self._live.keys() - connected):
            return f"{queued:,} of {self._size:,} jobs queued" + (
                f" ({self._reason})" if self._reason else ""
            )
        return ""

    def _note(self, key: str, job: JobId) -> None:
        self._live[key] = job
        self._submitted.add(job)

    def _listing(self) -> Listing:
        return self._queue.listing(self._name, self._submitted)

    def _review(self, connected: set[str]) -> None:
        idle = self._live.keys() - connected
        try:
            listing = self._listing()
            self._correct_ids(listing, connected)
        except CommandFailed as failure:
            self._report(failure)
            self._give_up(dict.fromkeys(idle & self._joined, ""))
            return
        self._failed_listings = 0
        waiting = [listing[job] for key in idle if (job := self._live[key]) in listing]
        reasons = Counter(listed.reason for listed in waiting if listed.reason)
        self._reason = max(reasons, key=reasons.__getitem__, default="")
        is_hopeless = not connected and {listed.state for listed in waiting} == {State.HOPELESS}
        self._hopeless_listings = self._hopeless_listings + 1 if is_hopeless else 0
        if self._hopeless_listings >= _HOPELESS_LISTINGS_TO_STOP:
            raise SweepFailed(
                f"The jobs can never run: {self._reason}. Check cluster.walltime, memory, cores, queue and "
                "account against the site's limits."
            )
        lost = {}
        for key in idle:
            if (listed := listing.get(self._live[key])) is None:
                lost[key] = ""
            elif listed.state is State.BROKEN:
                lost[key] = listed.reason
        self._give_up(lost)

    def _correct_ids(self, listing: Listing, connected: set[str]) -> None:
        """Give the ids that only the name found to jobs whose ids were misread, and cancel any left over."""
        strays = sorted(listing.keys() - self._submitted)
        unlisted = [key for key, job in self._live.items() if job not in listing]
        for key in sorted(unlisted, key=lambda key: key not in connected):
            if strays:
                self._submitted.discard(self._live[key])
                self._note(key, strays.pop(0))
            elif key in connected:
                raise CommandFailed(
                    f"The batch system does not list job {self._live[key].number}, which runs"
                )
        self._cancel(strays)
        for _ in strays:
            self._count_false_start(f"{self._queue.submit_command} takes jobs that it says it refuses.")

    def _report(self, failure: CommandFailed) -> None:
        self._failed_listings += 1
        if self._failed_listings >= _FAILED_LISTINGS_TO_REPORT:
            self._reason = "as far as is known"
        if self._failed_listings == _FAILED_LISTINGS_TO_REPORT:
            remark(f"{failure}. Until jobs can be listed, one that ends in the queue is not replaced.")

    def _give_up(self, errors: dict[str, str]) -> None:
        """Cancel and forget these jobs, each given with its error state's reason, if it has one."""
        self._cancel([self._live[key] for key in errors])
        for key in sorted(errors):
            del self._live[key]
            if key not in self._joined:
                self._count_false_start(self._explanation(key, errors[key]))

    def _count_false_start(self, explanation: str) -> None:
        self._false_starts += 1
        if self._wanted <= 0 and not self._live:
            raise SweepFailed(f"Jobs keep ending before their workers connect. {explanation}")

    def _explanation(self, key: str, error: str) -> str:
        if error:
            return f"The last was in an error state: {error}."
        if not (log := self._logs / f"{key}.log").exists():
            return (
                "The last left no log: it was cancelled, the batch system does not list it, or its node "
                f"cannot see {self._logs.parent}."
            )
        return "\n  ".join(["The last one's log ends:", *log.read_text(errors="replace").splitlines()[-8:]])

    def _cancel(self, jobs: Collection[JobId]) -> CommandFailed | None:
        try:
            if jobs:
                self._queue.cancel(jobs)
        except CommandFailed as failure:
            return failure
        return None

    def close(self) -> None:
        """Cancel every job, and name any that may be left."""
        left: Collection[JobId] = list(self._live.values())
        failure = self._cancel(left)
        with contextlib.suppress(CommandFailed):
            left = self._listing().keys() - (() if failure else left)
            failure = self._cancel(left)
        if failure:
            remark(f"{failure}. Cancel these jobs yourself: {' '.join(sorted(job.number for job in left))}")
