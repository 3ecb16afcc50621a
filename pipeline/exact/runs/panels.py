"""Rules for a panel: many consecutive blocks of a schedule, across which the terms are smooth in N.

Samples at 16 runs give the terms as polynomials in N. Those are projected on polynomials in the arm's number,
which leaves an error of the second order however irregular the schedule is, and summed with a Gauss rule.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, legendre

from pipeline.exact.fourier_series import Complexes
from pipeline.exact.powers import one_minus_exp
from pipeline.exact.runs.blocks_kernel import add_chebyshev_moments
from pipeline.priors.base import Floats

_SAMPLES = 16
# The orders of the Gauss rules, each with the radians that the product of the factors may turn across it.
TURNS = {1: 0.0, 16: 14.0, 32: 40.0, 64: 95.0}


class _Rule(NamedTuple):
    """A Gauss rule on a panel of width 1, and matrices that act on values at its places."""

    places: Floats
    weights: Floats
    to_last_terms: Floats  # to the last two coefficients of their Legendre series
    last_polynomials: Floats  # from those coefficients back to values
    to_running: Floats  # to their integral up to each place
    to_chebyshev: Floats
    from_moments: Floats  # from a function's integrals against the slopes of Chebyshev's polynomials


@cache
def _rule(order: int) -> _Rule:
    places, weights = legendre.leggauss(order)
    polynomials: Floats = legendre.legvander(places, order).astype(float)
    to_series = np.linalg.inv(polynomials[:, :-1]).astype(float)
    integral = legendre.legint(np.eye(order), lbnd=-1)
    x = chebyshev.chebpts1(order + 1)
    as_chebyshev = np.linalg.solve(chebyshev.chebvander(x, order), legendre.legvander(x, order))
    return _Rule(
        (places + 1) / 2,
        weights / 2,
        to_series[-2:],
        polynomials[:, -3:-1],
        polynomials @ integral @ to_series / 2,
        np.linalg.inv(chebyshev.chebvander(places, order - 1)).astype(float),
        polynomials[:, :-1] * (np.arange(order) + 0.5) @ (as_chebyshev @ integral).T,
    )


def _apply(matrix: Floats, values: Complexes) -> Complexes:
    """Apply a real matrix along the first axis."""
    flat = values.reshape(len(values), values[0].size).view(float)
    return (matrix @ flat).view(complex).reshape(*matrix.shape[:-1], *values.shape[1:])


def sampled_runs(runs: Floats) -> Floats:
    return runs[0] + (runs[-1] - runs[0]) * _rule(_SAMPLES).places


def roughness(samples: Complexes) -> Floats:
    """Return about the error of the polynomials in N, from samples at each run."""
    return np.abs(_apply(_rule(_SAMPLES).to_last_terms, samples)).sum(axis=0) / _SAMPLES


def interpolation(runs: Floats) -> Floats:
    """Return the matrix from the samples to their polynomial at each of the panel's runs."""
    angles = np.arccos(np.minimum((runs - runs[0]) * (2 / (runs[-1] - runs[0])) - 1, 1))
    return np.cos(np.outer(angles, np.arange(_SAMPLES))) @ _rule(_SAMPLES).to_chebyshev


def projection(runs: Floats, edges: Floats, order: int) -> Floats:
    """Return the matrix from the samples to their projection, at the places of the rule of this order."""
    places = [(rising - rising[0]) * (2 / (rising[-1] - rising[0])) - 1 for rising in (edges, runs)]
    moments = np.zeros((order + 1, _SAMPLES))
    add_chebyshev_moments(places[0], places[1], moments)
    return _rule(order).from_moments @ moments @ _rule(_SAMPLES).to_chebyshev


def integrate(samples: Complexes, projected: Floats) -> tuple[Complexes, Complexes, Complexes]:
    """Return the mean of the first term, L, and that of each other term times exp(∫L).

    The last result is what the two highest degrees of the projection add to those, which shows their error.
    """
    rule, logs = _rule(len(projected)), samples[:, 0]
    mean = _apply(rule.weights @ projected, logs)
    if samples.shape[1] == 1:
        return mean, samples[0, 1:], samples[0, 1:]
    reached = (1 - one_minus_exp(_apply(-rule.to_running @ projected, logs)))[:, None]
    terms, last = _apply(projected, samples[:, 1:]) * reached, _apply(rule.to_last_terms @ projected, samples)
    by_terms = last[:, 1:] * _apply(rule.weights * rule.last_polynomials.T, reached)
    by_logs = last[:, :1] * _apply(rule.weights * (rule.to_running @ rule.last_polynomials).T, terms)
    return mean, _apply(rule.weights, terms), (by_terms + by_logs).sum(axis=0)
