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
from pipeline.exact.powers import read_point, write_one_minus_powers, write_point
from pipeline.kernels.jit import helper, inline, kernel
from pipeline.priors.base import Floats
from pipeline.stays.nodes import TOTALS, Nodes

# A term is left out if it is below this share of its sum.
TOO_SMALL = 1e-12
# An arm counts as kept for good if its chance of being left in time is below this.
KEPT = 1e-11
# So does one whose run is longer than this over Re s, which is well past the band.
LONGEST_RUN = 22.0
# Arms whose chance of being left is below this are merged, as only its mean counts.
_NEARLY_KEPT = 5e-5
# Stays are brief if they turn the highest frequency by less than this. Only two moments of theirs count.
_BRIEF = 2e-3
# The columns of a list of arms, after the three amounts: 1 − vᴺ, vᴺ and θ·vᴺ.
_HITS, _FAILS, _EXITS = 3, 4, 5
# The rows of a batch of points: 1 − z, its inverse, 1 − zᴺ or what stands for it in the excess, z^(N+1), and
# three sums.
_ONE_MINUS_Z, _FOR_GOOD, _REST, _POWER, _SUMS = range(5)
# So many batches share one list of arms.
_BATCHES = 16


class Terms(NamedTuple):
    """What to add up. Each entry is a run length with its weight, for the nodes from `first` up to `end`."""

    run: Floats
    weight: Floats
    first: Counts
    end: Counts


class _Listing(NamedTuple):
    """What it takes to list one band's arms."""

    arms: Floats
    nearly_kept: Floats  # one arm for each total
    # A stay that is brief in one band is brief in the next. Each term keeps its span of such nodes, and for
    # each total their sums of the amount times (1 − vᴺ)/θvᴺ, vᴺ/θvᴺ and (1 − vᴺ)/(θvᴺ)².
    spans: Counts
    moments: Floats
    sizes: Floats  # lower bounds on the sums at the real point
    damping: float
    brief_from: float  # the θ·vᴺ above which stays are brief


def mixed_transforms(
    nodes: Nodes, terms: Terms, median_run: float, bands: Counts, indices: Counts
) -> Complexes:
    """Return the transforms of a stay whose N is drawn from a law, shaped (band, total, point)."""
    return _transforms(nodes, terms, 1, median_run, False, bands, indices)[0].swapaxes(0, 1)


def transforms_by_run(nodes: Nodes, runs: Floats, bands: Counts, indices: Counts, excess: bool) -> Complexes:
    """Return the transforms of the stay, or of its excess, at each N, shaped (run, total, band, point)."""
    count = len(runs)
    terms = Terms(runs, np.ones(count), np.zeros(count, np.int64), np.full(count, len(nodes.rate)))
    return _transforms(nodes, terms, count, 1.0, excess, bands, indices)


def _transforms(
    nodes: Nodes, terms: Terms, groups: int, median_run: float, excess: bool, bands: Counts, indices: Counts
) -> Complexes:
    sums = np.empty((groups, 3, len(bands), len(indices)), np.complex128)
    spans, moments = np.full((len(terms.run), 2), -1), np.zeros((len(terms.run), 3, 3))
    _sum_stays(nodes, terms, median_run, excess, bands, indices, spans, moments, sums)
    return sums


@inline
def _inverse(value: complex) -> complex:
    scale = 1 / (value.real * value.real + value.imag * value.imag)
    return complex(value.real * scale, -value.imag * scale)


@inline
def _clear_sums(batch: Floats) -> None:
    for total in range(len(TOTALS)):
        for j in range(BATCH):
            write_point(batch[_SUMS + total], j, 0j)


@inline
def _write_run(batch: Floats, share_of_band: float, first_index: int, excess: bool) -> None:
    write_one_minus_powers(batch[_REST], share_of_band, first_index)
    for j in range(BATCH):
        rest, one_minus_z = read_point(batch[_REST], j), read_point(batch[_ONE_MINUS_Z], j)
        write_point(batch[_POWER], j, (1 - rest) * (1 - one_minus_z))
        if excess:
            write_point(batch[_REST], j, rest * (1 - one_minus_z) * read_point(batch[_FOR_GOOD], j))


