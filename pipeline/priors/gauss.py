"""Gauss rules for discrete measures: a few points that stand in for many."""

import numpy as np
from numpy.typing import NDArray

from pipeline.priors.base import Floats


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
