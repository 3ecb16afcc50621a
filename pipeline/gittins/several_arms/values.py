"""Several arms: which to pull, and what the index policy, the greedy policy and the best policy are worth.

A value is the expected total of discount^t × reward over the pulls t = 0, 1, …. Ties go to the earlier arm.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import permutations
from typing import NamedTuple

import numpy as np

from pipeline.checks import InputError, real_number, whole_number
from pipeline.gittins.accuracy import Floats, checked_discount
from pipeline.gittins.arms import Arm, Unfolded
from pipeline.gittins.chains.index import stages
from pipeline.gittins.several_arms.joint import (
    MAX_SOLVED_STATES,
    check_joint_size,
    horizon_value,
    stationary_optimum,
)

# An endless sum that has no closed form is cut where the discount has fallen this far.
_NEGLIGIBLE_WEIGHT = 1e-12
# Greedy counts as optimal if it loses less than this share of the largest possible value.
_NEGLIGIBLE_LOSS = 1e-10


class Counterexample(NamedTuple):
    """Two of the arms, in states that they can reach, where greedy's first pull is a mistake."""

    numbers: tuple[int, int]
    arms: tuple[Arm, Arm]
    greedy_value: float
    optimal_value: float


class _Bandit(NamedTuple):
    arms: list[Unfolded]
    discount: float
    pulls: int  # the horizon, or else the number of pulls that matter
    is_stationary: bool  # it has no horizon, and finitely many states


def _checked_arms(arms: Iterable[Arm]) -> list[Arm]:
    listed = list(arms) if isinstance(arms, Iterable) else []
    if not listed or not all(isinstance(arm, Arm) for arm in listed):
        raise InputError("arms is no list of arms. Use one or more of Chain, BetaArm and Belief, in a list.")
    return listed


def _bandit(arms: Iterable[Arm], discount: float, horizon: int | None) -> _Bandit:
    listed = _checked_arms(arms)
    discount = real_number("discount", discount, 0, 1)
    if discount == 1 and horizon is None:
        raise InputError("discount=1 makes an endless sum infinite. Give a discount below 1, or a horizon.")
    pulls = math.inf if horizon is None else whole_number("horizon", horizon, 1)
    if discount < 1:
        pulls = min(pulls, math.ceil(math.log(_NEGLIGIBLE_WEIGHT) / math.log(discount)) if discount else 1)
    unfolded = [arm.unfold(int(pulls)) for arm in listed]
    is_stationary = horizon is None and all(arm.is_finite for arm in listed)
    if not is_stationary:
        check_joint_size(unfolded, int(pulls))  # before any index is computed
    return _Bandit(unfolded, discount, int(pulls), is_stationary)


def _priority_value(bandit: _Bandit, priorities: Sequence[Floats]) -> float:
    """Return the value of always pulling the arm whose state has the highest priority.

    That policy plays the arms' stages whole, in falling order of priority. The arms are independent, so the
    discounts of the stages multiply, and no joint state is needed.
    """
    if not bandit.is_stationary:
        return horizon_value(bandit.arms, bandit.discount, bandit.pulls, priorities)
    columns = []
    for arm, priority in zip(bandit.arms, priorities, strict=True):
        order = stages(arm.moves.toarray(), arm.rewards, bandit.discount, priority)
        before = order.time[::-1].cumsum()[::-1]
        used = before > 0
        shares = np.stack([order.time, np.append(before[1:], 0)])[:, used] / before[used]
        columns.append([priority[order.state][used], order.rate[used], *shares])
    merged = np.concatenate(columns, axis=1)
    _, rate, ends, goes_on = merged[:, np.argsort(-merged[0], kind="stable")]
    return float(rate * ends @ np.append(1, goes_on[:-1].cumprod())) / (1 - bandit.discount)


def next_arm(arms: Iterable[Arm], discount: float, tol: float = 1e-6) -> int:
    """Return the position of the arm to pull next: one whose index is the highest, to within `tol`."""
    return int(np.argmax([arm.index(discount, tol) for arm in _checked_arms(arms)]))


def index_value(arms: Iterable[Arm], discount: float, horizon: int | None = None) -> float:
    """Return the value of always pulling the arm of highest Gittins index."""
    bandit = _bandit(arms, checked_discount(discount), horizon)
    return _priority_value(bandit, [arm.indices(bandit.discount) for arm in bandit.arms])


def greedy_value(arms: Iterable[Arm], discount: float = 1.0, horizon: int | None = None) -> float:
    """Return the value of always pulling the arm of highest expected reward. Give a discount or a horizon."""
    bandit = _bandit(arms, discount, horizon)
    return _priority_value(bandit, [arm.rewards for arm in bandit.arms])


def optimal_value(arms: Iterable[Arm], discount: float = 1.0, horizon: int | None = None) -> float:
    """Return the best policy's value, found over joint states with no index. Give a discount or a horizon."""
    bandit = _bandit(arms, discount, horizon)
    if bandit.is_stationary and math.prod(len(arm.rewards) for arm in bandit.arms) <= MAX_SOLVED_STATES:
        return stationary_optimum(bandit.arms, bandit.discount)
    return horizon_value(bandit.arms, bandit.discount, bandit.pulls)


def _worst_mistake(
    bandit: _Bandit, indices: Sequence[Floats], pulled: int, passed: int
) -> tuple[float, dict[int, int]]:
    """Return the most index that greedy can lose by choosing `pulled` over `passed`, and their states."""
    order = np.argsort(bandit.arms[passed].rewards)
    side = "right" if pulled < passed else "left"
    beaten = np.searchsorted(bandit.arms[passed].rewards[order], bandit.arms[pulled].rewards, side)  # type: ignore[call-overload]
    lost = np.append(-np.inf, np.maximum.accumulate(indices[passed][order]))[beaten] - indices[pulled]
    state = int(lost.argmax())
    rivals = order[: max(beaten[state], 1)]
    return lost[state], {pulled: state, passed: int(rivals[indices[passed][rivals].argmax()])}


def greedy_counterexample(arms: Iterable[Arm], discount: float) -> Counterexample | None:
    """Return two arms on which greedy is not optimal, or None if it is optimal on these.

    Greedy falls short only by pulling an arm while another has a higher index. Those two, alone and in the
    states that they are then in, are a counterexample.
    """
    bandit = _bandit(arms, discount, None)
    rewards, indices = [arm.rewards for arm in bandit.arms], [arm.indices(discount) for arm in bandit.arms]
    loss = _priority_value(bandit, indices) - _priority_value(bandit, rewards)
    if loss <= _NEGLIGIBLE_LOSS * abs(np.concatenate(rewards)).max() / (1 - discount):
        return None
    mistakes = (_worst_mistake(bandit, indices, *pair) for pair in permutations(range(len(rewards)), 2))
    states = max(mistakes, key=lambda mistake: mistake[0])[1]
    first, second = sorted(states)
    pair = bandit.arms[first].arm_at(states[first]), bandit.arms[second].arm_at(states[second])
    return Counterexample((first, second), pair, greedy_value(pair, discount), index_value(pair, discount))
