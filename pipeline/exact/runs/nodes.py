"""The prior as a finite list of arms, fine enough for the runs of failures that a policy waits for.

An arm's mean stay is about exp(N·λ), with λ = −log(1 − θ), so the list must resolve N·λ.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pipeline.priors.base import Floats, Prior
from pipeline.stays.nodes import Nodes, coarsened, nodes_of

# Past this N·λ, an arm all but surely outlasts the longest horizon.
_OUTLASTS = 42.0
# How much N·λ may change across one Gauss rule.
STRIDE = 2.0
# Below this λ, a sum over whole N smooths as an integral would.
_SMOOTHED_RATE = 0.3
# With one run length, so few nodes cost less to use than to condense.
_FEW_NODES = 700


@dataclass(frozen=True)
class Spread:
    """A scale of λ, on which N·λ moves by at most `STRIDE` a unit, for every N that matters at that λ."""

    shortest: float
    longest: float
    tail_shape: float = 0.0

    def __call__(self, rate: Floats) -> Floats:
        knee = _OUTLASTS / self.longest
        with np.errstate(divide="ignore"):
            e_folds = np.log(np.clip(rate, knee, 1.5 * _OUTLASTS / self.shortest) / knee)
        linear = np.minimum(rate, knee) / knee
        if not self.tail_shape or knee > _SMOOTHED_RATE:
            return _OUTLASTS / STRIDE * (linear + e_folds)
        # Summed over a Weibull law of N, the integrand is as smooth in log λ as that law is in log N.
        smoothed = np.minimum(e_folds, math.log(_SMOOTHED_RATE / knee))
        return (0.7 + 10 * self.tail_shape) * (linear + smoothed) + _OUTLASTS / STRIDE * (e_folds - smoothed)


@lru_cache(maxsize=256)
def nodes_for(prior: Prior, spread: Spread, poor_up_to: float | None) -> Nodes:
    """Return the nodes, with those of θ ≤ `poor_up_to` marked as poor."""
    nodes = nodes_of(prior, spread, poor_up_to)
    if spread.shortest == spread.longest and len(nodes.theta) < _FEW_NODES:
        return nodes
    return coarsened(nodes, prior.c, spread)
