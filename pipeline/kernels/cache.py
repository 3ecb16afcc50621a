"""Keeps compiled kernels on disk. It is only a cache: whatever is wrong with it, the kernel is compiled.

An entry is one file, named after all that its machine code depends on: the source of the kernel's module and
of every project module that it imports, the argument types, the CPU and the libraries' versions. numba's own
cache misses a change to a callee in another file, and keeps an index that two kinds of CPU can corrupt.
"""

import ast
import contextlib
import fcntl
import hashlib
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, serialize, sigutils

_ROOT = Path(__file__).parents[2]
_DECORATORS = Path(__file__).with_name("jit.py")
_VERSIONS = (sys.version_info[:2], numba.__version__, llvmlite.__version__, np.__version__)
# A process that holds an entry for longer is taken to be stuck.
_LONGEST_WAIT_SECONDS = 60
_SECONDS_BETWEEN_TRIES = 0.05


@cache
def source_of(file: Path) -> bytes:
    """Return a file as it was when first asked for: that is what this process runs, whatever is edited."""
    return file.read_bytes()


@cache
def _imported_files(file: Path) -> list[Path]:
    """Return the project files from which `file` takes names at its top level."""
    if file == _DECORATORS:  # what they import has no bearing on the machine code
        return []
    found = []
    for statement in ast.parse(source_of(file)).body:
        if isinstance(statement, ast.ImportFrom) and str(statement.module).startswith("pipeline"):
            stem = _ROOT.joinpath(*str(statement.module).split("."))
            for alias in statement.names:
                homes = (stem.with_suffix(".py"), stem / f"{alias.name}.py", stem / "__init__.py")
                found += [home for home in homes if home.is_file()][:1]
    return found


@cache
def _digest_with_imports(file: Path) -> str:
    files = [file]
    for known in files:
        files += [found for found in dict.fromkeys(_imported_files(known)) if found not in files]
    return hashlib.sha256(b"".join(map(source_of, files))).hexdigest()


def _spelled(kind: Any) -> Any:
    """Describe a numba type, with the fields of its named tuples, which its name leaves out."""
    members = kind.types if isinstance(kind, numba.types.BaseTuple) else ()
    fields = kind.fields if isinstance(kind, numba.types.BaseNamedTuple) else ()
    return str(kind), fields, [_spelled(member) for member in members]


def _folder() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("longrun-bandits"))


class KernelCache(caching.NullCache):
    """One kernel's entries, in the form that numba's dispatcher asks of a cache."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any], codegen: Any) -> None:
        code = function.__code__
        self._name, self._codegen = function.__name__, codegen
        self._closure = [cell.cell_contents for cell in function.__closure__ or ()]
        settings = sorted((name, sorted(v) if isinstance(v, set) else v) for name, v in options.items())
        source = _digest_with_imports(Path(code.co_filename))
        self._identity = (function.__module__, code.co_qualname, code.co_firstlineno, source, settings)

    def _entry(self, signature: Any) -> Path:
        types = [_spelled(kind) for kind in sigutils.normalize_signature(signature)[0]]
        machine = (self._codegen.magic_tuple(), numba.config.BOUNDSCHECK, _VERSIONS)
        key = repr((self._identity, types, machine)).encode() + serialize.dumps(self._closure)
        return _folder() / f"{self._name}-{hashlib.sha256(key).hexdigest()[:24]}.kernel"

    def _read(self, signature: Any) -> bytes | None:
        with contextlib.suppress(OSError):
            stored = self._entry(signature).read_bytes()
            if stored[:32] == hashlib.sha256(stored[32:]).digest():
                return stored[32:]
        return None

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        if content := self._read(signature):
            with contextlib.suppress(Exception):
                return compiler.CompileResult._rebuild(context, *pickle.loads(content))
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses, which hold only in this process
            return
        entry, content = self._entry(signature), serialize.dumps(compiled._reduce())
        with contextlib.suppress(OSError), tempfile.TemporaryDirectory(dir=entry.parent) as drafts:
            (draft := Path(drafts, entry.name)).write_bytes(hashlib.sha256(content).digest() + content)
            draft.replace(entry)

    @contextlib.contextmanager
    def turn(self, signature: Any) -> Iterator[None]:
        """Wait while another process compiles this entry. If none does, keep the others waiting."""
        with contextlib.ExitStack() as held:
            if not self._read(signature):
                with contextlib.suppress(OSError):
                    _folder().mkdir(parents=True, exist_ok=True)
                    path = self._entry(signature).with_suffix(".lock")
                    lock = held.enter_context(path.open("a+b"))
                    if _locks(lock, fcntl.LOCK_EX):
                        held.callback(_remove, path)
                    else:
                        _wait_for(lock)
            yield


def _locks(file: BinaryIO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _wait_for(lock: BinaryIO) -> None:
    deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
    while not _locks(lock, fcntl.LOCK_SH) and time.monotonic() < deadline:
        time.sleep(_SECONDS_BETWEEN_TRIES)


def _remove(path: Path) -> None:
    with contextlib.suppress(OSError):
        path.unlink()
