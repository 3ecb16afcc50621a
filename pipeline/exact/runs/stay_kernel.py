"""Sums over arms of a stay's generating function, at many points z = exp(−s).

With v = 1 − θ, an arm that is left after N failures in a row has a stay T with

    S(z) = Σ P(T > t) zᵗ = (1 − (vz)ᴺ) / (1 − z + θ·z·(vz)ᴺ).

Its excess T − N has the same denominator, and 1 − vᴺ − θ·vᴺ·z·(1 − zᴺ)/(1 − z) above it.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.fourier_series import BATCH, DAMPING, Complexes
from pipeline.exact.powers import one_minus_power
from pipeline.jit import helper, inline, kernel
from pipeline.priors.base import Floats

# A term is left out if it is below this share of its sum.
TOO_SMALL = 1e-12
# An arm counts as kept for good if its chance of being left in time is below this.
KEPT = 1e-11
# So does one whose run is longer than this over Re s, which is well past the band.
LONGEST_RUN = 22.0
# Stays are brief if they turn the highest frequency by less than this. Only two moments of theirs count.
_BRIEF = 2e-3
# The columns of a list of arms, after the three amounts: 1 − vᴺ, vᴺ and θ·vᴺ.
_HITS, _FAILS, _EXITS = 3, 4, 5
# The rows of a batch of points: 1 − z, its inverse, 1 − zᴺ or what stands for it in the excess, z^(N+1), and
# three sums. Each keeps its real and imaginary parts apart, so that loops over points are vectorised.
_ONE_MINUS_Z, _FOR_GOOD, _REST, _POWER, _SUMS = range(5)
# So many batches share one list of arms.
_BATCHES = 16


class Nodes(NamedTuple):
    """Arms that stand for the prior, worst first."""

    theta: Floats
    rate: Floats  # λ = −log(1 − θ)
    amounts: (
        Floats  # (node, total): the node's weight times its shortfall, times 1 if it is poor, and times 1
    )
    from_here: Floats  # (node + 1, total): the sum of `amounts` over this node and all better ones


class Terms(NamedTuple):
    """What to add up. Each entry is a run length with its weight, for the nodes from `first` up to `end`."""

    run: Floats
    weight: Floats
    first: Counts
    end: Counts


class _Listing(NamedTuple):
    """What it takes to list one band's arms."""

    arms: Floats
    sizes: Floats  # lower bounds on the sums at the real point
    damping: float
    brief_from: float  # the θ·vᴺ above which stays are brief


def mixed_transforms(
    nodes: Nodes, terms: Terms, median_run: float, bands: Counts, indices: Counts
) -> Complexes:
    """Return the transforms of a stay whose N is drawn from a law, shaped (band, total, point)."""
    sums = np.empty((1, 3, len(bands), len(indices)), np.complex128)
    _sum_stays(nodes, terms, median_run, False, bands, indices, sums)
    return sums[0].swapaxes(0, 1)


def transforms_by_run(nodes: Nodes, runs: Floats, bands: Counts, indices: Counts, excess: bool) -> Complexes:
    """Return the transforms of the stay, or of its excess, at each N, shaped (run, total, band, point)."""
    count = len(runs)
    terms = Terms(runs, np.ones(count), np.zeros(count, np.int64), np.full(count, len(nodes.rate)))
    sums = np.empty((count, 3, len(bands), len(indices)), np.complex128)
    _sum_stays(nodes, terms, 1.0, excess, bands, indices, sums)
    return sums


@inline
def _read(rows: Floats, point: int) -> complex:
    return complex(rows[0, point], rows[1, point])


@inline
def _write(rows: Floats, point: int, value: complex) -> None:
    rows[0, point], rows[1, point] = value.real, value.imag


@inline
def _inverse(value: complex) -> complex:
    scale = 1 / (value.real * value.real + value.imag * value.imag)
    return complex(value.real * scale, -value.imag * scale)


