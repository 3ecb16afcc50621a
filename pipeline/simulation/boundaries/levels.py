"""The levels of pooling, as the kernel reads them. Each pools some of the arms; the others are long."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.priors.base import Floats
from pipeline.simulation.draws.tail_bounds import TAIL_EXPONENT

# A level that leaves more of the arms to be played singly saves nothing.
MOST_LONG = 0.25

LEVEL = np.dtype(
    [
        ("size", "i8"),  # L, for a level of short stays; 0 for a level of types
        ("mean", "f8"),  # of a pooled stay's pulls
        ("variance", "f8"),
        ("span", "f8"),  # the most pulls in a pooled stay
        ("most_successes", "f8"),
        ("long", "f8"),  # the chance that an arm is not pooled
        ("gap_rate", "f8"),  # −log(1 − long)
        ("least_room", "f8"),  # the fewest pulls on which pooling pays
        ("single_room", "f8"),  # and on which drawing its stays one by one does
        # Its stretches of the arrays that the levels share.
        *((name, "i8") for name in ("first_type", "first_outcome", "first_state", "states")),
        *((name, "i8") for name in ("first_strip", "strips")),
    ]
)
OUTCOME = np.dtype([(name, "f8") for name in ("pulls", "chance", "chance_so_far", "shortfall")])
STRIP = np.dtype([(name, "f8") for name in ("best_rank", "width", "long_at_best")])
TYPE = np.dtype([(name, "f8") for name in ("weight", "weight_from_here", "odds", "shortfall")])


class Pools(NamedTuple):
    levels: np.ndarray  # each has fewer long arms than the one before
    outcomes: np.ndarray  # by successes
    guide: NDArray[np.int64]  # entry i is the first outcome whose chance so far exceeds i/len(guide)
    chance_of_last: Floats  # for each level: of its last 1, 2, … outcomes
    log_orders: Floats  # for each level: of its long arms' states
    strips: np.ndarray  # for each level: of the prior
    long_so_far: Floats  # for each level: the running sum of its strips' width × long_at_best
    types: np.ndarray


def level_of(pulls: Floats, variances: Floats | float, chance: Floats, span: float, long: float) -> np.void:
    """Return the level whose pooled stays are this mixture."""
    level = np.zeros(1, LEVEL)[0]
    mean = np.average(pulls, weights=chance)
    variance = np.average((pulls - mean) ** 2 + variances, weights=chance)
    level["mean"], level["variance"], level["span"], level["most_successes"] = mean, variance, span, span
    level["long"], level["gap_rate"], level["single_room"] = long, -math.log1p(-long), math.inf
    # From here on, pooled stays can surely fill a third of the room.
    level["least_room"] = 1.5 * TAIL_EXPONENT * (span + variance / mean) + 30 * mean
    return level
