"""numba's compiler, with a pass that gives a user's function checked arithmetic and checked variables."""

import math
import operator
from collections.abc import Callable
from functools import cache, partial
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.core import analysis, ir, ir_utils
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.dispatcher import Dispatcher
from numba.core.untyped_passes import MakeFunctionToJitFunction
from numba.extending import register_jitable

from pipeline.checks import InputError
from pipeline.policies.user_rules.checked_arithmetic import CHECKED, as_integer, as_uniform_tuple, checked
from pipeline.user_code import instructions

# A `try` would catch an overflow that Python does not have, and numba ignores `del`.
_REFUSED = {"PUSH_EXC_INFO": "try", "DELETE_FAST": "del", "DELETE_DEREF": "del"}
_BITWISE = [getattr(operator, name) for name in ("and_", "or_", "xor", "iand", "ior", "ixor", "invert")]
# The places of the arguments that must be integers.
_NEED_INTEGERS: dict[Any, tuple[int, ...]] = {
    **dict.fromkeys([range, slice, math.gcd, np.gcd, np.lcm, *_BITWISE], (0, 1, 2)),
    **dict.fromkeys([np.zeros, np.ones, np.empty, np.full, np.identity, np.bincount], (0,)),
    **dict.fromkeys([math.ldexp, np.ldexp, enumerate, np.repeat, np.roll, np.take, np.reshape], (1,)),
    np.eye: (0, 1),
    np.linspace: (2,),
}
_METHODS_OF_INTEGERS = {"reshape", "repeat", "take", "pop"}
_INTEGER_KEYWORDS = {"shape", "num", "shift", "repeats"}


def jit(function: FunctionType, rounds: bool) -> Dispatcher:
    """Return the function as numba will compile it. `checked_arithmetic` says what `rounds` means."""
    for step in instructions(function.__code__):
        if step.opname in _REFUSED:
            raise InputError(
                f"{function.__name__} uses {_REFUSED[step.opname]}, which would not act as in Python once "
                "compiled. Write the rule without it."
            )
    options = {"boundscheck": True, "nogil": True, "forceinline": True, "no_cfunc_wrapper": True}
    return numba.njit(pipeline_class=_compiler(rounds), **options)(function)


class _Compiler(CompilerBase):
    rounds: bool

    def define_pipelines(self) -> list[Any]:
        self.state.rounds = self.rounds
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_AddChecks, MakeFunctionToJitFunction)
        passes.finalize()
        return [passes]


@cache
def _compiler(rounds: bool) -> type:
    return type("Compiler", (_Compiler,), {"rounds": rounds})


@register_jitable(forceinline=True)
def _require_assigned(is_assigned: bool, message: str) -> None:
    if not is_assigned:
        raise UnboundLocalError(message)


class _Writer:
    """Writes a block's new statements."""

    def __init__(self, block: Any) -> None:
        self._scope, self.place, self.body = block.scope, block.loc, list[Any]()

    def assign(self, value: Any, target: Any = None) -> Any:
        target = target or self._scope.redefine("$checked", self.place)
        self.body.append(ir.Assign(value, target, self.place))
        return target

    def constant(self, value: object, target: Any = None) -> Any:
        return self.assign(ir.Const(value, self.place), target)

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        callee = self.assign(ir.Global(function.__name__, function, self.place))
        return self.assign(ir.Expr.call(callee, arguments, (), self.place))


@register_pass(mutates_CFG=False, analysis_only=False)
class _AddChecks(FunctionPass):
    _name = "longrun_add_checks"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        code = state.func_ir
        code._definitions = ir_utils.build_definitions(code.blocks)
        if state.rounds:
            _rewrite(code, _convert_to_integers)
        _rewrite(code, partial(_check_arithmetic, rounds=state.rounds))
        _check_assignments(code)
        state.typingctx.refresh()
        return True


def _rewrite(code: Any, edit: Callable[[Any, Any, _Writer], None]) -> None:
    """Let `edit` change each statement, and write others before it."""
    for block in code.blocks.values():
        writer = _Writer(block)
        for statement in block.body:
            writer.place = statement.loc
            edit(code, statement, writer)
            writer.body.append(statement)
        block.body = writer.body
    code._definitions = ir_utils.build_definitions(code.blocks)


def _global_in(code: Any, value: Any) -> Any:
    """Return the global, or the module's attribute, that a variable or an expression holds; else None."""
    if isinstance(value, ir.Var):
        value = ir_utils.guard(ir_utils.get_definition, code, value)
    if isinstance(value, ir.Global | ir.FreeVar):
        return value.value
    if isinstance(value, ir.Expr) and value.op == "getattr":
        return getattr(_global_in(code, value.value), value.attr, None)
    return None


