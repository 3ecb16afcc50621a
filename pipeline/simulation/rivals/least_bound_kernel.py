"""The kernel of `greedy` and `empirical_cbt`.

An arm that has never failed has L = 0, so such arms are played in order, each to its first failure. They then
join a heap. A success only lowers L, so the heap's leader stays until a failure lifts it to the runner-up.
"""

import math

import numpy as np

from pipeline.jit import helper, inline, kernel
from pipeline.simulation.arm_table import ArmTable
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.paths import Paths, Streams
from pipeline.simulation.rivals.ledger import (
    ARM,
    TOTALS,
    Record,
    Totals,
    open_arm,
    pull_once,
    record,
    run_end,
    start_run,
)
from pipeline.simulation.rivals.stays import bounded_by, failure_bound, stay
from pipeline.simulation.stream import Stream, new_stream, restart

_ENTRY = np.dtype([("bound", "f8"), ("arm", "i8")])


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
    stay(arm, bounded_by(bar, width), totals, end, rng)
    _replace_leader(heap, size, failure_bound(arm.successes, arm.failures, width), leader)


@helper
def _advance(
    rule: Record,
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
            if arm.failures or stay(arm, bounded_by(0.0, 1.0), totals, end, rng):
                _push(heap, size, failure_bound(arm.successes, arm.failures, rule.width), size)
                size += 1
        elif size and heap[0].bound <= bar:
            _play_leader(arms, heap, size, bar, rule.width, totals, end, rng)
        else:
            open_arm(arms[held], table, totals, rng)
            held += 1
    return held, size


@kernel
def fill_paths(
    rules: np.ndarray,
    table: ArmTable,
    capacity: int,
    checkpoints: Checkpoints,
    streams: Streams,
    paths: Paths,
    first_row: int,
) -> int:
    """Return the first row that is not filled, because it needs room for more than `capacity` arms."""
    rng, kept_totals = new_stream(), np.zeros(1, TOTALS)
    totals, arms, heap = kept_totals[0], np.empty(capacity, ARM), np.empty(capacity, _ENTRY)
    for row in range(first_row, len(paths.successes)):
        restart(rng, streams.key, streams.first + row)
        for run in range(len(rules)):
            start_run(totals, table, rng)
            held = size = int(np.int64(0))  # a literal would compile `_advance` twice
            for column in range(run, run_end(run, len(rules), len(checkpoints))):
                end = float(checkpoints[column])
                held, size = _advance(rules[run], table, arms, heap, held, size, totals, end, rng)
                if totals.pulls < end:
                    return row
                record(totals, paths, row, column)
    return len(paths.successes)
