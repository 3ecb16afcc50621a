"""The transforms of a law of N with many values, at all the high frequencies of a long series at once.

Where 1 − z is far above every arm's θ·vᴺ, S = Σ (1 − (vz)ᴺ)·(−θ·vᴺ·z^(N+1))ᵖ / (1 − z)^(p+1) converges fast.
Each numerator's mean over θ and N is a polynomial in z, which one FFT evaluates around the circle.
"""

import numpy as np
from scipy import fft

from pipeline.exact.arguments import Counts
from pipeline.exact.fourier_series import DAMPING, Complexes, exponents
from pipeline.exact.powers import one_minus_exp
from pipeline.exact.runs.stay_kernel import LONGEST_RUN
from pipeline.policies.run_lengths import RunLengths
from pipeline.priors.base import Floats
from pipeline.stays.nodes import Nodes

_POWERS = 12
# The relative size of the powers that are left out. The inversion magnifies it, as it ends abruptly.
_LEFT_OUT = 1e-14
_RUNS_AT_ONCE = 128


class HighFrequencies:
    def __init__(self, nodes: Nodes, law: RunLengths) -> None:
        self.nodes, self.law = nodes, law
        # P(N)·E[amount·(θvᴺ)ᵖ], shaped (run, p, total), and the same with one more factor vᴺ.
        self.moments = np.empty((2, 0, _POWERS + 1, 3))

    def runs_within(self, band: int) -> Counts:
        """Return the runs that are not as good as endless in this band."""
        return np.arange(self.law.first, min(self.law.last + 1, int(LONGEST_RUN / DAMPING * band) + 1))

    def lowest(self, band: int) -> float:
        """Return the least |1 − z| at which the terms that are left out do not matter."""
        left_out = self._moments(len(self.runs_within(band)))[0, :, -1].sum(axis=0)
        return float(np.max(left_out / (_LEFT_OUT * self.nodes.from_here[0] + 1e-300)) ** (1 / _POWERS))

    def transforms(self, band: int, indices: Counts) -> Complexes:
        """Return the transforms, shaped (total, point)."""
        runs, indices = self.runs_within(band), np.minimum(indices, band)
        moments, sums = self._moments(len(runs)).reshape(-1, _POWERS + 1, 3), np.zeros((3, 1), complex)
        inverse = 1 / one_minus_exp(exponents(np.array([band]), indices))
        for power in reversed(range(_POWERS)):
            degrees = np.append(power * (runs + 1), power * (runs + 1) + runs)
            factors = np.exp(-DAMPING / band * degrees) * np.repeat([1, -1], len(runs))
            polynomials = np.array(
                [np.bincount(degrees % (2 * band), factors * row, 2 * band) for row in moments[:, power].T]
            )
            if not power:
                polynomials[:, 0] += self.law.pmf[len(runs) :].sum() * self.nodes.from_here[0]
            sums = (fft.rfft(polynomials)[:, indices] - sums) * inverse
        return sums

    def _moments(self, count: int) -> Floats:
        more = map(self._some_moments, range(self.moments.shape[1], count, _RUNS_AT_ONCE))
        self.moments = np.concatenate([self.moments, *more], axis=1)
        return self.moments[:, :count]

    def _some_moments(self, start: int) -> Floats:
        chances, nodes = self.law.pmf[start : start + _RUNS_AT_ONCE], self.nodes
        fails = np.exp(-np.outer(self.law.first + start + np.arange(len(chances)), nodes.rate))
        moments, amounts = np.empty((2, len(chances), _POWERS + 1, 3)), nodes.amounts
        powers = np.broadcast_to(chances[:, None], fails.shape).copy()
        for power in range(_POWERS + 1):
            moments[0, :, power] = powers @ amounts
            powers *= fails
            moments[1, :, power] = powers @ amounts
            amounts = amounts * nodes.theta[:, None]
        return moments
