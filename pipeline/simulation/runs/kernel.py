"""The kernel of the failure-run policies, whose cost grows like a power of log(horizon).

Let fresh arms arrive as a Poisson process of rate 1, so that disjoint kinds of arm arrive independently.
A round draws the rare or long-lived arms singly, with their exact θ, for as long as they and a sure bound on
all the other arms fit before the checkpoint. It then settles those others at once, pooled by type. What is
left is that bound's margin, which the next round shrinks in turn. The last stretch goes pull by pull.
Under a schedule, a pooled round also stops surely short of the last arm that shares the current N.
"Sure" means with probability 1 − 1e-20.
"""

import math
from functools import partial

import numpy as np

from pipeline.checks import InputError
from pipeline.kernels.jit import helper, inline, kernel, macro
from pipeline.policies.step_function import StepFunction, first_above, value_at
from pipeline.priors.base import Floats
from pipeline.simulation.draws.arm_table import ArmTable, arm_at, count_at_most, draw_arm
from pipeline.simulation.draws.distributions import exponential, gamma, poisson
from pipeline.simulation.draws.stream import Stream, new_stream, uniform
from pipeline.simulation.draws.tail_bounds import OVERRUN, fits_within_bound, most_that_fit
from pipeline.simulation.paths import Batch, Gauge
from pipeline.simulation.recorder import Record, record, report, start_replicate
from pipeline.simulation.runs.attempts import (
    DRAWN,
    ENDLESS,
    NO_ARM,
    OPEN,
    POSITION,
    Position,
    attempts_length,
    draw_open_arm,
    mean_attempt,
    play_drawn_arm,
    set_rate,
    set_successes,
)
from pipeline.simulation.runs.round_plan import LONGEST_TALLIED_RUN, SINGLE_ARM_COST, RoundPlan
from pipeline.simulation.runs.stepping import step_word

# A pooled node or the arm in play: either has theta, shortfall, rate and growth.
ArmType = Record
Pool = Record
_LIKELY_RUNS = 64
_SCHEDULE_FAULT = "The schedule raises or gives NaN at some arm. Make it answer from 1 to 1e15."


@helper
def _start_block(schedule: StepFunction, bands: Floats, position: Position) -> None:
    """Read from the schedule the next arm's N, and how many arms share it."""
    run_limit, next_block = value_at(schedule, position.block_end + 1), position.block_end + 2
    if not value_at(schedule, next_block) > run_limit:
        next_block = first_above(schedule, run_limit, next_block)
    if math.isnan(run_limit + next_block):
        raise InputError(_SCHEDULE_FAULT)
    position.first_run, position.block_end = min(run_limit, ENDLESS), min(next_block - 1, ENDLESS)
    band = count_at_most(bands[1], run_limit - 1)
    position.band = band * (bands[0, band] <= run_limit <= bands[1, band])


@inline
def _tail_run(tail: Floats, rng: Stream) -> float:
    """Draw N given that it is past the table: its hazard exceeds the table's by an exponential variable."""
    log_hazard = math.log(math.exp(tail[1, 0]) + exponential(rng))
    i = max(count_at_most(tail[1], log_hazard), 1)
    slope = (tail[0, i] - tail[0, i - 1]) / (tail[1, i] - tail[1, i - 1])
    return min(np.ceil(math.exp(tail[0, i - 1] + slope * (log_hazard - tail[1, i - 1]))), ENDLESS)


@inline
def _run_offset_between(plan: RoundPlan, shortest: int, longest: int, rng: Stream) -> float:
    """Draw N's offset given that it lies in this range. Past the table's end lies the law's tail."""
    last = len(plan.run_pmf) - 1
    if shortest > last:
        return max(_tail_run(plan.tail, rng) - plan.first_run, last + 1.0)
    if shortest == longest:
        return float(longest)
    band = plan.run_weight_of_last[last - longest : last - shortest + 1]
    longer = plan.run_weight_of_last[last - longest - 1] if longest < last else 0.0
    weight = longer + uniform(rng) * (band[-1] - longer)
    # A table can be long, with nearly all its weight on its shortest runs.
    skipped = len(band) - _LIKELY_RUNS if len(band) > _LIKELY_RUNS and band[-_LIKELY_RUNS] <= weight else 0
    return float(longest - skipped - count_at_most(band[skipped:], weight))


@inline
def _run_offset(plan: RoundPlan, rng: Stream) -> float:
    last = len(plan.run_pmf) - 1
    in_tail = plan.tail.size > 0 and uniform(rng) > plan.run_weight_of_last[-1]
    return _run_offset_between(plan, (last + 1) * in_tail, last, rng)


