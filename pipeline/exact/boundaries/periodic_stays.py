"""The ripple that long stays of nearly one length leave in the regret, which a short series would miss.

It comes from the pole of the regret's generating function where E[exp(−sT)] = 1, near s = 2πi/T.
"""

import math
from typing import NamedTuple

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.boundaries.groups import Departures
from pipeline.exact.inversion import ARMS, REGRET
from pipeline.priors.base import Floats

_NEWTON_STEPS = 8
# A ripple that falls faster than this in each period is gone before a series could miss it.
_FASTEST_DECAY = 1.0
# A sawtooth is π/2 times as high as its first harmonic.
_HARMONICS = 2.0


class Ripple(NamedTuple):
    frequency: float = 0.0  # radians a pull
    decay: float = 0.0  # a pull
    height: float = 0.0  # in pulls' worth of regret

    def share(self, n: Counts | Floats) -> Floats:
        """Return the ripple's share of the regret."""
        return self.height * np.exp(-self.decay * n) / n


def ripple_of(law: Departures) -> Ripple:
    """Return the ripple at the length of the stay that holds the median pull."""
    pulls, amounts = (column[np.isfinite(law.pulls[:, ARMS])] for column in law)
    regret = amounts[:, REGRET] @ pulls[:, REGRET]
    if not regret:
        return Ripple()
    order = np.argsort(pulls[:, ARMS])
    spent = np.cumsum((pulls * amounts)[order, ARMS])
    period = pulls[order[np.searchsorted(spent, spent[-1] / 2)], ARMS]
    # A far longer stay only breaks the rhythm.
    short = pulls[:, ARMS] < 16 * period
    pulls, amounts, s = pulls[short], amounts[short], 2j * math.pi / period
    for _ in range(_NEWTON_STEPS):
        turned = amounts[:, ARMS] * np.exp(-s * pulls[:, ARMS])
        slope = turned @ pulls[:, ARMS]
        s -= (1 - turned.sum()) / slope
        if not (abs(s.real) * period < _FASTEST_DECAY and s.imag * period > 1):
            return Ripple()
    residue = amounts[:, REGRET] @ (1 - np.exp(-s * pulls[:, REGRET])) / (s**2 * slope)
    return Ripple(s.imag, max(-s.real, 0.0), 2 * _HARMONICS * abs(residue) * spent[-1] / regret)
