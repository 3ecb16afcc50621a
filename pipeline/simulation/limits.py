"""The limits on one run that follow from its rule alone, whatever the prior and the machine."""

from pipeline.checks import InputError
from pipeline.policies.base import Policy

MAX_OPEN_ARMS = 10**7
# About a day at the fastest.
MAX_PULLS_ONE_BY_ONE = 3 * 10**13


def check_open_arms(policy: Policy, arms: float, horizon: int) -> None:
    if arms > MAX_OPEN_ARMS:
        at_once = policy.single_path and arms > horizon
        remedy = "fewer arms, or a smaller tuned_for" if at_once else "policy.max_horizon to stop it early"
        raise InputError(
            f"{policy.label} would hold {arms:,.0f} or more arms in memory by pull {horizon:.3g}, and the "
            f"limit is {MAX_OPEN_ARMS:,}. Use {remedy}."
        )


def check_pulls_one_by_one(policy: Policy, horizon: int) -> None:
    if horizon > MAX_PULLS_ONE_BY_ONE:
        raise InputError(
            f"{policy.label} decides after each of {horizon:.3g} pulls, and the limit is "
            f"{MAX_PULLS_ONE_BY_ONE:.3g}. Use policy.max_horizon to stop it early."
        )
