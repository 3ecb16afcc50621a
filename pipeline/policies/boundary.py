"""Policies that leave an arm at its f-th failure if it has fewer than needed(f) successes.

needed never falls. If needed(f)/(needed(f) + f) tends to a bar, the law of large numbers decides the long
run: an arm with θ above the bar may be kept for good, and one below it has a finite mean stay.
"""

import math
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from pipeline.checks import MAX_HORIZON
from pipeline.policies.base import Kind
from pipeline.policies.epochs import CountedIn, Epochs
from pipeline.policies.horizons import Stoppable
from pipeline.policies.theory import (
    RANDOM_LIMIT,
    Verdict,
    has_finite_stay,
    not_optimal,
    optimal,
    unknown,
    unknown_moment,
)
from pipeline.priors.base import Prior

if TYPE_CHECKING:
    from pipeline.policies.step_function import StepFunction

# A boundary's slope is taken to have settled if it changes by less than this between these failures.
_FAR_FAILURES = np.array([1e10, MAX_HORIZON])
_SETTLED = 0.01


def keeps_above(prior: Prior, bar: float) -> Verdict:
    """Decide for a policy that leaves every arm with θ ≤ bar < c, and may keep any other for good."""
    if prior.atoms is not None and prior.atoms.theta[1] <= bar:
        return optimal(prior, "The only arms that it can keep for good have θ = c, and it finds one.")
    return RANDOM_LIMIT


def finite_mean_stay(prior: Prior) -> Verdict:
    """Return the verdict whose limit `pipeline.exact` fills in from the stay's law."""
    return not_optimal(prior, math.nan, "Renewal reward theorem: the mean stay is finite.")


class BoundaryPolicy(Stoppable, ABC):
    """A subclass states `needed`, and so gets the sampler, the exact curves and a verdict."""

    kind = Kind.BOUNDARY

    @abstractmethod
    def needed(self, prior: Prior, horizon: float) -> "StepFunction":
        """Return the successes needed to stay at each failure, for the true prior and one of `tunings`."""

    def epochs(self, prior: Prior, horizon: float) -> Epochs:
        """Return each epoch's boundary. A stationary policy has one, which is `needed`."""
        return Epochs.one(self.needed(prior, horizon))

    @property
    def counted_in(self) -> CountedIn | None:
        """What ends an epoch, or None if there is only one."""
        return None

    @property
    def stationary(self) -> bool:
        return self.kind is Kind.BOUNDARY and self.counted_in is None

    @property
    def remembers_discarded(self) -> bool:
        """The pulls before an arm are the lengths of the discarded arms' stays."""
        return super().remembers_discarded or self.counted_in is CountedIn.PULLS

    def only_boundary(self, prior: Prior) -> "StepFunction | None":
        return self.first_boundary(prior) if self.stationary and self.single_path else None

    def first_boundary(self, prior: Prior) -> "StepFunction":
        """Return the first arm's boundary, under a policy that has a single path."""
        return self.epochs(prior, self.tunings(np.ones(1))[0]).boundary(0)

    def long_run_of_one_path(self, prior: Prior) -> Verdict:
        return self.from_first_epoch(self._from_slope(prior))

    def from_first_epoch(self, if_stationary: Verdict) -> Verdict:
        """Return the verdict, given the one that would hold if every arm had the first arm's boundary."""
        # If the first arm can be kept for good although it is below c, the later boundaries do not matter.
        if self.counted_in is None or if_stationary == RANDOM_LIMIT:
            return if_stationary
        return unknown("No theorem here covers a boundary that changes as the run goes on.")

    def _from_slope(self, prior: Prior) -> Verdict:
        """Decide from the boundary's slope far out."""
        needed = self.first_boundary(prior).at(_FAR_FAILURES)
        if math.isinf(needed[-1]):
            return _few_failures(prior)
        slopes = needed / _FAR_FAILURES
        earlier, last = (slopes / (1 + slopes)).tolist()
        if needed[0] == needed[-1]:
            return keeps_above(prior, 0.0)
        # The bar lies from `low` to `high`. A slope that still moves may go on to either end.
        margin = 2 * abs(last - earlier) + 1e-14
        low = 0.0 if slopes[-1] < (1 - _SETTLED) * slopes[0] else last - margin
        high = 1.0 if slopes[-1] > (1 + _SETTLED) * slopes[0] else last + margin
        if prior.c < low:
            return finite_mean_stay(prior)
        if prior.c > high and (found := keeps_above(prior, low)) == keeps_above(prior, high):
            return found
        return unknown("Its boundary's slope, up to 1e15 failures, does not settle which arms it can keep.")


def _few_failures(prior: Prior) -> Verdict:
    """Every arm is left by some failure, so its mean stay is of the order of 1/(1 − θ)."""
    finite = has_finite_stay(prior, 1)
    if finite is None:
        return unknown_moment("E[1/(1 − θ)]")
    if finite:
        return finite_mean_stay(prior)
    return optimal(prior, "Strong law: E[1/(1 − θ)] is infinite, and only poor arms have a finite mean stay.")
