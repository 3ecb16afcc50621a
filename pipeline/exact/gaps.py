"""The long-run gap c − w of a stationary policy whose mean stay is finite.

By the renewal reward theorem it is E[(c − θ)·μ] / E[μ], where μ is an arm's mean stay. For random_run,
μ = (ζ(ξ) − 1)/θ, which makes the gap

    c · Σ P(M ≥ m) E[ξ^(m−1)] / Σ P(M ≥ m) E[ξ^m].

fixed_run with c = 1 is the case M = k. Elsewhere the ratio is integrated: μ can tilt the prior so far towards c
that all its weight lies on arms rarer than any float, so the integral follows the tilted law, in logarithms.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.special import expit

from pipeline.policies.m_dist import Constant, MDist, Poisson
from pipeline.priors.base import Arms, Floats, Prior
from pipeline.priors.families import Beta, LogitNormal, WeibullOdds

# Maps t = log(θ/(c − θ)) to log μ, give or take a constant.
LogStay = Callable[[Floats], Floats]

# A moment of order m costs m terms, so higher ones are integrated.
FEW_MOMENTS = 32
_NEGLIGIBLE_LOG = 45.0
_FIRST_POINTS, _MOST_POINTS = 2**8 + 1, 2**18
_TOLERANCE = 1e-11


@lru_cache(maxsize=65536)
def log_xi_moment(prior: Prior, m: int) -> float:
    return prior.log_xi_moment(m) if m else 0.0


def fixed_run_gap(prior: Prior, k: int) -> float:
    if prior.c == 1:
        return _constant_m_gap(prior, k)
    c = prior.c

    def log_stay(t: Floats) -> Floats:
        theta, shortfall = np.maximum(c * expit(t), 1e-300), c * expit(-t)
        exponent = k * Arms(theta, shortfall).failure_rate(c)
        # Measured from its value at c, as k·λ itself would swamp the digits that matter.
        return np.log(-np.expm1(-exponent) / theta) - k * np.log1p(shortfall / (1 - c))

    return _tilted_gap(prior, log_stay)


def random_run_gap(prior: Prior, m_dist: MDist) -> float:
    if isinstance(m_dist, Constant):
        return _constant_m_gap(prior, m_dist.k)
    if isinstance(m_dist, Poisson):  # its table of M ends before the moments stop mattering
        return _generating_gap(prior, lambda t: np.logaddexp(0, t) + m_dist.s * np.exp(t))
    return _moment_gap(prior, np.cumsum(m_dist.pmf(prior)[::-1])[::-1])


def _constant_m_gap(prior: Prior, m: int) -> float:
    if m <= FEW_MOMENTS:
        return _moment_gap(prior, np.ones(m))
    return _generating_gap(prior, lambda t: m * np.logaddexp(0, t))


def _moment_gap(prior: Prior, at_least: Floats) -> float:
    logs = np.array([log_xi_moment(prior, m) for m in range(len(at_least) + 1)])
    moments = np.exp(logs - logs[-1])
    return prior.c * float(at_least @ moments[:-1] / (at_least @ moments[1:]))


def _generating_gap(prior: Prior, log_zeta: LogStay) -> float:
    def log_stay(t: Floats) -> Floats:
        t = np.maximum(t, -600)  # μ has reached its value at θ = 0
        logs = log_zeta(t)
        return logs + np.log(-np.expm1(-logs)) + np.logaddexp(0, -t)

    return _tilted_gap(prior, log_stay)


def _tilted_gap(prior: Prior, log_stay: LogStay) -> float:
    """Return the mean shortfall under the prior tilted by μ, or NaN if that law lies out of reach."""
    if prior.atoms is not None:
        theta, weight = prior.atoms
        with np.errstate(divide="ignore"):
            t = np.log(theta) - np.log(prior.c - theta)
        return prior.c * _mean_shortfall(t, np.log(weight) + log_stay(t))

    def tilted(x: Floats) -> tuple[Floats, Floats]:
        with np.errstate(all="ignore"):
            t, log_density = _prior_along(prior, np.sinh(x))
            logs = log_density + np.log(np.cosh(x)) + log_stay(t)
        return t, np.where(np.isfinite(logs), logs, -np.inf)

    x, t, logs = _zoom(tilted)
    if np.isinf(logs[-1]) and logs[-2] > logs.max() - _NEGLIGIBLE_LOG:  # cut off by the range of floats
        return 0.0 if _mean_shortfall(t, logs) < 1e-16 else math.nan
    while len(x) < _MOST_POINTS:
        fine, coarse = _mean_shortfall(t, logs), _mean_shortfall(t[::2], logs[::2])
        if abs(fine - coarse) <= _TOLERANCE * fine + 1e-16:
            return prior.c * fine
        x = np.linspace(x[0], x[-1], 4 * len(x) - 3)
        t, logs = tilted(x)
    return prior.c * fine if abs(fine - coarse) < 1e3 * _TOLERANCE else math.nan


def _zoom(tilted: Callable[[Floats], tuple[Floats, Floats]]) -> tuple[Floats, Floats, Floats]:
    """Return an even grid that spans the tilted law closely, and that law on it."""
    x = np.linspace(-20.0, 45.0, _FIRST_POINTS)
    for _ in range(12):
        t, logs = tilted(x)
        heavy = np.flatnonzero(logs >= logs.max() - _NEGLIGIBLE_LOG)
        first, last = max(heavy[0] - 1, 0), min(heavy[-1] + 1, len(x) - 1)
        if last - first > len(x) // 2:
            break
        x = np.linspace(x[first], x[last], _FIRST_POINTS)
    else:
        t, logs = tilted(x)
    return x, t, logs


def _mean_shortfall(t: Floats, logs: Floats) -> float:
    weights = np.exp(logs - logs.max())
    return float(np.sum(weights * expit(-t)) / weights.sum())


def _prior_along(prior: Prior, x: Floats) -> tuple[Floats, Floats]:
    """Return t, and the log-density give or take a constant, along a line x that runs from θ = 0 to c."""
    if isinstance(prior, Beta):
        return x, -prior.a * np.logaddexp(0, -x) - prior.b * np.logaddexp(0, x)
    if isinstance(prior, LogitNormal):
        return prior.mu + prior.sigma * x, -(x**2) / 2
    if isinstance(prior, WeibullOdds):
        return math.log(prior.scale) + x / prior.shape, x - np.exp(x)
    # Any other prior is known by its quantiles, and so only down to the smallest rank that is a float.
    rank, worse = expit(-np.clip(x, -690, 690)), expit(np.clip(x, -690, 690))
    arms = prior.quantile(rank, worse)
    t = np.clip(np.log(arms.theta) - np.log(arms.shortfall), -700, 700)
    return t, np.where(np.abs(x) < 690, np.log(rank * worse), -np.inf)
