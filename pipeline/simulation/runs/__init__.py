"""Simulates the policies that leave an arm after N failures in a row. N follows a law, or a schedule.

`panels` sorts the arms into types, `planning` chooses which to pool, and `kernel` plays a path in rounds.
`attempts` and `stepping` play one arm: in bulk, and pull by pull.
"""

from functools import partial

import numpy as np

from pipeline.policies.failure_runs import StationaryRun
from pipeline.policies.run_lengths import RunLengths
from pipeline.policies.schedules import GrowingRun
from pipeline.priors.base import Prior
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.paths import PathSpec, Sampler

_SECONDS_PER_ROUND = 3.5e-7


def rough_seconds(policy: StationaryRun | GrowingRun, checkpoints: Checkpoints) -> float:
    """The rounds to a checkpoint grow like the log of the pulls since the last one."""
    return _SECONDS_PER_ROUND * len(checkpoints) * float(np.log1p(checkpoints[-1] / len(checkpoints)))


def sampler(prior: Prior, policy: StationaryRun | GrowingRun, path: PathSpec) -> Sampler:
    from pipeline.simulation.draws.arm_table import arm_table
    from pipeline.simulation.runs.kernel import fill_paths
    from pipeline.simulation.runs.planning import plan_for_law, plan_for_schedule

    rule = policy.run_rule(prior)
    if isinstance(rule, RunLengths):
        plan = plan_for_law(prior, rule, path.horizon)
    else:
        plan = plan_for_schedule(prior, rule, path.horizon)
    return partial(fill_paths, plan, arm_table(prior))
