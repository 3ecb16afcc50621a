"""The law of an arm's failures, kept on a grid of evenly spaced counts, and one stage's effect on it.

Once a stage adds many failures, the law is smooth, and every 2ᵏ-th count is enough. The counts then need not
be whole numbers, and are laid so that the stage's edge falls midway between two of them.
"""

import math
from typing import NamedTuple

import numpy as np

from pipeline.kernels.jit import helper, inline
from pipeline.priors.base import Floats
from pipeline.stays.log_chances import log_poisson_pmf

# A bridge crosses the edge with chance exp(−x), which is taken as 0 past this x.
_NEVER_CROSSES = 25.0
_SPACINGS_A_DEVIATION = 1.5


class Coin(NamedTuple):
    theta: float
    v: float


class CountGrid(NamedTuple):
    """The counts `first` + i·`spacing`, for i below `size`, after so many pulls."""

    pulls: float
    first: float
    spacing: float
    size: int


class Buffers(NamedTuple):
    added: Floats  # the chances of the failures that a stage adds
    staying: Floats  # by count at the stage's end, as are the next two
    left: Floats  # the chance of that count, had the arm played on, and of being left
    waited: Floats  # that chance, times the pulls from the stage's start to the leaving
    by_old: Floats  # the two factors of `waited`, by the count at the stage's start and by the count added
    by_added: Floats


@inline
def reach(coin: Coin, pulls: float, rarity: float) -> float:
    """Return how far from its mean the count may be, but for a chance of exp(−rarity), by Bernstein."""
    return math.sqrt(2 * rarity * coin.theta * coin.v * pulls) + rarity / 1.5


@helper
def close_reach(coin: Coin, pulls: float, rarity: float) -> float:
    """Return `reach` after one Newton step towards Bennett's bound, which halves it for small counts."""
    far, variance = reach(coin, pulls, rarity), coin.theta * coin.v * pulls
    return (far + rarity) / math.log1p(far / variance) - variance if variance < rarity else far


@inline
def spacing_for(best: Coin, worst: Coin, pulls: float) -> float:
    """Return a spacing at which sums over the counts are exact, after a stage so long or before one."""
    deviation = math.sqrt(min(best.theta * best.v, worst.theta * worst.v) * pulls)
    return 2.0 ** np.floor(math.log2(max((deviation - 0.5) / _SPACINGS_A_DEVIATION, 1.0)))


@helper
def fill_added(coin: Coin, added: CountGrid, chances: Floats, weight: float) -> None:
    """Fill the binomial chances of the grid's counts, times `weight`."""
    pulls, whole = added.pulls, log_poisson_pmf(added.pulls, added.pulls, 0.0)
    for i in range(added.size):
        failures = added.first + i * added.spacing
        successes = pulls - failures
        excess = failures - pulls * coin.v if coin.v < 0.5 else pulls * coin.theta - successes
        both = log_poisson_pmf(failures, pulls * coin.v, excess)
        both += log_poisson_pmf(successes, pulls * coin.theta, -excess)
        chances[i] = weight * math.exp(both - whole)


@inline
def _place(old: CountGrid, added: CountGrid, new: CountGrid) -> tuple[int, int, int]:
    """Return (a, b, c): from the old count i to the new count j, the added count is number a + b·j − c·i."""
    offset = np.rint((new.first - old.first - added.first) / added.spacing)
    return int(offset), int(new.spacing / added.spacing), int(old.spacing / added.spacing)


