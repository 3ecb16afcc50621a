"""The law of one arm's stay, mixed over the prior: all that the totals need to know about a rule.

A stay T, which may be infinite, has S(z) = Σ P(T > t) zᵗ given θ. The law's *transforms* are three means over
the prior, in the order of the totals: G = E[(c − θ)·S], E[S on poor arms] and S̄ = E[S].

An error in the transforms does little harm if they remain those of some stay law, the same across a band. But
the inversion multiplies noise from point to point by up to 1e6.
"""

from abc import ABC, abstractmethod

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.fourier_series import Complexes
from pipeline.priors.base import Floats
from pipeline.stays.nodes import TOTALS


class StayLaw(ABC):
    @abstractmethod
    def transforms(self, bands: Counts, indices: Counts) -> Complexes:
        """Return the transforms at `exponents(bands, indices)`, shaped (band, total, point)."""

    def ringing(self, bands: Counts) -> Floats:
        """Return the highest frequency at which such stays make a total oscillate, shaped (total, band)."""
        return np.zeros((len(TOTALS), len(bands)))
