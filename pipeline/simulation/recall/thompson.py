"""Sets up `thompson`."""

from functools import partial

from pipeline.policies.horizons import given_or_root
from pipeline.policies.recalling import Thompson
from pipeline.priors.base import Prior
from pipeline.simulation.paths import PathSpec, Sampler

TIME_POWER = 1


def open_arms(policy: Thompson, path: PathSpec) -> int:
    return int(given_or_root(policy.arms, path.tuning))


def sampler(prior: Prior, policy: Thompson, path: PathSpec) -> Sampler:
    from pipeline.simulation.draws.arm_table import arm_table
    from pipeline.simulation.recall.thompson_kernel import fill_paths

    return partial(fill_paths, arm_table(prior), open_arms(policy, path))
