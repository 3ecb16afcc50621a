"""The stay's law over its first pulls, exactly, for any boundary. At most one state is left at each pull."""

import math
from functools import lru_cache

import numpy as np

from pipeline.exact.boundaries.departures import Departures
from pipeline.policies.step_function import StepFunction
from pipeline.priors.base import Prior
from pipeline.stays.lattice import Survivors, end_stays, last_failures, weigh
from pipeline.stays.nodes import Nodes, binomial_scale, nodes_met

_LEAST_LOG_CHANCE = -45.0


def lattice_departures(
    prior: Prior, needed: StepFunction, pulls: int, poor_up_to: float | None
) -> Departures:
    """Return the law of a stay. Row t < `pulls` is left after t pulls. The last, at infinity, is the rest.

    The work grows as the pulls times the failures allowed.
    """
    # Rounded up, so that a policy's tunings share their nodes.
    nodes = _nodes(prior, 1 << pulls.bit_length(), poor_up_to)
    failures = last_failures(needed, 0, pulls, pulls)
    ended, _ = end_stays(Survivors(), failures, nodes.theta[-1])
    left = np.zeros((pulls + 1, 3))
    left[np.arange(len(failures)) + failures.astype(int)] = weigh(ended, nodes, _LEAST_LOG_CHANCE).by_state
    left[-1] = (nodes.from_here[0] - [column.sum() for column in left.T]).clip(0)
    times = np.append(np.arange(pulls), math.inf)
    return Departures(np.repeat(times[:, None], 3, axis=1), left)


@lru_cache(maxsize=32)
def _nodes(prior: Prior, pulls: int, poor_up_to: float | None) -> Nodes:
    return nodes_met(prior, binomial_scale(pulls, 3), poor_up_to, pulls)
