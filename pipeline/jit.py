"""Decorators for numba kernels, with a disk cache that cannot go stale.

numba's own cache notices a change to a function's file, but not to the files of its callees. So each
module's cache folder is named after its source and that of every project module that it imports.
"""

import ast
import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parent.parent


@cache
def _imported_files(file: Path) -> list[Path]:
    """Return the project files that `file` imports from at its top level, or imports as modules."""
    stems = []
    for statement in ast.parse(file.read_bytes()).body:
        if isinstance(statement, ast.ImportFrom) and str(statement.module).startswith("pipeline"):
            stem = _ROOT.joinpath(*str(statement.module).split("."))
            stems += [stem, stem / "__init__", *(stem / alias.name for alias in statement.names)]
    return [stem.with_suffix(".py") for stem in stems if stem.with_suffix(".py").is_file()]


@cache
def _cache_root() -> Path:
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("longrun-bandits"))
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:  # compute nodes often mount home read-only
        return Path(tempfile.mkdtemp(prefix="longrun-bandits-"))
    return root


@cache
def _cache_folder(file: Path) -> str:
    sources = [file]
    for source in sources:
        sources += [found for found in dict.fromkeys(_imported_files(source)) if found not in sources]
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources))
    return str(_cache_root() / digest.hexdigest()[:16])


class _CompileNotice(event.Listener):
    """Explains the pause of a first run, once."""

    def __init__(self) -> None:
        self.given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("pipeline."):
            self.given = True
            print(
                "Compiling kernels. The built-in ones are kept for later runs.", file=sys.stderr, flush=True
            )

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def kernel(function: Function, **options: Any) -> Function:
    """Compile an entry point: cached on disk, free of the GIL, and dividing by zero as IEEE does."""
    others = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = _cache_folder(Path(function.__code__.co_filename))
    try:
        return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function))
    finally:
        numba.config.CACHE_DIR = others


def helper(function: Function, **options: Any) -> Function:
    """Compile a function that only kernels call, and that neither allocates nor returns an array.

    It counts no references, so handing it a tuple of arrays costs nothing.
    """
    lean = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(Function, numba.njit(error_model="numpy", **lean, **options)(function))


def macro(function: Function) -> Function:
    """Paste a function into its caller, where it may allocate or return arrays if the caller may.

    That also shortens a first run, as numba optimises a function again for each level of calls above it.
    """
    return cast(Function, numba.njit(inline="always")(function))


def inline(function: Function) -> Function:
    """Compile a `helper` that is always inlined: a few lines in a hot loop."""
    return helper(function, forceinline=True)
