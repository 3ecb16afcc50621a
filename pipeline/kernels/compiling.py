"""What happens around numba's compiler: the cache is consulted, the pause is explained and is not timed."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

from pipeline.console.progress import cache_is_cold, warming_up
from pipeline.console.terminal import remark
from pipeline.kernels.cache import KernelCache, source_of


def cached(function: Callable[..., Any], **options: Any) -> Any:
    """Return `numba.njit`'s function, which only one of the processes that share a cache compiles."""
    dispatcher = numba.njit(**options)(function)
    if numba.config.DISABLE_JIT:
        return dispatcher
    cache = dispatcher._cache = KernelCache(function, options, dispatcher.targetctx.codegen())
    load_or_compile = dispatcher.compile

    def in_turn(signature: Any) -> Any:
        with global_compiler_lock, cache.turn(signature):
            return load_or_compile(signature)

    dispatcher.compile = in_turn
    return dispatcher


def uncached(function: Callable[..., Any], **options: Any) -> Any:
    """Return `numba.njit`'s function, for use inside a cached one."""
    if (file := Path(function.__code__.co_filename)).is_file():
        source_of(file)
    return numba.njit(**options)(function)


class _Pause(event.Listener, threading.local):
    """Keeps compiling, and loading from the cache, out of the measured pace."""

    def __init__(self) -> None:
        self._nested: list[ExitStack] = []

    def on_start(self, started: event.Event) -> None:
        self._nested.append(ExitStack())
        self._nested[-1].enter_context(warming_up())

    def on_end(self, ended: event.Event) -> None:
        if self._nested:
            self._nested.pop().close()


class _Notice(event.Listener):
    """Explains the pause of a first run, once."""

    given = False

    def on_start(self, started: event.Event) -> None:
        dispatcher = started.data["dispatcher"]
        if isinstance(dispatcher._cache, KernelCache):
            cache_is_cold.set()
        if not self.given and str(dispatcher.py_func.__module__).startswith("pipeline."):
            self.given = True
            remark("Compiling kernels. The built-in ones are kept for later runs.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compiler_lock", _Pause())
event.register("numba:compile", _Notice())
