"""Operations on 64-bit numbers that give Python's answer, or raise."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

Operation = Callable[..., Any]

_OVERFLOW = "an integer passes 2**63. Write such numbers as floats: 2.0**n, or float(failures)**4"
_FLOAT_OVERFLOW = (
    "a float passes 1e308, which is an error in Python too. Cap the exponent, as in 2.0**min(n, 1000), or "
    "use np.exp or np.power, which give infinity"
)
_NEGATIVE_POWER = "an integer is raised to a negative power. Write it as a float: 2.0**n"
_EXACT_FLOATS = 2.0**53
_EXACT_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])
_inlined = register_jitable(forceinline=True)


def _raising_on_overflow(instruction: str) -> Operation:
    @intrinsic
    def operation(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            result = getattr(builder, f"{instruction}_with_overflow")(*values)
            with cgutils.if_unlikely(builder, builder.extract_value(result, 1)):
                context.call_conv.return_user_exc(builder, OverflowError, (_OVERFLOW,))
            return builder.extract_value(result, 0)

        return types.int64(types.int64, types.int64), generate

    return operation


add, subtract, multiply = map(_raising_on_overflow, ("sadd", "ssub", "smul"))


@intrinsic
def _multiply_add(typing: Any, left: Any, right: Any, added: Any) -> Any:
    """Return left·right + added, rounded only once."""
    return types.float64(*[types.float64] * 3), lambda context, builder, _, values: builder.fma(*values)


@_inlined
def power(base: int, exponent: int) -> int:
    if exponent < 0 and abs(base) != 1:
        raise ValueError(_NEGATIVE_POWER)
    result, square, rest = 1, base, abs(exponent)
    while rest:
        if rest & 1:
            result = multiply(result, square)
        rest >>= 1
        if rest:
            square = multiply(square, square)
    return result


@_inlined
def _places(count: Any) -> Any:
    if count < 0:
        raise ValueError("negative shift count")
    return count


@_inlined
def shift_left(value: int, places: int) -> int:
    return multiply(value, power(2, _places(places) * (value != 0)))


@_inlined
def shift_right(value: int, places: int) -> int:
    return value >> min(_places(places), 63)


@_inlined
def float_shift_left(value: float, places: float) -> float:
    return value * 2.0 ** (_places(places) * (value != 0))


@_inlined
def float_shift_right(value: float, places: float) -> float:
    return np.floor(value / 2.0 ** min(_places(places), 1023))


@_inlined
def integer_sum(items: Any, start: int = 0) -> int:
    for item in items:
        start = add(start, item)
    return start


@_inlined
def whole(value: float) -> Any:
    if not abs(value) < 2.0**63:
        raise OverflowError(_OVERFLOW)
    return np.int64(value)


@_inlined
def exactly_whole(value: float) -> Any:
    if value != np.floor(value):
        raise ValueError("an integer is needed")
    return whole(value)


@register_jitable
def all_exactly_whole(values: np.ndarray) -> np.ndarray:
    integers = np.empty(values.shape, np.int64)
    for place, value in np.ndenumerate(values):
        integers[place] = exactly_whole(value)
    return integers


@_inlined
def round_to(value: float, digits: int) -> float:
    """Round the float's exact value, as Python does. Scaling it can make a tie where there is none."""
    scale = _EXACT_POWERS_OF_TEN[abs(digits)]
    scaled = value * scale if digits >= 0 else value / scale
    if not abs(scaled) < _EXACT_FLOATS:
        return value
    lost = _multiply_add(value, scale, -scaled) if digits >= 0 else _multiply_add(-scaled, scale, value)
    nearest = np.rint(scaled)
    if lost and abs(scaled - nearest) == 0.5:
        nearest = np.floor(scaled) + (lost > 0)
    return nearest / scale if digits >= 0 else nearest * scale


@_inlined
def round_integer_to(value: int, digits: int) -> int:
    if digits >= 0:
        return value
    unit = power(10, -digits)
    units, rest = divmod(value, unit)
    return multiply(units + (2 * rest + units % 2 > unit), unit)


@_inlined
def in_domain(result: float, first: float, last: float) -> float:
    """Raise where `math` does, given a function's first and last arguments, but let it overflow to infinity.

    Every pole is at 1, or at 0 or below.
    """
    if math.isfinite(result):
        return result
    if math.isnan(result):
        is_outside = not (math.isnan(first) or math.isnan(last))
    else:
        is_outside = _are_finite(first, last) and not (result > 0 and first > 0 and first != 1)
    if is_outside:
        raise ValueError("math domain error")
    return result


@_inlined
def in_range(result: float, first: float, last: float) -> float:
    """Raise on an overflow too."""
    if math.isinf(in_domain(result, first, last)) and _are_finite(first, last):
        raise OverflowError(_FLOAT_OVERFLOW)
    return result


@_inlined
def _are_finite(first: float, last: float) -> bool:
    return math.isfinite(first) and math.isfinite(last)
