"""The kernel of `ucb_air`.

With e = √E, an arm's index is mean + e·(linear + e·square), and e creeps up with time. A tournament tree
holds each subtree's winner and an e up to which it surely stays the winner, so a pull replays one path and
not every arm. The leader then keeps the lead for as long as it beats a bound on how fast the others can rise.
"""

import math

import numpy as np

from pipeline.jit import helper, inline, kernel
from pipeline.simulation.arm_table import ArmTable
from pipeline.simulation.checkpoints import Checkpoints
from pipeline.simulation.paths import Paths, Streams
from pipeline.simulation.rivals.ledger import (
    ARM,
    TOTALS,
    Arm,
    Record,
    Totals,
    open_arm,
    pull_once,
    record,
    start_run,
)
from pipeline.simulation.rivals.stays import bounded_by, stay
from pipeline.simulation.stream import Stream, new_stream, restart

_NODE = np.dtype([("mean", "f8"), ("linear", "f8"), ("square", "f8"), ("until", "f8"), ("arm", "i8")])
Node = Record
_SHORTEST_BLOCK = 12


@inline
def _index(node: Node, e: float) -> float:
    return node.mean + e * (node.linear + e * node.square)


@inline
def _describe(leaf: Node, arm: Arm) -> None:
    each = 1 / (arm.successes + arm.failures)
    leaf.mean, leaf.square = arm.successes * each, 3 * each
    leaf.linear = math.sqrt(2 * arm.successes * arm.failures * each) * each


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
        _describe(leaf, arm)
        index = _index(leaf, e)
        margin = index - rival - rise * (totals.pulls - start)
        if margin <= 1e-15 or totals.pulls == end:
            return
        # Half the margin covers the rivals' rise and the bonus's fall, and half covers a fall in the mean.
        block = np.floor(margin / 2 / (rise + (index - leaf.mean) * leaf.square / 2))
        if block < _SHORTEST_BLOCK:
            pull_once(arm, totals, rng)
        else:
            stay(
                arm, bounded_by(1 - leaf.mean + margin / 2, 1.0), totals, min(end, totals.pulls + block), rng
            )


@inline
def _before_next_arm(arms: float, beta: float) -> float:
    """Return the last pull t with t^(β/(β+1)) ≤ `arms`. The allowance keeps exact powers exact."""
    return np.floor(arms ** (1 + 1 / beta) * (1 + 1e-14))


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
) -> int:
    """Play to the checkpoint, and return the root: the lowest node above every open arm."""
    before_next = _before_next_arm(totals.arms, beta)
    while totals.pulls < end:
        t = max(totals.pulls + 1, 2.0)
        log_t = math.log(t)
        e = math.sqrt(2 * math.log(10 * log_t))
        if totals.pulls >= before_next:
            pulled = int(totals.arms)
            root //= 1 + (pulled * root >= len(arms))
            open_arm(arms[pulled], table, totals, rng)
            pull_once(arms[pulled], totals, rng)
            _describe(tree[len(arms) + pulled], arms[pulled])
            before_next = _before_next_arm(totals.arms, beta)
        else:
            _catch_up(tree, root, e)
            pulled = tree[root].arm
            rival = _runner_up(tree, len(arms) + pulled, root, e)
            # An index grows no faster than E does, in proportion, and E is concave in t.
            rise = rival * 2 / (t * log_t * e * e)
            _lead(arms[pulled], tree[len(arms) + pulled], rival, rise, e, totals, min(end, before_next), rng)
        _replay(tree, (len(arms) + pulled) // 2, root, e)
    return root


@kernel
def fill_paths(
    table: ArmTable, beta: float, leaves: int, checkpoints: Checkpoints, streams: Streams, paths: Paths
) -> None:
    rng, arms, tree = new_stream(), np.zeros(leaves, ARM), np.zeros(2 * leaves, _NODE)
    kept_totals = np.zeros(1, TOTALS)
    totals = kept_totals[0]
    for row in range(len(paths.successes)):
        restart(rng, streams.key, streams.first + row)
        start_run(totals, table)
        for place in range(len(tree)):
            node: Node = tree[place]
            node.mean, node.linear, node.square, node.until = -1.0, 0.0, 0.0, math.inf
            node.arm = place - leaves
        root = leaves
        for column, checkpoint in enumerate(checkpoints):
            root = _advance(table, beta, arms, tree, root, totals, float(checkpoint), rng)
            record(totals, paths, row, column)
