"""The kernel of every boundary policy.

Arms are independent, so the order of their stays matters only at a checkpoint. Long stays are played one by
one, with their exact θ, and the pooled ones between them are only counted, for as long as all of them fit
before the checkpoint with probability 1 − 1e-20. One multinomial draw then settles those that were counted.
Close to a checkpoint, short stays are drawn one by one from their table. The arm that makes its pull is
always one that is played.

One call plays one epoch. Its end is like a checkpoint, but that the arm in play finishes its stay.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from pipeline.kernels.jit import helper, inline, kernel
from pipeline.simulation.boundaries.jump_lines import JumpLines, last_failure
from pipeline.simulation.boundaries.levels import Pools
from pipeline.simulation.boundaries.stay import pull_to_later_failure, stay
from pipeline.simulation.draws.arm_table import ArmTable, arm_at, count_at_most
from pipeline.simulation.draws.distributions import binomial, gamma, geometric, log_reciprocal, poisson
from pipeline.simulation.draws.stream import STREAM_SIZE, Stream, uniform
from pipeline.simulation.draws.tail_bounds import OVERRUN, safe_count, safe_room
from pipeline.simulation.ledger import ARM, TOTALS, Arm, Totals, credit, open_arm, set_arm, start_path
from pipeline.simulation.paths import Batch, Gauge
from pipeline.simulation.recorder import Record, record, report

PoolLevel = Record
# What a path is doing at a checkpoint.
_BETWEEN_ARMS, _ON_AN_ARM, _ON_THE_BEST = 0, 1, 2


class EpochTables(NamedTuple):
    """One boundary, for the arms that come after fewer than `end_pulls` pulls and `end_arms` arms."""

    boundary: JumpLines
    pools: Pools
    end_pulls: float
    end_arms: float


class PausedRows(NamedTuple):
    """Where each row of a batch stands between one epoch and the next."""

    recorded: np.ndarray  # how many checkpoints; −1 before the start
    totals: np.ndarray
    arms: np.ndarray  # the arm in play, and the best that has been left
    streams: np.ndarray


def unstarted(count: int) -> PausedRows:
    streams = np.empty((count, STREAM_SIZE), np.uint64)
    return PausedRows(np.full(count, -1), np.empty(count, TOTALS), np.empty((count, 2), ARM), streams)


@inline
def _credit_short(pools: Pools, totals: Totals, successes: int, arms: float) -> None:
    outcome = pools.outcomes[successes]
    totals.successes += arms * successes
    totals.pulls += arms * outcome.pulls
    totals.pseudo_regret += arms * outcome.pulls * outcome.shortfall


@inline
def _settle_outcomes(pools: Pools, level: PoolLevel, arms: float, totals: Totals, rng: Stream) -> None:
    """Share these arms among the short outcomes: by binomials while many are left, and then singly."""
    of_last, last, successes = pools.chance_of_last[level.first_outcome :], level.size - 1, 0
    while arms > successes + 2 and successes < last:
        whole, later = of_last[last - successes], of_last[last - successes - 1]
        here = binomial(rng, arms, pools.outcomes[successes].chance / whole, later / whole)
        _credit_short(pools, totals, successes, here)
        arms, successes = arms - here, successes + 1
    if successes == last:
        _credit_short(pools, totals, last, arms)
        return
    of_last = of_last[: last - successes + 1]
    for _ in range(int(arms)):
        _credit_short(pools, totals, last - count_at_most(of_last, uniform(rng) * of_last[-1]), 1.0)


@inline
def _settle_types(types: np.ndarray, wall: float, arms: float, totals: Totals, rng: Stream) -> None:
    """Share these arms, which are left at failure `wall`, among the types, and draw their successes."""
    mean = weighted_shortfall = 0.0
    totals.pulls += arms * wall
    for kind in types:
        share = min(kind.weight / kind.weight_from_here, 1.0)
        here = binomial(rng, arms, share, 1 - share) if arms else 0.0
        if here:
            successes = gamma(rng, here * wall) * kind.odds
            arms, mean = arms - here, mean + successes
            weighted_shortfall += successes * kind.shortfall
            totals.pseudo_regret += here * wall * kind.shortfall
    if mean:
        successes = poisson(rng, mean)
        totals.successes += successes
        totals.pulls += successes
        totals.pseudo_regret += successes * weighted_shortfall / mean


@helper
def _open_long_arm(
    pools: Pools, level: PoolLevel, table: ArmTable, arm: Arm, totals: Totals, rng: Stream
) -> None:
    """Draw θ and the successes so far, by rejection, for an arm that has just outlasted the short stays."""
    so_far = pools.long_so_far[level.first_strip : level.first_strip + level.strips]
    while True:
        strip = pools.strips[level.first_strip + count_at_most(so_far, uniform(rng) * so_far[-1])]
        set_arm(arm, table.c, *arm_at(table, strip.best_rank + uniform(rng) * strip.width))
        height = uniform(rng) * strip.long_at_best
        log_success = -log_reciprocal(arm.theta, arm.failure_chance)
        log_failure = -log_reciprocal(arm.failure_chance, arm.theta) if level.span > level.size else 0.0
        for state in range(level.states):
            successes = float(level.size + state)
            failures = level.span - successes
            log_chance = successes * log_success + (failures * log_failure if failures else 0.0)
            height -= math.exp(pools.log_orders[level.first_state + state] + log_chance)
            if height < 0:
                credit(arm, totals, successes, failures)
                return


@inline
def _fitting(level: PoolLevel, room: float) -> float:
    return max(np.floor(room / level.span), safe_count(room, level.mean, level.variance, level.span))


@inline
def _most_pulls(level: PoolLevel, arms: float) -> float:
    """The inverse of `_fitting`."""
    return min(arms * level.span, safe_room(arms, level.mean, level.variance, level.span))


@inline
def _play_pooled(
    boundary: JumpLines,
    pools: Pools,
    level: PoolLevel,
    table: ArmTable,
    most_arms: float,
    arm: Arm,
    to_beat: float,
    totals: Totals,
    last: float,
    gauge: Gauge,
    rng: Stream,
) -> int:
    """Play arms while they surely fit by pull `last`, or until one is left with over `to_beat` successes."""
    counted, state, arm.successes = 0.0, _BETWEEN_ARMS, -1.0
    while state == _BETWEEN_ARMS and arm.successes <= to_beat:
        spare = min(_fitting(level, last - totals.pulls - level.span) - counted, most_arms - totals.arms)
        gap = min(geometric(rng, level.gap_rate), max(spare, 0.0))
        counted, totals.arms = counted + gap, totals.arms + gap
        if not gap < spare:
            break
        report(gauge, totals.pulls + counted * level.mean)
        totals.arms += 1
        if level.size:
            _open_long_arm(pools, level, table, arm, totals, rng)
        else:
            set_arm(arm, table.c, *arm_at(table, uniform(rng) * level.long))
        if not stay(arm, boundary, totals, last - _most_pulls(level, counted), rng):
            state = _ON_AN_ARM
    if level.size:
        _settle_outcomes(pools, level, counted, totals, rng)
    else:
        wall = last_failure(boundary.steps, 0.0, 1.0)
        _settle_types(pools.types[level.first_type :], wall, counted, totals, rng)
    if totals.pulls > last:
        raise RuntimeError(OVERRUN)
    return state


@inline
def _play_tabulated(
    pools: Pools,
    level: PoolLevel,
    table: ArmTable,
    most_arms: float,
    arm: Arm,
    totals: Totals,
    last: float,
    rng: Stream,
) -> int:
    """Draw short stays singly from their table, while any would fit by pull `last`, or until one is long."""
    arm.successes = -1.0
    while totals.pulls + level.span <= last and totals.arms < most_arms:
        totals.arms += 1
        chance = uniform(rng) - level.long
        if chance < 0:
            _open_long_arm(pools, level, table, arm, totals, rng)
            return _ON_AN_ARM
        successes = min(pools.guide[int(chance * len(pools.guide))], level.size - 1)
        while pools.outcomes[successes].chance_so_far <= chance and successes < level.size - 1:
            successes += 1
        _credit_short(pools, totals, successes, 1.0)
    return _BETWEEN_ARMS


@helper
def _advance(
    epoch: EpochTables,
    table: ArmTable,
    recall_after: float,
    arms: np.ndarray,
    state: int,
    totals: Totals,
    end: float,
    gauge: Gauge,
    rng: Stream,
) -> int:
    """Play to the checkpoint, or until the next arm belongs to a later epoch."""
    boundary, pools, levels = epoch.boundary, epoch.pools, epoch.pools.levels
    arm, best, recalls = arms[0], arms[1], recall_after < math.inf
    last, most_arms = min(end, epoch.end_pulls) - 1, min(recall_after, epoch.end_arms)
    pooled = tabulated = len(levels) - 1
    while totals.pulls < end and state != _ON_THE_BEST:
        # With recall, no pooled stay may be the best so far.
        to_beat, room = best.successes if recalls else math.inf, last + 1 - totals.pulls
        if state == _BETWEEN_ARMS:
            if room <= 0 or totals.arms >= epoch.end_arms:
                return state
            report(gauge, totals.pulls)
            while pooled >= 0 and (
                levels[pooled].least_room > room or levels[pooled].most_successes > to_beat
            ):
                pooled -= 1
            while tabulated >= 0 and (
                levels[tabulated].single_room > room or levels[tabulated].most_successes > to_beat
            ):
                tabulated -= 1
            if pooled >= 0:
                level = levels[pooled]
                state = _play_pooled(
                    boundary, pools, level, table, most_arms, arm, to_beat, totals, last, gauge, rng
                )
            elif tabulated >= 0:
                state = _play_tabulated(pools, levels[tabulated], table, most_arms, arm, totals, last, rng)
            else:
                open_arm(arm, table, totals, rng)
                state = _ON_AN_ARM
        if state == _ON_AN_ARM and stay(arm, boundary, totals, end, rng):
            state = _BETWEEN_ARMS
        if recalls and state == _BETWEEN_ARMS:
            if arm.successes > to_beat:
                arms[1], pooled, tabulated = arms[0], len(levels) - 1, len(levels) - 1
            if totals.arms == recall_after:
                state = _ON_THE_BEST
    if totals.pulls < end:
        pull_to_later_failure(best, math.inf, totals, end - totals.pulls, rng)
    return state


@partial(kernel, _nrt=False)  # it allocates nothing, and counting references would slow each checkpoint
def play_epoch(
    epoch: EpochTables, table: ArmTable, recall_after: float, rows: PausedRows, batch: Batch
) -> tuple[float, float]:
    """Play each row through the epoch. Return the fewest pulls and arms of any that goes on, or infinity."""
    fewest_pulls = fewest_arms = math.inf
    for row in range(len(rows.recorded)):
        totals, arms, rng = rows.totals[row], rows.arms[row], rows.streams[row]
        if rows.recorded[row] < 0:
            start_path(batch, row, totals, table, rng)
            rows.recorded[row], arms[1].successes = 0, -1.0
        state = int(np.int64(_BETWEEN_ARMS))  # a literal would compile `_advance` twice
        for column in range(rows.recorded[row], len(batch.checkpoints)):
            end = float(batch.checkpoints[column])
            state = _advance(epoch, table, recall_after, arms, state, totals, end, batch.gauge, rng)
            if totals.pulls < end:
                fewest_pulls, fewest_arms = min(fewest_pulls, totals.pulls), min(fewest_arms, totals.arms)
                break
            record(batch, row, column, totals)
            rows.recorded[row] += 1
    return fewest_pulls, fewest_arms
