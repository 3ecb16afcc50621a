"""A user's function with its settings: frozen, checked, and known by a digest of its code."""

import dis
import inspect
import math
import pkgutil
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from functools import lru_cache, partial
from types import FunctionType
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.checks import InputError, real_number
from pipeline.policies.user_rules.frozen_code import FrozenCode
from pipeline.policies.user_rules.step_checks import check_steps

if TYPE_CHECKING:
    from pipeline.policies.step_function import StepFunction

Setting = bool | int | float
MEMORY_SIZE = 16
# What a compiled function can raise.
RULE_ERRORS = (ArithmeticError, AssertionError, LookupError, NameError, TypeError, ValueError)

# A store has the coordinate policy_<name> for each of these already.
_RESERVED = {"name", "rule", "code", "single_path", "last_pull", "max_horizon"}
# These change during a run, so one that has no value is no forgotten setting.
_CHANGING = {"t", "time", "pulls", "arm", "arms", "pulls_before", "arms_before", "memory"}
_CHANGING |= {"successes", "failures", "run", "total_successes"}


@dataclass(frozen=True)
class UserFunction:
    """A function of some counts, and then of settings. Some may be left open, such as the horizon."""

    frozen: FrozenCode
    counts: tuple[str, ...]
    settings: tuple[tuple[str, Setting], ...]
    # The arguments that are left open for the policy to fill in, by their place among the settings.
    open_places: tuple[tuple[int, str], ...]

    @classmethod
    def adopt(
        cls,
        role: str,
        given: Callable[..., Any] | str,
        counts: tuple[str, ...],
        settings: Mapping[str, Any],
        if_taken: Mapping[str, Any],
        may_be_open: tuple[str, ...] = (),
    ) -> "UserFunction":
        """Check and freeze the policy's argument `role`. Those of `if_taken` that it names are settings."""
        function = _resolved(role, given, counts)
        named = _defaults(function, counts)
        if unknown := sorted(settings.keys() - named.keys()):
            has = ", ".join(named) or "none"
            raise InputError(f"{function.__name__} has no setting {unknown[0]}. It has: {has}.")
        named |= {name: value for name, value in if_taken.items() if name in named and value is not None}
        named |= settings
        open_places = tuple(
            (place, name)
            for place, (name, value) in enumerate(named.items())
            if name in may_be_open and (value is inspect.Parameter.empty or value is None)
        )
        for _, name in open_places:
            del named[name]
        _check_asked_for(function, counts, may_be_open, named, [name for _, name in open_places])
        checked = tuple((name, _checked(function, role, name, value)) for name, value in named.items())
        return cls(FrozenCode.of(_without_defaults(function)), counts, checked, open_places)

    @property
    def name(self) -> str:
        return self.frozen.name

    @property
    def code(self) -> str:
        """The digest of the function and of all that it uses."""
        return self.frozen.digest

    @property
    def takes_horizon(self) -> bool:
        return self.takes("horizon")

    def takes(self, name: str) -> bool:
        """Say whether this argument is left open."""
        return any(name == open_name for _, open_name in self.open_places)

    def has_setting(self, name: str) -> bool:
        return name in dict(self.settings)

    def reads(self, name: str) -> bool:
        """Say whether the code looks at this count, or at this open argument."""
        code = self.frozen.function.__code__
        if name in self.counts:
            name = code.co_varnames[self.counts.index(name)]
        elif not self.takes(name):
            return False
        # One instruction can load two variables.
        loads = (step.argval for step in dis.get_instructions(code) if "LOAD_FAST" in step.opname)
        return name in code.co_cellvars or any(name in np.atleast_1d(names) for names in loads)

    def arguments(self, **open_values: Any) -> tuple[Any, ...]:
        """Return the values that follow the counts, given one for each argument that may be open."""
        values: list[Any] = [value for _, value in self.settings]
        for place, name in self.open_places:
            values.insert(place, open_values[name])
        return tuple(values)

    def call_text(self, counts: tuple[int, ...], **open_values: Any) -> str:
        shown = [(name, open_values[name]) for _, name in self.open_places if name != "memory"]
        named = [*zip(self.counts, counts, strict=True), *shown]
        return f"{self.name}({', '.join(f'{name}={value}' for name, value in named)})"

    def in_python(self, counts: tuple[int, ...], **open_values: Any) -> Any:
        """Return plain Python's answer."""
        arguments = (*counts, *self.arguments(**open_values))
        return self.frozen.in_python(arguments, partial(self.call_text, counts, **open_values))

    def compiled(self, answer: type) -> Any:
        """Return it compiled, once a process. `answer` is bool, or float for any number."""
        from pipeline.policies.user_rules.compiling import compiled  # loads numba

        example = self.arguments(horizon=1, time=0, memory=np.zeros(MEMORY_SIZE))
        return compiled(self.frozen, (*[0] * len(self.counts), *example), answer)

    def agreed_answer(self, compiled: Any, counts: tuple[int, ...], **open_values: Any) -> Any:
        """Return Python's answer, or refuse a function whose compiled self answers or writes otherwise."""
        copies = {name: copy(value) for name, value in open_values.items()}
        answer = self.in_python(counts, **open_values)
        try:
            found = compiled(*counts, *self.arguments(**copies))
            fault = "answers differently once compiled. Write it with plain numbers."
            if _agree(answer, found) and all(
                map(_agree, open_values.get("memory", ()), copies.get("memory", ()))
            ):
                return answer
        except RULE_ERRORS as error:
            fault = f"cannot be compiled to give Python's answer: {error}."
        raise InputError(f"{self.call_text(counts, **open_values)} {fault}")

    def step_function(
        self, horizon: int = 1, scale: float = 1.0, least: float = 0.0, before: int = 0
    ) -> "StepFunction":
        """Return max(least, ⌈scale · function(count)⌉), or refuse a function that falls or raises."""
        return _step_function(self, scale, least, horizon=horizon, pulls_before=before, arms_before=before)


