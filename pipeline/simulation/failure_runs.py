"""The family of the paper's policies."""

import math

import numpy as np

from pipeline.policies.failure_runs import GrowingRun, RunLengths, StationaryRun
from pipeline.priors.base import Prior
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.paths import Paths, Streams
from pipeline.simulation.sketch import Sketch, sketch

FailureRun = StationaryRun | GrowingRun
# Below this, a sketch of the prior would slow the plan of a large grid more than it would improve it.
_QUICK_SECONDS = 2e-3


def fill(prior: Prior, policy: FailureRun, checkpoints: Checkpoints, streams: Streams, paths: Paths) -> None:
    # Planning a sweep calls only `seconds`, and should not wait for numba.
    from pipeline.simulation.arm_table import arm_table
    from pipeline.simulation.round_plan import round_plan
    from pipeline.simulation.run_kernels import fill_paths

    plan = round_plan(prior, policy, int(checkpoints[-1]))
    tally = np.zeros((plan.pools["tallied"].max() + 1, 2))
    fill_paths(plan, arm_table(prior), tally, checkpoints, streams, paths)


def _tail_arms(arms: Sketch, lengths: RunLengths, horizon: int) -> float:
    """Estimate the arms with N past the table, which are never pooled, before one lasts for good."""
    if not lengths.tail_shape:
        return 0.0
    log_arms = (math.log(horizon) / arms.rate) ** lengths.tail_shape - np.log(np.cumsum(arms.weight))
    by_length = math.log(horizon) - math.lgamma(1 + 1 / lengths.tail_shape)
    return lengths.tail_weight * math.exp(min(log_arms.min(), by_length))


def _most_arms(arms: Sketch, run_limit: int, horizon: int) -> float:
    """Estimate how many arms fill the horizon if each has this N."""
    stays = np.expm1(np.minimum(arms.rate * run_limit, 100)) / -np.expm1(-arms.rate)
    return horizon / float(np.minimum(stays, horizon) @ arms.weight)


def seconds(prior: Prior, policy: FailureRun, checkpoints: Checkpoints) -> float:
    horizon, count = int(checkpoints[-1]), len(checkpoints)
    if isinstance(policy, GrowingRun):
        # Arms last for good once a good one turns up with N·λ above log(horizon).
        arms = sketch(prior)
        until_lasting = (1 / np.cumsum(arms.weight) + math.log(horizon) / arms.rate).min()
        jumping = 1e-6 * count + 3e-7 * min(math.sqrt(2 * horizon), until_lasting)
    else:
        jumping = _stationary_seconds(prior, policy.run_lengths(prior), horizon, count)
    return 1e-7 + min(jumping, 3e-9 * horizon)


def _stationary_seconds(prior: Prior, lengths: RunLengths, horizon: int, count: int) -> float:
    depth = math.log1p(horizon / count)

    def pooling(run_limits: float) -> float:
        return count * depth * (3e-7 + 3e-8 * min(run_limits, len(lengths.pmf)))

    if not lengths.tail_shape and pooling(math.inf) < _QUICK_SECONDS:
        return pooling(math.inf)
    arms = sketch(prior)
    pooled = pooling(1 + depth / min(prior.c, arms.rate[np.cumsum(arms.weight) > 1e-8][0]))
    one_by_one = 1e-6 * count + 3e-7 * _most_arms(arms, lengths.first, horizon)
    return min(pooled + 2e-7 * _tail_arms(arms, lengths, horizon), one_by_one)
