"""Laws of M on 1, 2, …, for Theorem 3 and the Proposition. ζ is M's generating function."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pipeline.checks import InputError, probabilities, real_number, whole_number
from pipeline.model import Model
from pipeline.policies.long_run_gap import MAX_M, constant_m_gap, generating_gap, moment_gap
from pipeline.policies.theory import has_finite_moment
from pipeline.priors.base import NEGLIGIBLE, Floats, Prior

_MANY_TERMS = 500


class MDist(Model, ABC):
    """A law of M. A subclass gives `pmf` and `is_optimal`."""

    description: ClassVar[str] = "M has a law of the user's own."
    # Whether it is built from the moments of ξ, as the Proposition's laws are.
    needs_moments: ClassVar[bool] = False
    # Whether its tail is so long that the gap falls more slowly than any power.
    has_long_tail: ClassVar[bool] = False
    # What decides the verdict if `is_optimal` holds.
    theorem: ClassVar[str] = "Theorem 3"

    @abstractmethod
    def pmf(self, prior: Prior) -> Floats:
        """Return P(M = 1), P(M = 2), …, as far as they are not negligible."""

    @abstractmethod
    def is_optimal(self, prior: Prior) -> bool:
        """Say whether E ζ(ξ) is infinite, which is Theorem 3's condition."""

    @property
    def fixed_value(self) -> int | None:
        """M, if it is a constant."""
        return None

    def deciding_mean(self, prior: Prior) -> tuple[str, bool | None]:
        """Return E ζ(ξ), or what is finite just when it is, and whether it is: None if that is not known."""
        return "E[ζ(ξ)]", None if has_finite_moment(prior, 1) is None else not self.is_optimal(prior)

    def long_run_gap(self, prior: Prior) -> float:
        """Return c less the limit, where E ζ(ξ) is finite."""
        return moment_gap(prior, self.pmf(prior))

    def _concave_logs(self, log_term: Callable[[int], float], prior: Prior) -> Floats:
        """Return a concave sequence at m = 1, 2, …, until it has fallen negligibly far below its peak."""
        terms, peak = [], -math.inf
        for m in range(1, MAX_M + 1):
            terms.append(log_term(m))
            peak = max(peak, terms[-1])
            if terms[-1] < peak + math.log(NEGLIGIBLE):
                return np.array(terms)
            # A term can cost m steps, so a long sequence is refused early if it has not peaked by the limit.
            if m == _MANY_TERMS and log_term(MAX_M) >= log_term(MAX_M - 1) > -math.inf:
                break
        raise InputError(
            f"{self.label} on {prior.label} reaches past M={MAX_M:,}, the limit. "
            "Use a smaller parameter for M, or a prior with more weight near c."
        )

    def _normalised(self, log_weight: Callable[[int], float], prior: Prior) -> Floats:
        logs = self._concave_logs(log_weight, prior)[:-1]
        weights = np.exp(logs - logs.max())
        return weights / weights.sum()


@dataclass(frozen=True)
class Constant(MDist):
    """M = k."""

    name = "constant"
    description = "M is the same for every arm."
    k: int = 1

    def __post_init__(self) -> None:
        self._set(k=whole_number("k", self.k, 1, MAX_M))

    def pmf(self, prior: Prior) -> Floats:
        return np.append(np.zeros(self.k - 1), 1.0)

    def is_optimal(self, prior: Prior) -> bool:
        return math.isinf(prior.log_xi_moment(self.k))

    @property
    def fixed_value(self) -> int:
        return self.k

    def deciding_mean(self, prior: Prior) -> tuple[str, bool | None]:
        return f"E[ξ^{self.k}]", has_finite_moment(prior, self.k)

    def long_run_gap(self, prior: Prior) -> float:
        return constant_m_gap(prior, self.k)


@dataclass(frozen=True)
class Poisson(MDist):
    """M − 1 is Poisson with mean s."""

    name = "poisson"
    description = "M − 1 is Poisson with mean s."
    has_long_tail = True
    s: float = 1.0

    def __post_init__(self) -> None:
        self._set(s=real_number("s", self.s, 0, MAX_M / 2, "(]"))

    def pmf(self, prior: Prior) -> Floats:
        return self._normalised(lambda m: m * math.log(self.s) - math.lgamma(m), prior)

    def is_optimal(self, prior: Prior) -> bool:
        return not prior.has_xi_exponential_moment(self.s)

    def deciding_mean(self, prior: Prior) -> tuple[str, bool | None]:
        return f"E[exp({self.s:g}·ξ)]", super().deciding_mean(prior)[1]

    def long_run_gap(self, prior: Prior) -> float:
        # Its table of M ends before the moments stop mattering.
        return generating_gap(prior, lambda t: np.logaddexp(0, t) + self.s * np.exp(t))


@dataclass(frozen=True)
class Tail(MDist):
    """P(M > m) = min(alpha / E ξ^m, 1) for m ≥ 1: the Proposition's (a)."""

    name = "tail"
    description = "P(M > m) is min(α / Eξᵐ, 1)."
    theorem = "Proposition (a)"
    needs_moments = True
    alpha: float = 1.0

    def __post_init__(self) -> None:
        self._set(alpha=real_number("alpha", self.alpha, 0, ends="()"))

    def pmf(self, prior: Prior) -> Floats:
        def log_at_least(m: int) -> float:
            # The formula is not used for P(M > 0), where alpha < 1 would put weight on M = 0.
            return min(math.log(self.alpha) - prior.log_xi_moment(m - 1), 0) if m > 1 else 0.0

        return -np.diff(np.exp(self._concave_logs(log_at_least, prior)))

    def is_optimal(self, prior: Prior) -> bool:
        return True


@dataclass(frozen=True)
class Mass(MDist):
    """P(M = m) ∝ alpha^m / E ξ^(m−1): the Proposition's (b)."""

    name = "mass"
    description = "P(M = m) is in proportion to αᵐ / Eξᵐ⁻¹."
    theorem = "Proposition (b)"
    needs_moments = True
    alpha: float = 1.0

    def __post_init__(self) -> None:
        self._set(alpha=real_number("alpha", self.alpha, 1))

    def pmf(self, prior: Prior) -> Floats:
        return self._normalised(lambda m: m * math.log(self.alpha) - prior.log_xi_moment(m - 1), prior)

    def is_optimal(self, prior: Prior) -> bool:
        return True


@dataclass(frozen=True)
class Table(MDist):
    """P(M = m) is `weights[m − 1]`."""

    name = "table"
    description = "M is 1, 2, … with the given weights."
    weights: tuple[float, ...] = (0.5, 0.5)

    def __post_init__(self) -> None:
        weights = probabilities("weights", self.weights)
        largest = whole_number("The largest M", int(np.flatnonzero(weights)[-1]) + 1, 1, MAX_M)
        self._set(weights=weights[:largest])

    def pmf(self, prior: Prior) -> Floats:
        return np.array(self.weights) / math.fsum(self.weights)

    def is_optimal(self, prior: Prior) -> bool:
        return math.isinf(prior.log_xi_moment(len(self.weights)))

    def deciding_mean(self, prior: Prior) -> tuple[str, bool | None]:
        return Constant(len(self.weights)).deciding_mean(prior)
