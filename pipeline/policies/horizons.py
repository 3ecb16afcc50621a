"""The two ways in which a policy can depend on a horizon: it stops early, or its rule contains n."""

from dataclasses import dataclass, field

import numpy as np

from pipeline.checks import whole_number
from pipeline.model import LAST_IN_LABEL, NOT_IDENTITY
from pipeline.policies.base import Policy
from pipeline.policies.theory import Verdict, optimal, unknown
from pipeline.priors.base import Floats, Prior

# A tuned policy's curve is not one path, so its verdict is about where that curve ends up.
TUNED_LIMIT = "This is about the limit of runs tuned afresh to each n, as n grows."


def optional_count(name: str, value: object) -> int | None:
    return None if value is None else whole_number(name, value, 1)


def given_or_root(count: int | None, n: Floats | float) -> Floats:
    """Return `count` at every n, or ⌊√n⌋ if it is None."""
    return np.floor(np.sqrt(n)) if count is None else np.full_like(n, count, float)


def optimal_when_tuned(prior: Prior, reason: str) -> Verdict:
    return optimal(prior, f"{TUNED_LIMIT} {reason}")


@dataclass(frozen=True)
class Stoppable(Policy):
    """A policy whose replicates can cost a power of the horizon. `max_horizon` stops them there."""

    max_horizon: int | None = field(default=None, kw_only=True, metadata=NOT_IDENTITY)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set(max_horizon=optional_count("max_horizon", self.max_horizon))

    def last_pull(self, horizon: int) -> int:
        return min(horizon, self.max_horizon or horizon)

    def long_run(self, prior: Prior) -> Verdict:
        return self.long_run_of_one_path(prior)

    def long_run_of_one_path(self, prior: Prior) -> Verdict:
        """Return the verdict on the rule run for ever, with any n in it fixed."""
        return super().long_run(prior)


@dataclass(frozen=True)
class Tuned(Stoppable):
    """A policy whose rule contains the horizon n.

    Each checkpoint comes from a run of its own, tuned to it, unless `tuned_for` fixes n.
    """

    tuned_for: int | None = field(default=None, kw_only=True, metadata=LAST_IN_LABEL)

    def __post_init__(self) -> None:
        super().__post_init__()
        tuned_for = optional_count("tuned_for", self.tuned_for)
        self._set(tuned_for=tuned_for if self.told_horizon else None)

    @property
    def told_horizon(self) -> bool:
        """False once the user has given every number that n would set."""
        return True

    @property
    def single_path(self) -> bool:
        return self.tuned_for is not None or not self.told_horizon

    def tunings(self, checkpoints: np.ndarray) -> Floats:
        return np.array([self.tuned_for or 1] if self.single_path else checkpoints, dtype=float)

    def long_run(self, prior: Prior) -> Verdict:
        return self.long_run_of_one_path(prior) if self.single_path else self.long_run_when_tuned(prior)

    def long_run_when_tuned(self, prior: Prior) -> Verdict:
        """Say whether the mean average reward of a run tuned to n tends to c, as n grows."""
        return unknown("No theorem here covers the limit of this rule's runs, tuned afresh to each n.")
