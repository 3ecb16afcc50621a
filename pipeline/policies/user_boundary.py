"""The user's own boundary: a plain function that gives the successes needed at each failure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pipeline.checks import InputError
from pipeline.policies.clocks import TunedBoundary
from pipeline.policies.epochs import EPOCH_STARTS, CountedIn, Epochs
from pipeline.policies.user_rules.tuned_rule import TunedRule, trial_horizons
from pipeline.policies.user_rules.user_function import Setting
from pipeline.priors.base import Prior

if TYPE_CHECKING:
    from pipeline.policies.step_function import StepFunction


@dataclass(frozen=True, init=False)
class Boundary(TunedBoundary, TunedRule):
    """Leave an arm at its f-th failure if it has fewer than `needed(failures, **settings)` successes.

    `needed` is a function or its dotted name. It must never fall, and may return `math.inf`. Its further
    arguments are settings, which a sweep can vary. These are filled in, if they have no default and no value:

    - `horizon`. The rule is tuned to each checkpoint, or once to `tuned_for`. With `clock="pulls"` or
      `"stay"`, it runs on one path and is told no horizon.
    - `pulls_before` or `arms_before`: what came before this arm, rounded down to a power of two.

    `max_horizon` stops the replicates early.
    """

    name = "boundary"
    description = "Leaves an arm at a failure if it has fewer successes than the user's function asks for."

    def __init__(
        self,
        needed: Callable[..., Any] | str,
        *,
        tuned_for: int | None = None,
        clock: str | None = None,
        max_horizon: int | None = None,
        **settings: Setting | None,
    ) -> None:
        may_be_open = ("horizon", *CountedIn)
        self._adopt(
            "needed", needed, ("failures",), tuned_for, max_horizon, settings, may_be_open, {"clock": clock}
        )
        asked = [count.value for count in CountedIn if self.function.takes(count)]
        if asked and self.clock:
            raise InputError(
                f"{self.rule} takes {asked[0]}, and has clock={self.clock} too. Use only one of them."
            )
        # A faulty rule is refused now, before any work starts.
        for horizon in self.clock_horizons() or trial_horizons(self):
            for start in EPOCH_STARTS if asked else EPOCH_STARTS[:1]:
                self.function.step_function(horizon, before=start)

    @property
    def has_horizon(self) -> bool:
        return self.function.takes_horizon

    @property
    def counted_in(self) -> CountedIn | None:
        return next((count for count in CountedIn if self.function.takes(count)), super().counted_in)

    def needed(self, prior: Prior, horizon: float) -> "StepFunction":
        return self.function.step_function(int(horizon))

    def epochs(self, prior: Prior, horizon: float) -> Epochs:
        if self.clock or self.counted_in is None:
            return super().epochs(prior, horizon)
        return Epochs(
            self.counted_in,
            EPOCH_STARTS,
            lambda start: self.function.step_function(int(horizon), before=start),
        )
