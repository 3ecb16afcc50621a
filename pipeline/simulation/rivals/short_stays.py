"""Tabulates the short stays of a threshold policy, so that they can be pooled.

An arm that is left with s successes is left at one particular failure, F(s). So s names its outcome, and
any number of arms that are left before L successes make one multinomial draw. Level i has L = 2^i.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.policies.thresholds import Threshold
from pipeline.priors.base import Floats, Prior
from pipeline.priors.quadrature import Quadrature, quadrature
from pipeline.simulation.rivals.thresholds import pooled_failures
from pipeline.simulation.sure import SURE

_NODES_AT_ONCE = 256
_GUIDE_SIZE = 1024
_MOST_LONG = 0.1
_LOG_ZERO = -1e250

LEVEL = np.dtype(
    [
        ("size", "i8"),  # L
        ("mean", "f8"),  # of a short stay's pulls
        ("variance", "f8"),
        ("span", "f8"),  # the most pulls in a short stay, or before a long one's L-th success
        ("first_type", "i8"),  # where L is 0, the level pools these types and the later ones
        ("long", "f8"),  # the chance that an arm is not pooled
        ("gap_rate", "f8"),  # −log(1 − long)
        ("least_room", "f8"),  # the fewest pulls on which pooling pays
        ("single_room", "f8"),  # and on which drawing its stays one by one does
    ]
)
TYPE = np.dtype([(name, "f8") for name in ("weight", "weight_from_here", "odds", "shortfall")])


class ShortStays(NamedTuple):
    levels: np.ndarray
    failures: Floats  # F(s)
    chance: Floats  # of being left with s successes
    shortfall: Floats  # the mean, given that
    chance_so_far: Floats
    guide: NDArray[np.int64]  # entry i is the first s whose chance so far exceeds i/len(guide)
    chance_of_last: Floats  # (level, i): of the level's last i + 1 outcomes
    log_ways: Floats  # (level, f): of reaching the L-th success after f failures
    rank_edges: Floats
    envelope: Floats  # (level, strip): P(long | θ) at the strip's best θ
    envelope_so_far: Floats  # its running sum, times the strips' weights
    types: np.ndarray


def _log_ways(failures: Floats) -> tuple[Floats, Floats]:
    """Count the orders of pulls that end a stay with s successes, and those that reach each level."""
    ending, reaching = (
        np.zeros(len(failures)),
        np.full((len(failures).bit_length(), int(failures[-1])), -np.inf),
    )
    row = np.append(0.0, np.full(int(failures[-1]) - 1, -np.inf))
    for s, last in enumerate(failures.astype(int)):
        row[:last] = np.logaddexp.accumulate(row[:last])
        ending[s] = row[last - 1]
        if s & (s + 1) == 0:
            reaching[s.bit_length()] = row
    return ending, reaching


def _logs(theta: Floats, failure: Floats) -> tuple[Floats, Floats]:
    with np.errstate(divide="ignore"):
        return np.log(theta).clip(_LOG_ZERO), np.log(failure).clip(_LOG_ZERO)


def _logs_at_best(prior: Prior, rule: Quadrature) -> tuple[Floats, Floats]:
    """Return log θ and log(1 − θ) at the best end of each strip. The first strip's is c."""
    ranks = rule.rank_edges[1:-1]
    if prior.atoms is not None:
        theta, shortfall = rule.theta[1:, 0], rule.shortfall[1:, 0]
    else:
        theta, shortfall = prior.quantile(ranks, (1 - ranks).clip(1e-16))
    return _logs(np.append(prior.c, theta), 1 - prior.c + np.append(0, shortfall))


def _chances(ways: Floats, successes: Floats, failures: Floats, logs: tuple[Floats, Floats]) -> Floats:
    """Return P(outcome | θ), shaped (outcome, θ)."""
    return np.exp(ways[:, None] + successes[:, None] * logs[0] + failures[:, None] * logs[1])


