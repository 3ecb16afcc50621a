"""Compiles a user's function, once a process, and checks a boundary or schedule against plain Python."""

import contextlib
import math
import re
import time
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numba
import numpy as np

from pipeline.checks import MAX_HORIZON, InputError
from pipeline.console.interrupts import interruptibly
from pipeline.policies.step_function import StepFunction, address_of
from pipeline.policies.user_rules.checked_arithmetic import CheckedIntegers, FloatProducts
from pipeline.policies.user_rules.frozen_code import Copy

if TYPE_CHECKING:
    from pipeline.policies.user_rules.user_function import UserFunction

_FAR_COUNTS = np.floor(np.geomspace(2**14, MAX_HORIZON - 1, 2048))
# Where a rule is checked for a fall: every early count, and pairs of neighbours from there on.
_PROBED_COUNTS = np.union1d(np.arange(1.0, 2**14), [_FAR_COUNTS, _FAR_COUNTS + 1])
# The far ones are read a stretch at a time, to catch a rule that loops up to its count before that is 1e15.
_STRETCHES = np.split(_PROBED_COUNTS, np.arange(2**14, len(_PROBED_COUNTS), 256))
_MOST_SECONDS_A_COUNT = 1e-3
_COMPARED_COUNTS = 40
_ROUNDING = 1e-12
_CASTS = {bool: "bool", int: "int", float: "float"}

# These are never emptied, as a StepFunction holds only the address of its code.
_functions: dict[tuple[str, type], Any] = {}
_formulas: dict[tuple[str, tuple[str, ...]], tuple[Any, int]] = {}


def compiled(function: "UserFunction", arithmetic: type = CheckedIntegers) -> tuple[Any, str]:
    """Return the compiled function, and the name of its answer's type."""
    key = (function.code, arithmetic)
    if key not in _functions:
        _functions[key] = Copy(
            function.frozen, numba.njit(boundscheck=True, nogil=True, pipeline_class=arithmetic)
        ).function
    rule = _functions[key]
    signature = tuple(map(numba.typeof, (*[0] * len(function.counts), *function.arguments(1))))
    try:
        rule.compile(signature)
    except Exception as error:  # numba's errors have no common base
        raise InputError(
            f"{function.name} does not compile: {_gist(error)} Use numbers, tuples, arrays, math, "
            "NumPy and plain functions of your own."
        ) from None
    return rule, str(numba.types.unliteral(rule.overloads[signature].signature.return_type))


def _gist(error: Exception) -> str:
    """Return the cause and the place from one of numba's long messages."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("Failed in")]
    cause = " ".join(lines[:2] if lines and lines[0].endswith(":") else lines[:1]) or type(error).__name__
    place = re.search(r'File "(.+?)", line (\d+)', text)
    return cause.rstrip(".") + (f" ({place[1]}, line {place[2]})." if place else ".")


def _numeric(function: "UserFunction") -> Any:
    """Compile with products as floats, since failures**2 passes 2**63, unless the code needs integers."""
    found = None
    with contextlib.suppress(InputError):
        found = compiled(function, FloatProducts)
    rule, answer = found or compiled(function)
    if not re.fullmatch(r"u?int\d+|float\d+", answer):
        raise InputError(f"{function.name} returns {answer}. Return a number on every branch.")
    return rule


def _formula_address(function: "UserFunction") -> int:
    """Wrap the function to read its settings from an array, so that one compilation serves every value."""
    casts = tuple(_CASTS[type(value)] for value in function.arguments(1))
    if (function.code, casts) not in _formulas:
        settings = "".join(f", {cast}(numbers[{place}])" for place, cast in enumerate(casts, 2))
        source = f"lambda count, numbers: maximum(numbers[0] * rule(int(count){settings}), numbers[1])"
        formula = numba.njit(eval(source, {"rule": _numeric(function), "maximum": np.maximum}))
        _formulas[function.code, casts] = formula, address_of(formula)
    return _formulas[function.code, casts][1]


@lru_cache(maxsize=1024)
def step_function(
    function: "UserFunction", horizon: int, scale: float, least: float, before: int
) -> StepFunction:
    if function.is_random:
        raise InputError(
            f"{function.name} draws random numbers, and must give one answer for each count. "
            "Use Custom, or a StationaryRun, for a random rule."
        )
    steps = StepFunction(
        _formula_address(function), np.array([scale, least, *function.arguments(horizon, before)], float)
    )
    values = interruptibly(lambda: _probed(function, horizon, before, steps))
    for count, value in enumerate(values[:_COMPARED_COUNTS].tolist(), 1):
        if value > MAX_HORIZON:  # from here on, Python's integers could be too long to compute
            break
        plain = max(scale * float(function.in_python((count,), horizon, before)), least)
        if not math.isnan(plain) and not value - 1 - _ROUNDING * value <= plain <= value + _ROUNDING * value:
            raise InputError(
                f"{function.call_text((count,), horizon, before)} answers differently once compiled. "
                "Write its large or negative powers with floats: 2.0**n."
            )
    _refuse_faults(function, horizon, before, values)
    return steps


def _probed(function: "UserFunction", horizon: int, before: int, steps: StepFunction) -> np.ndarray:
    """Return the values at `_PROBED_COUNTS`, or refuse a rule that is too slow to reach their end."""
    values = []
    for counts in _STRETCHES:
        began = time.thread_time()
        values.append(steps.unchecked_at(counts))
        if time.thread_time() - began > _MOST_SECONDS_A_COUNT * len(counts):
            raise InputError(
                f"{function.call_text((int(counts[-1]),), horizon, before)} takes over "
                f"{1000 * _MOST_SECONDS_A_COUNT:g} ms, and it must answer quickly from 1 to 1e15. "
                "Write a loop over the count as a formula."
            )
    return np.concatenate(values)


def _refuse_faults(function: "UserFunction", horizon: int, before: int, values: np.ndarray) -> None:
    def call(place: int) -> str:
        return function.call_text((int(_PROBED_COUNTS[place]),), horizon, before)

    if np.isnan(values).any():
        raise InputError(
            f"{call(int(np.isnan(values).argmax()))} raises an error, passes 2**63 as an integer, or is NaN. "
            "Make it answer from 1 to 1e15, with floats or math.inf if need be."
        )
    if (falls := values[1:] < values[:-1] * (1 - _ROUNDING)).any():
        place = int(falls.argmax())
        raise InputError(
            f"{call(place)} asks for {values[place]:,.0f}, and {call(place + 1)} for only "
            f"{values[place + 1]:,.0f}. It must never fall. Use Custom for such a rule."
        )
