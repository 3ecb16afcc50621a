"""The slow twin of the failure-run simulator, and the benchmarks' baseline: one draw for each pull.

It shares nothing with the simulator but the law of M, and draws θ and N from their definitions.
"""

import numba
import numpy as np

from pipeline.policies import FixedRun, GrowingRun, HeavyRun, RandomRun
from pipeline.simulation import Paths

PRIORS = ["uniform", "beta", "logit_normal", "weibull_odds", "discrete"]
POLICIES = [FixedRun, GrowingRun, RandomRun, HeavyRun]


@numba.njit(inline="always")
def draw_theta(rng, kind, x, y, c, values, ends):
    if kind == 0:
        return x + (y - x) * rng.random()
    if kind == 1:
        return c * rng.beta(x, y)
    if kind == 4:
        return values[np.searchsorted(ends, rng.random())]
    odds = np.exp(x + y * rng.standard_normal()) if kind == 2 else y * rng.weibull(x)
    return c * odds / (1 + odds)


@numba.njit(inline="always")
def draw_run_limit(rng, kind, parameter, c, m_ends, number):
    if kind == 0:
        return int(parameter)
    if kind == 1:
        return number
    if kind == 3:
        return int(min(np.ceil(rng.standard_exponential() ** (1 / parameter)), 1e18))
    m, trials = np.searchsorted(m_ends, rng.random()) + 1, 0
    while m and c < 1:
        m, trials = m - (rng.random() < c), trials + 1
    return trials + m


@numba.njit(cache=True, nogil=True)
def loop(rng, prior, c, values, ends, policy, m_ends, checkpoints, totals):
    for row in range(totals.shape[1]):
        successes = arms = run = run_limit = played = 0
        theta = pseudo_regret = 0.0
        for column, checkpoint in enumerate(checkpoints):
            while played < checkpoint:
                if run == run_limit:
                    arms, run = arms + 1, 0
                    theta = draw_theta(rng, prior[0], prior[1], prior[2], c, values, ends)
                    run_limit = draw_run_limit(rng, policy[0], policy[1], c, m_ends, arms)
                start = played
                while played < checkpoint and run < run_limit:
                    success = np.int64(rng.random() < theta)
                    successes, run, played = successes + success, (run + 1) & (success - 1), played + 1
                pseudo_regret += (c - theta) * (played - start)
            totals[0, row, column], totals[1, row, column] = successes, arms
            totals[2, row, column], totals[3, row, column] = pseudo_regret, c - theta


def pull_by_pull(prior, policy, checkpoints, replicates, seed=0):
    finite = prior.name == "discrete"
    x, y = (0, 0) if finite else list(prior.parameters().values())[:2]
    m_pmf = policy.m_dist.pmf(prior) if isinstance(policy, RandomRun) else np.ones(1)
    totals = np.empty((4, replicates, len(checkpoints)))
    loop(
        np.random.Generator(np.random.SFC64(seed)),
        (PRIORS.index(prior.name), float(x), float(y)),
        prior.c,
        np.array(prior.values if finite else [0.0]),
        np.cumsum(prior.weights if finite else [1.0])[:-1],
        (POLICIES.index(type(policy)), float(getattr(policy, "k", getattr(policy, "shape", 0)))),
        np.cumsum(m_pmf)[:-1],
        np.asarray(checkpoints, np.int64),
        totals,
    )
    return Paths(*totals)
