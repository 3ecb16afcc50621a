"""The two ways in which a policy can depend on a horizon: it stops early, or its rule contains n."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pipeline.checks import whole_number
from pipeline.model import NOT_IDENTITY
from pipeline.policies.base import Policy
from pipeline.priors.base import Floats


def optional_count(name: str, value: object) -> int | None:
    return None if value is None else whole_number(name, value, 1)


def given_or_root(count: int | None, n: Floats) -> Floats:
    """Return `count` at every n, or ⌊√n⌋ if it is None."""
    return np.floor(np.sqrt(n)) if count is None else np.full_like(n, count)


@dataclass(frozen=True)
class Stoppable(Policy):
    """A policy whose cost can grow like a power of the horizon. `max_horizon` stops it there."""

    max_horizon: int | None = field(default=None, kw_only=True, metadata=NOT_IDENTITY)

    def __post_init__(self) -> None:
        self._set(max_horizon=optional_count("max_horizon", self.max_horizon))

    def last_pull(self, horizon: int) -> int:
        return min(horizon, self.max_horizon or horizon)

    def tunings(self, checkpoints: np.ndarray) -> Floats:
        """Return the rule's n for each run of a replicate: one run in all, or one a checkpoint."""
        return np.ones(1)


@dataclass(frozen=True)
class Tuned(Stoppable):
    """A policy whose rule contains the horizon n.

    Each checkpoint comes from a run of its own, tuned to it, unless `tuned_for` fixes n.
    """

    tuned_for: int | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        tuned_for = optional_count("tuned_for", self.tuned_for)
        self._set(tuned_for=tuned_for if self.needs_horizon else None)

    @property
    def needs_horizon(self) -> bool:
        """False once the user has given every number that n would set."""
        return True

    @property
    def single_path(self) -> bool:
        return self.tuned_for is not None or not self.needs_horizon

    @property
    def settles(self) -> bool:
        return True

    def parameters(self) -> dict[str, Any]:
        return dict(sorted(super().parameters().items(), key=lambda item: item[0] == "tuned_for"))

    def tunings(self, checkpoints: np.ndarray) -> Floats:
        return np.array([self.tuned_for or 1] if self.single_path else checkpoints, dtype=float)
