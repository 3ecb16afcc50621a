"""The prior as a finite list of arms, fine enough for the runs of failures that a policy waits for.

An arm's mean stay is about exp(N·λ), with λ = −log(1 − θ), so the list must resolve N·λ.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from pipeline.exact.gauss import condense
from pipeline.exact.inversion import ARMS, POOR, REGRET
from pipeline.exact.runs.stay_kernel import Nodes
from pipeline.priors.base import Arms, Floats, Prior
from pipeline.priors.quadrature import quadrature

# Past this N·λ, an arm all but surely outlasts the longest horizon.
_OUTLASTS = 42.0
# How much N·λ may change across one Gauss rule.
STRIDE = 2.0
# Below this λ, a sum over whole N smooths as an integral would.
_SMOOTHED_RATE = 0.3
# With one run length, so few nodes cost less to use than to condense.
_FEW_NODES = 700


@dataclass(frozen=True)
class Spread:
    """A scale of λ, on which N·λ moves by at most `STRIDE` a unit, for every N that matters at that λ."""

    shortest: float
    longest: float
    tail_shape: float = 0.0

    def __call__(self, rate: Floats) -> Floats:
        knee = _OUTLASTS / self.longest
        with np.errstate(divide="ignore"):
            e_folds = np.log(np.clip(rate, knee, 1.5 * _OUTLASTS / self.shortest) / knee)
        linear = np.minimum(rate, knee) / knee
        if not self.tail_shape or knee > _SMOOTHED_RATE:
            return _OUTLASTS / STRIDE * (linear + e_folds)
        # Summed over a Weibull law of N, the integrand is as smooth in log λ as that law is in log N.
        smoothed = np.minimum(e_folds, math.log(_SMOOTHED_RATE / knee))
        return (0.7 + 10 * self.tail_shape) * (linear + smoothed) + _OUTLASTS / STRIDE * (e_folds - smoothed)


@lru_cache(maxsize=256)
def nodes_for(prior: Prior, spread: Spread, poor_up_to: float | None) -> Nodes:
    """Return the nodes, with those of θ ≤ `poor_up_to` marked as poor."""
    rule = quadrature(prior, spread, () if poor_up_to is None else (poor_up_to,))
    theta, shortfall, _, weight = (column.ravel()[::-1] for column in rule[:4])
    poor = theta <= (-1 if poor_up_to is None else poor_up_to)
    nodes = _as_nodes(prior.c, theta, shortfall, weight, poor.astype(float))
    if spread.shortest == spread.longest and len(theta) < _FEW_NODES:
        return nodes
    return coarsened(nodes, prior.c, spread)


def coarsened(nodes: Nodes, c: float, spread: Spread) -> Nodes:
    """Return as few nodes as this spread needs."""
    theta, weight, poor = nodes.theta, nodes.amounts[:, ARMS], nodes.amounts[:, POOR] > 0
    shortfall = nodes.amounts[:, REGRET] / weight
    # The arms at c have no regret at all, so they stay apart.
    at_c = shortfall <= 1e-50 * c
    bins = np.floor(spread(nodes.rate)) + np.floor(np.minimum(nodes.rate, 700) / STRIDE)
    parts: list[tuple[ArrayLike, ...]] = []
    for is_poor in (True, False):
        for from_c in (False, True):
            part = (poor == is_poor) & ((shortfall < theta) == from_c) & ~at_c
            if part.any():
                arms = (shortfall[part] if from_c else theta[part], weight[part], bins[part])
                parts.append((*_condensed(c, from_c, *arms), is_poor))
    if at_c.any():
        parts.append((np.array([c]), 0.0, weight[at_c].sum(), poor[-1]))
    return _as_nodes(c, *np.hstack([np.array(np.broadcast_arrays(*part)) for part in parts]))


def _condensed(c: float, from_c: bool, distance: Floats, weight: Floats, bins: Floats) -> tuple[Floats, ...]:
    """Return θ, the shortfall and the weight of fewer nodes, given their distance from 0 or from c.

    The Gauss rules are in λ, measured from the same end so as to keep the distance's digits.
    """
    if not from_c:
        rate, weight = condense(np.maximum.accumulate(-np.log1p(-distance)), weight, bins)
        theta = -np.expm1(-rate)
        return theta, c - theta, weight
    rate = -np.log(distance) if c == 1 else -np.log1p(distance / (1 - c))
    rate, weight = condense(np.maximum.accumulate(rate), weight, bins)
    shortfall = np.exp(-rate) if c == 1 else (1 - c) * np.expm1(-rate)
    return c - shortfall, shortfall, weight


def _as_nodes(c: float, theta: Floats, shortfall: Floats, weight: Floats, poor: Floats) -> Nodes:
    amounts = (weight / weight.sum())[:, None] * np.column_stack([shortfall, poor, np.ones_like(theta)])
    from_here = np.vstack([np.cumsum(amounts[::-1], axis=0)[::-1], np.zeros(3)])
    # Rounding can leave near-equal rates out of order, and they are bisected.
    rate = np.maximum.accumulate(Arms(theta, shortfall).failure_rate(c))
    return Nodes(theta.copy(), rate, amounts, from_here)
