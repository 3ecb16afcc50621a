"""The kernel of the user's own policy. It is compiled afresh for each rule, which it inlines."""

import math
import random
from collections.abc import Callable

import numba
import numpy as np

from pipeline.policies.user_rules.user_function import Setting
from pipeline.simulation.draws.arm_table import ArmTable, draw_arm
from pipeline.simulation.draws.distributions import geometric, streak_rate
from pipeline.simulation.draws.pull_bits import WORD, next_successes, spend
from pipeline.simulation.draws.stream import Stream, new_stream, random_bits
from pipeline.simulation.ledger import TOTALS
from pipeline.simulation.paths import Batch
from pipeline.simulation.recorder import record, start_replicate

Rule = Callable[..., bool]
Counts = tuple[int, int, int, int]  # the rule's arguments
Played = tuple[bool, int, int, int]  # whether it stays, the successes and failures added, and the run
# As functions of their own, these would double the time to compile each rule.
_spliced = numba.njit(inline="always")


@_spliced
def _play_streak(
    stay: Rule, settings: tuple[Setting, ...], counts: Counts, rate: float, room: int, rng: Stream
) -> Played:
    """Play up to the next failure. In the loop only `successes` moves, so much of a rule is hoisted out."""
    successes, failures, run, arm = counts
    streak = int(min(geometric(rng, rate), room))
    for gained in range(1, streak + 1):
        if not stay(successes + gained, failures, np.int64(0), arm, *settings):
            return False, gained, 0, 0
    if streak == room:
        return True, streak, 0, 0
    run = 1 if streak else run + 1
    return stay(successes + streak, failures + 1, run, arm, *settings), streak, 1, run


@_spliced
def _play_word(
    stay: Rule, settings: tuple[Setting, ...], counts: Counts, theta: float, room: int, rng: Stream
) -> Played:
    successes, failures, run, arm = counts
    failed, played, lost, staying = int(np.int64(~next_successes(rng, theta))), 0, 0, True
    while staying and played < min(room, WORD):
        played, lost, run = played + 1, lost + (failed & 1), (run + 1) & -(failed & 1)
        staying, failed = stay(successes + played - lost, failures + lost, run, arm, *settings), failed >> 1
    spend(rng, played)
    return staying, played - lost, lost, run


@numba.njit(nogil=True, error_model="numpy")
def fill_paths(
    stay: Rule, settings: tuple[Setting, ...], is_random: bool, table: ArmTable, batch: Batch
) -> None:
    rng, kept_totals = new_stream(), np.zeros(1, TOTALS)
    for row in range(len(batch.paths.successes)):
        totals = kept_totals[0]
        start_replicate(batch, row, totals, rng)
        if is_random:  # these are numba's generators for this thread, and not Python's or NumPy's own
            random.seed(int(np.uint32(random_bits(rng))))
            np.random.seed(np.uint32(random_bits(rng)))  # noqa: NPY002
        pulls = total = arm = successes = failures = run = 0
        staying, theta, shortfall, rate, pseudo_regret = False, 0.0, 0.0, 0.0, 0.0
        spare = draw_arm(table, rng)
        for column, checkpoint in enumerate(batch.checkpoints):
            while pulls < checkpoint:
                if not staying:
                    # The processor works out the spare while this arm is played.
                    (theta, shortfall), spare = spare, draw_arm(table, rng)
                    rate = streak_rate(theta, 1 - table.c + shortfall)
                    arm, successes, failures, run = arm + 1, 0, 0, 0
                counts, room = (successes, failures, run, arm), checkpoint - pulls
                if rate < math.inf:
                    staying, gained, lost, run = _play_streak(stay, settings, counts, rate, room, rng)
                else:
                    staying, gained, lost, run = _play_word(stay, settings, counts, theta, room, rng)
                successes, failures = successes + gained, failures + lost
                pulls, total = pulls + gained + lost, total + gained
                pseudo_regret += shortfall * (gained + lost)
            totals.successes, totals.arms = total, arm
            totals.pseudo_regret, totals.shortfall = pseudo_regret, shortfall
            record(batch, row, column, totals)
