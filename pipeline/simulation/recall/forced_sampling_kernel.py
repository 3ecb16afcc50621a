"""The kernel of `forced_sampling`: between forced pulls, the leader stays until it is overtaken."""

import numpy as np

from pipeline.kernels.jit import helper, inline, kernel
from pipeline.priors.base import Floats
from pipeline.simulation.draws.arm_table import ArmTable
from pipeline.simulation.draws.stream import Stream, new_stream
from pipeline.simulation.ledger import (
    ARM,
    TOTALS,
    Totals,
    open_arm,
    pull_once,
    start_path,
)
from pipeline.simulation.paths import Batch, Gauge
from pipeline.simulation.recall.leading import stay
from pipeline.simulation.recorder import Record, record, report

_TURN = np.dtype(
    [
        ("root", "f8"),  # the next forced pull is number root²
        ("round", "i8"),  # it belongs to the round over arms 0 to this
        ("due", "i8"),  # and goes to this arm
        ("leader", "i8"),
        ("bar", "f8"),  # the leader leads while its share of failures is at most this
    ]
)


@inline
def _bar_set_by(share: float, wins_ties: bool) -> float:
    return np.nextafter(share, -1.0) if wins_ties else share


@inline
def _find_leader(shares: Floats, turn: Record) -> None:
    leader, least, runner_up, second = 0, shares[0], len(shares), 1.0
    for arm in range(1, len(shares)):
        if shares[arm] < least:
            leader, least, runner_up, second = arm, shares[arm], leader, least
        elif shares[arm] < second:
            runner_up, second = arm, shares[arm]
    turn.leader, turn.bar = leader, _bar_set_by(second, runner_up < leader)


@helper
def _advance(
    table: ArmTable,
    arms: np.ndarray,
    shares: Floats,
    turn: Record,
    totals: Totals,
    end: float,
    rng: Stream,
    gauge: Gauge,
) -> None:
    while totals.pulls < end:
        report(gauge, totals.pulls)
        before_forced = turn.root**2 - 1
        if totals.pulls < before_forced:
            pulled = turn.leader
            stay(arms[pulled], turn.bar, 1.0, totals, min(end, before_forced), rng)
        else:
            pulled = turn.due
            if pulled == totals.arms:
                open_arm(arms[pulled], table, totals, rng)
            pull_once(arms[pulled], totals, rng)
            turn.root += 1
            turn.round, turn.due = (turn.round + 1, 0) if pulled == turn.round else (turn.round, pulled + 1)
        shares[pulled] = arms[pulled].failures / (arms[pulled].successes + arms[pulled].failures)
        if pulled != turn.leader and shares[pulled] <= turn.bar:
            turn.bar = _bar_set_by(shares[pulled], pulled < turn.leader)
        if shares[turn.leader] > turn.bar:
            _find_leader(shares[: int(totals.arms)], turn)


@kernel
def fill_paths(table: ArmTable, most_arms: int, batch: Batch) -> None:
    rng, arms, shares = new_stream(), np.zeros(most_arms, ARM), np.zeros(most_arms)
    kept_totals, turns = np.zeros(1, TOTALS), np.zeros(1, _TURN)
    for row in range(len(batch.paths.successes)):
        totals, turn = kept_totals[0], turns[0]
        start_path(batch, row, totals, table, rng)
        turn.root, turn.round, turn.due, turn.leader, turn.bar = 1.0, 0, 0, 0, 1.0
        for column, checkpoint in enumerate(batch.checkpoints):
            _advance(table, arms, shares, turn, totals, float(checkpoint), rng, batch.gauge)
            record(batch, row, column, totals)
