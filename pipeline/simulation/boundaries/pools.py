"""Chooses the levels of pooling for one epoch. The choice changes speed and the draws, and never their law.

The table of short stays doubles for as long as that costs less than playing its long arms in some tens of
replicates would. The costs are counts of steps and not timings, so every machine chooses alike.
"""

import math
from functools import lru_cache

import numpy as np

from pipeline.priors.base import Floats, Prior
from pipeline.simulation.boundaries.jump_lines import JumpLines
from pipeline.simulation.boundaries.levels import (
    LEVEL,
    MOST_LONG,
    OUTCOME,
    STRIP,
    TYPE,
    Pools,
    level_of,
)
from pipeline.simulation.boundaries.short_stays import ShortStays, extended, no_short_stays, work_to_extend
from pipeline.simulation.boundaries.typed_stays import typed_stays
from pipeline.stays.lattice import last_failures

_WORK_PER_LONG_ARM, _MOST_WORK = 5e4, 2e9
_MOST_OUTCOMES = 2**18
# Types pool the longer stays at a wall of this height, so the table stops early.
_HIGH_WALL, _MOST_OUTCOMES_AT_A_WALL = 2**22, 2**12
# Opening a long arm goes through its states, and past this that costs more than playing every arm would.
_MOST_STATES_PER_ARM = 1024
_GUIDE_SIZE = 1024


def _expected_arms(short: ShortStays, failures: Floats, slopes: Floats, horizon: int) -> float:
    """Guess an epoch's arms from the mean stay. A long arm lasts until its mean path meets the boundary.

    `slopes` is needed(f)/f at these `failures`.
    """
    later = np.searchsorted(failures, short.failures[-1:].sum())
    nodes = short.nodes
    with np.errstate(over="ignore"):
        odds = np.exp(nodes.log_success - nodes.log_failure)
        meeting = np.searchsorted(np.maximum.accumulate(slopes[later:]), odds, side="right")
        stays = np.append(failures[later:], math.inf)[meeting] * (1 + odds)
    ended = (short.chance * (np.arange(len(short.chance)) + short.failures)).sum()
    return horizon / (ended + (nodes.weight * short.long_at_nodes * stays.clip(short.span, horizon)).sum())


def _tables(
    prior: Prior, boundary: JumpLines, horizon: int, most_arms: float, most_outcomes: int
) -> tuple[list[ShortStays], float]:
    """Return the tables that are worth pooling by, shallowest first, and the expected number of arms."""
    failures = np.append(np.arange(1.0, min(len(boundary.first_values), 16)), boundary.lines["near_end"])
    slopes = boundary.steps.at(failures) / failures
    tables: list[ShortStays] = []
    short = no_short_stays(prior)
    while True:
        arms, size = min(_expected_arms(short, failures, slopes, horizon), most_arms), len(short.failures)
        added = last_failures(boundary.steps, size, min(max(size, 1), most_outcomes - size), horizon)
        affordable = min(_WORK_PER_LONG_ARM * arms * short.long, _MOST_WORK)
        if not len(added) or work_to_extend(short, added) > affordable:
            return tables, arms
        short = extended(short, added)
        if short.long < MOST_LONG and short.long * len(short.log_orders) <= _MOST_STATES_PER_ARM:
            tables.append(short)


def _joined(parts: list[np.ndarray], dtype: np.dtype | type = float) -> tuple[np.ndarray, np.ndarray]:
    """Return the parts end to end, and where each starts."""
    sizes = np.array([len(part) for part in parts], np.int64)
    return np.concatenate([np.empty(0, dtype), *parts]), np.cumsum(sizes) - sizes


def _strips(short: ShortStays) -> np.ndarray:
    strips = np.empty(len(short.long_at_best), STRIP)
    strips["best_rank"], strips["width"] = short.rank_edges[:-1], np.diff(short.rank_edges)
    strips["long_at_best"] = short.long_at_best
    return strips


@lru_cache(maxsize=32)
def _packed(tables: tuple[ShortStays, ...]) -> Pools:
    outcomes = np.zeros(len(tables[-1].chance) if tables else 0, OUTCOME)
    for deepest in tables[-1:]:
        outcomes["pulls"] = np.arange(len(outcomes)) + deepest.failures
        outcomes["chance"], outcomes["shortfall"] = deepest.chance, deepest.shortfall
    outcomes["chance_so_far"] = np.cumsum(outcomes["chance"])
    guide = np.searchsorted(outcomes["chance_so_far"], np.arange(_GUIDE_SIZE) / _GUIDE_SIZE, side="right")

    levels = np.array(
        [level_of(outcomes["pulls"][: len(t.chance)], 0, t.chance, t.span, t.long) for t in tables], LEVEL
    )
    levels["size"] = [len(table.chance) for table in tables]
    levels["most_successes"], levels["single_room"] = levels["size"] - 1, levels["span"] + 1
    levels["states"] = [len(table.log_orders) for table in tables]
    levels["strips"] = [len(table.long_at_best) for table in tables]
    of_last, levels["first_outcome"] = _joined([np.cumsum(table.chance[::-1]) for table in tables])
    log_orders, levels["first_state"] = _joined([table.log_orders for table in tables])
    strips, levels["first_strip"] = _joined([_strips(table) for table in tables], STRIP)
    so_far, _ = _joined([np.cumsum(np.diff(table.rank_edges) * table.long_at_best) for table in tables])
    return Pools(levels, outcomes, guide, of_last, log_orders, strips, so_far, np.empty(0, TYPE))


def _with_types(pools: Pools, prior: Prior, wall: float, height: float, arms: float) -> Pools:
    """Add the levels of types that leave fewer long arms, and save more of them than they have types."""
    unpooled = pools.levels["long"].min(initial=1)
    if arms * unpooled < 100:
        return pools
    types, levels = typed_stays(prior, wall)
    counts = len(types) - levels["first_type"]
    pays = (levels["span"] <= height) & (levels["long"] < unpooled / 2) & (counts < arms * unpooled)
    levels = levels[pays]
    levels["least_room"] = np.maximum(levels["least_room"], levels["mean"] * counts[pays] / unpooled)
    return pools._replace(levels=np.append(pools.levels, levels), types=types)


def pools_for(prior: Prior, boundary: JumpLines, horizon: int, most_arms: float = math.inf) -> Pools:
    walls = last_failures(boundary.steps, 0, 1, horizon)
    if not len(walls):
        return _packed(())
    height = float(boundary.steps.at(walls)[0])
    most_outcomes = _MOST_OUTCOMES_AT_A_WALL if height > _HIGH_WALL else _MOST_OUTCOMES
    tables, arms = _tables(prior, boundary, horizon, most_arms, most_outcomes)
    return _with_types(_packed(tuple(tables)), prior, float(walls[0]), height, arms)
