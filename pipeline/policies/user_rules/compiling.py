"""Compiles a user's function, once a process, and puts numba's refusals in a line."""

import re
from functools import cache, partial
from typing import Any

import numba
import numpy as np
from numba import types
from numba.np.unsafe.ndarray import to_fixed_tuple

from pipeline.checks import InputError
from pipeline.policies.user_rules.compiler import jit
from pipeline.policies.user_rules.frozen_code import Copy, FrozenCode


@cache
def _dispatcher(code: FrozenCode, rounds: bool) -> Any:
    return Copy(code.function, partial(jit, rounds=rounds)).function


def compiled(code: FrozenCode, example: tuple[Any, ...], answer: type, rounds: bool = False) -> Any:
    """Return the function, compiled for arguments like these. `answer` is bool, or float for any number."""
    rule, signature = _dispatcher(code, rounds), tuple(map(numba.typeof, example))
    try:
        rule.compile(signature)
    except Exception as error:  # numba's errors have no common base
        raise InputError(
            f"{code.name} does not compile: {_gist(error)} Use numbers, tuples, arrays, math, "
            "NumPy and plain functions of your own."
        ) from None
    found = types.unliteral(rule.overloads[signature].signature.return_type)
    if not isinstance(found, types.Boolean if answer is bool else types.Integer | types.Float):
        wanted = "True or False" if answer is bool else "a number"
        raise InputError(f"{code.name} returns {found}. Return {wanted} on every branch.")
    return rule


def _gist(error: Exception) -> str:
    """Return the cause and the place from one of numba's long messages."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("Failed in")]
    cause = " ".join(lines[:2] if lines and lines[0].endswith(":") else lines[:1]) or type(error).__name__
    place = re.search(r'File "(.+?)", line (\d+)', text)
    return cause.rstrip(".") + (f" ({place[1]}, line {place[2]})." if place else ".")


@cache
def formula_of_settings(code: FrozenCode, setting_types: tuple[type, ...]) -> Any:
    """Return max(scale · function(count, *settings), least), whose array is (scale, least, *settings).

    So one compilation serves every value of the settings.
    """
    example = tuple(kind() for kind in setting_types)
    rule, size = compiled(code, (0, *example), float, rounds=True), 2 + len(example)

    def formula(count: float, numbers: np.ndarray) -> float:
        typed = to_fixed_tuple(numbers, size)
        return np.maximum(typed[0] * rule(int(count), *typed[2:]), typed[1])

    return numba.njit(formula, locals={"typed": numba.typeof((0.0, 0.0, *example))})


@cache
def formula_of_parameters(code: FrozenCode) -> Any:
    """Return function(count, parameters), as a float."""
    rule = compiled(code, (0.0, np.empty(0)), float, rounds=True)
    return numba.njit(lambda count, parameters: np.float64(rule(count, parameters)))
