"""The family of the Gittins policy."""

import math
from functools import lru_cache

from pipeline.gittins.accuracy import TIE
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
def _search_seconds(prior: Prior, horizon: int) -> float:
    """Estimate the time to find an arm to keep. At discount 0, that has a chance near E(θ − μ)⁺/(1 − μ)."""
    rule = quadrature(prior)
    mean = max(float((rule.theta * rule.weight).sum()), 1e-100)
    excess = rule.theta / mean - 1
    upside, spread = float((excess.clip(0) * rule.weight).sum()), float((excess**2 * rule.weight).sum())
    if upside < 1e-12:
        return 0.0
    # A failure lowers the mean by a share near Var θ/μ, and one jump takes all the pulls that leave it tied.
    to_keep, to_horizon = (1 - mean) / (upside * max(mean, TIE)), horizon * min(spread * mean / TIE, 1)
    return min(to_keep, to_horizon) * (3e-8 + 1e-6 * mean)


def seconds(prior: Prior, policy: Gittins, checkpoints: Checkpoints) -> float:
    horizon = int(checkpoints[-1])
    search = _search_seconds(prior, horizon) + 3e-7 / math.sqrt(1 - policy.discount)
    return 5e-8 * len(checkpoints) + min(search, 2e-8 * horizon)
