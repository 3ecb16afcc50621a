"""Decorators for numba kernels. Every kernel's cache entry depends on this file, so it holds nothing else."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from pipeline.kernels.compiling import cached, uncached

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function, **options: Any) -> Function:
    """Compile an entry point: cached on disk, free of the GIL, and dividing by zero as IEEE does."""
    return cast(Function, cached(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options))


def helper(function: Function, **options: Any) -> Function:
    """Compile a function that only kernels call, and that neither allocates nor returns an array.

    It counts no references, so handing it a tuple of arrays costs nothing.
    """
    lean = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, uncached(function, error_model="numpy", **lean, **options))


def macro(function: Function) -> Function:
    """Paste a function into its caller, where it may allocate or return arrays if the caller may.

    That also shortens a first run, as numba optimises a function again for each level of calls above it.
    """
    return cast(Function, uncached(function, inline="always"))


def inline(function: Function) -> Function:
    """Compile a `helper` that is always inlined: a few lines in a hot loop."""
    return helper(function, forceinline=True)
