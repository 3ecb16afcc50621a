"""A boundary's shape, as a broken line through a few of its own points.

A boundary is known only through its values, and even one that never falls can hide a step between two. So it
is read at every count up to about 12,000, and then at gaps of under 0.01% of f. Where the readings stray from
a chord, the one that strays most is moved to the exact corner nearby, and splits the chord, as in Douglas and
Peucker's method. A straight boundary has about 600 knots up to 1e15, and a curved one a few thousand.
"""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipeline.checks import MAX_HORIZON, InputError
from pipeline.kernels.jit import helper, inline, kernel
from pipeline.policies.step_function import StepFunction, value_at
from pipeline.priors.base import Floats

# A step that is 0.01% of f wide shows at least 15% of its height to some reading.
_GAP = 8.5e-5
# So many gaps are read at once, and share a first chord.
_BLOCK = 512
# Beyond rounding, a chord may miss by these shares of the noise in an arm's successes, and of its own offset
# from the origin. The second only moves the pull at which an arm meets it, by that share.
_NOISE_SHARE, _DRIFT_SHARE = 0.01, 1e-5
# A formula may seem to fall by this share of its value.
_ROUNDING = 1e-12
# A lone step has fewer knots than this.
_CROWD = 8
# Stands for infinity, so that chords have slopes.
_UNREACHABLE = 1e30


class Outline(NamedTuple):
    """Knots from the first failure up to one that no arm outlasts within the horizon."""

    needed: StepFunction
    failures: Floats
    successes: Floats  # needed(failures), held finite
    slack: Floats  # how far the boundary was seen to stray from the chord to the next knot

    def at(self, failures: ArrayLike) -> Floats:
        """Return the boundary itself, held finite as at the knots."""
        return np.minimum(self.needed.at(failures), _UNREACHABLE)


class _Block(NamedTuple):
    failures: Floats
    successes: Floats
    waiting: NDArray[np.int64]  # a stack of the readings that will be knots


def outline_of(needed: StepFunction, horizon: float) -> Outline:
    """Read a boundary as far as an arm can get in so many pulls, or refuse one that falls or has no value.

    >>> from pipeline.policies.step_function import from_knots
    >>> outline = outline_of(from_knots([10**9, 10**9], [0, 7]), 10**12)
    >>> int(outline.failures[outline.successes == 7][0])
    1000000001
    """
    return _outline(needed.address, needed.parameters.tobytes(), float(horizon))


@lru_cache(maxsize=64)
def _outline(address: int, parameters: bytes, horizon: float) -> Outline:
    needed, places = StepFunction(address, np.frombuffer(parameters).copy()), _places()
    knots = np.empty((3, 2 * min(int(places.searchsorted(horizon)) + _BLOCK, len(places))))
    block = _Block(np.empty(_BLOCK + 1), np.empty(_BLOCK + 1), np.empty(_BLOCK + 1, np.int64))
    count = _fill_knots(Outline(needed, *knots), places, horizon, block)
    if count <= 0:
        _refuse(block.failures[: 1 - count][-2:], block.successes[: 1 - count][-2:])
    return Outline(needed, *knots[:, :count].copy())


@cache
def _places() -> Floats:
    """Return the failures at which to read. Their gaps keep growing, so no staircase keeps step with them."""
    sparse = np.floor(np.exp(np.arange(math.log(1 / _GAP), math.log(MAX_HORIZON), _GAP)))
    return np.concatenate([np.arange(1, sparse[0]), sparse, [MAX_HORIZON]])


def _refuse(failures: Floats, successes: Floats) -> None:
    if math.isnan(successes[-1]):
        raise InputError(
            f"The boundary raises or gives NaN at f={failures[-1]:,.0f}. Make it answer from 1 to 1e15."
        )
    raise InputError(
        f"The boundary falls between {failures[0]:,.0f} and {failures[1]:,.0f} failures. "
        "It must never fall: return the most that it has asked for so far."
    )