@lru_cache(maxsize=1024)
def _step_function(function: UserFunction, scale: float, least: float, **open_values: int) -> "StepFunction":
    from pipeline.policies.step_function import from_compiled  # these load numba
    from pipeline.policies.user_rules.compiling import formula_of_settings

    function.frozen.refuse_randomness()
    arguments = function.arguments(**open_values)
    formula = formula_of_settings(function.frozen, tuple(map(type, arguments)))
    steps = from_compiled(formula, [scale, least, *arguments])
    check_steps(
        steps.unchecked_at,
        lambda count: max(scale * float(function.in_python((count,), **open_values)), least),
        lambda count: function.call_text((count,), **open_values),
    )
    return steps


def _agree(plain: float, compiled: float) -> bool:
    """Libraries can differ in a float's last digits."""
    both_nan = math.isnan(plain) and math.isnan(compiled)
    return both_nan or math.isclose(plain, compiled, rel_tol=1e-9, abs_tol=1e-12)


def setting_names(role: str, given: Callable[..., Any] | str, counts: tuple[str, ...]) -> list[str]:
    """Return the names of the arguments that follow the counts."""
    return list(_defaults(_resolved(role, given, counts), counts))


def _resolved(role: str, function: object, counts: tuple[str, ...]) -> FunctionType:
    if isinstance(function, str):
        try:
            function = pkgutil.resolve_name(function)
        except Exception as error:  # importing runs the user's module
            raise InputError(
                f"{role}={function} cannot be loaded: {type(error).__name__}: {error}. Use module.function, "
                "for a file in the working folder or the config folder."
            ) from None
    function = getattr(function, "py_func", function)
    if not isinstance(function, FunctionType):
        raise InputError(
            f"{role}={function!r} is no plain function. Use def {role}({', '.join(counts)}): ..."
        )
    return function


def _defaults(function: FunctionType, counts: tuple[str, ...]) -> dict[str, Any]:
    """Return the default of each argument that follows the counts, in the function's order."""
    arguments = list(inspect.signature(function, follow_wrapped=False).parameters.values())
    names = [argument.name for argument in arguments]
    misplaced = any(name in counts and counts.index(name) != i for i, name in enumerate(names))
    starred = any(a.kind in (a.VAR_POSITIONAL, a.VAR_KEYWORD) for a in arguments)
    if (
        function.__code__.co_argcount < len(counts)
        or misplaced
        or starred
        or "horizon" in names[: len(counts)]
    ):
        order = " in that order" if len(counts) > 1 else ""
        raise InputError(
            f"{function.__name__}({', '.join(map(str, arguments))}) has the wrong arguments. "
            f"Use ({', '.join(counts)}){order}, and then any settings by name."
        )
    return {argument.name: argument.default for argument in arguments[len(counts) :]}


def _check_asked_for(
    function: FunctionType,
    counts: tuple[str, ...],
    may_be_open: tuple[str, ...],
    settings: Mapping[str, Any],
    left_open: list[str],
) -> None:
    if {"pulls_before", "arms_before"} <= set(left_open):
        raise InputError(f"{function.__name__} asks for both pulls_before and arms_before. Use one of them.")
    for name, value in settings.items():
        if name in _CHANGING and value is inspect.Parameter.empty:
            by_name = f", and can ask by name for {' or '.join(may_be_open)}" if may_be_open else ""
            raise InputError(
                f"{function.__name__} asks for {name}, which it cannot see. It sees {', '.join(counts)}"
                f"{by_name}. Write the rule with those."
            )


def _checked(function: FunctionType, role: str, name: str, value: object) -> Setting:
    rule = function.__name__
    if name in _RESERVED or name == role:
        raise InputError(f"{rule} has a setting called {name}, which is reserved. Rename it.")
    if value is inspect.Parameter.empty:
        raise InputError(f"{rule} needs a value for {name}. Give {name}=..., or a default in the function.")
    if isinstance(value, bool | np.bool_):
        return bool(value)
    # 2 and 2.0 share a label, so they must share a type.
    number = real_number(name, value)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def _without_defaults(function: FunctionType) -> FunctionType:
    """Return the function with every argument positional. The label holds the settings' values."""
    code = function.__code__
    count = code.co_argcount + code.co_kwonlyargcount
    code = code.replace(co_argcount=count, co_posonlyargcount=0, co_kwonlyargcount=0)
    return FunctionType(code, function.__globals__, function.__name__, None, function.__closure__)
