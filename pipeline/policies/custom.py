"""The user's own policy: a plain function that says, after each pull, whether to stay."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pipeline.checks import InputError
from pipeline.policies.base import Kind
from pipeline.policies.user_rules.tuned_rule import TunedRule
from pipeline.policies.user_rules.user_function import Setting

_COUNTS = ("successes", "failures", "run", "arm")
_TRIAL_ARMS, _TRIAL_PULLS = 20, 150


@dataclass(frozen=True, init=False)
class Custom(TunedRule):
    """Stay on an arm while `stay(successes, failures, run, arm, **settings)` is true, then leave for good.

    It is asked after each pull. `run` is the current run of failures, and `arm` counts from 1. `stay` is a
    function or its dotted name; its further arguments are settings, which a sweep can vary. If one is
    `horizon`, with no default and no value, the rule is tuned to each checkpoint, or once to `tuned_for`.
    """

    name = "custom"
    kind = Kind.FUNCTION
    description = "Stays on an arm while the user's function says so, and then leaves it for good."

    def __init__(
        self,
        stay: Callable[..., Any] | str,
        *,
        tuned_for: int | None = None,
        max_horizon: int | None = None,
        **settings: Setting | None,
    ) -> None:
        self._adopt("stay", stay, _COUNTS, tuned_for, max_horizon, settings)
        compiled = self.compiled()
        for horizon in self._trial_horizons():
            self._try_out(compiled, horizon)

    @property
    def is_random(self) -> bool:
        return self.function.is_random

    def setting_values(self, horizon: float) -> tuple[Setting, ...]:
        """Return the arguments that follow the counts, for one of `tunings`."""
        return self.function.arguments(int(horizon))

    def compiled(self) -> Any:
        """Return the rule as numba compiles it, once a process. It takes the counts, then the settings.

        It raises OverflowError where 64-bit integers would change its answer.
        """
        rule, answer = self.function.compiled()
        if answer != "bool":
            raise InputError(f"{self.rule} returns {answer}. Return True or False on every branch.")
        return rule

    def _try_out(self, compiled: Any, horizon: int) -> None:
        """Play a few arms, to catch a rule that raises, or that compiling changes."""
        coin = random.Random(0)
        for arm in range(1, 1 if self.is_random else _TRIAL_ARMS + 1):
            successes = failures = run = 0
            for _ in range(_TRIAL_PULLS):
                failed = coin.random() > (arm * 7 % _TRIAL_ARMS + 1) / _TRIAL_ARMS
                successes, failures, run = successes + (not failed), failures + failed, (run + 1) * failed
                if not self._agreed_answer(compiled, (successes, failures, run, arm), horizon):
                    break

    def _agreed_answer(self, compiled: Any, counts: tuple[int, ...], horizon: int) -> bool:
        answer = self.function.in_python(counts, horizon)
        try:
            if answer == compiled(*counts, *self.setting_values(horizon)):
                return bool(answer)
            fault = "answers differently once compiled. Write it with plain numbers."
        except (ArithmeticError, ValueError) as error:
            fault = f"cannot be compiled to give Python's answer: {error}."
        raise InputError(f"{self.function.call_text(counts, horizon)} {fault}")
