"""The family of `ucb_air`."""

import math

import numpy as np

from pipeline.policies.recalling import UCBAir
from pipeline.priors.base import Prior
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.paths import Paths, Streams
from pipeline.simulation.rivals.costs import check_open_arms, sketch


def _most_arms(policy: UCBAir, checkpoints: Checkpoints) -> int:
    return int(float(checkpoints[-1]) ** (policy.beta / (policy.beta + 1))) + 2


def fill(prior: Prior, policy: UCBAir, checkpoints: Checkpoints, streams: Streams, paths: Paths) -> None:
    from pipeline.simulation.arm_table import arm_table
    from pipeline.simulation.rivals.ucb_air_kernel import fill_paths

    leaves = 1 << _most_arms(policy, checkpoints).bit_length()
    fill_paths(arm_table(prior), policy.beta, leaves, checkpoints, streams, paths)


def seconds(prior: Prior, policy: UCBAir, checkpoints: Checkpoints) -> float:
    arms, horizon = _most_arms(policy, checkpoints), float(checkpoints[-1])
    check_open_arms(prior, policy, arms, checkpoints)
    # The lead changes at about half of the pulls that rule an arm out, but close rivals take long turns.
    failure, shortfall, weight = sketch(prior)
    gap = shortfall.clip(1e-3)
    pulls = np.minimum(30 / gap + 20 * failure * (1 - failure) / gap**2, 3000)
    changes = min(arms * float(pulls @ weight), horizon) / 2
    return 1e-7 * len(checkpoints) + (changes + arms) * 1.5e-8 * math.log2(2 * arms)
