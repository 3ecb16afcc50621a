"""What a round pools, by the pulls left before the checkpoint, as the kernel reads it.

The arms come in blocks, within which N has one law. A stationary policy has one endless block. A schedule has
a block for each value of N, and nearby values share a band. So run limits are kept as offsets from a block's
least N, which is `first_run` for a law and the schedule's value otherwise.
"""

from typing import NamedTuple

import numpy as np

from pipeline.policies.step_function import StepFunction
from pipeline.priors.base import Floats

# Nanoseconds for a single arm, in the fixed cost model that chooses the pools.
SINGLE_ARM_COST = 90.0
# Above this, a lone run limit's attempts are totalled by bits, and not length by length.
LONGEST_TALLIED_RUN = 256

POOL = np.dtype(
    [
        ("steps", "?"),  # go pull by pull instead
        ("first_node", "i8"),
        ("nodes", "i8"),
        ("first_panel", "i8"),
        ("single_panels", "i8"),  # how many are not pooled
        ("tallied", "i8"),  # the longest attempt that its nodes tally
        ("pulls", "f8"),  # the mean of the pooled pulls, per fresh arm
        ("variance", "f8"),
        ("scale", "f8"),
        ("single_spacing", "f8"),  # fresh arms per single arm
        ("cost", "f8"),  # of settling it
        ("arms", "f8"),  # about how many it takes to use up the level's pulls
    ]
)


class RoundPlan(NamedTuple):
    pools: np.ndarray  # (band, level). A level is half an octave of the pulls left: from 2^i or 1.5 · 2^i
    bands: Floats  # (least or greatest N, band). A schedule's band 0 pools nothing, and takes any other N
    nodes: np.ndarray
    panels: np.ndarray  # for each band: the last to be pooled come first
    weight_so_far: Floats  # for each band: the running sum of those panels' weights
    longest_tallied: int
    schedule: StepFunction
    first_run: int  # 0 for a schedule
    run_pmf: Floats
    run_weight_of_last: Floats  # entry i is the total weight of the last i + 1 run limits
    tail: Floats  # log x and log(−log P(N > x)), past the table; empty if there is no tail
