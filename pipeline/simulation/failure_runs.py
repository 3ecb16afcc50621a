"""The family of the paper's policies."""

import math
from functools import lru_cache

import numpy as np

from pipeline.policies.failure_runs import GrowingRun, StationaryRun
from pipeline.priors.base import Floats, Prior
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.paths import Paths, Streams

FailureRun = StationaryRun | GrowingRun

_RANKS: Floats = np.logspace(-1, -8, 8)


def fill(prior: Prior, policy: FailureRun, checkpoints: Checkpoints, streams: Streams, paths: Paths) -> None:
    # Planning a sweep calls only `seconds`, and should not wait for numba.
    from pipeline.simulation.arm_table import arm_table
    from pipeline.simulation.round_plan import round_plan
    from pipeline.simulation.run_kernels import fill_paths

    plan = round_plan(prior, policy, int(checkpoints[-1]))
    tally = np.zeros((plan.pools["tallied"].max() + 1, 2))
    fill_paths(plan, arm_table(prior), tally, checkpoints, streams, paths)


@lru_cache(maxsize=1024)
def _best_rates(prior: Prior) -> Floats:
    return np.maximum(prior.quantile(_RANKS, 1 - _RANKS).failure_rate(prior.c), 1e-300)


def seconds(prior: Prior, policy: FailureRun, checkpoints: Checkpoints) -> float:
    horizon, count = int(checkpoints[-1]), len(checkpoints)
    depth = math.log1p(horizon / count)
    if isinstance(policy, GrowingRun):
        # Arms last for good once a good one turns up with N·λ above log(horizon).
        arms = min(math.sqrt(2 * horizon), (1 / _RANKS + math.log(horizon) / _best_rates(prior)).min())
        jumping = 1.5e-6 * count + 4e-7 * arms
    else:
        pooled_limits = min(len(policy.run_lengths(prior).pmf), 1 + depth / prior.c)
        jumping = count * depth * (3e-7 + 3e-8 * pooled_limits)
    return 1e-7 + min(jumping, 5e-9 * horizon)
