"""The family of the user's own policy, which is asked after every pull."""

from pipeline.checks import InputError
from pipeline.policies.custom import Custom
from pipeline.priors.base import Prior
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.paths import Paths, Streams


def fill(prior: Prior, policy: Custom, checkpoints: Checkpoints, streams: Streams, paths: Paths) -> None:
    from pipeline.simulation.arm_table import arm_table
    from pipeline.simulation.rivals.own_rule_kernel import fill_paths

    rule, table = policy.compiled(), arm_table(prior)
    try:
        fill_paths(rule, policy.setting_values, policy.is_random, table, checkpoints, streams, paths)
    except (ArithmeticError, LookupError, ValueError, AssertionError) as error:
        raise InputError(
            f"{policy.rule} raised {type(error).__name__} on {prior.label}: {error}. "
            "Make it answer for all the counts that an arm can reach."
        ) from error


def seconds(prior: Prior, policy: Custom, checkpoints: Checkpoints) -> float:
    return 3e-9 * float(checkpoints[-1]) + 5e-6 * policy.is_random
