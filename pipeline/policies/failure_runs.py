"""Policies that leave an arm for good after N failures in a row, with each arm's N drawn from one law."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np

from pipeline.checks import InputError, real_number, whole_number
from pipeline.policies.base import PAPER, Fidelity, Kind, Policy, ReadsPrior
from pipeline.policies.long_run_gap import MAX_M, fixed_run_gap, run_law_gap
from pipeline.policies.m_dist import CUT_TAIL, MDist, Scipy, Table, Tail
from pipeline.policies.run_lengths import MAX_TABULATED_RUN, RunLengths
from pipeline.policies.run_tails import FINITE_STAY, cut_table_verdict, may_be_cut
from pipeline.policies.theory import (
    ProvedBy,
    Rate,
    Verdict,
    has_finite_moment,
    has_finite_stay,
    optimal,
    plateau,
    unknown,
    unknown_moment,
)
from pipeline.priors.base import NEGLIGIBLE, Prior
from pipeline.priors.families import Uniform

_ONE_GOOD_ARM = "One good arm outlasts all the poor ones, by this project's unrefereed argument."


class StationaryRun(Policy, ABC):
    """A policy that draws N afresh for each arm, from one law. A subclass gives `run_lengths`."""

    kind = Kind.RUN
    stationary = True

    @property
    def description(self) -> str:
        return "Leaves an arm after N failures in a row, with N drawn from a law of the user's own."

    @abstractmethod
    def run_lengths(self, prior: Prior) -> Any:
        """Return the law of N: `RunLengths`, or a discrete scipy.stats law on 1, 2, …."""

    def run_rule(self, prior: Prior) -> RunLengths:
        """Return the law of N, checked."""
        law = _checked_law(self, prior)
        return law if isinstance(law, RunLengths) else law.run_rule(prior)

    def long_run(self, prior: Prior) -> Verdict:
        law = _checked_law(self, prior)
        if not isinstance(law, RunLengths):
            return law.long_run(prior)
        if law.tail_shape:
            return optimal(prior, _ONE_GOOD_ARM)
        if may_be_cut(law.pmf):
            return cut_table_verdict(prior, 1.0, law.first, law.pmf)
        finite, moment = has_finite_stay(prior, law.last), f"E[(1 − θ)^−{law.last}]"
        if finite is None:
            return unknown_moment(moment)
        if not finite:
            return optimal(prior, f"Strong law: {moment} is infinite, and so is the mean stay.")
        return plateau(prior, run_law_gap(prior, law.first, law.pmf), FINITE_STAY)

    def rate_when_optimal(self, prior: Prior) -> Rate:
        law = _checked_law(self, prior)
        if not isinstance(law, RunLengths):
            return law.rate_when_optimal(prior)
        if not law.tail_shape:
            return Rate("")
        if prior.atoms is not None and prior.atoms.theta[1] == 0:  # a poor arm's stay is only N
            return Rate("power", -1.0) if prior.c == 1 else Rate("")
        return Rate("subpower")  # like exp(−(log n)^shape)


@lru_cache(maxsize=256)
def _checked_law(policy: StationaryRun, prior: Prior) -> "RunLengths | RandomRun":
    """Return a table, or for a SciPy law the policy that has it as its M, with c = 1 so that N = M."""
    law = policy.run_lengths(prior)
    try:
        if isinstance(law, RunLengths):
            return law.checked()
        if not hasattr(law, "support"):
            raise InputError(f"It is a {type(law).__name__}. Return RunLengths(first, pmf), or a SciPy law.")
        return RandomRun(Scipy(law), assumed=Uniform())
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
        return plateau(prior, fixed_run_gap(prior, self.k), reason, ProvedBy.PAPER)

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
            raise InputError(
                f"m_dist={self.m_dist!r} is no law of M. Use one from pipeline.policies.m_dist, such as "
                "m_dist.Scipy(law) for a SciPy law."
            )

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
        return _pascal_lengths(self.m_dist, self.believed(prior))

    def long_run(self, prior: Prior) -> Verdict:
        """An arm's mean stay is (ζ(c′/(c′ − θ)) − 1)/θ, where c′ is the believed c."""
        believed = self.believed(prior)
        if found := self.m_dist.verdict_by_tail(prior, believed):
            return found
        if believed.c < prior.c:
            reason = "Arms above the assumed c have infinite mean stays, and the best outlast the others."
            return optimal(prior, reason)
        if believed.c > prior.c:
            return plateau(prior, self.m_dist.gap_below_assumed_c(prior, believed), FINITE_STAY)
        if believed != prior and self.m_dist.needs_moments:
            return self._long_run_with_other_moments(prior, believed)
        return _theorem_3(prior, self.m_dist)

    def _long_run_with_other_moments(self, prior: Prior, believed: Prior) -> Verdict:
        if has_finite_moment(believed, MAX_M) is False:  # M ends where the assumed moments do
            pmf = self.m_dist.pmf(believed)
            if pmf[-1] >= CUT_TAIL:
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
    return plateau(prior, m_dist.long_run_gap(prior), f"Renewal reward theorem: {mean} is finite.")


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
def _pascal_lengths(m_dist: MDist, prior: Prior) -> RunLengths:
    try:
        return m_dist.run_lengths(prior)
    except InputError as error:
        raise InputError(f"{m_dist.label} gives no law of N with c={prior.c:g}. {error}") from None
