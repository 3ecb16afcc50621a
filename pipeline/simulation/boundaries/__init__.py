"""Simulates every boundary: the arm is left at its f-th failure if it has fewer than needed(f) successes.

`outline` reads the boundary, and `stay` plays one arm against it. `short_stays` and `typed_stays` tabulate
the stays that can be pooled, `pools` chooses among them, and `kernel` plays a run.
"""

import math
from functools import partial

import numpy as np

from pipeline.policies.boundary import BoundaryPolicy
from pipeline.priors.base import Prior
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.paths import Run, Sampler

_SECONDS_PER_ROUND = 2e-7


def rough_seconds(policy: BoundaryPolicy, checkpoints: Checkpoints) -> float:
    """Each checkpoint takes about log² of the pulls before it in rounds and in arms played singly."""
    pulls = np.diff(checkpoints, prepend=0) if policy.single_path else checkpoints
    return _SECONDS_PER_ROUND * float((np.log1p(pulls) ** 2).sum())


def sampler(prior: Prior, policy: BoundaryPolicy, run: Run, most_arms: float = math.inf) -> Sampler:
    """Once `most_arms` arms have been left, the one with the most successes is kept for good."""
    from pipeline.simulation.boundaries.kernel import fill_paths
    from pipeline.simulation.boundaries.outline import outline_of
    from pipeline.simulation.boundaries.pools import pools_for
    from pipeline.simulation.draws.arm_table import arm_table

    outline = outline_of(policy.needed(prior, run.tuning), run.horizon)
    pools = pools_for(prior, outline, run.horizon, most_arms)
    return partial(fill_paths, outline, pools, arm_table(prior), most_arms)
