"""The boundary policies from the literature.

v = 1 − θ. Where a rule needs the prior, c = 1 and P(v < ε) ~ α·ε^β.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pipeline.checks import InputError, real_number, whole_number
from pipeline.policies.base import Fidelity, Kind, ReadsPrior
from pipeline.policies.boundary import BoundaryPolicy, finite_mean_stay, keeps_above
from pipeline.policies.clocks import TunedBoundary
from pipeline.policies.failure_runs import FixedRun
from pipeline.policies.horizons import TUNED_LIMIT, given_or_root, optimal_when_tuned, optional_count
from pipeline.policies.theory import (
    RANDOM_LIMIT,
    Verdict,
    has_finite_moment,
    not_optimal,
    optimal,
    unknown,
)
from pipeline.priors.base import Floats, PowerTail, Prior

if TYPE_CHECKING:
    from pipeline.policies.step_function import Formula, StepFunction

_BERRY = "Berry et al. 1997"
# 1 − alpha can miss a θ that was typed to equal it by this much.
_ROUNDING = 1e-15


def confidence_width(n: Floats | float) -> Floats:
    """Return Chan and Hu's b = max(1, ln ln n)."""
    return np.log(np.log(np.maximum(n, math.exp(math.e)))).clip(1)


def _steps(formula: "Formula", *parameters: Floats | float) -> "StepFunction":
    from pipeline.policies.step_function import from_formula  # loads numba, which a plan does not need

    return from_formula(formula, np.array(parameters))


def _two_levels(failures: float, parameters: Floats) -> float:
    at_first, step_at, after = parameters
    return at_first if failures < step_at else after


def _share_at_most(failures: float, parameters: Floats) -> float:
    """Return the fewest successes with which the share of failures is at most alpha."""
    alpha = parameters[0]
    nearest = np.rint(failures * (1 - alpha) / alpha)
    # The nearest count is tested as the rule states it, so that a tie does not fall to rounding.
    return nearest + (failures / (nearest + failures) > alpha)


def _like_first_failure(prior: Prior, preface: str = "It has the limit of fixed_run(k=1).") -> Verdict:
    return FixedRun(1).verdict(prior).because(preface)


def _finds_an_arm_to_keep(prior: Prior, degree: float) -> bool:
    """Say whether an arm with v below n^(−1/degree) turns up within o(n) pulls."""
    tail = prior.power_tail
    has_heavy_tail = prior.c == 1 and tail is not None and tail.beta < degree
    return has_heavy_tail or FixedRun(1).verdict(prior).verdict == "optimal"


def _keeps_ever_better_arms(prior: Prior, degree: float) -> Verdict:
    """Decide for a rule that, tuned to n, keeps arms with v below about n^(−1/degree).

    It leaves nearly all the others at their first failure, so the search takes about n^(β/degree) pulls.
    """
    tail = prior.power_tail
    if _finds_an_arm_to_keep(prior, degree):
        return optimal_when_tuned(prior, "The arms that it keeps approach c, and it finds one in o(n) pulls.")
    if prior.c == 1 and tail is not None and tail.beta == degree:
        return not_optimal(prior, math.nan, f"{TUNED_LIMIT} Its search takes a fixed share of the pulls.")
    if prior.c < 1 or tail is not None or has_finite_moment(prior, math.floor(degree) + 1):
        return _like_first_failure(
            prior, f"{TUNED_LIMIT} It finds no arm to keep, and so has the limit of fixed_run(k=1)."
        )
    return unknown("Whether it finds an arm to keep hangs on more of the tail than the prior knows.")


@dataclass(frozen=True)
class KFailure(BoundaryPolicy):
    """Leave at the k-th failure in total (Berry et al. 1997). Its limit is w₁ for every k."""

    name = "k_failure"
    description = "Leaves an arm at its k-th failure in total."
    source, fidelity = _BERRY, Fidelity.RECONSTRUCTED
    k: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(k=whole_number("k", self.k, 1))

    def needed(self, prior: Prior, horizon: float) -> "StepFunction":
        return _steps(_two_levels, 0, self.k, math.inf)

    def long_run_of_one_path(self, prior: Prior) -> Verdict:
        return _like_first_failure(prior)


@dataclass(frozen=True)
class AlphaRate(BoundaryPolicy):
    """Leave when the arm's share of failures exceeds alpha (Berry et al. 1997)."""

    name = "alpha_rate"
    description = "Leaves an arm when its share of failures exceeds α."
    source, fidelity = _BERRY, Fidelity.RECONSTRUCTED
    alpha: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(alpha=real_number("alpha", self.alpha, 0, 1, "[)"))

    def needed(self, prior: Prior, horizon: float) -> "StepFunction":
        return _steps(_share_at_most, self.alpha)

    def long_run_of_one_path(self, prior: Prior) -> Verdict:
        """Successes less (1 − alpha) × pulls is a random walk, and the arm is left when it falls below 0."""
        bar = 1 - self.alpha
        if not self.alpha:
            return _like_first_failure(prior)
        if prior.c > bar + _ROUNDING:
            return keeps_above(prior, bar + _ROUNDING)
        # By Wald's equation, an arm's mean stay is of the order of 1/(bar − θ).
        finite = prior.c < bar - _ROUNDING or has_finite_moment(prior, 1)
        if finite is None:
            return unknown(
                "With c = 1 − alpha it hangs on E[ξ], and the prior does not know if that is finite."
            )
        if finite:
            return finite_mean_stay(prior)
        return optimal(prior, "Wald's equation: c = 1 − alpha and E[ξ] is infinite, so the mean stay is too.")


