"""The stay's law to any horizon: every arm of the prior, walked through a boundary's stages.

Arms whose counts of failures overlap form a group, which is walked once, with a coin in its middle. Each
arm's chances are the coin's times a likelihood ratio. A group is halved when it grows too wide, it skips
the stages whose edges it cannot reach, and it ends when all of it is left. Only positive terms are summed.
"""

import math
from typing import NamedTuple

import numpy as np

from pipeline.exact.boundaries.arms import WeightedArms
from pipeline.exact.boundaries.counts import (
    Band,
    Buffers,
    Coin,
    apply_edge,
    convolve,
    fill_added,
    reach,
    spacing_for,
)
from pipeline.exact.boundaries.stages import Stages
from pipeline.jit import helper, inline, kernel
from pipeline.priors.base import Floats

# In standard deviations of the count. The coin's chances stay within the floats across so wide a group.
_WIDEST_GROUP = 12.0
# A run meets an arm whose count is outside the band with at most this chance.
_OUTSIDE_THE_BAND = 1e-6
# Each halving of a group waits on a stack, and floats allow no more of them.
_DEEPEST = 64
_MOST_COUNTS = 2**16
_MOST_DEPARTURES = 2**19
# Products of chances: some seconds' work.
_MOST_WORK = 1e10


class Departures(NamedTuple):
    """A finite law that stands for the stay's: amounts that leave, at their mean pulls, by row and total."""

    pulls: Floats
    amounts: Floats


class _Group(NamedTuple):
    """The arms from `low` up to `high`, which are about to play this stage."""

    low: int
    high: int
    stage: int
    coin: Coin
    band: Band


def departures_of(arms: WeightedArms, stages: Stages, horizon: float) -> Departures | None:
    """Return the law, or None if it takes too much work. Arms that pass every stage leave at infinity."""
    found = Departures(*np.empty((2, _MOST_DEPARTURES, 3)))
    # On this scale, the share of failures in t pulls has a standard deviation of 1/(2√t).
    angles = np.maximum.accumulate(np.arctan2(np.sqrt(arms.v), np.sqrt(arms.theta)))
    chances, buffers = np.empty((_DEEPEST, _MOST_COUNTS)), Buffers(*np.empty((4, _MOST_COUNTS)))
    rarity = math.log(horizon / _OUTSIDE_THE_BAND)
    count = _walk(arms, angles, stages, rarity, chances, buffers, np.empty((len(angles), 2)), found)
    return None if count < 0 else Departures(found.pulls[:count].copy(), found.amounts[:count].copy())


@kernel
def _walk(
    arms: WeightedArms,
    angles: Floats,
    stages: Stages,
    rarity: float,
    stacked_chances: Floats,
    buffers: Buffers,
    log_ratios: Floats,
    found: Departures,
) -> int:
    """Return the number of departures, or −1."""
    stack = [_Group(0, len(angles), 0, Coin(0.5, 0.5), Band(0.0, 0.0, 1.0, 1))]
    stacked_chances[0, 0], count, work = 1.0, 0, 0.0
    while stack:
        low, high, stage, earlier_coin, band = stack.pop()
        chances, middle = stacked_chances[len(stack)], (angles[low] + angles[high - 1]) / 2
        coin = Coin(math.cos(middle) ** 2, math.sin(middle) ** 2)
        _change_coin(chances, band, earlier_coin, coin)
        for arm in range(low, high):
            log_ratios[arm, 0], log_ratios[arm, 1] = _log_ratios(Coin(arms.theta[arm], arms.v[arm]), coin)
        best, worst = Coin(arms.theta[low], arms.v[low]), Coin(arms.theta[high - 1], arms.v[high - 1])
        while band.size:
            stage = _first_in_reach(stages, stage, worst, rarity)
            if count == _MOST_DEPARTURES or work > _MOST_WORK:
                return -1
            if stage == len(stages.ends):
                _record(arms, low, high, log_ratios, band, 0, chances, chances, math.inf, found, count)
                count += 1
                break
            end, next_end, first_edge, last_edge = _next_move(stages, stage, band.pulls)
            if 2 * math.sqrt(end) * (angles[high - 1] - angles[low]) > _WIDEST_GROUP:
                cut = low + 1
                while cut < high - 1 and angles[cut] < middle:
                    cut += 1
                for i in range(band.size):
                    stacked_chances[len(stack) + 1, i] = chances[i]
                stack.append(_Group(low, cut, stage, coin, band))
                stack.append(_Group(cut, high, stage, coin, band))
                break
            added, new = _bands(band, best, worst, end, next_end, last_edge, rarity)
            if max(added.size, new.size) > _MOST_COUNTS:
                return -1
            work += band.size * added.size * added.spacing / new.spacing + 100 * (added.size + high - low)
            fill_added(coin, added.pulls, added, buffers.added, new.spacing)
            convolve(chances, band, added, new, buffers)
            if last_edge < math.inf:
                first = apply_edge(chances, band, added, new, first_edge, last_edge, buffers)
                _record(
                    arms,
                    low,
                    high,
                    log_ratios,
                    new,
                    first,
                    buffers.left,
                    buffers.waited,
                    band.pulls,
                    found,
                    count,
                )
                count, stage = count + (first < new.size), stage + 1
            below_edge = min(max(np.floor((last_edge - new.first) / new.spacing) + 2, 0), new.size)
            band = Band(end, new.first, new.spacing, int(below_edge))
            for i in range(band.size):
                chances[i] = buffers.staying[i]
    return count


