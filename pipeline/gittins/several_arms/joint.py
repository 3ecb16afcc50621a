"""Dynamic programming over the joint states of several arms.

A block is one layer of each arm, and its values are an array with an axis for each arm. A pull moves along
one axis, and on to that arm's next layer.
"""

import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pipeline.checks import InputError
from pipeline.gittins.accuracy import ROUNDING, Floats
from pipeline.gittins.arms import Unfolded
from pipeline.kernels.jit import kernel

MAX_SOLVED_STATES = 2_500
MAX_STATES_AT_ONCE = 50_000_000
MAX_BLOCKS = 500_000
MAX_OPERATIONS = 10**11

Block = tuple[int, ...]


class Steps(NamedTuple):
    """An arm's rewards and sparse moves, and its priorities: none if the best pull is wanted."""

    rewards: Floats
    rows: NDArray[np.uint64]
    targets: NDArray[np.int64]
    chances: Floats
    priority: Floats


@kernel
def _offer(
    steps: Steps, first: int, next_first: int, later: Floats, discount: float, value: Floats, best: Floats
) -> None:
    """Pull this arm wherever that beats `best`. Arrays are shaped (earlier arms, this arm, later arms)."""
    rewards, rows, targets, chances, priority = steps
    for i in range(value.shape[0]):
        for j in range(value.shape[1]):
            start, stop = rows[first + j], rows[first + j + (later.size > 0)]
            reward, rank = rewards[first + j], priority[first + j] if len(priority) else 0.0
            for k in range(value.shape[2]):
                total = 0.0
                for move in range(start, stop):
                    total += chances[move] * later[i, np.uint64(targets[move] - next_first), k]
                total = reward + discount * total
                key = rank if len(priority) else total
                if key > best[i, j, k]:
                    best[i, j, k], value[i, j, k] = key, total


def _steps(arm: Unfolded, priority: Floats) -> tuple[Steps, Floats | None]:
    """Return the arm's steps. Dense moves come apart, for a matrix product; the steps then stand still."""
    moves, dense = arm.moves, None
    if len(arm.starts) == 2 and moves.nnz > max(4, len(arm.rewards) / 16) * len(arm.rewards):
        moves, dense = sparse.eye_array(len(arm.rewards), format="csr"), moves.toarray()
    places = moves.indptr.astype(np.uint64), moves.indices.astype(np.int64)
    return Steps(arm.rewards, *places, moves.data, priority), dense


def _moved(dense: Floats, values: Floats) -> Floats:
    return dense @ values if values.shape[2] > 1 else (values[..., 0] @ dense.T)[..., None]


def _after_pull(arms: Sequence[Unfolded], block: Block, number: int) -> Block:
    return (
        (*block[:number], block[number] + 1, *block[number + 1 :]) if len(arms[number].starts) > 2 else block
    )


def _blocks_by_time(arms: Sequence[Unfolded], horizon: int) -> list[dict[Block, list[int]]]:
    """Return the shapes of the blocks that can be reached before each pull, or refuse the job."""
    sizes = [np.diff(arm.starts).tolist() for arm in arms]
    per_state = sum(2 + arm.moves.nnz / len(arm.rewards) for arm in arms)
    times, blocks, count, operations = [], {(0,) * len(arms)}, 0, 0.0
    for left in reversed(range(horizon)):
        shapes = {block: [size[layer] for size, layer in zip(sizes, block, strict=True)] for block in blocks}
        states = min(sum(map(math.prod, shapes.values())), MAX_STATES_AT_ONCE + 1)
        count, operations = count + len(shapes), operations + states * per_state
        # No later pull has fewer blocks, so most hopeless jobs are refused early.
        if (
            states > MAX_STATES_AT_ONCE
            or count + left * len(shapes) > MAX_BLOCKS
            or operations + left * states * per_state > MAX_OPERATIONS
        ):
            raise InputError(
                f"These {len(arms)} arms over the {horizon:,} pulls that matter are past the limits of "
                f"{MAX_STATES_AT_ONCE:,} joint states at once, {MAX_BLOCKS:,} ways to share out the pulls "
                f"and {MAX_OPERATIONS:.0e} operations. "
                "Use fewer arms, a shorter horizon or a smaller discount."
            )
        times.append(shapes)
        blocks = {_after_pull(arms, block, number) for block in blocks for number in range(len(arms))}
    return times


def check_joint_size(arms: Sequence[Unfolded], horizon: int) -> None:
    _blocks_by_time(arms, horizon)


def horizon_value(
    arms: Sequence[Unfolded], discount: float, horizon: int, priorities: Sequence[Floats] | None = None
) -> float:
    """Return the value of `horizon` pulls of the arm of highest priority, or else of the best policy."""
    ranks = priorities or [np.empty(0)] * len(arms)
    plans = [_steps(arm, priority) for arm, priority in zip(arms, ranks, strict=True)]
    values: dict[Block, Floats] = {}
    for shapes in reversed(_blocks_by_time(arms, horizon)):
        later, values = values, {}
        for block, shape in shapes.items():
            values[block] = value = np.empty(math.prod(shape))
            best = np.full(len(value), -np.inf)
            for number, (arm, (steps, dense)) in enumerate(zip(arms, plans, strict=True)):
                after = _after_pull(arms, block, number)
                axes = math.prod(shape[:number]), -1, math.prod(shape[number + 1 :])
                ahead = later[after].reshape(axes) if later else np.empty((0, 0, 0))
                if later and dense is not None:
                    ahead = _moved(dense, ahead)
                firsts = arm.starts[block[number]], arm.starts[after[number]]
                _offer(steps, *firsts, ahead, discount, value.reshape(axes), best.reshape(axes))
    return float(value[0])


def stationary_optimum(arms: Sequence[Unfolded], discount: float) -> float:
    """Return the best discounted value of arms of one layer each, by policy iteration."""
    sizes = [len(arm.rewards) for arm in arms]
    states = np.arange(math.prod(sizes))
    rewards, moves = [], []
    for number, arm in enumerate(arms):
        before, after = math.prod(sizes[:number]), math.prod(sizes[number + 1 :])
        rewards.append(np.tile(arm.rewards.repeat(after), before))
        moves.append(reduce(sparse.kron, [sparse.eye_array(before), arm.moves, sparse.eye_array(after)]))
    # Row number·states + state is for pulling that arm in that joint state.
    reward, move = np.concatenate(rewards), discount * sparse.vstack(moves, format="csr")
    chosen, value = np.argmax(rewards, axis=0) * len(states) + states, np.full(len(states), -np.inf)
    while True:
        solved = np.linalg.solve(np.eye(len(states)) - move[chosen].toarray(), reward[chosen])
        if (solved - value).sum() <= 0:  # only rounding can undo an improvement
            return float(max(solved[0], value[0]))
        value, offers = solved, reward + move @ solved
        best = offers.reshape(len(arms), -1).argmax(axis=0) * len(states) + states
        improves = offers[best] > offers[chosen] + 16 * ROUNDING * abs(value).max()
        if not improves.any():
            return float(value[0])
        chosen = np.where(improves, best, chosen)
