"""The kernel of `thompson`, which draws exactly from the rule's law without drawing for every arm.

Each arm draws its chance of failure from Beta(1 + failures, 1 + successes), and the least draw wins. An epoch
fixes a level that the winner seldom exceeds. Hot arms draw at every pull. A cold arm seldom draws below the
level, so it sleeps in a calendar for a geometric time and then makes one proposal by thinning, under the
tangent to its log-density. If no draw is below the level, every cold arm draws from above it.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.kernels.jit import helper, inline, kernel
from pipeline.priors.base import Floats
from pipeline.simulation.draws.arm_table import ArmTable
from pipeline.simulation.draws.distributions import exponential, gamma, geometric
from pipeline.simulation.draws.stream import Stream, new_stream, uniform
from pipeline.simulation.ledger import (
    ARM,
    TOTALS,
    Arm,
    Totals,
    open_arm,
    pull_once,
    start_path,
)
from pipeline.simulation.paths import Batch, Gauge
from pipeline.simulation.recorder import Record, record, report

_HOT = -1.0
_NONE = -1
_EPOCH = np.dtype(
    [
        ("level", "f8"),
        ("highest_winner", "f8"),  # the next epoch's level
        ("now", "i8"),
        ("length", "i8"),
        ("arms", "i8"),
        ("hot", "i8"),
    ]
)
Epoch = Record


class Field(NamedTuple):
    arms: np.ndarray
    hot: NDArray[np.int64]
    wake_rate: Floats  # −log(1 − the chance of a proposal), or _HOT
    first_due: NDArray[np.int64]  # by pull of the epoch: the head of a linked list of arms
    next_due: NDArray[np.int64]


@inline
def _epoch_length(arms: int) -> int:
    return 2 * arms + 16


@inline
def _draw(arm: Arm, rng: Stream) -> float:
    failed = gamma(rng, arm.failures + 1) if arm.failures else exponential(rng)
    return failed / (failed + gamma(rng, arm.successes + 1))


@inline
def _slope(arm: Arm, level: float) -> float:
    slope = arm.failures / level - arm.successes / (1 - level)
    return slope if slope else 1e-100


@inline
def _propose(arm: Arm, level: float, to_beat: float, rng: Stream) -> float:
    """Return the arm's draw if it is below the level and `to_beat`, and otherwise 1."""
    slope = _slope(arm, level)
    depth = -math.log1p(uniform(rng) * math.expm1(-slope * level)) / slope
    if level - depth >= to_beat:
        return 1.0
    log_ratio = arm.failures * math.log1p(-depth / level) + arm.successes * math.log1p(depth / (1 - level))
    return level - depth if exponential(rng) > -log_ratio - slope * depth else 1.0


@inline
def _sleep(field: Field, epoch: Epoch, number: int, rng: Stream) -> None:
    due = epoch.now + geometric(rng, field.wake_rate[number])
    if due < epoch.length:
        field.next_due[number], field.first_due[int(due)] = field.first_due[int(due)], number


@helper
def _classify(field: Field, epoch: Epoch, number: int, rng: Stream) -> None:
    """Make the arm hot, or put it to sleep, by the mass under its tangent."""
    arm, level = field.arms[number], epoch.level
    s, f, slope = arm.successes, arm.failures, _slope(arm, level)
    log_scale = math.lgamma(s + f + 2) - math.lgamma(s + 1) - math.lgamma(f + 1)
    density = math.exp(log_scale + f * math.log(level) + s * math.log1p(-level))
    mass = density * -math.expm1(-slope * level) / slope
    if mass < 0.5:
        field.wake_rate[number] = -math.log1p(-mass)
        _sleep(field, epoch, number, rng)
    else:
        field.wake_rate[number], field.hot[epoch.hot] = _HOT, number
        epoch.hot += 1


@inline
def _start_epoch(field: Field, epoch: Epoch, rng: Stream) -> None:
    epoch.level, epoch.highest_winner = min(epoch.highest_winner, 1 - 1e-12), 1e-300
    epoch.now = epoch.hot = 0
    field.first_due[: epoch.length] = _NONE
    for number in range(epoch.arms):
        _classify(field, epoch, number, rng)


@inline
def _best_from_above(field: Field, epoch: Epoch, winner: int, least: float, rng: Stream) -> tuple[int, float]:
    for number in range(epoch.arms):
        if field.wake_rate[number] != _HOT:
            draw = 0.0
            while draw < epoch.level:
                draw = _draw(field.arms[number], rng)
            if draw < least:
                winner, least = number, draw
    return winner, least


@inline
def _choose(field: Field, epoch: Epoch, rng: Stream) -> int:
    """Return this pull's winner. Every cold arm but the winner is asleep again afterwards."""
    winner, least = _NONE, 2.0
    for number in field.hot[: epoch.hot]:
        draw = _draw(field.arms[number], rng)
        if draw < least:
            winner, least = number, draw
    number = field.first_due[epoch.now]
    epoch.now += 1
    while number != _NONE:
        loser, following = number, field.next_due[number]
        draw = _propose(field.arms[number], epoch.level, least, rng)
        if draw < min(least, 1.0):
            loser, winner, least = winner, number, draw
        if loser != _NONE and field.wake_rate[loser] != _HOT:
            _sleep(field, epoch, loser, rng)
        number = following
    if least > epoch.level:
        winner, least = _best_from_above(field, epoch, winner, least, rng)
        epoch.now = epoch.length
    epoch.highest_winner = max(epoch.highest_winner, least)
    return winner


@helper
def _advance(
    table: ArmTable, field: Field, epoch: Epoch, totals: Totals, end: float, rng: Stream, gauge: Gauge
) -> None:
    while totals.pulls < end:
        report(gauge, totals.pulls)
        if epoch.now == epoch.length:
            _start_epoch(field, epoch, rng)
        winner = _choose(field, epoch, rng)
        arm = field.arms[winner]
        if arm.successes + arm.failures == 0:
            open_arm(arm, table, totals, rng)
        pull_once(arm, totals, rng)
        if field.wake_rate[winner] != _HOT:
            _classify(field, epoch, winner, rng)


@kernel
def fill_paths(table: ArmTable, arms: int, batch: Batch) -> None:
    calendar = np.empty(_epoch_length(arms), np.int64)
    field = Field(
        np.empty(arms, ARM), np.empty(arms, np.int64), np.empty(arms), calendar, np.empty(arms, np.int64)
    )
    rng, kept_totals, epochs = new_stream(), np.zeros(1, TOTALS), np.zeros(1, _EPOCH)
    for row in range(len(batch.paths.successes)):
        totals, epoch = kept_totals[0], epochs[0]
        start_path(batch, row, totals, table, rng)
        for arm in field.arms:
            arm.successes = arm.failures = 0.0
        epoch.arms, epoch.highest_winner = arms, math.log(arms + 1) / arms
        epoch.now = epoch.length = _epoch_length(arms)
        for column, checkpoint in enumerate(batch.checkpoints):
            _advance(table, field, epoch, totals, float(checkpoint), rng, batch.gauge)
            record(batch, row, column, totals)