@helper
def _first_in_reach(stages: Stages, stage: int, worst: Coin, rarity: float) -> int:
    while stage < len(stages.ends):
        start, end = stages.ends[stage - 1] if stage else 0.0, stages.ends[stage]
        highest = end * worst.v + reach(worst, end, rarity)
        if min(stages.last_edges[stage], stages.first_edges[stage] + (end - start) * worst.v) < min(
            highest, end
        ):
            break
        stage += 1
    return stage


@helper
def _next_move(stages: Stages, stage: int, pulls: float) -> tuple[float, float, float, float]:
    """Return the ends of the next two moves, and the first's edges. It is the stage, or a jump towards it."""
    start, end = stages.ends[stage - 1] if stage else 0.0, stages.ends[stage]
    if pulls == start:
        next_end = stages.ends[stage + 1] if stage + 1 < len(stages.ends) else math.inf
        return end, next_end, stages.first_edges[stage], stages.last_edges[stage]
    # A longer jump would add many times more counts than the band holds.
    furthest = 16 * pulls + 1024
    return (
        (start, end, math.inf, math.inf) if start <= 2 * furthest else (furthest, start, math.inf, math.inf)
    )


@helper
def _bands(
    old: Band, best: Coin, worst: Coin, end: float, next_end: float, edge: float, rarity: float
) -> tuple[Band, Band]:
    """Return the counts that a move may add, and those at which it may end."""
    pulls = end - old.pulls
    spacing = spacing_for(best, worst, min(pulls, next_end - end))
    fewest = max(pulls * best.v - reach(best, pulls, rarity), 0.0)
    most = min(pulls * worst.v + reach(worst, pulls, rarity), pulls)
    lowest = max(old.first + fewest, end * best.v - reach(best, end, rarity))
    highest = min(old.first + (old.size - 1) * old.spacing + most, end * worst.v + reach(worst, end, rarity))
    new = _band(end, lowest, highest, spacing, edge - spacing / 2 if spacing > 1 and edge < math.inf else 0.0)
    return _band(pulls, fewest, most, min(spacing, old.spacing), new.first - old.first), new


@helper
def _band(pulls: float, lowest: float, highest: float, spacing: float, through: float) -> Band:
    first = through + spacing * np.ceil((lowest - through) / spacing)
    return Band(pulls, first, spacing, max(int(np.floor((highest - first) / spacing)) + 1, 0))


@helper
def _log_ratios(arm: Coin, coin: Coin) -> tuple[float, float]:
    """Return the log-likelihood ratios of a success and of a failure. Their errors cancel over 1e15 pulls."""
    better = arm.theta - coin.theta if coin.theta < 0.5 else coin.v - arm.v
    return _log_ratio(arm.theta, better, coin.theta), _log_ratio(arm.v, -better, coin.v)


@inline
def _log_ratio(chance: float, difference: float, other: float) -> float:
    return math.log1p(difference / other) if abs(difference) < other / 2 else math.log(chance / other)


@helper
def _change_coin(chances: Floats, band: Band, earlier: Coin, coin: Coin) -> None:
    per_success, per_failure = _log_ratios(coin, earlier)
    for i in range(band.size):
        failures = band.first + i * band.spacing
        chances[i] *= math.exp(failures * per_failure + (band.pulls - failures) * per_success)


@helper
def _record(
    arms: WeightedArms,
    low: int,
    high: int,
    log_ratios: Floats,
    band: Band,
    first: int,
    left: Floats,
    waited: Floats,
    start: float,
    found: Departures,
    row: int,
) -> None:
    """Fill a row with what leaves from the band's counts, from `first` on, summed over the group's arms."""
    amounts, pulls = found.amounts[row], found.pulls[row]
    for total in range(3):
        amounts[total] = pulls[total] = 0.0
    for arm in range(low, high if first < band.size else low):
        per_success, per_failure = log_ratios[arm, 0], log_ratios[arm, 1]
        per_count = (per_failure - per_success) * band.spacing
        # Horner's rule ends at the largest ratio, so that only negligible terms underflow.
        begin, stop, step = (first, band.size, 1) if per_count > 0 else (band.size - 1, first - 1, -1)
        shrink, chance, wait = math.exp(-abs(per_count)), 0.0, 0.0
        for j in range(begin, stop, step):
            chance, wait = chance * shrink + left[j], wait * shrink + waited[j]
        failures = band.first + (stop - step) * band.spacing
        ratio = math.exp(failures * per_failure + (band.pulls - failures) * per_success)
        for total in range(3):
            amounts[total] += arms.amounts[arm, total] * ratio * chance
            pulls[total] += arms.amounts[arm, total] * ratio * wait
    for total in range(3):
        pulls[total] = start + (pulls[total] / amounts[total] if amounts[total] > 0 else 0.0)
