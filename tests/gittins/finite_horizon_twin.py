"""Slow and obvious versions of the finite-horizon problems, on the whole lattice of (pulls, successes)."""

import numpy as np
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import softmax, xlog1py, xlogy

from pipeline.priors import Discrete


@st.composite
def finite_priors(draw):
    """Two to five atoms, which may lie at 0 or 1 and be rare."""
    values = draw(st.lists(st.integers(0, 200), min_size=2, max_size=5, unique=True))
    weights = 10.0 ** np.array([draw(st.floats(-4, 0)) for _ in values])
    return Discrete([value / 200 for value in values], list(weights / weights.sum()))


def beta_means(a, b, n):
    """Return the posterior means, by pulls below n and then by successes."""
    return [(a + np.arange(pulls + 1)) / (a + b + pulls) for pulls in range(n)]


def finite_means(prior, n):
    theta, weight = prior.atoms
    means = []
    for pulls in range(n):
        successes = np.arange(pulls + 1)[:, None]
        logs = np.log(weight) + xlogy(successes, theta) + xlog1py(pulls - successes, -theta)
        means.append(softmax(np.maximum(logs, -1e300), axis=1) @ theta)
    return means


def index(means):
    """Return the sure reward a pull at which the first pull is just worth making."""

    def surplus(sure):
        worth = np.zeros(len(means) + 1)
        for mean in means[::-1]:
            going_on = mean - sure + mean * worth[1:] + (1 - mean) * worth[:-1]
            worth = np.maximum(going_on, 0)
        return going_on[0]

    return brentq(surplus, 0, 1, xtol=1e-300, rtol=1e-15)


def most_successes_without_recall(means):
    best = [0.0]
    for left in range(1, len(means) + 1):
        worth = np.zeros(left + 1)
        for pulls in reversed(range(left)):
            mean = means[pulls]
            worth = mean * (1 + worth[1:]) + (1 - mean) * worth[:-1]
            worth = np.maximum(worth, best[left - pulls]) if pulls else worth
        best.append(worth[0])
    return np.array(best[1:])


def ratio_of_boundary(means, needed):
    """Return E[successes]/E[pulls] of one stay, cut at the horizon. needed[f − 1] is asked at failure f."""
    alive, successes, pulls = np.ones(1), 0.0, 0.0
    for mean in means:
        successes, pulls = successes + alive @ mean, pulls + alive.sum()
        won = np.arange(len(mean))
        stays = won >= needed[len(mean) - won - 1]
        alive = np.append(alive * (1 - mean) * stays, 0) + np.append(0, alive * mean)
    return successes / pulls
