"""The policy that is best for the discounted reward."""

from dataclasses import dataclass

from pipeline.gittins.accuracy import MAX_POLICY_DISCOUNT, checked_discount
from pipeline.policies.base import Policy


@dataclass(frozen=True)
class Gittins(Policy):
    """Stay while the arm's Gittins index, under the prior's own posterior, is at least a fresh arm's."""

    name = "gittins"
    family = "gittins"
    discount: float = 0.99

    def __post_init__(self) -> None:
        self._set(discount=checked_discount(self.discount, MAX_POLICY_DISCOUNT))

    @property
    def settles(self) -> bool:
        return True
