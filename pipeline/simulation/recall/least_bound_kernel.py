"""The kernel of `greedy` and `empirical_cbt`.

An arm that has never failed has L = 0, so such arms are played in order, each to its first failure. They then
join a heap. A success only lowers L, so the heap's leader stays until a failure lifts it to the runner-up.
"""

import math
from typing import NamedTuple

import numpy as np

from pipeline.kernels.jit import helper, inline, kernel
from pipeline.simulation.draws.arm_table import ArmTable
from pipeline.simulation.draws.stream import Stream, new_stream
from pipeline.simulation.ledger import (
    ARM,
    TOTALS,
    Totals,
    open_arm,
    pull_once,
    start_run,
)
from pipeline.simulation.paths import Batch
from pipeline.simulation.recall.leading import failure_bound, stay
from pipeline.simulation.recorder import Record, record

_ENTRY = np.dtype([("bound", "f8"), ("arm", "i8")])


class Rule(NamedTuple):
    subsample: float  # arms to pull once at the start
    width: float  # of L
    n: float  # a new arm is taken if every L exceeds (all failures)/n; never if this is 0


@inline
def _before(bound: float, arm: int, entry: Record) -> bool:
    return (bound < entry.bound) | ((bound == entry.bound) & (arm < entry.arm))


@inline
def _push(heap: np.ndarray, size: int, bound: float, arm: int) -> None:
    place = size
    while place and _before(bound, arm, heap[(place - 1) // 2]):
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place].bound, heap[place].arm = bound, arm


@inline
def _replace_leader(heap: np.ndarray, size: int, bound: float, arm: int) -> None:
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:
            child += _before(heap[child + 1].bound, heap[child + 1].arm, heap[child])
        if _before(bound, arm, heap[child]):
            break
        heap[place] = heap[child]
        place = child
    heap[place].bound, heap[place].arm = bound, arm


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
        if heap[child].bound < 1:
            bar = min(bar, heap[child].bound * (1 - 1e-15))
    leader = heap[0].arm
    arm = arms[leader]
    stay(arm, bar, width, totals, end, rng)
    _replace_leader(heap, size, failure_bound(arm.successes, arm.failures, width), leader)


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
) -> tuple[int, int]:
    """Play to the checkpoint, or until `arms` is full. The first `size` of those `held` are in the heap."""
    while totals.pulls < end and held < len(arms):
        bar = (totals.pulls - totals.successes) / rule.n if rule.n else math.inf
        if totals.arms < rule.subsample:
            open_arm(arms[held], table, totals, rng)
            pull_once(arms[held], totals, rng)
            # The first arm wins every tie, so no other arm with a mean of 0 is ever pulled again.
            held += (held == 0) | (arms[held].successes > 0)
        elif size < held:
            arm = arms[size]
            if arm.failures or stay(arm, 0.0, 1.0, totals, end, rng):
                _push(heap, size, failure_bound(arm.successes, arm.failures, rule.width), size)
                size += 1
        elif size and heap[0].bound <= bar:
            _play_leader(arms, heap, size, bar, rule.width, totals, end, rng)
        else:
            open_arm(arms[held], table, totals, rng)
            held += 1
    return held, size


@kernel
def fill_paths(rule: Rule, table: ArmTable, capacity: int, batch: Batch) -> bool:
    """Say whether every replicate held fewer than `capacity` arms. Unused capacity costs no memory."""
    rng, kept_totals = new_stream(), np.zeros(1, TOTALS)
    arms, heap = np.empty(capacity, ARM), np.empty(capacity, _ENTRY)
    for row in range(len(batch.paths.successes)):
        totals = kept_totals[0]
        start_run(batch, row, totals, table, rng)
        held = size = int(np.int64(0))  # a literal would compile `_advance` twice
        for column, checkpoint in enumerate(batch.checkpoints):
            held, size = _advance(rule, table, arms, heap, held, size, totals, float(checkpoint), rng)
            if totals.pulls < checkpoint:
                return False
            record(batch, row, column, totals)
    return True
