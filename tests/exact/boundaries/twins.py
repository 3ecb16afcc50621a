"""Slow, plain ways to a boundary's totals, which share nothing with the solver but the rule."""

import math

import numpy as np
from scipy import special


def arms_of(prior, count=80):
    """Return θ and the weights: a finite prior's own, or a Gauss–Jacobi rule for a scaled Beta law."""
    if prior.atoms is not None:
        return prior.atoms
    nodes, weights = special.roots_jacobi(count, prior.b - 1, prior.a - 1)
    return prior.c * (1 + nodes) / 2, weights / weights.sum()


def pull_by_pull(prior, needed, horizon, poor_up_to=-1.0, count=80):
    """Return the regret, poor pulls and arms after each pull, from the chance of every (pulls, failures)."""
    theta, weight = arms_of(prior, count)
    asked = np.append(0, needed.at(np.arange(1, horizon + 1)))
    amounts = weight * np.array([prior.c - theta, theta <= poor_up_to, np.ones_like(theta)])
    chances, staying, leaving = np.ones((1, len(theta))), np.zeros((horizon, 3)), np.zeros(horizon + 1)
    for pull in range(1, horizon + 1):
        staying[pull - 1] = amounts @ chances.sum(axis=0)
        failures = np.arange(1, len(chances) + 1)
        failed, is_left = chances * (1 - theta), pull - failures < asked[failures]
        leaving[pull] = failed[is_left].sum(axis=0) @ weight
        failed[is_left] = 0
        chances = np.vstack([chances * theta, np.zeros_like(theta)])
        chances[1:] += failed
        chances = chances[: len(chances) - is_left[-1]]
        chances[chances < 1e-200] = 0
    # The chance that a new arm starts after each pull.
    fresh = np.eye(1, horizon)[0]
    for pull in range(1, horizon):
        fresh[pull] = fresh[:pull] @ leaving[pull:0:-1]
    regret, poor = (np.convolve(fresh, staying[:, total])[:horizon] for total in range(2))
    return np.cumsum([regret, poor, fresh], axis=1)


def _beyond_linear(x):
    """Return exp(x) − 1 − x."""
    series = 1 + x / 3 * (1 + x / 4 * (1 + x / 5 * (1 + x / 6 * (1 + x / 7))))
    return np.where(abs(x) < 0.03, series * x * x / 2, np.exp(x) - 1 - x)


def _expm1(x):
    return np.where(abs(x) < 0.03, x + _beyond_linear(x), np.exp(x) - 1)


def _first_passage(towards, away, drift, jump, s):
    """Return −log E[exp(−sT)], where a walk with steps of 1 towards a level and `jump` away meets it at T."""
    half_square = (towards + away * jump**2) / 2
    root = np.sqrt(drift**2 + 4 * half_square * s)
    y = np.where(drift > 0, 2 * s / (root + drift), (root - drift) / (2 * half_square))
    # Newton's steps find the positive root from above.
    y = np.where((drift < 0) & (y.real * jump > 0.3), -np.log(towards), y)
    step = np.inf
    while np.any(abs(step) > 1e-9 * abs(y)):
        near, far = _beyond_linear(y), _beyond_linear(-jump * y)
        value = drift * y + towards * near + away * far - _expm1(s)
        step = value / (drift + towards * (y + near) - away * jump * (far - jump * y))
        y = y - step
    return y


def straight_boundary(c, offsets, weights, failures, successes, n):
    """Return the regret and arms if `successes` are needed for each `failures`, and one of the two is 1.

    The arms have θ = successes/(successes + failures) + offsets. The margin over the boundary is then a walk
    that cannot skip a level in one direction, so its stay has an algebraic transform. Euler summation
    inverts it.
    """
    theta = successes / (successes + failures) + offsets
    terms = np.arange(26)
    s = ((9 + 1j * math.pi * terms) / n)[:, None]
    rise = offsets * (successes + failures)
    if successes == 1:
        stay = _expm1(-_first_passage(1 - theta, theta, -rise, failures, s)) / _expm1(-s)
    else:
        stay = np.exp(s) / (theta * _expm1(_first_passage(theta, 1 - theta, rise, successes, s)))
    arms = 1 / (_expm1(-s[:, 0]) ** 2 * (stay @ weights))
    functions = np.array([arms * (stay @ (weights * (c - theta))), arms]) * np.exp(-s[:, 0])
    sums = np.cumsum(functions.real * (-1.0) ** terms * np.where(terms, 1, 0.5), axis=1) * math.exp(9) / n
    return sums[:, -13:] @ special.comb(12, np.arange(13)) / 2**12
