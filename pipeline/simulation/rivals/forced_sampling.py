"""The family of `forced_sampling`."""

import math

import numpy as np

from pipeline.policies.recalling import ForcedSampling
from pipeline.priors.base import Prior
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.paths import Paths, Streams
from pipeline.simulation.rivals.costs import contest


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
    arms = _most_arms(checkpoints)
    field = contest(prior, np.array([arms]), checkpoints[-1:].astype(float))
    each = 1e-7 + 3e-9 * arms * float(field.rivalry(arms / 2)[0])
    return 1e-7 * len(checkpoints) + each * math.sqrt(checkpoints[-1])
