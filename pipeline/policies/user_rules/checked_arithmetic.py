"""numba compilers under which a user's function gives Python's answer, or raises.

numba's integers wrap round at 2**63, its 2**-1 is 0, and its math.log(0) raises nothing. A pass over the
function replaces each such operation with a checked one.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numba import types
from numba.core import cgutils, ir, ir_utils
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.untyped_passes import InlineClosureLikes
from numba.extending import intrinsic, overload, register_jitable

Operation = Callable[..., Any]

_OVERFLOW = "an integer passes 2**63. Write such numbers as floats: 2.0**n, or float(failures)**4"
_NEGATIVE_POWER = "an integer is raised to a negative power. Write it as a float: 2.0**n"
_inlined = register_jitable(forceinline=True)


def _raising_on_overflow(instruction: str) -> Operation:
    @intrinsic
    def checked(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            result = getattr(builder, f"{instruction}_with_overflow")(*values)
            with cgutils.if_unlikely(builder, builder.extract_value(result, 1)):
                context.call_conv.return_user_exc(builder, OverflowError, (_OVERFLOW,))
            return builder.extract_value(result, 0)

        return types.int64(types.int64, types.int64), generate

    return checked


_add, _subtract, _multiply = map(_raising_on_overflow, ("sadd", "ssub", "smul"))


@_inlined
def _power(base: int, exponent: int) -> int:
    if exponent < 0 and abs(base) != 1:
        raise ValueError(_NEGATIVE_POWER)
    result, square, rest = 1, np.int64(base), abs(np.int64(exponent))
    while rest:
        if rest & 1:
            result = _multiply(result, square)
        rest >>= 1
        if rest:
            square = _multiply(square, square)
    return result


@_inlined
def _shift_left(value: int, places: int) -> int:
    return _multiply(value, _power(2, places)) if value else 0


@_inlined
def _whole(value: float) -> Any:
    if not abs(value) < 2.0**63:
        raise OverflowError(_OVERFLOW)
    return np.int64(value)


@_inlined
def _positive(value: float) -> float:
    if value <= 0:
        raise ValueError("math domain error")
    return value


@_inlined
def _square_root(value: float) -> float:
    if value < 0:
        raise ValueError("math domain error")
    return math.sqrt(value)


def _is_integer(kind: Any) -> bool:
    """Unsigned integers come from NumPy alone, and wrap round in Python too."""
    return isinstance(kind, types.Boolean) or (isinstance(kind, types.Integer) and kind.signed)


def _on_integers(plain: Operation, special: Operation) -> Operation:
    """Return a binary operation that is `special` on two integers, and otherwise `plain`."""

    def operation(left: Any, right: Any) -> Any:
        return plain(left, right)

    @overload(operation, jit_options={"forceinline": True}, strict=False)
    def choose(left: Any, right: Any) -> Any:
        return special if _is_integer(left) and _is_integer(right) else operation

    return operation


def _on_numbers(plain: Operation, special: Operation, kind: type) -> Operation:
    """Return a function of one argument that is `special` on numbers of this kind, and otherwise `plain`."""

    def operation(value: Any) -> Any:
        return plain(value)

    @overload(operation, jit_options={"forceinline": True}, strict=False)
    def choose(value: Any) -> Any:
        return special if isinstance(value, kind) else operation

    return operation


def _binary(special: dict[tuple[Operation, ...], Operation]) -> dict[tuple[Any, int], Operation]:
    return {(plain, 2): _on_integers(plain, rule) for plains, rule in special.items() for plain in plains}


def _unary(special: dict[Operation, Operation], kind: Any) -> dict[tuple[Any, int], Operation]:
    return {(plain, 1): _on_numbers(plain, rule, kind) for plain, rule in special.items()}


_MULTIPLY, _POWER = (operator.mul, operator.imul), (operator.pow, operator.ipow, pow)
_SHIFT_LEFT = (operator.lshift, operator.ilshift)
_ALWAYS = _binary(
    {
        (operator.add, operator.iadd): lambda left, right: _add(left, right),
        (operator.sub, operator.isub): lambda left, right: _subtract(left, right),
        (operator.rshift, operator.irshift): lambda left, right: left >> min(right, 63),
    }
) | _unary(
    {
        math.sqrt: lambda value: _square_root(value),
        math.log: lambda value: math.log(_positive(value)),
        math.log2: lambda value: math.log2(_positive(value)),
        math.log10: lambda value: math.log10(_positive(value)),
    },
    types.Number,
)


class _Compiler(CompilerBase):
    # By the plain operation and its number of arguments.
    replacements: ClassVar[dict[tuple[Any, int], Operation]]

    def define_pipelines(self) -> list[Any]:
        self.state.replacements = self.replacements
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_ReplaceOperations, InlineClosureLikes)
        passes.finalize()
        return [passes]


class CheckedIntegers(_Compiler):
    """Integers stay integers, and raise OverflowError where they would pass 2**63."""

    replacements = (
        _ALWAYS
        | _binary(
            {
                _MULTIPLY: lambda left, right: _multiply(left, right),
                _POWER: lambda left, right: _power(left, right),
                _SHIFT_LEFT: lambda left, right: _shift_left(left, right),
            }
        )
        | _unary(
            {
                int: lambda value: _whole(value),
                math.trunc: lambda value: _whole(value),
                round: lambda value: _whole(np.rint(value)),
                math.floor: lambda value: _whole(np.floor(value)),
                math.ceil: lambda value: _whole(np.ceil(value)),
            },
            types.Float,
        )
    )


class FloatProducts(_Compiler):
    """Products, powers and rounded numbers are floats, which are exact up to 2**53 and never wrap round."""

    replacements = (
        _ALWAYS
        | _binary(
            {
                _MULTIPLY: lambda left, right: float(left) * right,
                _POWER: lambda left, right: float(left) ** float(right),
                _SHIFT_LEFT: lambda left, right: left * 2.0 ** float(right),
            }
        )
        | _unary(
            {
                int: lambda value: np.trunc(value),
                math.trunc: lambda value: np.trunc(value),
                round: lambda value: np.rint(value),
                math.floor: lambda value: np.floor(value),
                math.ceil: lambda value: np.ceil(value),
            },
            types.Float,
        )
    )


def _called(code: Any, variable: Any) -> Any:
    """Return the global, or the module's attribute, that a variable holds; else None."""
    found = ir_utils.guard(ir_utils.get_definition, code, variable)
    if isinstance(found, ir.Global | ir.FreeVar):
        return found.value
    if isinstance(found, ir.Expr) and found.op == "getattr":
        return getattr(_called(code, found.value), found.attr, None)
    return None


def _operation(code: Any, value: Any) -> tuple[Any, list[Any]]:
    """Return the function that an expression applies, and its arguments."""
    kind = value.op if isinstance(value, ir.Expr) else None
    if kind in ("binop", "inplace_binop"):
        return value.fn, [value.lhs, value.rhs]
    if kind == "call" and not value.kws and not value.vararg:
        return _called(code, value.func), value.args
    return None, []


@register_pass(mutates_CFG=False, analysis_only=False)
class _ReplaceOperations(FunctionPass):
    _name = "longrun_checked_arithmetic"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        code = state.func_ir
        code._definitions = ir_utils.build_definitions(code.blocks)
        for block in code.blocks.values():
            for statement in list(block.find_insts(ir.Assign)):
                plain, arguments = _operation(code, statement.value)
                if callable(plain) and (checked := state.replacements.get((plain, len(arguments)))):
                    place = statement.loc
                    holder = block.scope.redefine("$checked", place)
                    block.body.insert(
                        [s is statement for s in block.body].index(True),
                        ir.Assign(ir.Global(plain.__name__, checked, place), holder, place),
                    )
                    statement.value = ir.Expr.call(holder, arguments, (), place)
        code._definitions = ir_utils.build_definitions(code.blocks)
        return True
