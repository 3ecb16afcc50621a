"""The kernel of the failure-run policies, whose cost grows like a power of log(horizon).

Let fresh arms arrive as a Poisson process of rate 1, so that disjoint kinds of arm arrive independently.
A round draws the rare or long-lived arms singly, with their exact θ, for as long as they and a sure bound on
all the other arms fit before the checkpoint. It then settles those others at once, pooled by type. What is
left is that bound's margin, which the next round shrinks in turn. The last stretch goes pull by pull.
"""

import math

import numpy as np

from pipeline.jit import helper, inline, kernel
from pipeline.priors.base import Floats
from pipeline.simulation.arm_table import ArmTable, arm_at, count_at_most, draw_arm
from pipeline.simulation.attempts import (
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
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.draws import exponential, gamma, poisson
from pipeline.simulation.paths import Paths, Streams
from pipeline.simulation.round_plan import STEP, RoundPlan
from pipeline.simulation.stepping import step_word
from pipeline.simulation.stream import Stream, new_stream, restart, uniform
from pipeline.simulation.sure import OVERRUN, surely_fits, surely_fitting

# A pooled node or the arm in play: either has theta, shortfall, rate and growth.
Kind = np.record
_LIKELY_RUNS = 64


@inline
def _run_limit_between(plan: RoundPlan, shortest: int, longest: int, rng: Stream) -> float:
    """Draw N given that it lies in this band. A band past the table's end stands for the law's tail."""
    last = plan.first_run + len(plan.run_pmf) - 1
    if shortest > last:
        return min(
            np.ceil((float(last) ** plan.tail_shape + exponential(rng)) ** (1 / plan.tail_shape)), ENDLESS
        )
    if shortest == longest:
        return float(longest)
    band = plan.run_weight_of_last[last - longest : last - shortest + 1]
    longer = plan.run_weight_of_last[last - longest - 1] if longest < last else 0.0
    weight = longer + uniform(rng) * (band[-1] - longer)
    # A table can be long, with nearly all its weight on its shortest runs.
    skipped = len(band) - _LIKELY_RUNS if len(band) > _LIKELY_RUNS and band[-_LIKELY_RUNS] <= weight else 0
    return float(longest - skipped - count_at_most(band[skipped:], weight))


@inline
def _run_limit(plan: RoundPlan, number: float, rng: Stream) -> float:
    """Draw N for the arm with this number."""
    if not len(plan.panels):
        return number
    last = plan.first_run + len(plan.run_pmf) - 1
    in_tail = plan.tail_shape > 0 and uniform(rng) > plan.run_weight_of_last[-1]
    return _run_limit_between(plan, last + 1 if in_tail else plan.first_run, last, rng)


@inline
def _open_single_arm(plan: RoundPlan, table: ArmTable, pooled: int, walk: Walk, rng: Stream) -> None:
    """Draw a fresh arm from outside the first `pooled` panels."""
    walk.arms += 1
    if pooled:
        unpooled = plan.weight_of_last[: len(plan.panels) - pooled]
        panel = plan.panels[len(plan.panels) - 1 - count_at_most(unpooled, uniform(rng) * unpooled[-1])]
        rank = panel.best_rank + uniform(rng) * panel.rank_width
        walk.run_limit = _run_limit_between(plan, panel.shortest, panel.longest, rng)
    else:
        rank, walk.run_limit = uniform(rng), _run_limit(plan, walk.arms, rng)
    walk.theta, walk.shortfall = arm_at(table, rank)
    set_rate(walk, table.c)


@inline
def _draw_spare(plan: RoundPlan, table: ArmTable, walk: Walk, rng: Stream) -> None:
    """Draw the next stepped arm early, so that the processor works it out while this one is played."""
    walk.spare_theta, walk.spare_shortfall = draw_arm(table, rng)
    walk.spare_run_limit = _run_limit(plan, 0.0, rng)


@helper
def _step(plan: RoundPlan, table: ArmTable, walk: Walk, rng: Stream) -> None:
    """Step through the pulls that are left, from an open arm or none."""
    theta, shortfall, run_limit, run = walk.theta, walk.shortfall, int(walk.run_limit), int(walk.run)
    if walk.state == NO_ARM:
        run = run_limit
    pulls, arms, successes, pseudo_regret = int(walk.left), walk.arms, 0, 0.0
    while pulls:
        if run == run_limit:
            arms, run = arms + 1, 0
            theta, shortfall = walk.spare_theta, walk.spare_shortfall
            run_limit = int(walk.spare_run_limit if len(plan.panels) else arms)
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
def _add_attempts(kind: Kind, run_limit: int, clock: float, tally: Floats, walk: Walk, rng: Stream) -> None:
    """Add the attempts of arms of one type, whose clocks sum to `clock`."""
    if run_limit >= len(tally):
        successes = poisson(rng, clock * math.expm1(kind.rate * run_limit))
        _credit(walk, successes, attempts_length(rng, successes, kind.rate, float(run_limit)), kind.shortfall)
        return
    walk.longest_tallied = max(walk.longest_tallied, run_limit)
    mean = clock * kind.theta
    for length in range(run_limit, 0, -1):
        mean *= kind.growth
        _tally_length(tally, length, mean, kind.shortfall)


@inline
def _add_node(plan: RoundPlan, node: Kind, span: float, tally: Floats, walk: Walk, rng: Stream) -> None:
    """Add the arms of one θ and a band of N. Longer limits pass their clocks down to the shortest."""
    clock = 0.0
    for run_limit in range(node.longest, node.shortest - 1, -1):
        arms = poisson(rng, span * node.weight * plan.run_pmf[run_limit - plan.first_run])
        if arms:
            walk.arms += arms
            _credit(walk, 0.0, arms * run_limit, node.shortfall)
            clock += gamma(rng, arms)
        if clock and run_limit > node.shortest:
            clock *= node.growth
            walk.longest_tallied = max(walk.longest_tallied, run_limit)
            _tally_length(tally, run_limit, clock * node.theta, node.shortfall)
    if clock:
        _add_attempts(node, node.shortest, clock, tally, walk, rng)


@inline
def _settle(tally: Floats, walk: Walk, rng: Stream) -> None:
    """Draw the tallied attempts, one Poisson count for each length, and clear the tally."""
    for length in range(1, walk.longest_tallied + 1):
        mean, weighted_shortfall = tally[length, 0], tally[length, 1]
        if mean:
            attempts = poisson(rng, mean)
            _credit(walk, attempts, attempts * length, weighted_shortfall / mean)
        tally[length, 0] = tally[length, 1] = 0.0
    walk.longest_tallied = 0


@inline
def _add_single_arms(
    plan: RoundPlan, table: ArmTable, pool: np.record, tally: Floats, walk: Walk, rng: Stream
) -> float:
    """Add single arms while they and the pool surely fit, and return the span of arrivals that they cover.

    A single arm that might not fit ends the span, and is left as the arm in play.
    """
    room, variance, scale, span = walk.left - 1, 0.0, pool.scale, 0.0
    while True:
        arrival = span + exponential(rng) * pool.single_spacing
        if not surely_fits(room - arrival * pool.pulls, variance + arrival * pool.variance, scale):
            return (
                max(span, surely_fitting(room, pool.pulls, pool.variance, scale, variance))
                if pool.nodes
                else 0.0
            )
        span = arrival
        _open_single_arm(plan, table, pool.panels, walk, rng)
        clock = exponential(rng)
        successes = clock * math.expm1(walk.rate * walk.run_limit)
        mean = successes * mean_attempt(walk, successes / clock)
        room -= mean + walk.run_limit
        variance += mean * min(walk.run_limit, 2 / walk.theta)
        scale = max(scale, walk.run_limit / 3)
        if not surely_fits(room - span * pool.pulls, variance + span * pool.variance, scale):
            set_successes(walk, poisson(rng, min(successes, ENDLESS)))
            return span
        _credit(walk, 0.0, walk.run_limit, walk.shortfall)
        _add_attempts(walk, int(walk.run_limit), clock, tally, walk, rng)


@helper
def _play_round(
    plan: RoundPlan, table: ArmTable, pool: np.record, tally: Floats, walk: Walk, rng: Stream
) -> None:
    tally = tally[: pool.tallied + 1]
    span = _add_single_arms(plan, table, pool, tally, walk, rng)
    for i in range(pool.nodes):
        _add_node(plan, plan.nodes[i], span, tally, walk, rng)
    _settle(tally, walk, rng)
    if walk.left < 1:
        raise RuntimeError(OVERRUN)


@inline
def _advance(plan: RoundPlan, table: ArmTable, tally: Floats, walk: Walk, rng: Stream) -> None:
    """Play the pulls that are left before the checkpoint."""
    while walk.left:
        pool = plan.pools[(np.float64(walk.left).view(np.int64) >> 51) - 2 * 1023]
        if walk.state == DRAWN:
            play_drawn_arm(walk, rng)
        elif pool.panels == STEP:
            _step(plan, table, walk, rng)
        elif walk.state == OPEN:
            draw_open_arm(walk, rng, table.c)
        else:
            _play_round(plan, table, pool, tally, walk, rng)


@kernel
def fill_paths(
    plan: RoundPlan, table: ArmTable, tally: Floats, checkpoints: Checkpoints, streams: Streams, paths: Paths
) -> None:
    rng, walks = new_stream(), np.zeros(1, WALK)
    walk = walks[0]
    for row in range(len(paths.successes)):
        restart(rng, streams.key, streams.first + row)
        walk.successes = walk.arms = walk.pseudo_regret = 0.0
        walk.state, played = NO_ARM, 0
        _draw_spare(plan, table, walk, rng)
        for column, checkpoint in enumerate(checkpoints):
            walk.left, played = checkpoint - played, checkpoint
            _advance(plan, table, tally, walk, rng)
            paths.successes[row, column] = walk.successes
            paths.arms[row, column] = walk.arms
            paths.pseudo_regret[row, column] = walk.pseudo_regret
            paths.arm_gap[row, column] = walk.shortfall
