"""Timing, peak memory and the row that every benchmark yields.

A benchmark is a module of this package with `rows(quick)`. With `quick`, it uses tiny inputs, so that the
tests can run it.
"""

import contextlib
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mb: float = float("nan")  # resident memory of the largest process

    def per(self, count):
        return Timing(self.seconds / count, self.peak_mb)


@dataclass(frozen=True)
class Row:
    feature: str
    interface: str  # "python", "command" or "report"
    case: str
    ours: Timing
    baseline: str = ""
    theirs: Timing | None = None
    min_speedup: float | None = None
    max_seconds: float | None = None
    max_mb: float | None = None

    @property
    def speedup(self):
        return self.theirs.seconds / self.ours.seconds if self.theirs else None

    @property
    def targets(self):
        """Each target in words, and whether it is met."""
        targets = {}
        if self.min_speedup is not None:
            targets[f"≥{self.min_speedup:g}x"] = self.speedup >= self.min_speedup
        if self.max_seconds is not None:
            targets[f"<{self.max_seconds:g} s"] = self.ours.seconds < self.max_seconds
        if self.max_mb is not None:
            targets[f"<{self.max_mb:g} MB"] = self.ours.peak_mb < self.max_mb
        return targets


def _largest_mb(processes):
    sizes = [0]
    for process in processes:
        with contextlib.suppress(psutil.Error):
            sizes.append(process.memory_info().rss)
    return max(sizes) / 1e6


def _watched(call, processes):
    sizes, finished = [], threading.Event()

    def watch():
        known = []
        while not finished.wait(0.05):
            # Listing processes at every look would take several percent of a core from the command.
            if len(sizes) < 20 or len(sizes) % 20 == 0:
                known = processes()
            sizes.append(_largest_mb(known))

    watcher = threading.Thread(target=watch)
    watcher.start()
    start = time.perf_counter()
    try:
        call()
        seconds = time.perf_counter() - start
    finally:
        finished.set()
        watcher.join()
    return Timing(seconds, max([*sizes, _largest_mb(processes())]))


def time_call(call, repeats=3, warm=True):
    """Return the best of `repeats` calls in this process, after one untimed call if `warm`."""
    if warm:
        call()
    return min((_watched(call, lambda: [psutil.Process()]) for _ in range(repeats)), key=lambda t: t.seconds)


def time_command(name, *arguments, repeats=1, **options):
    """Return the best of `repeats` runs of a command of this environment, such as longrun-sweep or python."""
    command = [str(Path(sys.executable).with_name(name)), *map(str, arguments)]

    def run():
        done = subprocess.run(command, capture_output=True, text=True, **options)
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stderr}")

    timings = (_watched(run, lambda: psutil.Process().children(recursive=True)) for _ in range(repeats))
    return min(timings, key=lambda t: t.seconds)
