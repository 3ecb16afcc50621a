"""A schedule's totals where their steps come too fast for one series over a long band.

The i-th arm is left after Dᵢ = N₁ + … + Nᵢ pulls at the earliest. Its switch, the change that leaving it
makes to each total, is smooth in the time since Dᵢ. So the arms are grouped by the band of that time of their
own, and each group is inverted with its band's series.
"""

import math
from functools import partial

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.fourier_series import BATCH, DAMPING, Complexes, exponents, first_terms, sum_series
from pipeline.exact.inversion import ERROR_FACTOR, TOLERANCE
from pipeline.exact.powers import one_minus_exp
from pipeline.exact.runs.block_sums import BlockSums, Projections
from pipeline.exact.runs.blocks import Blocks
from pipeline.exact.runs.stay_kernel import transforms_by_run
from pipeline.exact.totals import Totals
from pipeline.priors.base import Floats
from pipeline.stays.nodes import ARMS

# Up to this time a switch can ripple from pull to pull, so one whole circle serves it all.
_RIPPLING_BAND = 512
_MOST_TERMS = BATCH * 2**11
# The relative error of a group's sum apart from the inversion's. It counts where the groups nearly cancel.
_ROUNDING = 1e-9
# About what one count costs, in the pairs of a block and a point that a long series is made of.
PAIRS_A_COUNT = 1e5


def arm_by_arm(blocks: Blocks, n: Counts, wanted: tuple[int, ...]) -> Totals:
    """Return the totals at rising counts. Each band doubles its terms for the counts that need it."""
    bands = _RIPPLING_BAND << np.arange(((int(n[-1]) - 1) // _RIPPLING_BAND).bit_length() + 1)
    sums, pending = np.zeros((len(bands), 2, 3, len(n)), complex), np.ones((len(bands), len(n)), bool)
    first_arm = np.vstack([np.outer(blocks.means[:ARMS], n), np.ones(len(n))])
    count = BATCH
    while True:
        for place in np.flatnonzero(pending.any(axis=1)):
            band, at = int(bands[place]), pending[place]
            sums[place][..., at] = _switches(blocks, n[at] - 1, band, count if place else 2 * band)
        values, errors = first_arm + sums[:, 0].real.sum(axis=0), ERROR_FACTOR * np.abs(sums[:, 1])
        rounding = _ROUNDING * np.abs(sums[:, 0].real).sum(axis=0)
        pending = (errors > np.maximum(TOLERANCE / 4 * np.abs(values), rounding))[:, wanted].any(axis=1)
        count *= 2
        if not pending.any() or count > _MOST_TERMS:
            return Totals(values, errors.sum(axis=0) + rounding)


def _switches(blocks: Blocks, times: Counts, band: int, count: int) -> Complexes:
    """Return the two sums of a band's series, over the arms whose own time is in it, at each of the times."""
    series, bands = first_terms(band, count), np.array([band])
    s = exponents(bands, series.indices)[0]
    firsts, pulls_before = blocks.left_by(times - band)
    ends = blocks.left_by(times - (0 if band == _RIPPLING_BAND else band // 2))[0]
    used = np.flatnonzero(firsts < ends)
    sums = np.zeros((2, 3, len(times)), complex)
    projections: Projections = {}
    one_minus_z, sizes = one_minus_exp(s), np.append(blocks.means[:ARMS] * band / DAMPING, 1)[:, None]

    def start_sums(is_delayed: bool, product: Complexes) -> BlockSums:
        terms = partial(_terms, blocks, bands, series.indices, s, one_minus_z, is_delayed)
        summed = BlockSums(blocks, terms, bands, len(s), projections)
        summed.negligible = math.exp(-DAMPING) * summed.negligible
        return summed.start_from(product, sizes)

    earlier, passed = start_sums(False, np.ones_like(s)[None]), 0.0
    for at in used:
        earlier.cross(passed, firsts[at], adding=False)
        if earlier.at_stake[0] <= earlier.negligible:
            break
        passed = firsts[at]
        run = blocks.between(passed, passed + 1)[0][0]
        # Time is counted from the first arm's earliest end. If its run outlasts the band, it is alone.
        group = start_sums(run <= band, earlier.product * np.exp(s * run * (run <= band)))
        group.cross(passed, ends[at])
        own_time = np.array([times[at] - pulls_before[at] - run]).round().astype(np.int64)
        values = (group.sums / one_minus_z).swapaxes(0, 1)
        sums[..., at] = sum_series(values, series, bands, np.zeros(1, np.int64), own_time)[..., 0]
    return sums


def _terms(
    blocks: Blocks,
    bands: Counts,
    indices: Counts,
    s: Complexes,
    one_minus_z: Complexes,
    is_delayed: bool,
    runs: Floats,
    live: Counts,
) -> tuple[Complexes, Complexes]:
    """Return one arm's switches, and 1 − φ. Unless delayed, each stay is taken less its N.

    At a switch this arm's amounts end, the next arm's mean amounts begin, and the count of arms rises.
    """
    switches = transforms_by_run(blocks.nodes(runs[0], runs[-1]), runs, bands[live], indices, True)
    excess = switches[:, ARMS]
    losses = one_minus_z * excess
    switches[:, :ARMS] -= blocks.means[:ARMS, None, None] * excess[:, None]
    switches[:, ARMS] = 1 - losses
    if not is_delayed:
        return switches, losses
    delayed = one_minus_exp(runs[:, None, None] * s)
    switches *= (1 - delayed)[:, None]
    return switches, delayed + (1 - delayed) * losses
