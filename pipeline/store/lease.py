"""One writer at a time, on any file system, and no write from a writer that has been replaced.

A driver writes a claim with a name of its own, and then lists the claims. Of two drivers, at least one sees
the other's, so they never both go ahead. A dead driver's claim is removed: at once if it ran on this machine,
and otherwise when its heartbeat has stopped.

Every write, by the driver or a worker, is staged under the claim's name, and moved into place only if the
claim is then still there. A new driver removes old claims first and their staged files second. So an old
write either landed before the new driver read the store, or finds its claim gone, or finds its staged file
gone. That holds even if a driver taken for dead was only asleep.
"""

import contextlib
import os
import random
import re
import socket
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import psutil

from pipeline.store.digests import with_digests
from pipeline.store.location import Location, StoreError
from pipeline.store.schema import BOOKKEEPING

WRITERS = f"{BOOKKEEPING}/writers"
HEARTBEAT_SECONDS = 3.0
SILENCE_OF_THE_DEAD = 30.0
_CLAIM = re.compile(r"(?P<host>.*)_(?P<pid>\d+)_(?P<born>\d+)_[0-9a-f]+\.claim")
_held_here: set[str] = set()


@dataclass(frozen=True)
class Lease:
    """The right to write to a store. It travels to the workers."""

    location: Location
    claim: str

    @property
    def staging(self) -> str:
        return f"{WRITERS}/{self.claim.removesuffix('.claim')}"

    def is_held(self) -> bool:
        return self.location.read(f"{WRITERS}/{self.claim}") is not None

    def publish(self, files: Mapping[str, bytes]) -> None:
        """Replace these files, each one atomically and in no set order. They are on the disk on return."""
        if not files:
            return
        location, batch, files = self.location, uuid.uuid4().hex, with_digests(files)
        staged = {key: f"{self.staging}/{batch}-{i}" for i, key in enumerate(files)}
        try:
            with location.explaining("write to"):
                location.each(lambda key: location.write(staged[key], files[key]), files)
                location.flush(staged.values())
                self._require_held()
                location.each(lambda key: location.move(staged[key], key), files)
                location.flush({key.rpartition("/")[0] for key in files})
        except StoreError:
            with contextlib.suppress(Exception):
                location.each(location.remove, staged.values())
            self._require_held()
            raise

    def _require_held(self) -> None:
        if not self.is_held():
            raise StoreError(
                f"Cannot write to {self.location}: it was removed, or another sweep took it over."
            )


@contextlib.contextmanager
def sole_writer(location: Location) -> Iterator[Lease]:
    """Hold the store's lease, or raise StoreError if a live sweep does."""
    claim = f"{_host()}_{os.getpid()}_{_birth(psutil.Process())}_{uuid.uuid4().hex[:12]}.claim"
    lease, released = Lease(location, claim), threading.Event()
    heart = threading.Thread(target=_beat, args=(lease, released), daemon=True)
    own_folders = [WRITERS, BOOKKEEPING, *([] if location.exists("") else [""])]
    _held_here.add(claim)
    heart.start()
    try:
        with location.explaining("write to"):
            _acquire(lease)
        yield lease
    finally:
        released.set()
        heart.join()
        _held_here.discard(claim)
        with contextlib.suppress(Exception):  # the next writer clears what is left
            _remove(lease)
            for folder in own_folders:
                location.remove_empty_folder(folder)


def _acquire(lease: Lease) -> None:
    location = lease.location
    while True:
        for rival in _claims(location):
            if _is_alive(rival):
                host, pid, *_ = rival.claim.rsplit("_", 3)
                raise StoreError(
                    f"Another sweep is writing to {location}: process {pid} on {host.partition('+')[0]}. "
                    "Wait for it, stop it, or choose another store."
                )
            location.remove(f"{WRITERS}/{rival.claim}")
        location.make_folder(lease.staging)
        location.write(f"{WRITERS}/{lease.claim}", str(time.time()).encode())
        if [rival.claim for rival in _claims(location)] == [lease.claim]:
            break
        # Two drivers claimed at once. Both step back, and the first to return wins.
        _remove(lease)
        time.sleep(random.SystemRandom().uniform(0, 0.5))
    for name in location.names(WRITERS):
        if not name.endswith(".claim") and f"{name}.claim" != lease.claim:
            _clear_staging(Lease(location, f"{name}.claim"))


def _claims(location: Location) -> list[Lease]:
    return [Lease(location, name) for name in location.names(WRITERS) if _CLAIM.fullmatch(name)]


def _remove(lease: Lease) -> None:
    lease.location.remove(f"{WRITERS}/{lease.claim}")
    _clear_staging(lease)


def _clear_staging(lease: Lease) -> None:
    location = lease.location
    location.each(location.remove, [f"{lease.staging}/{name}" for name in location.names(lease.staging)])
    location.remove_empty_folder(lease.staging)


def _host() -> str:
    """Name this machine's table of processes. Containers can share a host name, and not their pids."""
    name = re.sub(r"[^\w.-]", "-", socket.gethostname())
    with contextlib.suppress(OSError):
        return f"{name}+{os.stat('/proc/self/ns/pid').st_ino:x}"
    return name


def _birth(process: psutil.Process) -> int:
    """Tell a process from a later one with its pid, by a time that setting the clock does not move."""
    return round(process.create_time() - psutil.boot_time())


def _is_alive(lease: Lease) -> bool:
    holder = _CLAIM.fullmatch(lease.claim)
    assert holder
    if holder["host"] != _host():
        return _has_heartbeat(lease)
    if int(holder["pid"]) == os.getpid():
        return lease.claim in _held_here
    try:
        process = psutil.Process(int(holder["pid"]))
        return abs(_birth(process) - int(holder["born"])) <= 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _beat(lease: Lease, released: threading.Event) -> None:
    while not released.wait(HEARTBEAT_SECONDS):
        with contextlib.suppress(Exception):  # a fault that lasts shows in the run's own writes
            lease.publish({f"{lease.staging}/heartbeat": str(time.time()).encode()})


def _has_heartbeat(lease: Lease) -> bool:
    """Watch another machine's claim until it beats, is given up, or has been silent too long."""
    heartbeat = f"{lease.staging}/heartbeat"
    first = lease.location.read(heartbeat)
    silent_since = time.time()
    with contextlib.suppress(ValueError):
        written = first or lease.location.read(f"{WRITERS}/{lease.claim}") or b""
        # However wrong the other clock is, wait for a few beats.
        earliest = silent_since - SILENCE_OF_THE_DEAD + 3 * HEARTBEAT_SECONDS
        silent_since = min(silent_since, max(float(written), earliest))
    while time.time() < silent_since + SILENCE_OF_THE_DEAD and lease.is_held():
        time.sleep(HEARTBEAT_SECONDS / 6)
        if lease.location.read(heartbeat) not in (first, None):
            return True
    return False
