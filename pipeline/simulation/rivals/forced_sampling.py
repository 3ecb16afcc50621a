"""The family of `forced_sampling`."""

import math

from pipeline.policies.recalling import ForcedSampling
from pipeline.priors.base import Prior
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.paths import Paths, Streams


def _most_arms(checkpoints: Checkpoints) -> int:
    return math.isqrt(2 * math.isqrt(int(checkpoints[-1]))) + 2


def fill(
    prior: Prior, policy: ForcedSampling, checkpoints: Checkpoints, streams: Streams, paths: Paths
) -> None:
    from pipeline.simulation.arm_table import arm_table
    from pipeline.simulation.rivals.forced_sampling_kernel import fill_paths

    fill_paths(arm_table(prior), _most_arms(checkpoints), checkpoints, streams, paths)


def seconds(prior: Prior, policy: ForcedSampling, checkpoints: Checkpoints) -> float:
    # Arms that share the best θ keep overtaking one another.
    tied = prior.atoms is not None and prior.c < 1
    each = 1e-7 + tied * 2e-9 * _most_arms(checkpoints)
    return 1e-7 * len(checkpoints) + each * math.sqrt(checkpoints[-1])
