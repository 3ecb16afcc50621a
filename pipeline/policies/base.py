"""What the rest of the project asks of a policy."""

from typing import ClassVar

from pipeline.checks import InputError
from pipeline.model import Model
from pipeline.priors.base import Prior, check_prior


class Policy(Model):
    """A rule for choosing the next arm."""

    # The module of `pipeline.simulation` that simulates it.
    family: ClassVar[str]

    def undefined_reason(self, prior: Prior) -> str | None:
        """Say why the rule has no meaning on this prior, or return None if it has."""
        return None

    def last_pull(self, horizon: int) -> int:
        """Return how far a run to `horizon` goes. Later checkpoints stay NaN."""
        return horizon

    @property
    def single_path(self) -> bool:
        """Whether a replicate's checkpoints lie on one path, and not on runs tuned to each."""
        return True

    @property
    def settles(self) -> bool:
        """Whether it can keep an arm below c for good, which makes its long-run average random."""
        return False


def check_cell(prior: object, policy: object) -> None:
    check_prior(prior)
    if not isinstance(policy, Policy):
        raise InputError(
            f"policy={policy!r} is no policy. Use one from pipeline.policies, such as FixedRun(2)."
        )
