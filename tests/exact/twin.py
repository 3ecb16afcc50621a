"""The slow, obvious twin of the exact curves: a recursion in time, with no transform and no lumping."""

import numba
import numpy as np

from pipeline.policies import GrowingRun, HeavyRun
from pipeline.priors.quadrature import quadrature


@numba.njit(fastmath=True)
def _still_on_arm(theta, amounts, run, horizon):
    """Return Σ amounts·P(T > t) over the arms, shaped (total, t).

    The stay T ends at t > N just when pull t − N is a success, on an arm not yet left, and N failures follow.
    """
    fails = (1 - theta) ** run
    staying = np.ones((horizon, len(theta)))
    for t in range(run, horizon):
        for arm in range(len(theta)):
            ends = fails[arm] if t == run else staying[t - run - 1, arm] * theta[arm] * fails[arm]
            staying[t, arm] = staying[t - 1, arm] - ends
            if abs(staying[t, arm]) < 1e-200:
                staying[t, arm] = 0.0
    return amounts @ staying.T


def _run_pmf(prior, policy, horizon):
    """Return P(N = 0), P(N = 1), …, with every run from the horizon on at the horizon."""
    if isinstance(policy, HeavyRun):
        return np.append(0, -np.diff(np.append(np.exp(-(np.arange(horizon) ** policy.shape)), 0)))
    law = policy.run_lengths(prior)
    return np.bincount(np.minimum(np.arange(law.first, law.last + 1), horizon), law.pmf)


def _ends(staying):
    """Return P(T = t) from P(T > t)."""
    return np.append(0, -np.diff(staying))


def by_recursion(prior, policy, horizon, a=None):
    """Return the expected regret, arms and share of pulls with θ ≤ a (c/2 by default), at n = 1..horizon."""
    a = prior.c / 2 if a is None else a
    rule = quadrature(prior, lambda rate: 8 * np.log(np.clip(rate, 0.5 / horizon, 40)), (a,))
    theta, weight = rule.theta.ravel(), rule.weight.ravel() / rule.weight.sum()
    amounts = np.array([weight * rule.shortfall.ravel(), weight * (theta <= a), weight])

    starts = np.zeros(horizon)  # the chance that an arm starts after t pulls
    starts[0] = 1
    if isinstance(policy, GrowingRun):
        per_pull, run = np.zeros((3, horizon)), 0
        while starts.sum() > 1e-25:
            run += 1
            regret, poor, staying = _still_on_arm(theta, amounts, run, horizon)
            per_pull += [np.convolve(starts, regret)[:horizon], np.convolve(starts, poor)[:horizon], starts]
            starts = np.convolve(starts, _ends(staying))[:horizon]
    else:
        pmf = _run_pmf(prior, policy, horizon)
        regret, poor, staying = sum(
            pmf[run] * _still_on_arm(theta, amounts, run, horizon) for run in np.flatnonzero(pmf > 1e-25)
        )
        ends = _ends(staying)
        for t in range(1, horizon):
            starts[t] = ends[1 : t + 1] @ starts[t - 1 :: -1]
        per_pull = [np.convolve(starts, regret)[:horizon], np.convolve(starts, poor)[:horizon], starts]
    regret, poor, arms = np.cumsum(per_pull, axis=1)
    return regret, arms, poor / np.arange(1, horizon + 1)
