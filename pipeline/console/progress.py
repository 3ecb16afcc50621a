"""Progress on stderr: a bar on a terminal, and otherwise a plain line now and then."""

import sys
import time
from typing import Any, Self

from pipeline.console.terminal import remark

_SECONDS_BEFORE_A_BAR = 1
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


class Display:
    """Shows how far some work has got. Of quick work it shows nothing."""

    def __init__(self, shown: bool = True) -> None:
        self._shown = shown and sys.stderr is not None
        self._began = self._last_line = time.monotonic()
        self._bar: Any = None

    def show(self, share: float, seconds_left: float | None, note: str = "") -> None:
        """Show the share that is done, and the time left if it is known. Call this as often as you like."""
        now = time.monotonic()
        gone = now - self._began
        if not self._shown or gone < _SECONDS_BEFORE_A_BAR:
            return
        share = min(max(share, 0), 0.99)
        text = f"{duration(gone)} gone"
        text += "" if seconds_left is None else f", {duration(seconds_left)} left"
        text += f"; {note}" if note else ""
        if sys.stderr.isatty():
            self._draw(share, text)
        elif now - self._last_line > max(_SECONDS_BETWEEN_LINES, gone / 20):
            self._last_line = now
            remark(f"{share:4.0%} done, {text}")

    def _draw(self, share: float, text: str) -> None:
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(total=1, bar_format="{percentage:3.0f}%|{bar}| {desc}", leave=False)
        if (text, round(share, 2)) != (self._bar.desc, self._bar.n):
            self._bar.n = round(share, 2)
            self._bar.set_description_str(text)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *raised: object) -> None:
        if self._bar is not None:
            self._bar.close()


class Progress(Display):
    """The progress of so many equal steps, such as replicates. One thread takes them, and another shows them.

    >>> from pipeline.console.interrupts import interruptibly
    >>> with Progress(3) as progress:
    ...     interruptibly(lambda: progress.advance(3), meanwhile=progress.refresh)
    """

    def __init__(self, steps: float, shown: bool = True) -> None:
        super().__init__(shown)
        self._steps = steps
        # The time and the steps done, at the first step and the latest. Compiling comes before the first.
        self._first = self._latest = (0.0, 0.0)

    def advance(self, steps: float) -> None:
        """Count steps as done."""
        self._latest = time.monotonic(), self._latest[1] + steps
        if not self._first[1]:
            self._first = self._latest

    def refresh(self) -> None:
        (began, done_then), (latest, done), left = self._first, self._latest, 0.0
        if done > done_then > 0:
            left = (self._steps - done) * (latest - began) / (done - done_then) - (time.monotonic() - latest)
        self.show(done / (self._steps or 1), left if left > 0 else None)
