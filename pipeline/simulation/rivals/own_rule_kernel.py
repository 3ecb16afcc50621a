"""The kernel of the user's own policy. It is compiled afresh for each rule, which it inlines."""

import math
import random
from collections.abc import Callable

import numba
import numpy as np

from pipeline.policies.custom import Setting
from pipeline.simulation.arm_table import ArmTable, draw_arm
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.draws import geometric, streak_rate
from pipeline.simulation.paths import Paths, Streams
from pipeline.simulation.stream import Stream, new_stream, random_bits, restart
from pipeline.simulation.words import WORD, next_successes, spend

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
    stay: Rule,
    settings: tuple[Setting, ...],
    is_random: bool,
    table: ArmTable,
    checkpoints: Checkpoints,
    streams: Streams,
    paths: Paths,
) -> None:
    rng = new_stream()
    for row in range(len(paths.successes)):
        restart(rng, streams.key, streams.first + row)
        if is_random:  # these are numba's generators for this thread, and not Python's or NumPy's own
            random.seed(int(np.uint32(random_bits(rng))))
            np.random.seed(np.uint32(random_bits(rng)))  # noqa: NPY002
        pulls = total = arm = successes = failures = run = 0
        staying, theta, shortfall, rate, pseudo_regret = False, 0.0, 0.0, 0.0, 0.0
        spare = draw_arm(table, rng)
        for column, checkpoint in enumerate(checkpoints):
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
            paths.successes[row, column] = total
            paths.arms[row, column] = arm
            paths.pseudo_regret[row, column] = pseudo_regret
            paths.arm_gap[row, column] = shortfall
