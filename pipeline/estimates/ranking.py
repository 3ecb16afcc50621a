"""The best policy is the one of least mean regret. One beats another if their intervals are disjoint."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.estimates.mean_regret import Estimates
from pipeline.estimates.moments import Flags
from pipeline.priors.base import Floats


class Leaders(NamedTuple):
    best: NDArray[np.intp]  # over (prior, n); −1 where no policy has a value
    unbeaten: Flags  # over (prior, policy, n): the best, and those tied with it


def has_least_mean(found: Estimates) -> Flags:
    """Say where no policy's mean is lower. An exact value is given the benefit of its numerical error."""
    return np.where(found.exact, found.low, found.mean) <= np.fmin.reduce(found.mean, axis=1, keepdims=True)


def leaders(found: Estimates) -> Leaders:
    """Return the best policy, and all that nobody beats. Of exact ties, the first always leads."""
    unbeaten = found.low <= np.fmin.reduce(found.high, axis=1, keepdims=True)
    return Leaders(np.where(unbeaten.any(axis=1), has_least_mean(found).argmax(axis=1), -1), unbeaten)


def ranks(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Return the best and the worst place that each policy could hold, on one prior at one checkpoint."""
    present = ~np.isnan(low)
    best = 1 + np.searchsorted(np.sort(high[present]), low, side="left")
    worst = np.searchsorted(np.sort(low[present]), high, side="right")
    return np.where(present, best, np.nan), np.where(present, worst, np.nan)
