"""Laws of M on 1, 2, …, for Theorem 3 and the Proposition. ζ is M's generating function."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pipeline.checks import InputError, probabilities, real_number, whole_number
from pipeline.model import Model
from pipeline.priors.base import NEGLIGIBLE, Floats, Prior

MAX_M = 10_000
_MANY_TERMS = 500


class MDist(Model, ABC):
    needs_moments: ClassVar[bool] = False

    @abstractmethod
    def pmf(self, prior: Prior) -> Floats:
        """Return P(M = 1), P(M = 2), …, as far as they are not negligible."""

    @abstractmethod
    def is_optimal(self, prior: Prior) -> bool:
        """Say whether E ζ(ξ) is infinite, which is Theorem 3's condition."""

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
    k: int = 1

    def __post_init__(self) -> None:
        self._set(k=whole_number("k", self.k, 1, MAX_M))

    def pmf(self, prior: Prior) -> Floats:
        return np.append(np.zeros(self.k - 1), 1.0)

    def is_optimal(self, prior: Prior) -> bool:
        return math.isinf(prior.log_xi_moment(self.k))


@dataclass(frozen=True)
class Poisson(MDist):
    """M − 1 is Poisson with mean s."""

    name = "poisson"
    s: float = 1.0

    def __post_init__(self) -> None:
        self._set(s=real_number("s", self.s, 0, MAX_M / 2, "(]"))

    def pmf(self, prior: Prior) -> Floats:
        return self._normalised(lambda m: m * math.log(self.s) - math.lgamma(m), prior)

    def is_optimal(self, prior: Prior) -> bool:
        return not prior.has_xi_exponential_moment(self.s)


@dataclass(frozen=True)
class Tail(MDist):
    """P(M > m) = min(alpha / E ξ^m, 1) for m ≥ 1: the Proposition's (a)."""

    name = "tail"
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
    weights: tuple[float, ...] = (0.5, 0.5)

    def __post_init__(self) -> None:
        weights = probabilities("weights", self.weights)
        largest = whole_number("The largest M", int(np.flatnonzero(weights)[-1]) + 1, 1, MAX_M)
        self._set(weights=weights[:largest])

    def pmf(self, prior: Prior) -> Floats:
        return np.array(self.weights) / math.fsum(self.weights)

    def is_optimal(self, prior: Prior) -> bool:
        return math.isinf(prior.log_xi_moment(len(self.weights)))
