"""What the rivals' estimates of time and memory share."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from pipeline.checks import InputError
from pipeline.policies.base import Policy
from pipeline.priors.base import Floats, Prior

MAX_OPEN_ARMS = 10**7
_EDGES = np.linspace(-40, 8, 97)
_MOST_SAMPLED = 64


class Sketch(NamedTuple):
    """A coarse picture of a prior, best arm first."""

    failure: Floats
    shortfall: Floats
    weight: Floats


@lru_cache(maxsize=1024)
def sketch(prior: Prior) -> Sketch:
    middles = (_EDGES[1:] + _EDGES[:-1]) / 2
    shortfall = prior.quantile(expit(middles), expit(-middles)).shortfall
    return Sketch((1 - prior.c + shortfall).clip(1e-30, 1), shortfall, np.diff(expit(_EDGES)))


def sampled_runs(tunings: Floats, checkpoints: np.ndarray) -> tuple[Floats, Floats, float]:
    """Return the tunings and lengths of some of a replicate's runs, and how many runs each stands for."""
    step = -(-len(tunings) // _MOST_SAMPLED)
    lengths = checkpoints[-len(tunings) :][::-step]
    return tunings[::-step], lengths.astype(float), len(tunings) / len(lengths)


def check_open_arms(prior: Prior, policy: Policy, arms: float, checkpoints: np.ndarray) -> None:
    if arms > MAX_OPEN_ARMS:
        raise InputError(
            f"{policy.label} on {prior.label} would hold about {arms:.2g} arms in memory by pull "
            f"{checkpoints[-1]:.3g}, and the limit is {MAX_OPEN_ARMS:,}. "
            "Use policy.max_horizon to stop it early."
        )
