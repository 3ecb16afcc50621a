"""The kernel of the threshold policies.

Arms are independent, so the order of their stays matters only at a checkpoint. Long stays are played one by
one, with their exact θ, and the short ones between them are only counted, for as long as all of them surely
fit before the checkpoint. A multinomial draw then settles those that were counted. Close to a
checkpoint, short stays are drawn one by one from their table, and at the last every arm is played.
"""

import math

import numpy as np

from pipeline.jit import helper, inline, kernel
from pipeline.policies.thresholds import Boundary
from pipeline.priors.base import Floats
from pipeline.simulation.arm_table import ArmTable, arm_at, count_at_most
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.draws import binomial, gamma, geometric, log_reciprocal, poisson
from pipeline.simulation.paths import Paths, Streams
from pipeline.simulation.rivals.ledger import (
    ARM,
    TOTALS,
    Arm,
    Record,
    Totals,
    credit,
    open_arm,
    record,
    run_end,
    set_arm,
    start_run,
)
from pipeline.simulation.rivals.short_stays import ShortStays
from pipeline.simulation.rivals.stays import leaves, stay
from pipeline.simulation.stream import Stream, new_stream, restart, uniform
from pipeline.simulation.sure import OVERRUN, sure_count, sure_room

_NEVER = Boundary(0.0, 0.0, 0.0, 1.0, 1.0, math.inf)
# What a run is doing at a checkpoint.
_BETWEEN_ARMS, _ON_AN_ARM, _ON_THE_BEST = 0, 1, 2


@inline
def _credit_short(short: ShortStays, totals: Totals, successes: int, arms: float) -> None:
    pulls = arms * (successes + short.failures[successes])
    totals.successes += arms * successes
    totals.pulls += pulls
    totals.pseudo_regret += pulls * short.shortfall[successes]


@inline
def _settle(short: ShortStays, level: int, arms: float, totals: Totals, rng: Stream) -> None:
    """Share these arms among the short outcomes: by binomials while many are left, and then singly."""
    of_last, last = short.chance_of_last[level], short.levels[level].size - 1
    successes = 0
    while arms > successes + 2 and successes < last:
        whole, later = of_last[last - successes], of_last[last - successes - 1]
        here = binomial(rng, arms, short.chance[successes] / whole, later / whole)
        _credit_short(short, totals, successes, here)
        arms, successes = arms - here, successes + 1
    if successes == last:
        _credit_short(short, totals, last, arms)
        return
    of_last = of_last[: last - successes + 1]
    for _ in range(int(arms)):
        _credit_short(short, totals, last - count_at_most(of_last, uniform(rng) * of_last[-1]), 1.0)


@inline
def _settle_types(types: np.ndarray, k: float, arms: float, totals: Totals, rng: Stream) -> None:
    """Share these arms among the types, and draw their successes together."""
    mean = weighted_shortfall = 0.0
    totals.pulls += arms * k
    for kind in types:
        share = min(kind.weight / kind.weight_from_here, 1.0)
        here = binomial(rng, arms, share, 1 - share) if arms else 0.0
        if here:
            successes = gamma(rng, here * k) * kind.odds
            arms, mean = arms - here, mean + successes
            weighted_shortfall += successes * kind.shortfall
            totals.pseudo_regret += here * k * kind.shortfall
    if mean:
        successes = poisson(rng, mean)
        totals.successes += successes
        totals.pulls += successes
        totals.pseudo_regret += successes * weighted_shortfall / mean


@helper
def _open_long_arm(
    short: ShortStays, level: int, table: ArmTable, arm: Arm, totals: Totals, rng: Stream
) -> None:
    """Draw θ and the failures so far, by rejection, for an arm that has just had its L-th success."""
    size, so_far = short.levels[level].size, short.envelope_so_far[level]
    while True:
        strip = count_at_most(so_far, uniform(rng) * so_far[-1])
        best, worst = short.rank_edges[strip], short.rank_edges[strip + 1]
        set_arm(arm, table.c, *arm_at(table, best + uniform(rng) * (worst - best)))
        height, failure = uniform(rng) * short.envelope[level, strip], 1 - table.c + arm.shortfall
        log_term = -size * log_reciprocal(arm.theta, failure)
        log_failure = math.log(failure) if short.failures[size - 1] > 1 else 0.0
        for failures in range(int(short.failures[size - 1])):
            height -= math.exp(short.log_ways[level, failures] + log_term)
            if height < 0:
                credit(arm, totals, float(size), float(failures))
                return
            log_term += log_failure


@inline
def _fitting(pool: Record, room: float) -> float:
    return max(np.floor(room / pool.span), sure_count(room, pool.mean, pool.variance, pool.span))


@inline
def _most_pulls(pool: Record, arms: float) -> float:
    """The inverse of `_fitting`."""
    return min(arms * pool.span, sure_room(arms, pool.mean, pool.variance, pool.span))


