"""The kernel of `ucb_air`.

With e = √E, an arm's index is mean + e·(linear + e·square), and e creeps up with time. A tournament tree
holds each subtree's winner and an e up to which it surely stays the winner, so a pull replays one path and
not every arm. The leader then keeps the lead for as long as it beats a bound on how fast the others can rise.
Early on the arms are few and the lead changes at most pulls, so a scan of every index is quicker.
"""

import math
from typing import NamedTuple

import numpy as np

from pipeline.kernels.jit import helper, inline, kernel
from pipeline.priors.base import Floats
from pipeline.simulation.draws.arm_table import ArmTable
from pipeline.simulation.draws.stream import Stream, new_stream, uniform
from pipeline.simulation.ledger import (
    ARM,
    TOTALS,
    Arm,
    Totals,
    credit,
    open_arm,
    pull_once,
    start_path,
)
from pipeline.simulation.paths import Batch, Gauge
from pipeline.simulation.recall.leading import stay
from pipeline.simulation.recorder import Record, record, report

_NODE = np.dtype([("mean", "f8"), ("linear", "f8"), ("square", "f8"), ("until", "f8"), ("arm", "i8")])
Node = Record
MOST_SCANNED = 256  # a power of two
_SHORTEST_BLOCK = 12
_LANES = 32  # the scan goes in whole vectors, as a remainder is slow
_AHEAD = np.dtype([(name, "f8") for name in ("success", "mean", "linear", "square")])


class Scan(NamedTuple):
    e: Floats  # by pull
    mean: Floats  # by arm, and 0 for one that is not open
    linear: Floats
    square: Floats
    ahead: np.ndarray  # each arm's next pull, and its index after that


@inline
def _index(node: Node, e: float) -> float:
    return node.mean + e * (node.linear + e * node.square)


@inline
def _describe(leaf: Node, successes: float, failures: float) -> None:
    each = 1 / (successes + failures)
    leaf.mean, leaf.square = successes * each, 3 * each
    leaf.linear = math.sqrt(2 * successes * failures * each) * each


@inline
def _e_at(t: float) -> float:
    return math.sqrt(2 * math.log(10 * math.log(max(t, 2.0))))


@inline
def _replay(tree: np.ndarray, node: int, root: int, e: float) -> None:
    """Replay the matches from this node up to the root. The left, earlier arm wins a tie."""
    while node >= root:
        lead = _index(tree[2 * node], e) - _index(tree[2 * node + 1], e)
        won = 2 * node + (lead < 0)
        winner, loser = tree[won], tree[won ^ 1]
        # The fastest that the loser can gain while e grows by up to 1.
        square = loser.square - winner.square
        gain = loser.linear - winner.linear + 2 * e * square + max(square, 0.0)
        until = e + min(abs(lead) / gain if gain > 0 else 1.0, 1.0)
        tree[node] = winner
        tree[node].until = min(until, winner.until, loser.until)
        node //= 2


@inline
def _catch_up(tree: np.ndarray, root: int, e: float) -> None:
    while tree[root].until < e:
        node = root
        while min(tree[2 * node].until, tree[2 * node + 1].until) < e:
            node = 2 * node + (tree[2 * node].until >= e)
        _replay(tree, node, root, e)


@inline
def _runner_up(tree: np.ndarray, node: int, root: int, e: float) -> float:
    best = 0.0
    while node > root:
        best, node = max(best, _index(tree[node ^ 1], e)), node // 2
    return best


@inline
def _lead(
    arm: Arm, leaf: Node, rival: float, rise: float, e: float, totals: Totals, end: float, rng: Stream
) -> None:
    """Pull the leader for as long as it surely leads. No other index gains more than `rise` a pull."""
    start = totals.pulls
    pull_once(arm, totals, rng)
    while True:
        _describe(leaf, arm.successes, arm.failures)
        index = _index(leaf, e)
        margin = index - rival - rise * (totals.pulls - start)
        if margin <= 1e-15 or totals.pulls == end:
            return
        # Half the margin covers the rivals' rise and the bonus's fall, and half covers a fall in the mean.
        block = np.floor(margin / 2 / (rise + (index - leaf.mean) * leaf.square / 2))
        if block < _SHORTEST_BLOCK:
            pull_once(arm, totals, rng)
        else:
            stay(arm, 1 - leaf.mean + margin / 2, 1.0, totals, min(end, totals.pulls + block), rng)


@inline
def _before_next_arm(arms: float, beta: float) -> float:
    """Return the last pull t with t^(β/(β+1)) ≤ `arms`. The allowance keeps exact powers exact."""
    return np.floor(arms ** (1 + 1 / beta) * (1 + 1e-14))


@inline
def _largest_index(scan: Scan, arms: int, e: float) -> int:
    """Return the earliest arm with the largest index, to a relative 6e-14.

    Each index gives its last bits to its arm's number, which leaves one maximum of integers to vectorise.
    """
    top = 0
    for arm in range(arms + -arms % _LANES):
        index = np.float64(scan.mean[arm] + e * (scan.linear[arm] + e * scan.square[arm]))
        top = max(top, int(index.view(np.int64) | (MOST_SCANNED - 1)) - arm)
    return ~top & (MOST_SCANNED - 1)


