"""A prior as a finite list of weighted arms, close enough together for the stays that a rule gives them."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pipeline.priors.base import Arms, Floats, Prior
from pipeline.priors.gauss import condense
from pipeline.priors.quadrature import Quadrature, quadrature

# Maps λ = −log v to a rising scale, on which eight nodes a unit are enough.
Scale = Callable[[Floats], Floats]

# Each pull adds to three totals: the arm's shortfall, 1 if the arm is poor, and 1 if the arm is new.
TOTALS = REGRET, POOR, ARMS = tuple(range(3))
# With θ and v held above this, they have logarithms, and no run of 1e15 pulls can tell.
LEAST_CHANCE = 1e-36
# Stands for log 0, and is still finite when multiplied by a count of pulls.
_LOG_ZERO = -1e250
# Arms so rare that a run meets one with this chance are left out of a continuous prior.
_NEVER_MET = 1e-10
_MOST_ATOMS_KEPT = 1000
# How much λ may change across one Gauss rule.
_WIDEST_RATES = 2.0


class Nodes(NamedTuple):
    """Arms that stand for the prior, worst first."""

    theta: Floats
    v: Floats
    shortfall: Floats
    rate: Floats  # λ
    amounts: Floats  # (node, total): the weight times the shortfall, times 1 if poor, and times 1
    from_here: Floats  # (node + 1, total): the sum of `amounts` over this node and all better ones

    @property
    def weight(self) -> Floats:
        return self.amounts[:, ARMS]

    @property
    def is_poor(self) -> np.ndarray:
        return self.amounts[:, POOR] > 0

    @property
    def log_success(self) -> Floats:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(self.theta < 0.5, np.log(self.theta), np.log1p(-self.v)).clip(_LOG_ZERO)

    @property
    def log_failure(self) -> Floats:
        return (-self.rate).clip(_LOG_ZERO)


def as_nodes(c: float, theta: Floats, shortfall: Floats, weight: Floats, poor: ArrayLike = False) -> Nodes:
    """Return these arms, which come worst first, with their weights scaled to sum to 1."""
    per_pull = np.column_stack(np.broadcast_arrays(shortfall, poor, 1.0))
    amounts = (weight / weight.sum())[:, None] * per_pull
    from_here = np.vstack([np.cumsum(amounts[::-1], axis=0)[::-1], np.zeros(len(TOTALS))])
    # Rounding can leave near-equal rates out of order, and they are bisected.
    rate = np.maximum.accumulate(Arms(theta, shortfall).failure_rate(c))
    return Nodes(theta.copy(), 1 - c + shortfall, shortfall.copy(), rate, amounts, from_here)


def from_quadrature(rule: Quadrature, c: float, poor_up_to: float | None = None) -> Nodes:
    theta, shortfall, weight = (column.ravel()[::-1] for column in (rule.theta, rule.shortfall, rule.weight))
    return as_nodes(c, theta, shortfall, weight, poor_up_to is not None and theta <= poor_up_to)


def nodes_of(prior: Prior, scale: Scale, poor_up_to: float | None = None) -> Nodes:
    """Return nodes that resolve this scale. Those with θ ≤ `poor_up_to` are poor.

    >>> from pipeline.priors import Uniform
    >>> nodes = nodes_of(Uniform(), binomial_scale(100, 1), poor_up_to=0.25)
    >>> nodes.from_here[0].round(9).tolist()
    [0.5, 0.25, 1.0]
    """
    cuts = () if poor_up_to is None else (poor_up_to,)
    return from_quadrature(quadrature(prior, scale, cuts), prior.c, poor_up_to)


def nodes_met(prior: Prior, scale: Scale, poor_up_to: float | None, horizon: float) -> Nodes:
    """Return `nodes_of`, cut down to what a run of so many pulls can tell apart. Neither θ nor v is 0."""
    nodes = nodes_of(prior, scale, poor_up_to)
    if prior.atoms is None:
        met = nodes.weight * horizon > _NEVER_MET
        nodes = as_nodes(
            prior.c, nodes.theta[met], nodes.shortfall[met], nodes.weight[met], nodes.is_poor[met]
        )
    elif len(nodes.theta) > _MOST_ATOMS_KEPT:
        nodes = coarsened(nodes, prior.c, scale)
    return nodes._replace(theta=nodes.theta.clip(LEAST_CHANCE), v=nodes.v.clip(LEAST_CHANCE))


def binomial_scale(pulls: float, deviations: float) -> Scale:
    """Return the scale whose unit is so many standard deviations of the share of successes in `pulls`."""
    return lambda rate: 2 * math.sqrt(pulls) / deviations * np.arctan(np.sqrt(np.expm1(rate.clip(max=100))))


def coarsened(nodes: Nodes, c: float, scale: Scale) -> Nodes:
    """Return as few nodes as this scale needs: a Gauss rule for each of its units."""
    theta, shortfall, weight, poor = nodes.theta, nodes.shortfall, nodes.weight, nodes.is_poor
    # The arms at c have no regret at all, so they stay apart.
    at_c = shortfall <= 1e-50 * c
    bins = np.floor(scale(nodes.rate)) + np.floor(np.minimum(nodes.rate, 700) / _WIDEST_RATES)
    parts: list[tuple[ArrayLike, ...]] = []
    for is_poor in (True, False):
        for from_c in (False, True):
            part = (poor == is_poor) & ((shortfall < theta) == from_c) & ~at_c
            if part.any():
                arms = (shortfall[part] if from_c else theta[part], weight[part], bins[part])
                parts.append((*_condensed(c, from_c, *arms), is_poor))
    if at_c.any():
        parts.append((np.array([c]), 0.0, weight[at_c].sum(), poor[-1]))
    return as_nodes(c, *np.hstack([np.array(np.broadcast_arrays(*part)) for part in parts]))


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
