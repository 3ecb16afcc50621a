"""What is recorded of a replicate, and how every kernel starts one, records it and reports its progress.

To store one more variable, add it to `Paths` and to `record`, and give it a line in the store's schema.
"""

from typing import Any, NamedTuple

from pipeline.kernels.jit import inline
from pipeline.priors.base import Floats
from pipeline.simulation.draws.stream import Stream, restart
from pipeline.simulation.paths import PULLS, STOP, Batch, CutShort, Gauge

# Every kernel's totals have these fields. `shortfall` is that of the arm that made the latest pull.
# Counts are floats, which are exact below 2^53.
RECORDED = [(name, "f8") for name in ("successes", "arms", "pseudo_regret", "shortfall")]
# One row of a structured array, whose fields numba gives as attributes. It does not keep its array alive, and
# numba frees an array after its last mention. So a kernel takes its own arrays' rows inside its outer loop.
Record = Any


class Paths(NamedTuple):
    """What is recorded, shaped (replicate, checkpoint)."""

    successes: Floats
    arms: Floats
    pseudo_regret: Floats
    arm_gap: Floats  # c − θ of the arm that makes the checkpoint's pull; the others are running totals


@inline
def report(gauge: Gauge, pulls: float) -> None:
    """Say how far the path has got, and stop if told to. Call it in any loop that can run for long."""
    gauge[PULLS] = pulls
    if gauge[STOP]:
        raise CutShort


@inline
def start_replicate(batch: Batch, row: int, totals: Record, rng: Stream) -> None:
    report(batch.gauge, 0.0)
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
    if checkpoint + 1 < len(batch.checkpoints):
        report(batch.gauge, float(batch.checkpoints[checkpoint]))
