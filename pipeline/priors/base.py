"""What the rest of the project asks of a prior.

θ is an arm's success probability, c its essential supremum, c − θ the arm's shortfall, and ξ = c/(c − θ).
The shortfall is carried beside θ, because the arms that matter at 1e15 pulls lie within 1e-15 of c.
An arm's rank is the prior probability of a better arm: ranks are uniform, and the best arms' are near 0.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, gammaln

from pipeline.checks import InputError
from pipeline.model import Model

Floats = NDArray[np.float64]

# A run can see 1e15 arms, so a law's tail is cut only where it is far rarer than that.
NEGLIGIBLE = 1e-30


class Arms(NamedTuple):
    theta: Floats
    shortfall: Floats

    def failure_rate(self, c: float) -> Floats:
        """Return λ = −log(1 − θ), accurate at both ends, and infinite at θ = 1."""
        with np.errstate(divide="ignore"):
            return np.where(self.theta < 0.5, -np.log1p(-self.theta), -np.log(1 - c + self.shortfall))


class Atoms(NamedTuple):
    """A finite law, best arm first."""

    theta: Floats
    weight: Floats


class PowerTail(NamedTuple):
    """P(c − θ < ε) ~ α · ε^beta as ε → 0. α is alpha · e^log_excess, as a narrow law's is past the floats."""

    alpha: float
    beta: float
    log_excess: float = 0.0

    def root(self, n: Floats, degree: float) -> Floats:
        """Return this root of αn/(β + 1). The root of degree β + 1 is the lower bound's 1/ρ."""
        power = 1 / degree
        return self.alpha**power * math.exp(self.log_excess * power) * (n / (self.beta + 1)) ** power


class Prior(Model, ABC):
    """The law of θ, drawn afresh for each arm. A subclass has a field or property `c`."""

    c: float
    # The absolute error of `quantile`; tables and quadrature stop refining below it.
    resolution: ClassVar[float] = 1e-25

    @abstractmethod
    def quantile(self, rank: Floats, worse: Floats) -> Arms:
        """Return the arms of these ranks. `worse` is 1 − rank, given apart to keep its digits."""

    def checked_quantile(self, rank: Floats, worse: Floats) -> Arms:
        """Return `quantile`, but never let a NaN or an impossible θ into a table."""
        arms = self.quantile(rank, worse)
        right = (np.minimum(*arms) >= 0) & (np.abs(arms.theta + arms.shortfall - self.c) <= 1e-6 * self.c)
        if not right.all():
            theta, shortfall, at = (values[~right][0] for values in (*arms, rank))
            raise InputError(
                f"{self.label} gives θ={theta:g} and shortfall={shortfall:g} at rank {at:g}. "
                "Its quantile must return two numbers from 0 up that sum to c."
            )
        return arms

    @abstractmethod
    def log_xi_moment(self, m: int) -> float:
        """Return log E[ξ^m]. Whether it is infinite is a fact about the tail: state it, or return NaN."""

    def has_xi_exponential_moment(self, s: float) -> bool:
        """Say whether E[exp(s·ξ)] is finite, for s > 0. Only a very thin tail makes it so."""
        return False

    @property
    def atoms(self) -> Atoms | None:
        """The whole law if it is finite, and None if it is continuous."""
        return None

    @property
    def power_tail(self) -> PowerTail | None:
        """The tail at c, or None where it is an atom or thinner than every power."""
        return None

    def along_line(self, x: Floats) -> tuple[Floats, Floats]:
        """Return log(θ/(c − θ)), and the log-density give or take a constant, as x runs from θ = 0 to c.

        Quantiles reach only the ranks that are floats. A limit can hang on rarer arms, which need a formula.
        """
        rank, worse = expit(-np.clip(x, -690, 690)), expit(np.clip(x, -690, 690))
        arms = self.quantile(rank, worse)
        log_odds = np.clip(np.log(arms.theta) - np.log(arms.shortfall), -700, 700)
        return log_odds, np.where(np.abs(x) < 690, np.log(rank * worse), -np.inf)

    def provenance(self) -> dict[str, object]:
        """Return JSON-ready facts beyond the parameters that a store should keep, such as a fitted law."""
        return {}


def check_prior(prior: object, name: str = "prior") -> None:
    """Refuse anything but a `Prior`, and say how to make one."""
    if isinstance(prior, Prior):
        return
    if hasattr(prior, "cdf") and hasattr(prior, "support"):
        raise InputError(
            f"{name} is a scipy.stats law, which is not yet a prior. Wrap it as pipeline.priors.Scipy(law)."
        )
    raise InputError(f"{name}={prior!r} is no prior. Use one from pipeline.priors, such as Beta(1, 3).")


def log_moment_from_odds(m: int, log_odds_moments: Callable[[Floats], Floats]) -> float:
    """Return log E[ξ^m], given log E[X^j] as a method of j, where X = θ/(c − θ) = ξ − 1."""
    log_factorials, by_factorial = _odds_table(log_odds_moments, 1 << m.bit_length())
    terms = log_factorials[m] - log_factorials[m::-1] + by_factorial[: m + 1]
    largest = terms.max()
    return float(largest + math.log(np.exp(terms[terms >= largest - 50] - largest).sum()))


@lru_cache(maxsize=64)
def _odds_table(log_odds_moments: Callable[[Floats], Floats], count: int) -> tuple[Floats, Floats]:
    """A law of M asks for thousands of moments in turn."""
    j = np.arange(float(count))
    return gammaln(j + 1), log_odds_moments(j) - gammaln(j + 1)
