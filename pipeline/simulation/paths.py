"""What a sampler is given and what it fills."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.priors.base import Floats


class Paths(NamedTuple):
    """What is recorded, shaped (replicate, checkpoint)."""

    successes: Floats
    arms: Floats
    pseudo_regret: Floats
    arm_gap: Floats  # c − θ of the arm that makes the checkpoint's pull; the others are running totals


class Run(NamedTuple):
    """One path of a replicate. A policy that is tuned to each checkpoint has a run for each."""

    tuning: float  # the rule's n: one of `policy.tunings`
    # Whatever changes the draws is built for `horizon`, so that stopping early changes no number.
    horizon: int
    last_pull: int


class Batch(NamedTuple):
    """Consecutive replicates of one run. Row i uses the stream numbered `first_replicate + i` under `key`."""

    key: NDArray[np.uint64]
    first_replicate: int
    checkpoints: NDArray[np.int64]
    paths: Paths
    first_column: int  # where the first of these checkpoints goes


# Holds the tables for one prior, policy and run, and fills any batch of that run.
Sampler = Callable[[Batch], object]
