"""How the gap, regret/n, behaves for large n."""

import math
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pipeline.exact.arguments import pull_counts, shaped_like
from pipeline.exact.verdicts import is_one_point, verdict
from pipeline.policies.base import Policy
from pipeline.policies.failure_runs import FixedRun, GrowingRun, HeavyRun, RandomRun
from pipeline.policies.m_dist import Constant, Poisson
from pipeline.priors.base import Floats, Prior, check_prior
from pipeline.priors.discrete import Discrete


class Rate(NamedTuple):
    """The gap's law, or "" where none is predicted."""

    predicted_law: Literal["plateau", "power", "log", "zero", ""]
    predicted_exponent: float = math.nan  # the gap's slope on log-log axes: negative, or 0 on a plateau
    predicted_log_factor: bool = False  # whether the power is multiplied by log n


def predicted_rate(prior: Prior, policy: Policy) -> Rate:
    """Return the law that the gap follows as n grows.

    >>> from pipeline.priors import Uniform
    >>> predicted_rate(Uniform(), FixedRun(2))
    Rate(predicted_law='power', predicted_exponent=-0.5, predicted_log_factor=True)
    """
    outcome = verdict(prior, policy).verdict
    if outcome == "unknown":
        return Rate("")
    if is_one_point(prior):
        return Rate("zero")
    if outcome == "not optimal":
        return Rate("plateau", 0.0) if policy.single_path else Rate("")
    if isinstance(policy, GrowingRun) and prior.atoms is None:
        return Rate("log")
    if isinstance(policy, FixedRun):
        return _optimal_fixed_run(prior, policy.k)
    if isinstance(policy, RandomRun) and isinstance(policy.m_dist, Constant) and prior.c == 1:
        return _optimal_fixed_run(prior, policy.m_dist.k)
    return Rate("")


def _optimal_fixed_run(prior: Prior, k: int) -> Rate:
    if prior.atoms is not None:  # an arm with θ = 1 comes soon and is never left, so regret is bounded
        return Rate("power", -1.0)
    if prior.power_tail is None:
        return Rate("")
    b = prior.power_tail.beta
    return Rate("log") if k == b else Rate("power", -min(1, k - b) / k, k == b + 1)


def only_mimics_a_power(prior_name: str, c: float, policy_name: str, m_dist_name: str) -> bool:
    """Say whether N has so long a tail that the gap falls like exp(−(log n)^s), which can pass for a power.

    It takes names, as a store keeps no more of a cell.

    >>> only_mimics_a_power("uniform", 1, "random_run", "poisson")
    True
    """
    # Poisson's tail is light enough for a true power if there is an arm that never fails.
    perfect_arm = prior_name == Discrete.name and c == 1
    return policy_name == HeavyRun.name or (m_dist_name == Poisson.name and not perfect_arm)


def lower_bound(prior: Prior, n: ArrayLike) -> float | Floats:
    """Return n·ρ, which no policy's regret beats as n grows. It is NaN unless c = 1 and the tail is a power.

    >>> from pipeline.priors import Uniform
    >>> round(lower_bound(Uniform(), 5000), 9)
    100.0
    """
    check_prior(prior)
    counts = pull_counts(n)
    if prior.c < 1 or prior.power_tail is None:
        return shaped_like(counts, np.full(counts.shape, np.nan))
    tail = prior.power_tail
    return shaped_like(counts, counts / tail.root(counts.astype(float), tail.beta + 1))
