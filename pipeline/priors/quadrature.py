"""A quadrature rule for any prior, with positive weights and graded towards θ = c.

A continuous prior is integrated over the log-odds of the rank, which opens up both tails. That line is cut
into strips, each with a Gauss–Legendre rule, and a strip is halved until the integrand is smooth across it.
At a hole in the support the quantile jumps, and at a step in the density it bends: the strips close in there.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray
from scipy.special import expit

from pipeline.priors.base import NEGLIGIBLE, Arms, Floats, Prior

_ORDER = 8
_NODES, _WEIGHTS = legendre.leggauss(_ORDER)
_TO_LEGENDRE = np.linalg.inv(legendre.legvander(_NODES, _ORDER - 1))
# A jump can hide between a strip's last node and its end, so each end is compared with the nodes' polynomial.
_ENDS = np.array([-1, 1]) * (1 - 1e-9)
_TO_ENDS = legendre.legvander(_ENDS, _ORDER - 1) @ _TO_LEGENDRE
# A Gauss rule's error is about the square of the last Legendre coefficients that it resolves.
_SMOOTH = 1e-5
_MOST_HALVINGS = 40
_FIRST_EDGES = np.concatenate(
    [np.linspace(np.log(NEGLIGIBLE), -6, 26), np.arange(-4, 5), np.arange(6, 40, 3)]
)


class Quadrature(NamedTuple):
    """Nodes, shaped (strip, node) and best arm first. Each atom of a finite prior is a strip of one node."""

    theta: Floats
    shortfall: Floats
    failure_rate: Floats
    weight: Floats
    rank_edges: Floats


def _arms_at(prior: Prior, log_odds: Floats) -> Arms:
    return prior.checked_quantile(expit(log_odds), expit(-log_odds))


@lru_cache(maxsize=256)
def _log_odds_at(prior: Prior, theta: float) -> float:
    """Return the log-odds of the rank at which the prior falls to `theta`, four bits at a time."""
    better, width = _FIRST_EDGES[0], np.ptp(_FIRST_EDGES)
    for _ in range(14):
        width /= 16
        better += width * np.count_nonzero(_arms_at(prior, better + width * np.arange(1, 16)).theta > theta)
    return float(better + width)


def _is_rough(values: Floats, floor: float) -> NDArray[np.bool_]:
    """Say which strips a polynomial fits badly, given the values at their nodes and then at their ends."""
    inside, ends = values[:, :_ORDER], values[:, _ORDER:]
    last_terms = np.abs(np.einsum("cn,sn->sc", _TO_LEGENDRE[-2:], inside)).sum(axis=1)
    missed = np.abs(np.einsum("en,sn->se", _TO_ENDS, inside) - ends).max(axis=1)
    return np.maximum(last_terms, missed) > _SMOOTH * inside.mean(axis=1) + floor


def quadrature(
    prior: Prior, spread: Callable[[Floats], Floats] | None = None, cuts: tuple[float, ...] = ()
) -> Quadrature:
    """Return a rule good to about 1e-10 for integrands that are smooth in θ and in `spread`.

    `spread` maps the failure rate λ = −log(1 − θ) to a finite, monotone scale, on which no strip is much
    wider than 1. No strip straddles a θ in `cuts`, so an integrand may jump there.
    """
    if prior.atoms is not None:
        theta, weight = (column[:, None] for column in prior.atoms)
        arms = Arms(theta, prior.c - theta)
        return Quadrature(*arms, arms.failure_rate(prior.c), weight, np.append(0.0, np.cumsum(weight)))

    edges = np.union1d(_FIRST_EDGES, [_log_odds_at(prior, cut) for cut in cuts])
    centre, radius = (edges[1:] + edges[:-1]) / 2, np.diff(edges) / 2
    kept = []
    for halvings_left in reversed(range(_MOST_HALVINGS)):
        theta, shortfall = _arms_at(prior, centre[:, None] + radius[:, None] * np.append(_NODES, _ENDS))
        rough = _is_rough(theta, 1e-16 * prior.c) | _is_rough(shortfall, prior.resolution)
        arms = Arms(theta[:, :_ORDER], shortfall[:, :_ORDER])
        if spread is not None:
            rough |= np.ptp(spread(arms.failure_rate(prior.c)), axis=1) > 1
        rough &= halvings_left > 0
        kept.append((centre[~rough], radius[~rough], arms.theta[~rough], arms.shortfall[~rough]))
        if not rough.any():
            break
        half = radius[rough] / 2
        centre, radius = np.append(centre[rough] - half, centre[rough] + half), np.tile(half, 2)

    order = np.argsort(np.concatenate([strips[0] for strips in kept]))
    centre, radius, theta, shortfall = (np.concatenate(column)[order] for column in zip(*kept, strict=True))
    log_odds = centre[:, None] + radius[:, None] * _NODES
    weight = radius[:, None] * _WEIGHTS * expit(log_odds) * expit(-log_odds)
    rank_edges = np.concatenate([[0.0], expit(centre + radius)[:-1], [1.0]])
    return Quadrature(theta, shortfall, Arms(theta, shortfall).failure_rate(prior.c), weight, rank_edges)


@lru_cache(maxsize=4096)
def _means(prior: Prior) -> tuple[float, float]:
    rule = quadrature(prior)
    return float(np.sum(rule.weight * rule.theta)), float(np.sum(rule.weight * rule.shortfall))


def mean_theta(prior: Prior) -> float:
    """Return E[θ], the reward of a pull on a new arm. It keeps its digits however small θ is."""
    return _means(prior)[0]


def mean_shortfall(prior: Prior) -> float:
    """Return E[c − θ], the regret of a pull on a new arm. It keeps its digits however close θ is to c."""
    return _means(prior)[1]
