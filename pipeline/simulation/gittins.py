"""The family of the Gittins policy."""

import math
from functools import lru_cache

import numpy as np

from pipeline.policies.gittins import Gittins
from pipeline.priors.base import Prior
from pipeline.priors.quadrature import quadrature
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.paths import Paths, Streams


def fill(prior: Prior, policy: Gittins, checkpoints: Checkpoints, streams: Streams, paths: Paths) -> None:
    # Planning a sweep calls only `seconds`, and should not wait for numba.
    from pipeline.gittins.boundary import stopping_boundary
    from pipeline.simulation.arm_table import arm_table
    from pipeline.simulation.gittins_kernels import fill_paths

    fill_paths(arm_table(prior), stopping_boundary(prior, policy.discount), checkpoints, streams, paths)


@lru_cache(maxsize=1024)
def _search_seconds(prior: Prior) -> float:
    """Estimate the time to find an arm to keep. At discount 0, that has a chance near E(θ − μ)⁺/(1 − μ)."""
    rule = quadrature(prior)
    mean = (rule.theta * rule.weight).sum()
    upside = (np.maximum(rule.theta - mean, 0) * rule.weight).sum()
    return float((1 - mean) / upside * (3e-8 + 1e-6 * mean)) if upside > 1e-12 * mean else 0.0


def seconds(prior: Prior, policy: Gittins, checkpoints: Checkpoints) -> float:
    search = _search_seconds(prior) + 3e-7 / math.sqrt(1 - policy.discount)
    return 5e-8 * len(checkpoints) + min(search, 2e-8 * int(checkpoints[-1]))
