"""Gauss rules that shorten the sums over arms and over run lengths."""

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.priors.base import Floats
from pipeline.priors.gauss import gauss_rules

ORDER = 8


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