@helper
def _play_pooled(
    short: ShortStays,
    level: int,
    table: ArmTable,
    boundary: Boundary,
    arm: Arm,
    to_beat: float,
    totals: Totals,
    end: float,
    rng: Stream,
) -> int:
    """Play arms while they surely fit, or until a long one is left with more than `to_beat` successes."""
    pool, counted, state = short.levels[level], 0.0, _BETWEEN_ARMS
    arm.successes = -1.0
    while state == _BETWEEN_ARMS and arm.successes <= to_beat:
        spare = min(
            _fitting(pool, end - totals.pulls - pool.span) - counted, boundary.most_arms - totals.arms
        )
        gap = min(geometric(rng, pool.gap_rate), max(spare, 0.0))
        counted, totals.arms = counted + gap, totals.arms + gap
        if gap >= spare:
            break
        totals.arms += 1
        if pool.size:
            _open_long_arm(short, level, table, arm, totals, rng)
        else:
            set_arm(arm, table.c, *arm_at(table, uniform(rng) * pool.long))
        if not stay(arm, boundary, totals, end - _most_pulls(pool, counted), rng):
            state = _ON_AN_ARM
    if pool.size:
        _settle(short, level, counted, totals, rng)
    else:
        _settle_types(short.types[pool.first_type :], boundary.failures, counted, totals, rng)
    if totals.pulls > end:
        raise RuntimeError(OVERRUN)
    return state


@inline
def _play_tabulated(
    short: ShortStays,
    level: int,
    table: ArmTable,
    most_arms: float,
    arm: Arm,
    totals: Totals,
    end: float,
    rng: Stream,
) -> int:
    """Draw short stays one by one from their table, while any of them would fit, or until an arm is long."""
    pool, arm.successes = short.levels[level], -1.0
    while totals.pulls + pool.span < end and totals.arms < most_arms:
        totals.arms += 1
        chance = uniform(rng) - pool.long
        if chance < 0:
            _open_long_arm(short, level, table, arm, totals, rng)
            return _ON_AN_ARM
        successes = min(short.guide[int(chance * len(short.guide))], pool.size - 1)
        while short.chance_so_far[successes] <= chance and successes < pool.size - 1:
            successes += 1
        _credit_short(short, totals, successes, 1.0)
    return _BETWEEN_ARMS


@inline
def _highest_level(short: ShortStays, boundary: Boundary) -> int:
    """Return the highest level whose short stays all end under this boundary, or −1."""
    for level in range(len(short.levels)):
        last = short.levels[level].size - 1
        if last >= 0 and not leaves(boundary, float(last), short.failures[last]):
            return level - 1
    return len(short.levels) - 1


@inline
def _level_for(short: ShortStays, highest: int, least_room: Floats, room: float, to_beat: float) -> int:
    """Return the highest level that has room, or −1. None of its short stays may be the best so far."""
    level = highest
    while level >= 0 and (least_room[level] > room or short.levels[level].size - 1 > to_beat):
        level -= 1
    return level


@helper
def _advance(
    short: ShortStays,
    highest: int,
    table: ArmTable,
    boundary: Boundary,
    arms: np.ndarray,
    state: int,
    totals: Totals,
    end: float,
    rng: Stream,
) -> int:
    """Play to the checkpoint. `arms` holds the arm in play, and the best that has been left."""
    arm, best, recalls = arms[0], arms[1], boundary.most_arms < math.inf
    pooled = tabulated = highest
    while totals.pulls < end and state != _ON_THE_BEST:
        to_beat = best.successes if recalls else math.inf
        if state == _BETWEEN_ARMS:
            pooled = _level_for(short, pooled, short.levels["least_room"], end - totals.pulls, to_beat)
            tabulated = _level_for(short, tabulated, short.levels["single_room"], end - totals.pulls, to_beat)
            if pooled >= 0:
                state = _play_pooled(short, pooled, table, boundary, arm, to_beat, totals, end, rng)
            elif tabulated >= 0:
                state = _play_tabulated(short, tabulated, table, boundary.most_arms, arm, totals, end, rng)
            else:
                open_arm(arm, table, totals, rng)
                state = _ON_AN_ARM
        if state == _ON_AN_ARM and stay(arm, boundary, totals, end, rng):
            state = _BETWEEN_ARMS
        if recalls and state == _BETWEEN_ARMS:
            if arm.successes > to_beat:
                arms[1], pooled, tabulated = arms[0], highest, highest
            if totals.arms == boundary.most_arms:
                state = _ON_THE_BEST
    if state == _ON_THE_BEST:
        stay(best, _NEVER, totals, end, rng)
    return state


@kernel
def fill_paths(
    short: ShortStays,
    table: ArmTable,
    boundaries: Floats,
    checkpoints: Checkpoints,
    streams: Streams,
    paths: Paths,
) -> None:
    rng, arms, kept_totals = new_stream(), np.zeros(2, ARM), np.zeros(1, TOTALS)
    totals = kept_totals[0]
    for row in range(len(paths.successes)):
        restart(rng, streams.key, streams.first + row)
        for run, fields in enumerate(boundaries):
            boundary = Boundary(fields[0], fields[1], fields[2], fields[3], fields[4], fields[5])
            highest, arms[1].successes = _highest_level(short, boundary), -1.0
            state = int(np.int64(_BETWEEN_ARMS))  # a literal would compile `_advance` twice
            start_run(totals, table, rng)
            for column in range(run, run_end(run, len(boundaries), len(checkpoints))):
                end = float(checkpoints[column])
                state = _advance(short, highest, table, boundary, arms, state, totals, end, rng)
                record(totals, paths, row, column)
