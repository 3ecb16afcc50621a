"""The arithmetic under which a user's compiled function gives Python's answer, or raises.

numba's integers wrap round at 2**63, its 2**-1 is 0, and its math.log(0) raises nothing. `checked` gives an
operation that stands in for each such one.

A number that outgrows 64 bits raises, unless `rounds` is set. It is for a boundary or a schedule, which must
answer up to 1e15: their products, powers and rounded numbers are floats, and a float may become infinite.
"""

import math
import operator
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

Operation = Callable[..., Any]

_OVERFLOW = "an integer passes 2**63. Write such numbers as floats: 2.0**n, or float(failures)**4"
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


_add, _subtract, _multiply = map(_raising_on_overflow, ("sadd", "ssub", "smul"))


@intrinsic
def _multiply_add(typing: Any, left: Any, right: Any, added: Any) -> Any:
    """Return left·right + added, rounded only once."""
    return types.float64(*[types.float64] * 3), lambda context, builder, _, values: builder.fma(*values)


@_inlined
def _power(base: int, exponent: int) -> int:
    if exponent < 0 and abs(base) != 1:
        raise ValueError(_NEGATIVE_POWER)
    result, square, rest = 1, base, abs(exponent)
    while rest:
        if rest & 1:
            result = _multiply(result, square)
        rest >>= 1
        if rest:
            square = _multiply(square, square)
    return result


@_inlined
def _places(count: Any) -> Any:
    if count < 0:
        raise ValueError("negative shift count")
    return count


@_inlined
def _shift_left(value: int, places: int) -> int:
    return _multiply(value, _power(2, _places(places) * (value != 0)))


@_inlined
def _shift_right(value: int, places: int) -> int:
    return value >> min(_places(places), 63)


@_inlined
def _float_shift_left(value: float, places: float) -> float:
    return value * 2.0 ** (_places(places) * (value != 0))


@_inlined
def _float_shift_right(value: float, places: float) -> float:
    return np.floor(value / 2.0 ** min(_places(places), 1023))


@_inlined
def _float_remainder(value: float, divisor: float) -> float:
    if abs(value) >= _EXACT_FLOATS:
        raise OverflowError("a remainder needs the last digits of a number past 2**53")
    return value % divisor


@_inlined
def _integer_sum(items: Any, start: int = 0) -> int:
    for item in items:
        start = _add(start, item)
    return start


@_inlined
def _whole(value: float) -> Any:
    if not abs(value) < 2.0**63:
        raise OverflowError(_OVERFLOW)
    return np.int64(value)


@_inlined
def _exactly_whole(value: float) -> Any:
    if not (abs(value) < _EXACT_FLOATS and value == np.floor(value)):
        raise ValueError("an integer below 2**53 is needed")
    return np.int64(value)


@_inlined
def _round_to(value: float, digits: int) -> float:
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
def _round_integer_to(value: int, digits: int) -> int:
    if digits >= 0:
        return value
    unit = _power(10, -digits)
    units, rest = divmod(value, unit)
    return _multiply(units + (2 * rest + units % 2 > unit), unit)


@_inlined
def _in_range(result: float, first: float) -> float:
    """Raise where `math` does: if a function makes NaN or an infinity of a first argument that is neither."""
    if not math.isfinite(result) and (math.isfinite(first) or math.isnan(result) != math.isnan(first)):
        raise ValueError("math domain or range error")
    return result


@_inlined
def _in_domain(result: float, first: float) -> float:
    """Let a result overflow to infinity. Every pole is at 1, or at 0 or below."""
    return result if result == math.inf and first > 0 and first != 1 else _in_range(result, first)


_POWERS = (operator.pow, operator.ipow, pow, math.pow)
_IN_PLACE = {
    getattr(operator, f"i{name}"): getattr(operator, name)
    for name in ("add", "sub", "mul", "pow", "mod", "lshift", "rshift")
}
_ON_INTEGERS: dict[Operation, Operation] = {
    operator.add: _add,
    operator.sub: _subtract,
    operator.mul: _multiply,
    operator.pow: _power,
    pow: _power,
    operator.lshift: _shift_left,
    operator.rshift: _shift_right,
    round: _round_integer_to,
}
# With `rounds`, these take the integers as floats.
_GROWING = (operator.mul, operator.pow, pow, operator.lshift)
_ON_ROUNDED: dict[Operation, Operation] = {
    operator.lshift: _float_shift_left,
    operator.rshift: _float_shift_right,
    operator.mod: _float_remainder,
}
_TO_WHOLE: dict[Operation, Operation] = {
    int: np.trunc,
    math.trunc: np.trunc,
    round: np.rint,
    math.floor: np.floor,
    math.ceil: np.ceil,
}
_MATH = [value for value in vars(math).values() if callable(value) and not isinstance(value, type)]
CHECKED = frozenset([*_IN_PLACE, *_IN_PLACE.values(), *_POWERS, *_TO_WHOLE, *_MATH, sum, operator.invert])


