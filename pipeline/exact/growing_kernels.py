"""The generating functions of growing_run.

Bᵢ = Π_{j<i} (1 − (1 − z) E[Sⱼ]) is the generating function of the pulls before the i-th arm. Regret and poor
pulls have Σ E[amount·Sᵢ] Bᵢ / (1 − z), and the count of arms has Σ Bᵢ / (1 − z).
"""

import math
from typing import NamedTuple

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.batches import (
    BATCH,
    ONE_MINUS_Z,
    TOO_SMALL,
    Complexes,
    count_left,
    count_up_to,
    read,
    start_batch,
)
from pipeline.exact.growing_terms import LOSS, term
from pipeline.exact.growing_walk import (
    Walk,
    at_stake,
    end_step,
    fit_step,
    largest_product,
    reach,
    start_walk,
)
from pipeline.exact.nodes import ALL, Nodes
from pipeline.exact.panel_rules import SAMPLES, PanelRules
from pipeline.exact.waves import add_waves
from pipeline.jit import helper, inline, kernel, macro
from pipeline.priors.base import Floats

# With so small a product before it, no switch shows at any time in the band.
_UNSEEN = 1e-20


class Route(NamedTuple):
    """How one batch of a series passes the arms."""

    damping: float
    frequencies: Floats
    first: int  # the batch's place in the series
    turn: float  # the most by which a term's logarithm may move across one Gauss rule
    plan: Counts  # each step's rule, after a spare entry. If empty, the steps are chosen on the way


class Times(NamedTuple):
    """The times at which to invert the arms' own terms, with the series of one band."""

    rising: Floats
    span: tuple[int, int]  # the own times that the series serves, which end at the band
    fades: Floats


@macro
def _nodes_at(octaves: Nodes, run: int) -> Nodes:
    """Return the nodes for this run, from a stack with one set for the runs from each power of two on."""
    at = min(int(math.log2(run)), len(octaves.rate) - 1)
    return Nodes(octaves.theta[at], octaves.rate[at], octaves.amounts[at], octaves.from_here[at])


@helper
def _first_step() -> tuple[int, int]:
    """Return the first run and its rule. As literals, they would compile the walk twice."""
    return int(np.int64(1)), int(np.int64(0))


@helper
def _widest_piece(arms: int, pace: float, turn: float) -> int:
    """Return the rule of the widest piece of these arms that a Gauss rule sums well."""
    piece = 0
    while 2 << piece <= arms and (2 << piece) * pace <= max(turn, SAMPLES * pace):
        piece += 1
    return piece


@helper
def _add_step(walk: Walk, rules: PanelRules, rule: int, piece: int, least: float, values: Complexes) -> None:
    """Add the step's arms, until the logarithm of their factors' product is below `least`."""
    for first in range(0, 1 << rule, 1 << piece):
        for k in range(min(1 << piece, SAMPLES)):
            reach(walk, rule, first + rules.offset[piece, k], rules.weight[piece, k])
            for total in range(3):
                for j in range(BATCH):
                    values[total, j] += walk.reached[total, j]
        highest = -math.inf
        for j in range(BATCH):
            highest = max(highest, term(walk.row, LOSS, j).real)
        if highest < least:
            break


@kernel
def growing_transform(
    octaves: Nodes, rules: PanelRules, sizes: Floats, route: Route
) -> tuple[Complexes, Counts]:
    """Return the three generating functions, shaped (total, point), and the plan that was followed.

    With no plan, the first point must be the real one, and `sizes` are raised to the sums there.
    """
    batch = start_batch(route.damping, route.frequencies, octaves.rate.shape[1])
    walk, is_planned = start_walk(batch, False, sizes), len(route.plan) > 0
    values, stake = np.zeros((3, BATCH), np.complex128), 1.0
    plan, (run, widest) = [0], _first_step()
    while stake > TOO_SMALL and len(plan) != len(route.plan):
        nodes = _nodes_at(octaves, run)
        widest = route.plan[len(plan)] if is_planned else widest
        rule, pace, widest = fit_step(walk, nodes, rules, run, widest, is_planned)
        piece = _widest_piece(1 << rule, pace, route.turn)
        _add_step(walk, rules, rule, piece, math.log(TOO_SMALL / stake), values)
        end_step(walk, rule)
        for total in range(0 if is_planned else ALL):
            sizes[total] = max(sizes[total], values[total, 0].real)
        stake = at_stake(walk, nodes) if count_left(batch, nodes, float(run)) else 0.0
        plan.append(rule)
        run += 1 << rule
    for j in range(BATCH):
        for total in range(3):
            values[total, j] /= read(batch, ONE_MINUS_Z + j)
    return values, np.array(plan)