@macro
def _open_single_arm(plan: RoundPlan, table: ArmTable, pool: Pool, position: Position, rng: Stream) -> None:
    """Draw a fresh arm from the panels that are not pooled."""
    if pool.nodes:
        so_far = plan.weight_so_far[pool.first_panel : pool.first_panel + pool.single_panels]
        panel = plan.panels[pool.first_panel + count_at_most(so_far, uniform(rng) * so_far[-1])]
        rank = panel.best_rank + uniform(rng) * panel.rank_width
        offset = _run_offset_between(plan, panel.shortest, panel.longest, rng)
    else:
        rank, offset = uniform(rng), _run_offset(plan, rng)
    position.arms, position.run_limit = position.arms + 1, position.first_run + offset
    position.theta, position.shortfall = arm_at(table, rank)
    set_rate(position, table.c)


@inline
def _draw_spare(plan: RoundPlan, table: ArmTable, position: Position, rng: Stream) -> None:
    """Draw the next stepped arm early, so that the processor works it out while this one is played."""
    position.spare_theta, position.spare_shortfall = draw_arm(table, rng)
    position.spare_run_offset = _run_offset(plan, rng)


@helper
def _step(plan: RoundPlan, table: ArmTable, position: Position, rng: Stream) -> None:
    """Step through the pulls that are left, from an open arm or none."""
    theta, shortfall, run_limit, run = (
        position.theta,
        position.shortfall,
        int(position.run_limit),
        int(position.run),
    )
    if position.state == NO_ARM:
        run = run_limit
    pulls, arms, successes, pseudo_regret = int(position.left), position.arms, 0, 0.0
    while pulls:
        if run == run_limit:
            if arms == position.block_end:
                _start_block(plan.schedule, plan.bands, position)
            arms, run = arms + 1, 0
            theta, shortfall = position.spare_theta, position.spare_shortfall
            run_limit = int(position.first_run + position.spare_run_offset)
            _draw_spare(plan, table, position, rng)
        played, gained, run = step_word(rng, theta, run_limit, run, pulls)
        pulls, successes, pseudo_regret = (
            pulls - played,
            successes + gained,
            pseudo_regret + shortfall * played,
        )
    position.theta, position.shortfall, position.run_limit, position.run = theta, shortfall, run_limit, run
    position.state = OPEN if run < run_limit else NO_ARM
    position.left, position.arms = 0.0, arms
    position.successes += successes
    position.pseudo_regret += pseudo_regret


@inline
def _credit(position: Position, successes: float, pulls: float, shortfall: float) -> None:
    position.successes += successes
    position.pseudo_regret += shortfall * pulls
    position.left -= pulls


@inline
def _tally_length(tally: Floats, length: int, mean: float, shortfall: float) -> None:
    tally[length, 0] += mean
    tally[length, 1] += mean * shortfall


@inline
def _add_attempts(
    kind: ArmType, run_limit: int, clock: float, tallied: int, tally: Floats, position: Position, rng: Stream
) -> None:
    """Add the attempts of arms of one type, whose clocks sum to `clock`. Tally N up to `tallied`."""
    if run_limit > tallied:
        successes = poisson(rng, clock * math.expm1(kind.rate * run_limit))
        _credit(
            position, successes, attempts_length(rng, successes, kind.rate, float(run_limit)), kind.shortfall
        )
        return
    position.longest_tallied = max(position.longest_tallied, run_limit)
    mean = clock * kind.theta
    for length in range(run_limit, 0, -1):
        mean *= kind.growth
        _tally_length(tally, length, mean, kind.shortfall)


@macro
def _add_node(
    plan: RoundPlan, node: ArmType, span: float, tallied: int, tally: Floats, position: Position, rng: Stream
) -> None:
    """Add the arms of one θ and a band of N. Longer limits pass their clocks down to the shortest."""
    clock, first_run = 0.0, int(position.first_run)
    for offset in range(node.longest, node.shortest - 1, -1):
        arms, run_limit = poisson(rng, span * node.weight * plan.run_pmf[offset]), first_run + offset
        if arms:
            position.arms += arms
            _credit(position, 0.0, arms * run_limit, node.shortfall)
            clock += gamma(rng, arms)
        if clock and offset > node.shortest:
            clock *= node.growth
            position.longest_tallied = max(position.longest_tallied, run_limit)
            _tally_length(tally, run_limit, clock * node.theta, node.shortfall)
    if clock:
        _add_attempts(node, first_run + node.shortest, clock, tallied, tally, position, rng)


@macro
def _settle(tally: Floats, position: Position, rng: Stream) -> None:
    """Draw the tallied attempts, one Poisson count for each length, and clear the tally."""
    for length in range(1, position.longest_tallied + 1):
        mean, weighted_shortfall = tally[length, 0], tally[length, 1]
        if mean:
            attempts = poisson(rng, mean)
            _credit(position, attempts, attempts * length, weighted_shortfall / mean)
        tally[length, 0] = tally[length, 1] = 0.0
    position.longest_tallied = 0


@macro
def _most_span(position: Position) -> float:
    """Return the span of arrivals in which the current block of arms surely does not run out."""
    return most_that_fit(position.block_end - position.arms, 1.0, 1.0, 1 / 3, 0.0)


