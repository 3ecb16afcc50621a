"""A policy as a sequence of epochs, each with one boundary. An arm keeps the one that it was opened with."""

from collections.abc import Callable
from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from pipeline.checks import MAX_HORIZON

if TYPE_CHECKING:
    from pipeline.policies.step_function import StepFunction

# The pulls or arms that came before an arm are rounded down to one of these.
EPOCH_STARTS = (0, *(2**power for power in range(int(MAX_HORIZON).bit_length())))


class CountedIn(StrEnum):
    """What ends an epoch. The value is the argument by which a user's function asks for that count."""

    PULLS = "pulls_before"
    ARMS = "arms_before"


class Epochs(NamedTuple):
    """An arm belongs to the last epoch whose start is at most the count of pulls, or arms, before it."""

    counted_in: CountedIn
    starts: tuple[int, ...]
    # Maps an epoch's start to its boundary. That can be slow, so ask only for the epochs that are reached.
    boundary: Callable[[int], "StepFunction"]

    @classmethod
    def one(cls, needed: "StepFunction") -> "Epochs":
        """Return the single epoch of a stationary policy."""
        return cls(CountedIn.PULLS, (0,), lambda _: needed)
