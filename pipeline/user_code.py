"""Describes a user's code, so that an edit to it changes its label and never reuses old results.

It reads bytecode, which is what was loaded, and not source, which may have been edited since.
"""

import dis
import os
import sys
from collections.abc import Iterator
from functools import cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

SCALARS = (bool, int, float, complex, str, bytes, type(None), type(...), np.generic)
_LIBRARIES = {"numpy", "numba", "scipy"}
_PLAIN = (*SCALARS, np.ndarray, list, tuple)
# What a property or a decorated function wraps, the parameters of a SciPy law, and the knots of a spline.
_CONTENTS = ("fget", "func", "__wrapped__", "keywords", "args", "kwds", "dist", "name", "x", "y", "t", "c")


def is_library(value: object) -> bool:
    """Say whether this is a library's module, function or class, which its name identifies."""
    if isinstance(value, np.ufunc | property):  # from Python 3.13, a property has its function's name
        return isinstance(value, np.ufunc)
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    # The functions of `random` and `numpy.random` are methods of a hidden generator.
    package = (home or type(getattr(value, "__self__", value)).__module__).partition(".")[0]
    # A user's own statistics.py is no part of the standard library.
    file = getattr(sys.modules.get(package), "__file__", os.__file__)
    is_standard = package in sys.stdlib_module_names and file.startswith(os.path.dirname(os.__file__))
    return hasattr(value, "__name__") and (is_standard or package in _LIBRARIES)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def loaded_names(code: CodeType, *loads: str) -> list[str]:
    found = {op.argval for part in _nested(code) for op in dis.get_instructions(part) if op.opname in loads}
    return sorted(found)


def describe_code(constant: Any) -> str:
    if isinstance(constant, frozenset):
        return repr(sorted(map(repr, constant)))
    if not isinstance(constant, CodeType):
        return repr(constant)
    # Constants are named by value, so that a docstring, a comment or a move changes nothing.
    steps = [
        (op.opname, describe_code(constant.co_consts[op.arg]) if op.opcode in dis.hasconst else op.argval)  # type: ignore[index]
        for op in dis.get_instructions(constant)
    ]
    arguments = constant.co_varnames[: constant.co_argcount + constant.co_kwonlyargcount]
    return repr((arguments, steps, constant.co_exceptiontable))


def describe_class(model: type) -> Iterator[str]:
    """Describe a class's methods and attributes, and the user's functions and constants that they name."""
    return _describe(model, [], {})


def _describe(value: Any, attributes: list[str], seen: dict[int, tuple[int, Any]]) -> Iterator[str]:
    """`seen` numbers the objects described so far, and holds them so that no id is reused."""
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    is_ours = str(home).partition(".")[0] == "pipeline"
    if isinstance(value, (*SCALARS, range)):
        yield repr(value)
    elif isinstance(value, set | frozenset):
        yield describe_code(frozenset(value))
    elif is_library(value) or (is_ours and hasattr(value, "__name__")):
        yield value.__name__
    elif is_ours and hasattr(value, "label"):
        yield value.label
    elif hasattr(type(value), "__array__"):
        yield repr(np.asarray(value).tolist())
    elif id(value) in seen:
        yield f"object {seen[id(value)][0]}"
    else:
        # Each function names its own parts of a module, and Python may share equal tuples.
        if not isinstance(value, ModuleType | tuple):
            seen[id(value)] = len(seen), value
        if isinstance(value, FunctionType):
            yield describe_code(value.__code__)
            attributes = loaded_names(value.__code__, "LOAD_ATTR", "LOAD_METHOD")
        for name, part in _parts(value, attributes).items():
            yield str(name)
            # Packages can hold one another, so a name is followed once.
            rest = [other for other in attributes if other != name or not isinstance(value, ModuleType)]
            yield from _describe(part, rest, seen)


def _parts(value: Any, attributes: list[str]) -> dict[Any, Any]:
    if isinstance(value, FunctionType):
        named = {name: value.__globals__.get(name) for name in loaded_names(value.__code__, "LOAD_GLOBAL")}
        closed = [cell.cell_contents for cell in value.__closure__ or ()]
        return named | {"<outside>": (closed, value.__defaults__, value.__kwdefaults__)}
    if isinstance(value, type):
        return _written_parts(value) | {"<bases>": value.__bases__}
    if isinstance(value, dict):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, ModuleType):
        return {name: getattr(value, name) for name in attributes if hasattr(value, name)}
    parts = {name: getattr(value, name) for name in _CONTENTS if hasattr(value, name)}
    if is_library(type(value)):
        return parts
    return parts | _settings(value) | {"<class>": type(value)}


def _written_parts(cls: type) -> dict[str, Any]:
    """Return a class's own attributes, but for the special ones that Python and `dataclass` write."""
    has_generated_init = getattr(vars(cls).get("__dataclass_params__"), "init", False)
    special = ("__post_init__", "__call__", *(() if has_generated_init else ("__init__",)))
    return {n: part for n, part in vars(cls).items() if not n.startswith(("__", "_abc")) or n in special}


def _settings(instance: object) -> dict[str, Any]:
    """Return an object's plain public attributes. A cached property fills later, and so is left out."""
    cached = {n for n in dir(type(instance)) if isinstance(getattr(type(instance), n, None), cached_property)}
    return {
        name: part
        for name, part in getattr(instance, "__dict__", {}).items()
        if isinstance(part, _PLAIN) and name[0] != "_" and name not in cached
    }
