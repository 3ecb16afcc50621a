"""Gauss rules for discrete measures: a few points that stand in for many."""

import numpy as np
from numpy.typing import NDArray

from pipeline.priors.base import Floats

ORDER = 8


def gauss_rules(
    points: Floats, weights: Floats, sizes: NDArray[np.int64], order: int, tolerance: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """Return nodes and weights, shaped (bin, order), for consecutive bins of these sizes.

    Lanczos runs on every bin at once, and each Jacobi matrix's eigenvalues are its bin's nodes. A bin stops
    early once the leading term of its rule's error on e^x is within `tolerance`. Its unused nodes weigh 0.
    """
    starts = np.cumsum(sizes) - sizes
    mass = np.add.reduceat(weights, starts)
    jacobi, error = np.zeros((len(sizes), order, order)), np.ones(len(sizes))
    behind, vector = np.zeros_like(points), np.sqrt(weights / np.repeat(mass, sizes))
    for i in range(order):
        ahead = points * vector - behind
        jacobi[:, i, i] = np.add.reduceat(ahead * vector, starts)
        if i + 1 < order:
            ahead -= np.repeat(jacobi[:, i, i], sizes) * vector
            square = np.add.reduceat(ahead**2, starts)
            error *= square / ((2 * i + 1) * (2 * i + 2))
            jacobi[:, i + 1, i] = np.where(error < tolerance, 0, np.sqrt(square))
            norm = np.repeat(jacobi[:, i + 1, i], sizes)
            behind, vector = norm * vector, np.divide(ahead, norm, out=np.zeros_like(ahead), where=norm > 0)
    nodes, vectors = np.linalg.eigh(jacobi)
    return nodes, mass[:, None] * vectors[:, 0] ** 2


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


def _rules(points: Floats, weights: Floats, sizes: NDArray[np.int64]) -> tuple[Floats, Floats]:
    ends = np.cumsum(sizes)
    low, high = points[ends - sizes], points[ends - 1]
    offsets, node_weights = gauss_rules(points - np.repeat(low, sizes), weights, sizes, ORDER)
    return np.clip(low[:, None] + offsets, low[:, None], high[:, None]).ravel(), node_weights.ravel()
