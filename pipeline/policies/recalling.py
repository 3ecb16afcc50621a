"""Rivals that keep every arm open, and pull the one that looks best. Ties go to the earliest arm."""

from dataclasses import dataclass

from pipeline.checks import real_number
from pipeline.policies.horizons import Stoppable, Tuned, optional_count


@dataclass(frozen=True)
class EmpiricalCBT(Tuned):
    """Pull the arm with the least L if L ≤ (all failures so far)/n, and else a new arm (Chan and Hu).

    L is `cbt`'s lower confidence bound on an arm's chance of failure. The rule needs nothing of the prior.
    """

    name = "empirical_cbt"
    family = "rivals.least_bound"


@dataclass(frozen=True)
class Subsampled(Tuned):
    """A policy that uses only its first `arms` arms: ⌊√n⌋ of them unless given (Bayati et al. 2020)."""

    arms: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(arms=optional_count("arms", self.arms))

    @property
    def needs_horizon(self) -> bool:
        return self.arms is None


@dataclass(frozen=True)
class Greedy(Subsampled):
    """Pull each arm of the subsample once, and then always the best mean so far."""

    name = "greedy"
    family = "rivals.least_bound"


@dataclass(frozen=True)
class Thompson(Subsampled):
    """Pull the arm of the subsample with the largest draw from Beta(1 + successes, 1 + failures)."""

    name = "thompson"
    family = "rivals.thompson"


@dataclass(frozen=True)
class UCBAir(Stoppable):
    """UCB-V on a growing set of arms (Wang, Audibert and Munos 2008).

    Pull t goes to a new arm while fewer than t^(β/(β+1)) are open. Otherwise it goes to the largest
    mean + √(2VE/s) + 3E/s, for an arm with s pulls and variance V, where E = 2 ln(10 ln t).
    """

    name = "ucb_air"
    family = "rivals.ucb_air"
    beta: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(beta=real_number("beta", self.beta, 0, 1000, "(]"))


@dataclass(frozen=True)
class ForcedSampling(Stoppable):
    """Pulls 1, 4, 9, … go to arms 1; 1, 2; 1, 2, 3; …, and every other pull to the best mean so far."""

    name = "forced_sampling"
    family = "rivals.forced_sampling"
