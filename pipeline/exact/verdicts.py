"""Whether a policy's long-run average reward is c, what it is if not, and why."""

import math
from typing import Literal, NamedTuple

import numpy as np

from pipeline import gittins
from pipeline.checks import MAX_HORIZON, InputError, real_number
from pipeline.exact.gaps import FEW_MOMENTS, fixed_run_gap, log_xi_moment, random_run_gap
from pipeline.policies.base import Policy, check_cell
from pipeline.policies.failure_runs import FixedRun, GrowingRun, HeavyRun, RandomRun
from pipeline.policies.gittins import Gittins
from pipeline.policies.m_dist import Constant, Mass, MDist, Poisson, Table, Tail
from pipeline.policies.recalling import ForcedSampling, UCBAir
from pipeline.policies.thresholds import AlphaRate, KFailure, SuccessRun
from pipeline.priors.base import Atoms, Prior, check_prior

# 1 − alpha can miss a θ that was typed to equal it by this much.
_ROUNDING = 1e-15


class Verdict(NamedTuple):
    limit: float  # NaN where it is unknown or random
    verdict: Literal["optimal", "not optimal", "unknown"]
    verdict_reason: str


_RANDOM = Verdict(
    math.nan, "not optimal", "The limit is random: a run can settle on an arm below c for good."
)


def verdict(prior: Prior, policy: Policy) -> Verdict:
    """Say whether the long-run average reward is almost surely c, and what decides it.

    Whether a moment is infinite decides, so a policy can be not optimal with a limit that rounds to c.
    """
    check_cell(prior, policy)
    if reason := policy.undefined_reason(prior):
        return _unknown(reason)
    if is_one_point(prior):
        return _optimal(prior, "Every arm has θ = c.")
    if isinstance(policy, FixedRun):
        return _fixed_run(prior, policy.k)
    if isinstance(policy, RandomRun):
        return _random_run(prior, policy.m_dist)
    if isinstance(policy, GrowingRun):
        return _optimal(prior, "Theorem 1: optimal for every prior.")
    if isinstance(policy, HeavyRun):
        return _optimal(
            prior, "One good arm outlasts all the poor ones, by this project's unrefereed argument."
        )
    return _rival(prior, policy)


