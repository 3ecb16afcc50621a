"""The limit on the arms that a run holds at once."""

from pipeline.checks import InputError
from pipeline.policies.base import Policy

MAX_OPEN_ARMS = 10**7


def check_open_arms(policy: Policy, arms: float, horizon: int) -> None:
    if arms > MAX_OPEN_ARMS:
        at_once = policy.single_path and arms > horizon
        remedy = "fewer arms, or a smaller tuned_for" if at_once else "policy.max_horizon to stop it early"
        raise InputError(
            f"{policy.label} would hold {arms:,.0f} or more arms in memory by pull {horizon:.3g}, and the "
            f"limit is {MAX_OPEN_ARMS:,}. Use {remedy}."
        )