@inline
def _earliest_end(run: int) -> int:
    return run * (run + 1) // 2


@helper
def _readers(times: Times, run: int) -> tuple[int, int]:
    """Return the span of the times at which this arm's switch is in the band."""
    rising, before = times.rising, _earliest_end(run) - 1.0
    return count_up_to(rising, before + times.span[0]), count_up_to(rising, before + times.span[1])


@helper
def _read_switch(
    walk: Walk, route: Route, times: Times, run: int, offset: float, terms: Complexes, sums: Complexes
) -> None:
    """Add `reached`, for the arm at this offset from `run`, at the times that read the arm at `run`.

    `terms` is scratch: a row for each of the sums, and one for the waves.
    """
    for j in range(BATCH):
        each_pull = 1 / read(walk.batch, ONE_MINUS_Z + j)
        for total in range(3):
            value = walk.reached[total, j] * each_pull * (1 if total == ALL else each_pull)
            for fade in range(2):
                terms[3 * fade + total, j] = times.fades[fade, route.first + j] * value
    band, (start, end) = times.span[1], _readers(times, run)
    for at in range(start, end):
        time = times.rising[at] - _earliest_end(run) - offset * (run + (offset + 1) / 2)
        turn = time / (2 * band)
        first = np.exp(complex(route.damping * time, 2 * math.pi * (route.first * turn % 1))) / band
        add_waves(sums, at, terms[:-1], first, turn, terms[-1])


@kernel
def delayed_sums(octaves: Nodes, rules: PanelRules, times: Times, route: Route) -> tuple[Complexes, Counts]:
    """Return the faded Fourier sums of the arms' switches, shaped (fade and total, time), and the plan.

    The i-th arm is left after i(i + 1)/2 pulls at the earliest. Its switch is taken without that delay, at
    each of the times less the delay, wherever the difference lies in the band.
    """
    batch, means = start_batch(route.damping, route.frequencies, 0), octaves.from_here[0, 0]
    walk, is_planned = start_walk(batch, True, means), len(route.plan) > 0
    sums, terms = np.zeros((6, len(times.rising)), np.complex128), np.empty((7, BATCH), np.complex128)
    plan, (run, widest) = [0], _first_step()
    for total in range(3):
        for j in range(BATCH):
            walk.reached[total, j] = means[total]
    _read_switch(walk, route, times, run - 1, 0.0, terms, sums)
    while _readers(times, run)[0] < len(times.rising) and len(plan) != len(route.plan):
        widest = route.plan[len(plan)] if is_planned else widest
        rule, pace, widest = fit_step(walk, _nodes_at(octaves, run), rules, run, widest, is_planned)
        at, end = run, run + (1 << rule)
        while at < end:
            start, stop = _readers(times, at)
            turning = pace + end * (route.damping + route.frequencies[-1]) if start < stop else 0.0
            piece = _widest_piece(end - at, turning, route.turn)
            while _readers(times, at + (1 << piece) - 1) != (start, stop):
                piece -= 1
            for k in range(min(1 << piece, SAMPLES) if start < stop else 0):
                reach(walk, rule, at - run + rules.offset[piece, k], rules.weight[piece, k])
                _read_switch(walk, route, times, at, rules.offset[piece, k], terms, sums)
            at += 1 << piece
        end_step(walk, rule)
        plan.append(rule)
        run = end
        if largest_product(walk) < _UNSEEN:
            break
    return sums, np.array(plan)
