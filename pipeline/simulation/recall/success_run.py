"""Sets up `success_run` with recall: a boundary, until it goes back to the best of its first m arms."""

from pipeline.policies.rival_boundaries import SuccessRun
from pipeline.priors.base import Prior
from pipeline.simulation import boundaries
from pipeline.simulation.paths import PathSpec, Sampler

TIME_POWER = 0.3


def open_arms(policy: SuccessRun, path: PathSpec) -> int:
    return 2


def sampler(prior: Prior, policy: SuccessRun, path: PathSpec) -> Sampler:
    return boundaries.sampler(prior, policy, path, policy.most_arms(path.tuning))
