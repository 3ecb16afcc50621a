"""The stay's law over its first pulls, exactly, for any boundary.

Of all the orders of f failures in t pulls, the share that the boundary lets through does not depend on θ.
So one pass over the lattice finds it, and θ enters only where an arm is left: at most once for each t.
"""

import math
from functools import lru_cache

import numpy as np
from scipy import fft

from pipeline.exact.arguments import Counts
from pipeline.exact.boundaries.arms import WeightedArms, weighted_arms
from pipeline.exact.fourier_series import DAMPING, Complexes, exponents
from pipeline.exact.inversion import GeneratingFunctions, Totals, invert
from pipeline.exact.renewal import one_minus_exp, renewal
from pipeline.jit import kernel
from pipeline.policies.step_function import StepFunction
from pipeline.priors.base import Floats, Prior

_LEAST_LOG_CHANCE = -50.0


def lattice_totals(prior: Prior, needed: StepFunction, n: Counts, poor_up_to: float | None) -> Totals:
    """Return the totals at rising counts. The work grows as the last count times the failures allowed."""
    pulls = int(n[-1])
    failures = np.arange(1.0, pulls + 1)
    fewest_pulls = np.maximum.accumulate(failures + needed.at(failures))
    most_failures = np.searchsorted(fewest_pulls, np.arange(pulls), side="right")
    # The rarer outcome's count decides how fast the chances change with θ.
    arms = _arms(prior, 1 << pulls.bit_length(), poor_up_to)
    left = np.zeros((3, pulls))
    _fill_departures(most_failures, arms, left)
    staying = arms.amounts.sum(axis=0)[:, None] - np.cumsum(left, axis=1)
    return invert(_WholeCircle(staying.clip(0)), n, tolerance=0.5)


@lru_cache(maxsize=32)
def _arms(prior: Prior, pulls: int, poor_up_to: float | None) -> WeightedArms:
    def scale(failure_rate: Floats) -> Floats:
        """A unit is three standard deviations of the share of successes."""
        return 2 * math.sqrt(pulls) * np.arccos(np.exp(-failure_rate / 2)) / 3

    return weighted_arms(prior, scale, poor_up_to, pulls)


@kernel
def _fill_departures(most_failures: Counts, arms: WeightedArms, left: Floats) -> None:
    """Add the amounts of the arms that are left after each pull."""
    log_theta, log_v = np.log(arms.theta), np.log(arms.v)
    # Place f + 1 holds the share for f failures.
    before, share = np.zeros(len(most_failures) + 2), np.zeros(len(most_failures) + 2)
    before[1] = 1.0
    for t in range(1, len(most_failures)):
        most, per_pull = most_failures[t - 1] + 1, 1 / t
        for f in range(most + 1):
            share[f + 1] = (f * before[f] + (t - f) * before[f + 1]) * per_pull
        if most > most_failures[t]:
            orders = math.lgamma(t + 1) - math.lgamma(most + 1) - math.lgamma(t - most + 1)
            orders += math.log(share[most + 1])
            for arm in range(len(log_v)):
                log_chance = orders + most * log_v[arm] + (t - most) * log_theta[arm]
                if log_chance > _LEAST_LOG_CHANCE:
                    chance = math.exp(log_chance)
                    for total in range(3):
                        left[total, t] += chance * arms.amounts[arm, total]
            share[most + 1] = 0.0
        before, share = share, before


class _WholeCircle(GeneratingFunctions):
    """Every frequency is summed, so that no stay is too nearly periodic."""

    def __init__(self, staying: Floats) -> None:
        self.staying = staying

    def values(self, bands: Counts, indices: Counts) -> Complexes:
        transforms = np.array([self._transforms(band)[:, indices % (2 * band)] for band in bands])
        return renewal(transforms, one_minus_exp(exponents(bands, indices)))

    def _transforms(self, band: int) -> Complexes:
        staying = self.staying[:, :band]
        return fft.fft(staying * np.exp(-DAMPING / band * np.arange(staying.shape[1])), 2 * band)

    def ringing(self, bands: Counts) -> Floats:
        return np.full((3, len(bands)), math.pi)