@inline
def _write_one_minus_powers(rows: Floats, share_of_band: float, first_index: int) -> None:
    """Write 1 − zᴺ for N = this share of the band. Equal steps in frequency spare all but a few sines."""
    turn = math.pi * share_of_band
    _write(rows, 0, one_minus_power(DAMPING * share_of_band, turn * first_index))
    known, step = 1, one_minus_power(0.0, turn)
    while known < BATCH:
        for j in range(min(known, BATCH - known)):
            _write(rows, known + j, _read(rows, j) * (1 - step) + step)
        known, step = 2 * known, step * (2 - step)


@inline
def _clear_sums(batch: Floats) -> None:
    for total in range(3):
        for j in range(BATCH):
            _write(batch[_SUMS + total], j, 0j)


@inline
def _write_run(batch: Floats, share_of_band: float, first_index: int, excess: bool) -> None:
    _write_one_minus_powers(batch[_REST], share_of_band, first_index)
    for j in range(BATCH):
        rest, one_minus_z = _read(batch[_REST], j), _read(batch[_ONE_MINUS_Z], j)
        _write(batch[_POWER], j, (1 - rest) * (1 - one_minus_z))
        if excess:
            _write(batch[_REST], j, rest * (1 - one_minus_z) * _read(batch[_FOR_GOOD], j))


@partial(helper, forceinline=True, fastmath={"contract"})
def _add_arms(batch: Floats, arms: Floats, count: int, excess: bool) -> None:
    """Add amounts × S for each listed arm, at every point."""
    u, rest, power = batch[_ONE_MINUS_Z], batch[_REST], batch[_POWER]
    for arm in range(count):
        amounts, hits, exits = (arms[arm, 0], arms[arm, 1], arms[arm, 2]), arms[arm, _HITS], arms[arm, _EXITS]
        if arm < 3 and exits == 0:
            continue
        times_rest = -exits if excess else arms[arm, _FAILS]
        for j in range(BATCH):
            top_re, top_im = hits + times_rest * rest[0, j], times_rest * rest[1, j]
            bottom_re, bottom_im = u[0, j] + exits * power[0, j], u[1, j] + exits * power[1, j]
            scale = 1 / (bottom_re * bottom_re + bottom_im * bottom_im)
            re = (top_re * bottom_re + top_im * bottom_im) * scale
            im = (top_im * bottom_re - top_re * bottom_im) * scale
            for total in range(3):
                batch[_SUMS + total, 0, j] += amounts[total] * re
                batch[_SUMS + total, 1, j] += amounts[total] * im


@inline
def _write_sums(batch: Floats, kept: Floats, sums: Complexes, place: int, start: int) -> None:
    """Write them out, with the amounts of the arms that are kept for good."""
    for total in range(3):
        row, amount = sums[total, place, start:], kept[total]
        for j in range(BATCH):
            for_good = _read(batch[_FOR_GOOD], j)
            row[j] = _read(batch[_SUMS + total], j) + complex(amount * for_good.real, amount * for_good.imag)


@inline
def _chances(exponent: float) -> tuple[float, float]:
    """Return 1 − vᴺ and vᴺ from N·λ, each with all its digits."""
    if exponent < 0.5:
        hits = -math.expm1(-exponent)
        return hits, 1 - hits
    fails = math.exp(-exponent)
    return 1 - fails, fails


@inline
def _matters(sizes: Floats, rows: Floats, node: int, factor: float) -> bool:
    matters = False
    for total in range(3):
        matters |= rows[node, total] * factor > TOO_SMALL * sizes[total]
    return matters


