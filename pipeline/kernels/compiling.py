"""What happens around numba's compiler: the cache is consulted, and the pause is explained."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.compiler_lock import global_compiler_lock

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


class _Notice(event.Listener):
    """Explains the pause of a first run, once."""

    given = False

    def on_start(self, started: event.Event) -> None:
        dispatcher = started.data["dispatcher"]
        if not self.given and str(dispatcher.py_func.__module__).startswith("pipeline."):
            self.given = True
            remark("Compiling kernels. The built-in ones are kept for later runs.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _Notice())
