"""What a kernel is given and what it fills."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.priors.base import Floats


class Streams(NamedTuple):
    """Row i of the paths uses the random stream numbered `first + i` under the cell's key."""

    key: NDArray[np.uint64]
    first: int


class Paths(NamedTuple):
    """Running totals, shaped (replicate, checkpoint) and NaN until filled."""

    successes: Floats
    arms: Floats
    pseudo_regret: Floats
    arm_gap: Floats  # no total: c − θ of the arm that makes the checkpoint's pull