def _operands(expression: Any) -> list[Any]:
    return [expression.value] if expression.op == "unary" else [expression.lhs, expression.rhs]


def _operation(statement: Any) -> str | None:
    return getattr(statement.value, "op", None) if isinstance(statement, ir.Assign) else None


def _convert_to_integers(code: Any, statement: Any, writer: _Writer) -> None:
    operation = _operation(statement)
    if isinstance(statement, ir.SetItem) or operation == "getitem":
        indexed = statement.value if operation else statement
        indexed.index = writer.call(as_integer, indexed.index)
    elif operation == "build_tuple":
        statement.value = writer.call(as_uniform_tuple, writer.assign(statement.value))
    elif operation in ("unary", "binop", "inplace_binop") and statement.value.fn in _BITWISE:
        operands = [writer.call(as_integer, operand) for operand in _operands(statement.value)]
        statement.value = writer.call(statement.value.fn, *operands)
    elif operation == "call":
        call, needed = statement.value, _integer_arguments(code, statement.value)

        def converted(key: int | str, argument: Any) -> Any:
            return writer.call(as_integer, argument) if key in needed else argument

        call.args = [converted(place, argument) for place, argument in enumerate(call.args)]
        call.kws = [(name, converted(name, argument)) for name, argument in call.kws]


def _integer_arguments(code: Any, call: Any) -> set[int | str]:
    """Return the places and the names of the arguments that a library's function needs as integers."""
    if callable(called := _global_in(code, call.func)):
        return {*_NEED_INTEGERS[called], *_INTEGER_KEYWORDS} if called in _NEED_INTEGERS else set()
    method = ir_utils.guard(ir_utils.get_definition, code, call.func)
    is_method = isinstance(method, ir.Expr) and method.op == "getattr"
    return set(range(len(call.args))) if is_method and method.attr in _METHODS_OF_INTEGERS else set()


def _check_arithmetic(code: Any, statement: Any, writer: _Writer, rounds: bool) -> None:
    """A function is replaced where it is named, and not where it is called, as it can be passed on.

    The exception is `int`, which may name a type.
    """
    if not isinstance(statement, ir.Assign):
        return
    operation, value = _operation(statement), statement.value
    named = None if isinstance(value, ir.Var) else _global_in(code, value)
    if operation in ("unary", "binop", "inplace_binop") and value.fn in CHECKED:
        statement.value = writer.call(checked(value.fn, rounds), *_operands(value))
    elif operation == "call" and any(_global_in(code, value.func) is kind for kind in (int, np.int64)):
        statement.value = writer.call(checked(int, rounds), *value.args)
    elif isinstance(named, Dispatcher) and not issubclass(named._compiler.pipeline_class, _Compiler):
        statement.value = ir.Global(named.__name__, jit(named.py_func, rounds), writer.place)  # an inner one
    elif callable(named) and named in CHECKED and named is not int:
        statement.value = ir.Global(named.__name__, checked(named, rounds), writer.place)


def _read_before_assigned(blocks: dict[int, Any]) -> dict[int, set[str]]:
    """Return, by block, the variables that some path from its start reads before it assigns them."""
    read, assigned = analysis.compute_use_defs(blocks)
    edges = [(label, after) for label, block in blocks.items() for after in block.terminator.get_targets()]
    while new := [
        (label, names) for label, after in edges if (names := read[after] - assigned[label] - read[label])
    ]:
        for label, names in new:
            read[label] |= names
    return dict(read)


def _check_assignments(code: Any) -> None:
    """Give a flag to each variable that some path reads before it is assigned."""
    first = min(code.blocks)
    start = _Writer(code.blocks[first])
    flags = {name: start.constant(False) for name in sorted(_read_before_assigned(code.blocks)[first])}

    def edit(code: Any, statement: Any, writer: _Writer) -> None:
        read = statement.list_vars()
        if isinstance(statement, ir.Assign):
            value = statement.value
            read = (
                [value] if isinstance(value, ir.Var) else value.list_vars() if _operation(statement) else []
            )
        for variable in (variable for variable in read if variable.name in flags):
            message = writer.constant(f"{variable.unversioned_name} is read before it has a value")
            writer.call(_require_assigned, flags[variable.name], message)
        if isinstance(statement, ir.Assign) and statement.target.name in flags:
            writer.constant(True, flags[statement.target.name])

    code.blocks[first].body[:0] = start.body
    _rewrite(code, edit)
