"""The kernel of the user's `Index`. It is compiled afresh for each pair of functions, which it inlines.

Only the pulled arm's score changes, so the arms wait in a heap, under minus their scores. A score that reads
the time, or draws random numbers, is worked out for every arm before every pull.
"""

import math
from collections.abc import Callable

import numba
import numpy as np

from pipeline.kernels.jit import inline, macro
from pipeline.simulation.draws.arm_table import ArmTable
from pipeline.simulation.draws.stream import new_stream
from pipeline.simulation.functions.calls import Arguments, filled, seed_generators
from pipeline.simulation.ledger import ARM, TOTALS, Arm, open_arm, pull_once, start_path
from pipeline.simulation.paths import Batch
from pipeline.simulation.recall.heap import ENTRY, push, replace_leader
from pipeline.simulation.recorder import record, report

Score = Callable[..., float]


@inline
def _comparable(value: float) -> float:
    if math.isnan(value):
        raise ValueError("a score is NaN")
    return value


@macro
def _score(score: Score, arguments: Arguments, arm: Arm, time: int) -> float:
    return _comparable(
        np.float64(score(int(arm.successes), int(arm.failures), *filled(arguments, time, None)))
    )


@numba.njit(nogil=True, error_model="numpy")
def fill_paths(
    score: Score,
    score_arguments: Arguments,
    fresh: Score,
    fresh_arguments: Arguments,
    rescores: bool,
    is_random: bool,
    table: ArmTable,
    capacity: int,
    batch: Batch,
) -> bool:
    """Say whether every replicate had room for its arms. Unused capacity costs no memory."""
    rng, kept_totals, gauge = new_stream(), np.zeros(1, TOTALS), batch.gauge
    arms, heap = np.empty(capacity, ARM), np.empty(capacity, ENTRY)
    for row in range(len(batch.paths.successes)):
        totals = kept_totals[0]
        start_path(batch, row, totals, table, rng)
        if is_random:
            seed_generators(rng)
        opened = time = int(np.int64(0))  # a literal would compile the user's functions twice
        for column, checkpoint in enumerate(batch.checkpoints):
            while time < checkpoint:
                report(gauge, totals.pulls)
                pulled, top = 0, -math.inf
                if rescores:
                    for arm in range(opened):
                        value = _score(score, score_arguments, arms[arm], time)
                        if value > top:
                            pulled, top = arm, value
                elif opened:
                    pulled, top = heap[0].arm, -heap[0].key
                is_new = not opened or top < _comparable(
                    np.float64(fresh(time, opened, int(totals.successes), *fresh_arguments))
                )
                if is_new:
                    if opened == capacity:
                        return False
                    open_arm(arms[opened], table, totals, rng)
                    pulled, opened = opened, opened + 1
                pull_once(arms[pulled], totals, rng)
                time += 1
                if not rescores:
                    key = -_score(score, score_arguments, arms[pulled], time)
                    if is_new:
                        push(heap, pulled, key, pulled)
                    else:
                        replace_leader(heap, opened, key, pulled)
            record(batch, row, column, totals)
    return True
