"""The long-run gap c − w of a stationary policy whose mean stay is finite.

By the renewal reward theorem it is E[(c − θ)·μ] / E[μ], where μ is an arm's mean stay. For random_run,
μ = (ζ(ξ) − 1)/θ, which makes the gap

    c · Σ P(M ≥ m) E[ξ^(m−1)] / Σ P(M ≥ m) E[ξ^m].

fixed_run with c = 1 is the case M = k. Elsewhere the ratio is integrated. μ can tilt the prior so far towards
c that all its weight lies on arms rarer than any float, so the integral follows that law, in logarithms.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy.special import expit, logsumexp

from pipeline.priors.base import Arms, Floats, Prior

# Maps t = log(θ/(c − θ)) to log μ, give or take a constant.
LogStay = Callable[[Floats], Floats]

MAX_M = 10_000
# A moment of order m costs m terms, so higher ones are integrated.
FEW_MOMENTS = 32
_NEGLIGIBLE_LOG = 45.0
# By this t, μ has reached its value at θ = 0.
_WORST = -600
_FIRST_POINTS, _MOST_POINTS = 2**8 + 1, 2**16
_MOST_HALVINGS = 45
# Of the grid with half the points. The rule converges so fast that the whole grid does far better.
_TOLERANCE = 1e-9


@lru_cache(maxsize=65536)
def log_xi_moment(prior: Prior, m: int) -> float:
    return prior.log_xi_moment(m) if m else 0.0


def fixed_run_gap(prior: Prior, k: int) -> float:
    if prior.c == 1:
        return constant_m_gap(prior, k)
    c = prior.c

    def log_stay(t: Floats) -> Floats:
        theta, shortfall = np.maximum(c * expit(t), 1e-300), c * expit(-t)
        exponent = k * Arms(theta, shortfall).failure_rate(c)
        # Measured from its value at c, as k·λ itself would swamp the digits that matter.
        return np.log(-np.expm1(-exponent) / theta) - k * np.log1p(shortfall / (1 - c))

    return _tilted_gap(prior, log_stay)


def run_law_gap(prior: Prior, first: int, pmf: Floats) -> float:
    """Return the gap where P(N = first + i) is `pmf[i]`. An arm's mean stay is E[v^−N − 1]/θ."""
    lengths = first + np.flatnonzero(pmf)
    if len(lengths) == 1:
        return fixed_run_gap(prior, int(lengths[0]))
    if prior.c == 1 and lengths[-1] <= FEW_MOMENTS:
        return moment_gap(prior, np.append(np.zeros(first - 1), pmf)[: lengths[-1]])
    return mixed_power_gap(prior, 1.0, lengths.astype(float), np.log(pmf[pmf > 0]))


def log_ratio(c: float, top: float, t: Floats) -> Floats:
    """Return log(top/(top − θ)) for top ≥ c, which is log ξ if top = c."""
    if top == c:
        return np.logaddexp(0, t)
    return np.log1p(c * expit(t) / (top - c + c * expit(-t)))


def mixed_power_gap(prior: Prior, top: float, powers: Floats, log_weights: Floats) -> float:
    """Return the gap where an arm's mean stay is Σ weight · ((top/(top − θ))^power − 1)/θ, for top ≥ c."""

    def log_stay(t: Floats) -> Floats:
        t = np.maximum(t, _WORST)
        exponents = (powers * rate for rate in log_ratio(prior.c, top, t).ravel())
        sums = [logsumexp(log_weights + x + np.log(-np.expm1(-x))) for x in exponents]
        return np.reshape(sums, t.shape) + np.logaddexp(0, -t)

    return _tilted_gap(prior, log_stay)


def constant_m_gap(prior: Prior, m: int) -> float:
    gap = math.nan if m <= FEW_MOMENTS else generating_gap(prior, lambda t: m * np.logaddexp(0, t))
    return moment_gap(prior, np.append(np.zeros(m - 1), 1)) if math.isnan(gap) and m <= MAX_M else gap


def poisson_gap(prior: Prior, top: float, least: int, mean: float) -> float:
    """Return the gap where M − least is Poisson, and N counts the tosses of a coin with chance top ≥ c."""

    def log_zeta(t: Floats) -> Floats:
        log_argument = log_ratio(prior.c, top, t)
        return least * log_argument + mean * np.expm1(log_argument)

    return generating_gap(prior, log_zeta)


