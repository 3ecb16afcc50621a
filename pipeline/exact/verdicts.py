"""Whether a policy's long-run average reward is c, what it is if not, and why."""

import math

from pipeline.checks import MAX_HORIZON, InputError, real_number
from pipeline.policies.base import Policy, check_cell
from pipeline.policies.long_run_gap import fixed_run_gap
from pipeline.policies.theory import LimitKind, Verdict, has_finite_stay, is_one_point
from pipeline.priors.base import Prior, check_prior


def verdict(prior: Prior, policy: Policy) -> Verdict:
    """Say whether the long-run average reward is almost surely c, and what decides it.

    For a rule that is tuned to each n, it says whether the mean average reward of those runs tends to c.
    Whether a moment is infinite decides, so a policy can be not optimal with a limit that rounds to c.
    """
    check_cell(prior, policy)
    found = policy.verdict(prior)
    lacks_limit = found.limit_kind is LimitKind.CONSTANT and math.isnan(found.limit)
    if not lacks_limit or (needed := policy.only_boundary(prior)) is None:
        return found
    from pipeline.exact.boundaries import long_run_gap  # loads numba, which most verdicts do not need

    return found._replace(limit=prior.c - long_run_gap(prior, needed))


def limit(prior: Prior, policy: Policy) -> float:
    """Return the almost-sure long-run average reward. It is NaN if unknown or random; `verdict` says which.

    >>> from pipeline.policies import FixedRun
    >>> from pipeline.priors import Beta
    >>> round(9 * limit(Beta(1, 3), FixedRun(2)), 12)
    4.0
    """
    return verdict(prior, policy).limit


def smallest_k(prior: Prior, eps: float) -> int:
    """Return the least k for which fixed_run's limit is within `eps` of c. That limit rises with k.

    >>> from pipeline.priors import Beta
    >>> smallest_k(Beta(1, 3), eps=0.6)
    2
    """
    check_prior(prior)
    eps = real_number("eps", eps, 1e-15)

    def is_enough(k: int) -> bool:
        finite = not is_one_point(prior) and has_finite_stay(prior, k)
        gap = math.nan if finite is None else fixed_run_gap(prior, k) if finite else 0.0
        if math.isnan(gap):
            raise InputError(
                f"The limit at k={k:,} hangs on more of the tail than {prior.label} knows. Use a larger eps."
            )
        return gap <= eps * (1 + 1e-12)  # a tie must not fall to rounding

    too_small, enough = 0, 1
    while not is_enough(enough):
        if enough == MAX_HORIZON:
            raise InputError(f"eps={eps:g} needs k above {MAX_HORIZON:g}, the limit. Use a larger eps.")
        too_small, enough = enough, min(2 * enough, MAX_HORIZON)
    while enough - too_small > 1:
        middle = (too_small + enough) // 2
        too_small, enough = (too_small, middle) if is_enough(middle) else (middle, enough)
    return enough
