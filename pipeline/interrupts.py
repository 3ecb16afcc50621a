"""Makes SIGTERM and a lost terminal end a run as Ctrl-C does, and lets cleaning up finish first."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number


@contextmanager
def _handled_by(handler: Any, replaces: Any) -> Iterator[None]:
    is_main = threading.current_thread() is threading.main_thread()
    numbers = [number for number in _SIGNALS if is_main and signal.getsignal(number) in replaces]
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def _interrupt(number: int, frame: Any) -> None:
    raise Interrupted(number)


def interruptible() -> Any:
    """Within this, the signals raise Interrupted. One that is ignored, as under nohup, stays ignored."""
    return _handled_by(_interrupt, (signal.SIG_DFL, signal.default_int_handler))


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Put off any interruption to the end of this."""
    received: list[int] = []
    with _handled_by(lambda number, frame: received.append(number), (_interrupt,)):
        yield
    if received:
        raise Interrupted(received[0])