def limit(prior: Prior, policy: Policy) -> float:
    """Return the almost-sure long-run average reward. It is NaN if unknown or random; `verdict` says which.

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
        finite = not is_one_point(prior) and _has_finite_stay(prior, k)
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


def is_one_point(prior: Prior) -> bool:
    return prior.atoms is not None and len(prior.atoms.theta) == 1


def _optimal(prior: Prior, reason: str) -> Verdict:
    return Verdict(prior.c, "optimal", reason)


def _not_optimal(prior: Prior, gap: float, reason: str) -> Verdict:
    if math.isnan(gap):
        reason += " The limit hangs on more of the tail than the prior knows."
    return Verdict(prior.c - gap, "not optimal", reason)


def _unknown(reason: str) -> Verdict:
    return Verdict(math.nan, "unknown", reason)


def _has_finite_moment(prior: Prior, m: int) -> bool | None:
    """Say whether E[ξ^m] is finite, or return None if the prior does not know."""
    log_moment = log_xi_moment(prior, min(m, FEW_MOMENTS))
    if math.isnan(log_moment):
        return None
    if math.isinf(log_moment) or m <= FEW_MOMENTS:
        return math.isfinite(log_moment)
    return prior.power_tail is None or m < prior.power_tail.beta


def _has_finite_stay(prior: Prior, k: int) -> bool | None:
    return prior.c < 1 or _has_finite_moment(prior, k)


def _fixed_run(prior: Prior, k: int) -> Verdict:
    finite, moment = _has_finite_stay(prior, k), f"E[(1 − θ)^−{k}]"
    if finite is None:
        return _unknown(f"The prior does not know whether {moment} is finite.")
    if not finite:
        return _optimal(prior, f"Theorem 3: {moment} is infinite.")
    cause = ", as c < 1" if prior.c < 1 else ""
    return _not_optimal(prior, fixed_run_gap(prior, k), f"Theorem 2: {moment} is finite{cause}.")


def _random_run(prior: Prior, m_dist: MDist) -> Verdict:
    if isinstance(m_dist, Tail | Mass):
        return _optimal(
            prior, f"Proposition ({'a' if isinstance(m_dist, Tail) else 'b'}): E[ζ(ξ)] is infinite."
        )
    if isinstance(m_dist, Constant | Table):
        largest = m_dist.k if isinstance(m_dist, Constant) else len(m_dist.weights)
        finite, moment = _has_finite_moment(prior, largest), f"E[ξ^{largest}]"
    else:
        finite = None if _has_finite_moment(prior, 1) is None else not m_dist.is_optimal(prior)
        moment = f"E[exp({m_dist.s:g}·ξ)]" if isinstance(m_dist, Poisson) else "E[ζ(ξ)]"
    if finite is None:
        return _unknown(f"The prior does not know whether {moment} is finite.")
    if not finite:
        return _optimal(prior, f"Theorem 3: {moment} is infinite.")
    return _not_optimal(prior, random_run_gap(prior, m_dist), f"Renewal reward theorem: {moment} is finite.")


def _rival(prior: Prior, policy: Policy) -> Verdict:
    if isinstance(policy, KFailure) or (isinstance(policy, AlphaRate) and policy.alpha == 0):
        first = _fixed_run(prior, 1)
        return first._replace(verdict_reason=f"It has the limit of fixed_run(k=1). {first.verdict_reason}")
    if isinstance(policy, ForcedSampling | UCBAir):
        return _optimal(prior, "Strong law: it opens ever more arms, yet poor ones get a vanishing share.")
    if isinstance(policy, AlphaRate):
        return _alpha_rate(prior, 1 - policy.alpha)
    if isinstance(policy, SuccessRun) and not policy.recall:
        return _success_run(prior, policy)
    if isinstance(policy, Gittins) and prior.atoms is not None:
        return _gittins(prior, policy.discount, prior.atoms)
    return _RANDOM if policy.settles else _unknown("No theorem here covers this policy.")


def _keeps_above(prior: Prior, bar: float) -> Verdict:
    """Decide for a policy that leaves every arm with θ ≤ bar < c, and may keep any other for good."""
    if prior.atoms is not None and prior.atoms.theta[1] <= bar:
        return _optimal(prior, "The only arms that it can keep for good have θ = c, and it finds one.")
    return _RANDOM


def _success_run(prior: Prior, policy: SuccessRun) -> Verdict:
    found = _keeps_above(prior, 0.0)
    if found.verdict == "optimal" and prior.c < 1 and not policy.single_path:
        return _unknown("A run tuned to a large n never sees √n successes in a row. Set m or tuned_for.")
    return found


def _alpha_rate(prior: Prior, bar: float) -> Verdict:
    """Successes less bar × pulls is a random walk, and the arm is left when it falls below 0."""
    if prior.c > bar + _ROUNDING:
        return _keeps_above(prior, bar + _ROUNDING)
    # By Wald's equation, an arm's mean stay is of the order of 1/(bar − θ).
    finite = prior.c < bar - _ROUNDING or _has_finite_moment(prior, 1)
    if finite is None:
        return _unknown("With c = 1 − alpha it hangs on E[ξ], and the prior does not know if that is finite.")
    if not finite:
        return _optimal(
            prior, "Wald's equation: c = 1 − alpha and E[ξ] is infinite, so the mean stay is too."
        )
    return Verdict(
        math.nan, "not optimal", "Wald's equation: the mean stay is finite. The limit is not computed."
    )


def _gittins(prior: Prior, discount: float, atoms: Atoms) -> Verdict:
    """An arm's index tends to its θ, so only one with θ above a fresh arm's index can be kept."""
    theta, weight = atoms
    mean = float(np.sum(weight * theta))
    # That index lies between the mean and its value if the first pull showed θ.
    if theta[1] < mean:
        return _keeps_above(prior, mean)
    if theta[1] > (1 - discount) * mean + discount * np.sum(weight * np.maximum(theta, theta[1])):
        return _RANDOM
    index = gittins.prior_index(prior, discount)
    if math.isclose(theta[1], index, rel_tol=1e-8):
        return _unknown("The second-best θ ties with a fresh arm's index.")
    return _keeps_above(prior, index)
