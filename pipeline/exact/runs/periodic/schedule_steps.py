"""For how long the steps in a schedule's totals stay visible."""

import math

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.runs.blocks import Blocks
from pipeline.exact.runs.periodic.resonances import if_visible
from pipeline.priors.base import Floats

# A stay is long if it is about so many times its run.
_LONG = 16
# The steps are taken to fade at only this share of the estimated rate.
_CAUTION = 0.6


class ScheduleSteps:
    """While no arm has a success, each starts at its earliest, which makes steps with the current period N.

    A success on an earlier arm, with a run N′, blurs them by at least about (N′/N)². If it makes the stay
    longer than N, it wipes them out.
    """

    def __init__(self, blocks: Blocks) -> None:
        self.blocks, run = blocks, blocks.run
        hazards = [
            -np.log1p(-np.minimum(blocks.chance_of_a_stay(run, times, 0), 0.999)) for times in (0, _LONG)
        ]
        # Sums over the arms before each block.
        self.blur, self.long_stays = (
            np.append(0, np.cumsum(np.diff(blocks.arms) * each)) for each in (hazards[0] * run**2, hazards[1])
        )

    def ringing(self, bands: Counts) -> Floats:
        return np.maximum(self._after(bands // 2), self._after(bands))

    def _after(self, pulls: Counts) -> Floats:
        blocks = self.blocks
        run, arms = blocks.run[blocks.block_at(pulls)], blocks.left_by(pulls)[0]
        blur, long_stays = (np.interp(arms, blocks.arms, sums) for sums in (self.blur, self.long_stays))
        long_stays -= self.long_stays[blocks.run.searchsorted(run / _LONG)]
        swing = np.exp(-_CAUTION * np.maximum(blur / run**2, long_stays))
        # A period of one pull is no oscillation, and no path gets past the last block.
        swing[(run == 1) | (pulls > blocks.pulls[-1])] = 0
        return if_visible(2 * math.pi / run, swing, np.clip(pulls / run, 1, np.maximum(arms, 1)))
