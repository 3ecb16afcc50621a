"""Brackets the index of an arm that is one of finitely many types.

The calibration is that of `beta.kernels`, on the lattice of how often each reward has been seen. The lattice
is grown only where it matters. At a leaf, ceasing to learn bounds the right to give up from below, and being
told the type after one more pull bounds it from above.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.checks import InputError
from pipeline.gittins.accuracy import ROUNDING, Floats, checked_tolerance

MAX_MOVES = 30_000_000
MAX_DEPTH = 50_000


class Beliefs(NamedTuple):
    """The beliefs after one number of pulls."""

    counts: NDArray[np.int32]  # (belief, reward)
    weights: Floats  # (belief, type)


class Moves(NamedTuple):
    """By (belief, reward): the reward's chance, and the belief of the next level that it leads to."""

    chance: Floats
    target: NDArray[np.int32]


class _TooLargeError(Exception):
    pass


def first_level(weights: Floats, laws: Floats) -> Beliefs:
    return Beliefs(np.zeros((1, laws.shape[1]), np.int32), weights[None])


def next_level(level: Beliefs, laws: Floats) -> tuple[Moves, Beliefs]:
    """Apply Bayes' rule for every reward, and merge the beliefs that have seen the same rewards."""
    chance = level.weights @ laws
    belief, reward = np.nonzero(chance)
    counts = level.counts[belief]
    counts[np.arange(len(counts)), reward] += 1
    order = np.lexsort(counts.T)
    counts, belief, reward = counts[order], belief[order], reward[order]
    is_new = np.append(True, (counts[1:] != counts[:-1]).any(axis=1))
    target = np.zeros(chance.shape, np.int32)
    target[belief, reward] = is_new.cumsum() - 1
    weights = level.weights[belief[is_new]] * laws.T[reward[is_new]]
    return Moves(chance, target), Beliefs(counts[is_new], weights / weights.sum(axis=1, keepdims=True))


def _advantage(
    weights: Floats, laws: Floats, means: Floats, discount: float, sure: float, cut: float
) -> tuple[float, float, float, int]:
    """Return bounds on the advantage of one more pull, the slope of the lower one, and the lattice's depth.

    A belief is a leaf if its bounds differ by less than `cut`, after weighting by its discounted chance.
    """
    level, size = first_level(weights, laws), 0
    reach: NDArray[np.number] = np.ones(1)
    steps: list[tuple[Floats, NDArray[np.intp], Floats, Moves]] = []
    regrets = discount * np.maximum(sure - means, 0)
    while True:
        leave = sure - level.weights @ means
        least, most = np.maximum(leave, 0), np.maximum(leave, level.weights @ regrets)
        leaves = np.stack([least, most, leave > 0])
        inner = np.flatnonzero(reach * (most - least) > (cut if steps else -1))
        size += len(inner) * laws.shape[1]
        if (
            size > MAX_MOVES
            or len(steps) > MAX_DEPTH
            or len(inner) * laws.shape[1] * sum(laws.shape) > MAX_MOVES
        ):
            raise _TooLargeError
        if not len(inner):
            break
        moves, level = next_level(Beliefs(level.counts[inner], level.weights[inner]), laws)
        steps.append((leaves, inner, leave[inner], moves))
        reach = np.bincount(moves.target.ravel(), (discount * reach[inner, None] * moves.chance).ravel())

    worth = leaves  # by belief: the lower bound, the upper bound, and the lower bound's derivative in λ
    for leaves, inner, leave, moves in reversed(steps):
        stay = discount * np.einsum("vbr,br->vb", worth[:, moves.target], moves.chance)
        leaves[:2, inner] = np.maximum(stay[:2], leave)
        leaves[2, inner] = np.where(leave > stay[0], 1, stay[2])
        worth = leaves
    return stay[0, 0] - leave[0], stay[1, 0] - leave[0], 1 - stay[2, 0], len(steps)


def _signals(laws: Floats) -> Floats:
    """Merge the rewards that change a belief alike, as that keeps the lattice small."""
    possible = laws[:, laws.any(axis=0)]
    signal = np.unique(possible / possible.max(axis=0), axis=1, return_inverse=True)[1].ravel()
    return np.array([np.bincount(signal, law) for law in possible])


def belief_bounds(
    weights: Floats, laws: Floats, rewards: Floats, discount: float, tol: float
) -> tuple[float, float]:
    """Return bounds, within `tol` of each other, on the index of a checked belief."""
    offset = rewards.min() / 2 + rewards.max() / 2
    scale = abs(rewards - offset).max() or 1.0
    means, memory = laws @ ((rewards - offset) / scale), 1 / (1 - discount)
    signals = _signals(laws)

    def margin(depth: int) -> float:
        """Bound the rounding error. That of a posterior grows with each update, so a path's is quadratic."""
        return 4 * ROUNDING * ((sum(laws.shape) + 8) * memory * min(memory, depth) * scale + abs(offset))

    lower, upper, deepest, cut = weights @ means, means[weights > 0].max(), 1, 1e-3
    tol = checked_tolerance(tol, margin(deepest), discount)
    while (upper - lower) * scale + 2 * margin(deepest) > tol:
        aim = max(0.7 * tol / scale, (upper - lower) / 30)
        sure = lower + 0.9 * aim
        try:
            low, high, slope, depth = _advantage(weights, signals, means, discount, sure, cut)
        except _TooLargeError:
            raise InputError(
                f"tol={tol:g} needs more beliefs than the limit allows at discount={discount!r}. The index "
                f"is between {offset + lower * scale:.9g} and {offset + upper * scale:.9g}. "
                f"Use tol={1.5 * (upper - lower) * scale:.2g} or more, or a smaller discount."
            ) from None
        deepest = max(deepest, depth)
        checked_tolerance(tol, margin(deepest), discount)
        lower, upper = max(lower, sure + low / slope), min(upper, sure + max(high, 0) * memory)
        if (excess := (high - low) / slope / (aim / 2)) > 1:
            cut /= min(2 * excess, 100)
    ends = offset + lower * scale - margin(deepest), offset + upper * scale + margin(deepest)
    return float(ends[0]), float(ends[1])
