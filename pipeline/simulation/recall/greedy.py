"""Sets up `greedy`, which pulls the arm of its subsample with the least share of failures."""

from functools import partial

from pipeline.policies.horizons import given_or_root
from pipeline.policies.recalling import Greedy
from pipeline.priors.base import Prior
from pipeline.simulation.paths import PathSpec, Sampler

TIME_POWER = 0.5


def open_arms(policy: Greedy, path: PathSpec) -> int:
    return min(int(given_or_root(policy.arms, path.tuning)), path.last_pull)


def sampler(prior: Prior, policy: Greedy, path: PathSpec) -> Sampler:
    from pipeline.simulation.draws.arm_table import arm_table
    from pipeline.simulation.recall.least_bound_kernel import Rule, fill_paths

    arms = open_arms(policy, path)
    return partial(fill_paths, Rule(subsample=float(arms), width=1.0, n=0.0), arm_table(prior), arms + 1)
