"""Lets Ctrl-C, SIGTERM and a lost terminal stop any work at once, and lets cleaning up finish first.

Python handles a signal only in the main thread, and only between its own instructions: never inside a kernel.
So whatever computes does so in another thread, while the main thread waits. On a signal the main thread goes
on without it. The abandoned thread ends when it is next in Python, or with the process.
"""

import contextvars
import ctypes
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import AbstractContextManager, contextmanager
from typing import Any, TypeVar

Value = TypeVar("Value")

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_SECONDS_BETWEEN_LOOKS = 0.1
_SECONDS_TO_UNWIND = 0.3


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, or a signal that means the same."""

    def __init__(self, number: int = signal.SIGINT) -> None:
        super().__init__()
        self.number = number


class Computation(Future[Value]):
    """A call that runs in a thread of its own, which the process does not wait for."""

    def __init__(self, call: Callable[[], Value]) -> None:
        super().__init__()
        self._thread = threading.Thread(target=contextvars.copy_context().run, args=(self._run, call))
        self._thread.daemon = True
        self._ending = threading.Lock()

    def start(self) -> None:
        self._thread.start()

    def _run(self, call: Callable[[], Value]) -> None:
        try:
            value = call()
            with self._ending:
                self.set_result(value)
        except BaseException as error:
            if not self.done():
                self.set_exception(error)

    def abandon(self) -> None:
        """Raise Interrupted in the call, and give it a moment to clean up."""
        with self._ending:
            if self.done() or self._thread.ident is None:
                return
            thread = ctypes.c_ulong(self._thread.ident)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(Interrupted))
        wait([self], _SECONDS_TO_UNWIND)


def interruptibly(call: Callable[[], Value], meanwhile: Callable[[], object] = lambda: None) -> Value:
    """Return `call()`, or raise as soon as a signal's handler does, even from inside a kernel.

    `meanwhile` is called ten times a second, to show progress. Compiled code must release the GIL.

    >>> interruptibly(lambda: 6 * 7)
    42
    """
    computation = Computation(call)
    try:
        computation.start()
        while not wait([computation], _SECONDS_BETWEEN_LOOKS).done:
            meanwhile()
    finally:
        computation.abandon()
    return computation.result()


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


def signals_interrupt() -> AbstractContextManager[None]:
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


def exit_status(interruption: KeyboardInterrupt) -> int:
    """Return 128 plus the signal's number, as a shell would."""
    return 128 + getattr(interruption, "number", signal.SIGINT)
