"""Policies that leave an arm for good after N failures in a row, with each arm's N drawn from one law."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from pipeline.checks import InputError, real_number, whole_number
from pipeline.policies.base import PAPER, Fidelity, Kind, Policy, ReadsPrior
from pipeline.policies.long_run_gap import MAX_M, fixed_run_gap, mixed_power_gap, run_law_gap
from pipeline.policies.m_dist import MDist, Table, Tail
from pipeline.policies.theory import (
    ProvedBy,
    Rate,
    Verdict,
    has_finite_moment,
    has_finite_stay,
    not_optimal,
    optimal,
    unknown,
    unknown_moment,
)
from pipeline.priors.base import NEGLIGIBLE, Floats, Prior

MAX_TABULATED_RUN = 2**19
# A table of M whose last weight is below this was cut there, and did not end.
_CUT_TAIL = 1e-20
_ONE_GOOD_ARM = "One good arm outlasts all the poor ones, by this project's unrefereed argument."


class RunLengths(NamedTuple):
    """A law of N: P(N = first + i) is `pmf[i]`.

    If `tail_shape` is positive, P(N > x) = exp(−x^tail_shape) from the table's end on.
    """

    first: int
    pmf: Floats
    tail_shape: float = 0.0

    @property
    def last(self) -> int:
        return self.first + len(self.pmf) - 1

    @property
    def tail_weight(self) -> float:
        return math.exp(-(self.last**self.tail_shape)) if self.tail_shape else 0.0

    def checked(self) -> "RunLengths":
        """Return the law with no zeros at its ends and a sum of exactly 1, or refuse what is no law."""
        first = whole_number("first", self.first, 1)
        shape = self.tail_shape and real_number("tail_shape", self.tail_shape, 0.05, 1, "[)")
        pmf = np.asarray(self.pmf)
        if pmf.dtype.kind not in "iuf" or pmf.ndim != 1 or not 0 < len(pmf) <= MAX_TABULATED_RUN:
            raise InputError(f"pmf must be a list of 1 to {MAX_TABULATED_RUN:,} numbers, such as [0.5, 0.5].")
        if not (pmf >= 0).all():
            raise InputError(f"pmf holds {pmf[~(pmf >= 0)][0]:g}. Use probabilities, from 0 to 1.")
        total, wanted = float(pmf.sum()), 1 - self.tail_weight
        if not abs(total - wanted) <= 1e-5:
            raise InputError(f"pmf sums to {total:.9g}, and must sum to {wanted:.9g}. Divide it by its sum.")
        kept = np.flatnonzero(pmf)
        start, stop = (0, len(pmf)) if shape else (int(kept[0]), int(kept[-1]) + 1)
        factor = 1.0 if abs(total - wanted) < 1e-13 else wanted / total
        return RunLengths(first + start, pmf[start:stop] * factor, float(shape))


class StationaryRun(Policy, ABC):
    """A policy that draws N afresh for each arm, from one law. A subclass gives `run_lengths`."""

    kind = Kind.RUN
    stationary = True

    @property
    def description(self) -> str:
        return "Leaves an arm after N failures in a row, with N drawn from a law of the user's own."

    @abstractmethod
    def run_lengths(self, prior: Prior) -> RunLengths:
        """Return the law of N."""

    def run_rule(self, prior: Prior) -> RunLengths:
        """Return the law of N, checked."""
        return _checked_lengths(self, prior)

    def long_run(self, prior: Prior) -> Verdict:
        law = self.run_rule(prior)
        if law.tail_shape:
            return optimal(prior, _ONE_GOOD_ARM)
        finite, moment = has_finite_stay(prior, law.last), f"E[(1 − θ)^−{law.last}]"
        if finite is None:
            return unknown_moment(moment)
        if not finite:
            return optimal(prior, f"Strong law: {moment} is infinite, and so is the mean stay.")
        gap = run_law_gap(prior, law.first, law.pmf)
        return _plateau(prior, gap, "Renewal reward theorem: the mean stay is finite.")

    def rate_when_optimal(self, prior: Prior) -> Rate:
        # So long a tail of N makes the gap fall like exp(−(log n)^s).
        return Rate("subpower" if self.run_rule(prior).tail_shape else "")


def _plateau(prior: Prior, gap: float, reason: str, proved_by: ProvedBy = ProvedBy.PROJECT) -> Verdict:
    if math.isnan(gap):
        reason += " The limit hangs on arms too rare to compute."
    return not_optimal(prior, gap, reason, proved_by)


@lru_cache(maxsize=256)
def _checked_lengths(policy: StationaryRun, prior: Prior) -> RunLengths:
    law = policy.run_lengths(prior)
    try:
        if not isinstance(law, RunLengths):
            raise InputError(f"It is a {type(law).__name__}. Return RunLengths(first, pmf).")
        return law.checked()
    except InputError as error:
        raise InputError(f"{policy.label} gives no law of N on {prior.label}. {error}") from None


@dataclass(frozen=True)
class FixedRun(StationaryRun):
    """Theorem 2: leave an arm after N = k failures in a row."""

    name = "fixed_run"
    description = "Leaves an arm after k failures in a row."
    source, fidelity = f"{PAPER}, Theorem 2", Fidelity.PAPER
    k: int = 1

    def __post_init__(self) -> None:
        self._set(k=whole_number("k", self.k, 1))

    def run_lengths(self, prior: Prior) -> RunLengths:
        return RunLengths(self.k, np.ones(1))

    def long_run(self, prior: Prior) -> Verdict:
        finite, moment = has_finite_stay(prior, self.k), f"E[(1 − θ)^−{self.k}]"
        if finite is None:
            return unknown_moment(moment)
        if not finite:
            return optimal(prior, f"Theorem 3: {moment} is infinite.", ProvedBy.PAPER)
        reason = f"Theorem 2: {moment} is finite{', as c < 1' if prior.c < 1 else ''}."
        return _plateau(prior, fixed_run_gap(prior, self.k), reason, ProvedBy.PAPER)

    def rate_when_optimal(self, prior: Prior) -> Rate:
        if prior.atoms is not None:  # an arm with θ = 1 comes soon and is never left, so regret is bounded
            return Rate("power", -1.0)
        if prior.power_tail is None:
            return Rate("")
        k, b = self.k, prior.power_tail.beta
        return Rate("log") if k == b else Rate("power", -min(1, k - b) / k, k == b + 1)


@dataclass(frozen=True)
class RandomRun(ReadsPrior, StationaryRun):
    """Theorem 3: draw M, then N ~ Pascal(M, c), the number of trials up to the M-th success."""

    name = "random_run"
    source, fidelity = f"{PAPER}, Theorem 3", Fidelity.PAPER
    m_dist: MDist = field(default_factory=Tail)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.m_dist, MDist):
            raise InputError(f"m_dist={self.m_dist!r} is no law of M. Use one from pipeline.policies.m_dist.")

    @property
    def description(self) -> str:
        return (
            "Leaves an arm after N failures in a row. For each arm it draws M, and N is the number of tosses "
            f"of a coin with chance c up to the M-th head. {self.m_dist.description}"
        )

    def undefined_reason(self, prior: Prior) -> str | None:
        if self.m_dist.needs_moments and math.isnan(self.believed(prior).log_xi_moment(1)):
            whose = "this" if self.assumed is None else "the assumed"
            return f"its law of M needs the moments of ξ, and {whose} prior's tail is not known"
        return None

    def run_lengths(self, prior: Prior) -> RunLengths:
        return _pascal_mixture(self.m_dist, self.believed(prior))

    def long_run(self, prior: Prior) -> Verdict:
        """An arm's mean stay is (ζ(c′/(c′ − θ)) − 1)/θ, where c′ is the believed c."""
        believed = self.believed(prior)
        if believed.c < prior.c:
            reason = "Arms above the assumed c have infinite mean stays, and the best outlast the others."
            return optimal(prior, reason)
        if believed.c > prior.c:
            reason = "Renewal reward theorem: c is below the assumed c, so the mean stay is finite."
            return _plateau(prior, self._gap_below_assumed_c(prior, believed), reason)
        if believed != prior and self.m_dist.needs_moments:
            return self._long_run_with_other_moments(prior, believed)
        return _theorem_3(prior, self.m_dist)

    def _gap_below_assumed_c(self, prior: Prior, believed: Prior) -> float:
        pmf = self.m_dist.pmf(believed)
        m, log_weights = np.flatnonzero(pmf).astype(float) + 1, np.log(pmf[pmf > 0])
        # A table of M that was cut where it is negligible must still be so when tilted by the best arm.
        tilted = log_weights - m * math.log1p(-prior.c / believed.c)
        if pmf[-1] < _CUT_TAIL and tilted[-1] > tilted.max() + math.log(1e-12):
            return math.nan
        return mixed_power_gap(prior, believed.c, m, log_weights)

    def _long_run_with_other_moments(self, prior: Prior, believed: Prior) -> Verdict:
        if has_finite_moment(believed, MAX_M) is False:  # M ends where the assumed moments do
            pmf = self.m_dist.pmf(believed)
            if pmf[-1] >= _CUT_TAIL:
                return _theorem_3(prior, Table(tuple(pmf)))
        elif has_finite_moment(prior, MAX_M) is False:
            return optimal(prior, "Theorem 3: M is unbounded, and a moment of ξ is infinite.", ProvedBy.PAPER)
        return unknown("It hangs on how the true moments of ξ compare with the assumed ones, without end.")

    def rate_when_optimal(self, prior: Prior) -> Rate:
        believed = self.believed(prior)
        # Poisson's tail is light enough for a true power if there is an arm that never fails.
        if self.m_dist.has_long_tail and believed.c == prior.c and (prior.atoms is None or prior.c < 1):
            return Rate("subpower")
        if believed.c < 1 or prior.c < 1 or self.m_dist.fixed_value is None:
            return Rate("")
        return FixedRun(self.m_dist.fixed_value).rate_when_optimal(prior)


