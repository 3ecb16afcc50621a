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
from pipeline.simulation.paths import Batch
from pipeline.simulation.recorder import Record, record, start_replicate
from pipeline.simulation.runs.attempts import (
    DRAWN,
    ENDLESS,
    NO_ARM,
    OPEN,
    WALK,
    Walk,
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
def _start_block(schedule: StepFunction, bands: Floats, walk: Walk) -> None:
    """Read from the schedule the next arm's N, and how many arms share it."""
    run_limit, next_block = value_at(schedule, walk.block_end + 1), walk.block_end + 2
    if not value_at(schedule, next_block) > run_limit:
        next_block = first_above(schedule, run_limit, next_block)
    if math.isnan(run_limit + next_block):
        raise InputError(_SCHEDULE_FAULT)
    walk.first_run, walk.block_end = min(run_limit, ENDLESS), min(next_block - 1, ENDLESS)
    band = count_at_most(bands[1], run_limit - 1)
    walk.band = band * (bands[0, band] <= run_limit <= bands[1, band])


@inline
def _run_offset_between(plan: RoundPlan, shortest: int, longest: int, rng: Stream) -> float:
    """Draw N's offset given that it lies in this range. Past the table's end lies the law's tail."""
    last = len(plan.run_pmf) - 1
    if shortest > last:
        hazard = float(plan.first_run + last) ** plan.tail_shape + exponential(rng)
        return min(np.ceil(hazard ** (1 / plan.tail_shape)), ENDLESS) - plan.first_run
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
    in_tail = plan.tail_shape > 0 and uniform(rng) > plan.run_weight_of_last[-1]
    return _run_offset_between(plan, (last + 1) * in_tail, last, rng)


@macro
def _open_single_arm(plan: RoundPlan, table: ArmTable, pool: Pool, walk: Walk, rng: Stream) -> None:
    """Draw a fresh arm from the panels that are not pooled."""
    if pool.nodes:
        so_far = plan.weight_so_far[pool.first_panel : pool.first_panel + pool.single_panels]
        panel = plan.panels[pool.first_panel + count_at_most(so_far, uniform(rng) * so_far[-1])]
        rank = panel.best_rank + uniform(rng) * panel.rank_width
        offset = _run_offset_between(plan, panel.shortest, panel.longest, rng)
    else:
        rank, offset = uniform(rng), _run_offset(plan, rng)
    walk.arms, walk.run_limit = walk.arms + 1, walk.first_run + offset
    walk.theta, walk.shortfall = arm_at(table, rank)
    set_rate(walk, table.c)


@inline
def _draw_spare(plan: RoundPlan, table: ArmTable, walk: Walk, rng: Stream) -> None:
    """Draw the next stepped arm early, so that the processor works it out while this one is played."""
    walk.spare_theta, walk.spare_shortfall = draw_arm(table, rng)
    walk.spare_run_offset = _run_offset(plan, rng)


@helper
def _step(plan: RoundPlan, table: ArmTable, walk: Walk, rng: Stream) -> None:
    """Step through the pulls that are left, from an open arm or none."""
    theta, shortfall, run_limit, run = walk.theta, walk.shortfall, int(walk.run_limit), int(walk.run)
    if walk.state == NO_ARM:
        run = run_limit
    pulls, arms, successes, pseudo_regret = int(walk.left), walk.arms, 0, 0.0
    while pulls:
        if run == run_limit:
            if arms == walk.block_end:
                _start_block(plan.schedule, plan.bands, walk)
            arms, run = arms + 1, 0
            theta, shortfall = walk.spare_theta, walk.spare_shortfall
            run_limit = int(walk.first_run + walk.spare_run_offset)
            _draw_spare(plan, table, walk, rng)
        played, gained, run = step_word(rng, theta, run_limit, run, pulls)
        pulls, successes, pseudo_regret = (
            pulls - played,
            successes + gained,
            pseudo_regret + shortfall * played,
        )
    walk.theta, walk.shortfall, walk.run_limit, walk.run = theta, shortfall, run_limit, run
    walk.state = OPEN if run < run_limit else NO_ARM
    walk.left, walk.arms = 0.0, arms
    walk.successes += successes
    walk.pseudo_regret += pseudo_regret


@inline
def _credit(walk: Walk, successes: float, pulls: float, shortfall: float) -> None:
    walk.successes += successes
    walk.pseudo_regret += shortfall * pulls
    walk.left -= pulls


@inline
def _tally_length(tally: Floats, length: int, mean: float, shortfall: float) -> None:
    tally[length, 0] += mean
    tally[length, 1] += mean * shortfall


@inline
def _add_attempts(
    kind: ArmType, run_limit: int, clock: float, tallied: int, tally: Floats, walk: Walk, rng: Stream
) -> None:
    """Add the attempts of arms of one type, whose clocks sum to `clock`. Tally N up to `tallied`."""
    if run_limit > tallied:
        successes = poisson(rng, clock * math.expm1(kind.rate * run_limit))
        _credit(walk, successes, attempts_length(rng, successes, kind.rate, float(run_limit)), kind.shortfall)
        return
    walk.longest_tallied = max(walk.longest_tallied, run_limit)
    mean = clock * kind.theta
    for length in range(run_limit, 0, -1):
        mean *= kind.growth
        _tally_length(tally, length, mean, kind.shortfall)


@macro
def _add_node(
    plan: RoundPlan, node: ArmType, span: float, tallied: int, tally: Floats, walk: Walk, rng: Stream
) -> None:
    """Add the arms of one θ and a band of N. Longer limits pass their clocks down to the shortest."""
    clock, first_run = 0.0, int(walk.first_run)
    for offset in range(node.longest, node.shortest - 1, -1):
        arms, run_limit = poisson(rng, span * node.weight * plan.run_pmf[offset]), first_run + offset
        if arms:
            walk.arms += arms
            _credit(walk, 0.0, arms * run_limit, node.shortfall)
            clock += gamma(rng, arms)
        if clock and offset > node.shortest:
            clock *= node.growth
            walk.longest_tallied = max(walk.longest_tallied, run_limit)
            _tally_length(tally, run_limit, clock * node.theta, node.shortfall)
    if clock:
        _add_attempts(node, first_run + node.shortest, clock, tallied, tally, walk, rng)


@macro
def _settle(tally: Floats, walk: Walk, rng: Stream) -> None:
    """Draw the tallied attempts, one Poisson count for each length, and clear the tally."""
    for length in range(1, walk.longest_tallied + 1):
        mean, weighted_shortfall = tally[length, 0], tally[length, 1]
        if mean:
            attempts = poisson(rng, mean)
            _credit(walk, attempts, attempts * length, weighted_shortfall / mean)
        tally[length, 0] = tally[length, 1] = 0.0
    walk.longest_tallied = 0


@macro
def _most_span(walk: Walk) -> float:
    """Return the span of arrivals in which the current block of arms surely does not run out."""
    return most_that_fit(walk.block_end - walk.arms, 1.0, 1.0, 1 / 3, 0.0)


@macro
def _add_single_arms(
    plan: RoundPlan, table: ArmTable, pool: Pool, most_span: float, tally: Floats, walk: Walk, rng: Stream
) -> float:
    """Add single arms while they and the pool surely fit, and return the span of arrivals that they cover.

    A single arm that might not fit ends the span, and is left as the arm in play.
    """
    room, variance, scale, span, arms_before = walk.left - 1, 0.0, pool.scale, 0.0, walk.arms
    while True:
        if walk.arms == walk.block_end:
            _start_block(plan.schedule, plan.bands, walk)
            if walk.band:
                return span
        arrival = span + exponential(rng) * pool.single_spacing
        fits = fits_within_bound(room - arrival * pool.pulls, variance + arrival * pool.variance, scale)
        if arrival > most_span or not fits:
            return min(max(span, most_that_fit(room, pool.pulls, pool.variance, scale, variance)), most_span)
        span = arrival
        _open_single_arm(plan, table, pool, walk, rng)
        clock = exponential(rng)
        successes = clock * math.expm1(walk.rate * walk.run_limit)
        mean = successes * mean_attempt(walk, successes / clock)
        room -= mean + walk.run_limit
        variance += mean * min(walk.run_limit, 2 / walk.theta)
        scale = max(scale, walk.run_limit / 3)
        if not fits_within_bound(room - span * pool.pulls, variance + span * pool.variance, scale):
            set_successes(walk, poisson(rng, min(successes, ENDLESS)))
            return span
        _credit(walk, 0.0, walk.run_limit, walk.shortfall)
        # Settling a length costs a draw, which pays once a round has had enough arms to share it.
        tallied = max(pool.tallied, min(int(walk.arms - arms_before) * 2, LONGEST_TALLIED_RUN))
        _add_attempts(walk, int(walk.run_limit), clock, tallied, tally, walk, rng)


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
def _play_round(plan: RoundPlan, table: ArmTable, level: int, tally: Floats, walk: Walk, rng: Stream) -> None:
    pools = plan.pools[walk.band]
    most_span = _most_span(walk) if walk.block_end < ENDLESS and pools[level].nodes else math.inf
    pool = pools[_cheapest_level(pools, level, most_span) if most_span < pools[level].arms else level]
    span = _add_single_arms(plan, table, pool, most_span if pool.nodes else math.inf, tally, walk, rng)
    for i in range(pool.first_node, pool.first_node + pool.nodes):
        _add_node(plan, plan.nodes[i], span, pool.tallied, tally, walk, rng)
    _settle(tally, walk, rng)
    if walk.left < 1 or walk.arms > walk.block_end:
        raise RuntimeError(OVERRUN)


@macro
def _advance(plan: RoundPlan, table: ArmTable, tally: Floats, walk: Walk, rng: Stream) -> None:
    """Play the pulls that are left before the checkpoint."""
    while walk.left:
        level = int(np.float64(walk.left).view(np.int64) >> 51) - 2 * 1023
        if walk.state == DRAWN:
            play_drawn_arm(walk, rng)
        elif walk.state == NO_ARM and walk.arms == walk.block_end:
            _start_block(plan.schedule, plan.bands, walk)
        elif plan.pools[walk.band, level].steps:
            _step(plan, table, walk, rng)
        elif walk.state == OPEN:
            draw_open_arm(walk, rng, table.c)
        else:
            _play_round(plan, table, level, tally, walk, rng)


def fill_paths(plan: RoundPlan, table: ArmTable, batch: Batch) -> None:
    # Allocating here lets the kernel count no references, so that all the macros can be pasted into it.
    tally = np.zeros((plan.longest_tallied + 1, 2))
    _fill(plan, table, batch, tally, np.zeros(1, WALK), new_stream.py_func())  # type: ignore[attr-defined]


@partial(kernel, _nrt=False)
def _fill(
    plan: RoundPlan, table: ArmTable, batch: Batch, tally: Floats, walks: np.ndarray, rng: Stream
) -> None:
    walk = walks[0]
    for row in range(len(batch.paths.successes)):
        start_replicate(batch, row, walk, rng)
        walk.first_run, walk.block_end, walk.band = plan.first_run, ENDLESS if plan.first_run else 0.0, 0
        walk.state, played = NO_ARM, 0
        _draw_spare(plan, table, walk, rng)
        for column, checkpoint in enumerate(batch.checkpoints):
            walk.left, played = checkpoint - played, checkpoint
            _advance(plan, table, tally, walk, rng)
            record(batch, row, column, walk)
