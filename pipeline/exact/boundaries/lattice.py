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
from pipeline.exact.boundaries.groups import Departures
from pipeline.exact.fourier_series import DAMPING, Complexes, exponents
from pipeline.exact.inversion import ARMS, POOR, REGRET, GeneratingFunctions, Totals, invert
from pipeline.exact.renewal import one_minus_exp, renewal
from pipeline.kernels.jit import helper, kernel
from pipeline.policies.step_function import StepFunction
from pipeline.priors.base import Floats, Prior

_LEAST_LOG_CHANCE = -45.0


def lattice_departures(
    prior: Prior, needed: StepFunction, pulls: int, poor_up_to: float | None
) -> Departures:
    """Return the law of a stay. Row t < `pulls` is left after t pulls. The last, at infinity, is the rest.

    The work grows as the pulls times the failures allowed.
    """
    failures = np.arange(1.0, pulls + 1)
    fewest_pulls = np.maximum.accumulate(failures + needed.at(failures))
    most_failures = np.searchsorted(fewest_pulls, np.arange(pulls), side="right")
    # Rounded up, so that a policy's tunings share their arms.
    arms = _arms(prior, 1 << pulls.bit_length(), poor_up_to)
    left = np.zeros((3, pulls))
    _fill_departures(most_failures, arms, left)
    rest = (arms.amounts.sum(axis=0) - left.sum(axis=1)).clip(0)
    times = np.append(np.arange(pulls), math.inf)
    return Departures(np.repeat(times[:, None], 3, axis=1), np.vstack([left.T, rest]))


def lattice_totals(prior: Prior, needed: StepFunction, n: Counts, poor_up_to: float | None) -> Totals:
    """Return the totals at rising counts."""
    left = lattice_departures(prior, needed, int(n[-1]), poor_up_to).amounts
    return invert(_WholeCircle(np.cumsum(left[:0:-1], axis=0)[::-1].T), n, tolerance=0.5)


@lru_cache(maxsize=32)
def _arms(prior: Prior, pulls: int, poor_up_to: float | None) -> WeightedArms:
    def scale(failure_rate: Floats) -> Floats:
        """A unit is three standard deviations of the share of successes."""
        return 2 * math.sqrt(pulls) * np.arccos(np.exp(-failure_rate / 2)) / 3

    return weighted_arms(prior, scale, poor_up_to, pulls)


@kernel
def _fill_departures(most_failures: Counts, arms: WeightedArms, left: Floats) -> None:
    """Fill in the amounts of the arms that are left after each pull."""
    log_theta, log_v, likeliest = np.log(arms.theta), np.log(arms.v), 0
    # Place f + 1 holds the share for f failures.
    before, share = np.zeros(len(most_failures) + 2), np.zeros(len(most_failures) + 2)
    before[1], failures = 1.0, np.arange(float(len(most_failures) + 1))
    for t in range(1, len(most_failures)):
        most = most_failures[t - 1] + 1
        _add_a_pull(before[: most + 1], before[1:], failures, t, share[1:])
        if most > most_failures[t]:
            orders = math.lgamma(t + 1) - math.lgamma(most + 1) - math.lgamma(t - most + 1)
            orders += math.log(share[most + 1])
            share[most + 1] = 0.0
            while likeliest > 0 and arms.v[likeliest - 1] * t >= most:
                likeliest -= 1
            while likeliest < len(log_v) and arms.v[likeliest] * t < most:
                likeliest += 1
            # The chance falls on either side of v = most/t.
            regret = poor = every = 0.0
            for arm, step in ((likeliest, 1), (likeliest - 1, -1)):
                while 0 <= arm < len(log_v):
                    log_chance = orders + most * log_v[arm] + (t - most) * log_theta[arm]
                    if log_chance < _LEAST_LOG_CHANCE:
                        break
                    chance = math.exp(log_chance)
                    regret += chance * arms.amounts[arm, REGRET]
                    poor += chance * arms.amounts[arm, POOR]
                    every += chance * arms.amounts[arm, ARMS]
                    arm += step
            left[REGRET, t], left[POOR, t], left[ARMS, t] = regret, poor, every
        before, share = share, before


@helper
def _add_a_pull(one_fewer: Floats, as_many: Floats, failures: Floats, pulls: int, share: Floats) -> None:
    """Of the orders with f failures, f/pulls end in a failure."""
    per_pull = 1 / pulls
    for f in range(len(one_fewer)):
        share[f] = (failures[f] * one_fewer[f] + (pulls - failures[f]) * as_many[f]) * per_pull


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
