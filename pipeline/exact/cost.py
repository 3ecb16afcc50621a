"""Quick estimates of what a cell's curves take."""

import math

from pipeline.exact.arguments import Counts
from pipeline.policies.base import Policy
from pipeline.policies.failure_runs import FixedRun, GrowingRun, HeavyRun, StationaryRun
from pipeline.priors.base import Prior


def seconds_for_curves(prior: Prior, policy: Policy, checkpoints: Counts) -> float:
    """Return the CPU time of `exact_curves` at these rising counts, mostly within a factor of 5."""
    if not isinstance(policy, StationaryRun | GrowingRun):
        return 1e-5
    bands = min(len(checkpoints), max(math.log2(checkpoints[-1]) - 5, 1))
    return 2e-3 + bands * _seconds_a_band(prior, policy) + 1e-6 * len(checkpoints)


def _seconds_a_band(prior: Prior, policy: Policy) -> float:
    if isinstance(policy, FixedRun):
        return 5e-5
    if isinstance(policy, HeavyRun):
        return min(1.5e-2, 8e-4 / policy.shape**2)
    if isinstance(policy, GrowingRun):
        return 1.5e-3
    return 2e-4 if prior.c == 1 else 6e-4 / math.sqrt(prior.c)
