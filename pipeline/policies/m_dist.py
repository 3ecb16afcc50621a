"""Laws of M on 1, 2, …, for Theorem 3 and the Proposition. ζ is M's generating function."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from pipeline.checks import InputError, probabilities, real_number, whole_number
from pipeline.model import Model
from pipeline.policies.discrete_law import DiscreteLaw
from pipeline.policies.long_run_gap import (
    FEW_MOMENTS,
    MAX_M,
    constant_m_gap,
    mixed_power_gap,
    moment_gap,
    poisson_gap,
)
from pipeline.policies.run_lengths import MAX_TABULATED_RUN, RunLengths, long_pascal_mixture, pascal_mixture
from pipeline.policies.run_tails import cut_table_verdict, may_be_cut
from pipeline.policies.theory import Verdict, has_finite_moment, unknown
from pipeline.priors.base import NEGLIGIBLE, Floats, Prior

_MANY_TERMS = 500
# A built-in table of M whose last weight is below this was cut there, and did not end.
CUT_TAIL = 1e-20


class MDist(Model, ABC):
    """A law of M. A subclass gives `pmf` and `is_optimal`."""

    description: ClassVar[str] = "M has a law of the user's own."
    # Whether it is built from the moments of ξ, as the Proposition's laws are.
    needs_moments: ClassVar[bool] = False
    # Whether its tail is so long that the gap falls more slowly than any power.
    has_long_tail: ClassVar[bool] = False
    # Whether ζ is known to be finite everywhere, as Theorem 3 asks. Otherwise the table must end clearly.
    has_finite_zeta: ClassVar[bool] = False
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

    def gap_below_assumed_c(self, prior: Prior, believed: Prior) -> float:
        """Return c less the limit, where the believed c is too high and ζ is finite everywhere."""
        pmf = np.asarray(self.pmf(believed))
        m, log_weights = np.flatnonzero(pmf).astype(float) + 1, np.log(pmf[pmf > 0])
        # A table of M that was cut where it is negligible must still be so when tilted by the best arm.
        tilted = log_weights - m * math.log1p(-prior.c / believed.c)
        if pmf[-1] < CUT_TAIL and tilted[-1] > tilted.max() + math.log(1e-12):
            return math.nan
        return mixed_power_gap(prior, believed.c, m, log_weights)

    def verdict_by_tail(self, prior: Prior, believed: Prior) -> Verdict | None:
        """Return the verdict where Theorem 3 may not apply, or None if ζ is finite everywhere."""
        if self.has_finite_zeta or not may_be_cut(pmf := self._checked_pmf(believed)):
            return None
        is_about_prior = believed.c == prior.c and (believed == prior or not self.needs_moments)
        finite = self.deciding_mean(prior)[1] if is_about_prior else None
        return cut_table_verdict(prior, believed.c, 1, pmf, finite)

    def run_lengths(self, prior: Prior) -> RunLengths:
        """Return the law of N ~ Pascal(M, c)."""
        return pascal_mixture(self._checked_pmf(prior), prior.c)

    def _checked_pmf(self, prior: Prior) -> Floats:
        pmf = np.asarray(self.pmf(prior))
        try:
            RunLengths(1, pmf).checked()
        except InputError as error:
            raise InputError(f"{self.label} gives no law of M on {prior.label}. {error}") from None
        return pmf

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
    has_long_tail = has_finite_zeta = True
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
        return self.gap_below_assumed_c(prior, prior)

    def gap_below_assumed_c(self, prior: Prior, believed: Prior) -> float:
        return poisson_gap(prior, believed.c, 1, self.s)


@dataclass(frozen=True)
class Tail(MDist):
    """P(M > m) = min(alpha / E ξ^m, 1) for m ≥ 1: the Proposition's (a)."""

    name = "tail"
    description = "P(M > m) is min(α / Eξᵐ, 1)."
    theorem = "Proposition (a)"
    needs_moments = has_finite_zeta = True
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
    needs_moments = has_finite_zeta = True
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

    def verdict_by_tail(self, prior: Prior, believed: Prior) -> Verdict | None:
        pmf = self.pmf(believed)
        return cut_table_verdict(prior, believed.c, 1, pmf) if may_be_cut(pmf) else None


