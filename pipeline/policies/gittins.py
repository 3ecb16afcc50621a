"""The policy that is best for the discounted reward."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from pipeline import gittins
from pipeline.gittins.accuracy import MAX_POLICY_DISCOUNT, checked_discount
from pipeline.policies.base import Fidelity, ReadsPrior
from pipeline.policies.boundary import BoundaryPolicy, keeps_above
from pipeline.policies.theory import RANDOM_LIMIT, Verdict, unknown
from pipeline.priors.base import Prior

if TYPE_CHECKING:
    from pipeline.policies.step_function import StepFunction


@dataclass(frozen=True)
class Gittins(ReadsPrior, BoundaryPolicy):
    """Stay while the arm's Gittins index, under the prior's own posterior, is at least a fresh arm's."""

    name = "gittins"
    description = (
        "Stays while the arm's Gittins index is at least a fresh arm's, which is best for the discounted "
        "reward."
    )
    source, fidelity = "Gittins's index theorem", Fidelity.PROJECT
    discount: float = 0.99

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(discount=checked_discount(self.discount, MAX_POLICY_DISCOUNT))

    def needed(self, prior: Prior, horizon: float) -> "StepFunction":
        return _needed(self.believed(prior), self.discount)

    def long_run_of_one_path(self, prior: Prior) -> Verdict:
        """An arm's index tends to its θ, so only one with θ above a fresh arm's index can be kept."""
        if self.believed(prior) != prior:
            return super().long_run_of_one_path(prior)
        if prior.atoms is None:
            return RANDOM_LIMIT
        theta, weight = prior.atoms
        mean = float(np.sum(weight * theta))
        # That index lies between the mean and its value if the first pull showed θ.
        if theta[1] < mean:
            return keeps_above(prior, mean)
        if theta[1] > (1 - self.discount) * mean + self.discount * np.sum(weight * theta.clip(theta[1])):
            return RANDOM_LIMIT
        index = gittins.prior_index(prior, self.discount)
        if math.isclose(theta[1], index, rel_tol=1e-8):
            return unknown("The second-best θ ties with a fresh arm's index.")
        return keeps_above(prior, index)


@lru_cache(maxsize=32)
def _needed(prior: Prior, discount: float) -> "StepFunction":
    """Turn the pull that ends a stay, by successes, into the successes needed, by failures."""
    from pipeline.policies.step_function import from_knots

    rule = gittins.stopping_boundary(prior, discount)
    tabulated = np.arange(len(rule.table))
    far = np.append(len(rule.table), rule.anchor_successes[rule.anchor_successes > len(rule.table)])
    # The most failures that an arm with so many successes outlasts.
    outlasted = np.append(
        rule.table - tabulated - 1, np.interp(far, rule.anchor_successes, rule.anchor_pulls) - far
    )
    return from_knots(np.maximum.accumulate(outlasted), np.append(tabulated, far))
