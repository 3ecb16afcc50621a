"""The paper's policies. Each leaves an arm for good after a run of N failures in a row."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from pipeline.checks import InputError, real_number, whole_number
from pipeline.policies.base import Policy
from pipeline.policies.m_dist import MDist, Tail
from pipeline.priors.base import NEGLIGIBLE, Floats, Prior

MAX_TABULATED_RUN = 2**19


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


class StationaryRun(Policy, ABC):
    """A policy that draws N afresh for each arm, from one law."""

    family = "failure_runs"

    @abstractmethod
    def run_lengths(self, prior: Prior) -> RunLengths: ...


@dataclass(frozen=True)
class GrowingRun(Policy):
    """Theorem 1: N = i on the i-th arm."""

    name = "growing_run"
    family = "failure_runs"


@dataclass(frozen=True)
class FixedRun(StationaryRun):
    """Theorem 2: N = k."""

    name = "fixed_run"
    k: int = 1

    def __post_init__(self) -> None:
        self._set(k=whole_number("k", self.k, 1))

    def run_lengths(self, prior: Prior) -> RunLengths:
        return RunLengths(self.k, np.ones(1))


@dataclass(frozen=True)
class RandomRun(StationaryRun):
    """Theorem 3: draw M, then N ~ Pascal(M, c), the number of trials up to the M-th success."""

    name = "random_run"
    m_dist: MDist = field(default_factory=Tail)

    def __post_init__(self) -> None:
        if not isinstance(self.m_dist, MDist):
            raise InputError(f"m_dist={self.m_dist!r} is no law of M. Use one from pipeline.policies.m_dist.")

    def undefined_reason(self, prior: Prior) -> str | None:
        if self.m_dist.needs_moments and math.isnan(prior.log_xi_moment(1)):
            return "its law of M needs the moments of ξ, and this prior's tail is not known"
        return None

    def run_lengths(self, prior: Prior) -> RunLengths:
        return _pascal_mixture(self.m_dist, prior)


@dataclass(frozen=True)
class HeavyRun(StationaryRun):
    """P(N > x) = exp(−x^shape) for x = 0, 1, …: so heavy that every arm with θ > 0 has infinite mean stay."""

    name = "heavy_run"
    shape: float = 0.5

    def __post_init__(self) -> None:
        self._set(shape=real_number("shape", self.shape, 0.05, 1, "[)"))

    def run_lengths(self, prior: Prior) -> RunLengths:
        return _heavy_lengths(self.shape)


@lru_cache(maxsize=16)
def _heavy_lengths(shape: float) -> RunLengths:
    last = min(math.ceil((-math.log(NEGLIGIBLE)) ** (1 / shape)), MAX_TABULATED_RUN // 4)
    hazard = np.arange(last + 1.0) ** shape
    return RunLengths(1, np.exp(-hazard[:-1]) * -np.expm1(-np.diff(hazard)), shape)


@lru_cache(maxsize=64)
def _pascal_mixture(m_dist: MDist, prior: Prior) -> RunLengths:
    m_pmf, c = m_dist.pmf(prior), prior.c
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
