"""What the kernels share: sums over arms of a stay's generating function, at a batch of points z = exp(−s).

With v = 1 − θ, an arm that is left after N failures in a row has a stay T with

    S(z) = Σ P(T > t) zᵗ = (1 − (vz)ᴺ) / (1 − z + θ·z·(vz)ᴺ).

A batch's points share the real part of s, the damping. Its values lie in rows of one flat array, at offsets
that the compiler knows, so that the loop over points is vectorised.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.exact.nodes import Nodes
from pipeline.jit import helper, inline, macro
from pipeline.priors.base import Floats

Complexes = NDArray[np.complex128]
Amounts = tuple[float, float, float]

BATCH = 80
# A batch's frequencies come in groups of this many, which all rise by the same step.
GROUP = 8
# Each complex quantity takes two rows: 1 − z, 1 − zᴺ, z^(N+1), a series' term and ratio, and the three sums
# of amount × S.
ONE_MINUS_Z, ONE_MINUS_POWER, NEXT_POWER, TERM, RATIO, SUMS = (2 * BATCH * row for row in range(6))
# The three sums at the real point, which say which terms are too small to matter.
SIZES = SUMS + 6 * BATCH
_RUN = SIZES + 3  # the N that the rows hold
# The rows of a list of arms, after the three amounts: 1 − vᴺ, vᴺ and θ·vᴺ.
HITS, FAILS, EXITS = range(3, 6)
TOO_SMALL = 1e-14
# An arm counts as kept for good if its chance of being left in time is below exp(−this).
_KEPT = 25.0
# So does one whose run is longer than this over the damping, which is well past the band.
_LONGEST_RUN = 22.0
_MOST_STEPS = 32


class Batch(NamedTuple):
    work: Floats
    damping: float
    frequencies: Floats
    arms: Floats


@inline
def read(batch: Batch, at: int) -> complex:
    return complex(batch.work[at], batch.work[at + BATCH])


@inline
def write(batch: Batch, at: int, value: complex) -> None:
    batch.work[at], batch.work[at + BATCH] = value.real, value.imag


@inline
def read_sum(batch: Batch, total: int, point: int) -> complex:
    return read(batch, SUMS + 2 * BATCH * total + point)


@inline
def scaled(rows: Floats, row: int, factor: float) -> Amounts:
    return factor * rows[row, 0], factor * rows[row, 1], factor * rows[row, 2]


@helper
def clear_sums(batch: Batch) -> None:
    for at in range(SUMS, _RUN):
        batch.work[at] = 0.0


@helper
def set_run(batch: Batch, run: float) -> None:
    """Write 1 − zᴺ and z^(N+1). A step from the run before is cheaper, but its rounding adds up."""
    if run == batch.work[_RUN] + 1 and run % _MOST_STEPS:
        for j in range(BATCH):
            one_minus_z, rest = read(batch, ONE_MINUS_Z + j), read(batch, ONE_MINUS_POWER + j)
            power = read(batch, NEXT_POWER + j)
            write(batch, ONE_MINUS_POWER + j, rest + (1 - rest) * one_minus_z)
            write(batch, NEXT_POWER + j, power - power * one_minus_z)
    else:
        write_powers(batch, run)
    batch.work[_RUN] = run


@inline
def _one_minus_power(shrunk: float, decay: float, angle: float) -> complex:
    """Return 1 − decay·exp(−i·angle). Half angles keep its digits."""
    twice_sine = 2 * decay * math.sin(angle / 2)
    return complex(shrunk + twice_sine * math.sin(angle / 2), twice_sine * math.cos(angle / 2))


@helper
def write_powers(batch: Batch, run: float) -> None:
    """Write them afresh. Equal steps in frequency spare most of the sines."""
    decay, shrunk = math.exp(-run * batch.damping), -math.expm1(-run * batch.damping)
    frequencies = batch.frequencies
    step = (frequencies[GROUP - 1] - frequencies[0]) / (GROUP - 1)
    stride = (frequencies[-GROUP] - frequencies[0]) / (BATCH // GROUP - 1)
    by_step, by_stride = _one_minus_power(0.0, 1.0, run * step), _one_minus_power(0.0, 1.0, run * stride)
    rest = 0j
    for k in range(GROUP):
        write(batch, TERM + k, rest)
        rest += (1 - rest) * by_step
    for first in range(0, BATCH, GROUP):
        if first and stride < (GROUP + 0.5) * step:  # no group is left out
            rest += (1 - rest) * by_stride
        else:
            rest = _one_minus_power(shrunk, decay, run * frequencies[first])
        for k in range(GROUP):
            write(batch, ONE_MINUS_POWER + first + k, rest + (1 - rest) * read(batch, TERM + k))
    for j in range(BATCH):
        write(
            batch, NEXT_POWER + j, (1 - read(batch, ONE_MINUS_POWER + j)) * (1 - read(batch, ONE_MINUS_Z + j))
        )


@macro
def start_batch(damping: float, frequencies: Floats, nodes: int) -> Batch:
    batch = Batch(np.zeros(_RUN + 1), damping, frequencies, np.empty((EXITS + 1, nodes)))
    _start(batch)
    return batch


@helper
def _start(batch: Batch) -> None:
    write_powers(batch, 1.0)
    for j in range(BATCH):
        write(batch, ONE_MINUS_Z + j, read(batch, ONE_MINUS_POWER + j))
    set_run(batch, 0.0)


@partial(helper, fastmath={"contract"})
def add_arm(batch: Batch, hits: float, fails: float, exits: float, amounts: Amounts) -> None:
    """Add amounts × (hits + fails·(1 − zᴺ)) / (1 − z + exits·z^(N+1)), at every point.

    With 1 − vᴺ, vᴺ and θ·vᴺ, that is amounts × S. With 1, 0 and 0, it is an arm that is never left.
    """
    work = batch.work
    for j in range(BATCH):
        top_re = hits + fails * work[ONE_MINUS_POWER + j]
        top_im = fails * work[ONE_MINUS_POWER + BATCH + j]
        bottom_re = work[ONE_MINUS_Z + j] + exits * work[NEXT_POWER + j]
        bottom_im = work[ONE_MINUS_Z + BATCH + j] + exits * work[NEXT_POWER + BATCH + j]
        scale = 1 / (bottom_re * bottom_re + bottom_im * bottom_im)
        stay_re = (top_re * bottom_re + top_im * bottom_im) * scale
        stay_im = (top_im * bottom_re - top_re * bottom_im) * scale
        for total in range(3):
            work[SUMS + 2 * BATCH * total + j] += amounts[total] * stay_re
            work[SUMS + 2 * BATCH * total + BATCH + j] += amounts[total] * stay_im


@inline
def _matters(batch: Batch, amounts: Amounts, stay: float) -> bool:
    """Say whether a term of this size at the real point adds anything to what is there."""
    adds = False
    for total in range(3):
        adds |= amounts[total] * stay > TOO_SMALL * batch.work[SIZES + total]
    return adds


@inline
def count_size(batch: Batch, amounts: Amounts, stay: float) -> None:
    for total in range(3):
        batch.work[SIZES + total] += amounts[total] * stay


@helper
def count_up_to(rising: Floats, most: float) -> int:
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rising[middle] <= most else (low, middle)
    return low


@helper
def count_left(batch: Batch, nodes: Nodes, run: float) -> int:
    """Return how many of the worst nodes may be left within the band."""
    if run * batch.damping > _LONGEST_RUN:
        return 0
    return count_up_to(nodes.rate, (_KEPT + math.log(_LONGEST_RUN / batch.damping)) / run)


@inline
def chances(exponent: float) -> tuple[float, float]:
    """Return 1 − vᴺ and vᴺ from N·λ, each with all its digits."""
    if exponent < 0.5:
        hits = -math.expm1(-exponent)
        return hits, 1 - hits
    fails = math.exp(-exponent)
    return 1 - fails, fails


@helper
def list_arms(batch: Batch, nodes: Nodes, first: int, end: int, run: float, weight: float) -> int:
    """List those of a span of nodes that matter, at one run length of this weight. Return their count."""
    shrunk, run_shrunk = -math.expm1(-batch.damping), -math.expm1(-run * batch.damping)
    next_power = (1 - shrunk) * (1 - run_shrunk)
    arms, count = batch.arms, 0
    for node in range(first, end):
        hits, fails = chances(run * nodes.rate[node])
        exits, amounts = nodes.theta[node] * fails, scaled(nodes.amounts, node, weight)
        stay = (hits + fails * run_shrunk) / (shrunk + exits * next_power)
        if _matters(batch, amounts, stay):
            count_size(batch, amounts, stay)
            arms[0, count], arms[1, count], arms[2, count] = amounts
            arms[HITS, count], arms[FAILS, count], arms[EXITS, count] = hits, fails, exits
            count += 1
        elif not _matters(batch, scaled(nodes.from_here, node, weight), 1 / shrunk):
            break
    return count


@helper
def add_listed(batch: Batch, run: float, count: int) -> None:
    """Add amounts × S for the listed arms."""
    if count:
        set_run(batch, run)
    arms = batch.arms
    for at in range(count):
        add_arm(
            batch, arms[HITS, at], arms[FAILS, at], arms[EXITS, at], (arms[0, at], arms[1, at], arms[2, at])
        )
