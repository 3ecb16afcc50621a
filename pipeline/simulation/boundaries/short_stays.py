"""Tabulates a boundary's short stays, so that they can be pooled.

The successes s with which an arm is left name its whole outcome, since it is left at failure F(s). So any
number of arms that are left with fewer than L successes make one multinomial draw. The other arms are long:
they are still there at pull L − 1 + F(L − 1), and the table holds the law of their θ and successes then.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pipeline.priors.base import Floats, Prior
from pipeline.priors.quadrature import quadrature
from pipeline.stays.lattice import MOST_SINGLE_STEPS, Survivors, end_stays, most_successes, weigh
from pipeline.stays.nodes import ARMS, REGRET, Nodes, as_nodes, binomial_scale, from_quadrature

_LEAST_LOG_CHANCE = -100.0
# Weighing one state by the prior, in the time that it takes to carry one state through one pull.
_WORK_PER_STATE = 3000


@dataclass(frozen=True, eq=False)
class ShortStays:
    """The stays that end with fewer than L = len(failures) successes."""

    prior: Prior
    failures: Floats  # F(s)
    chance: Floats  # of being left with s successes
    shortfall: Floats  # the mean, given that
    survivors: Survivors
    log_orders: Floats  # of the long arms with L, L + 1, … successes at pull `span`
    nodes: Nodes
    long_at_nodes: Floats  # P(long | θ)
    rank_edges: Floats  # of the prior's strips
    long_at_best: Floats  # P(long | θ) at each strip's best θ, which bounds it: successes never end a stay

    @property
    def span(self) -> float:
        return self.survivors.pulls

    @property
    def long(self) -> float:
        return float((self.long_at_nodes * self.nodes.weight).sum())


@lru_cache(maxsize=64)
def _nodes(prior: Prior, root_pulls: int) -> tuple[Nodes, Nodes, Floats]:
    """Return nodes that resolve the binomial law of root_pulls² pulls, each strip's best θ, and its edges."""
    rule = quadrature(prior, binomial_scale(root_pulls**2, 1))
    ranks = rule.rank_edges[1:-1]
    if prior.atoms is not None:
        theta, shortfall = rule.theta[1:, 0], rule.shortfall[1:, 0]
    else:
        theta, shortfall = prior.quantile(ranks, (1 - ranks).clip(1e-16))
    best = np.append(prior.c, theta)[::-1], np.append(0, shortfall)[::-1], np.diff(rule.rank_edges)[::-1]
    return from_quadrature(rule, prior.c), as_nodes(prior.c, *best), rule.rank_edges


@lru_cache(maxsize=16)
def no_short_stays(prior: Prior) -> ShortStays:
    """Return the table with L = 0, from which the others grow."""
    (nodes, best, edges), none = _nodes(prior, 1), np.empty(0)
    everywhere = np.ones(len(nodes.theta)), edges, np.ones(len(best.theta))
    return ShortStays(prior, none, none, none, Survivors(), np.zeros(1), nodes, *everywhere)


def _best_theta(prior: Prior) -> float:
    return float(no_short_stays(prior).nodes.theta[-1])


def work_to_extend(short: ShortStays, failures: Floats) -> float:
    """Count about the steps that it takes to add the stays with these F."""
    size = len(short.failures) + len(failures)
    ends = np.arange(len(short.failures), size) + failures
    states = max(most_successes(ends[-1], _best_theta(short.prior)) - size, 0) + 1
    # Only the states near the boundary are carried. They widen with the pulls, or at first with their root.
    near = len(short.survivors.shares) * ends[-1] / max(short.span, 1) + 10 * math.sqrt(ends[-1])
    steps = np.minimum(np.diff(ends, prepend=short.span), MOST_SINGLE_STEPS).sum()
    return float(min(states, near) * steps + _WORK_PER_STATE * (states + len(failures)))


def extended(short: ShortStays, failures: Floats) -> ShortStays:
    """Add the stays that end at these F. Boundaries that begin alike, as many tunings do, share a table."""
    return _extended(short, failures.tobytes())


@lru_cache(maxsize=128)
def _extended(short: ShortStays, packed_failures: bytes) -> ShortStays:
    added, best_theta = np.frombuffer(packed_failures).copy(), _best_theta(short.prior)
    ended, survivors = end_stays(short.survivors, added, best_theta)
    nodes, best, edges = _nodes(short.prior, 1 << math.isqrt(int(survivors.pulls) - 1).bit_length())
    left, long_states = weigh(ended, nodes, _LEAST_LOG_CHANCE).by_state, survivors.states(best_theta)
    long = weigh(long_states, nodes, _LEAST_LOG_CHANCE)
    return ShortStays(
        prior=short.prior,
        failures=np.append(short.failures, added),
        chance=np.append(short.chance, left[:, ARMS]),
        shortfall=np.append(short.shortfall, left[:, REGRET] / left[:, ARMS].clip(1e-300)),
        survivors=survivors,
        log_orders=long.log_orders,
        nodes=nodes,
        long_at_nodes=long.by_node,
        rank_edges=edges,
        long_at_best=weigh(long_states, best, _LEAST_LOG_CHANCE).by_node[::-1],
    )
