"""The user's own boundary: a plain function that gives the successes needed at each failure."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pipeline.policies.boundary import BoundaryPolicy
from pipeline.policies.epochs import EPOCH_STARTS, CountedIn, Epochs
from pipeline.policies.user_rules.tuned_rule import TunedRule
from pipeline.policies.user_rules.user_function import Setting
from pipeline.priors.base import Prior

if TYPE_CHECKING:
    from pipeline.policies.step_function import StepFunction


@dataclass(frozen=True, init=False)
class Boundary(TunedRule, BoundaryPolicy):
    """Leave an arm at its f-th failure if it has fewer than `needed(failures, **settings)` successes.

    `needed` is a function or its dotted name. It must never fall, and may return `math.inf`. Its further
    arguments are settings, which a sweep can vary. If one is `horizon`, with no default and no value, the
    rule is tuned to each checkpoint, or once to `tuned_for`. `max_horizon` stops the replicates early.
    """

    name = "boundary"
    description = "Leaves an arm at a failure if it has fewer successes than the user's function asks for."

    def __init__(
        self,
        needed: Callable[..., Any] | str,
        *,
        tuned_for: int | None = None,
        max_horizon: int | None = None,
        **settings: Setting | None,
    ) -> None:
        self._adopt(
            "needed", needed, ("failures",), tuned_for, max_horizon, settings, ("horizon", *CountedIn)
        )
        for horizon in self._trial_horizons():
            self.function.step_function(horizon)

    def needed(self, prior: Prior, horizon: float) -> "StepFunction":
        return self.function.step_function(int(horizon))

    @property
    def counted_in(self) -> CountedIn | None:
        return next((count for count in CountedIn if self.function.takes(count)), None)

    def epochs(self, prior: Prior, horizon: float) -> Epochs:
        if self.counted_in is None:
            return super().epochs(prior, horizon)
        return Epochs(
            self.counted_in,
            EPOCH_STARTS,
            lambda start: self.function.step_function(int(horizon), before=start),
        )
