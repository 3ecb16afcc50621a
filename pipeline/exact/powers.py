"""1 − zᵀ inside kernels, where z = exp(−s) is so near 1 that the subtraction would lose its digits."""

import math

from pipeline.kernels.jit import helper


@helper
def one_minus_power(real: float, imag: float) -> complex:
    """Return 1 − exp(−sT), given the parts of sT. `renewal.one_minus_exp` does the same for arrays."""
    shrunk, sine = -math.expm1(-real), math.sin(imag / 2)
    twice_sine = 2 * (1 - shrunk) * sine
    return complex(shrunk + twice_sine * sine, twice_sine * math.cos(imag / 2))
