"""Rivals that keep every arm open, and pull the one that looks best. Ties go to the earliest arm."""

import math
from dataclasses import dataclass
from typing import ClassVar

from pipeline.checks import real_number
from pipeline.policies.base import Fidelity, Kind
from pipeline.policies.horizons import TUNED_LIMIT, Stoppable, Tuned, optimal_when_tuned, optional_count
from pipeline.policies.theory import RANDOM_LIMIT, Verdict, not_optimal, optimal
from pipeline.priors.base import Prior

_EVER_MORE_ARMS = "Strong law: it opens ever more arms, yet poor ones get a vanishing share."


class RecallPolicy(Stoppable):
    kind = Kind.RECALL
    # Its module in `pipeline.simulation.recall`.
    sampler: ClassVar[str]


@dataclass(frozen=True)
class EmpiricalCBT(Tuned, RecallPolicy):
    """Pull the arm with the least L if L ≤ (all failures so far)/n, and else a new arm (Chan and Hu).

    L is `cbt`'s lower confidence bound on an arm's chance of failure. The rule needs nothing of the prior.
    """

    name = "empirical_cbt"
    sampler = "empirical_cbt"
    description = (
        "Pulls the arm with the least lower confidence bound on its chance of failure, or a new arm if that "
        "bound exceeds all the failures so far over the horizon."
    )
    source, fidelity = "Chan and Hu", Fidelity.PUBLISHED_CODE

    def long_run_of_one_path(self, prior: Prior) -> Verdict:
        return RANDOM_LIMIT

    def long_run_when_tuned(self, prior: Prior) -> Verdict:
        if prior.c == 1:
            return optimal_when_tuned(prior, "After εn failures it soon keeps an arm with 1 − θ < ε.")
        reason = "As c < 1, it keeps no arm before (1 − c)·n failures, which cost a fixed share of the pulls."
        return not_optimal(prior, math.nan, f"{TUNED_LIMIT} {reason}")


@dataclass(frozen=True)
class Subsampled(Tuned, RecallPolicy):
    """A policy that uses only its first `arms` arms: ⌊√n⌋ of them unless given (Bayati et al. 2020)."""

    source, fidelity = "Bayati et al. 2020", Fidelity.PUBLISHED_CODE
    arms: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(arms=optional_count("arms", self.arms))

    @property
    def told_horizon(self) -> bool:
        return self.arms is None

    @property
    def returns_to_arms(self) -> bool:
        return self.arms != 1

    @property
    def _subsample(self) -> str:
        return "⌊√n⌋ arms" if self.told_horizon else "a fixed number of arms"

    def long_run_of_one_path(self, prior: Prior) -> Verdict:
        return RANDOM_LIMIT

    def long_run_when_tuned(self, prior: Prior) -> Verdict:
        return optimal_when_tuned(prior, "The best of √n arms nears c, and poor ones get o(n) pulls.")


@dataclass(frozen=True)
class Greedy(Subsampled):
    """Pull each arm of the subsample once, and then always the best mean so far."""

    name = "greedy"
    sampler = "greedy"

    @property
    def description(self) -> str:
        return f"Pulls each of {self._subsample} once, and then always the one with the best mean so far."


@dataclass(frozen=True)
class Thompson(Subsampled):
    """Pull the arm of the subsample with the largest draw from Beta(1 + successes, 1 + failures)."""

    name = "thompson"
    sampler = "thompson"

    @property
    def description(self) -> str:
        return f"Among {self._subsample}, pulls the one with the largest draw from its Beta posterior."


@dataclass(frozen=True)
class UCBAir(RecallPolicy):
    """UCB-V on a growing set of arms (Wang, Audibert and Munos 2008).

    Pull t goes to a new arm while fewer than t^(β/(β+1)) are open. Otherwise it goes to the largest
    mean + √(2VE/s) + 3E/s, for an arm with s pulls and variance V, where E = 2 ln(10 ln t).
    """

    name = "ucb_air"
    sampler = "ucb_air"
    description = (
        "Keeps about t^(β/(β + 1)) arms open at pull t, and pulls the one with the largest upper "
        "confidence bound."
    )
    source, fidelity = "Wang, Audibert and Munos 2008", Fidelity.RECONSTRUCTED
    beta: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(beta=real_number("beta", self.beta, 0, 1000, "(]"))

    def long_run(self, prior: Prior) -> Verdict:
        return optimal(prior, _EVER_MORE_ARMS)


@dataclass(frozen=True)
class ForcedSampling(RecallPolicy):
    """Pulls 1, 4, 9, … go to arms 1; 1, 2; 1, 2, 3; …, and every other pull to the best mean so far."""

    name = "forced_sampling"
    sampler = "forced_sampling"
    description = (
        "Gives pulls 1, 4, 9, … to arms 1; 1, 2; 1, 2, 3; …, and every other pull to the best mean so far."
    )
    source, fidelity = "in the manner of Mallows–Robbins and Yakowitz–Lowe", Fidelity.RECONSTRUCTED

    def long_run(self, prior: Prior) -> Verdict:
        return optimal(prior, _EVER_MORE_ARMS)
