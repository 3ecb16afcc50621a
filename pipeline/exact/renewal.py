"""The renewal formula, which turns the law of one stay into the totals of a policy without recall.

A stay T, which may be infinite, has S(z) = Σ P(T > t) zᵗ given θ. A stay law's *transforms* are three means
over the prior, in the order of the totals: G = E[(c − θ)·S], E[S on poor arms] and S̄ = E[S].

If every arm follows that law, regret has the generating function G / ((1 − z)² S̄), poor pulls likewise, and
the count of arms has 1 / ((1 − z)² S̄). If only m arms do, they add 1 − φᵐ of that, with φ = 1 − (1 − z) S̄,
and what later arms add is multiplied by φᵐ.
"""

from collections.abc import Callable

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.fourier_series import Complexes, exponents
from pipeline.exact.inversion import ARMS, TOLERANCE, GeneratingFunctions, Totals, invert
from pipeline.priors.base import Floats


def one_minus_exp(s: Complexes) -> Complexes:
    """Return 1 − exp(−s) with all its digits. Real functions are several times faster than complex ones."""
    shrunk, half = -np.expm1(-s.real), s.imag / 2
    sine = np.sin(half)
    twice_sine = 2 * (1 - shrunk) * sine
    result = np.empty_like(s)
    result.real, result.imag = shrunk + twice_sine * sine, twice_sine * np.cos(half)
    return result


def renewal(transforms: Complexes, one_minus_z: Complexes) -> Complexes:
    """Return the totals' generating functions from a stay law's transforms, both shaped (…, total, point)."""
    arms = 1 / (one_minus_z**2 * transforms[..., ARMS, :])
    functions = transforms * arms[..., None, :]
    functions[..., ARMS, :] = arms
    return functions


class _Renewal(GeneratingFunctions):
    def __init__(
        self,
        transforms: Callable[[Complexes], Complexes],
        most_terms: int,
        ringing: Callable[[Counts], Floats] | None,
    ) -> None:
        self.transforms, self.most_terms, self.frequencies = transforms, most_terms, ringing

    def values(self, bands: Counts, indices: Counts) -> Complexes:
        s = exponents(bands, indices)
        return renewal(self.transforms(s.ravel()).reshape(3, *s.shape).swapaxes(0, 1), one_minus_exp(s))

    def ringing(self, bands: Counts) -> Floats:
        return super().ringing(bands) + (self.frequencies(bands) if self.frequencies else 0.0)


def renewal_totals(
    transforms: Callable[[Complexes], Complexes],
    n: Counts,
    tolerance: float = TOLERANCE,
    most_terms: int = GeneratingFunctions.most_terms,
    ringing: Callable[[Counts], Floats] | None = None,
) -> Totals:
    """Return the expected regret, poor pulls and arms at rising counts, if every stay has one law.

    `transforms(s)` gives the law's transforms at z = exp(−s), shaped (total, point). The errors are those of
    the inversion alone. An error in the transforms does little harm if they remain those of some stay law,
    the same for all the points with one real part. Noise from point to point is multiplied by up to 1e6.

    If stays are nearly periodic, `ringing(bands)` gives the highest frequency, in radians a pull, at which
    the totals may oscillate between each band's half and its end.

    Here an arm's shortfall is 1/4, and it is left with chance 1/2 at each pull:

    >>> def transforms(s):
    ...     return np.outer([0.25, 0, 1], 1 / (1 - np.exp(-s) / 2))
    >>> renewal_totals(transforms, np.array([1001])).values.round(5).ravel().tolist()
    [250.25, 0.0, 501.0]
    """
    return invert(_Renewal(transforms, most_terms, ringing), n, tolerance=tolerance)
