"""Simulates a user's function, which is asked after every pull whether to stay."""

from functools import partial

import numpy as np

from pipeline.checks import InputError
from pipeline.console.interrupts import interruptibly
from pipeline.policies.custom import Custom
from pipeline.priors.base import Prior
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.limits import check_pulls_one_by_one
from pipeline.simulation.paths import Batch, Paths, Run, Sampler

_SECONDS_PER_PULL = 3e-9
_NO_REPLICATES = Batch(
    np.zeros(4, np.uint64), 0, np.ones(1, np.int64), Paths(*np.empty((len(Paths._fields), 0, 1))), 0
)


def rough_seconds(policy: Custom, checkpoints: Checkpoints) -> float:
    check_pulls_one_by_one(policy, int(checkpoints[-1]))
    return _SECONDS_PER_PULL * float(checkpoints[-1] if policy.single_path else checkpoints.sum(dtype=float))


def sampler(prior: Prior, policy: Custom, run: Run) -> Sampler:
    from pipeline.simulation.draws.arm_table import arm_table
    from pipeline.simulation.functions.kernel import fill_paths

    rule = policy.compiled(), policy.setting_values(run.tuning), policy.is_random
    play = partial(fill_paths, *rule, arm_table(prior))
    play(_NO_REPLICATES)  # compiles it now, apart from the measured pace

    def fill(batch: Batch) -> None:
        try:
            if policy.is_random:
                # The kernel seeds numba's generators, which belong to a thread, so it gets one of its own.
                interruptibly(partial(play, batch))
            else:
                play(batch)
        except OverflowError as error:
            raise InputError(f"{policy.rule} overflows on {prior.label}: {error}.") from error
        except (ArithmeticError, LookupError, ValueError, AssertionError) as error:
            raise InputError(
                f"{policy.rule} raised {type(error).__name__} on {prior.label}: {error}. "
                "Make it answer for all the counts that an arm can reach."
            ) from error

    return fill
