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


def most_growing_arms(prior: Prior, horizon: int = MAX_HORIZON) -> float:
    """Return about the most arms that growing_run sees: enough for an arm of some rank to come and to last."""
    lasting = (math.log(horizon) + 5) / np.maximum(_rates_by_rank(prior), 1e-300)
    return min(float(np.min(lasting + 20 / _RANKS)), 3 * math.sqrt(horizon))


def seconds_for_curves(prior: Prior, policy: Policy, checkpoints: Counts) -> float:
    """Return a rough CPU time for `exact_curves`, to plan with."""
    if not isinstance(policy, StationaryRun | GrowingRun):
        return 1e-5
    per_band = (
        2e-4 if isinstance(policy, FixedRun) else 3e-2 if isinstance(policy, HeavyRun) else 2e-3 / prior.c
    )
    return 3e-3 + per_band * min(len(checkpoints), math.log2(checkpoints[-1])) + 1e-6 * len(checkpoints)
