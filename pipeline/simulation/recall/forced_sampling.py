"""Sets up `forced_sampling`."""

import math
from functools import partial

from pipeline.policies.recalling import ForcedSampling
from pipeline.priors.base import Prior
from pipeline.simulation.paths import PathSpec, Sampler

TIME_POWER = 0.5


def open_arms(policy: ForcedSampling, path: PathSpec) -> int:
    return math.isqrt(2 * math.isqrt(path.last_pull)) + 2


def sampler(prior: Prior, policy: ForcedSampling, path: PathSpec) -> Sampler:
    from pipeline.simulation.draws.arm_table import arm_table
    from pipeline.simulation.recall.forced_sampling_kernel import fill_paths

    return partial(fill_paths, arm_table(prior), open_arms(policy, path))
