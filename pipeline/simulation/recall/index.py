"""Sets up the user's `Index`."""

from functools import partial

from pipeline.policies.index import Index
from pipeline.priors.base import Prior
from pipeline.simulation.functions.guard import guarded
from pipeline.simulation.limits import MAX_OPEN_ARMS, check_open_arms
from pipeline.simulation.paths import Batch, PathSpec, Sampler

TIME_POWER = 1


def open_arms(policy: Index, path: PathSpec) -> int:
    """How many more it opens is up to `fresh`, so the limit is met on the path."""
    return 1


def sampler(prior: Prior, policy: Index, path: PathSpec) -> Sampler:
    from pipeline.simulation.draws.arm_table import arm_table
    from pipeline.simulation.functions.calls import marked_arguments
    from pipeline.simulation.recall.index_kernel import fill_paths

    score, fresh = (
        (function.compiled(float), marked_arguments(function, path.tuning))
        for function in (policy.score, policy.fresh)
    )
    capacity = min(path.last_pull, MAX_OPEN_ARMS)
    play = partial(fill_paths, *score, *fresh, policy.rescores, policy.is_random, arm_table(prior), capacity)
    had_room = guarded(play, policy.rule, policy.is_random, prior)

    def fill(batch: Batch) -> None:
        if not had_room(batch):
            check_open_arms(policy, capacity + 1, path.last_pull)

    return fill
