"""A coarse picture of a prior, for the estimates of time. It needs no numba."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from pipeline.priors.base import Floats, Prior

_EDGES = np.append(np.arange(-40, -10, 2.0), np.arange(-10, 8.5, 0.75))


class Sketch(NamedTuple):
    """Best arm first."""

    failure: Floats
    shortfall: Floats
    rate: Floats  # λ = −log(1 − θ)
    weight: Floats


@lru_cache(maxsize=1024)
def sketch(prior: Prior) -> Sketch:
    middles = (_EDGES[1:] + _EDGES[:-1]) / 2
    arms = prior.quantile(expit(middles), expit(-middles))
    failure, rate = (1 - prior.c + arms.shortfall).clip(1e-30, 1), arms.failure_rate(prior.c).clip(1e-100, 70)
    return Sketch(failure, arms.shortfall, rate, np.diff(expit(_EDGES)))
