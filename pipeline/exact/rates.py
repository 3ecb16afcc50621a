"""How the gap, regret/n, behaves for large n."""

import numpy as np
from numpy.typing import ArrayLike

from pipeline.exact.arguments import pull_counts, shaped_like
from pipeline.policies.base import Policy, check_cell
from pipeline.policies.theory import Rate
from pipeline.priors.base import Floats, Prior, check_prior
from pipeline.priors.quadrature import mean_shortfall


def predicted_rate(prior: Prior, policy: Policy) -> Rate:
    """Return the law that the gap follows as n grows.

    >>> from pipeline.policies import FixedRun
    >>> from pipeline.priors import Uniform
    >>> predicted_rate(Uniform(), FixedRun(2))
    Rate(predicted_law='power', predicted_exponent=-0.5, predicted_log_factor=True)
    """
    check_cell(prior, policy)
    return policy.predicted_rate(prior)


def lower_bound(prior: Prior, n: ArrayLike) -> float | Floats:
    """Return n·ρ, which no policy's regret beats as n grows.

    It is NaN unless c = 1 and the tail is a power, and wherever it exceeds the regret of never staying.

    >>> from pipeline.priors import Uniform
    >>> round(lower_bound(Uniform(), 5000), 9)
    100.0
    """
    check_prior(prior)
    counts = pull_counts(n)
    if prior.c < 1 or prior.power_tail is None:
        return shaped_like(counts, np.full(counts.shape, np.nan))
    tail = prior.power_tail
    rho = 1 / tail.root(counts.astype(float), tail.beta + 1)
    return shaped_like(counts, np.where(rho <= mean_shortfall(prior) * (1 + 1e-9), counts * rho, np.nan))