@dataclass(frozen=True, init=False)
class Scipy(MDist):
    """M has this discrete scipy.stats law on 1, 2, …: a distribution object, or a name with its parameters.

    >>> Scipy("nbinom", n=3, p=0.9, loc=1).label
    'scipy(law=nbinom, n=3, p=0.9, loc=1)'
    """

    name = "scipy"
    description = "M has a discrete law from SciPy."
    law: str
    _law: DiscreteLaw = field(compare=False, repr=False)

    def __init__(self, law: Any, **parameters: Any) -> None:
        found = DiscreteLaw(law, parameters)
        self._set(law=found.name, _law=found)

    def parameters(self) -> dict[str, Any]:
        return {"law": self.law, **self._law.parameters}

    def pmf(self, prior: Prior) -> Floats:
        table = self._law.table
        if table is None or table.last > MAX_TABULATED_RUN:
            raise InputError(f"{self.label} is too long for a table. Use the SciPy law's own pmf.")
        return np.append(np.zeros(table.first - 1), table.pmf)

    def run_lengths(self, prior: Prior) -> RunLengths:
        table = self._law.table
        if table is not None and prior.c == 1:
            return table
        is_endless = math.isinf(self._law.largest) and not self.has_long_tail
        # An endless law may go on as a curve, and does so well before its table of N would be too long.
        most = min(MAX_M, prior.c * MAX_TABULATED_RUN / 10) if is_endless else MAX_M
        if table is not None and table.last <= most:
            return super().run_lengths(prior)
        if not is_endless:
            limit = f"{MAX_TABULATED_RUN:,} values" if prior.c == 1 else f"M={MAX_M:,}"
            raise InputError(f"It reaches past {limit}, the limit for its family. Use a shorter law.")
        return long_pascal_mixture(self._law.least, self._law.pmf, prior.c)

    @property
    def fixed_value(self) -> int | None:
        return self._law.least if self._law.least == self._law.largest else None

    @property
    def has_long_tail(self) -> bool:  # type: ignore[override]
        return self.law == "poisson" and self.fixed_value is None

    def verdict_by_tail(self, prior: Prior, believed: Prior) -> Verdict | None:
        if self.has_long_tail or math.isfinite(self._law.largest):
            return None
        if self._law.tail is not None:
            return self._law.tail.long_run(prior, believed.c)
        if (table := self._law.table) is not None:
            return cut_table_verdict(prior, believed.c, table.first, table.pmf)
        return unknown("It hangs on the tail of a law that is none of SciPy's own families.")

    def is_optimal(self, prior: Prior) -> bool:
        return self.deciding_mean(prior)[1] is False

    def deciding_mean(self, prior: Prior) -> tuple[str, bool | None]:
        if self.has_long_tail:
            mean = self._law.parameters["mu"]
            is_known = has_finite_moment(prior, 1) is not None
            return f"E[exp({mean:g}·ξ)]", prior.has_xi_exponential_moment(mean) if is_known else None
        if math.isinf(largest := self._law.largest):
            return "E[ζ(ξ)]", None if self._law.tail is None else False
        return f"E[ξ^{largest:.0f}]", has_finite_moment(prior, int(largest))

    def long_run_gap(self, prior: Prior) -> float:
        is_short = self._law.largest <= FEW_MOMENTS and len(self.pmf(prior)) == self._law.largest
        return super().long_run_gap(prior) if is_short else self.gap_below_assumed_c(prior, prior)

    def gap_below_assumed_c(self, prior: Prior, believed: Prior) -> float:
        if self.has_long_tail:
            return poisson_gap(prior, believed.c, self._law.least, self._law.parameters["mu"])
        if self._law.largest - self._law.least >= MAX_TABULATED_RUN:
            return math.nan
        return mixed_power_gap(prior, believed.c, *self._law.log_weights())
