"""The user's own policy: a plain function that says, after each pull, whether to stay."""

import inspect
import pkgutil
import random
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

import numpy as np

from pipeline.checks import InputError, real_number
from pipeline.policies.frozen_code import Copy
from pipeline.policies.horizons import Stoppable

Setting = bool | int | float

_COUNTS = ("successes", "failures", "run", "arm")
# A store has the coordinate policy_<name> for each of these already.
_RESERVED = {"name", "rule", "code", "single_path", "last_pull", "max_horizon", "stay"}
_TRIAL_ARMS, _TRIAL_PULLS = 20, 150
_compiled: dict[str, Any] = {}


@dataclass(frozen=True, init=False)
class Custom(Stoppable):
    """Stay on an arm while `stay(successes, failures, run, arm, **settings)` is true, then leave for good.

    It is asked after each pull. `run` is the current run of failures, and `arm` counts from 1. `stay` is a
    function or its dotted name; its further arguments are settings, which a sweep can vary.
    """

    name = "custom"
    family = "rivals.own_rule"
    stay: FunctionType = field(compare=False)
    rule: str
    settings: tuple[tuple[str, Setting], ...]
    code: str
    is_random: bool

    def __init__(
        self, stay: Callable[..., Any] | str, *, max_horizon: int | None = None, **settings: Setting
    ) -> None:
        function = _resolved(stay)
        checked = _checked_settings(function, settings)
        copy = Copy(_without_defaults(function))
        self._set(stay=copy.function, code=copy.digest, is_random=copy.is_random, settings=checked)
        self._set(rule=function.__name__.strip("<>"), max_horizon=max_horizon)
        super().__post_init__()
        self._try_out(self.compiled())

    def parameters(self) -> dict[str, Any]:
        return {"rule": self.rule, **dict(self.settings), "code": self.code}

    @property
    def setting_values(self) -> tuple[Setting, ...]:
        return tuple(value for _, value in self.settings)

    def compiled(self) -> Any:
        """Return the rule as numba compiles it, once a process. It takes the counts, then the settings."""
        import numba

        if self.code not in _compiled:
            _compiled[self.code] = Copy(self.stay, numba.njit(boundscheck=True)).function
        rule = _compiled[self.code]
        signature = tuple(map(numba.typeof, (0, 0, 0, 0, *self.setting_values)))
        try:
            rule.compile(signature)
        except Exception as error:  # numba's errors have no common base
            raise InputError(
                f"{self.rule} does not compile: {_gist(error)} Use numbers, tuples, arrays, math, "
                "NumPy and plain functions of your own."
            ) from None
        answer = rule.overloads[signature].signature.return_type
        if answer != numba.boolean:
            raise InputError(f"{self.rule} returns {answer}. Return True or False on every branch.")
        return rule

    def _try_out(self, compiled: Any) -> None:
        """Play a few arms, to catch a rule that raises, or that 64-bit integers change."""
        coin = random.Random(0)
        for arm in range(1, _TRIAL_ARMS + 1):
            successes = failures = run = 0
            for _ in range(_TRIAL_PULLS):
                failed = coin.random() > (arm * 7 % _TRIAL_ARMS + 1) / _TRIAL_ARMS
                successes, failures, run = successes + (not failed), failures + failed, (run + 1) * failed
                if self.is_random or not self._agreed_answer(compiled, successes, failures, run, arm):
                    break

    def _agreed_answer(self, compiled: Any, *counts: int) -> bool:
        try:
            answer = compiled(*counts, *self.setting_values)
            if answer == self.stay(*counts, **dict(self.settings)):
                return bool(answer)
            fault = (
                "answers differently once compiled, where integers overflow at 2**63 and 2**-1 is 0. "
                "Write such numbers as floats: 2.0**n."
            )
        except Exception as error:
            fault = f"raises {type(error).__name__}: {error}. Make it answer there too."
        shown = ", ".join(f"{name}={count}" for name, count in zip(_COUNTS, counts, strict=True))
        raise InputError(f"{self.rule}({shown}) {fault}")


def _resolved(stay: object) -> FunctionType:
    if isinstance(stay, str):
        try:
            stay = pkgutil.resolve_name(stay)
        except Exception as error:  # importing runs the user's module
            raise InputError(
                f"stay={stay} cannot be loaded: {type(error).__name__}: {error}. Use module.function, for a "
                "file in the working folder or the config folder."
            ) from None
    stay = getattr(stay, "py_func", stay)
    if not isinstance(stay, FunctionType):
        raise InputError(f"stay={stay!r} is no plain function. Use def stay({', '.join(_COUNTS)}): ...")
    return stay


def _checked_settings(function: FunctionType, given: dict[str, Any]) -> tuple[tuple[str, Setting], ...]:
    """Return every setting, defaults too, in the function's order."""
    rule = function.__name__
    arguments = list(inspect.signature(function, follow_wrapped=False).parameters.values())
    counts, further = arguments[: len(_COUNTS)], arguments[len(_COUNTS) :]
    misplaced = any(a.name in _COUNTS and _COUNTS.index(a.name) != i for i, a in enumerate(arguments))
    starred = any(a.kind in (a.VAR_POSITIONAL, a.VAR_KEYWORD) for a in arguments)
    if function.__code__.co_argcount < len(_COUNTS) or misplaced or starred:
        raise InputError(
            f"{rule}({', '.join(map(str, counts + further))}) has the wrong arguments. "
            f"Use ({', '.join(_COUNTS)}) in that order, and then any settings by name."
        )
    settings = {argument.name: argument.default for argument in further}
    if unknown := sorted(given.keys() - settings.keys()):
        raise InputError(f"{rule} has no setting {unknown[0]}. It has: {', '.join(settings) or 'none'}.")
    return tuple((name, _checked_setting(rule, name, value)) for name, value in (settings | given).items())


def _checked_setting(rule: str, name: str, value: object) -> Setting:
    if name in _RESERVED:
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


def _gist(error: Exception) -> str:
    """Return the cause and the place from one of numba's long messages."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    lines = [line.strip() for line in text.splitlines() if line.strip() and not line.startswith("Failed in")]
    cause = " ".join(lines[:2] if lines and lines[0].endswith(":") else lines[:1]) or type(error).__name__
    place = re.search(r'File "(.+?)", line (\d+)', text)
    return cause.rstrip(".") + (f" ({place[1]}, line {place[2]})." if place else ".")
