"""Gauss rules that shorten the sums over arms and over run lengths."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from pipeline.exact.arguments import Counts
from pipeline.priors.base import Floats
from pipeline.priors.gauss import gauss_rules

ORDER = 8
# Euler and Maclaurin's weights of a polynomial's value and derivatives, in its running sum.
_SUM_LESS_INTEGRAL = {0: -1 / 2, 1: 1 / 12, 3: -1 / 720, 5: 1 / 30240}


class SumRules(NamedTuple):
    """Gauss rules for sums over 0, 1, …, width − 1, for widths 16, 32, …."""

    width: Floats
    offset: Floats
    weight: Floats
    running: Floats  # (rule, node, other node): the weights of the sum as far as a node, that node left out


def condense(points: Floats, weights: Floats, bins: Floats) -> tuple[Floats, Floats]:
    """Replace the points of each bin by at most 8, with positive weights and the same first 16 moments.

    The points rise, and a bin is a run of equal values in `bins`.

    >>> points, weights = condense(np.arange(100.0), np.ones(100), np.zeros(100))
    >>> len(points), round(weights @ points**3)
    (8, 24502500)
    """
    starts = np.flatnonzero(np.append(True, bins[1:] != bins[:-1]))
    sizes = np.diff(np.append(starts, len(points)))
    crowded = np.repeat(sizes > ORDER, sizes)
    if not crowded.any():
        return points, weights
    nodes, node_weights = _rules(points[crowded], weights[crowded], sizes[sizes > ORDER])
    points, weights = np.append(points[~crowded], nodes), np.append(weights[~crowded], node_weights)
    order = np.argsort(points, kind="stable")
    order = order[weights[order] > 0]
    return points[order], weights[order]


def _rules(points: Floats, weights: Floats, sizes: Counts) -> tuple[Floats, Floats]:
    ends = np.cumsum(sizes)
    low, high = points[ends - sizes], points[ends - 1]
    offsets, node_weights = gauss_rules(points - np.repeat(low, sizes), weights, sizes, ORDER)
    return np.clip(low[:, None] + offsets, low[:, None], high[:, None]).ravel(), node_weights.ravel()


@cache
def sum_rules() -> SumRules:
    return SumRules(*map(np.array, zip(*(_sum_rule(2.0**power) for power in range(4, 28)), strict=True)))


def _sum_rule(width: float) -> tuple[float, Floats, Floats, Floats]:
    degree = np.arange(1, ORDER)
    beside = degree * np.sqrt((1 - (degree / width) ** 2) / (4 * degree**2 - 1))
    x, vectors = np.linalg.eigh(np.diag(beside, -1))  # on a scale with a step of 2/width
    cardinals = np.linalg.inv(legendre.legvander(x, ORDER - 1))
    ends = np.append(x, 1 / width - 1)
    sums = legendre.legval(ends, legendre.legint(cardinals, scl=width / 2))
    for order, factor in _SUM_LESS_INTEGRAL.items():
        sums += factor * legendre.legval(ends, legendre.legder(cardinals, order, scl=2 / width))
    return width, (width * (x + 1) - 1) / 2, width * vectors[0] ** 2, (sums[:, :-1] - sums[:, -1:]).T
