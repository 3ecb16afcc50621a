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
from numba.extending import intrinsic

from pipeline.policies.user_rules import operations
from pipeline.policies.user_rules.operations import Operation

_POWERS = (operator.pow, operator.ipow, pow, math.pow)
_IN_PLACE = {
    getattr(operator, f"i{name}"): getattr(operator, name)
    for name in ("add", "sub", "mul", "pow", "lshift", "rshift")
}
_ON_INTEGERS: dict[Operation, Operation] = {
    operator.add: operations.add,
    operator.sub: operations.subtract,
    operator.mul: operations.multiply,
    operator.pow: operations.power,
    pow: operations.power,
    operator.lshift: operations.shift_left,
    operator.rshift: operations.shift_right,
    round: operations.round_integer_to,
}
# With `rounds`, these take the integers as floats.
_GROWING = (operator.mul, operator.pow, pow, operator.lshift)
_ON_ROUNDED: dict[Operation, Operation] = {
    operator.lshift: operations.float_shift_left,
    operator.rshift: operations.float_shift_right,
}
_TO_WHOLE: dict[Operation, Operation] = {
    int: np.trunc,
    math.trunc: np.trunc,
    round: np.rint,
    math.floor: np.floor,
    math.ceil: np.ceil,
}
_MATH = [value for value in vars(math).values() if callable(value) and not isinstance(value, type)]
CHECKED = frozenset(
    [*_IN_PLACE, *_IN_PLACE.values(), *_POWERS, *_ON_ROUNDED, *_TO_WHOLE, *_MATH, sum, operator.invert]
)


def _is_integer(kind: Any) -> bool:
    """Unsigned integers come from NumPy alone, and wrap round in Python too."""
    return isinstance(kind, types.Boolean) or (isinstance(kind, types.Integer) and kind.signed)


def _choose(plain: Operation, kinds: list[Any], rounds: bool) -> tuple[Operation, list[Any], Any]:
    """Return what to apply to operands of these types, the types to give them, and what the result needs."""
    integers, floats = [types.int64] * len(kinds), [types.float64] * len(kinds)
    if plain is sum and all(map(_is_integer, [kinds[0].iterator_type.yield_type, *kinds[1:]])):
        return operations.integer_sum, [kinds[0], *integers[1:]], None
    if rounds and plain is operator.mul and any(isinstance(kind, types.List) for kind in kinds):
        return plain, list(map(_without_floats, kinds)), None
    if not all(isinstance(kind, types.Boolean | types.Integer | types.Float) for kind in kinds):
        return plain, kinds, None
    plain, are_integers = _IN_PLACE.get(plain, plain), all(map(_is_integer, kinds))
    if plain is operator.invert and kinds == [types.boolean]:
        raise TypeError("~True is -2 in Python. Write not")
    if plain in _TO_WHOLE and len(kinds) == 1:
        return (
            (int, kinds, None)
            if are_integers
            else (_TO_WHOLE[plain], floats, None if rounds else operations.whole)
        )
    if are_integers and plain in _ON_INTEGERS and not (rounds and plain in _GROWING):
        return _ON_INTEGERS[plain], integers, None
    if plain is round:
        return operations.round_to, [types.float64, types.int64], None
    if plain in _POWERS or plain in _MATH:
        function, kinds = (math.pow, floats) if plain in _POWERS else (plain, kinds)
        return function, kinds, operations.in_domain if rounds else operations.in_range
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
            ends = [] if check is operations.whole else [kinds[0], kinds[-1]]
            result, finish = _resolved(typing, check, [result, *ends])

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = call(context, builder, values)
            return finish(context, builder, [value, values[0], values[len(kinds) - 1]]) if finish else value

        return result(*[*kinds, types.none][:2]), generate

    operation.__name__ = plain.__name__
    return intrinsic(operation)


def _conversion(choose: Callable[[Any], Any]) -> Operation:
    """Return a function that gives a value the type that `choose` names. Only a whole float is an integer."""

    def convert(context: Any, builder: Any, value: Any, given: Any, wanted: Any) -> Any:
        if isinstance(given, types.BaseTuple) and given != wanted:
            items = zip(cgutils.unpack_tuple(builder, value), given, wanted, strict=True)
            return context.make_tuple(builder, wanted, [convert(context, builder, *item) for item in items])
        if given != wanted == _without_floats(given):
            to_whole = operations.exactly_whole if given == types.float64 else operations.all_exactly_whole
            return _resolved(context.typing_context, to_whole, [given])[1](context, builder, [value])
        context.nrt.incref(builder, given, value)
        return context.cast(builder, value, given, wanted)

    @intrinsic(prefer_literal=True)
    def conversion(typing: Any, given: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return convert(context, builder, values[0], given, signature.return_type)

        return choose(given)(given), generate

    return conversion


def _without_floats(kind: Any) -> Any:
    if isinstance(kind, types.Tuple | types.UniTuple):
        return types.Tuple([_without_floats(item) for item in kind])
    if isinstance(kind, types.Array) and kind.dtype == types.float64:
        return types.Array(types.int64, kind.ndim, "C")
    return types.int64 if kind == types.float64 else kind


def _of_one_type(kind: Any) -> Any:
    is_mixed = {types.unliteral(item) for item in kind} == {types.int64, types.float64}
    return types.UniTuple(types.float64, len(kind)) if is_mixed else kind


# With `rounds`, an integer may be held as a float. These let it be an index, or share a tuple with integers.
as_integer, as_uniform_tuple = _conversion(_without_floats), _conversion(_of_one_type)
