"""The family of `thompson`."""

import numpy as np

from pipeline.checks import InputError
from pipeline.policies.horizons import given_or_root
from pipeline.policies.recalling import Thompson
from pipeline.priors.base import Prior
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.paths import Paths, Streams
from pipeline.simulation.rivals.costs import MAX_OPEN_ARMS, check_open_arms, sampled_runs


def fill(prior: Prior, policy: Thompson, checkpoints: Checkpoints, streams: Streams, paths: Paths) -> None:
    from pipeline.simulation.arm_table import arm_table
    from pipeline.simulation.rivals.thompson_kernel import fill_paths

    subsamples = given_or_root(policy.arms, policy.tunings(checkpoints)).astype(np.int64)
    fill_paths(arm_table(prior), subsamples, checkpoints, streams, paths)


def seconds(prior: Prior, policy: Thompson, checkpoints: Checkpoints) -> float:
    tunings, lengths, stands_for = sampled_runs(policy.tunings(checkpoints), checkpoints)
    arms = given_or_root(policy.arms, tunings)
    if policy.single_path and arms[0] > MAX_OPEN_ARMS:
        raise InputError(
            f"{policy.label} holds {arms[0]:.3g} arms in memory from the start, and the limit is "
            f"{MAX_OPEN_ARMS:,}. Use fewer arms, or a smaller tuned_for."
        )
    check_open_arms(prior, policy, arms.max(), checkpoints)
    return float(stands_for * (2e-7 * arms + lengths * 4e-8 * np.log2(2 * arms)).sum())