@inline
def _look_ahead(ahead: Record, arm: Arm, rng: Stream) -> None:
    """Draw the arm's next pull now, so that no choice has to wait for its division and square root."""
    ahead.success = 1.0 * (uniform(rng) < arm.theta)
    _describe(ahead, arm.successes + ahead.success, arm.failures + 1 - ahead.success)


@inline
def _scan(
    table: ArmTable, beta: float, arms: np.ndarray, scan: Scan, end: int, totals: Totals, rng: Stream
) -> None:
    """Play to this pull, or as far as the scan goes, looking at every arm for each pull."""
    opened, before_next = int(totals.arms), _before_next_arm(totals.arms, beta)
    for pulls in range(int(totals.pulls), min(end, len(scan.e))):
        if pulls >= before_next:
            pulled, opened = opened, opened + 1
            open_arm(arms[pulled], table, totals, rng)
            _look_ahead(scan.ahead[pulled], arms[pulled], rng)
            before_next = _before_next_arm(totals.arms, beta)
        else:
            pulled = _largest_index(scan, opened, scan.e[pulls])
        ahead = scan.ahead[pulled]
        scan.mean[pulled], scan.linear[pulled], scan.square[pulled] = ahead.mean, ahead.linear, ahead.square
        credit(arms[pulled], totals, ahead.success, 1 - ahead.success)
        _look_ahead(ahead, arms[pulled], rng)


@inline
def _enter(tree: np.ndarray, arms: np.ndarray, number: int, root: int, e: float) -> int:
    """Put a new arm in the tree, and return the root: the lowest node above every arm so far."""
    root //= 1 + (number * root >= len(arms))
    _describe(tree[len(arms) + number], arms[number].successes, arms[number].failures)
    _replay(tree, (len(arms) + number) // 2, root, e)
    return root


@inline
def _plant(tree: np.ndarray, arms: np.ndarray, totals: Totals) -> int:
    """Start the tree from the open arms, and return its root."""
    for place in range(len(tree)):
        node: Node = tree[place]
        node.mean, node.linear, node.square, node.until = -1.0, 0.0, 0.0, math.inf
        node.arm = place - len(arms)
    root, e = len(arms), _e_at(totals.pulls)
    for number in range(int(totals.arms)):
        root = _enter(tree, arms, number, root, e)
    return root


@helper
def _advance(
    table: ArmTable,
    beta: float,
    arms: np.ndarray,
    tree: np.ndarray,
    root: int,
    totals: Totals,
    end: float,
    rng: Stream,
    gauge: Gauge,
) -> int:
    """Play to the checkpoint by the tree, and return its root."""
    before_next = _before_next_arm(totals.arms, beta)
    while totals.pulls < end:
        report(gauge, totals.pulls)
        t = max(totals.pulls + 1, 2.0)
        log_t, e = math.log(t), _e_at(t)
        if totals.pulls >= before_next:
            pulled = int(totals.arms)
            open_arm(arms[pulled], table, totals, rng)
            pull_once(arms[pulled], totals, rng)
            root, before_next = _enter(tree, arms, pulled, root, e), _before_next_arm(totals.arms, beta)
            continue
        _catch_up(tree, root, e)
        pulled = tree[root].arm
        rival = _runner_up(tree, len(arms) + pulled, root, e)
        # An index grows no faster than E does, in proportion, and E is concave in t.
        rise = rival * 2 / (t * log_t * e * e)
        _lead(arms[pulled], tree[len(arms) + pulled], rival, rise, e, totals, min(end, before_next), rng)
        _replay(tree, (len(arms) + pulled) // 2, root, e)
    return root


@kernel
def fill_paths(table: ArmTable, beta: float, leaves: int, scanned: int, batch: Batch) -> None:
    rng, arms, tree = new_stream(), np.zeros(leaves, ARM), np.zeros(2 * leaves, _NODE)
    kept_totals, terms = np.zeros(1, TOTALS), np.zeros((3, MOST_SCANNED))
    scan = Scan(np.zeros(scanned), terms[0], terms[1], terms[2], np.zeros(MOST_SCANNED, _AHEAD))
    for pulls in range(scanned):
        scan.e[pulls] = _e_at(pulls + 1.0)
    for row in range(len(batch.paths.successes)):
        totals = kept_totals[0]
        start_path(batch, row, totals, table, rng)
        terms[:], root = 0.0, 0
        for column, checkpoint in enumerate(batch.checkpoints):
            _scan(table, beta, arms, scan, checkpoint, totals, rng)
            if checkpoint > scanned:
                root = root or _plant(tree, arms, totals)
                root = _advance(table, beta, arms, tree, root, totals, float(checkpoint), rng, batch.gauge)
            record(batch, row, column, totals)
