"""The renewal formula, which turns the law of one stay into the totals of a policy without recall.

A stay T, which may be infinite, has S(z) = Σ P(T > t) zᵗ given θ. A stay law's *transforms* are three means
over the prior, in the order of the totals: G = E[(c − θ)·S], E[S on poor arms] and S̄ = E[S].

If every arm follows that law, regret has the generating function G / ((1 − z)² S̄), poor pulls likewise, and
the count of arms has 1 / ((1 − z)² S̄). That is a geometric series: the first arm adds G / (1 − z) to regret
and 1 / (1 − z) to the count, and it multiplies what later arms add by φ = 1 − (1 − z) S̄.

An error in the transforms does little harm if they remain those of some stay law, the same across a band. But
the inversion multiplies noise from point to point by up to 1e6.
"""

import numpy as np

from pipeline.exact.fourier_series import Complexes
from pipeline.exact.inversion import ARMS


def one_minus_exp(s: Complexes) -> Complexes:
    """Return 1 − exp(−s) with all its digits. Two real functions are far faster than the complex one."""
    shrunk, tangent = -np.expm1(-s.real), np.tan(s.imag / 2)
    result = np.empty_like(s)
    result.imag = 2 * (1 - shrunk) * tangent / (1 + tangent * tangent)
    result.real = shrunk + result.imag * tangent
    return result


def renewal(transforms: Complexes, one_minus_z: Complexes) -> Complexes:
    """Return the totals' generating functions from a stay law's transforms, both shaped (…, total, point)."""
    arms = 1 / (one_minus_z**2 * transforms[..., ARMS, :])
    functions = transforms * arms[..., None, :]
    functions[..., ARMS, :] = arms
    return functions
