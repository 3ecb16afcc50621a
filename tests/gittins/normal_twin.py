"""A Normal arm's indices by plain backward induction, with Gauss–Legendre nodes from each level's kink up."""

import math

import numba
import numpy as np


@numba.njit(fastmath=True)
def _worth(mean, nodes, weighted, top, step, discount):
    """Return the worth of one more pull, and its slope. Above `top` the arm is kept for good."""
    z = (mean - top) / step
    above = math.erfc(-z / math.sqrt(2)) / 2
    worth = (mean * above + step * math.exp(-z * z / 2) / math.sqrt(2 * math.pi)) / (1 - discount)
    slope = above / (1 - discount)
    for j in range(np.searchsorted(nodes, mean - 7 * step), np.searchsorted(nodes, mean + 7 * step)):
        z = (nodes[j] - mean) / step
        term = weighted[j] * math.exp(-z * z / 2) / (step * math.sqrt(2 * math.pi))
        worth, slope = worth + term, slope + term * z / step
    return mean + discount * worth, 1 + discount * slope


@numba.njit
def _pass(discount, fewest, levels, points, weights, panel, folds):
    bonuses, nodes, weighted, boundary, top = np.empty(levels), np.empty(0), np.empty(0), 0.0, 0.0
    for level in range(levels - 1, -1, -1):
        pulls = fewest + level
        step, change = 1 / math.sqrt(pulls * (pulls + 1)), math.inf
        while abs(change) > -1e-9 * boundary:
            worth, slope = _worth(boundary, nodes, weighted, top, step, discount)
            change = worth / slope
            boundary -= change
        bonuses[level] = -boundary
        span = min(7 / math.sqrt(pulls), step * (7 + folds / math.sqrt(2 * (1 - discount)))) - boundary
        panels = int(span / (panel * step)) + 1
        new_nodes, new_weighted = np.empty(panels * len(points)), np.empty(panels * len(points))
        for i in range(len(new_nodes)):
            new_nodes[i] = boundary + (i // len(points) + points[i % len(points)]) * panel * step
            worth = _worth(new_nodes[i], nodes, weighted, top, step, discount)[0]
            new_weighted[i] = worth * weights[i % len(points)] * panel * step
        nodes, weighted, top = new_nodes, new_weighted, boundary + panels * panel * step
    return bonuses


def plain_bonuses(discount, fewest, count, order=16, panel=4.0, folds=18.0, cut_off=1e-9):
    """Return ν at `count` numbers of pulls, from `fewest` on. A panel is so many steps wide."""
    points, weights = np.polynomial.legendre.leggauss(order)
    levels = count + math.ceil(math.log(cut_off) / math.log(discount)) + 1
    return _pass(discount, float(fewest), levels, (points + 1) / 2, weights / 2, panel, folds)[:count]
