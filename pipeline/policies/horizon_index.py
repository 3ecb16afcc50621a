"""The policy that nearly attains the least possible regret."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from pipeline.policies.base import Fidelity, ReadsPrior
from pipeline.policies.boundary import keeps_above
from pipeline.policies.clocks import TunedBoundary
from pipeline.policies.horizons import optimal_when_tuned
from pipeline.policies.theory import Verdict
from pipeline.priors.base import Prior

if TYPE_CHECKING:
    from pipeline.policies.step_function import StepFunction


@dataclass(frozen=True)
class HorizonIndex(ReadsPrior, TunedBoundary):
    """Use, on one fresh arm after another, the stopping rule that attains a fresh arm's index for n pulls.

    The index is the largest E[successes]/E[pulls] over rules that stop by the n-th pull, and gives
    `least_regret`. Each checkpoint has a run tuned to it, unless `tuned_for` fixes n. An arm that outlasts
    n pulls is kept for good. `assumed` builds the rule from another prior than the true one.
    With `clock="pulls"` or `"stay"` it is told no horizon, and stays near the least regret on one path.
    """

    name = "horizon_index"
    description = (
        "Stays while the arm's finite-horizon index is at least a fresh arm's. That index depends on the "
        "prior and the horizon."
    )
    source, fidelity = "Gittins's calibration, with a horizon in place of a discount", Fidelity.PROJECT

    def needed(self, prior: Prior, horizon: float) -> "StepFunction":
        # These load numba, which a plan does not need.
        from pipeline.gittins.finite_horizon import best_stopping
        from pipeline.policies.step_function import from_knots

        rule = best_stopping(self.believed(prior), int(horizon))
        return from_knots(rule.failures, rule.successes)

    def long_run_of_one_path(self, prior: Prior) -> Verdict:
        """The boundary asks for at least one success, and for no more than n."""
        return keeps_above(prior, 0.0)

    def long_run_when_tuned(self, prior: Prior) -> Verdict:
        if self.believed(prior) != prior:
            return super().long_run_when_tuned(prior)
        return optimal_when_tuned(
            prior,
            "Wald's equation: the stays that it starts last at most 2n pulls in all, at an average gap of c "
            "less a fresh arm's index, and that index tends to c.",
        )
