"""Draws θ inside a kernel, for any prior.

A continuous prior's quantile function is tabulated as polynomial pieces. Each tail of the rank is cut into
octaves, and each octave into as many equal pieces as it needs, so a float's own bits name its piece.
θ and the shortfall are each good to about 1e-8 of their own size.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, polynomial
from numpy.typing import NDArray

from pipeline.kernels.jit import inline
from pipeline.priors.base import Floats, Prior
from pipeline.simulation.draws.stream import Stream, uniform

_TERMS = 6
_NODES = (chebyshev.chebpts1(_TERMS) + 1) / 2
_TO_POWERS = np.linalg.inv(polynomial.polyvander(_NODES, _TERMS - 1))
_TOLERANCE = 1e-8
_MOST_SPLITS = 14
# Octave i of a tail spans 2^−(i+2) to 2^−(i+1). The best arms' octaves come first.
_BEST_OCTAVES, _WORST_OCTAVES = 100, 52
_RAREST = 2.0 ** -(_BEST_OCTAVES + 1)
_ALMOST_HALF = np.nextafter(0.5, 0)


class ArmTable(NamedTuple):
    c: float
    pieces: Floats  # (piece, power, θ or shortfall); empty for a finite prior
    octaves: NDArray[np.int64]  # (octave, first piece or number of splits)
    atoms: Floats  # (atom, rank at its end or θ)


def _fit(prior: Prior, octaves: NDArray[np.int64], splits: int) -> tuple[Floats, NDArray[np.bool_]]:
    """Return the coefficients of these octaves' 2^splits pieces, and which octaves they fit well."""
    is_best = (octaves < _BEST_OCTAVES)[:, None, None]
    start = 2.0 ** -(octaves % _BEST_OCTAVES + 2)[:, None, None]
    # The fit is checked at a piece's two ends, where Chebyshev interpolation is at its worst.
    tail = start * (1 + (np.arange(2**splits)[:, None] + np.append(_NODES, [0, 1])) / 2**splits)
    arms = prior.checked_quantile(np.where(is_best, tail, 1 - tail), np.where(is_best, 1 - tail, tail))
    values, ends = np.split(np.stack(arms, axis=-1), [_TERMS], axis=2)
    # Fitting the differences from the mean keeps a nearly constant piece free of rounding.
    mean = values.mean(axis=2, keepdims=True)
    coefficients = np.einsum("kn,opnv->opkv", _TO_POWERS, values - mean)
    coefficients[:, :, :1] += mean
    error = np.abs(np.stack([coefficients[:, :, 0], coefficients.sum(axis=2)], axis=2) - ends)
    allowed = _TOLERANCE * ends + [max(1e-16 * prior.c, prior.resolution), prior.resolution]
    fits = (error <= allowed).all(axis=(2, 3))
    if splits == _MOST_SPLITS:
        # Such a piece holds a jump, as across a hole in the law, where a polynomial would overshoot.
        coefficients[~fits] = 0
        coefficients[~fits, 0] = values[~fits, _TERMS // 2]
    return coefficients, fits.all(axis=1) | (splits == _MOST_SPLITS)


@lru_cache(maxsize=32)
def arm_table(prior: Prior) -> ArmTable:
    octaves = np.zeros((_BEST_OCTAVES + _WORST_OCTAVES, 2), np.int64)
    if prior.atoms is not None:
        atoms = np.column_stack([np.cumsum(prior.atoms.weight), prior.atoms.theta])
        return ArmTable(prior.c, np.empty((0, _TERMS, 2)), octaves, atoms)
    pieces, unfitted = np.empty((0, _TERMS, 2)), np.arange(len(octaves))
    for splits in range(_MOST_SPLITS + 1):
        coefficients, good = _fit(prior, unfitted, splits)
        octaves[unfitted[good], 0] = len(pieces) + 2**splits * np.arange(good.sum())
        octaves[unfitted[good], 1] = splits
        pieces = np.concatenate([pieces, coefficients[good].reshape(-1, _TERMS, 2)])
        unfitted = unfitted[~good]
        if not len(unfitted):
            break
    return ArmTable(prior.c, np.ascontiguousarray(pieces), octaves, np.empty((0, 2)))


@inline
def count_at_most(rising: Floats, value: float) -> int:
    """Return the index of the first entry above `value`, or of the last entry. It does not branch on them."""
    low, size = 0, len(rising)
    while size > 1:
        half = size // 2
        low += half * (rising[low + half - 1] <= value)
        size -= half
    return low


@inline
def _polynomial(pieces: Floats, piece: int, column: int, x: float) -> float:
    value = pieces[piece, _TERMS - 1, column]
    for power in range(_TERMS - 2, -1, -1):
        value = value * x + pieces[piece, power, column]
    return value


@inline
def arm_at(table: ArmTable, rank: float) -> tuple[float, float]:
    """Return θ and the shortfall of the arm of this rank."""
    if len(table.atoms):
        theta = table.atoms[count_at_most(table.atoms[:, 0], rank), 1]
        return theta, table.c - theta
    tail = min(max(min(rank, max(1 - rank, 2.0**-53)), _RAREST), _ALMOST_HALF)
    bits = np.float64(tail).view(np.int64)
    octave = 1021 - (bits >> 52) + _BEST_OCTAVES * (rank > 0.5)
    position = bits & (2**52 - 1)
    splits = table.octaves[octave, 1]
    piece = table.octaves[octave, 0] + (position >> (52 - splits))
    x = ((position << splits) & (2**52 - 1)) * 2.0**-52
    theta, shortfall = _polynomial(table.pieces, piece, 0, x), _polynomial(table.pieces, piece, 1, x)
    # The smaller of the two decides the other, so that they sum to c.
    smaller = max(min(theta, shortfall), 0.0)
    return (smaller, table.c - smaller) if theta < shortfall else (table.c - smaller, smaller)


@inline
def draw_arm(table: ArmTable, rng: Stream) -> tuple[float, float]:
    """Return θ and the shortfall of a fresh arm. Its chance of failure is (1 − c) + shortfall."""
    return arm_at(table, uniform(rng))
