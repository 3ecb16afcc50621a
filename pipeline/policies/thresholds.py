"""Rivals that take arms one at a time, and leave one at a failure if it has too few successes.

v = 1 − θ. Where a rule needs the prior, c = 1 and P(v < ε) ~ α·ε^β.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pipeline.checks import InputError, real_number, whole_number
from pipeline.policies.horizons import Stoppable, Tuned, given_or_root, optional_count
from pipeline.priors.base import Floats, PowerTail, Prior


class Boundary(NamedTuple):
    """When to leave an arm. Each field is a number, or an array with one for each tuning.

    At its f-th failure, with s successes and failure share x = f/(s + f), an arm is left if
    f = 1 and s < `first_target`; or f = `failures` and s < `target`; or L > `rate`, where
    L = max(x/width, x − width·√(x(1 − x)/(s + f))). A `width` of 1 makes L = x. The defaults never leave.
    """

    first_target: Any = 0.0
    failures: Any = 0.0
    target: Any = 0.0
    rate: Any = 1.0
    width: Any = 1.0
    # Once this many arms have been left, the one with the most successes is kept for good.
    most_arms: Any = math.inf


def confidence_width(n: Floats) -> Floats:
    """Return Chan and Hu's b = max(1, ln ln n)."""
    return np.log(np.log(np.maximum(n, math.exp(math.e)))).clip(1)


def _whole_part(x: Floats) -> Floats:
    """Return ⌊x⌋, where 1000^(1/3) is 10 although floats make it 9.999…."""
    return np.floor(x * (1 + 1e-13))


class Threshold(Stoppable, ABC):
    family = "rivals.thresholds"

    @abstractmethod
    def boundary(self, prior: Prior, n: Floats) -> Boundary:
        """Return the rule, tuned to each n."""

    def last_failure(self, successes: Floats) -> Floats:
        """Return the failure at which a short stay with these successes ends, whatever the tuning."""
        return np.ones_like(successes)


class _NeedsTail(Tuned, Threshold):
    def undefined_reason(self, prior: Prior) -> str | None:
        if prior.c < 1:
            return f"its rule needs c = 1, and here c = {prior.c:g}."
        if prior.power_tail is None:
            return "its rule needs the α and β of P(1 − θ < ε) ~ α·ε^β, and no such tail is known here."
        return None

    def _tail(self, prior: Prior) -> PowerTail:
        assert prior.power_tail is not None
        return prior.power_tail


@dataclass(frozen=True)
class KFailure(Threshold):
    """Leave at the k-th failure in total (Berry et al. 1997). Its limit is w₁ for every k."""

    name = "k_failure"
    k: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(k=whole_number("k", self.k, 1))

    def boundary(self, prior: Prior, n: Floats) -> Boundary:
        return Boundary(failures=self.k, target=math.inf)

    def last_failure(self, successes: Floats) -> Floats:
        return np.full_like(successes, self.k)


@dataclass(frozen=True)
class AlphaRate(Threshold):
    """Leave when the arm's share of failures exceeds alpha (Berry et al. 1997)."""

    name = "alpha_rate"
    alpha: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(alpha=real_number("alpha", self.alpha, 0, 1, "[)"))

    @property
    def settles(self) -> bool:
        return self.alpha > 0

    def boundary(self, prior: Prior, n: Floats) -> Boundary:
        return Boundary(rate=self.alpha)

    def last_failure(self, successes: Floats) -> Floats:
        # The nearest count to the boundary is tested as the kernel tests it, so rounding cannot part them.
        nearest = np.round(successes * self.alpha / (1 - self.alpha)).clip(1)
        return nearest + (nearest / (successes + nearest) <= self.alpha)


@dataclass(frozen=True)
class SuccessRun(Tuned, Threshold):
    """Leave at the first failure, but keep an arm that starts with m successes (Berry et al. 1997).

    With `recall`, once m arms have been left, keep the best of them. m is ⌊√n⌋ unless given.
    """

    name = "success_run"
    m: int | None = None
    recall: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(m=optional_count("m", self.m))
        if not isinstance(self.recall, bool):
            raise InputError(f"recall={self.recall!r} is not allowed. Use true or false.")

    @property
    def needs_horizon(self) -> bool:
        return self.m is None

    def boundary(self, prior: Prior, n: Floats) -> Boundary:
        m = given_or_root(self.m, n)
        return Boundary(first_target=m, most_arms=m if self.recall else math.inf)


@dataclass(frozen=True)
class TwoTarget(_NeedsTail):
    """Keep an arm for good if it meets one target by its first failure, and another by its m-th.

    With x = αn/(β + 1), they are ⌊x^(1/(β+2))⌋ and ⌊m·x^(1/(β+1))⌋ successes (Bonald and Proutière 2013).
    """

    name = "two_target"
    m: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(m=whole_number("m", self.m, 2))

    def boundary(self, prior: Prior, n: Floats) -> Boundary:
        tail = self._tail(prior)
        first, second = tail.root(n, tail.beta + 2), tail.root(n, tail.beta + 1)
        return Boundary(_whole_part(first), self.m, _whole_part(self.m * second))


@dataclass(frozen=True)
class CBT(_NeedsTail):
    """Confidence bound target (Chan and Hu): leave when L exceeds ρ = ((β + 1)/(αn))^(1/(β+1))."""

    name = "cbt"

    def boundary(self, prior: Prior, n: Floats) -> Boundary:
        tail = self._tail(prior)
        rho = 1 / tail.root(n, tail.beta + 1)
        return Boundary(rate=np.minimum(rho, 1), width=confidence_width(n))
