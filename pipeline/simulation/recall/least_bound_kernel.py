"""The kernel of `greedy` and `empirical_cbt`.

An arm that has never failed has L = 0, so such arms are played in order, each to its first failure. They then
join a heap. A success only lowers L, so the heap's leader stays until a failure lifts it to the runner-up.
"""

import math
from typing import NamedTuple

import numpy as np

from pipeline.kernels.jit import helper, inline, kernel
from pipeline.policies.cbt_bound import failure_bound
from pipeline.simulation.draws.arm_table import ArmTable
from pipeline.simulation.draws.stream import Stream, new_stream
from pipeline.simulation.ledger import (
    ARM,
    TOTALS,
    Totals,
    open_arm,
    pull_once,
    start_path,
)
from pipeline.simulation.paths import Batch, Gauge
from pipeline.simulation.recall.heap import ENTRY, push, replace_leader
from pipeline.simulation.recall.leading import stay
from pipeline.simulation.recorder import record, report


class Rule(NamedTuple):
    subsample: float  # arms to pull once at the start
    width: float  # of L
    n: float  # a new arm is taken if every L exceeds (all failures)/n; never if this is 0


@inline
def _play_leader(
    arms: np.ndarray,
    heap: np.ndarray,
    size: int,
    bar: float,
    width: float,
    totals: Totals,
    end: float,
    rng: Stream,
) -> None:
    for child in range(1, min(size, 3)):
        # A shade under the runner-up's, so that the heap decides a tie. An arm with L = 1 never overtakes.
        if heap[child].key < 1:
            bar = min(bar, heap[child].key * (1 - 1e-15))
    leader = heap[0].arm
    arm = arms[leader]
    stay(arm, bar, width, totals, end, rng)
    replace_leader(heap, size, failure_bound(arm.successes, arm.failures, width), leader)


@helper
def _advance(
    rule: Rule,
    table: ArmTable,
    arms: np.ndarray,
    heap: np.ndarray,
    held: int,
    size: int,
    totals: Totals,
    end: float,
    rng: Stream,
    gauge: Gauge,
) -> tuple[int, int]:
    """Play to the checkpoint, or until `arms` is full. The first `size` of those `held` are in the heap."""
    while totals.pulls < end and held < len(arms):
        report(gauge, totals.pulls)
        bar = (totals.pulls - totals.successes) / rule.n if rule.n else math.inf
        if totals.arms < rule.subsample:
            open_arm(arms[held], table, totals, rng)
            pull_once(arms[held], totals, rng)
            # The first arm wins every tie, so no other arm with a mean of 0 is ever pulled again.
            held += (held == 0) | (arms[held].successes > 0)
        elif size < held:
            arm = arms[size]
            if arm.failures or stay(arm, 0.0, 1.0, totals, end, rng):
                push(heap, size, failure_bound(arm.successes, arm.failures, rule.width), size)
                size += 1
        elif size and heap[0].key <= bar:
            _play_leader(arms, heap, size, bar, rule.width, totals, end, rng)
        else:
            open_arm(arms[held], table, totals, rng)
            held += 1
    return held, size


@kernel
def fill_paths(rule: Rule, table: ArmTable, capacity: int, batch: Batch) -> bool:
    """Say whether every replicate held fewer than `capacity` arms. Unused capacity costs no memory."""
    rng, kept_totals = new_stream(), np.zeros(1, TOTALS)
    arms, heap = np.empty(capacity, ARM), np.empty(capacity, ENTRY)
    for row in range(len(batch.paths.successes)):
        totals = kept_totals[0]
        start_path(batch, row, totals, table, rng)
        held = size = int(np.int64(0))  # a literal would compile `_advance` twice
        for column, checkpoint in enumerate(batch.checkpoints):
            held, size = _advance(
                rule, table, arms, heap, held, size, totals, float(checkpoint), rng, batch.gauge
            )
            if totals.pulls < checkpoint:
                return False
            record(batch, row, column, totals)
    return True
