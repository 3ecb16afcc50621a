"""How every kernel starts a replicate and records a checkpoint."""

from typing import Any

from pipeline.kernels.jit import inline
from pipeline.simulation.draws.stream import Stream, restart
from pipeline.simulation.paths import Batch

# Every kernel's totals have these fields. `shortfall` is that of the arm that made the latest pull.
# Counts are floats, which are exact below 2^53.
RECORDED = [(name, "f8") for name in ("successes", "arms", "pseudo_regret", "shortfall")]
# One row of a structured array, whose fields numba gives as attributes. It does not keep its array alive, and
# numba frees an array after its last mention. So a kernel takes its own arrays' rows inside its outer loop.
Record = Any


@inline
def start_replicate(batch: Batch, row: int, totals: Record, rng: Stream) -> None:
    restart(rng, batch.key, batch.first_replicate + row)
    totals.successes = totals.arms = totals.pseudo_regret = 0.0


@inline
def record(batch: Batch, row: int, checkpoint: int, totals: Record) -> None:
    """Record the totals at the batch's checkpoint with this index."""
    paths, column = batch.paths, batch.first_column + checkpoint
    paths.successes[row, column] = totals.successes
    paths.arms[row, column] = totals.arms
    paths.pseudo_regret[row, column] = totals.pseudo_regret
    paths.arm_gap[row, column] = totals.shortfall
