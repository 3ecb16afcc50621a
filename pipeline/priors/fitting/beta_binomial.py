"""The Beta prior of greatest beta-binomial likelihood. Its size is a + b."""

import math
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from pipeline.priors.base import Floats
from pipeline.priors.fitting.counts import Counts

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

    def split(point: Floats) -> tuple[float, float]:
        """Map the log of the size, and the log-odds of the mean, onto the allowed a and b."""
        spare = math.exp(point[0])
        return SMALLEST + spare * special.expit(point[1]), SMALLEST + spare * special.expit(-point[1])

    def loss(point: Floats) -> float:
        a, b = split(point)
        return trials.log(a + b) - successes.log(a) - failures.log(b)

    def gradient(point: Floats) -> Floats:
        a, b = split(point)
        shared = trials.slope(a + b)
        by_a, by_b = shared - successes.slope(a), shared - failures.slope(b)
        a, b = a - SMALLEST, b - SMALLEST
        return np.array([a * by_a + b * by_b, (by_a - by_b) * a * b / (a + b)])

    # Arms of very unlike sizes can give two peaks, so start from the best of several sizes.
    sizes = math.log(SMALLEST), math.log(LARGEST - 2 * SMALLEST)
    start = min((np.array([size, _log_odds(counts, size)]) for size in np.linspace(*sizes, 8)), key=loss)
    options = {"ftol": 0, "gtol": 1e-7 * math.sqrt(counts.arms.sum()), "maxls": 8}
    found = optimize.minimize(
        loss, start, method="L-BFGS-B", jac=gradient, bounds=[sizes, (-40, 40)], options=options
    )
    return split(found.x)


def _log_odds(counts: Counts, log_size: float) -> float:
    """Estimate the mean's log-odds, weighting each arm by its precision under a prior of this size."""
    weight = counts.arms / (math.exp(log_size) + counts.trials)
    return float(special.logit((weight @ counts.successes) / (weight @ counts.trials)).clip(-40, 40))