@macro
def _add_single_arms(
    plan: RoundPlan,
    table: ArmTable,
    pool: Pool,
    most_span: float,
    tally: Floats,
    position: Position,
    gauge: Gauge,
    rng: Stream,
) -> float:
    """Add single arms while they and the pool surely fit, and return the span of arrivals that they cover.

    A single arm that might not fit ends the span, and is left as the arm in play.
    """
    room, variance, scale, span, arms_before = position.left - 1, 0.0, pool.scale, 0.0, position.arms
    while True:
        report(gauge, position.checkpoint - room + span * pool.pulls)
        if position.arms == position.block_end:
            _start_block(plan.schedule, plan.bands, position)
            if position.band:
                return span
        arrival = span + exponential(rng) * pool.single_spacing
        fits = fits_within_bound(room - arrival * pool.pulls, variance + arrival * pool.variance, scale)
        if arrival > most_span or not fits:
            return min(max(span, most_that_fit(room, pool.pulls, pool.variance, scale, variance)), most_span)
        span = arrival
        _open_single_arm(plan, table, pool, position, rng)
        clock = exponential(rng)
        successes = clock * math.expm1(position.rate * position.run_limit)
        mean = successes * mean_attempt(position, successes / clock)
        room -= mean + position.run_limit
        variance += mean * min(position.run_limit, 2 / position.theta)
        scale = max(scale, position.run_limit / 3)
        if not fits_within_bound(room - span * pool.pulls, variance + span * pool.variance, scale):
            set_successes(position, poisson(rng, min(successes, ENDLESS)))
            return span
        _credit(position, 0.0, position.run_limit, position.shortfall)
        # Settling a length costs a draw, which pays once a round has had enough arms to share it.
        tallied = max(pool.tallied, min(int(position.arms - arms_before) * 2, LONGEST_TALLIED_RUN))
        _add_attempts(position, int(position.run_limit), clock, tallied, tally, position, rng)


@macro
def _cheapest_level(pools: np.ndarray, highest: int, span: float) -> int:
    """Choose a pool for a round that the block's end cuts short at this span."""
    cheapest, least = 0, math.inf
    for level in range(highest + 1):
        cost = pools[level].cost + SINGLE_ARM_COST * span / pools[level].single_spacing
        if cost < least:
            cheapest, least = level, cost
    return cheapest


@macro
def _play_round(
    plan: RoundPlan, table: ArmTable, level: int, tally: Floats, position: Position, gauge: Gauge, rng: Stream
) -> None:
    pools = plan.pools[position.band]
    most_span = _most_span(position) if position.block_end < ENDLESS and pools[level].nodes else math.inf
    pool = pools[_cheapest_level(pools, level, most_span) if most_span < pools[level].arms else level]
    span = _add_single_arms(
        plan, table, pool, most_span if pool.nodes else math.inf, tally, position, gauge, rng
    )
    for i in range(pool.first_node, pool.first_node + pool.nodes):
        _add_node(plan, plan.nodes[i], span, pool.tallied, tally, position, rng)
    _settle(tally, position, rng)
    if position.left < 1 or position.arms > position.block_end:
        raise RuntimeError(OVERRUN)


@macro
def _advance(
    plan: RoundPlan, table: ArmTable, tally: Floats, position: Position, gauge: Gauge, rng: Stream
) -> None:
    """Play the pulls that are left before the checkpoint."""
    while position.left:
        level = int(np.float64(position.left).view(np.int64) >> 51) - 2 * 1023
        if position.state == DRAWN:
            play_drawn_arm(position, rng)
        elif position.state == NO_ARM and position.arms == position.block_end:
            _start_block(plan.schedule, plan.bands, position)
        elif plan.pools[position.band, level].steps:
            _step(plan, table, position, rng)
        elif position.state == OPEN:
            draw_open_arm(position, rng, table.c)
        else:
            _play_round(plan, table, level, tally, position, gauge, rng)


def fill_paths(plan: RoundPlan, table: ArmTable, batch: Batch) -> None:
    # Allocating here lets the kernel count no references, so that all the macros can be pasted into it.
    tally = np.zeros((plan.longest_tallied + 1, 2))
    _fill(plan, table, batch, tally, np.zeros(1, POSITION), new_stream.py_func())  # type: ignore[attr-defined]


@partial(kernel, _nrt=False)
def _fill(
    plan: RoundPlan, table: ArmTable, batch: Batch, tally: Floats, positions: np.ndarray, rng: Stream
) -> None:
    position = positions[0]
    for row in range(len(batch.paths.successes)):
        start_replicate(batch, row, position, rng)
        position.first_run, position.block_end, position.band = (
            plan.first_run,
            ENDLESS if plan.first_run else 0.0,
            0,
        )
        position.state, position.checkpoint = NO_ARM, 0.0
        _draw_spare(plan, table, position, rng)
        for column, checkpoint in enumerate(batch.checkpoints):
            position.left, position.checkpoint = checkpoint - position.checkpoint, checkpoint
            _advance(plan, table, tally, position, batch.gauge, rng)
            record(batch, row, column, position)
