"""Sets up `ucb_air`."""

from functools import partial

from pipeline.policies.recalling import UCBAir
from pipeline.priors.base import Prior
from pipeline.simulation.paths import PathSpec, Sampler

TIME_POWER = 0.8
_SCANNED_PULLS_PER_ARM = 128


def open_arms(policy: UCBAir, path: PathSpec) -> int:
    return int(float(path.last_pull) ** (policy.beta / (policy.beta + 1))) + 2


def _scanned_pulls(policy: UCBAir) -> int:
    """Return how long the arms are few and young enough to be scanned. Arm i + 1 opens after i^(1 + 1/β)."""
    from pipeline.simulation.recall.ucb_air_kernel import MOST_SCANNED

    arms = min(MOST_SCANNED - 1, _SCANNED_PULLS_PER_ARM ** min(policy.beta, 2))
    return int(arms * min(arms ** (1 / policy.beta), _SCANNED_PULLS_PER_ARM))


def sampler(prior: Prior, policy: UCBAir, path: PathSpec) -> Sampler:
    from pipeline.simulation.draws.arm_table import arm_table
    from pipeline.simulation.recall.ucb_air_kernel import fill_paths

    leaves = 1 << open_arms(policy, path).bit_length()
    return partial(
        fill_paths, arm_table(prior), policy.beta, leaves, min(_scanned_pulls(policy), path.last_pull)
    )
