"""The stay's transforms in closed form, for a boundary whose corners all lie within a few failures.

Until a corner at f failures is due, an arm that has failed k times stays for f − k more failures. With
q = vz/(1 − θz), that wait has the transform (1 + q + … + q^(f−k−1))/(1 − θz). So each corner adds the waits
of the arms that passed the corner before, less what is left of the waits of those that pass it too.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.fourier_series import Complexes, exponents
from pipeline.exact.powers import one_minus_exp
from pipeline.exact.stay_law import StayLaw
from pipeline.kernels.jit import kernel
from pipeline.policies.step_function import StepFunction
from pipeline.priors.base import Floats, Prior
from pipeline.stays.nodes import LEAST_CHANCE, TOTALS, Nodes, nodes_met

MOST_FAILURES = 32
# The work at each arm and point is the sum of the corners' failures.
_MOST_WORK = 140
_NO_CHANCE = 1e-40


class Corners(NamedTuple):
    failures: list[int]
    due: list[float]


def few_corners(needed: StepFunction, horizon: float) -> Corners | None:
    """Return the corners, up to the first that is due past the horizon, or None if they are not few."""
    corners, level = Corners([], []), 0.0
    while math.isfinite(level) and (not corners.due or corners.due[-1] < horizon):
        failures = float(needed.first_above(level))
        if math.isinf(failures):
            break
        if failures > MOST_FAILURES or failures + sum(corners.failures) > _MOST_WORK:
            return None
        level = float(needed.at(failures))
        corners.failures.append(int(failures))
        corners.due.append(failures + level - 1)
    return corners


class FewFailures(StayLaw):
    def __init__(self, prior: Prior, corners: Corners, poor_up_to: float | None, horizon: float) -> None:
        self.arms = _arms(prior, max(corners.failures, default=1), poor_up_to, horizon)
        # The chance of passing the corners so far with each count of failures, and when the last was due.
        passed, start = np.ones((len(self.arms.v), 1)), 0.0
        waits = []
        for failures, due in zip(*corners, strict=True):
            waits.append((start, _waits(passed, failures)))
            if math.isinf(due):
                passed = 0 * passed
                break
            passed, start = _after(passed, self.arms, due - start, failures), due
            waits.append((start, -_waits(passed, failures)))
        self.kept, self.kept_from = passed.sum(axis=1) @ self.arms.amounts, start
        # Two waits that start together make one polynomial in q.
        self.starts, place = np.unique([start for start, _ in waits], return_inverse=True)
        self.terms = np.zeros((len(self.arms.v), len(self.starts), max(corners.failures, default=1)))
        for at, (_, terms) in zip(place, waits, strict=True):
            self.terms[:, at, : terms.shape[1]] += terms

    def transforms(self, bands: Counts, indices: Counts) -> Complexes:
        s = exponents(bands, indices).ravel()
        for_good = np.outer(self.kept, np.exp(-s * self.kept_from) / one_minus_exp(s))
        return (self.transforms_until_kept(s) + for_good).reshape(-1, len(bands), len(indices)).swapaxes(0, 1)

    def transforms_until_kept(self, s: Complexes) -> Complexes:
        transforms = np.zeros((len(TOTALS), len(s)), complex)
        _add_waits(self.arms, self.terms, np.exp(-np.outer(self.starts, s)), one_minus_exp(s), transforms)
        return transforms


@lru_cache(maxsize=32)
def _arms(prior: Prior, failures: int, poor_up_to: float | None, horizon: float) -> Nodes:
    def scale(failure_rate: Floats) -> Floats:
        """The chance of m successes in a row is one function of log m − log(−log θ), whatever m is."""
        success_rate = -np.log1p(-np.exp(-failure_rate.clip(1e-3)))
        return -np.log(success_rate + max(1e-3 / horizon, LEAST_CHANCE)) * math.sqrt(1 + failures / 4)

    return nodes_met(prior, scale, poor_up_to, horizon)


def _waits(passed: Floats, failures: int) -> Floats:
    """Return the coefficients of qʲ: the chance of fewer than `failures` − j failures."""
    return np.cumsum(passed, axis=1)[:, np.arange(failures)[::-1].clip(max=passed.shape[1] - 1)]


def _after(passed: Floats, arms: Nodes, pulls: float, failures: int) -> Floats:
    """Return the chances of 0 to `failures` − 1 failures, so many pulls later."""
    added = np.arange(min(failures, pulls + 1))
    log_orders = np.append(0.0, np.cumsum(np.log((pulls - added[:-1]) / added[1:])))
    log_theta = np.where(arms.v < 0.5, np.log1p(-arms.v.clip(max=0.5)), np.log(arms.theta))
    chances = np.exp(log_orders + np.outer(np.log(arms.v), added) + np.outer(log_theta, pulls - added))
    after = np.zeros((len(passed), failures + passed.shape[1]))
    for before, chance in enumerate(passed.T):
        after[:, before : before + len(added)] += chance[:, None] * chances
    return after[:, :failures]


@kernel
def _add_waits(
    arms: Nodes, terms: Floats, delays: Complexes, one_minus_z: Complexes, transforms: Complexes
) -> None:
    """Add Σ z^start · polynomial(q) / (1 − θz) over the arms. `delays` holds each z^start."""
    points = len(one_minus_z)
    q, per_failure = np.empty_like(one_minus_z), np.empty_like(one_minus_z)
    polynomial, stay = np.empty_like(one_minus_z), np.empty_like(one_minus_z)
    for arm in range(len(terms)):
        theta, v = arms.theta[arm], arms.v[arm]
        for point in range(points):
            below = v + theta * one_minus_z[point]
            per_failure[point] = below.conjugate() * (1 / (below.real**2 + below.imag**2))
            q[point] = v * (1 - one_minus_z[point]) * per_failure[point]
            stay[point] = 0
        for start in range(len(delays)):
            begun = False
            for power in range(terms.shape[2] - 1, -1, -1):
                term = terms[arm, start, power]
                if begun:
                    for point in range(points):
                        polynomial[point] = polynomial[point] * q[point] + term
                elif abs(term) > _NO_CHANCE:
                    begun = True
                    polynomial[:] = term
            for point in range(points if begun else 0):
                stay[point] += delays[start, point] * polynomial[point]
        for total in range(len(transforms)):
            for point in range(points):
                transforms[total, point] += arms.amounts[arm, total] * (stay[point] * per_failure[point])
