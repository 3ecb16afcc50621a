"""The counts of each arm and of a whole path, for the rules that look at an arm's successes and failures."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pipeline.kernels.jit import inline
from pipeline.simulation.draws.arm_table import ArmTable, draw_arm
from pipeline.simulation.draws.distributions import geometric, streak_rate
from pipeline.simulation.draws.pull_bits import (
    WORD,
    low_bits,
    next_successes,
    ones,
    spend,
    trailing_zeros,
    without_first,
)
from pipeline.simulation.draws.stream import Stream, uniform
from pipeline.simulation.paths import Batch
from pipeline.simulation.recorder import RECORDED, Record, start_replicate

_CHANCES = ("theta", "shortfall", "failure_chance", "streak_rate")
ARM = np.dtype([(name, "f8") for name in (*_CHANCES, "successes", "failures")])
TOTALS = np.dtype([*RECORDED, ("pulls", "f8"), ("spare_theta", "f8"), ("spare_shortfall", "f8")])
Arm = Record
Totals = Record


@inline
def start_path(batch: Batch, row: int, totals: Totals, table: ArmTable, rng: Stream) -> None:
    start_replicate(batch, row, totals, rng)
    totals.pulls = 0.0
    totals.spare_theta, totals.spare_shortfall = draw_arm(table, rng)


@inline
def set_arm(arm: Arm, c: float, theta: float, shortfall: float) -> None:
    arm.theta, arm.shortfall, arm.failure_chance = theta, shortfall, 1 - c + shortfall
    arm.streak_rate, arm.successes, arm.failures = streak_rate(theta, arm.failure_chance), 0.0, 0.0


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
    totals.successes += successes
    totals.pulls += successes + failures
    totals.pseudo_regret += arm.shortfall * (successes + failures)
    totals.shortfall = arm.shortfall


@inline
def pull_once(arm: Arm, totals: Totals, rng: Stream) -> None:
    success = 1.0 * (uniform(rng) < arm.theta)
    credit(arm, totals, success, 1 - success)


@inline
def pull_to_failure(arm: Arm, totals: Totals, room: float, rng: Stream) -> bool:
    """Pull an arm that seldom fails until it does, and say so, or else `room` times."""
    streak = geometric(rng, arm.streak_rate)
    credit(arm, totals, min(streak, room), 1.0 * (streak < room))
    return streak < room


def word_player(
    is_left: Callable[[Any, float, float], bool],
) -> Callable[[Arm, Any, Totals, float, Stream], bool]:
    """Return what plays an arm for up to a word of pulls, and says whether it is left.

    `is_left(rule, successes, failures)` decides at a failure. Successes only help, and failures hurt.
    """

    @inline
    def play_word(arm: Arm, rule: Any, totals: Totals, room: float, rng: Stream) -> bool:
        pulls = int(min(room, WORD))
        failed = ~next_successes(rng, arm.theta) & low_bits(pulls)
        failures, left = ones(failed), False
        if failures and is_left(rule, arm.successes, arm.failures + failures):
            for count in range(1, failures + 1):
                played, failed = trailing_zeros(failed) + 1, without_first(failed)
                if is_left(rule, arm.successes + (played - count), arm.failures + count):
                    pulls, failures, left = played, count, True
                    break
        spend(rng, pulls)
        credit(arm, totals, pulls - failures, failures)
        return left

    return play_word
