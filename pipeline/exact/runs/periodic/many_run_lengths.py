"""The law of a stay whose N has many values. The totals may oscillate with its resonances."""

import math

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.fourier_series import BATCH, Complexes
from pipeline.exact.runs.periodic.high_frequencies import HighFrequencies
from pipeline.exact.runs.periodic.resonances import Resonances, ripples
from pipeline.exact.runs.run_law import RunLaw
from pipeline.policies.run_lengths import RunLengths
from pipeline.priors.base import Floats
from pipeline.stays.nodes import Nodes

# The FFTs cost about as much, for each pull of the band, as so many pairs of a run and a point do one by one.
_PAIRS_A_PULL = 30
# Those of a later band would take gigabytes.
_LAST_BAND = 2**21


class ManyRunLengths(RunLaw):
    def __init__(self, nodes: Nodes, law: RunLengths, horizon: int) -> None:
        super().__init__(nodes, law, horizon)
        self.resonances = Resonances(nodes, law)
        self.high_frequencies = HighFrequencies(nodes, law)

    def transforms(self, bands: Counts, indices: Counts) -> Complexes:
        band, high = int(bands[0]), self.high_frequencies
        if len(indices) <= 3 * BATCH or band > _LAST_BAND or self.law.tail_shape:
            return super().transforms(bands, indices)
        in_rule = self.rules.rules[self.rules.widest(math.pi * indices[-1] / bands)[0]][0]
        if len(indices) * np.count_nonzero(in_rule < band) < _PAIRS_A_PULL * band:
            return super().transforms(bands, indices)
        # |1 − z| is at least 2/π times the frequency.
        low = BATCH * (1 + int(high.lowest(band) * band / 2 / BATCH))
        if 2 * low > len(indices):
            return super().transforms(bands, indices)
        # No fading hides the error at the end of the low frequencies, so they take finer rules.
        first = self.by_rules(bands, indices[:low], 4 * indices[low])
        return np.concatenate([first, high.transforms(band, indices[low:])[None]], axis=2)

    def ringing(self, bands: Counts) -> Floats:
        return np.transpose(
            [np.maximum(self.resonances.ringing(band), ripples(self.nodes, self.law, band)) for band in bands]
        )
