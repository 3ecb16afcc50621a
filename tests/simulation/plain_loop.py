"""The slow twins of the run and boundary samplers, and the benchmarks' baselines: one draw for each pull.

They share nothing with the simulator but the law of M and a boundary's values, and draw θ and N from their
definitions.
"""

import numba
import numpy as np

from pipeline.kernels.jit import kernel
from pipeline.policies.epochs import CountedIn
from pipeline.policies.step_function import first_above
from pipeline.simulation import Paths

PRIORS = ["uniform", "beta", "logit_normal", "weibull_odds", "discrete"]
RULES = ["fixed_run", "linear", "random_run", "heavy_run", "sqrt", "log"]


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
        return max(int(np.ceil(parameter * number)), 1)
    if kind >= 4:
        return max(int(np.ceil(parameter * (np.sqrt(number) if kind == 4 else np.log(number)))), 1)
    if kind == 3:
        return int(min(np.ceil(rng.standard_exponential() ** (1 / parameter)), 1e18))
    m, trials = np.searchsorted(m_ends, rng.random()) + 1, 0
    while m and c < 1:
        m, trials = m - (rng.random() < c), trials + 1
    return trials + m


@kernel
def run_loop(rng, prior, c, values, ends, policy, m_ends, checkpoints, totals):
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


@kernel
def boundary_loop(rng, prior, c, values, ends, in_pulls, starts, boundaries, checkpoints, totals):
    """It reads the boundary only at `last`, the first failure at which the arm could be left."""
    for row in range(totals.shape[1]):
        total = arms = successes = failures = last = played = epoch = 0
        theta, pseudo_regret, needed = 0.0, 0.0, boundaries[0]
        for column, checkpoint in enumerate(checkpoints):
            while played < checkpoint:
                if failures == last:
                    while epoch + 1 < len(starts) and starts[epoch + 1] <= (played if in_pulls else arms):
                        epoch, needed = epoch + 1, boundaries[epoch + 1]
                    arms, total, successes, failures, last = arms + 1, total + successes, 0, 0, 1
                    theta = draw_theta(rng, prior[0], prior[1], prior[2], c, values, ends)
                start = played
                while played < checkpoint and failures < last:
                    success = np.int64(rng.random() < theta)
                    successes, failures, played = successes + success, failures + 1 - success, played + 1
                if failures == last:
                    last = int(min(first_above(needed, float(successes), float(failures)), 1e18))
                pseudo_regret += (c - theta) * (played - start)
            totals[0, row, column], totals[1, row, column] = total + successes, arms
            totals[2, row, column], totals[3, row, column] = pseudo_regret, c - theta


@kernel
def _fill_thetas(rng, prior, c, values, ends, thetas):
    for i in range(len(thetas)):
        thetas[i] = draw_theta(rng, prior[0], prior[1], prior[2], c, values, ends)


def draw_thetas(prior, size, rng):
    thetas = np.empty(size)
    _fill_thetas(rng, *prior_arguments(prior), thetas)
    return thetas


def prior_arguments(prior):
    finite = prior.name == "discrete"
    x, y = (0, 0) if finite else list(prior.parameters().values())[:2]
    values, weights = (prior.values, prior.weights) if finite else ([0.0], [1.0])
    return (PRIORS.index(prior.name), float(x), float(y)), prior.c, np.array(values), np.cumsum(weights)[:-1]


def pull_by_pull(prior, policy, checkpoints, replicates, seed=0):
    """Play one path to each replicate. A tuned boundary is tuned to `tuned_for`."""
    totals, checkpoints = np.empty((4, replicates, len(checkpoints))), np.asarray(checkpoints, np.int64)
    start = np.random.Generator(np.random.SFC64(seed)), *prior_arguments(prior)
    if policy.kind == "boundary":
        (tuning,) = policy.tunings(checkpoints)
        counted_in, starts, boundary = policy.epochs(prior, tuning)
        starts = [first for first in starts if first < checkpoints[-1]]
        boundaries = numba.typed.List(map(boundary, starts))
        boundary_loop(
            *start, counted_in is CountedIn.PULLS, np.array(starts), boundaries, checkpoints, totals
        )
    else:
        settings = policy.parameters()
        rule = RULES.index(settings.get("schedule", policy.name))
        parameter = settings.get("k") or settings.get("shape") or settings.get("scale", 0)
        m_pmf = policy.m_dist.pmf(prior) if policy.name == "random_run" else np.ones(1)
        run_loop(*start, (rule, float(parameter)), np.cumsum(m_pmf)[:-1], checkpoints, totals)
    return Paths(*totals)
