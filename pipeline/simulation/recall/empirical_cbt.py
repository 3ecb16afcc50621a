"""Sets up `empirical_cbt`, which pulls the arm with the least bound L on its chance of failure."""

from pipeline.policies.recalling import EmpiricalCBT
from pipeline.policies.rival_boundaries import confidence_width
from pipeline.priors.base import Prior
from pipeline.simulation.limits import MAX_OPEN_ARMS, check_open_arms
from pipeline.simulation.paths import Batch, PathSpec, Sampler

TIME_POWER = 0.55


def open_arms(policy: EmpiricalCBT, path: PathSpec) -> int:
    """How many more it opens is random, so the limit is met on the path."""
    return 1


def sampler(prior: Prior, policy: EmpiricalCBT, path: PathSpec) -> Sampler:
    from pipeline.simulation.draws.arm_table import arm_table
    from pipeline.simulation.recall.least_bound_kernel import Rule, fill_paths

    rule, table = (
        Rule(subsample=0.0, width=float(confidence_width(path.tuning)), n=path.tuning),
        arm_table(prior),
    )
    capacity = min(path.last_pull, MAX_OPEN_ARMS) + 1

    def fill(batch: Batch) -> None:
        if not fill_paths(rule, table, capacity, batch):
            check_open_arms(policy, capacity, path.last_pull)

    return fill
