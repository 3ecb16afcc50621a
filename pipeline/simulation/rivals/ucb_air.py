"""The family of `ucb_air`."""

import math

import numpy as np

from pipeline.policies.recalling import UCBAir
from pipeline.priors.base import Prior
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.paths import Paths, Streams
from pipeline.simulation.rivals.costs import check_open_arms, contest

MOST_SCANNED = 256  # a power of two
_SCANNED_PULLS_PER_ARM = 128


def _most_arms(policy: UCBAir, checkpoints: Checkpoints) -> int:
    return int(float(checkpoints[-1]) ** (policy.beta / (policy.beta + 1))) + 2


def _scanned_pulls(policy: UCBAir) -> int:
    """Return how long the arms are few and young enough to be scanned. Arm i + 1 opens after i^(1 + 1/β)."""
    arms = min(MOST_SCANNED - 1, _SCANNED_PULLS_PER_ARM ** min(policy.beta, 2))
    return int(arms * min(arms ** (1 / policy.beta), _SCANNED_PULLS_PER_ARM))


def fill(prior: Prior, policy: UCBAir, checkpoints: Checkpoints, streams: Streams, paths: Paths) -> None:
    from pipeline.simulation.arm_table import arm_table
    from pipeline.simulation.rivals.ucb_air_kernel import fill_paths

    leaves = 1 << _most_arms(policy, checkpoints).bit_length()
    scanned = min(_scanned_pulls(policy), int(checkpoints[-1]))
    fill_paths(arm_table(prior), policy.beta, leaves, scanned, checkpoints, streams, paths)


def seconds(prior: Prior, policy: UCBAir, checkpoints: Checkpoints) -> float:
    arms, horizon = _most_arms(policy, checkpoints), float(checkpoints[-1])
    check_open_arms(prior, policy, arms, checkpoints)
    field = contest(prior, np.array([arms]), np.array([horizon]))
    pulls = np.minimum(30 / field.gap + 20 * field.variance / field.gap**2, field.most_pulls)
    # Arms take turns at about every other pull until their variance shows, and then ever longer turns.
    turns = np.minimum(pulls, 30 / field.variance + 100 * field.lead_changes(pulls))
    changes = min(arms * float(turns[0] @ field.weight), horizon) / 2
    return 1e-7 * len(checkpoints) + (changes + arms) * 1.5e-8 * math.log2(2 * arms)
