"""Simulates the rules that can go back to an arm. Each has the module that `policy.sampler` names.

Such a module has `sampler`, as a package does; `TIME_POWER`, the power of a path's length that its time grows
like; and `open_arms(policy, path)`, the arms that every path must have room for.
"""

from importlib import import_module
from types import ModuleType

from pipeline.policies.recalling import RecallPolicy
from pipeline.priors.base import Prior
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.limits import check_open_arms, check_pulls_one_by_one
from pipeline.simulation.paths import PathSpec, Sampler

_SECONDS_PER_CHANGE_OF_ARM = 1e-7


def _module(policy: RecallPolicy) -> ModuleType:
    return import_module(f"{__name__}.{policy.sampler}")


def rough_seconds(policy: RecallPolicy, checkpoints: Checkpoints) -> float:
    module, horizon = _module(policy), int(checkpoints[-1])
    longest = PathSpec(float(policy.tunings(checkpoints[-1:])[0]), horizon, horizon)
    check_open_arms(policy, module.open_arms(policy, longest), horizon)
    if module.TIME_POWER == 1:
        check_pulls_one_by_one(policy, horizon)
    lengths = checkpoints[-1:] if policy.single_path else checkpoints
    return _SECONDS_PER_CHANGE_OF_ARM * float((lengths ** float(module.TIME_POWER)).sum() + len(checkpoints))


def sampler(prior: Prior, policy: RecallPolicy, path: PathSpec) -> Sampler:
    return _module(policy).sampler(prior, policy, path)