@dataclass(frozen=True)
class SuccessRun(TunedBoundary):
    """Leave at the first failure, but keep an arm that starts with m successes (Berry et al. 1997).

    With `recall`, once m arms have been left, keep the best of them. m is ⌊√n⌋ unless given.
    """

    name = "success_run"
    sampler = "success_run"
    source, fidelity = _BERRY, Fidelity.RECONSTRUCTED
    m: int | None = None
    recall: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(m=optional_count("m", self.m))
        if not isinstance(self.recall, bool):
            raise InputError(f"recall={self.recall!r} is not allowed. Use true or false.")
        if self.recall and self.clock:
            raise InputError(f"clock={self.clock} is for boundaries, and recall=true is none. Give only one.")

    @property
    def kind(self) -> Kind:  # type: ignore[override]
        return Kind.RECALL if self.recall else Kind.BOUNDARY

    @property
    def description(self) -> str:
        rule = "Leaves an arm at its first failure, but keeps for good one that starts with m successes."
        if self.recall:
            rule += " Once m arms have been left, it keeps the best of them."
        return f"{rule} m is ⌊√n⌋." if self.has_horizon else rule

    @property
    def has_horizon(self) -> bool:
        return self.m is None

    def needed(self, prior: Prior, horizon: float) -> "StepFunction":
        return _steps(_two_levels, 0, 1, given_or_root(self.m, horizon))

    def most_arms(self, horizon: float) -> float:
        """Return how many arms are left before the one with the most successes is kept for good."""
        return float(given_or_root(self.m, horizon)) if self.recall else math.inf

    def long_run_of_one_path(self, prior: Prior) -> Verdict:
        return RANDOM_LIMIT if self.recall else keeps_above(prior, 0.0)

    def long_run_when_tuned(self, prior: Prior) -> Verdict:
        if self.recall:
            return optimal_when_tuned(prior, "Its search takes o(n) pulls, and the best of √n arms nears c.")
        return _keeps_ever_better_arms(prior, 2)

    def long_run_on_a_clock(self, prior: Prior) -> Verdict:
        """It asks for about √f successes, so it can keep any arm with θ > 0."""
        return self.from_first_epoch(keeps_above(prior, 0.0))


@dataclass(frozen=True)
class _TunedToTail(ReadsPrior, TunedBoundary):
    def undefined_reason(self, prior: Prior) -> str | None:
        believed, where = self.believed(prior), "here" if self.assumed is None else "in the assumed prior"
        if believed.c < 1:
            return f"its rule needs c = 1, and {where} c = {believed.c:g}."
        if believed.power_tail is None:
            return f"its rule needs the α and β of P(1 − θ < ε) ~ α·ε^β, and no such tail is known {where}."
        return None

    def _tail(self, prior: Prior) -> PowerTail:
        tail = self.believed(prior).power_tail
        assert tail is not None
        return tail

    def long_run_when_tuned(self, prior: Prior) -> Verdict:
        return _keeps_ever_better_arms(prior, self._tail(prior).beta + 1)


def _whole_part(x: Floats) -> Floats:
    """Return ⌊x⌋, where 1000^(1/3) is 10 although floats make it 9.999…."""
    return np.floor(x * (1 + 1e-13))


@dataclass(frozen=True)
class TwoTarget(_TunedToTail):
    """Keep an arm for good if it meets one target by its first failure, and another by its m-th.

    With x = αn/(β + 1), they are ⌊x^(1/(β+2))⌋ and ⌊m·x^(1/(β+1))⌋ successes (Bonald and Proutière 2013).
    """

    name = "two_target"
    description = (
        "Keeps an arm for good if its successes meet one target by its first failure and another by its "
        "m-th, and otherwise leaves it there. The horizon and the prior's tail set the targets."
    )
    source, fidelity = "Bonald and Proutière 2013", Fidelity.PUBLISHED_CODE
    m: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(m=whole_number("m", self.m, 2))

    def needed(self, prior: Prior, horizon: float) -> "StepFunction":
        tail, n = self._tail(prior), np.asarray(horizon)
        first, second = tail.root(n, tail.beta + 2), self.m * tail.root(n, tail.beta + 1)
        return _steps(_two_levels, _whole_part(first), self.m, _whole_part(np.maximum(first, second)))

    def long_run_on_a_clock(self, prior: Prior) -> Verdict:
        """It asks for about f^(1/(β+1)) successes, so it can keep any arm with θ > 0."""
        return self.from_first_epoch(keeps_above(prior, 0.0))


@dataclass(frozen=True)
class CBT(_TunedToTail):
    """Confidence bound target (Chan and Hu): leave when L exceeds ρ = ((β + 1)/(αn))^(1/(β+1))."""

    name = "cbt"
    description = (
        "Leaves an arm when a lower confidence bound on its chance of failure exceeds a target, which the "
        "horizon and the prior's tail set."
    )
    source, fidelity = "Chan and Hu", Fidelity.PUBLISHED_CODE

    def needed(self, prior: Prior, horizon: float) -> "StepFunction":
        from pipeline.policies.cbt_bound import fewest_successes  # loads numba, which a plan does not need

        tail = self._tail(prior)
        rho = 1 / tail.root(np.asarray(horizon), tail.beta + 1)
        return _steps(fewest_successes, rho, confidence_width(horizon))

    def long_run_on_a_clock(self, prior: Prior) -> Verdict:
        """A good arm stays for about v^−(β+1) pulls or more, with the assumed β. A poor one is soon left."""
        if _finds_an_arm_to_keep(prior, self._tail(prior).beta + 1):
            return optimal(prior, "Strong law: it opens o(n) arms, and poor ones have a bounded mean stay.")
        return super().long_run_on_a_clock(prior)
