"""Digests a user's code and all that it reads, so that an edit changes its label and reuses no old result.

It reads bytecode, which is what was loaded, and not source, which may have been edited since. An object is
read as pickle would read it, and one that pickle cannot read is refused.
"""

import dis
import hashlib
import os
import random
import sys
from collections.abc import Iterator
from functools import cache, cached_property
from importlib import import_module, metadata
from importlib.util import find_spec
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from pipeline.checks import InputError

SCALARS = (bool, int, float, complex, str, bytes, type(None), type(...), np.generic)
_LIBRARIES = {"numpy", "numba", "scipy", "pandas", "xarray", "mpmath", "sympy", "omegaconf"}
# A generator's state moves with every draw, and every SciPy law holds one.
_GENERATORS = (random.Random, np.random.RandomState, np.random.Generator)
_DATACLASS_WRITES = ("__repr__", "__eq__", "__hash__", "__setattr__", "__delattr__", "__replace__")


def _package(value: object) -> str:
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return str(home or type(getattr(value, "__self__", value)).__module__).partition(".")[0]


def _is_known_by_name(value: object) -> bool:
    """Say whether its module has it under its name. A wrapper has a name, but contents too."""
    if isinstance(value, np.ufunc | ModuleType | type) or isinstance(
        getattr(value, "__self__", 0), _GENERATORS
    ):
        return True
    home = sys.modules.get(str(getattr(value, "__module__", "")))
    return callable(value) and getattr(home, str(getattr(value, "__name__", "")), None) is value


def is_library(value: object) -> bool:
    """Say whether this is a library's module, function or class, which its name identifies."""
    package = "numpy" if isinstance(value, np.ufunc) else _package(value) if _is_known_by_name(value) else ""
    # A user's own statistics.py is no part of the standard library.
    file = getattr(sys.modules.get(package), "__file__", os.__file__)
    is_standard = package in sys.stdlib_module_names and file.startswith(os.path.dirname(os.__file__))
    return is_standard or package in _LIBRARIES


@cache
def _release(package: str) -> str:
    """Name the release of a package that came from an index, whose code the user does not edit; else ""."""
    if "site-packages" not in str(getattr(sys.modules.get(package), "__file__", "")):
        return ""
    found = [metadata.distribution(name) for name in _distributions().get(package, ())]
    is_from_a_folder = any(release.read_text("direct_url.json") for release in found)
    return "" if is_from_a_folder else " ".join(release.version for release in found)


_distributions = cache(metadata.packages_distributions)


def instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Return a function's instructions, and those of the functions inside it."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from instructions(constant)


def loaded_names(code: CodeType, *loads: str) -> list[str]:
    """Return the names, or the strings, that these instructions take."""
    found = (op.argval for op in instructions(code) if op.opname in loads)
    return sorted({name for name in found if isinstance(name, str)})


