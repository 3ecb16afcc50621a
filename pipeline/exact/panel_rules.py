"""Rules for a panel of consecutive arms, across which each arm's terms are a polynomial in its number."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from scipy import special

from pipeline.priors.base import Floats

SAMPLES = 16
# The rule of the narrowest panel that has more arms than samples.
NARROWEST = SAMPLES.bit_length()
_RULES = 32


class PanelRules(NamedTuple):
    """Rule r is for 2^r arms. A place in a panel runs from −1 to 1, half an arm outside its end arms."""

    sampled_at: Floats  # (sample,): places
    to_series: Floats  # (degree, sample): from samples to a Legendre series
    to_running: Floats  # (rule, degree, sample): to the series of the sum over the arms before a place
    offset: Floats  # (rule, node): a Gauss rule for the sum over the arms, which are counted from 0
    weight: Floats


@cache
def panel_rules() -> PanelRules:
    sampled_at = legendre.leggauss(SAMPLES)[0]
    to_series = np.vstack([np.linalg.inv(legendre.legvander(sampled_at, SAMPLES - 1)), np.zeros(SAMPLES)])
    width = np.ldexp(1.0, np.arange(_RULES))[:, None]
    return PanelRules(sampled_at, to_series, _running_sums(to_series, width), *_gauss_sums(width))


def _running_sums(series: Floats, width: Floats) -> Floats:
    """Apply Euler and Maclaurin's formula, which is exact for a polynomial."""
    slope = np.vstack([legendre.legder(np.eye(SAMPLES + 1)), np.zeros(SAMPLES + 1)])
    derivatives, order = [legendre.legint(series[:-1]), series], np.arange(SAMPLES + 1)
    while len(derivatives) < len(order):
        derivatives.append(slope @ derivatives[-1])
    factors = special.bernoulli(SAMPLES) / special.factorial(order) * (2 / width) ** (order - 1)
    sums = np.einsum("rk,kds->rds", factors, derivatives)
    sums[:, 0] -= np.einsum("rd,rds->rs", legendre.legvander(1 / width[:, 0] - 1, SAMPLES), sums)
    return sums


def _gauss_sums(width: Floats) -> tuple[Floats, Floats]:
    """Return offsets and weights. A panel with no more arms than nodes has a node on each arm."""
    degree, wide = np.arange(1, SAMPLES), width[NARROWEST:]
    beside = degree * np.sqrt((1 - (degree / wide) ** 2) / (4 * degree**2 - 1))
    places, vectors = np.linalg.eigh([np.diag(row, -1) for row in beside])
    ones = np.ones((NARROWEST, SAMPLES))
    offsets = np.vstack([ones * np.arange(SAMPLES), (wide * (places + 1) - 1) / 2])
    return offsets, np.vstack([ones, wide * vectors[:, 0] ** 2])
