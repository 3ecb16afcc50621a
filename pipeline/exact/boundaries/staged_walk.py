"""The stay's law to any horizon: every arm of the prior, walked through a boundary's stages.

Arms whose counts of failures overlap form a group, which is walked once, with a coin in its middle. A group
is halved when it grows too wide, it skips the stages whose edges it cannot reach, and it ends when all of it
is left. Only positive terms are summed, so the rarest stays keep their digits.
"""

import math
from typing import NamedTuple

import numpy as np

from pipeline.exact.boundaries.arm_groups import Group, Ratios, record, take_up
from pipeline.exact.boundaries.departures import Departures
from pipeline.exact.boundaries.edge_scale import scale_for_edge
from pipeline.exact.boundaries.failure_counts import (
    Buffers,
    Coin,
    CountGrid,
    apply_edge,
    close_reach,
    convolve,
    fill_added,
    first_past,
    reach,
    spacing_for,
)
from pipeline.exact.boundaries.stages import Stages, stages_of
from pipeline.kernels.jit import helper, kernel
from pipeline.policies.step_function import StepFunction
from pipeline.priors.base import Floats, Prior
from pipeline.stays.nodes import Nodes, nodes_met

# In standard deviations of the count. The coin's chances stay within the floats across so wide a group.
_WIDEST_GROUP = 12.0
# A run meets an arm whose count is outside the grid with at most this chance.
_OUTSIDE_THE_GRID = 1e-6
# Each halving of a group waits on a stack, and 1e15 pulls call for at most 25.
_DEEPEST = 32
_MOST_COUNTS = 2**16
_MOST_DEPARTURES = 2**19
# Products of chances: about two seconds' work.
_MOST_WORK = 4e9


class _Move(NamedTuple):
    """A stage, or a jump towards one, which has no edges."""

    end: float
    next_end: float
    first_edge: float
    last_edge: float


def staged_departures(
    prior: Prior, needed: StepFunction, poor_up_to: float | None, horizon: float, growth: float
) -> tuple[Departures, Floats] | None:
    """Return the law up to the horizon and the stages' ends, or None if that takes too much work.

    Less `growth` is more exact. Arms that pass every stage leave at infinity.
    """
    stages = stages_of(needed, horizon, growth)
    if stages is None:
        return None
    scale = scale_for_edge(prior, stages.ends, stages.last_edges, growth)
    law = _departures(nodes_met(prior, scale, poor_up_to, horizon), stages, horizon)
    return None if law is None else (law, stages.ends)


def _departures(arms: Nodes, stages: Stages, horizon: float) -> Departures | None:
    # On this scale, the share of failures in t pulls has a standard deviation of 1/(2√t).
    angles = np.maximum.accumulate(-np.arctan2(np.sqrt(arms.v), np.sqrt(arms.theta)))
    chances, buffers = np.empty((_DEEPEST, _MOST_COUNTS)), Buffers(*np.empty((6, _MOST_COUNTS)))
    ratios, found = Ratios(*np.empty((5, len(angles)))), Departures(*np.empty((2, _MOST_DEPARTURES, 3)))
    rows = _walk(arms, angles, stages, math.log(horizon / _OUTSIDE_THE_GRID), chances, buffers, ratios, found)
    return None if rows < 0 else Departures(found.pulls[:rows].copy(), found.amounts[:rows].copy())


