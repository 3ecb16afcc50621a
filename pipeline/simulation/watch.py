"""Watches a kernel from another thread: passes on its progress, and stops it when patience runs out."""

import math
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np

from pipeline.priors.base import Floats
from pipeline.simulation.paths import PULLS, STOP

_SECONDS_BETWEEN_LOOKS = 0.02
# A cost is extended by the power of the pulls that it followed over the last nine tenths of its time.
_MEASURED_SHARE, _LEAST_POWER = 0.1, 0.5


class TooSlow(Exception):
    """One replicate was cut short after `pulls`. It needs about `seconds` to reach each checkpoint."""

    def __init__(self, pulls: float, seconds: Floats) -> None:
        super().__init__(pulls, seconds)
        self.pulls, self.seconds = pulls, seconds


class Watch:
    """Counts only the time in which a kernel runs, and so neither compiling nor the building of tables."""

    def __init__(self, advance: Callable[[float], object], patience: float) -> None:
        self.gauge = np.array([math.nan, 0.0])
        self._advance, self._patience = advance, patience
        self._lock = threading.Lock()
        self._done = self._seconds = 0.0
        self._earlier_pulls = self._earlier_work = self._work_per_pull = 0.0
        # The time at which the first replicate had made so many pulls, on all its paths.
        self._seconds_at = {0.0: 0.0}
        self._pulls = 0.0

    def __enter__(self) -> Self:
        _lookout.add(self)
        return self

    def __exit__(self, *raised: object) -> None:
        _lookout.watches.discard(self)

    @contextmanager
    def following(self, earlier_pulls: float, earlier_work: float, work_per_pull: float) -> Iterator[None]:
        """Follow one call to a sampler, given what came before its path."""
        with self._lock:
            self._earlier_pulls, self._earlier_work = earlier_pulls, earlier_work
            self._work_per_pull = work_per_pull
        try:
            yield
        finally:
            self.look(0.0)
            self.gauge[PULLS] = math.nan

    def reach(self, done: float) -> None:
        """Pass on the work that is new, so that progress never falls."""
        with self._lock:
            self._reach(done)

    def too_slow(self, pulls: Floats, most_power: float) -> TooSlow:
        """Return the first replicate's cost, given the pulls of all its paths up to each checkpoint."""
        reached = max(self._pulls, 1.0)
        seen_pulls, seen_seconds = np.array(list((self._seconds_at | {reached: self._seconds}).items())).T
        earlier = np.interp(_MEASURED_SHARE * self._seconds, seen_seconds, seen_pulls)
        span = np.log(reached / max(earlier, 1.0)) / -math.log(_MEASURED_SHARE)
        power = 1 / np.clip(span, 1 / most_power, 1 / _LEAST_POWER)
        seconds = np.interp(pulls, seen_pulls, seen_seconds) * np.maximum(pulls / reached, 1) ** power
        return TooSlow(reached - self._earlier_pulls, seconds)

    def _reach(self, done: float) -> None:
        if done > self._done:
            self._advance(done - self._done)
            self._done = done

    def look(self, seconds: float) -> None:
        """Read the gauge, so many seconds after the last look."""
        with self._lock:
            if math.isnan(pulls := float(self.gauge[PULLS])):
                return
            self._seconds += seconds
            self.gauge[STOP] = self._seconds > self._patience
            if self._earlier_pulls + pulls > self._pulls:
                self._pulls = self._earlier_pulls + pulls
                self._seconds_at[self._pulls] = self._seconds
            self._reach(self._earlier_work + self._work_per_pull * pulls)


class _Lookout:
    """One thread serves every watch, until it finds none: to start one costs as much as a small cell."""

    def __init__(self) -> None:
        self.watches: set[Watch] = set()
        self._lock, self._running = threading.Lock(), False

    def add(self, watch: Watch) -> None:
        with self._lock:
            self.watches.add(watch)
            if not self._running:
                threading.Thread(target=self._keep_looking, daemon=True).start()
                self._running = True

    def _keep_looking(self) -> None:
        while True:
            began = time.perf_counter()
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            with self._lock:
                if not (watches := list(self.watches)):
                    self._running = False
                    return
            for watch in watches:
                watch.look(time.perf_counter() - began)


_lookout = _Lookout()
os.register_at_fork(after_in_child=_lookout.__init__)  # type: ignore[misc]  # a child has no such thread
