"""Slow, obvious versions of the fast code."""

from fractions import Fraction
from itertools import combinations

import numpy as np
from scipy import special


def solve_exactly(matrix, right):
    rows = [[*row, *rest] for row, rest in zip(matrix, right, strict=True)]
    for i in range(len(rows)):
        rows[i] = [x / rows[i][i] for x in rows[i]]
        for j in range(len(rows)):
            if j != i:
                rows[j] = [x - rows[j][i] * y for x, y in zip(rows[j], rows[i], strict=True)]
    return [row[len(rows) :] for row in rows]


def rational_indices(transitions, rewards, discount):
    """Take the best ratio of reward to time over every set of states on which to continue."""
    size, discount = len(rewards), Fraction(discount)
    chances = [[Fraction(x) for x in row] for row in np.asarray(transitions).tolist()]
    for i, row in enumerate(chances):
        row[i] += 1 - sum(row)
    ratios = [[] for _ in range(size)]
    for kept in (kept for count in range(size) for kept in combinations(range(size), count + 1)):
        matrix = [[(i == j) - discount * chances[i][j] for j in kept] for i in kept]
        totals = solve_exactly(matrix, [[Fraction(float(rewards[i])), Fraction(1)] for i in kept])
        for i, (reward, time) in zip(kept, totals, strict=True):
            ratios[i].append(reward / time)
    return np.array([float(max(candidates)) for candidates in ratios])


def eliminated_indices(transitions, rewards, discount):
    """State elimination, one whole update at a time."""
    chances, reward, time = discount * transitions, np.array(rewards, float), np.ones(len(rewards))
    indices = np.full(len(rewards), np.nan)
    for _ in rewards:
        pivot = np.where(np.isnan(indices), reward / time, -np.inf).argmax()
        indices[pivot] = reward[pivot] / time[pivot]
        visits = chances[:, pivot] / (1 - chances[pivot, pivot])
        reward, time = reward + visits * reward[pivot], time + visits * time[pivot]
        chances = chances + np.outer(visits, chances[pivot])
        chances[:, pivot] = 0
    return indices


def calibrated_index(means_after, discount, depth):
    """Iterate on the best ratio of reward to time over the whole triangle, in extended precision.

    `means_after(n)` gives the posterior means after n pulls, by successes.
    """
    means = [np.asarray(means_after(n), np.longdouble) for n in range(depth + 1)]
    discount, index = np.longdouble(discount), means[0][0]
    for _ in range(50):
        totals = np.stack([means[-1], np.ones(depth + 1)]) / (1 - discount)
        for mean in means[-2::-1]:
            totals = totals * (totals[0] > index * totals[1])
            totals = discount * (mean * totals[:, 1:] + (1 - mean) * totals[:, :-1]) + [mean, 1 + 0 * mean]
        index, step = totals[0, 0] / totals[1, 0], totals[0, 0] / totals[1, 0] - index
        if step < 1e-17:
            break
    return index


def beta_index(a, b, discount, depth):
    a, b = np.longdouble(a), np.longdouble(b)
    return calibrated_index(lambda n: (a + np.arange(n + 1)) / (a + b + n), discount, depth)


def mixture_index(theta, weights, discount, depth, successes=0, failures=0):
    def means_after(n):
        wins = np.arange(n + 1)[:, None]
        logs = special.xlogy(successes + wins, theta) + special.xlog1py(failures + n - wins, -theta)
        return special.softmax(np.maximum(logs, -1e300) + np.log(weights), axis=1) @ theta

    return float(calibrated_index(means_after, discount, depth))


def random_chain(rng, size):
    """Draw a chain that may have absorbing states, rare moves and tied rewards."""
    matrix = rng.exponential(size=(size, size)) ** rng.choice([1, 12]) * (rng.random((size, size)) < 0.6)
    matrix[rng.random(size) < 0.2] = 0
    matrix += np.diag(matrix.sum(axis=1) == 0)
    rewards = rng.normal(size=size) if rng.random() < 0.6 else rng.integers(-2, 3, size).astype(float)
    return matrix / matrix.sum(axis=1, keepdims=True), rewards
