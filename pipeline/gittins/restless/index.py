"""Whittle indices of a restless arm, with the test of indexability, after Gast, Gaujal and Khun (2023).

Charge λ for each active step. For a very low λ it is best to be active everywhere. As λ rises, each state's
advantage of being active is linear in λ until one reaches 0: that λ is its index, and it turns passive. The
arm is indexable if no passive state's advantage rises above 0 again.

A policy's values, relative to state 0, solve A·h = rewards, where A is I − γP with ones as its first column.
Only X = γ(P_active − P_passive)·A⁻¹ is needed, and a state that turns passive changes X by rank one.

At discount 1 both actions can be equally good over a range of charges, as when a job may be done now or
later. Any lower discount breaks that tie, and the indices are rational functions of the discount, so their
limit is extrapolated.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg.lapack import dgesv
from scipy.sparse.csgraph import connected_components

from pipeline.checks import InputError, real_number
from pipeline.gittins.accuracy import Floats
from pipeline.gittins.chains import panels
from pipeline.gittins.chains.index import checked_chain
from pipeline.gittins.restless.kernels import (
    GOES_ON,
    MULTICHAIN,
    TIED,
    TURNS_ACTIVE,
    Advantages,
    Step,
    raise_charge,
)

# A divisor is a ratio of determinants, and 0 where a policy has two recurrent classes.
_LEAST_DIVISOR = 1e-11
_MOST_ROUNDING = 1e-6
# Steps of the discount. A tie that shows only in the square or cube of the step needs a longer one.
_STEPS = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2)
# These extrapolate four equal steps by a cubic, and give its distance from the quadratic.
_CUBIC, _THIRD_DIFFERENCE = np.array([4, -6, 4, -1]), np.array([1, -3, 3, -1])
_USE_A_DISCOUNT = "Use a discount below 1, such as 0.9999."


class NotIndexable(InputError):
    """The arm has no Whittle indices: `state` turns passive at one charge, and active again at a higher."""

    def __init__(self, state: int | str, passive_from: float, active_again_from: float) -> None:
        super().__init__(state, passive_from, active_again_from)
        self.state, self.passive_from, self.active_again_from = state, passive_from, active_again_from

    def __str__(self) -> str:
        return (
            f"The arm is not indexable: state {self.state} is best left passive once an active step costs "
            f"{self.passive_from:.6g}, but active again once it costs {self.active_again_from:.6g}."
        )


class _Arm(NamedTuple):
    passive: Floats
    active: Floats
    passive_rewards: Floats  # from −1 to 1, and so in units of `scale`
    active_rewards: Floats
    scale: float
    names: Sequence[Any]


class _TieError(InputError):
    """Both actions are equally good in some state over a range of charges."""


def whittle_indices(
    passive: Any,
    active: Any,
    passive_rewards: ArrayLike,
    active_rewards: ArrayLike,
    discount: float = 1,
    *,
    names: Sequence[str] | None = None,
) -> Floats:
    """Return each state's index: the charge for an active step at which both actions are equally good there.

    `passive` and `active` are transition matrices, dense or scipy-sparse. `discount=1` is the long-run
    average reward, which needs a unichain arm. Where both actions are equally good over a range of charges,
    the index is the limit of those at lower discounts. Raise `NotIndexable` if the arm has no indices.
    Errors call the states by their `names`, or else by their numbers from 0.

    >>> whittle_indices([[1, 0], [0, 1]], [[0, 1], [0, 1]], [0, 0], [0, 10], 0.9).round(9).tolist()
    [9.0, 10.0]
    """
    discount = real_number("discount", discount, 0, 1)
    passive, low = checked_chain(passive, passive_rewards, ("passive", "passive_rewards"))
    active, high = checked_chain(active, active_rewards, ("active", "active_rewards"))
    called = range(len(low)) if names is None else names
    if not len(low) == len(high) == len(called):
        named = "" if names is None else f", names {len(names)}"
        raise InputError(
            f"passive has {len(low)} states, active {len(high)}{named}. Give each the same states."
        )
    if discount == 1:
        _require_unichain("passive", passive, called)
        _require_unichain("active", active, called)
    # Indices scale with the rewards, and do not change if all of them move together.
    centre = float(low[0])
    scale = max(abs(low - centre).max(), abs(high - centre).max()) or 1.0
    arm = _Arm(passive, active, (low - centre) / scale, (high - centre) / scale, scale, called)
    try:
        return _indices(arm, discount)
    except (_TieError, NotIndexable) as error:
        # A state that is passive at a single charge is a tie too, which a lower discount may break.
        if isinstance(error, NotIndexable) and not _is_touch(error, scale):
            raise
        if (limit := _limit_from_below(arm, discount)) is None:
            raise
        return limit


def _is_touch(error: NotIndexable, scale: float) -> bool:
    return math.isclose(error.passive_from, error.active_again_from, abs_tol=1e-8 * scale)


def _indices(arm: _Arm, discount: float) -> Floats:
    matrix, size = _transposed_x(arm.passive, arm.active, discount), len(arm.names)
    reward = arm.active_rewards - arm.passive_rewards + arm.active_rewards @ matrix
    advantages = Advantages(reward, np.ones(size), np.full(size, np.nan), np.arange(size))
    last = _make_all_passive(advantages, matrix)
    indices = advantages.indices * arm.scale

    if last.outcome == TIED:
        raise _TieError(
            f"At discount={discount:.15g}, both actions tie in state {arm.names[last.state]} over a range of "
            "charges, and slightly lower discounts do not settle its index. Use a smaller discount."
        )
    if last.outcome == TURNS_ACTIVE:
        raise NotIndexable(arm.names[last.state], indices[last.state], last.charge * arm.scale)
    # With every state passive, one active step adds exactly 1 to the work.
    if last.outcome == MULTICHAIN or not abs(advantages.work - 1).max() <= _MOST_ROUNDING:
        raise _nearly_multichain(discount)
    return indices


def _limit_from_below(arm: _Arm, discount: float) -> Floats | None:
    """Return the limit of the indices at lower discounts, or None if ties or rounding hide it."""
    for step in _STEPS:
        with suppress(_TieError):
            near = np.array([_indices(arm, discount * (1 - step * k)) for k in (1, 2, 3, 4)])
            if abs(_THIRD_DIFFERENCE @ near).max() <= _MOST_ROUNDING * arm.scale:
                # Later digits are rounding, which the extrapolation has enlarged.
                return np.round(_CUBIC @ near, 7 - math.floor(math.log10(arm.scale))) + 0.0
    return None


def _require_unichain(action: str, transitions: Floats, names: Sequence[Any]) -> None:
    if (transitions > 0).all(axis=0).any():  # every state leads to that one
        return
    moves = sparse.coo_array(transitions)
    _, group = connected_components(moves, connection="strong")
    closed = np.setdiff1d(group, group[moves.row[group[moves.row] != group[moves.col]]])
    if len(closed) > 1:
        first, second = (names[state] for state in sorted(int((group == g).argmax()) for g in closed)[:2])
        raise InputError(
            f"The {action} chain is not unichain: states {first} and {second} lie in separate recurrent "
            f"classes, so the average reward depends on the start. {_USE_A_DISCOUNT}"
        )


def _nearly_multichain(discount: float) -> InputError:
    remedy = _USE_A_DISCOUNT if discount == 1 else "Use a smaller discount."
    return InputError(
        f"At discount={discount:.15g}, some mix of the two actions gives a chain that is not unichain, or so "
        f"nearly not that rounding would spoil the indices. {remedy}"
    )


def _transposed_x(passive: Floats, active: Floats, discount: float) -> Floats:
    """Return X's transpose, for the policy that is always active."""
    system, change = np.multiply(active, -discount, order="C"), np.subtract(active, passive, order="C")
    system.ravel()[:: len(system) + 1] += 1
    system[:, 0], change[:, 0] = 1, 0
    *_, solution, is_singular = dgesv(system.T, change.T, overwrite_a=True, overwrite_b=True)
    if is_singular:
        raise _nearly_multichain(discount)
    return np.multiply(solution, discount, out=system)


def _make_all_passive(advantages: Advantages, matrix: Floats) -> Step:
    """Return the last step. Row i of the matrix is X's column for `state_of_row[i]`."""
    step, active = Step(GOES_ON, -1, -math.inf), len(matrix)
    while active and step.outcome == GOES_ON:
        panel = panels.new_panel(matrix[:active])
        step = raise_charge(advantages, panel, step.charge, _LEAST_DIVISOR)
        active = panels.apply(panel)
    return step