@kernel
def _walk(
    arms: Nodes,
    angles: Floats,
    stages: Stages,
    rarity: float,
    stacked_chances: Floats,
    buffers: Buffers,
    ratios: Ratios,
    found: Departures,
) -> int:
    """Return the number of departures, or −1."""
    # Groups that wait: their arms, their next stage, and the coin and grid of their row of `stacked_chances`.
    stack = [(0, len(angles), 0, Coin(0.5, 0.5), CountGrid(0.0, 0.0, 1.0, 1))]
    stacked_chances[0, 0], rows, work = 1.0, 0, 0.0
    while stack:
        low, high, stage, coin, grid = stack.pop()
        chances, middle = stacked_chances[len(stack)], (angles[low] + angles[high - 1]) / 2
        group = Group(low, high, Coin(math.cos(middle) ** 2, math.sin(middle) ** 2))
        take_up(group, arms, ratios, chances, grid, coin)
        worst, best = Coin(arms.theta[low], arms.v[low]), Coin(arms.theta[high - 1], arms.v[high - 1])
        while grid.size:
            if rows == _MOST_DEPARTURES or work > _MOST_WORK:
                return -1
            stage = _first_in_reach(stages, stage, worst, rarity)
            if stage == len(stages.ends):
                record(group, arms, ratios, grid, chances, chances, math.inf, found, rows)
                rows += 1
                break
            move = _next_move(stages, stage, grid.pulls)
            if 2 * math.sqrt(move.end) * (angles[high - 1] - angles[low]) > _WIDEST_GROUP:
                cut = low + 1
                while angles[cut] < middle:
                    cut += 1
                _copy(chances, stacked_chances[len(stack) + 1], grid.size)
                stack.append((cut, high, stage, group.coin, grid))
                stack.append((low, cut, stage, group.coin, grid))
                break
            added, new = _grids(grid, best, worst, move, rarity)
            if max(added.size, new.size) > _MOST_COUNTS:
                return -1
            work += grid.size * added.size * added.spacing / new.spacing + 100 * (added.size + high - low)
            fill_added(group.coin, added, buffers.added, new.spacing)
            convolve(chances, grid, buffers.added, added, new, buffers.staying)
            if move.last_edge < math.inf:
                stage += 1
                first = apply_edge(chances, grid, added, new, move.first_edge, move.last_edge, buffers)
                if first < new.size:
                    leaving = CountGrid(
                        new.pulls, new.first + first * new.spacing, new.spacing, new.size - first
                    )
                    left, waited = buffers.left[first:], buffers.waited[first:]
                    record(group, arms, ratios, leaving, left, waited, grid.pulls, found, rows)
                    rows += 1
            grid = CountGrid(new.pulls, new.first, new.spacing, first_past(new, move.last_edge))
            _copy(buffers.staying, chances, grid.size)
    return rows


@helper
def _copy(source: Floats, target: Floats, size: int) -> None:
    for i in range(size):
        target[i] = source[i]


@helper
def _first_in_reach(stages: Stages, stage: int, worst: Coin, rarity: float) -> int:
    while stage < len(stages.ends):
        start, end = stages.ends[stage - 1] if stage else 0.0, stages.ends[stage]
        nearest = min(stages.last_edges[stage], stages.first_edges[stage] + (end - start) * worst.v)
        if nearest < min(end * worst.v + reach(worst, end, rarity), end):
            break
        stage += 1
    return stage


@helper
def _next_move(stages: Stages, stage: int, pulls: float) -> _Move:
    start, end = stages.ends[stage - 1] if stage else 0.0, stages.ends[stage]
    if pulls == start:
        next_end = stages.ends[stage + 1] if stage + 1 < len(stages.ends) else math.inf
        return _Move(end, next_end, stages.first_edges[stage], stages.last_edges[stage])
    # A longer jump would add many times more counts than the grid holds.
    furthest = 16 * pulls + 1024
    if start > 2 * furthest:
        start, end = furthest, start
    return _Move(start, end, math.inf, math.inf)


@helper
def _grids(
    old: CountGrid, best: Coin, worst: Coin, move: _Move, rarity: float
) -> tuple[CountGrid, CountGrid]:
    """Return the counts that a move may add, and those at which it may end."""
    end, pulls = move.end, move.end - old.pulls
    spacing = spacing_for(best, worst, min(pulls, move.next_end - end))
    fewest = max(pulls * best.v - close_reach(best, pulls, rarity), 0.0)
    most = min(pulls * worst.v + close_reach(worst, pulls, rarity), pulls)
    lowest = max(old.first + fewest, end * best.v - reach(best, end, rarity))
    highest = min(old.first + (old.size - 1) * old.spacing + most, end * worst.v + reach(worst, end, rarity))
    through = move.last_edge - spacing / 2 if spacing > 1 and move.last_edge < math.inf else 0.0
    new = _grid(end, lowest, highest, spacing, through)
    return _grid(pulls, fewest, most, min(spacing, old.spacing), new.first - old.first), new


@helper
def _grid(pulls: float, lowest: float, highest: float, spacing: float, through: float) -> CountGrid:
    first = through + spacing * np.ceil((lowest - through) / spacing)
    return CountGrid(pulls, first, spacing, max(int(np.floor((highest - first) / spacing)) + 1, 0))