@helper
def convolve(
    chances: Floats, old: CountGrid, steps: Floats, added: CountGrid, new: CountGrid, sums: Floats
) -> None:
    """Fill in the law of an old count plus an added one."""
    offset, per_new, per_old = _place(old, added, new)
    for j in range(new.size):
        sums[j] = 0.0
    for i in range(old.size):
        start, chance = offset - per_old * i, chances[i]
        low, high = max(-(start // per_new), 0), min((added.size - 1 - start) // per_new + 1, new.size)
        reached, by = sums[low:], steps[start + per_new * low :]
        if per_new == 1:  # apart, so that it compiles to vector instructions
            for j in range(high - low):
                reached[j] += chance * by[j]
        else:
            for j in range(high - low):
                reached[j] += chance * by[j * per_new]


@inline
def _mills_ratio(x: float) -> float:
    """Return P(Z > x) over the normal density at x, within 0.3% (Börjesson and Sundberg)."""
    return 1 / (0.661 * x + 0.339 * math.sqrt(x * x + 5.51))


@inline
def first_past(grid: CountGrid, edge: float) -> int:
    """Return the first count that is more than a spacing past the edge, so that none of it stays."""
    return int(min(max(np.floor((edge - grid.first) / grid.spacing) + 2, 0), grid.size))


@helper
def apply_edge(
    chances: Floats,
    old: CountGrid,
    added: CountGrid,
    new: CountGrid,
    first_edge: float,
    last_edge: float,
    buffers: Buffers,
) -> int:
    """Move the arms that are left from `staying` to `left`, and return the first count that lost any."""
    offset, per_new, per_old = _place(old, added, new)
    pulls, is_bridged = new.pulls - old.pulls, first_edge < math.inf
    slope = (last_edge - first_edge) / pulls if is_bridged else 0.0
    # Failures and successes overshoot by different amounts, so a walk sees its edge further out ahead of it
    # than behind it. That and the variance below correct the bridge for the binomial's skew.
    skew, variance = 1 - 2 * slope, slope * (1 - slope) * pulls
    # With the edge between two counts, this end correction takes the sum's error from spacing² to spacing⁴.
    end_share = (1 - new.spacing**-2) / 24
    per_deviation = 1 / math.sqrt(variance)
    gone = first_past(new, last_edge)
    if gone < new.size:
        # Past the edge every arm is left, and its wait is a product of two factors, so a convolution sums it.
        for i in range(old.size):
            lead = (first_edge + skew / 6 if is_bridged else last_edge + 0.5) - (old.first + i * old.spacing)
            buffers.by_old[i] = chances[i] * max(lead, 0.0)
        for k in range(added.size):
            failures = added.first + k * added.spacing
            if is_bridged:
                distance = max(failures - slope * pulls + skew / 3, 0.0) * per_deviation
                buffers.by_added[k] = buffers.added[k] * pulls * per_deviation * _mills_ratio(distance)
            else:
                buffers.by_added[k] = buffers.added[k] * (pulls + 1) / (failures + 1)
        past = CountGrid(new.pulls, new.first + gone * new.spacing, new.spacing, new.size - gone)
        convolve(buffers.by_old, old, buffers.by_added, added, past, buffers.waited[gone:])
        for j in range(gone, new.size):
            buffers.left[j], buffers.staying[j] = buffers.staying[j], 0.0
    for j in range(gone - 1, -1, -1):
        count = new.first + j * new.spacing
        after = last_edge - count
        start, left, waited, crossed = offset + per_new * j, 0.0, 0.0, False
        share = 1 - end_share if after < 0 else end_share * (after < new.spacing)
        for i in range(min(start // per_old, old.size - 1), max((start - added.size) // per_old, -1), -1):
            earlier = old.first + i * old.spacing
            if is_bridged:
                ahead, behind = max(first_edge - earlier + skew / 6, 0.0), after - skew / 6
                tilted = max(variance - skew * (behind - ahead) / 3, variance / 2)
                exponent = 2 * ahead * behind / tilted
                if exponent > _NEVER_CROSSES:
                    break
                share = math.exp(-exponent) if exponent > 0 else 1.0
                wait = pulls * ahead * per_deviation * _mills_ratio((ahead + abs(behind)) * per_deviation)
            else:  # the mean place of the failure that ends the stay, among those that the stage adds
                wait = (pulls + 1) * max(last_edge + 0.5 - earlier, 0.0) / (count - earlier + 1)
            chance = share * chances[i] * buffers.added[start - per_old * i]
            left, waited, crossed = left + chance, waited + chance * min(wait, pulls), share > 0
        if after > 0 and not crossed:
            return j + 1
        buffers.left[j], buffers.waited[j] = left, waited
        buffers.staying[j] = max(buffers.staying[j] - left, 0.0)
    return 0
