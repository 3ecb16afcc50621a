"""TRANSITIONAL: what the old threshold sampler reads. It goes with that sampler."""

import math
from typing import Any, NamedTuple

import numpy as np

from pipeline.policies.boundary import BoundaryPolicy as Threshold
from pipeline.policies.horizons import given_or_root
from pipeline.policies.rival_boundaries import KFailure, _whole_part, confidence_width

__all__ = ["Boundary", "KFailure", "Threshold", "confidence_width"]


class Boundary(NamedTuple):
    first_target: Any = 0.0
    failures: Any = 0.0
    target: Any = 0.0
    rate: Any = 1.0
    width: Any = 1.0
    most_arms: Any = math.inf


def old_boundary(policy: Any, prior: Any, n: Any) -> Boundary:
    if policy.name == "k_failure":
        return Boundary(failures=policy.k, target=math.inf)
    if policy.name == "alpha_rate":
        return Boundary(rate=policy.alpha)
    if policy.name == "success_run":
        m = given_or_root(policy.m, n)
        return Boundary(first_target=m, most_arms=m if policy.recall else math.inf)
    tail = policy._tail(prior)
    first, second = tail.root(n, tail.beta + 2), tail.root(n, tail.beta + 1)
    if policy.name == "two_target":
        return Boundary(_whole_part(first), policy.m, _whole_part(policy.m * second))
    return Boundary(rate=np.minimum(1 / second, 1), width=confidence_width(n))


def last_failure(policy: Any, successes: Any) -> Any:
    if policy.name == "alpha_rate":
        nearest = np.round(successes * policy.alpha / (1 - policy.alpha)).clip(1)
        return nearest + (nearest / (successes + nearest) <= policy.alpha)
    return np.full_like(successes, policy.k if policy.name == "k_failure" else 1)
