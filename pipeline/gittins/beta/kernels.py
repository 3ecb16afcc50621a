"""Brackets the Gittins indices of Beta arms.

Offer a sure reward λ a pull for giving up an arm of posterior mean μ. On the per-pull scale, the right to
do so is worth d = max(λ − μ, γ·E d′), where d′ is its worth one pull later. The advantage of one more pull,
G(λ) = γ·E d′ − (λ − μ), is convex, falls at a rate of at least 1 − γ, and is zero at the index.

A pass finds d by backward induction over levels, which count pulls. It works only on a band: below the band
the arm is given up, and above it, as at the last level, the right is dropped. So a pass values a real
stopping rule, and the zero of that rule's line in λ is a lower bound. All that it drops is worth less than
`error`, so the zero of a chord of G + error is an upper bound. One pass serves the states next to λ on
every level.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.gittins.accuracy import Floats
from pipeline.kernels.jit import helper, inline, kernel

# `left` and `right` are the nearest λ at which G + error is known to be above and below zero.
BRACKET = np.dtype(
    [(name, float) for name in ("lower", "upper", "slope", "left", "left_gain", "right", "right_gain")]
)
_LANES = 8
# Python sees Ctrl-C only between calls. A level costs in proportion to the band's width, about (1 − γ)^−0.5.
_WORK_PER_CALL = 10_000_000


class Slab(NamedTuple):
    """`brackets[i, s]` is for Beta(a, b) after `first + i` pulls, s of them successes."""

    a: float
    b: float
    discount: float
    first: int
    brackets: NDArray[np.void]


class Worths(NamedTuple):
    """One level's d, and its derivative E γ^τ in λ, by successes."""

    worth: Floats
    derivative: Floats
    counts: Floats  # 0, 1, 2, …: loading them is quicker than converting an index


@helper
def _depth(slab: Slab, sure: float, error: float) -> int:
    """Return how many levels past the slab make all later learning worth less than `error`.

    That worth is at most half the standard deviation of the posterior mean after a geometric number of pulls.
    """
    memory = slab.discount / (1 - slab.discount)
    depth = 1.0
    while True:
        pulls = slab.a + slab.b + slab.first + depth
        learning = memory / (pulls + memory) / (pulls + 1)
        excess = (math.sqrt(learning * sure * (1 - sure)) + learning / 2) / 2 * slab.discount**depth / error
        if excess <= 1:
            return int(depth)
        depth += math.ceil(0.5 * math.log(excess) / -math.log(slab.discount))


@inline
def _tighten(bracket: np.void, sure: float, gain: float, slope: float, error: float, discount: float) -> None:
    """Use the advantage `gain` at λ = `sure`, found by a rule whose line falls at the rate `slope`."""
    lower = sure + gain / slope
    if lower > bracket["lower"]:
        bracket["lower"], bracket["slope"] = lower, slope
    gain += error
    if gain > 0:
        bracket["upper"] = min(bracket["upper"], sure + gain / (1 - discount))
        if sure >= bracket["left"] or bracket["left"] > bracket["lower"]:
            bracket["left"], bracket["left_gain"] = sure, gain
    elif sure < bracket["right"]:
        bracket["upper"] = min(bracket["upper"], sure)
        bracket["right"], bracket["right_gain"] = sure, gain
    if 0 <= bracket["left"] < bracket["right"] <= 1:
        share = bracket["left_gain"] / (bracket["left_gain"] - bracket["right_gain"])
        chord = bracket["left"] + share * (bracket["right"] - bracket["left"])
        bracket["upper"] = min(bracket["upper"], chord)


@inline
def _give_up(slab: Slab, band: Worths, level: int, s: int, sure: float) -> None:
    band.worth[s], band.derivative[s] = sure - (slab.a + s) / (slab.a + slab.b + level), 1.0


