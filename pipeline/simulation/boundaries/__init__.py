"""Simulates every boundary: the arm is left at its f-th failure if it has fewer than needed(f) successes.

`epoch_sampler` takes replicates from one epoch's boundary to the next. `kernel` plays an epoch, and `stay`
one arm. `short_stays` and `typed_stays` tabulate the stays that can be pooled, and `pools` picks some.
"""

import math

import numpy as np

from pipeline.policies.boundary import BoundaryPolicy
from pipeline.priors.base import Prior
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.paths import PathSpec, Sampler

_SECONDS_PER_ROUND = 2e-7


def rough_seconds(policy: BoundaryPolicy, checkpoints: Checkpoints) -> float:
    """Each checkpoint takes about log² of the pulls before it in rounds and in arms played singly."""
    pulls = np.diff(checkpoints, prepend=0) if policy.single_path else checkpoints
    return _SECONDS_PER_ROUND * float((np.log1p(pulls) ** 2).sum())


def sampler(prior: Prior, policy: BoundaryPolicy, path: PathSpec, recall_after: float = math.inf) -> Sampler:
    """Once `recall_after` arms have been left, the one with the most successes is kept for good."""
    from pipeline.simulation.boundaries.epoch_sampler import EpochSampler

    return EpochSampler(prior, policy.epochs(prior, path.tuning), path.horizon, recall_after)
