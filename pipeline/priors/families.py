"""The continuous priors."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from pipeline.checks import InputError, real_number
from pipeline.priors.base import Arms, Atoms, Floats, PowerTail, Prior, log_moment_from_odds


def _checked_c(c: object) -> float:
    return real_number("c", c, 0, 1, "(]")


def _arms_from_log_odds(log_odds: Floats, c: float) -> Arms:
    return Arms(c * special.expit(log_odds), c * special.expit(-log_odds))


def _beta_quantile(a: float, b: float, below: Floats, above: Floats) -> Floats:
    """Invert whichever tail is the smaller, as that one keeps its digits."""
    if not len(below):
        return below
    lower = below < above
    with np.errstate(divide="ignore", over="ignore"):
        log_below = np.where(lower, np.log(below), np.log1p(-above))
        quantile = np.exp((log_below + math.log(a) + special.betaln(a, b)) / a)
    # SciPy's inverse can be NaN or far off near 1e-17. That far out, the tail's first term is enough.
    inverted = quantile * max(b, 1) > 1e-13
    for side, tail, inverse, forward, slope in (
        (inverted & lower, below, special.betaincinv, special.betainc, 1),
        (inverted & ~lower, above, special.betainccinv, special.betaincc, -1),
    ):
        if not side.any():
            continue
        x = inverse(a, b, tail[side])
        x = np.where(np.isnan(x), quantile[side], x)
        # Elsewhere it can be off by 1e-7, as at a = 1000. One Newton step mends that.
        with np.errstate(all="ignore"):
            density = np.exp((a - 1) * np.log(x) + (b - 1) * np.log1p(-x) - special.betaln(a, b))
            step = slope * (forward(a, b, x) - tail[side]) / density
        quantile[side] = np.where(np.isfinite(step), x - step, x)
    return quantile


def beta_tail(a: float, b: float, width: float) -> PowerTail:
    """Return the tail of Beta(a, b), stretched to this width."""
    log_alpha = float(-special.betaln(a, b) - math.log(b) - b * math.log(width))
    return PowerTail(math.exp(min(log_alpha, 700)), b, max(log_alpha - 700, 0))


@lru_cache(maxsize=4)
def _beta_log_xi_moments(a: float, b: float) -> Floats:
    """B(a, b − m)/B(a, b) as a running product, which keeps the digits that log-gammas of 1e6 would lose."""
    return np.append(0.0, np.cumsum(np.log1p(a / (b - np.arange(1, math.ceil(b))))))


@dataclass(frozen=True)
class Uniform(Prior):
    """θ is uniform from `low` to `high`."""

    name = "uniform"
    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        self._set(low=real_number("low", self.low, 0, 1), high=real_number("high", self.high, 0, 1, "(]"))
        if self.low > self.high:
            raise InputError(f"low={self.low:g} is above high={self.high:g}. Use low ≤ high.")

    @property
    def c(self) -> float:  # type: ignore[override]
        return self.high

    def quantile(self, rank: Floats, worse: Floats) -> Arms:
        width = self.high - self.low
        return Arms(self.low + width * worse, width * rank)

    def log_xi_moment(self, m: int) -> float:
        return math.inf if m > 0 else 0.0

    @property
    def atoms(self) -> Atoms | None:
        return Atoms(np.array([self.high]), np.ones(1)) if self.low == self.high else None

    @property
    def power_tail(self) -> PowerTail | None:
        return PowerTail(1 / (self.high - self.low), 1.0) if self.low < self.high else None


@dataclass(frozen=True)
class Beta(Prior):
    """θ = c · B with B ~ Beta(a, b)."""

    name = "beta"
    a: float = 1.0
    b: float = 1.0
    c: float = 1.0

    def __post_init__(self) -> None:
        self._set(
            a=real_number("a", self.a, 1e-3, 1e6), b=real_number("b", self.b, 1e-3, 1e6), c=_checked_c(self.c)
        )

    def quantile(self, rank: Floats, worse: Floats) -> Arms:
        # Find whichever of B and 1 − B is below a half; the other follows by subtraction.
        low = np.where(
            worse < rank,
            worse < special.betainc(self.a, self.b, 0.5),
            rank > special.betainc(self.b, self.a, 0.5),
        )
        small = np.empty_like(rank)
        small[low] = _beta_quantile(self.a, self.b, worse[low], rank[low])
        small[~low] = _beta_quantile(self.b, self.a, rank[~low], worse[~low])
        return Arms(self.c * np.where(low, small, 1 - small), self.c * np.where(low, 1 - small, small))

    def log_xi_moment(self, m: int) -> float:
        """Return log E[ξ^m], which is infinite once m ≥ b.

        >>> Beta(1, 1).log_xi_moment(1)
        inf
        """
        return math.inf if m >= self.b else float(_beta_log_xi_moments(self.a, self.b)[m])

    def along_line(self, x: Floats) -> tuple[Floats, Floats]:
        return x, -self.a * np.logaddexp(0, -x) - self.b * np.logaddexp(0, x)

    @property
    def power_tail(self) -> PowerTail:
        return beta_tail(self.a, self.b, self.c)


@dataclass(frozen=True)
class LogitNormal(Prior):
    """log(θ/(c − θ)) is normal. Every moment of ξ is finite, and no exponential moment is."""

    name = "logit_normal"
    mu: float = 0.0
    sigma: float = 1.0
    c: float = 1.0

    def __post_init__(self) -> None:
        self._set(
            mu=real_number("mu", self.mu, -50, 50),
            sigma=real_number("sigma", self.sigma, 0, 50, "(]"),
            c=_checked_c(self.c),
        )

    def quantile(self, rank: Floats, worse: Floats) -> Arms:
        z = np.where(worse < rank, special.ndtri(worse), -special.ndtri(rank))
        return _arms_from_log_odds(self.mu + self.sigma * z, self.c)

    def along_line(self, x: Floats) -> tuple[Floats, Floats]:
        return self.mu + self.sigma * x, -(x**2) / 2

    def log_xi_moment(self, m: int) -> float:
        return log_moment_from_odds(m, self._log_odds_moments)

    def _log_odds_moments(self, j: Floats) -> Floats:
        return j * self.mu + (j * self.sigma) ** 2 / 2


@dataclass(frozen=True)
class WeibullOdds(Prior):
    """θ/(c − θ) is Weibull. With shape > 1, every exponential moment of ξ is finite."""

    name = "weibull_odds"
    shape: float = 2.0
    scale: float = 1.0
    c: float = 1.0

    def __post_init__(self) -> None:
        self._set(
            shape=real_number("shape", self.shape, 0.01, 1000),
            scale=real_number("scale", self.scale, 1e-20, 1e20),
            c=_checked_c(self.c),
        )

    def quantile(self, rank: Floats, worse: Floats) -> Arms:
        with np.errstate(divide="ignore"):
            hazard = np.where(worse < rank, -np.log1p(-worse), -np.log(rank))
            return _arms_from_log_odds(math.log(self.scale) + np.log(hazard) / self.shape, self.c)

    def log_xi_moment(self, m: int) -> float:
        return log_moment_from_odds(m, self._log_odds_moments)

    def _log_odds_moments(self, j: Floats) -> Floats:
        return j * math.log(self.scale) + special.gammaln(1 + j / self.shape)

    def along_line(self, x: Floats) -> tuple[Floats, Floats]:
        return math.log(self.scale) + x / self.shape, x - np.exp(x)

    def has_xi_exponential_moment(self, s: float) -> bool:
        return self.shape > 1 or (self.shape == 1 and s * self.scale < 1)
