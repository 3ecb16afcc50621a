"""The loops over the blocks of a schedule."""

import math
from functools import partial

import numpy as np

from pipeline.checks import MAX_HORIZON
from pipeline.exact.fourier_series import BATCH, Complexes
from pipeline.kernels.jit import helper, inline, kernel
from pipeline.policies.step_function import StepFunction, first_above, value_at
from pipeline.priors.base import Floats

# A longer run, or a longer block, is as good as endless.
_ENDLESS = 8.0 * MAX_HORIZON
# Blocks whose runs differ by less than this share are merged, and get their mean run. That moves the totals
# by about (30·this)²/24 of themselves, and leaves half a million blocks at most where N = i makes 5e7.
CLOSE = 2.0**-16
# None is merged so few runs before a count that is asked for, where each arm's earliest start shows.
_NEAR = 64.0
# Keeps the square of 1 − φ from underflowing.
_LEAST_LOSS = 1e-100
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


@partial(kernel, fastmath={"contract"})
def pass_blocks(losses: Complexes, arms: Floats, product: Complexes) -> None:
    """Multiply the product by each block's φᵐ, and replace its 1 − φ by the sum of the products at its arms.

    The losses are shaped (block, point). Squaring over and over finds 1 − φᵐ with all its digits, and unlike
    a logarithm it is vectorised.
    """
    one, many = np.empty((2, BATCH)), np.empty((2, BATCH))
    for block in range(len(arms)):
        count, top_bit = int(arms[block]), 1
        while 2 * top_bit <= count:
            top_bit *= 2
        for start in range(0, len(product), BATCH):
            loss, before = losses[block, start:], product[start:]
            for j in range(BATCH):
                one[0, j] = many[0, j] = loss[j].real + _LEAST_LOSS
                one[1, j] = many[1, j] = loss[j].imag
            bit = top_bit // 2
            while bit:
                for j in range(BATCH):
                    re, im = many[0, j], many[1, j]
                    re, im = re * (2 - re) + im * im, im * (2 - 2 * re)
                    if count & bit:
                        left = 1 - re
                        re, im = (
                            re + one[0, j] * left + one[1, j] * im,
                            im + one[1, j] * left - one[0, j] * im,
                        )
                    many[0, j], many[1, j] = re, im
                bit //= 2
            for j in range(BATCH):
                lost = before[j] * complex(many[0, j], many[1, j])
                scale = 1 / (one[0, j] * one[0, j] + one[1, j] * one[1, j])
                before[j] -= lost
                loss[j] = lost * complex(one[0, j] * scale, -one[1, j] * scale)


@partial(kernel, fastmath={"contract"})
def add_weighted(terms: Complexes, weights: Complexes, sums: Complexes) -> None:
    """Add terms, shaped (run, total, point), times weights, shaped (run, point), to each total's sums."""
    for run in range(len(terms)):
        for total in range(len(sums)):
            for j in range(sums.shape[1]):
                sums[total, j] += terms[run, total, j] * weights[run, j]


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
