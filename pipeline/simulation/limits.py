"""The limits on one path that follow from its rule alone, whatever the prior and the machine."""

from typing import Any

from pipeline.checks import InputError
from pipeline.policies.base import Policy
from pipeline.simulation.checkpoints import Checkpoints

MAX_OPEN_ARMS = 10**7
# About a day at the fastest.
MAX_PULLS_ONE_BY_ONE = 3 * 10**13


class OutOfRoom(InputError):
    """A path needs more open arms than the limit. `paths` is good at the first `reach` checkpoints."""

    paths: Any = None
    reach = 0

    def keeping(self, paths: Any, reached: Checkpoints) -> "OutOfRoom":
        last = int(reached[-1])
        error = OutOfRoom(f"{self} The checkpoints up to max_horizon={last} are kept, and the rest are NaN.")
        error.paths, error.reach = paths, len(reached)
        return error


def check_open_arms(policy: Policy, arms: float, horizon: int) -> None:
    if arms > MAX_OPEN_ARMS:
        at_once = policy.single_path and arms > horizon
        remedy = "fewer arms, or a smaller tuned_for" if at_once else "policy.max_horizon to stop it early"
        raise OutOfRoom(
            f"{policy.label} would hold {arms:,.0f} or more arms in memory by pull {horizon:.3g}, and the "
            f"limit is {MAX_OPEN_ARMS:,}. Use {remedy}."
        )


def check_pulls_one_by_one(policy: Policy, horizon: int) -> None:
    if horizon > MAX_PULLS_ONE_BY_ONE:
        raise InputError(
            f"{policy.label} decides after each of {horizon:.3g} pulls, and the limit is "
            f"{MAX_PULLS_ONE_BY_ONE:.3g}. Use policy.max_horizon to stop it early."
        )
