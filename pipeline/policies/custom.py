"""The user's own policy: a plain function that says, after each pull, whether to stay."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pipeline.policies.base import Kind
from pipeline.policies.user_rules.tuned_rule import TunedRule, trial_horizons
from pipeline.policies.user_rules.user_function import MEMORY_SIZE, Setting

_COUNTS = ("successes", "failures", "run", "arm")
_TRIAL_ARMS, _TRIAL_PULLS = 20, 150


@dataclass(frozen=True, init=False)
class Custom(TunedRule):
    """Stay on an arm while `stay(successes, failures, run, arm, **settings)` is true, then leave for good.

    It is asked after each pull. `run` is the current run of failures, and `arm` counts from 1. `stay` is a
    function or its dotted name; its further arguments are settings, which a sweep can vary. These are filled
    in, if they have no default and no value:

    - `horizon`. The rule is tuned to each checkpoint, or once to `tuned_for`.
    - `time`: the pulls so far, with the latest.
    - `memory`: an array of 16 floats, zero at the start of a path, which the function may write.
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
        self._adopt("stay", stay, _COUNTS, tuned_for, max_horizon, settings, ("time", "memory", "horizon"))
        compiled = self.function.compiled(bool)
        for horizon in () if self.is_random else trial_horizons(self):
            self._try_out(compiled, horizon)

    @property
    def is_random(self) -> bool:
        return self.function.frozen.is_random

    @property
    def stationary(self) -> bool:
        return not (self.function.reads("arm") or self.remembers_discarded)

    @property
    def remembers_discarded(self) -> bool:
        """The time holds the lengths of the discarded arms' stays."""
        return self.function.reads("memory") or self.function.reads("time")

    def _try_out(self, compiled: Any, horizon: int) -> None:
        """Play a few arms, to catch a rule that raises, or that compiling changes."""
        coin, time, memory = random.Random(0), 0, np.zeros(MEMORY_SIZE)
        for arm in range(1, _TRIAL_ARMS + 1):
            successes = failures = run = 0
            for _ in range(_TRIAL_PULLS):
                failed = coin.random() > (arm * 7 % _TRIAL_ARMS + 1) / _TRIAL_ARMS
                successes, failures, run = successes + (not failed), failures + failed, (run + 1) * failed
                counts, time = (successes, failures, run, arm), time + 1
                if not self.function.agreed_answer(
                    compiled, counts, horizon=horizon, time=time, memory=memory
                ):
                    break
