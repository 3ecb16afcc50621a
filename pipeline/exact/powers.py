"""Powers of z = exp(−s), where z is so near 1 that a plain subtraction would lose its digits."""

from typing import TypeVar

import numpy as np

from pipeline.exact.fourier_series import Complexes
from pipeline.kernels.jit import helper

OneOrMany = TypeVar("OneOrMany", complex, Complexes)


def one_minus_exp(s: OneOrMany) -> OneOrMany:
    """Return 1 − exp(−s). Two real functions are far faster than the complex one."""
    shrunk, tangent = -np.expm1(-s.real), np.tan(s.imag / 2)
    imaginary = 2 * (1 - shrunk) * tangent / (1 + tangent * tangent)
    return shrunk + imaginary * tangent + 1j * imaginary


one_minus_exp_in_kernels = helper(one_minus_exp)


def log_one_minus(x: Complexes) -> Complexes:
    """Return log(1 − x), with all its digits where x is near 0 and where it is near 1."""
    real, imag = 1 - x.real, -x.imag
    square, result = real * real + imag * imag, np.empty_like(x)
    near_one = np.log1p(np.maximum(x.real * (x.real - 2) + imag * imag, -0.5))
    result.real = np.where(square > 0.5, near_one, np.log(square + 1e-300)) / 2
    result.imag = np.arctan2(imag, real)
    return result