def outer_values(function: FunctionType) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return, by name, the globals that a function reads, and the variables of the functions around it."""
    code, scope = function.__code__, function.__globals__
    enclosed = (cell.cell_contents for cell in function.__closure__ or ())
    read = {name: scope[name] for name in loaded_names(code, "LOAD_GLOBAL") if name in scope}
    return read, dict(zip(code.co_freevars, enclosed, strict=True))


def _describe_code(constant: Any) -> str:
    if isinstance(constant, frozenset):
        return repr(sorted(map(repr, constant)))
    if not isinstance(constant, CodeType):
        return repr(constant)
    # Constants are named by value, so that a docstring, a comment or a move changes nothing.
    steps = [
        (op.opname, _describe_code(constant.co_consts[op.arg]) if op.opcode in dis.hasconst else op.argval)  # type: ignore[index]
        for op in dis.get_instructions(constant)
    ]
    arguments = constant.co_varnames[: constant.co_argcount + constant.co_kwonlyargcount]
    return repr((arguments, steps, constant.co_exceptiontable))


def digest(value: object) -> str:
    """Return a short digest of a class, a function or any other value, with everything that it reads."""
    walk = _Walk()
    walk.add(value, getattr(value, "__name__", type(value).__name__))
    walk.add_modules()
    return walk.hash.hexdigest()[:12]


class _Walk:
    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        # Numbers the objects met so far, and holds them so that no id is reused.
        self._seen: dict[int, tuple[int, Any]] = {}
        self._modules: list[ModuleType] = []
        self._attributes: set[str] = set()

    def _write(self, text: str) -> None:
        self.hash.update(f"{len(text)} {text}".encode(errors="backslashreplace"))

    def add(self, value: Any, name: str) -> None:
        """Add a value, which an error would call `name`."""
        if (text := _in_words(value)) is not None:
            self._write(text)
        elif id(value) in self._seen:
            self._write(f"object {self._seen[id(value)][0]}")
        else:
            if type(value) is not tuple:  # Python may share equal tuples
                self._seen[id(value)] = len(self._seen), value
            parts = self._parts(value, name)
            self._write(f"{len(parts)} parts")
            for label, part in parts:
                self._write(label)
                self.add(part, label if label.isidentifier() else name)

    def add_modules(self) -> None:
        """Add what the code names of the user's modules. A module can be handed on, so any name counts."""
        added: set[tuple[int, str]] = set()
        while new := [
            (place, name)
            for place, module in enumerate(self._modules)
            for name in sorted(self._attributes & vars(module).keys())
            if (place, name) not in added and not name.startswith("__")
        ]:
            for place, name in new:
                added.add((place, name))
                self._write(f"{place} {name}")
                self.add(vars(self._modules[place])[name], name)

    def _parts(self, value: Any, name: str) -> list[tuple[str, Any]]:
        if isinstance(value, ModuleType):
            self._modules.append(value)
            return []
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, type):
            return [*_written_parts(value), ("<bases>", value.__bases__)]
        if type(value) in (list, tuple):
            return [("<item>", item) for item in value]
        if type(value) in (dict, MappingProxyType):
            return [part for key, item in value.items() for part in (("<key>", key), (_hint(key), item))]
        if type(value) in (set, frozenset):
            return [("<member>", member) for member in sorted(map(digest, value))]
        if isinstance(value, MethodType):
            return [("<method>", value.__func__), ("<of>", value.__self__)]
        if isinstance(value, property):
            return [("<getter>", value.fget)]
        if isinstance(value, cached_property):
            return [("<getter>", value.func)]
        if is_library(type(value)) and hasattr(type(value), "__get__") and hasattr(value, "__wrapped__"):
            return [("<wrapped>", value.__wrapped__)]  # a static method, a cache, or a numba function
        return _pickled_parts(value, name)

    def _function_parts(self, function: FunctionType) -> list[tuple[str, Any]]:
        code, scope = function.__code__, function.__globals__
        self._write(_describe_code(code))
        self._attributes.update(loaded_names(code, "LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM", "LOAD_CONST"))
        if dynamic := {"globals", "eval", "exec"} & set(loaded_names(code, "LOAD_GLOBAL")) - scope.keys():
            raise _refusal(f"{min(dynamic)}()", f"in {function.__name__}")
        imported = [import_module(name) for name in loaded_names(code, "IMPORT_NAME") if _is_importable(name)]
        read, enclosed = outer_values(function)
        others = (function.__defaults__, function.__kwdefaults__ or {}, vars(function), imported)
        return [*read.items(), *enclosed.items(), ("<others>", others)]


def _is_importable(module: str) -> bool:
    return bool(module) and find_spec(module.partition(".")[0]) is not None


def _hint(key: object) -> str:
    return key if isinstance(key, str) else "<value>"


def _in_words(value: Any) -> str | None:
    """Return the text that identifies a value with no parts to look into, or else None."""
    if type(value) in (*SCALARS, range) or isinstance(value, np.generic):
        return repr(value)
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    if isinstance(value, _GENERATORS):
        return type(value).__name__
    is_ours = isinstance(value, ModuleType | FunctionType | type) and _package(value) == "pipeline"
    if is_ours or is_library(value):
        return f"{_package(value)} {getattr(value, '__qualname__', value.__name__)}"
    if _is_known_by_name(value) and (release := _release(_package(value))):
        return f"{_package(value)} {release} {getattr(value, '__qualname__', value.__name__)}"
    return value.label if _package(type(value)) == "pipeline" and hasattr(value, "label") else None


def _written_parts(cls: type) -> list[tuple[str, Any]]:
    """Return a class's own attributes, but for those that Python and `dataclass` write."""
    options = vars(cls).get("__dataclass_params__")
    generated = (*_DATACLASS_WRITES, "__init__" * options.init) if options else ()
    return [
        (name, part)
        for name, part in vars(cls).items()
        if (isinstance(part, FunctionType) and name not in generated and not name.startswith("__annotate"))
        or not (name.startswith(("__", "_abc")) or _is_slot(part))
    ]


def _is_slot(part: object) -> bool:
    return type(part).__name__ in ("member_descriptor", "_tuplegetter")


def _pickled_parts(value: Any, name: str) -> list[tuple[str, Any]]:
    try:
        recipe = value.__reduce_ex__(4)
    except Exception:  # each type refuses in its own way
        raise _refusal(name, f"a {type(value).__name__}") from None
    if isinstance(recipe, str):  # a global's name, which says nothing of what it holds
        return [("<class>", type(value)), ("<name>", recipe), ("<state>", getattr(value, "__dict__", None))]
    maker, arguments, state, items, entries = (*recipe, None, None, None)[:5]
    if isinstance(state, dict):  # a cached property fills later
        state = {
            n: v for n, v in state.items() if not isinstance(getattr(type(value), str(n), 0), cached_property)
        }
    parts = (type(value), maker, arguments, state or None if isinstance(state, dict) else state)
    return [("<object>", parts), ("<items>", list(items or ())), ("<entries>", list(entries or ()))]


def _refusal(name: str, what: str) -> InputError:
    return InputError(
        f"Your code uses {name}, {what}, whose contents cannot go into a label, so an edit could reuse old "
        "results. Pass the values that it needs as fields or settings."
    )
