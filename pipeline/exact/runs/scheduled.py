"""The generating functions of a policy whose N follows a schedule over the arms."""

import math
from itertools import pairwise

import numpy as np

from pipeline.checks import MAX_HORIZON
from pipeline.exact.arguments import Counts
from pipeline.exact.fourier_series import BATCH, Complexes, Series, bands_of, exponents
from pipeline.exact.inversion import GeneratingFunctions
from pipeline.exact.powers import one_minus_exp
from pipeline.exact.runs.block_sums import FEW_BLOCKS, BlockSums, Projections
from pipeline.exact.runs.blocks import LATE, Blocks
from pipeline.exact.runs.periodic.block_edges import edge_frequencies
from pipeline.exact.runs.periodic.schedule_steps import ScheduleSteps
from pipeline.exact.runs.stay_kernel import transforms_by_run
from pipeline.priors.base import Floats
from pipeline.stays.nodes import ARMS

# A series with so few terms takes the blocks in panels, however many they are.
_SHORT_SERIES = 1280
# With just the fewest terms, a train of bends can leave an error of 8e-7.
_MARGIN = 1.25
_BANDS = np.unique(bands_of(1 << np.arange(int(MAX_HORIZON).bit_length() + 1)))


class Scheduled(GeneratingFunctions):
    # A long series passes every block at each of its points, and stops doubling at so many of these pairs.
    most_pairs = 6e7

    def __init__(self, blocks: Blocks) -> None:
        self.blocks, self.steps = blocks, ScheduleSteps(blocks)
        self.projections: Projections = {}
        self._ringing = np.maximum(self.steps.ringing(_BANDS), edge_frequencies(blocks, _BANDS))

    def values(self, bands: Counts, indices: Counts) -> Complexes:
        arms = self.blocks.arms
        # Octaves of blocks. The first is too short for panels.
        cuts = arms[np.minimum(2 * FEW_BLOCKS << np.arange(len(arms).bit_length()), len(arms) - 1)]
        one_minus_z = one_minus_exp(exponents(bands, indices))

        def terms(runs: Floats, live: Counts) -> tuple[Complexes, Complexes]:
            adds = transforms_by_run(self.blocks.nodes(runs[0], runs[-1]), runs, bands[live], indices, False)
            losses = one_minus_z[live] * adds[:, ARMS]
            adds[:, ARMS] = 1
            return adds, losses

        summed = BlockSums(self.blocks, terms, bands, len(indices), self.projections)
        summed.ends = arms[self.blocks.block_at(LATE * bands) + 1]
        for first, end in pairwise([0, *np.minimum(cuts, summed.ends[-1])]):
            summed.cross(first, end)
        return (summed.sums / one_minus_z).swapaxes(0, 1)

    def pairs(self, bands: Counts | int, counts: Counts | int) -> Floats:
        """Return the work of series with so many terms, in pairs of a block and a point."""
        return np.minimum(counts, bands) * (self.blocks.block_at(bands) + 1.0)

    def series(self, band: int, count: int) -> Series | None:
        """The first series that is long enough has a set margin, in place of a power of two's."""
        fewest = self.fewest_terms(np.array([band])).max()
        if BATCH < count <= band and count / 2 < fewest <= count:
            count = math.ceil(_MARGIN * fewest / BATCH) * BATCH
        is_too_long = count > _SHORT_SERIES and self.pairs(band, count) > self.most_pairs
        return None if is_too_long else super().series(band, count)

    def ringing(self, bands: Counts) -> Floats:
        return self._ringing[:, _BANDS.searchsorted(bands)]
