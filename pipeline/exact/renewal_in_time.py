"""The totals under epochs that are counted in pulls, from the renewal equation on a grid of times.

No transform serves here, as an arm's law depends on the time at which it is opened. The grid has the same
number of cells in each octave, and none is shorter than a pull. A stay that ends between two points is split
between them so as to keep its mean. The error is of first order in the cells' width, and is nil where that is
one pull. Only positive terms are summed, so a tiny chance of still searching keeps its digits.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.boundaries.departures import Departures
from pipeline.kernels.jit import kernel
from pipeline.priors.base import Floats
from pipeline.stays.nodes import ARMS, TOTALS

# An epoch that is reached with a smaller chance is passed over.
_UNREACHED = 1e-30
# Smaller amounts are dropped, as their products would be subnormal, and slow.
_LEAST_AMOUNT = 1e-140


class Curve(NamedTuple):
    """The totals at each point of a grid of pulls, shaped (total, point)."""

    pulls: Floats
    totals: Floats

    def at(self, n: Counts | Floats) -> Floats:
        return np.array([np.interp(n, self.pulls, total) for total in self.totals])


class _Octave(NamedTuple):
    start: float
    end: float
    width: float  # of a cell


def totals_in_time(law_after: Callable[[int], Departures], horizon: float, cells: int) -> Curve:
    """Return the totals up to the horizon, given the law of an arm that is opened after so many pulls.

    The law may change only at powers of two, and its times must rise. If `cells` is a little more than a
    power of two, each later change takes effect late, by that share of its time.
    """
    octaves = _octaves(horizon, cells)
    grid = np.concatenate([*(np.arange(*octave) for octave in octaves), [octaves[-1].end]])
    # By cell: the arms that are opened at its start, and the amounts that are in play during it.
    opened, in_play = np.eye(1, len(grid))[0], np.zeros((len(TOTALS), len(grid)))
    for place, octave in enumerate(octaves):
        first, end = grid.searchsorted([octave.start, octave.end])
        if opened[first:end].sum() < _UNREACHED:
            continue
        law = law_after(int(octave.start))
        for total in (ARMS, *(total for total in TOTALS if total != ARMS)):
            stays, amounts = law.pulls[:, total], law.amounts[:, total]
            steps = _binned(stays, amounts, 0, octave.end, octave.width)
            lasting = _sums_after(steps) + amounts[stays.searchsorted(octave.end) :].sum()
            if total == ARMS:
                _renew(opened[first:end], steps, lasting[0])
            left = _left_later(opened[first:end], stays, amounts, steps, octaves[place:], grid[end:])
            if total == ARMS:
                opened[end:] += left
            else:
                in_play[total, first:end] += np.convolve(opened[first:end], lasting[: end - first])[
                    : end - first
                ]
                in_play[total, end:] += _sums_after(left)
    added = in_play[:, :-1] * np.diff(grid)
    added[ARMS] = opened[:-1]
    return Curve(grid, np.cumsum(np.pad(added, [(0, 0), (1, 0)]), axis=1))


def _octaves(horizon: float, cells: int) -> list[_Octave]:
    edges = [0, *(1 << power for power in range(cells.bit_length())), *(cells << up for up in range(1, 60))]
    octaves = [
        _Octave(start, end, max(start // cells, 1)) for start, end in pairwise(edges) if start < horizon
    ]
    start, end, width = octaves.pop()
    return [*octaves, _Octave(start, min(end, width * np.ceil(horizon / width)), width)]


@kernel
def _renew(opened: Floats, steps: Floats, leaving_the_cell: float) -> None:
    """Add to the arms that follow an earlier epoch's those that follow this one's own."""
    for cell in range(len(opened)):
        arms = opened[cell] / leaving_the_cell
        opened[cell] = arms = arms if arms > _LEAST_AMOUNT else 0.0
        later, chances = opened[cell + 1 :], steps[1:]
        for step in range(len(later)):
            later[step] += arms * chances[step]


def _left_later(
    opened: Floats, stays: Floats, amounts: Floats, steps: Floats, octaves: list[_Octave], grid: Floats
) -> Floats:
    """Return what leaves at each later point, of the arms that the first octave opens.

    Stays as long as a later octave need only that one's cells. The last point takes all that outlasts it.
    """
    own, *later = octaves
    since_start, longest = own.width * np.arange(len(opened)), own.end
    left = [np.convolve(opened, steps)[len(opened) :]]
    times = [own.end + own.width * np.arange(len(left[0]))]
    for start, end, width in later:
        if width >= own.end - own.start:
            break
        coarser = _split(since_start / width, opened, math.ceil(since_start[-1] / width) + 1)
        left.append(np.convolve(coarser, _binned(stays, amounts, start, end, width)))
        times.append(own.start + start + width * np.arange(len(left[-1])))
        longest = end
    rest = slice(stays.searchsorted(longest), None)
    left.append(opened.sum() * amounts[rest])
    times.append(own.start + since_start @ opened / opened.sum() + stays[rest])
    places = np.interp(np.concatenate(times), grid, np.arange(len(grid)))
    return _split(places, np.concatenate(left), len(grid))


def _binned(stays: Floats, amounts: Floats, shortest: float, longest: float, width: float) -> Floats:
    """Return the amounts of the stays in this range, at steps of `width` from the shortest."""
    some = slice(*stays.searchsorted([shortest, longest]))
    binned = _split((stays[some] - shortest) / width, amounts[some], int((longest - shortest) / width) + 1)
    return np.where(binned > _LEAST_AMOUNT, binned, 0.0)


@kernel
def _split(places: Floats, amounts: Floats, size: int) -> Floats:
    """Return the amounts at whole places, each split between the two nearest so as to keep its mean."""
    split = np.zeros(size)
    for at, place in enumerate(places):
        below = min(int(place), size - 1)
        moved = amounts[at] * (place - below)
        split[below] += amounts[at] - moved
        split[min(below + 1, size - 1)] += moved
    return split


def _sums_after(amounts: Floats) -> Floats:
    return np.append(np.cumsum(amounts[:0:-1])[::-1], 0.0)
