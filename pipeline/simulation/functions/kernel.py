"""The kernel of the user's own policy. It is compiled afresh for each rule, which it inlines."""

import math
from collections.abc import Callable

import numba
import numpy as np

from pipeline.kernels.jit import macro
from pipeline.policies.user_rules.user_function import MEMORY_SIZE
from pipeline.priors.base import Floats
from pipeline.simulation.draws.arm_table import ArmTable, draw_arm
from pipeline.simulation.draws.distributions import geometric, streak_rate
from pipeline.simulation.draws.pull_bits import WORD, next_successes, spend
from pipeline.simulation.draws.stream import Stream, new_stream
from pipeline.simulation.functions.calls import Arguments, filled, new_memory, seed_generators
from pipeline.simulation.ledger import TOTALS
from pipeline.simulation.paths import Batch
from pipeline.simulation.recorder import record, report, start_replicate

Rule = Callable[..., bool]
Counts = tuple[int, int, int, int]  # the rule's first arguments
Rest = tuple[Arguments, int, Floats]  # its other arguments, the time before these pulls, and its memory
Played = tuple[bool, int, int, int]  # whether it stays, the successes and failures added, and the run
# A longer streak is drawn in parts, so that the kernel can be stopped.
_LONGEST_STREAK = 2**20


@macro
def _play_streak(stay: Rule, counts: Counts, rest: Rest, rate: float, room: int, rng: Stream) -> Played:
    """Play up to the next failure. In the loop only `successes` moves, so much of a rule is hoisted out."""
    successes, failures, run, arm = counts
    arguments, time, memory = rest
    streak = int(min(geometric(rng, rate), room))
    for gained in range(1, streak + 1):
        if not stay(
            successes + gained, failures, np.int64(0), arm, *filled(arguments, time + gained, memory)
        ):
            return False, gained, 0, 0
    if streak == room:
        return True, streak, 0, 0
    run = 1 if streak else run + 1
    staying = stay(successes + streak, failures + 1, run, arm, *filled(arguments, time + streak + 1, memory))
    return staying, streak, 1, run


@macro
def _play_word(stay: Rule, counts: Counts, rest: Rest, theta: float, room: int, rng: Stream) -> Played:
    successes, failures, run, arm = counts
    arguments, time, memory = rest
    failed, played, lost, staying = int(np.int64(~next_successes(rng, theta))), 0, 0, True
    while staying and played < min(room, WORD):
        played, lost, run = played + 1, lost + (failed & 1), (run + 1) & -(failed & 1)
        others, failed = filled(arguments, time + played, memory), failed >> 1
        staying = stay(successes + played - lost, failures + lost, run, arm, *others)
    spend(rng, played)
    return staying, played - lost, lost, run


@numba.njit(nogil=True, error_model="numpy")
def fill_paths(stay: Rule, arguments: Arguments, is_random: bool, table: ArmTable, batch: Batch) -> None:
    rng, kept_totals, memory, gauge = new_stream(), np.zeros(1, TOTALS), new_memory(), batch.gauge
    for row in range(len(batch.paths.successes)):
        totals = kept_totals[0]
        start_replicate(batch, row, totals, rng)
        if is_random:
            seed_generators(rng)
        for place in range(MEMORY_SIZE):
            memory[place] = 0.0
        pulls = total = arm = successes = failures = run = 0
        staying, theta, shortfall, rate, pseudo_regret = False, 0.0, 0.0, 0.0, 0.0
        spare = draw_arm(table, rng)
        for column, checkpoint in enumerate(batch.checkpoints):
            while pulls < checkpoint:
                report(gauge, pulls)
                if not staying:
                    # The processor works out the spare while this arm is played.
                    (theta, shortfall), spare = spare, draw_arm(table, rng)
                    rate = streak_rate(theta, 1 - table.c + shortfall)
                    arm, successes, failures, run = arm + 1, 0, 0, 0
                counts, rest = (successes, failures, run, arm), (arguments, pulls, memory)
                room = min(checkpoint - pulls, _LONGEST_STREAK)
                if rate < math.inf:
                    staying, gained, lost, run = _play_streak(stay, counts, rest, rate, room, rng)
                else:
                    staying, gained, lost, run = _play_word(stay, counts, rest, theta, room, rng)
                successes, failures = successes + gained, failures + lost
                pulls, total = pulls + gained + lost, total + gained
                pseudo_regret += shortfall * (gained + lost)
            totals.successes, totals.arms = total, arm
            totals.pseudo_regret, totals.shortfall = pseudo_regret, shortfall
            record(batch, row, column, totals)
