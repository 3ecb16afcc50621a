"""The records that the rivals' kernels keep of an arm and of a run, and the pulls that are entered there."""

from typing import Any

import numpy as np

from pipeline.jit import inline
from pipeline.simulation.arm_table import ArmTable, draw_arm
from pipeline.simulation.draws import streak_rate
from pipeline.simulation.paths import Paths
from pipeline.simulation.stream import Stream, uniform

# Counts are floats, which are exact below 2^53.
ARM = np.dtype([(name, "f8") for name in ("theta", "shortfall", "streak_rate", "successes", "failures")])
_SPARE = ("shortfall", "spare_theta", "spare_shortfall")
TOTALS = np.dtype([(name, "f8") for name in ("pulls", "successes", "arms", "pseudo_regret", "c", *_SPARE)])
# One row of a structured array, whose fields numba gives as attributes.
Record = Any
Arm = Record
Totals = Record


@inline
def start_run(totals: Totals, table: ArmTable, rng: Stream) -> None:
    totals.pulls = totals.successes = totals.arms = totals.pseudo_regret = 0.0
    totals.c = table.c
    totals.spare_theta, totals.spare_shortfall = draw_arm(table, rng)


@inline
def run_end(run: int, runs: int, checkpoints: int) -> int:
    """Return the column after a run's last. Run i starts at column i, and a lone run fills them all."""
    return run + 1 if runs > 1 else checkpoints


@inline
def record(totals: Totals, paths: Paths, row: int, column: int) -> None:
    paths.successes[row, column] = totals.successes
    paths.arms[row, column] = totals.arms
    paths.pseudo_regret[row, column] = totals.pseudo_regret
    paths.arm_gap[row, column] = totals.shortfall


@inline
def set_arm(arm: Arm, c: float, theta: float, shortfall: float) -> None:
    arm.theta, arm.shortfall, arm.successes, arm.failures = theta, shortfall, 0.0, 0.0
    arm.streak_rate = streak_rate(theta, 1 - c + shortfall)


@inline
def open_arm(arm: Arm, table: ArmTable, totals: Totals, rng: Stream) -> None:
    """Take the spare arm, and draw the next: the processor works it out while this one is played."""
    set_arm(arm, table.c, totals.spare_theta, totals.spare_shortfall)
    totals.spare_theta, totals.spare_shortfall = draw_arm(table, rng)
    totals.arms += 1


@inline
def credit(arm: Arm, totals: Totals, successes: float, failures: float) -> None:
    arm.successes += successes
    arm.failures += failures
    totals.shortfall = arm.shortfall
    totals.successes += successes
    totals.pulls += successes + failures
    totals.pseudo_regret += arm.shortfall * (successes + failures)


@inline
def pull_once(arm: Arm, totals: Totals, rng: Stream) -> None:
    success = 1.0 * (uniform(rng) < arm.theta)
    credit(arm, totals, success, 1 - success)