@inline
def is_crowded(outline: Outline, knot: int) -> bool:
    """Say whether the knots from this one on are as dense as the readings, so that more may lie between."""
    later = knot + _CROWD
    return later < len(outline.failures) and outline.failures[later] < outline.failures[knot] * (
        1 + _CROWD * _GAP
    )


@inline
def _read(needed: StepFunction, failures: float) -> float:
    value = value_at(needed, failures)
    return _UNREACHABLE if value > _UNREACHABLE else value


@kernel
def _fill_knots(outline: Outline, places: Floats, horizon: float, block: _Block) -> int:
    """Return the number of knots, or minus the index of the block's reading that is NaN or falls."""
    needed, failures, successes = outline.needed, block.failures, block.successes
    failures[0], successes[0] = 1.0, _read(needed, 1.0)
    if math.isnan(successes[0]):
        return 0
    count, first = _add_knot(outline, 0, failures[0], successes[0], 0.0), 0
    while first < len(places) - 1 and failures[0] + successes[0] <= horizon:
        size, last = min(_BLOCK, len(places) - 1 - first), 0
        # It never falls, so it is level between equal values.
        if _read(needed, places[first + size]) == successes[0]:
            first, size = first + size - 1, 1
        while last < size and failures[last] + successes[last] <= horizon:
            last += 1
            failures[last], successes[last] = places[first + last], _read(needed, places[first + last])
            if not successes[last] >= successes[last - 1] * (1 - _ROUNDING):
                return -last
        count, first = _add_block(outline, count, block, last), first + last
        failures[0], successes[0] = failures[last], successes[last]
    return count


@inline
def _add_knot(outline: Outline, count: int, failures: float, successes: float, slack: float) -> int:
    """Add a knot, given the slack of the chord that leads to it, and return the new count."""
    outline.slack[max(count - 1, 0)] = slack
    outline.failures[count], outline.successes[count], outline.slack[count] = failures, successes, 0.0
    return count + 1


@inline
def _add_block(outline: Outline, count: int, block: _Block, last: int) -> int:
    """Add the knots up to the last reading, given that the first is one."""
    needed, failures, successes = outline.needed, block.failures, block.successes
    low, depth, block.waiting[0] = 0, 1, last
    while depth:
        high, start, base = block.waiting[depth - 1], failures[low], successes[low]
        slope = (successes[high] - base) / (failures[high] - start)
        furthest, stray = low, 0.0
        for i in range(low + 1, high):
            off = successes[i] - base - slope * (failures[i] - start)
            if abs(off) > abs(stray):
                furthest, stray = i, off
        noise, drift = math.sqrt(base * (1 + base / start)), abs(base - slope * start)
        if abs(stray) > 1 + _NOISE_SHARE * noise + _DRIFT_SHARE * drift:
            before, at, after = failures[furthest - 1], failures[furthest], failures[furthest + 1]
            failures[furthest], successes[furthest] = _peak(needed, before, at, after, slope, np.sign(stray))
            block.waiting[depth], depth = furthest, depth + 1
            continue
        if high == low + 1 and slope > 0:  # no reading shows what lies between
            top, value = _peak(needed, start, failures[high], failures[high], slope, 1.0)
            stray = value - base - slope * (top - start)
            if stray > 1 and top < failures[high]:
                count = _add_knot(outline, count, top, value, stray)
        count = _add_knot(outline, count, failures[high], successes[high], abs(stray))
        low, depth = high, depth - 1
    return count


@helper
def _peak(
    needed: StepFunction, before: float, at: float, after: float, slope: float, side: float
) -> tuple[float, float]:
    """Climb from `at` to the point, strictly between the other two, furthest to this side of a line."""
    value, stride = _read(needed, at), max(at - before, after - at)
    while stride > 1:
        stride = np.ceil(stride / 2)
        for failures in (at - stride, at + stride):
            if before < failures < after:
                successes = _read(needed, failures)
                if side * (successes - value - slope * (failures - at)) > 0:
                    at, value = failures, successes
                    break
    return at, value