def moment_gap(prior: Prior, m_pmf: Floats) -> float:
    at_least = np.cumsum(m_pmf[::-1])[::-1]
    logs = np.array([log_xi_moment(prior, m) for m in range(len(at_least) + 1)])
    moments = np.exp(logs - logs[-1])
    return prior.c * float(at_least @ moments[:-1] / (at_least @ moments[1:]))


def generating_gap(prior: Prior, log_zeta: LogStay) -> float:
    def log_stay(t: Floats) -> Floats:
        t = np.maximum(t, _WORST)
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
            t, log_density = prior.along_line(np.sinh(x))
            logs = log_density + np.log(np.cosh(x)) + log_stay(t)
        return t, np.where(np.isfinite(logs), logs, -np.inf)

    return prior.c * _integrate(tilted)


def _integrate(tilted: Callable[[Floats], tuple[Floats, Floats]]) -> float:
    """Return the mean of (c − θ)/c by the trapezoid rule, on a grid that closes in on the tilted law."""
    x = np.linspace(-20.0, 45.0, _FIRST_POINTS)
    while True:
        t, logs = tilted(x)
        first, last, is_resolved = _heavy_span(logs)
        best, worst = expit(-t[[last, first]])
        if worst - best <= 1e-13 * best + 1e-30:
            return _mean_shortfall(t, logs)
        if last - first < len(x) // 2:
            x = np.linspace(x[first], x[last], len(x))
            continue
        fine, coarse = _mean_shortfall(t, logs), _mean_shortfall(t[::2], logs[::2])
        if np.isinf(logs[last]) and is_resolved:  # the law goes on, past the range of floats
            return 0.0 if fine < 1e-16 else math.nan
        if is_resolved and abs(fine - coarse) <= _TOLERANCE * fine + 1e-16:
            return fine
        if len(x) > _MOST_POINTS:
            if np.isinf(logs[last]):
                return math.nan
            return fine if abs(fine - coarse) < _TOLERANCE else _integrate_across_jumps(tilted, x)
        x = np.linspace(x[first], x[last], 4 * len(x) - 3)


def _integrate_across_jumps(tilted: Callable[[Floats], tuple[Floats, Floats]], grid: Floats) -> float:
    """Return the same mean by Simpson's rule, halving the steps that hold a jump or a bend.

    A hole in the prior's support is a jump, which no even grid resolves.
    """
    start, width = grid[:-1], grid[1] - grid[0]
    settled, top = np.zeros(2), -math.inf
    for _ in range(_MOST_HALVINGS):
        t, logs = tilted(start + width * np.array([[0], [0.5], [1]]))
        highest = max(top, logs.max())
        settled, top = settled * math.exp(top - highest), highest
        mass = width * np.exp(logs - top)
        left, middle, right = np.stack([mass, mass * expit(-t)], axis=1)
        parts = (left + 4 * middle + right) / 6
        totals = settled + parts.sum(axis=1)
        rough = (np.abs(left - 2 * middle + right) > 1e-3 * _TOLERANCE * totals[:, None]).any(axis=0)
        if not rough.any():
            return float(totals[1] / totals[0])
        if rough.sum() > 4 * _MOST_POINTS:
            break
        settled += parts[:, ~rough].sum(axis=1)
        width /= 2
        start = np.append(start[rough], start[rough] + width)
    return math.nan


def _heavy_span(logs: Floats) -> tuple[int, int, bool]:
    """Return the ends of the points that may carry weight, and whether all their peaks are resolved.

    The law can have two peaks, one of the prior's and one of the tilt's, and one may hide between two points.
    """
    finite = np.maximum(logs, logs[np.isfinite(logs)].min())
    rise, fall = logs[1:-1] - finite[:-2], logs[1:-1] - finite[2:]
    is_peak = (rise >= 0) & (fall >= 0) & np.isfinite(logs[2:])
    hidden = np.concatenate([[0], np.where(is_peak, rise + fall, 0), [0]])
    heavy = np.flatnonzero(logs + hidden >= logs.max() - _NEGLIGIBLE_LOG)
    return max(heavy[0] - 1, 0), min(heavy[-1] + 1, len(logs) - 1), bool(hidden[heavy].max() < 1)


def _mean_shortfall(t: Floats, logs: Floats) -> float:
    weights = np.exp(logs - logs.max())
    return float(np.sum(weights * expit(-t)) / weights.sum())
