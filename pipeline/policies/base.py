"""What the rest of the project asks of a policy."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from pipeline.checks import InputError
from pipeline.model import LAST_IN_LABEL, Model
from pipeline.policies.theory import LimitKind, Rate, Verdict, is_one_point, optimal, unknown
from pipeline.priors.base import Floats, Prior, check_prior

if TYPE_CHECKING:
    from pipeline.policies.step_function import StepFunction

PAPER = "Herschkorn, Peköz and Ross, Policies without memory for the infinite-armed Bernoulli bandit"


class Kind(StrEnum):
    """How a rule ends an arm's stay. The kind picks the sampler and the exact method."""

    RUN = "run"  # after N failures in a row
    BOUNDARY = "boundary"  # at a failure, if it has too few successes
    FUNCTION = "function"  # when the user's function says so
    RECALL = "recall"  # only for a while, or to go back to an earlier arm


class Fidelity(StrEnum):
    """Where the rule, as implemented, comes from."""

    PAPER = "paper"
    PUBLISHED_CODE = "published code"
    RECONSTRUCTED = "reconstructed"  # written without its source at hand
    PROJECT = "project"
    USER = "user"


class Policy(Model):
    """A rule for choosing the next arm, with the facts about it."""

    @property
    def kind(self) -> Kind:
        raise NotImplementedError

    @property
    def description(self) -> str:
        """The rule in one line, for a reader who has not met it."""
        return "A rule of the user's own."

    @property
    def full_description(self) -> str:
        """The description, with what the policy's settings add to it."""
        return self.description

    source: ClassVar[str] = ""
    fidelity: ClassVar[Fidelity] = Fidelity.USER

    @property
    def told_horizon(self) -> bool:
        """Whether the rule contains a horizon n."""
        return False

    @property
    def told_prior(self) -> bool:
        """Whether the rule is built from a prior: the true one, or an assumed one."""
        return False

    @property
    def stationary(self) -> bool:
        """Whether every arm meets the same rule, whatever came before it."""
        return False

    @property
    def remembers_discarded(self) -> bool:
        """Whether the rule keeps anything that it observed on a discarded arm."""
        return self.returns_to_arms

    @property
    def returns_to_arms(self) -> bool:
        """Whether the rule can pull an arm again after it has pulled another."""
        return self.kind is Kind.RECALL

    @property
    def rescores(self) -> bool:
        """Whether every open arm is scored at every pull, so that the cost can outgrow the pulls."""
        return False

    @property
    def single_path(self) -> bool:
        """Whether a replicate's checkpoints lie on one path, and not on runs tuned to each."""
        return True

    def tunings(self, checkpoints: np.ndarray) -> Floats:
        """Return the rule's n for each run of a replicate: one run in all, or one a checkpoint."""
        return np.ones(1)

    def only_boundary(self, prior: Prior) -> "StepFunction | None":
        """Return the boundary that every arm meets, whatever the horizon, if there is one."""
        return None

    def last_pull(self, horizon: int) -> int:
        """Return how far a replicate goes. Later checkpoints stay NaN."""
        return horizon

    def undefined_reason(self, prior: Prior) -> str | None:
        """Say why the rule has no meaning on this prior, or return None if it has."""
        return None

    def verdict(self, prior: Prior) -> Verdict:
        """Say whether the average reward tends to c: on one path, or along runs tuned to each n."""
        return _verdict(self, prior)

    def limit_kind(self, prior: Prior) -> LimitKind:
        return self.verdict(prior).limit_kind

    def predicted_rate(self, prior: Prior) -> Rate:
        """Return the law that the gap follows as n grows."""
        outcome = self.verdict(prior).verdict
        if outcome == "unknown":  # a plateau is slower than any power too
            is_slow = not self.undefined_reason(prior) and self.rate_when_optimal(prior) == Rate("subpower")
            return Rate("subpower" if is_slow else "")
        if is_one_point(prior):
            return Rate("zero")
        if outcome == "optimal":
            return self.rate_when_optimal(prior)
        return Rate("plateau", 0.0) if self.single_path else Rate("")

    def long_run(self, prior: Prior) -> Verdict:
        """Return the verdict on a prior of more than one point, on which the rule is defined."""
        return unknown("No theorem here covers this policy.")

    def rate_when_optimal(self, prior: Prior) -> Rate:
        return Rate("")


@lru_cache(maxsize=4096)
def _verdict(policy: Policy, prior: Prior) -> Verdict:
    if reason := policy.undefined_reason(prior):
        return unknown(reason)
    return optimal(prior, "Every arm has θ = c.") if is_one_point(prior) else policy.long_run(prior)


@dataclass(frozen=True)
class ReadsPrior(Policy):
    """A policy that is built from a prior. `assumed` builds it from another than the true one."""

    assumed: Prior | None = field(default=None, kw_only=True, metadata=LAST_IN_LABEL)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.assumed is not None:
            check_prior(self.assumed, "assumed")

    @property
    def told_prior(self) -> bool:
        return True

    def believed(self, prior: Prior) -> Prior:
        """Return the prior that the rule is built from, given the true one."""
        return prior if self.assumed is None else self.assumed


def check_cell(prior: object, policy: object) -> None:
    check_prior(prior)
    if not isinstance(policy, Policy):
        raise InputError(
            f"policy={policy!r} is no policy. Use one from pipeline.policies, such as FixedRun(2)."
        )
