"""Plays one arm until it crosses a boundary, without visiting its pulls.

Near the boundary it jumps from failure to failure. Far from it, one binomial draw covers a block of pulls in
which the arm surely stays: by Freedman's bound, it would cross with probability below 1e-20.
"""

import math
from typing import Any

import numpy as np

from pipeline.jit import helper, inline
from pipeline.policies.thresholds import Boundary
from pipeline.simulation.arm_table import ArmTable, arm_at
from pipeline.simulation.draws import binomial, geometric, log_reciprocal
from pipeline.simulation.paths import Paths
from pipeline.simulation.stream import Stream, uniform

SURE = 46.1  # exp(−46.1) = 1e-20
_JUMPS_BETWEEN_BLOCKS = 6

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


@inline
def failure_bound(successes: float, failures: float, width: float) -> float:
    """Return the L of `Boundary`."""
    pulls = successes + failures
    share = failures / pulls
    if width == 1:
        return share
    return max(share / width, share - width * math.sqrt(share * (1 - share) / pulls))


@inline
def leaves(boundary: Boundary, successes: float, failures: float) -> bool:
    """Say whether an arm that has just failed is left."""
    return (
        (failures == 1 and successes < boundary.first_target)
        or (failures == boundary.failures and successes < boundary.target)
        or failure_bound(successes, failures, boundary.width) > boundary.rate
    )


@inline
def sure_count(room: float, mean: float, variance: float, span: float) -> float:
    """Return the most terms, each within `span` of its mean, whose running sum surely stays within `room`."""
    spare = room - 2 / 3 * SURE * span
    if spare <= 0:
        return 0.0
    spread = math.sqrt(2 * SURE * variance)
    return np.floor((2 * spare / (spread + math.sqrt(spread * spread + 4 * mean * spare))) ** 2)


@inline
def _most_failures(pulls: float, rate: float, width: float) -> float:
    """Solve L = rate for the failures. The result grows by at least `rate` a pull."""
    root = width * math.sqrt(width * width + 4 * rate * (1 - rate) * pulls)
    return min(
        width * rate * pulls, (2 * rate * pulls + width * width + root) / (2 + 2 * width * width / pulls)
    )


@inline
def _sure_pulls(boundary: Boundary, arm: Arm, failure: float) -> float:
    """Return how many more pulls the arm surely stays for. It is past its first failure."""
    block, variance = math.inf, arm.theta * failure
    if arm.failures < boundary.failures and arm.successes < boundary.target:
        slack = boundary.failures - arm.failures - 1
        block = max(slack, sure_count(slack, failure, variance, 1.0))
    if boundary.rate < 1:
        rate = max(boundary.rate, 0.0)
        slack = np.floor(
            _most_failures(arm.successes + arm.failures, rate, boundary.width) - arm.failures - 1
        )
        block = min(block, max(slack, sure_count(slack, max(failure - rate, 0.0), variance, 1.0)))
    return block


@helper
def stay(arm: Arm, boundary: Boundary, totals: Totals, end: float, rng: Stream) -> bool:
    """Pull the arm until it is left, and say so, or until the run has made `end` pulls."""
    failure = 1 - totals.c + arm.shortfall
    while totals.pulls < end:
        if arm.failures >= _JUMPS_BETWEEN_BLOCKS:
            block = min(_sure_pulls(boundary, arm, failure), end - totals.pulls)
            if block * failure > 3:
                failures = binomial(rng, block, failure, arm.theta)
                credit(arm, totals, block - failures, failures)
                continue
        for _ in range(_JUMPS_BETWEEN_BLOCKS):
            if not pull_to_failure(arm, totals, end, rng):
                return False
            if leaves(boundary, arm.successes, arm.failures):
                return True
    return False


@inline
def bounded_by(rate: float, width: float) -> Boundary:
    """Return the boundary that leaves an arm once its L exceeds `rate`."""
    return Boundary(0.0, 0.0, 0.0, rate, width, math.inf)
