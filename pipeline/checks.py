"""The error for bad input, and the checks on numbers that raise it."""

import math
from collections.abc import Iterable
from numbers import Real

MAX_HORIZON = 10**15


class InputError(ValueError):
    """Bad input. The message gives the value, the rule and the remedy; commands exit with status 2."""


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _plain(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else repr(value)


def whole_number(name: str, value: object, low: int, high: int = MAX_HORIZON) -> int:
    """Return `value` as an int from `low` to `high`. A whole float, such as 1e6, passes.

    >>> whole_number("k", 1.5, 1)
    Traceback (most recent call last):
    pipeline.checks.InputError: k=1.5 is not allowed. Use a whole number from 1 to 1e+15.
    """
    if _is_number(value) and low <= value <= high and value == int(value):  # type: ignore[operator, call-overload]
        return int(value)  # type: ignore[call-overload]
    raise InputError(f"{name}={_plain(value)} is not allowed. Use a whole number from {low} to {high:g}.")


def real_number(
    name: str, value: object, low: float = -math.inf, high: float = math.inf, ends: str = "[]"
) -> float:
    """Return `value` as a finite float in the interval, whose `ends` are "[]", "(]", "[)" or "()".

    >>> real_number("c", 0, 0, 1, "(]")
    Traceback (most recent call last):
    pipeline.checks.InputError: c=0 is not allowed. Use a number in (0, 1].
    """
    if _is_number(value) and abs(value) < 1e308:  # type: ignore[arg-type, operator]
        number = float(value) + 0.0  # type: ignore[arg-type]  # adding zero turns -0.0 into 0.0
        above = number > low or (number == low and ends[0] == "[")
        below = number < high or (number == high and ends[1] == "]")
        if above and below:
            return number
    left = "(" if math.isinf(low) else ends[0]
    right = ")" if math.isinf(high) else ends[1]
    raise InputError(
        f"{name}={_plain(value)} is not allowed. Use a number in {left}{low:g}, {high:g}{right}."
    )


def real_numbers(name: str, values: object, low: float, high: float) -> tuple[float, ...]:
    """Return a non-empty list of numbers from `low` to `high` as a tuple of floats."""
    listed = list(values) if isinstance(values, Iterable) and not isinstance(values, str) else []
    if not listed:
        raise InputError(f"{name}={values!r} is not allowed. Use a list of numbers, such as [0.25,0.75].")
    return tuple(real_number(f"{name}[{i}]", value, low, high) for i, value in enumerate(listed))


def probabilities(name: str, values: object) -> tuple[float, ...]:
    """Return weights that sum to 1, give or take the rounding of decimals typed to six places."""
    weights = real_numbers(name, values, 0, 1)
    total = math.fsum(weights)
    if abs(total - 1) > 1e-5:
        raise InputError(f"{name} sum to {total:.9g}, and must sum to 1. Divide each by their sum.")
    return weights
