"""A prior as a few nodes that crowd on both sides of λ, for `finite_horizon`.

λ moves at every pass, and quantiles are slow. So a continuous prior is tabulated once, and nodes come from
polynomials through the table.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy.special import expit, logit

from pipeline.gittins.finite_horizon.kernels import Side
from pipeline.priors.base import NEGLIGIBLE, Floats, Prior
from pipeline.priors.gauss import gauss_rules
from pipeline.priors.quadrature import quadrature

_POINTS, _WEIGHTS = legendre.leggauss(8)
_TO_POWERS = np.linalg.inv(np.vander(_POINTS))
# Each bin of nodes reaches so many times as far from λ as the one before, and has a Gauss rule of this order.
_BIN_RATIO = 2.5
_BIN_ORDER = 6
_FEW_ATOMS = 48


class SureReward(NamedTuple):
    """A value of λ, with c − λ and 1 − λ beside it to keep their digits."""

    value: float
    gap: float
    failure: float


class Points(NamedTuple):
    """A law of θ, best arm first."""

    theta: Floats
    shortfall: Floats
    weight: Floats

    def above(self, level: SureReward) -> Floats:
        """Return θ − λ."""
        return self.theta - level.value if level.value < level.gap else level.gap - self.shortfall


class TabulatedPrior(NamedTuple):
    """A prior's points. A continuous one's lie in strips, whose edges are log-odds of the rank."""

    points: Points
    edges: Floats
    # Of θ and of the shortfall across each strip, shaped (power, 2, strip), highest power first.
    coefficients: Floats


def _strip_points(edges: Floats) -> tuple[Floats, Floats]:
    """Return log-odds of the rank and their weights, shaped (strip, point)."""
    radius = np.diff(edges)[:, None] / 2
    odds = edges[:-1, None] + radius * (1 + _POINTS)
    return odds, radius * _WEIGHTS / (2 + 2 * np.cosh(odds))


@lru_cache(maxsize=16)
def tabulated(prior: Prior) -> TabulatedPrior:
    if prior.atoms is not None:
        theta, weight = prior.atoms
        return TabulatedPrior(Points(theta, prior.c - theta, weight), np.empty(0), np.empty(0))
    edges = np.unique(logit(quadrature(prior).rank_edges.clip(NEGLIGIBLE, 1 - 2.0**-53)))
    edges = np.union1d(edges, (edges[1:] + edges[:-1]) / 2)
    odds, weight = _strip_points(edges)
    arms = np.array(prior.checked_quantile(expit(odds), expit(-odds)))
    points = Points(arms[0].ravel(), arms[1].ravel(), weight.ravel())
    return TabulatedPrior(points, edges, np.einsum("pn,asn->pas", _TO_POWERS, arms))


def _split_at(table: TabulatedPrior, level: SureReward, offsets: Floats) -> Points:
    """Return a continuous prior's points, with its strips cut at about these values of θ − λ."""
    known, edges = table.points, table.edges
    cuts = np.interp(-offsets, -known.above(level), _strip_points(edges)[0].ravel())
    finer = np.union1d(edges, cuts)
    odds, weight = _strip_points(finer)
    strip = np.searchsorted(edges, finer[:-1], side="right") - 1
    across = 2 * (odds - edges[strip, None]) / np.diff(edges)[strip, None] - 1
    arms = np.zeros((2, *odds.shape))
    for coefficient in table.coefficients[:, :, strip, None]:
        arms = arms * across + coefficient
    # Across a hole in the support, a polynomial would overshoot the neighbouring points.
    before, after = len(_POINTS) * strip[:, None] - 1, len(_POINTS) * (strip[:, None] + 1)
    better, worse = (np.array(known[:2]).take(at, axis=1, mode="clip") for at in (before, after))
    theta, shortfall = arms.clip(np.minimum(better, worse), np.maximum(better, worse))
    return Points(theta.ravel(), shortfall.ravel(), weight.ravel())


def _bin_edges(level: SureReward, finest: float) -> Floats:
    """Return rising values of θ − λ, graded in arcsin √θ, the scale on which every pull teaches as much."""
    turns = finest * _BIN_RATIO ** np.arange(math.ceil(math.log(math.pi / 2 / finest, _BIN_RATIO)))
    root, other = math.sqrt(level.value), math.sqrt(level.failure)
    down, up = turns[turns < math.atan2(root, other)], turns[turns < math.atan2(other, root)]
    turns = np.concatenate([-down[::-1], [0.0], up])
    return np.sin(turns) * (2 * root * other * np.cos(turns) + (other**2 - root**2) * np.sin(turns))


def _compressed(above: Floats, weight: Floats, edges: Floats) -> tuple[Floats, Floats]:
    """Replace the points in each bin by a Gauss rule."""
    starts = np.flatnonzero(np.diff(np.searchsorted(edges, above), prepend=-1))
    sizes = np.diff(starts, append=len(above))
    high, low = np.maximum.reduceat(above, starts), np.minimum.reduceat(above, starts)
    centre, radius = (high + low) / 2, np.maximum((high - low) / 2, 1e-300)
    scaled = (above - np.repeat(centre, sizes)) / np.repeat(radius, sizes)
    nodes, weights = gauss_rules(scaled, weight, sizes, _BIN_ORDER, 1e-16)
    used = weights > 1e-20 * weights.max(axis=1, keepdims=True)
    return (centre[:, None] + radius[:, None] * nodes)[used], weights[used]


def sides(table: TabulatedPrior, level: SureReward, resolution: float) -> tuple[Side, Side]:
    """Return the poor and the good nodes, weighted by θ. They tell apart arms `resolution` from λ."""
    spread = 2 * math.sqrt(level.value * level.failure)
    edges = _bin_edges(level, resolution / spread)
    points = _split_at(table, level, edges) if len(table.edges) else table.points
    above, weight = points.above(level), points.weight * points.theta
    above, weight = above[weight > 0], weight[weight > 0]
    if len(above) > _FEW_ATOMS:
        above, weight = _compressed(above, weight, edges)
    likelihoods = np.log1p(np.maximum([above / level.value, -above / level.failure], -1 + 1e-16))
    columns = np.array([weight, abs(above), *likelihoods])
    return Side(*columns.compress(above <= 0, axis=1)), Side(*columns.compress(above > 0, axis=1))
