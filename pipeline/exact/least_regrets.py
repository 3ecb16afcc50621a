"""How little regret is possible: a bound for all policies, and the optimum of those without recall.

Under any policy an arm's number of pulls is a stopping time of that arm, from 1 to n. So no arm's expected
successes exceed λ_n times its expected pulls, where λ_n is a fresh arm's finite-horizon index. The pulls sum
to n, so the expected regret is at least n(c − λ_n). The argument was made for this project.

The solvers load numba, which a plan does not need, so they are imported on first use.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax, xlogy

from pipeline.checks import InputError
from pipeline.exact.arguments import pull_counts, shaped_like
from pipeline.priors.base import Floats, Prior, check_prior
from pipeline.stays.nodes import binomial_scale, nodes_of

MAX_NO_RECALL_PULLS = 2_000
_SECONDS_A_COUNT = 0.01
# Covers the quadrature's error where the search's own margin is smaller, as in a thin tail.
_MARGIN = 1e-9
# With both chances held above this, every state has a posterior.
_LEAST_CHANCE = 1e-150
_MOST_TERMS_AT_ONCE = 2**20


def least_regret(prior: Prior, n: ArrayLike) -> float | Floats:
    """Return a bound that no policy's expected regret after n pulls is below. n is a count or an array.

    It is n(c − λ_n), with λ_n a fresh arm's finite-horizon index. It holds for policies that recall arms and
    know the prior and n. The error is downward only: under 1e-6 of the value up to n = 1,000, and beyond
    that up to about 2%, or 4% where the arms are nearly alike. Each distinct n takes about 10 ms.

    >>> from pipeline.priors import Uniform
    >>> round(least_regret(Uniform(), 1000), 2)
    46.43
    """
    from pipeline.gittins.finite_horizon import best_stopping

    check_prior(prior)
    counts = pull_counts(n)
    distinct, places = np.unique(counts.ravel(), return_inverse=True)
    gaps = np.array([best_stopping(prior, count).least_gap for count in distinct.tolist()])
    return shaped_like(counts, (distinct * gaps * (1 - _MARGIN))[places])


def seconds_for_least_regret(n: ArrayLike) -> float:
    """Return a rough estimate of the time that `least_regret` takes on one prior."""
    return _SECONDS_A_COUNT * np.size(n)


def _last_posteriors(prior: Prior, pulls: int) -> Floats:
    """Return the posterior means of θ, 1 − θ and c − θ after so many pulls, by successes."""
    nodes = nodes_of(prior, binomial_scale(pulls, 2))
    success, failure = np.maximum([nodes.theta, nodes.v], _LEAST_CHANCE)
    means = []
    for successes in np.array_split(np.arange(pulls + 1), pulls * len(success) // _MOST_TERMS_AT_ONCE + 1):
        logs = xlogy(1, nodes.weight) + np.outer(successes, np.log(success))
        posterior = softmax(logs + np.outer(pulls - successes, np.log(failure)), axis=1)
        means.append(np.einsum("sn,vn->vs", posterior, [success, failure, nodes.shortfall]))
    return np.concatenate(means, axis=1)


def _posteriors(prior: Prior, pulls: int) -> tuple[Floats, Floats]:
    """Return the posterior means of θ and of c − θ, for one number of pulls after another, by successes."""
    success, failure, shortfall = _last_posteriors(prior, pulls)
    successes, shortfalls = [], []
    for _ in range(pulls):
        # A success and a failure are as likely in either order, which gives a state's chances.
        total = success[:-1] + failure[1:]
        success, failure = success[:-1] / total, failure[1:] / total
        shortfall = success * shortfall[1:] + failure * shortfall[:-1]
        successes.append(success)
        shortfalls.append(shortfall)
    return np.concatenate(successes[::-1]), np.concatenate(shortfalls[::-1])


def no_recall_regret(prior: Prior, n: ArrayLike) -> float | Floats:
    """Return the least expected regret after n pulls of any policy that never goes back to an arm.

    n is a count or an array, up to 2,000. The value is exact: with m pulls left, the best policy stops a
    fresh arm so as to minimise its regret plus the optimum for the pulls that then remain.

    >>> from pipeline.priors import Uniform
    >>> round(no_recall_regret(Uniform(), 100), 2)
    14.47
    """
    from pipeline.exact.least_regret_kernel import fresh_arm_regret

    check_prior(prior)
    counts = pull_counts(n)
    longest = int(counts.max(initial=1))
    if longest > MAX_NO_RECALL_PULLS:
        raise InputError(
            f"n={longest:,} is past the limit of {MAX_NO_RECALL_PULLS:,}: the work grows like n³. "
            "Use a smaller n, or least_regret, which is a lower bound for every policy."
        )
    success, shortfall = _posteriors(prior, longest)
    regrets, scratch = np.zeros(longest + 1), np.empty((2, longest + 1))
    for left in range(1, longest + 1):
        regrets[left] = fresh_arm_regret(success, shortfall, regrets[:left], *scratch)
    return shaped_like(counts, regrets[counts.ravel()])
