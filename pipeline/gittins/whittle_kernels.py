"""Makes one state passive after another, as the charge for being active rises. See `whittle`."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.gittins.accuracy import Floats
from pipeline.gittins.panels import Panel, start_line
from pipeline.kernels.jit import helper, kernel

GOES_ON, TURNS_ACTIVE, MULTICHAIN = range(3)
# An advantage this small, as a share of its terms, is a tie.
_TIE = 1e-9


class Policy(NamedTuple):
    """At charge λ, being active in a state once is worth `reward − λ·work` more than being passive."""

    reward: Floats
    work: Floats
    indices: Floats  # NaN while the state is active
    state_of_row: NDArray[np.int64]  # the active states come first


class Step(NamedTuple):
    outcome: int
    state: int
    charge: float


@helper
def _tie(policy: Policy, state: int, charge: float) -> float:
    return _TIE * (1 + abs(charge)) * max(abs(policy.work[state]), 1.0)


@helper
def _next_passive(policy: Policy, active: int, charge: float) -> tuple[int, float]:
    """Return the row of the active state whose advantage is the first to end, and the charge there."""
    first, least = 0, math.inf
    for row in range(active):
        state = policy.state_of_row[row]
        reward, work, ends = policy.reward[state], policy.work[state], math.inf
        if work > _TIE:
            ends = max(reward / work, charge)
        elif work > -_TIE and reward - charge * work < _tie(policy, state, charge):
            ends = charge
        if ends < least:
            first, least = row, ends
    return first, least


@helper
def _first_to_turn_active(policy: Policy, active: int, charge: float) -> Step:
    """Find the passive state whose advantage is the first to rise through 0, if one does by this charge."""
    first, least = -1, math.inf
    for state in policy.state_of_row[active:]:
        reward, work = policy.reward[state], policy.work[state]
        rises = work < -_TIE and (charge == math.inf or reward - charge * work > _tie(policy, state, charge))
        if rises and reward / work < least:
            first, least = state, reward / work
    return Step(TURNS_ACTIVE, first, least)


@helper
def _make_passive(policy: Policy, panel: Panel, done: int, row: int, last: int) -> float:
    """Finish line `done` by Sherman and Morrison's formula, and return its divisor."""
    matrix, into, out_of, state = panel.matrix, panel.into[done], panel.out_of[done], policy.state_of_row[row]
    for i in range(len(out_of)):
        out_of[i] += matrix[row, i]
    divisor = 1 + out_of[state]
    for i in range(last + 1):
        into[i] = -(into[i] + matrix[i, state]) / divisor
    reward, work = policy.reward[state] / divisor, policy.work[state] / divisor
    for i in range(len(out_of)):
        policy.reward[i] -= reward * out_of[i]
        policy.work[i] -= work * out_of[i]
    policy.reward[state], policy.work[state] = reward, work
    # The last active state takes its row.
    for i in range(len(out_of)):
        matrix[row, i] = matrix[last, i]
    for line in range(done + 1):
        panel.into[line, row] = panel.into[line, last]
    policy.state_of_row[row], policy.state_of_row[last] = policy.state_of_row[last], state
    return divisor


@kernel
def raise_charge(policy: Policy, panel: Panel, charge: float, least_divisor: float) -> Step:
    """Make one state passive for each line of the panel, or stop at what prevents that."""
    for done in range(len(panel.into)):
        active = len(panel.matrix) - done
        row, charge = _next_passive(policy, active, charge)
        turning, state = _first_to_turn_active(policy, active, charge), policy.state_of_row[row]
        if turning.state >= 0:
            return turning
        if charge == math.inf:  # in a unichain arm, a high enough charge makes every state passive
            return Step(MULTICHAIN, state, charge)
        policy.indices[state] = charge
        start_line(panel, done, row, state)
        if not _make_passive(policy, panel, done, row, active - 1) > least_divisor:
            return Step(MULTICHAIN, state, charge)
    return Step(GOES_ON, -1, charge)
