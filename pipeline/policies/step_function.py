"""A boundary or a schedule as one kind of value: a compiled function of a count, which never falls.

Kernels call it through its address, so one cached kernel serves every rule, built-in or the user's.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.typing import ArrayLike, NDArray

from pipeline.checks import MAX_HORIZON, InputError
from pipeline.kernels.jit import helper, inline, kernel

Floats = NDArray[np.float64]
# Maps a count and the parameters to a real number, which is then rounded up.
Formula = Callable[[float, Floats], float]

_ARGUMENTS = (types.float64, types.float64[::1])
_ROUNDING = 1e-12
_LAST_COUNT = float(MAX_HORIZON)


class StepFunction(NamedTuple):
    """Maps the counts 1 to 1e15 to whole numbers from 0 up, or to infinity. It is valid in one process."""

    address: int
    parameters: Floats

    def at(self, counts: ArrayLike) -> Floats:
        """Return the values at these counts."""
        return self._mapped(_fill_values, counts)

    def first_above(self, levels: ArrayLike) -> Floats:
        """Return the least count whose value exceeds each level, or infinity if none does."""
        return self._mapped(_fill_first_above, levels)

    def unchecked_at(self, counts: Floats) -> Floats:
        """Return the values at these counts, with NaN where the rule raises."""
        values = np.array(counts, float)
        _fill_values(self, values)
        return values

    def _mapped(self, fill: Callable[["StepFunction", Floats], None], arguments: ArrayLike) -> Floats:
        values = np.array(arguments, float, order="C")
        fill(self, values.reshape(-1))
        if np.isnan(values).any():
            raise InputError("The rule raises or gives NaN at some count. Make it answer from 1 to 1e15.")
        return values


@intrinsic
def _call(typing: Any, address: Any, count: Any, parameters: Any) -> Any:
    """Call a compiled formula, and give NaN if it raises."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention = context.call_conv
        pointer = convention.get_function_type(types.float64, _ARGUMENTS).as_pointer()
        formula = builder.inttoptr(values[0], pointer)
        status, value = convention.call_function(builder, formula, types.float64, _ARGUMENTS, values[1:])
        return builder.select(status.is_error, value.type(math.nan), value)

    return types.float64(types.int64, *_ARGUMENTS), generate


@inline
def value_at(steps: StepFunction, count: float) -> float:
    """Return the value at a count, or NaN if the user's code raises there."""
    value = _call(steps.address, count, steps.parameters)
    return 0.0 if value <= 0 else np.ceil(value)


@helper
def first_above(steps: StepFunction, level: float, start: float) -> float:
    """Return the least count from `start` on whose value exceeds `level`: infinity if none, NaN on a fault.

    It takes about 2·log₂(result − start) evaluations.
    """
    below, above, stride = start - 1.0, math.inf, 1.0
    while above - below > 1 and below < _LAST_COUNT:
        count = min(below + stride, _LAST_COUNT) if above == math.inf else np.floor((below + above) / 2)
        value = value_at(steps, count)
        if math.isnan(value):
            return value
        if value > level:
            above = count
        else:
            below, stride = count, 2 * stride
    return above


@kernel
def _fill_values(steps: StepFunction, counts: Floats) -> None:
    for i in range(len(counts)):
        counts[i] = value_at(steps, counts[i])


@kernel
def _fill_first_above(steps: StepFunction, levels: Floats) -> None:
    for i in range(len(levels)):
        levels[i] = first_above(steps, levels[i], 1.0)


@cache
def _address_of(compiled: Any) -> int:
    """Return where a numba function's code for (count, parameters) is. The cache keeps it alive."""
    compiled.compile(_ARGUMENTS)
    result = compiled.overloads[_ARGUMENTS]
    assert result.signature.return_type == types.float64, "a formula returns a float"
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def from_compiled(compiled: Any, parameters: ArrayLike) -> StepFunction:
    """Return the rule of a numba function of (count, parameters), with no check."""
    return StepFunction(_address_of(compiled), np.array(parameters, float).reshape(-1))


@cache
def _built_in(formula: Formula) -> Any:
    return kernel(formula, _nrt=False)


def from_formula(formula: Formula, parameters: ArrayLike) -> StepFunction:
    """Return the rule of a plain function of (count, parameters), which numba can compile.

    A user's formula is compiled and checked as a `Boundary`'s function is. It is never cached on disk, where
    an entry could outlive a change to what the formula uses.
    """
    if str(formula.__module__).startswith("pipeline."):
        return from_compiled(_built_in(formula), parameters)
    # Imported here, these are no part of the kernels' cache keys.
    from pipeline.policies.user_rules import compiling, frozen_code, step_checks

    code = frozen_code.FrozenCode.of(formula)
    code.refuse_randomness()
    steps = from_compiled(compiling.formula_of_parameters(code), parameters)

    def call_text(count: int) -> str:
        return f"{code.name}({count}, {np.array2string(steps.parameters, separator=', ', threshold=6)})"

    def in_python(count: int) -> float:
        return code.in_python((float(count), steps.parameters.copy()), partial(call_text, count))

    step_checks.check_steps(steps.unchecked_at, in_python, call_text)
    return steps


def from_knots(counts: ArrayLike, values: ArrayLike) -> StepFunction:
    """Return the broken line through these knots, rounded up, and level before the first and past the last.

    Neither list may fall. Where knots share a count, the first gives the value there. A value may be
    infinite.

    >>> from_knots([1, 3, 3, 10], [0, 4, 7, 8]).at([1, 2, 3, 4, 99]).tolist()
    [0.0, 2.0, 4.0, 8.0, 8.0]
    """
    knots = np.array([counts, values], float)
    for name, row in zip(("counts", "values"), np.ceil(knots.clip(0)), strict=True):
        if (falls := row[1:] < row[:-1] * (1 - _ROUNDING)).any():
            higher, lower = row[falls.argmax() :][:2]
            raise InputError(
                f"The list of {name} falls from {higher:,.0f} to {lower:,.0f}. It must never fall."
            )
    return from_formula(_broken_line, knots)


def _broken_line(count: float, knots: Floats) -> float:
    size = len(knots) // 2
    before, after = -1, size
    while after - before > 1:
        middle = (before + after) // 2
        before, after = (middle, after) if knots[middle] < count else (before, middle)
    low, high = knots[size + max(before, 0)], knots[size + min(after, size - 1)]
    if low == high or count == knots[after]:
        return high
    rise = (high - low) * (count - knots[before]) / (knots[after] - knots[before])
    # A rise too small to change a float still takes the value past a whole number.
    return min(max(low + rise, np.floor(low) + 1), high)
