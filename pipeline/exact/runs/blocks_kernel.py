"""The loops over the blocks of a schedule."""

import math
from functools import partial

import numpy as np

from pipeline.checks import MAX_HORIZON
from pipeline.exact.arguments import Counts
from pipeline.exact.fourier_series import Complexes
from pipeline.jit import helper, inline, kernel
from pipeline.policies.step_function import StepFunction, first_above, value_at
from pipeline.priors.base import Floats

# A longer run, or a longer block, is as good as endless.
_ENDLESS = 8.0 * MAX_HORIZON
# Blocks whose runs differ by less than this share are merged, and get their mean run. That moves the totals
# by about (30·this)²/24 of themselves, and leaves half a million blocks at most where N = i makes 5e7.
CLOSE = 2.0**-16
# None is merged so few runs before a count that is asked for, where each arm's earliest start shows.
_NEAR = 64.0
# The polynomials of so many blocks stay in the fastest cache.
_CHUNK = 256


@inline
def _run_on(schedule: StepFunction, arm: float) -> float:
    run = value_at(schedule, min(arm, MAX_HORIZON))
    return 1.0 if run < 1 else _ENDLESS if run > _ENDLESS else run


@kernel
def list_blocks(
    schedule: StepFunction, arms: float, pulls: float, last_pull: float, counts: Floats, table: Floats
) -> int:
    """Write each block's run, and the arms and pulls at its end. Return how many, or −1 on a fault."""
    filled = count = 0
    first_run, first_arm, first_pull = -1.0, arms, pulls
    following = _run_on(schedule, arms + 1)
    while pulls < last_pull:
        run, end, following = following, arms + 1, _run_on(schedule, arms + 2)
        if following == run:
            end = _ENDLESS if run == _ENDLESS else min(first_above(schedule, run, end) - 1, _ENDLESS)
            following = _run_on(schedule, end + 1) if _run_on(schedule, end) == run else math.nan
        if not (following >= run and end > arms):
            return -1
        after = pulls + run * (end - arms)
        while count + 1 < len(counts) and counts[count] < first_pull:
            count += 1
        is_near = first_pull <= counts[count] < after + _NEAR * run
        if is_near or run > first_run * (1 + CLOSE) or end > first_arm * (1 + 4 * CLOSE):
            if filled == table.shape[1]:
                break
            filled += 1
            first_run, first_arm, first_pull = run, arms, pulls
        arms, pulls = end, after
        table[0, filled - 1] = run if run == first_run else (pulls - first_pull) / (arms - first_arm)
        table[1, filled - 1], table[2, filled - 1] = arms, pulls
    return filled


@kernel
def pass_blocks(
    endless: Complexes, shares: Complexes, places: Counts, sums: Complexes, product: Complexes
) -> None:
    """For the bands at these places, add each block's share 1 − φᵐ of what endless arms would, in turn."""
    for band in range(len(places)):
        place = places[band]
        for block in range(shares.shape[1]):
            for j in range(shares.shape[2]):
                reached = product[place, j] * shares[band, block, j]
                for total in range(3):
                    sums[place, total, j] += reached * endless[band, block, total, j]
                product[place, j] -= reached


@helper
def _write_chebyshev(places: Floats, rows: Floats) -> None:
    for at in range(len(places)):
        rows[0, at], rows[1, at] = 1.0, places[at]
    for degree in range(2, len(rows)):
        for at in range(len(places)):
            rows[degree, at] = 2 * places[at] * rows[degree - 1, at] - rows[degree - 2, at]


@partial(kernel, fastmath={"contract", "reassoc"})
def add_chebyshev_moments(edges: Floats, runs: Floats, moments: Floats) -> None:
    """Add to moments[i, j] the sum over blocks of Tᵢ's rise across the block, times Tⱼ at its run."""
    at_edges, at_runs = np.empty((moments.shape[0], _CHUNK + 1)), np.empty((moments.shape[1], _CHUNK))
    for first in range(0, len(runs), _CHUNK):
        count = min(_CHUNK, len(runs) - first)
        _write_chebyshev(edges[first : first + count + 1], at_edges)
        _write_chebyshev(runs[first : first + count], at_runs)
        for i in range(moments.shape[0]):
            for at in range(count):
                at_edges[i, at] = at_edges[i, at + 1] - at_edges[i, at]
            for j in range(moments.shape[1]):
                moment = 0.0
                for at in range(count):
                    moment += at_edges[i, at] * at_runs[j, at]
                moments[i, j] += moment