@partial(helper, forceinline=True, fastmath={"contract"})
def _add_arms(batch: Floats, arms: Floats, count: int, excess: bool) -> None:
    """Add amounts × S for each listed arm, at every point."""
    u, rest, power = batch[_ONE_MINUS_Z], batch[_REST], batch[_POWER]
    for arm in range(count):
        amounts, hits, exits = (arms[arm, 0], arms[arm, 1], arms[arm, 2]), arms[arm, _HITS], arms[arm, _EXITS]
        times_rest = -exits if excess else arms[arm, _FAILS]
        for j in range(BATCH):
            top_re, top_im = hits + times_rest * rest[0, j], times_rest * rest[1, j]
            bottom_re, bottom_im = u[0, j] + exits * power[0, j], u[1, j] + exits * power[1, j]
            scale = 1 / (bottom_re * bottom_re + bottom_im * bottom_im)
            re = (top_re * bottom_re + top_im * bottom_im) * scale
            im = (top_im * bottom_re - top_re * bottom_im) * scale
            for total in range(len(TOTALS)):
                batch[_SUMS + total, 0, j] += amounts[total] * re
                batch[_SUMS + total, 1, j] += amounts[total] * im


@inline
def _write_sums(batch: Floats, kept: Floats, sums: Complexes, place: int, start: int) -> None:
    """Write them out, with the amounts of the arms that are kept for good."""
    for total in range(len(TOTALS)):
        row, amount = sums[total, place, start:], kept[total]
        for j in range(BATCH):
            for_good = read_point(batch[_FOR_GOOD], j)
            row[j] = read_point(batch[_SUMS + total], j) + complex(
                amount * for_good.real, amount * for_good.imag
            )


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
    for total in range(len(TOTALS)):
        matters |= rows[node, total] * factor > TOO_SMALL * sizes[total]
    return matters


@inline
def _merge_brief(listing: _Listing, nodes: Nodes, terms: Terms, at: int) -> tuple[int, int]:
    """Widen a term's span of brief stays from the briefest, where θ·vᴺ peaks, and return it."""
    run, first, end, span = terms.run[at], terms.first[at], terms.end[at], listing.spans[at]
    if span[0] < first:
        span[0] = first
        while span[0] < end and nodes.theta[span[0]] * (run + 1) < 1:
            span[0] += 1
        span[1] = span[0]
    for side in range(2):
        for node in range(span[side] + side - 1, end if side else first - 1, 2 * side - 1):
            hits, fails = _chances(run * nodes.rate[node])
            if nodes.theta[node] * fails <= listing.brief_from:
                break
            wait = 1 / (nodes.theta[node] * fails)
            for total in range(len(TOTALS)):
                amount = terms.weight[at] * nodes.amounts[node, total] * wait
                listing.moments[at, total, 0] += amount * hits
                listing.moments[at, total, 1] += amount * fails
                listing.moments[at, total, 2] += amount * hits * wait
            span[side] = node + side
    return span[0], span[1]


@inline
def _write_merged(arm: Floats, total: int, amount: float, hits: float, fails: float, exits: float) -> None:
    for column in range(3):
        arm[column] = amount if column == total else 0.0
    arm[_HITS], arm[_FAILS], arm[_EXITS] = hits, fails, exits


