"""Simulates a user's function, which is asked after every pull whether to stay."""

from functools import partial

from pipeline.policies.custom import Custom
from pipeline.priors.base import Prior
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.functions.guard import guarded
from pipeline.simulation.limits import check_pulls_one_by_one
from pipeline.simulation.paths import PathSpec, Sampler

_SECONDS_PER_PULL = 3e-9


def rough_seconds(policy: Custom, checkpoints: Checkpoints) -> float:
    check_pulls_one_by_one(policy, int(checkpoints[-1]))
    return _SECONDS_PER_PULL * float(checkpoints[-1] if policy.single_path else checkpoints.sum(dtype=float))


def sampler(prior: Prior, policy: Custom, path: PathSpec) -> Sampler:
    from pipeline.simulation.draws.arm_table import arm_table
    from pipeline.simulation.functions.calls import marked_arguments
    from pipeline.simulation.functions.kernel import fill_paths

    rule = policy.function.compiled(bool), marked_arguments(policy.function, path.tuning)
    play = partial(fill_paths, *rule, policy.is_random, arm_table(prior))
    return guarded(play, policy.rule, policy.is_random, prior)
