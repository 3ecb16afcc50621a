"""Tabulates a boundary's short stays, so that they can be pooled.

The successes s with which an arm is left name its whole outcome, since it is left at failure F(s). So any
number of arms that are left with fewer than L successes make one multinomial draw. The other arms are long:
they are still there at pull L − 1 + F(L − 1), and the table holds the law of their θ and successes then.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from pipeline.priors.base import Arms, Floats, Prior
from pipeline.priors.quadrature import quadrature
from pipeline.simulation.boundaries.path_counts import (
    MOST_SINGLE_STEPS,
    Nodes,
    count_orders,
    most_successes,
    weigh,
)

_LOG_ZERO = -1e250
_MOST_LONG_STATES = 4096
# Weighing one state by the prior, in the time that it takes to carry one state through one pull.
_WORK_PER_STATE = 3000


@dataclass(frozen=True, eq=False)
class ShortStays:
    """The stays that end with fewer than L = len(failures) successes."""

    prior: Prior
    failures: Floats  # F(s)
    chance: Floats  # of being left with s successes
    shortfall: Floats  # the mean, given that
    # For the long arms with L, L + 1, … successes at pull `span`: the share of the orders of pulls that
    # survive, and the log of their number.
    surviving: Floats
    log_orders: Floats
    nodes: Nodes
    long_at_nodes: Floats  # P(long | θ)
    rank_edges: Floats  # of the prior's strips
    long_at_best: Floats  # P(long | θ) at each strip's best θ, which bounds it: successes never end a stay

    @property
    def span(self) -> float:
        return _span(self.failures)

    @property
    def long(self) -> float:
        return float((self.long_at_nodes * self.nodes.weight).sum())


def _span(failures: Floats) -> float:
    return len(failures) - 1 + float(failures[-1]) if len(failures) else 0.0


def _as_nodes(c: float, theta: Floats, shortfall: Floats, weight: Floats) -> Nodes:
    failure_rate = Arms(theta, shortfall).failure_rate(c)
    with np.errstate(divide="ignore", invalid="ignore"):
        log_success = np.where(theta < 0.5, np.log(theta), np.log1p(-(1 - c + shortfall)))
    return Nodes(theta, log_success.clip(_LOG_ZERO), (-failure_rate).clip(_LOG_ZERO), weight, shortfall)


@lru_cache(maxsize=64)
def _nodes(prior: Prior, root_pulls: int) -> tuple[Nodes, Nodes, Floats]:
    """Return nodes that resolve the binomial law of root_pulls² pulls, each strip's best θ, and its edges."""

    def deviations(failure_rate: Floats) -> Floats:
        return 2 * root_pulls * np.arctan(np.sqrt(np.expm1(np.minimum(failure_rate, 100))))

    rule = quadrature(prior, deviations)
    ranks = rule.rank_edges[1:-1]
    if prior.atoms is not None:
        theta, shortfall = rule.theta[1:, 0], rule.shortfall[1:, 0]
    else:
        theta, shortfall = prior.quantile(ranks, (1 - ranks).clip(1e-16))
    best = _as_nodes(prior.c, np.append(prior.c, theta), np.append(0, shortfall), np.diff(rule.rank_edges))
    columns = (column.flatten() for column in (rule.theta, rule.shortfall, rule.weight))
    return _as_nodes(prior.c, *columns), best, rule.rank_edges


@lru_cache(maxsize=16)
def no_short_stays(prior: Prior) -> ShortStays:
    """Return the table with L = 0, from which the others grow."""
    (nodes, best, edges), none = _nodes(prior, 1), np.empty(0)
    everywhere = np.ones(len(nodes.theta)), edges, np.ones(len(best.theta))
    return ShortStays(prior, none, none, none, np.ones(1), np.zeros(1), nodes, *everywhere)


def _most_successes(short: ShortStays, pulls: float) -> int:
    return most_successes.py_func(pulls, no_short_stays(short.prior).nodes.theta[0])  # type: ignore[attr-defined]


def work_to_extend(short: ShortStays, failures: Floats) -> float:
    """Count the steps that it takes to add the stays with these F, or return infinity if too much is held."""
    ends = len(short.failures) + np.arange(len(failures)) + failures
    states = max(_most_successes(short, ends[-1]) - len(short.failures) - len(failures), 0) + 1
    if states > _MOST_LONG_STATES:
        return math.inf
    steps = np.minimum(np.diff(ends, prepend=short.span), MOST_SINGLE_STEPS).sum()
    return float(states * steps + _WORK_PER_STATE * (states + len(failures)))


def _weighed(log_orders: Floats, first: int, failures: Floats, nodes: Nodes) -> tuple[Floats, Floats]:
    by_state, by_node = np.zeros((2, len(log_orders))), np.zeros(len(nodes.theta))
    weigh(log_orders, first, failures, nodes, by_state, by_node)
    return by_state, by_node


def extended(short: ShortStays, failures: Floats) -> ShortStays:
    """Add the stays that end at these F. Boundaries that begin alike, as many tunings do, share a table."""
    return _extended(short, failures.tobytes())


@lru_cache(maxsize=128)
def _extended(short: ShortStays, packed_failures: bytes) -> ShortStays:
    added, first = np.frombuffer(packed_failures).copy(), len(short.failures)
    failures = np.append(short.failures, added)
    size, span = len(failures), _span(failures)
    most = max(_most_successes(short, span), size - 1)
    buffers, log_orders = np.zeros((2, most + 2)), np.empty(most + 1 - first)
    buffers[0, first + 1 : first + 1 + len(short.surviving)] = short.surviving
    best_theta = no_short_stays(short.prior).nodes.theta[0]
    row = count_orders(buffers, short.span, first, added, best_theta, log_orders)

    nodes, best, edges = _nodes(short.prior, 1 << math.isqrt(int(span) - 1).bit_length())
    ended, surviving = np.split(log_orders, [len(added)])
    (chance, weighted_shortfall), _ = _weighed(ended, first, added, nodes)
    long_failures = span - np.arange(size, most + 1, dtype=float)
    return ShortStays(
        prior=short.prior,
        failures=failures,
        chance=np.append(short.chance, chance),
        shortfall=np.append(short.shortfall, weighted_shortfall / chance.clip(1e-300)),
        surviving=buffers[row, size + 1 :].copy(),
        log_orders=surviving,
        nodes=nodes,
        long_at_nodes=_weighed(surviving, size, long_failures, nodes)[1],
        rank_edges=edges,
        long_at_best=_weighed(surviving, size, long_failures, best)[1],
    )