@inline
def _consult(slab: Slab, band: Worths, level: int, s: int, sure: float, error: float) -> None:
    """Tighten one state's bracket from its two successors, which are in the band."""
    pulls = slab.a + slab.b + level
    up, down = (slab.a + s) / pulls, (slab.b + (level - s)) / pulls
    gain = slab.discount * (up * band.worth[s + 1] + down * band.worth[s]) - (sure - up)
    slope = 1 - slab.discount * (up * band.derivative[s + 1] + down * band.derivative[s])
    _tighten(slab.brackets[level - slab.first, s], sure, gain, slope, error, slab.discount)


@inline
def stay_or_leave(
    worth: Floats, derivative: Floats, i: int, up: float, down: float, scale: float, leave: float
) -> None:
    """Take state i back a level. Its successors' discounted chances are `scale` times `up` and `down`."""
    stay = scale * (up * worth[i + 1] + down * worth[i])
    rate = scale * (up * derivative[i + 1] + down * derivative[i])
    worth[i] = leave if leave > stay else stay
    derivative[i] = 1.0 if leave > stay else rate


@inline
def _step_back(slab: Slab, band: Worths, level: int, low: int, high: int, sure: float) -> None:
    per_pull = 1 / (slab.a + slab.b + level)
    scale = slab.discount * per_pull
    worth, derivative, counts = band.worth[low:], band.derivative[low:], band.counts
    wins, losses = slab.a + low, float(level - low)
    for i in range(high - low):
        up, down = wins + counts[i], slab.b + (losses - counts[i])
        stay_or_leave(worth, derivative, i, up, down, scale, sure - up * per_pull)


@helper
def _sweep(slab: Slab, band: Worths, sure: float, error: float, row: int, column: int) -> int:
    """Make one pass, for the sake of `brackets[row, column]`. Return the number of levels."""
    last = slab.first + len(slab.brackets) - 1
    depth = _depth(slab, sure, error / 2)
    # Discounted to any level of the slab, these allowances sum to less than half the error.
    least = error / 2 / (depth + 1 / (1 - slab.discount))
    allowance = least / slab.discount**depth
    level = last + depth
    low = high = int(min(max(math.ceil(sure * (slab.a + slab.b + level) - slab.a), 0), level + 1))
    band.worth[: level + 2], band.derivative[: level + 2] = 0.0, 0.0
    while level > slab.first:
        level -= 1
        start, is_target = max(low - 1, 0), level == slab.first + row
        start = min(start, column) if is_target else start
        for s in range(start, low):
            _give_up(slab, band, level + 1, s, sure)
        if level <= last:
            for s in range(max(low - 1, 0), min(low + 1, level) + 1):
                _consult(slab, band, level, s, sure, error)
            if is_target:
                _consult(slab, band, level, column, sure, error)
        # Whole vectors are quicker than a remainder, and the cells above the band stay zero.
        _step_back(slab, band, level, start, min(high + (start - high) % _LANES, level + 1), sure)
        low, high = start, min(high, level + 1)
        while low < high and band.derivative[low] == 1:
            low += 1
        allowance = max(allowance * slab.discount, least)
        break_even = sure * (slab.a + slab.b + level) - slab.a
        while high > low and band.worth[high - 1] < allowance and high - 1 >= break_even:
            high -= 1
            band.worth[high], band.derivative[high] = 0.0, 0.0
    return last + depth - slab.first


@kernel
def refine(slab: Slab, band: Worths, width: float, position: int) -> int:
    """Narrow the brackets to `width`, from flat `position` on. Return where to resume after a short while."""
    levels = 0
    while position < slab.brackets.size and levels < _WORK_PER_CALL * math.sqrt(1 - slab.discount):
        row, column = divmod(position, slab.brackets.shape[1])
        bracket = slab.brackets[row, column]
        if not bracket["upper"] - bracket["lower"] > width:
            position += 1
            continue
        # This pass either finds the index below `sure`, or raises the lower bound, or learns a smaller slope.
        aim = max(width, (bracket["upper"] - bracket["lower"]) / 1000)
        lower, sure = bracket["lower"], bracket["lower"] + 0.9 * aim
        levels += _sweep(slab, band, sure, 0.3 * aim * bracket["slope"], row, column)
        if bracket["lower"] < lower + aim / 4:
            bracket["slope"] = max(bracket["slope"] / 2, 1 - slab.discount)
    return position
