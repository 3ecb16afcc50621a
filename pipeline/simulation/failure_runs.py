"""The family of the paper's policies."""

import math
from functools import lru_cache

import numpy as np

from pipeline.policies.failure_runs import GrowingRun, RunLengths, StationaryRun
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


def _tail_arms(prior: Prior, lengths: RunLengths, horizon: int) -> float:
    """Estimate the arms with N past the table, which are never pooled, before one lasts for good."""
    if not lengths.tail_shape:
        return 0.0
    log_arms = (math.log(horizon) / _best_rates(prior)) ** lengths.tail_shape - np.log(_RANKS)
    by_length = math.log(horizon) - math.lgamma(1 + 1 / lengths.tail_shape)
    return lengths.tail_weight * math.exp(min(log_arms.min(), by_length))


def seconds(prior: Prior, policy: FailureRun, checkpoints: Checkpoints) -> float:
    horizon, count = int(checkpoints[-1]), len(checkpoints)
    depth = math.log1p(horizon / count)
    if isinstance(policy, GrowingRun):
        # Arms last for good once a good one turns up with N·λ above log(horizon).
        arms = min(math.sqrt(2 * horizon), (1 / _RANKS + math.log(horizon) / _best_rates(prior)).min())
        jumping = 1.5e-6 * count + 4e-7 * arms
    else:
        lengths = policy.run_lengths(prior)
        pooled_limits = min(len(lengths.pmf), 1 + depth / min(prior.c, _best_rates(prior)[-1]))
        jumping = count * depth * (3e-7 + 3e-8 * pooled_limits) + 2e-7 * _tail_arms(prior, lengths, horizon)
    return 1e-7 + min(jumping, 5e-9 * horizon)
