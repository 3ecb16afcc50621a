"""The prior as a finite list of arms, fine enough for the runs of failures that a policy waits for.

An arm's mean stay is about exp(N·λ), with λ = −log(1 − θ), so the list must resolve N·λ.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from pipeline.exact.gauss import condense
from pipeline.priors.base import Arms, Floats, Prior
from pipeline.priors.quadrature import quadrature

# Each pull adds an amount to three totals: the arm's shortfall, 1 if the arm is poor, and 1.
REGRET, POOR, ALL = range(3)
# Past this N·λ, an arm all but surely outlasts the longest horizon.
_OUTLASTS = 42.0
# How much N·λ, and the log-odds of θ/c, may change across one Gauss rule.
STRIDE = 2.0
# Below this λ, a sum over whole N smooths as an integral would.
_SMOOTHED_RATE = 0.3


class Nodes(NamedTuple):
    """Arms that stand for the prior, worst first."""

    theta: Floats
    rate: Floats  # λ
    amounts: Floats  # (node, total): the node's weight times what one of its pulls adds
    from_here: Floats  # (node + 1, total): the sum of `amounts` over this node and all better ones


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
    columns = np.array([column.ravel()[::-1] for column in rule[:4]])
    poor = columns[0] <= (-1 if poor_up_to is None else poor_up_to)
    groups = [_condensed(prior.c, spread, *columns[:, group]) for group in (poor, ~poor)]
    theta, shortfall, weight = np.concatenate(groups, axis=1)
    poor = np.arange(len(theta)) < groups[0].shape[1]
    amounts = (weight / weight.sum())[:, None] * np.column_stack([shortfall, poor, np.ones_like(theta)])
    from_here = np.vstack([np.cumsum(amounts[::-1], axis=0)[::-1], np.zeros(3)])
    # Rounding can leave near-equal rates out of order, and the kernels bisect them.
    rate = np.maximum.accumulate(Arms(theta, shortfall).failure_rate(prior.c))
    return Nodes(theta, rate, amounts, from_here)


def _condensed(
    c: float, spread: Spread, theta: Floats, shortfall: Floats, rate: Floats, weight: Floats
) -> Floats:
    """Return θ, the shortfall and the weight of fewer nodes. The log-odds keep the digits of both ends."""
    # No horizon tells these from θ = 0 and from θ = c.
    lowest, highest = theta < 1e-30 * c, shortfall < 1e-50 * c
    inner = ~lowest & ~highest
    log_odds = np.maximum.accumulate(np.log(theta[inner]) - np.log(shortfall[inner]))
    bins = np.floor(log_odds / STRIDE) + np.floor(spread(rate[inner]))
    log_odds, inner_weight = condense(log_odds, weight[inner], bins) if inner.any() else (log_odds, log_odds)
    log_odds = np.concatenate([[-np.inf], log_odds, [np.inf]])
    weight = np.concatenate([[weight[lowest].sum()], inner_weight, [weight[highest].sum()]])
    return np.array([c * expit(log_odds), c * expit(-log_odds), weight])[:, weight > 0]
