"""What a sampler is given: one path's settings to build its tables for, and then batches to fill."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.priors.base import Floats

# A gauge is two numbers that a kernel shares with the thread that watches it: the pulls of the path in play,
# which are NaN while no kernel runs, and whether the kernel should stop.
Gauge = Floats
PULLS, STOP = range(2)


class CutShort(Exception):
    """Raised inside a kernel whose gauge tells it to stop."""


class PathSpec(NamedTuple):
    """One path of a replicate. A policy that is tuned to each checkpoint has a path for each."""

    tuning: float  # the rule's n: one of `policy.tunings`
    # Whatever changes the draws is built for `horizon`, so that stopping early changes no number.
    horizon: int
    last_pull: int


class Batch(NamedTuple):
    """One path of consecutive replicates. Row i uses stream number `first_replicate + i` under `key`."""

    key: NDArray[np.uint64]
    first_replicate: int
    checkpoints: NDArray[np.int64]
    paths: Any  # the recorder's `Paths`
    first_column: int  # where the first of these checkpoints goes
    gauge: Gauge


# Holds the tables for one prior, policy and path, and fills any batch of that path.
Sampler = Callable[[Batch], object]
