"""Copies a user's function with all that it uses.

The copy is what is digested and what runs, so a later edit to a constant cannot slip under the old label.
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, field
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from pipeline.checks import InputError
from pipeline.user_code import SCALARS, digest, is_library, loaded_names, outer_values

# No module has this name, so cloudpickle sends the copies by value. It is numba's name for a missing module,
# and under any other a function that calls itself does not link.
_NO_MODULE = "<dynamic>"

Convert = Callable[[FunctionType], Any]


@dataclass(frozen=True)
class FrozenCode:
    """A copy of a user's function, which is known by its digest."""

    function: FunctionType = field(compare=False)
    name: str
    digest: str
    is_random: bool

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "FrozenCode":
        copy = Copy(function, keeps_lists=True)
        return cls(
            copy.function, function.__name__.strip("<>"), digest(Copy(function).function), copy.is_random
        )

    def in_python(self, arguments: tuple[Any, ...], call_text: Callable[[], str]) -> Any:
        """Return plain Python's answer."""
        try:
            answer = self.function(*arguments)
        except Exception as error:  # the user's code can raise anything
            raise InputError(
                f"{call_text()} raises {type(error).__name__}: {error}. Make it answer there too."
            ) from None
        if isinstance(answer, complex):
            raise InputError(f"{call_text()} is a complex number. Raise no negative number to a fraction.")
        return answer

    def refuse_randomness(self) -> None:
        if self.is_random:
            raise InputError(
                f"{self.name} draws random numbers, and must give one answer for each count. "
                "Use Custom, or a StationaryRun, for a random rule."
            )


class Copy:
    """A self-contained copy of `function`, with `convert` applied to it and to each helper.

    Lists become arrays, which numba needs. Python keeps them, to catch a rule that tells the two apart.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        convert: Convert = lambda function: function,
        keeps_lists: bool = False,
    ) -> None:
        self._convert, self._keeps_lists = convert, keeps_lists
        self._copies: dict[FunctionType, Any] = {}
        self._modules: list[ModuleType] = []
        self.is_random = False
        self.function = self._value(function, "The rule", [])

    def _value(self, value: Any, name: str, attributes: list[str]) -> Any:
        value = getattr(value, "py_func", value)
        if is_library(value):
            home = (
                f"{getattr(value, '__module__', '')}.{value.__name__} {type(getattr(value, '__self__', 0))}"
            )
            self.is_random |= "random" in home or "random" in attributes
            return value
        if isinstance(value, FunctionType):
            return self._function(value)
        if isinstance(value, ModuleType):
            return self._module(value, name, attributes)
        if isinstance(value, tuple):
            return getattr(value, "_make", tuple)([self._value(item, name, attributes) for item in value])
        if isinstance(value, list | np.ndarray):
            array = _array(value, name)
            return deepcopy(value) if self._keeps_lists and isinstance(value, list) else array
        if isinstance(value, SCALARS):
            return value
        raise InputError(
            f"The rule uses {name}, a {type(value).__name__}, which cannot be compiled. "
            "Use numbers, tuples, lists or arrays of numbers, and plain functions."
        )

    def _module(self, module: ModuleType, name: str, attributes: list[str]) -> ModuleType:
        copy = ModuleType(_NO_MODULE)
        if module not in self._modules:  # packages can hold one another
            self._modules.append(module)
            for attribute in (attribute for attribute in attributes if attribute in vars(module)):
                setattr(
                    copy, attribute, self._value(vars(module)[attribute], f"{name}.{attribute}", attributes)
                )
            self._modules.pop()
        return copy

    def _function(self, function: FunctionType) -> Any:
        if function in self._copies:
            return self._copies[function]
        code, outer_modules, self._modules = function.__code__, self._modules, []
        cells = tuple(CellType() for _ in code.co_freevars)
        copy = FunctionType(code, {"__name__": _NO_MODULE}, function.__name__, None, cells)
        self._copies[function] = None
        attributes = loaded_names(code, "LOAD_ATTR", "LOAD_METHOD")
        copy.__defaults__ = self._value(function.__defaults__, "a default", attributes)
        keywords = (function.__kwdefaults__ or {}).items()
        copy.__kwdefaults__ = {name: self._value(value, name, attributes) for name, value in keywords}
        self._copies[function] = converted = self._convert(copy)
        read, enclosed = outer_values(function)
        copy.__globals__.update({name: self._value(value, name, attributes) for name, value in read.items()})
        for cell, (name, value) in zip(cells, enclosed.items(), strict=True):
            cell.cell_contents = self._value(value, name, attributes)
        self._modules = outer_modules
        return converted


def _array(value: Any, name: str) -> np.ndarray:
    try:
        array = np.array(value, order="C")
    except ValueError:
        array = np.empty(0, object)
    if array.dtype.kind not in "biuf":
        raise InputError(f"The rule uses {name}, which is no regular table of numbers. Use a tuple.")
    return array
