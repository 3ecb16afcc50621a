"""When the Gittins policy leaves an arm, with infinitely many arms from any prior.

A fresh arm, of index ν₀, is always on offer, so the policy stays while the arm's index is at least ν₀. That
boundary is tabulated for the early pulls. Far out, it runs a fixed number of successes below the curve on
which the posterior mean is ν₀, so past the table it keeps its last distance from that curve.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipeline.gittins.accuracy import MAX_POLICY_DISCOUNT, TIE, Floats, checked_discount
from pipeline.gittins.any_prior.kernels import BandStates, Likelihoods, break_even, sweep
from pipeline.priors.base import Prior, check_prior
from pipeline.priors.quadrature import quadrature

# With θ and 1 − θ held above this, every state has a posterior.
_LEAST_CHANCE = 1e-100
_FEWEST_TABULATED_PULLS = 2**14
# Beyond this the curve is straight, and the last anchor extends it past every horizon.
_LAST_COMPUTED_ANCHOR = 2**36
_LAST_ANCHOR = 2.0**52
_ANCHORS_PER_OCTAVE = 4


class StoppingBoundary(NamedTuple):
    """An arm with s successes is left after `table[s]` pulls, or else on the line through the anchors."""

    fresh_index: float
    table: Floats
    anchor_successes: Floats
    anchor_pulls: Floats
    # The boundary never asks for more than slope·pulls + height successes.
    slope: float
    height: float

    def leave_at(self, successes: ArrayLike) -> Floats:
        """Return the pull after which an arm with so many successes is left; infinity if it never is."""
        counts = np.asarray(successes, np.int64)
        far = np.floor(np.interp(counts, self.anchor_successes, self.anchor_pulls)) + 1
        far = np.where(counts < self.anchor_successes[-1], far, np.inf)
        return np.where(counts < len(self.table), np.append(self.table, 0).take(counts, mode="clip"), far)


def _log_ratio(values: Floats, difference: Floats, reference: float) -> Floats:
    near = abs(difference) < reference / 2
    return np.where(near, np.log1p(np.where(near, difference, 0) / reference), np.log(values / reference))


def _nodes(prior: Prior, sure: float, pulls: float) -> Likelihoods:
    """Return nodes that resolve every posterior near `sure`, for up to so many pulls."""
    centre = min(max(sure, _LEAST_CHANCE), 1 - 1e-15)

    def deviations(failure_rate: Floats) -> Floats:
        angle = np.arcsin(np.sqrt(-np.expm1(-failure_rate))) - math.asin(math.sqrt(centre))
        return 2 * np.arcsinh(angle * math.sqrt(pulls))

    theta, shortfall, _, weight = (column.ravel() for column in quadrature(prior, deviations)[:4])
    success, failure = np.maximum([theta, 1 - prior.c + shortfall], _LEAST_CHANCE)
    per_success = _log_ratio(success, theta - centre, centre)
    per_failure = _log_ratio(failure, centre - theta, 1 - centre)
    return Likelihoods(success, failure, np.log(weight), per_success, per_failure, np.empty(len(theta)))


def _pass(
    prior: Prior, discount: float, sure: float, tol: float, pulls: int
) -> tuple[float, NDArray[np.int64]]:
    """Return Newton's next value for ν₀, and the successes needed to stay at each level up to `pulls`."""
    discount = max(discount, _LEAST_CHANCE)
    error = tol * (1 - discount)
    levels = pulls + max(math.ceil(math.log(error / sure) / math.log(discount)), 1) + 1
    nodes, band = _nodes(prior, sure, levels), BandStates(*np.zeros((4, levels + 2)))
    needed = np.zeros(pulls + 1, np.int64)
    sweep(nodes, band, discount, sure, error, needed)
    outcomes = np.array([band.failure[1], band.success[0]]) / (band.failure[1] + band.success[0])
    gain = discount * outcomes @ band.worth[:2] - (sure - outcomes[1])
    return sure + gain / (1 - discount * outcomes @ band.derivative[:2]), needed


def prior_index(prior: Prior, discount: float) -> float:
    """Return ν₀, the index of a fresh arm from this prior. The Gittins policy earns ν₀/(1 − discount)."""
    check_prior(prior)
    return _prior_index(prior, checked_discount(discount, MAX_POLICY_DISCOUNT))


@lru_cache(maxsize=64)
def _prior_index(prior: Prior, discount: float) -> float:
    rule = quadrature(prior)
    mean = float((rule.theta * rule.weight).sum())
    if prior.c <= _LEAST_CHANCE:  # no run of pulls can teach anything
        return mean
    index, accuracy = max(mean, _LEAST_CHANCE), 1e-3
    # Newton's steps rise to the root, and each pass is only as exact as the next step needs.
    while True:
        after = _pass(prior, discount, index, accuracy * index, 0)[0]
        step, index = after / index - 1, min(after, prior.c)
        if accuracy <= TIE / 10 and step < TIE / 10:
            return float(index)
        accuracy = max(min(accuracy, step**2), TIE / 10)


def stopping_boundary(prior: Prior, discount: float) -> StoppingBoundary:
    """Return the Gittins policy's rule for leaving an arm from this prior."""
    return _boundary(prior, prior_index(prior, discount), float(discount))


@lru_cache(maxsize=32)
def _boundary(prior: Prior, fresh_index: float, discount: float) -> StoppingBoundary:
    sure = max(fresh_index, _LEAST_CHANCE) * (1 - TIE)
    pulls = max(_FEWEST_TABULATED_PULLS, round(32 / (1 - discount)))
    needed = np.maximum.accumulate(_pass(prior, discount, sure, TIE * sure / 10, pulls)[1])
    table = np.searchsorted(needed, np.arange(needed[-1]), side="right").astype(float)

    nodes = _nodes(prior, sure, _LAST_COMPUTED_ANCHOR)
    count = math.ceil(_ANCHORS_PER_OCTAVE * math.log2(_LAST_COMPUTED_ANCHOR / pulls))
    anchors = np.geomspace(pulls, _LAST_COMPUTED_ANCHOR, count)
    curve = np.array([break_even(nodes, anchor, sure) for anchor in anchors])
    # The boundary crosses s successes in the pull before table[s]. An index is never below the mean.
    late = np.flatnonzero(table > 0.875 * pulls)
    distances = [break_even(nodes, table[s] - 0.5, sure) - s for s in late[:: len(late) // 64 + 1]]
    curve = np.maximum.accumulate(curve - (max(np.mean(distances), 0) if distances else 0))

    slope = (curve[-1] - curve[-1 - _ANCHORS_PER_OCTAVE]) / (anchors[-1] - anchors[-1 - _ANCHORS_PER_OCTAVE])
    height = max((needed - slope * np.arange(pulls + 1)).max(), (curve - slope * anchors).max() + 1)
    curve = np.append(curve, curve[-1] + slope * (_LAST_ANCHOR - anchors[-1]))
    return StoppingBoundary(
        fresh_index, table, curve, np.append(anchors, _LAST_ANCHOR), float(slope), float(height)
    )