@inline
def _list_arms(listing: _Listing, nodes: Nodes, terms: Terms, at: int) -> tuple[int, int]:
    """List a term's nodes that matter in `listing.arms`. Return its rows, and the first that counts as kept.

    For each total, one arm stands for the brief stays, with their mean and variance, and one for those that
    are nearly kept.
    """
    arms, nearly_kept, _, moments, sizes, damping, _ = listing
    run, weight, node, end = terms.run[at], terms.weight[at], terms.first[at], terms.end[at]
    shrunk, run_shrunk = -math.expm1(-damping), -math.expm1(-run * damping)
    if not _matters(sizes, nodes.from_here, node, weight / shrunk):
        return 0, node
    count, (first_brief, end_of_brief) = 0, _merge_brief(listing, nodes, terms, at)
    for total in range(len(TOTALS)):
        _write_merged(nearly_kept[total], total, 0.0, 0.0, 0.0, 0.0)
        hits, fails, second = moments[at, total, 0], moments[at, total, 1], moments[at, total, 2]
        if second > 0:
            _write_merged(arms[count], total, hits / second, hits, fails, hits / second)
            sizes[total] += hits + fails * run_shrunk
            count += 1
    node = end_of_brief if node == first_brief else node
    while node < end:
        hits, fails = _chances(run * nodes.rate[node])
        exits = nodes.theta[node] * fails
        leaves = min(fails * (1 + nodes.theta[node] * LONGEST_RUN / damping), 1.0)
        if leaves < KEPT or not _matters(sizes, nodes.from_here, node, leaves * weight / shrunk):
            break
        size = weight * (hits + fails * run_shrunk) / (shrunk + exits * (1 - shrunk) * (1 - run_shrunk))
        if _matters(sizes, nodes.amounts, node, size):
            for total in range(len(TOTALS)):
                sizes[total] += nodes.amounts[node, total] * size
                arms[count, total] = amount = weight * nodes.amounts[node, total]
                if leaves < _NEARLY_KEPT:
                    nearly_kept[total, total] += amount
                    nearly_kept[total, _FAILS] += amount * fails
                    nearly_kept[total, _EXITS] += amount * exits
            arms[count, _HITS], arms[count, _FAILS], arms[count, _EXITS] = hits, fails, exits
            count += leaves >= _NEARLY_KEPT
        node = end_of_brief if node + 1 == first_brief else node + 1
    for total in range(len(TOTALS)):
        amount = nearly_kept[total, total]
        if amount > 0:
            fails, exits = nearly_kept[total, _FAILS] / amount, nearly_kept[total, _EXITS] / amount
            _write_merged(arms[count], total, amount, 1 - fails, fails, exits)
            count += 1
    return count, max(node, end_of_brief) if first_brief < end_of_brief else node


@kernel
def _sum_stays(
    nodes: Nodes,
    terms: Terms,
    median_run: float,
    excess: bool,
    bands: Counts,
    indices: Counts,
    spans: Counts,
    moments: Floats,
    sums: Complexes,
) -> None:
    """Fill `sums`, shaped (group, total, band, point), for rising bands.

    The terms form one group, or one group each.
    """
    rows, arms = np.empty((_BATCHES, _SUMS + 3, 2, BATCH)), np.empty((len(nodes.rate) + 6, 6))
    nearly_kept, sizes, kept = np.empty((3, 6)), np.empty(3), np.empty(3)
    per_group = len(terms.run) // len(sums)
    for place in range(len(bands)):
        band = bands[place]
        damping = DAMPING / band
        shrunk = -math.expm1(-damping)
        brief_from = math.inf if excess else math.pi * indices[-1] / band / _BRIEF
        listing = _Listing(arms, nearly_kept, spans, moments, sizes, damping, brief_from)
        # Half the stays outlast the median run, so rare short runs can be passed over from the start.
        shortest = -math.expm1(-median_run * damping) / shrunk / 2
        for start in range(0, len(indices), _BATCHES * BATCH):
            batches = min(_BATCHES, (len(indices) - start) // BATCH)
            for batch in range(batches):
                write_one_minus_powers(rows[batch, _ONE_MINUS_Z], 1 / band, indices[start + batch * BATCH])
                for j in range(BATCH):
                    write_point(rows[batch, _FOR_GOOD], j, _inverse(read_point(rows[batch, _ONE_MINUS_Z], j)))
            for group in range(len(sums)):
                for total in range(len(TOTALS)):
                    sizes[total], kept[total] = nodes.from_here[0, total] * shortest, 0.0
                for batch in range(batches):
                    _clear_sums(rows[batch])
                for at in range(group * per_group, (group + 1) * per_group):
                    run, weight, first, end = terms.run[at], terms.weight[at], terms.first[at], terms.end[at]
                    count, left = 0, first
                    if excess or run * damping < LONGEST_RUN:
                        count, left = _list_arms(listing, nodes, terms, at)
                    for batch in range(batches if count else 0):
                        _write_run(rows[batch], run / band, indices[start + batch * BATCH], excess)
                        _add_arms(rows[batch], arms, count, excess)
                    for total in range(len(TOTALS)):
                        amount = weight * (nodes.from_here[left, total] - nodes.from_here[end, total])
                        kept[total] += amount
                        sizes[total] += amount / shrunk
                for batch in range(batches):
                    _write_sums(rows[batch], kept, sums[group], place, start + batch * BATCH)