def _long_chances(reaching: Floats, logs: tuple[Floats, Floats]) -> Floats:
    """Return P(long | θ), shaped (level, θ)."""
    failures = np.arange(reaching.shape[1], dtype=float)
    parts = (
        _chances(ways, np.array([2.0**i]), failures, logs).sum(axis=0) for i, ways in enumerate(reaching)
    )
    return np.array(list(parts))


def _spread(c: float, size: int, most_failures: float) -> Callable[[Floats], Floats]:
    """Return a scale on which θ^s·(1 − θ)^f is smooth for every tabulated outcome."""

    def spread(rate: Floats) -> Floats:
        failure = np.exp(-rate)
        odds = np.log(failure + 1 / size) - np.log(1 - failure + 1 / (most_failures + 1))
        return math.sqrt(most_failures) * odds + np.log((failure - (1 - c)).clip(0) + c / size)

    return spread


def pooling_level(pulls: Floats, variances: Floats, chance: Floats, span: float, long: float) -> np.void:
    """Return the level whose short stays are this mixture."""
    level = np.zeros(1, LEVEL)[0]
    level["span"], level["long"], level["least_room"], level["single_room"] = span, long, math.inf, math.inf
    if long < _MOST_LONG:
        mean = np.average(pulls, weights=chance)
        variance = np.average((pulls - mean) ** 2 + variances, weights=chance)
        level["mean"], level["variance"], level["gap_rate"] = mean, variance, -math.log1p(-long)
        # From here on, short stays can surely fill a third of the room.
        level["least_room"] = 1.5 * SURE * (span + variance / mean) + 30 * mean
    return level


def short_stays(prior: Prior, policy: Threshold) -> ShortStays:
    """Policies with the same F share a table."""
    return _tabulate(prior, pooled_failures(policy).tobytes())


@lru_cache(maxsize=16)
def _tabulate(prior: Prior, packed_failures: bytes) -> ShortStays:
    failures = np.frombuffer(packed_failures).copy()
    successes = np.arange(len(failures), dtype=float)
    rule = quadrature(prior, _spread(prior.c, len(failures), failures[-1]))
    ending, reaching = _log_ways(failures)
    chance, weighted, long = np.zeros(len(failures)), np.zeros(len(failures)), np.zeros(len(reaching))
    for start in range(0, rule.weight.size, _NODES_AT_ONCE):
        theta, shortfall, weight = (
            column.ravel()[start : start + _NODES_AT_ONCE]
            for column in (rule.theta, rule.shortfall, rule.weight)
        )
        logs = _logs(theta, 1 - prior.c + shortfall)
        joint = _chances(ending, successes, failures, logs) * weight
        chance, weighted = chance + joint.sum(axis=1), weighted + (joint * shortfall).sum(axis=1)
        long += (_long_chances(reaching, logs) * weight).sum(axis=1)

    sizes, pulls = 2 ** np.arange(len(reaching)), successes + failures
    parts = zip(sizes, long, strict=True)
    levels = np.array([pooling_level(pulls[:n], np.zeros(n), chance[:n], pulls[n - 1], p) for n, p in parts])
    levels["size"], levels["single_room"] = sizes, np.where(long < _MOST_LONG, levels["span"], math.inf)
    of_last = np.array([np.pad(np.cumsum(chance[:n][::-1]), (0, len(chance) - int(n))) for n in sizes])
    # More successes never end a stay, so P(long | θ) rises with θ.
    envelope = _long_chances(reaching, _logs_at_best(prior, rule))
    so_far = np.cumsum(envelope * np.diff(rule.rank_edges), axis=1)
    shortfall = weighted / chance.clip(1e-300)
    return ShortStays(
        levels,
        failures,
        chance,
        shortfall,
        np.cumsum(chance),
        np.searchsorted(np.cumsum(chance), np.arange(_GUIDE_SIZE) / _GUIDE_SIZE, side="right"),
        of_last,
        reaching,
        rule.rank_edges,
        envelope,
        so_far,
        np.empty(0, TYPE),
    )