@inline
def _list_arms(
    listing: _Listing, nodes: Nodes, first: int, end: int, run: float, weight: float
) -> tuple[int, int]:
    """List the nodes that matter in `listing.arms`. Return its rows, and the first node that counts as kept.

    The first three rows stand for all the brief stays: one arm for each total, with their mean and variance.
    """
    arms, sizes, damping, brief_from = listing
    shrunk, run_shrunk = -math.expm1(-damping), -math.expm1(-run * damping)
    count = 3
    for total in range(3):
        for column in range(6):
            arms[total, column] = 0.0
    for node in range(first, end):
        hits, fails = _chances(run * nodes.rate[node])
        exits = nodes.theta[node] * fails
        leaves = min(fails * (1 + nodes.theta[node] * LONGEST_RUN / damping), 1.0)
        if leaves < KEPT or not _matters(sizes, nodes.from_here, node, leaves * weight / shrunk):
            end = node
            break
        size = weight * (hits + fails * run_shrunk) / (shrunk + exits * (1 - shrunk) * (1 - run_shrunk))
        if _matters(sizes, nodes.amounts, node, size):
            for total in range(3):
                sizes[total] += nodes.amounts[node, total] * size
                arms[count, total] = weight * nodes.amounts[node, total]
            if exits > brief_from:
                wait = 1 / exits
                for total in range(3):
                    arms[total, _HITS] += arms[count, total] * wait * hits
                    arms[total, _FAILS] += arms[count, total] * wait * fails
                    arms[total, _EXITS] += arms[count, total] * wait * hits * wait
            else:
                arms[count, _HITS], arms[count, _FAILS], arms[count, _EXITS] = hits, fails, exits
                count += 1
    for total in range(3):
        if arms[total, _EXITS] > 0:
            arms[total, total] = arms[total, _EXITS] = arms[total, _HITS] / arms[total, _EXITS]
    return count, end


@kernel
def _sum_stays(
    nodes: Nodes,
    terms: Terms,
    median_run: float,
    excess: bool,
    bands: Counts,
    indices: Counts,
    sums: Complexes,
) -> None:
    """Fill `sums`, shaped (group, total, band, point). The terms form one group, or one group each."""
    rows, arms = np.empty((_BATCHES, _SUMS + 3, 2, BATCH)), np.empty((len(nodes.rate) + 3, 6))
    sizes, kept = np.empty(3), np.empty(3)
    per_group = len(terms.run) // len(sums)
    for place in range(len(bands)):
        band = bands[place]
        damping = DAMPING / band
        shrunk = -math.expm1(-damping)
        listing = _Listing(
            arms, sizes, damping, math.inf if excess else math.pi * indices[-1] / band / _BRIEF
        )
        # Half the stays outlast the median run, so rare short runs can be passed over from the start.
        shortest = -math.expm1(-median_run * damping) / shrunk / 2
        for start in range(0, len(indices), _BATCHES * BATCH):
            batches = min(_BATCHES, (len(indices) - start) // BATCH)
            for batch in range(batches):
                _write_one_minus_powers(rows[batch, _ONE_MINUS_Z], 1 / band, indices[start + batch * BATCH])
                for j in range(BATCH):
                    _write(rows[batch, _FOR_GOOD], j, _inverse(_read(rows[batch, _ONE_MINUS_Z], j)))
            for group in range(len(sums)):
                for total in range(3):
                    sizes[total], kept[total] = nodes.from_here[0, total] * shortest, 0.0
                for batch in range(batches):
                    _clear_sums(rows[batch])
                for at in range(group * per_group, (group + 1) * per_group):
                    run, weight, first, end = terms.run[at], terms.weight[at], terms.first[at], terms.end[at]
                    count, left = 0, first
                    if excess or run * damping < LONGEST_RUN:
                        count, left = _list_arms(listing, nodes, first, end, run, weight)
                    for batch in range(batches if left > first else 0):
                        _write_run(rows[batch], run / band, indices[start + batch * BATCH], excess)
                        _add_arms(rows[batch], arms, count, excess)
                    for total in range(3):
                        amount = weight * (nodes.from_here[left, total] - nodes.from_here[end, total])
                        kept[total] += amount
                        sizes[total] += amount / shrunk
                for batch in range(batches):
                    _write_sums(rows[batch], kept, sums[group], place, start + batch * BATCH)