def _theorem_3(prior: Prior, m_dist: MDist) -> Verdict:
    mean, finite = m_dist.deciding_mean(prior)
    if finite is None:
        return unknown_moment(mean)
    if not finite:
        return optimal(prior, f"{m_dist.theorem}: {mean} is infinite.", ProvedBy.PAPER)
    return _plateau(prior, m_dist.long_run_gap(prior), f"Renewal reward theorem: {mean} is finite.")


@dataclass(frozen=True)
class HeavyRun(StationaryRun):
    """P(N > x) = exp(−x^shape) for x = 0, 1, …: so heavy that every arm with θ > 0 has infinite mean stay."""

    name = "heavy_run"
    description = "Leaves an arm after N failures in a row, drawn for each arm with P(N > x) = exp(−x^shape)."
    source, fidelity = f"made to meet the necessary condition in {PAPER}", Fidelity.PROJECT
    shape: float = 0.5

    def __post_init__(self) -> None:
        self._set(shape=real_number("shape", self.shape, 0.05, 1, "[)"))

    def run_lengths(self, prior: Prior) -> RunLengths:
        return _heavy_lengths(self.shape)

    def long_run(self, prior: Prior) -> Verdict:
        return optimal(prior, _ONE_GOOD_ARM)


@lru_cache(maxsize=16)
def _heavy_lengths(shape: float) -> RunLengths:
    last = min(math.ceil((-math.log(NEGLIGIBLE)) ** (1 / shape)), MAX_TABULATED_RUN // 4)
    hazard = np.arange(last + 1.0) ** shape
    return RunLengths(1, np.exp(-hazard[:-1]) * -np.expm1(-np.diff(hazard)), shape)


@lru_cache(maxsize=64)
def _pascal_mixture(m_dist: MDist, prior: Prior) -> RunLengths:
    m_pmf, c = np.asarray(m_dist.pmf(prior)), prior.c
    try:
        RunLengths(1, m_pmf).checked()
    except InputError as error:
        raise InputError(f"{m_dist.label} gives no law of M on {prior.label}. {error}") from None
    if c == 1:
        return _trimmed(m_pmf)
    # N > x needs fewer than M successes in x trials; Chernoff's bound makes that negligible here.
    depth = -math.log(NEGLIGIBLE)
    reach = np.ceil((math.sqrt(depth / 2) + np.sqrt(depth / 2 + np.arange(1, len(m_pmf) + 1))) ** 2 / c)
    if reach[-1] > MAX_TABULATED_RUN:
        raise InputError(
            f"random_run with {m_dist.label} on {prior.label} needs runs of {reach[-1]:.3g} failures, and "
            f"the limit is {MAX_TABULATED_RUN:,}. Use a larger c or a smaller M."
        )
    pmf = np.zeros(int(reach[-1]))
    log_factorial = special.gammaln(np.arange(1.0, len(pmf) + 1))
    for m in np.flatnonzero(m_pmf > NEGLIGIBLE) + 1:
        end = int(reach[m - 1])
        misses = np.arange(end - m + 1)
        log_ways = log_factorial[m - 1 : end] - log_factorial[m - 1] - log_factorial[misses]
        pmf[m - 1 : end] += m_pmf[m - 1] * np.exp(log_ways + m * math.log(c) + misses * math.log1p(-c))
    return _trimmed(pmf / pmf.sum())


def _trimmed(pmf: Floats) -> RunLengths:
    """Drop the negligible ends of a law on 1, 2, …."""
    kept = np.flatnonzero((np.cumsum(pmf) > NEGLIGIBLE) & (np.cumsum(pmf[::-1])[::-1] > NEGLIGIBLE))
    return RunLengths(int(kept[0]) + 1, pmf[kept[0] : kept[-1] + 1])
