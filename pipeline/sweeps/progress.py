"""Progress on stderr: a bar on a terminal, and otherwise a plain line now and then."""

import sys
import time
from typing import Any

_SECONDS_BETWEEN_LINES = 10


def duration(seconds: float) -> str:
    """Return a rough span of time.

    >>> duration(0.02), duration(42.4), duration(600), duration(4e6)
    ('under 1 s', '42 s', '10 min', '1,111.1 h')
    """
    if seconds < 1:
        return "under 1 s"
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


class Progress:
    """Counts work in estimated seconds, and scales what is left by the pace so far."""

    def __init__(self, total: float, shown: bool) -> None:
        self._total, self._done, self._shown = max(total, 1e-9), 0.0, shown
        self._began = self._paced_from = self._last_line = time.monotonic()
        self._bar: Any = None
        if shown and sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(total=1, bar_format="{percentage:3.0f}%|{bar}| {desc}", leave=False)

    def advance(self, seconds: float) -> None:
        self._done += seconds

    def show(self, workers: str) -> None:
        now, share = time.monotonic(), min(max(self._done / self._total, 0), 1)
        if workers.startswith("waiting") and not share:
            self._paced_from = now
        left = f", {duration((now - self._paced_from) * (1 - share) / share)} left" if share else ""
        text = f"{duration(now - self._began)} gone{left}" + (f"; {workers}" if workers else "")
        if self._bar is not None:
            if (text, share) != (self._bar.desc, self._bar.n):
                self._bar.n = share
                self._bar.set_description_str(text)
        elif self._shown and now - self._last_line > max(_SECONDS_BETWEEN_LINES, (now - self._began) / 20):
            self._last_line = now
            print(f"{share:4.0%} done, {text}", file=sys.stderr, flush=True)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
