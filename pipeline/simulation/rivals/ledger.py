"""The records that the rivals' kernels keep of an arm and of a run, and the pulls that are entered there."""

from typing import Any

import numpy as np

from pipeline.jit import inline
from pipeline.simulation.arm_table import ArmTable, arm_at
from pipeline.simulation.draws import geometric, log_reciprocal
from pipeline.simulation.paths import Paths
from pipeline.simulation.stream import Stream, uniform

# `streak_rate` is −log θ. Counts are floats, which are exact below 2^53.
ARM = np.dtype([(name, "f8") for name in ("theta", "shortfall", "streak_rate", "successes", "failures")])
TOTALS = np.dtype([(name, "f8") for name in ("pulls", "successes", "arms", "pseudo_regret", "c")])
# One row of a structured array, whose fields numba gives as attributes.
Record = Any
Arm = Record
Totals = Record


@inline
def start_run(totals: Totals, table: ArmTable) -> None:
    totals.pulls = totals.successes = totals.arms = totals.pseudo_regret = 0.0
    totals.c = table.c


@inline
def run_end(run: int, runs: int, checkpoints: int) -> int:
    """Return the column after a run's last. Run i starts at column i, and a lone run fills them all."""
    return run + 1 if runs > 1 else checkpoints


@inline
def record(totals: Totals, paths: Paths, row: int, column: int) -> None:
    paths.successes[row, column] = totals.successes
    paths.arms[row, column] = totals.arms
    paths.pseudo_regret[row, column] = totals.pseudo_regret


@inline
def set_arm(arm: Arm, table: ArmTable, rank: float) -> None:
    arm.theta, arm.shortfall = arm_at(table, rank)
    arm.streak_rate = log_reciprocal(arm.theta, 1 - table.c + arm.shortfall)
    arm.successes = arm.failures = 0.0


@inline
def open_arm(arm: Arm, table: ArmTable, totals: Totals, rng: Stream) -> None:
    set_arm(arm, table, uniform(rng))
    totals.arms += 1


@inline
def credit(arm: Arm, totals: Totals, successes: float, failures: float) -> None:
    arm.successes += successes
    arm.failures += failures
    totals.successes += successes
    totals.pulls += successes + failures
    totals.pseudo_regret += arm.shortfall * (successes + failures)


@inline
def pull_once(arm: Arm, totals: Totals, rng: Stream) -> None:
    success = 1.0 * (uniform(rng) < arm.theta)
    credit(arm, totals, success, 1 - success)


@inline
def pull_to_failure(arm: Arm, totals: Totals, end: float, rng: Stream) -> bool:
    """Pull until a failure, and say so, or until the run has made `end` pulls."""
    streak, room = geometric(rng, arm.streak_rate), end - totals.pulls
    credit(arm, totals, min(streak, room), 1.0 * (streak < room))
    return streak < room