def _is_integer(kind: Any) -> bool:
    """Unsigned integers come from NumPy alone, and wrap round in Python too."""
    return isinstance(kind, types.Boolean) or (isinstance(kind, types.Integer) and kind.signed)


def _choose(plain: Operation, kinds: list[Any], rounds: bool) -> tuple[Operation, list[Any], Any]:
    """Return what to apply to operands of these types, the types to give them, and what the result needs."""
    integers, floats = [types.int64] * len(kinds), [types.float64] * len(kinds)
    if plain is sum and all(map(_is_integer, [kinds[0].iterator_type.yield_type, *kinds[1:]])):
        return _integer_sum, [kinds[0], *integers[1:]], None
    if rounds and plain is operator.mul and any(isinstance(kind, types.List) for kind in kinds):
        return plain, list(map(_without_floats, kinds)), None
    if not all(isinstance(kind, types.Boolean | types.Integer | types.Float) for kind in kinds):
        return plain, kinds, None
    plain, are_integers = _IN_PLACE.get(plain, plain), all(map(_is_integer, kinds))
    if plain is operator.invert and kinds == [types.boolean]:
        raise TypeError("~True is -2 in Python. Write not")
    if plain in _TO_WHOLE and len(kinds) == 1:
        return (int, kinds, None) if are_integers else (_TO_WHOLE[plain], floats, None if rounds else _whole)
    if are_integers and plain in _ON_INTEGERS and not (rounds and plain in _GROWING):
        return _ON_INTEGERS[plain], integers, None
    if plain is round:
        return _round_to, [types.float64, types.int64], None
    if plain in _POWERS or plain in _MATH:
        function, kinds = (math.pow, floats) if plain in _POWERS else (plain, kinds)
        return function, kinds, _in_domain if rounds else _in_range
    if rounds and (plain in _GROWING if are_integers else types.float64 in kinds):
        return _ON_ROUNDED.get(plain, plain), floats, None
    return plain, kinds, None


def _resolved(typing: Any, function: Operation, kinds: list[Any]) -> tuple[Any, Operation]:
    """Return a call's type, and what generates it from values of these types."""
    typing.refresh()
    callee = typing.resolve_value_type(function)
    signature = typing.resolve_function_type(callee, tuple(kinds), {})
    if signature is None:
        raise TypeError(f"{function.__name__} does not take {', '.join(map(str, kinds))}")

    def call(context: Any, builder: Any, values: Any) -> Any:
        cast = [context.cast(builder, *each) for each in zip(values, kinds, signature.args, strict=False)]
        omitted = map(context.get_constant_null, signature.args[len(cast) :])
        return context.get_function(callee, signature)(builder, [*cast, *omitted])

    return signature.return_type, call


def _value_type(kind: Any) -> Any:
    return types.unliteral(kind.type if isinstance(kind, types.Optional) else kind)


@cache
def checked(plain: Operation, rounds: bool) -> Operation:
    """Return what stands in for one of `CHECKED`. The operands' types settle what it does."""

    def operation(typing: Any, first: Any, second: Any = None) -> Any:
        given = [_value_type(kind) for kind in (first, second) if kind is not None]
        function, kinds, check = _choose(plain, given, rounds)
        result, call = _resolved(typing, function, kinds)
        finish = None
        if check and isinstance(result, types.Float):
            result, finish = _resolved(typing, check, [result] if check is _whole else [result, kinds[0]])

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = call(context, builder, values)
            return finish(context, builder, [value, values[0]]) if finish else value

        return result(*[*kinds, types.none][:2]), generate

    operation.__name__ = plain.__name__
    return intrinsic(operation)


def _conversion(choose: Callable[[Any], Any]) -> Operation:
    """Return a function that gives a value the type that `choose` names. Only a whole float is an integer."""

    def convert(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
        if isinstance(given, types.BaseTuple) and given != wanted:
            items = zip(cgutils.unpack_tuple(builder, value), given, wanted, strict=True)
            return context.make_tuple(builder, wanted, [convert(context, builder, *item) for item in items])
        if (given, wanted) == (types.float64, types.int64):
            return _resolved(context.typing_context, _exactly_whole, [given])[1](context, builder, [value])
        context.nrt.incref(builder, given, value)
        return context.cast(builder, value, given, wanted)

    @intrinsic(prefer_literal=True)
    def conversion(typing: Any, given: Any) -> Any:
        wanted = choose(given)
        return wanted(given), lambda context, builder, _, values: convert(
            context, builder, *values, given, wanted
        )

    return conversion


def _without_floats(kind: Any) -> Any:
    if isinstance(kind, types.Tuple | types.UniTuple):
        return types.Tuple([_without_floats(item) for item in kind])
    return types.int64 if kind == types.float64 else kind


def _of_one_type(kind: Any) -> Any:
    is_mixed = {types.unliteral(item) for item in kind} == {types.int64, types.float64}
    return types.UniTuple(types.float64, len(kind)) if is_mixed else kind


# With `rounds`, an integer may be held as a float. These let it be an index, or share a tuple with integers.
as_integer, as_uniform_tuple = _conversion(_without_floats), _conversion(_of_one_type)
