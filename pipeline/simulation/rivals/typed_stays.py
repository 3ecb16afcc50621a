"""Further levels of pooling for `k_failure`, whose stays can be both many and long.

A level pools every arm below some rank, by the nodes of a quadrature rule. The m arms of one node have
Poisson(G·θ/(1 − θ)) successes in all, with G ~ Gamma(m·k).
"""

import math
from functools import lru_cache

import numpy as np

from pipeline.policies.thresholds import KFailure
from pipeline.priors.base import Prior
from pipeline.priors.quadrature import quadrature
from pipeline.simulation.rivals.short_stays import LEVEL, TYPE, ShortStays, pooling_level, short_stays

# One of 1e15 stays outlasts its level's span with probability below 1e-20.
_DEPTH = 81.0
_LONGEST_STAY = 1e14


@lru_cache(maxsize=16)
def typed_stays(prior: Prior, policy: KFailure) -> ShortStays:
    short, k = short_stays(prior, policy), policy.k
    rule = quadrature(prior, lambda rate: np.minimum(rate, math.log(_LONGEST_STAY)) / 2)
    failure = (1 - prior.c + rule.shortfall).clip(1 / _LONGEST_STAY)
    types = np.zeros(failure.size, TYPE)
    types["weight"], types["shortfall"] = rule.weight.ravel(), rule.shortfall.ravel()
    types["odds"], types["weight_from_here"] = (
        (rule.theta / failure).ravel(),
        np.cumsum(types["weight"][::-1])[::-1],
    )

    by_outcome = short.levels[: len(short.levels) * int(short.failures[0] == k)]
    unpooled = by_outcome["long"][np.isfinite(by_outcome["least_room"])].min(initial=1)
    octaves, strips = np.unique(np.ceil(-np.log2(failure[:, 0])), return_index=True)
    by_type = []
    for strip in strips[(2**octaves < _LONGEST_STAY) & (rule.rank_edges[strips] < unpooled / 2)]:
        pooled, first = types[strip * failure.shape[1] :], strip * failure.shape[1]
        stay = k * (1 + pooled["odds"])
        span = np.ceil((k + math.sqrt(2 * k * _DEPTH) + _DEPTH) / failure[strip, 0])
        level = pooling_level(stay, stay * pooled["odds"], pooled["weight"], span, rule.rank_edges[strip])
        # It must also save more single arms than it has types.
        level["least_room"] = max(level["least_room"], level["mean"] * len(pooled) / max(unpooled, 1e-100))
        level["first_type"] = first
        by_type.append(level)
    return short._replace(levels=np.append(by_outcome, np.array(by_type, LEVEL)), types=types)
