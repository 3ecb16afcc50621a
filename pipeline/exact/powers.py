"""Powers of z = exp(−s), where z is so near 1 that a plain subtraction would lose its digits."""

import math
from typing import TypeVar

import numpy as np

from pipeline.exact.fourier_series import BATCH, DAMPING, Complexes
from pipeline.kernels.jit import helper, inline
from pipeline.priors.base import Floats

OneOrMany = TypeVar("OneOrMany", complex, Complexes)


def one_minus_exp(s: OneOrMany) -> OneOrMany:
    """Return 1 − exp(−s). Two real functions are far faster than the complex one."""
    shrunk, tangent = -np.expm1(-s.real), np.tan(s.imag / 2)
    imaginary = 2 * (1 - shrunk) * tangent / (1 + tangent * tangent)
    return shrunk + imaginary * tangent + 1j * imaginary


_one_minus_exp = helper(one_minus_exp)


def log_one_minus(x: Complexes) -> Complexes:
    """Return log(1 − x), with all its digits where x is near 0 and where it is near 1."""
    real, imag = 1 - x.real, -x.imag
    square, result = real * real + imag * imag, np.empty_like(x)
    near_one = np.log1p(np.maximum(x.real * (x.real - 2) + imag * imag, -0.5))
    result.real = np.where(square > 0.5, near_one, np.log(square + 1e-300)) / 2
    result.imag = np.arctan2(imag, real)
    return result


@inline
def read_point(rows: Floats, point: int) -> complex:
    """Real and imaginary parts have a row each, so that loops over points are vectorised."""
    return complex(rows[0, point], rows[1, point])


@inline
def write_point(rows: Floats, point: int, value: complex) -> None:
    rows[0, point], rows[1, point] = value.real, value.imag


@inline
def write_one_minus_powers(rows: Floats, share_of_band: float, first_index: int) -> None:
    """Write 1 − zᴺ at a batch of points, for N = this share of the band. Equal steps spare most sines."""
    turn = math.pi * share_of_band
    write_point(rows, 0, _one_minus_exp(complex(DAMPING * share_of_band, turn * first_index)))
    known, step = 1, _one_minus_exp(1j * turn)
    while known < BATCH:
        for j in range(min(known, BATCH - known)):
            write_point(rows, known + j, read_point(rows, j) * (1 - step) + step)
        known, step = 2 * known, step * (2 - step)
