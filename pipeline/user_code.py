"""Describes a user's code, so that an edit to it changes its label and never reuses old results.

It reads bytecode, which is what was loaded, and not source, which may have been edited since.
"""

import dis
import os
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

SCALARS = (bool, int, float, complex, str, bytes, type(None), type(...), np.generic)
_LIBRARIES = {"numpy", "numba", "scipy"}


def is_library(value: object) -> bool:
    """Say whether this is a library's module, function or class, which its name identifies."""
    if isinstance(value, np.ufunc):
        return True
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
    return _describe(model, [], set())


def _describe(value: Any, attributes: list[str], seen: set[int]) -> Iterator[str]:
    home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    if isinstance(value, SCALARS):
        yield repr(value)
    elif isinstance(value, np.ndarray):
        yield repr(value.tolist())
    elif is_library(value) or (hasattr(value, "__name__") and str(home).partition(".")[0] == "pipeline"):
        yield value.__name__
    else:
        if isinstance(value, FunctionType):
            yield describe_code(value.__code__)
            attributes = loaded_names(value.__code__, "LOAD_ATTR", "LOAD_METHOD")
        for name, part in _parts(value, attributes).items():
            yield str(name)
            if isinstance(part, SCALARS) or id(part) not in seen:
                yield from _describe(part, attributes, seen | {id(value), id(part)})


def _parts(value: Any, attributes: list[str]) -> dict[Any, Any]:
    if isinstance(value, FunctionType):
        named = {name: value.__globals__.get(name) for name in loaded_names(value.__code__, "LOAD_GLOBAL")}
        closed = [cell.cell_contents for cell in value.__closure__ or ()]
        return named | {"<outside>": (closed, value.__defaults__, value.__kwdefaults__)}
    if isinstance(value, type):
        # Python and `dataclass` write the other special names.
        own = {
            n: part for n, part in vars(value).items() if not n.startswith(("__", "_abc")) or "post_init" in n
        }
        return own | {"<bases>": value.__bases__}
    if isinstance(value, dict):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    # Of a module, what is named; of a property or a decorated function, what it wraps; of SciPy's laws, their
    # parameters.
    names = attributes if isinstance(value, ModuleType) else ("fget", "func", "__wrapped__", "args", "kwds")
    return {name: getattr(value, name) for name in names if hasattr(value, name)}
