"""The run policy whose N follows a schedule over the arms: Theorem 1's, and its relatives."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pipeline.checks import InputError, real_number
from pipeline.policies.base import PAPER, Fidelity, Kind, Policy
from pipeline.policies.theory import ProvedBy, Rate, Verdict, optimal, unknown
from pipeline.policies.user_rules.user_function import Setting, UserFunction
from pipeline.priors.base import Floats, Prior

if TYPE_CHECKING:
    from pipeline.policies.step_function import StepFunction

# 0.1 × 30 is just above 3 in floats, and must not round up to 4.
_JUST_UNDER_ONE = 1 - 2.0**-52


def _linear(arm: float, scale: Floats) -> float:
    return max(scale[0] * arm * _JUST_UNDER_ONE, 1.0)


def _sqrt(arm: float, scale: Floats) -> float:
    return max(scale[0] * math.sqrt(arm) * _JUST_UNDER_ONE, 1.0)


def _log(arm: float, scale: Floats) -> float:
    return max(scale[0] * math.log(arm), 1.0)


_SCHEDULES = {"linear": (_linear, "i"), "sqrt": (_sqrt, "√i"), "log": (_log, "ln i")}


@dataclass(frozen=True, init=False)
class GrowingRun(Policy):
    """Leave the i-th arm after N = max(1, ⌈scale · g(i)⌉) failures in a row. Theorem 1 has N = i.

    `schedule` is g: "linear", "sqrt" or "log" (natural), or the user's `g(arm, **settings)`, as a function
    or its dotted name. It must never fall. If g has an argument called `scale`, that setting goes to g.

    >>> GrowingRun().label, GrowingRun("log", scale=3).label
    ('growing_run', 'growing_run(schedule=log, scale=3)')
    """

    name = "growing_run"
    kind = Kind.RUN
    schedule: str = "linear"
    scale: float = 1.0
    function: UserFunction | None = None

    def __init__(
        self, schedule: Callable[..., Any] | str = "linear", scale: float | None = None, **settings: Setting
    ) -> None:
        if isinstance(schedule, str) and "." not in schedule and ":" not in schedule:
            _check_built_in(schedule, settings)
            self._set(schedule=schedule)
        else:
            function = UserFunction.adopt("schedule", schedule, ("arm",), settings, {"scale": scale})
            self._set(schedule=function.name, function=function)
            scale = None if function.has_setting("scale") else scale
        self._set(scale=real_number("scale", 1 if scale is None else scale, 0, 1e15, "(]"))
        if self.function:
            self._steps()

    @property
    def is_theorem_1(self) -> bool:
        return not self.function and self.schedule == "linear" and self.scale == 1

    def parameters(self) -> dict[str, Any]:
        named: dict[str, Any] = {"schedule": self.schedule, "scale": self.scale}
        return named | dict(self.function.settings) | {"code": self.function.code} if self.function else named

    @cached_property
    def label(self) -> str:
        return self.name if self.is_theorem_1 and type(self) is GrowingRun else super().label

    @property
    def description(self) -> str:
        term = "g(i)" if self.function else _SCHEDULES[self.schedule][1]
        run = "i" if self.is_theorem_1 else f"max(1, ⌈scale · {term}⌉)"
        whose = " g is the user's function." if self.function else ""
        return f"Leaves the i-th arm after {run} failures in a row.{whose}"

    @property
    def source(self) -> str:  # type: ignore[override]
        return f"{PAPER}, Theorem 1" if self.is_theorem_1 else ""

    @property
    def fidelity(self) -> Fidelity:  # type: ignore[override]
        return Fidelity.USER if self.function else Fidelity.PAPER if self.is_theorem_1 else Fidelity.PROJECT

    def run_rule(self, prior: Prior) -> "StepFunction":
        """Return N as a function of the arm's number."""
        return self._steps()

    def _steps(self) -> "StepFunction":
        from pipeline.policies.step_function import from_formula  # loads numba, which a plan does not need

        if self.function:
            return self.function.step_function(scale=self.scale * _JUST_UNDER_ONE, least=1.0)
        return from_formula(_SCHEDULES[self.schedule][0], self.scale)

    def long_run(self, prior: Prior) -> Verdict:
        if self.is_theorem_1:
            return optimal(prior, "Theorem 1: optimal for every prior.", ProvedBy.PAPER)
        if self.function:
            return unknown("It hangs on how the schedule goes on for ever. Theorem 1 covers N = i alone.")
        return optimal(prior, "N grows so slowly that recent good arms outlast all the poor ones.")

    def rate_when_optimal(self, prior: Prior) -> Rate:
        """The first m arms take about exp(N·λ) pulls, and the gap is a power of 1/m if the tail is one."""
        if self.function or prior.atoms is not None:
            return Rate("")
        # With c = 1, λ grows like log m too, so the log schedule has a gap like exp(−√log n).
        is_log = prior.power_tail is not None and (self.schedule != "log" or prior.c < 1)
        return Rate("log" if is_log else "subpower")


def _check_built_in(schedule: str, settings: dict[str, Setting]) -> None:
    if schedule not in _SCHEDULES:
        raise InputError(
            f"schedule={schedule} is not allowed. Use {', '.join(_SCHEDULES)}, or your own module.function."
        )
    if settings:
        raise InputError(f"The {schedule} schedule has no setting {next(iter(settings))}. It has: scale.")
