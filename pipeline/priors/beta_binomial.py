"""The Beta prior of greatest beta-binomial likelihood.

For a fixed size a + b, the log-likelihood is concave in a, so the fit is a root inside a search over sizes.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from pipeline.priors.base import Floats
from pipeline.priors.counts import Counts

# The range of `Beta`'s own parameters.
SMALLEST, LARGEST = 1e-3, 1e6


class _Rising(NamedTuple):
    """Σ over arms of log x(x + 1)…(x + count − 1), up to a constant, with equal counts taken together."""

    counts: Floats
    arms: Floats

    @classmethod
    def of(cls, counts: Floats, arms: Floats) -> "_Rising":
        distinct, group = np.unique(counts[counts > 0], return_inverse=True)
        return cls(distinct, np.bincount(group, arms[counts > 0]).astype(float))

    def log(self, x: float) -> float:
        return -float((self.arms * special.betaln(x, self.counts)).sum())

    def slope(self, x: float) -> float:
        return float((self.arms * (special.digamma(x + self.counts) - special.digamma(x))).sum())


def fit_beta(counts: Counts) -> tuple[float, float]:
    """Return a and b, with each at least SMALLEST and their sum at most LARGEST."""
    successes, failures, trials = (
        _Rising.of(column, counts.arms) for column in (counts.successes, counts.failures, counts.trials)
    )

    def best_split(log_size: float) -> tuple[float, float]:
        size = math.exp(log_size)

        def slope(a: float) -> float:
            return successes.slope(a) - failures.slope(size - a)

        if slope(SMALLEST) <= 0:
            return SMALLEST, size - SMALLEST
        if slope(size - SMALLEST) >= 0:
            return size - SMALLEST, SMALLEST
        a = optimize.brentq(slope, SMALLEST, size - SMALLEST, rtol=1e-13)
        return a, size - a

    def loss(log_size: float) -> float:
        a, b = best_split(log_size)
        return trials.log(a + b) - successes.log(a) - failures.log(b)

    # Arms of very unlike sizes can give two peaks, so scan before refining.
    scan = np.linspace(math.log(2.001 * SMALLEST), math.log(LARGEST), 21)
    best = int(np.argmin([loss(log_size) for log_size in scan]))
    around = scan[max(best - 1, 0)], scan[min(best + 1, len(scan) - 1)]
    refined = optimize.minimize_scalar(loss, bounds=around, method="bounded", options={"xatol": 1e-7}).x
    return best_split(min(refined, scan[best], key=loss))
