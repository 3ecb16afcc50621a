"""The slow, obvious twins of the exact curves: a recursion in time, and a sum over a schedule's blocks."""

import numba
import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import binom

from pipeline.exact import RELATIVE_ERROR, exact_curves
from pipeline.policies import GrowingRun, HeavyRun
from pipeline.priors.quadrature import quadrature
from pipeline.simulation import checkpoint_grid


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
    law = policy.run_rule(prior)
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
        per_pull, last_run = np.zeros((3, horizon)), 0
        for run in np.minimum(policy.run_rule(prior).at(np.arange(1, horizon + 1)), horizon).astype(int):
            if starts.sum() < 1e-25:
                break
            if run != last_run:
                (regret, poor, staying), last_run = _still_on_arm(theta, amounts, run, horizon), run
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


def by_euler_over_blocks(prior, policy, counts, terms=60):
    """Return a schedule's expected regret by Euler summation, block by block. The curve must be smooth."""
    rule = quadrature(prior, lambda rate: 20 * np.log(np.clip(rate, 0.3, 50)))
    theta, weight = rule.theta.ravel()[:, None], rule.weight.ravel() / rule.weight.sum()
    schedule, n, k = policy.run_rule(prior), np.array(counts)[:, None], np.arange(terms)
    s = ((11 + 1j * np.pi * k) / (n - 1)).ravel()
    u, total, before, arms = -np.expm1(-s), 0.0, np.ones_like(s), 0.0
    while np.abs(before).max() > 1e-25:
        run = float(schedule.at(arms + 1))
        end = min(float(schedule.first_above(run)) - 1, 1e17)
        log_fails = run * (np.log1p(-theta) - s)
        stay = -np.expm1(log_fails) / (u + theta * np.exp(log_fails - s))
        x = -u * (weight @ stay)
        log_factor = (end - arms) * (np.log1p(2 * x.real + abs(x) ** 2) / 2 + 1j * np.angle(1 + x))
        total = total + before * (weight * rule.shortfall.ravel() @ stay) * np.expm1(log_factor) / (x * u)
        before, arms = before * np.exp(log_factor), end
    signs = (-1.0) ** k * binom.sf(k - terms + terms // 3, terms // 3, 0.5) * np.where(k, 1, 0.5)
    return np.exp(11) / (n[:, 0] - 1) * (total.real.reshape(-1, terms) @ signs)


def assert_matches_recursion(prior, policy, horizon, accuracy=RELATIVE_ERROR):
    truth = np.array(by_recursion(prior, policy, horizon))
    # A few counts and all of them take different routes.
    for n in (checkpoint_grid(horizon, 6), np.arange(1, horizon + 1)):
        *curves, error = exact_curves(prior, policy, n)
        assert_allclose(curves, truth[:, n - 1], rtol=accuracy, atol=1e-15)
        assert np.all(np.abs(curves[0] - truth[0, n - 1]) <= error + 1e-15)
        assert np.all(error <= accuracy * curves[0])


def label(value):
    return getattr(value, "label", None)
