"""Quick estimates of what a cell's curves take."""

import math
from functools import lru_cache

import numpy as np

from pipeline.checks import MAX_HORIZON
from pipeline.exact.arguments import Counts
from pipeline.policies.base import Policy
from pipeline.policies.failure_runs import FixedRun, GrowingRun, HeavyRun, StationaryRun
from pipeline.priors.base import Floats, Prior

_RANKS = np.geomspace(1e-7, 0.9, 24)


@lru_cache(maxsize=4096)
def _rates_by_rank(prior: Prior) -> Floats:
    return prior.quantile(_RANKS, 1 - _RANKS).failure_rate(prior.c)


@lru_cache(maxsize=4096)
def most_growing_arms(prior: Prior, horizon: int = MAX_HORIZON) -> float:
    """Return about the most arms that growing_run sees: enough for one of some rank to come and to last."""
    lasting = (math.log(horizon) + 5) / np.maximum(_rates_by_rank(prior), 1e-300)
    return min(float(np.min(lasting + 20 / _RANKS)), 3 * math.sqrt(horizon))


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
