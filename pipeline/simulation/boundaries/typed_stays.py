"""Pools stays that are both many and long, where a boundary begins with a wall.

A wall is a failure k at which every arm is left unless it has a great many successes, and before which none
is: `k_failure` is all wall, and `cbt` and `success_run` have one at k = 1. A level pools every arm too poor
to get over it, by the nodes of a quadrature rule. The m arms of one node have Poisson(G·θ/(1 − θ)) successes
in all, with G ~ Gamma(m·k).
"""

import math
from functools import lru_cache

import numpy as np

from pipeline.priors.base import Prior
from pipeline.priors.quadrature import quadrature
from pipeline.simulation.boundaries.levels import LEVEL, MOST_LONG, TYPE, level_of

# One of 1e15 stays outlasts its level's span with probability below 1e-20.
_DEPTH = 81.0
_LONGEST_STAY = 1e14


@lru_cache(maxsize=16)
def typed_stays(prior: Prior, k: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the types, and a level for each octave of 1 − θ. A level needs a wall as high as its span."""
    rule = quadrature(prior, lambda rate: np.minimum(rate, math.log(_LONGEST_STAY)) / 2)
    failure = (1 - prior.c + rule.shortfall).clip(1 / _LONGEST_STAY)
    types = np.zeros(failure.size, TYPE)
    types["weight"], types["shortfall"] = rule.weight.ravel(), rule.shortfall.ravel()
    types["odds"] = (rule.theta / failure).ravel()
    types["weight_from_here"] = np.cumsum(types["weight"][::-1])[::-1]

    octaves, strips = np.unique(np.ceil(-np.log2(failure[:, 0])), return_index=True)
    levels = []
    for strip in strips[(2**octaves < _LONGEST_STAY) & (rule.rank_edges[strips] < MOST_LONG)]:
        first = strip * failure.shape[1]
        odds, weight = types["odds"][first:], types["weight"][first:]
        span = np.ceil((k + math.sqrt(2 * k * _DEPTH) + _DEPTH) / failure[strip, 0])
        levels.append(level_of(k * (1 + odds), k * (1 + odds) * odds, weight, span, rule.rank_edges[strip]))
        levels[-1]["first_type"] = first
    return types, np.array(levels, LEVEL)
