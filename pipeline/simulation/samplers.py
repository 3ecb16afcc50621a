"""Finds a cell's samplers, in the package for its policy's kind of rule.

Each such package has two functions:
- `sampler(prior, policy, path)` builds the tables for one path, and returns what fills its batches.
- `rough_seconds(policy, checkpoints)` guesses one replicate's CPU time, at once and without loading numba.
"""

from functools import lru_cache
from types import ModuleType

import numpy as np

from pipeline.policies.base import Kind, Policy
from pipeline.priors.base import Prior
from pipeline.simulation import boundaries, functions, recall, runs
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.paths import PathSpec, Sampler

_PACKAGES: dict[Kind, ModuleType] = {
    Kind.RUN: runs,
    Kind.BOUNDARY: boundaries,
    Kind.FUNCTION: functions,
    Kind.RECALL: recall,
}
_MOST_KEPT_SAMPLERS = 2**15


def reached_by(policy: Policy, checkpoints: Checkpoints) -> Checkpoints:
    return checkpoints[: np.searchsorted(checkpoints, policy.last_pull(int(checkpoints[-1])), side="right")]


def seconds_per_replicate(prior: Prior, policy: Policy, checkpoints: Checkpoints) -> float:
    """Guess one replicate's CPU time, for a plan. Raise InputError for a cell that is past a limit.

    The guess does not look at the prior, and can be off by a factor of 100 or more.
    """
    reached = reached_by(policy, checkpoints)
    seconds = _PACKAGES[policy.kind].rough_seconds(policy, reached) if len(reached) else 0.0
    return max(seconds, 1e-8 * len(checkpoints))


@lru_cache(maxsize=2)
def _kept_samplers(prior: Prior, policy: Policy) -> dict[PathSpec, Sampler]:
    """A sweep asks for a cell's replicates a few at a time, and its tables can cost more than those do."""
    return {}


def ready_sampler(prior: Prior, policy: Policy, path: PathSpec) -> Sampler:
    kept = _kept_samplers(prior, policy)
    sampler = kept.get(path)
    if sampler is None:
        sampler = _PACKAGES[policy.kind].sampler(prior, policy, path)
        if len(kept) < _MOST_KEPT_SAMPLERS:
            kept[path] = sampler
    return sampler
