"""Makes one state passive after another, as the charge for being active rises. See `index`."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.gittins.accuracy import Floats
from pipeline.gittins.chains.panels import Panel, start_line
from pipeline.kernels.jit import helper, kernel

GOES_ON, TURNS_ACTIVE, MULTICHAIN, TIED = range(4)
# An advantage this small, as a share of its terms, is a tie.
_TIE = 1e-9


class Advantages(NamedTuple):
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
def _tie(advantages: Advantages, state: int, charge: float) -> float:
    return _TIE * (1 + abs(charge)) * max(abs(advantages.work[state]), 1.0)


@helper
def _tied_state(advantages: Advantages, charge: float) -> int:
    """Return a state whose advantage is 0 at this charge and stays so, or else −1."""
    for state in range(len(advantages.work)):
        reward, work = advantages.reward[state], advantages.work[state]
        if abs(work) <= _TIE and abs(reward - charge * work) < _tie(advantages, state, charge):
            return state
    return -1


@helper
def _next_passive(advantages: Advantages, active: int, charge: float) -> tuple[int, float]:
    """Return the row of the active state whose advantage is the first to end, and the charge there."""
    first, least = 0, math.inf
    for row in range(active):
        state = advantages.state_of_row[row]
        reward, work = advantages.reward[state], advantages.work[state]
        ends = max(reward / work, charge) if work > _TIE else math.inf
        if ends < least:
            first, least = row, ends
    return first, least


@helper
def _first_to_turn_active(advantages: Advantages, active: int, charge: float) -> Step:
    """Find the passive state whose advantage is the first to rise through 0, if one does by this charge."""
    first, least = -1, math.inf
    for state in advantages.state_of_row[active:]:
        reward, work = advantages.reward[state], advantages.work[state]
        rises = work < -_TIE and (
            charge == math.inf or reward - charge * work > _tie(advantages, state, charge)
        )
        if rises and reward / work < least:
            first, least = state, reward / work
    return Step(TURNS_ACTIVE, first, least)


@helper
def _make_passive(advantages: Advantages, panel: Panel, done: int, row: int, last: int) -> float:
    """Finish line `done` by Sherman and Morrison's formula, and return its divisor."""
    matrix, into, out_of = panel.matrix, panel.into[done], panel.out_of[done]
    state = advantages.state_of_row[row]
    for i in range(len(out_of)):
        out_of[i] += matrix[row, i]
    divisor = 1 + out_of[state]
    for i in range(last + 1):
        into[i] = -(into[i] + matrix[i, state]) / divisor
    reward, work = advantages.reward[state] / divisor, advantages.work[state] / divisor
    for i in range(len(out_of)):
        advantages.reward[i] -= reward * out_of[i]
        advantages.work[i] -= work * out_of[i]
    advantages.reward[state], advantages.work[state] = reward, work
    # The last active state takes its row.
    for i in range(len(out_of)):
        matrix[row, i] = matrix[last, i]
    for line in range(done + 1):
        panel.into[line, row] = panel.into[line, last]
    advantages.state_of_row[row], advantages.state_of_row[last] = advantages.state_of_row[last], state
    return divisor


@kernel
def raise_charge(advantages: Advantages, panel: Panel, charge: float, least_divisor: float) -> Step:
    """Make one state passive for each line of the panel, or stop at what prevents that."""
    for done in range(len(panel.into)):
        active, tied = len(panel.matrix) - done, _tied_state(advantages, charge)
        if tied >= 0:
            return Step(TIED, tied, charge)
        row, charge = _next_passive(advantages, active, charge)
        turning, state = _first_to_turn_active(advantages, active, charge), advantages.state_of_row[row]
        if turning.state >= 0:
            return turning
        if charge == math.inf:  # in a unichain arm, a high enough charge makes every state passive
            return Step(MULTICHAIN, state, charge)
        advantages.indices[state] = charge
        start_line(panel, done, row, state)
        if not _make_passive(advantages, panel, done, row, active - 1) > least_divisor:
            return Step(MULTICHAIN, state, charge)
    return Step(GOES_ON, -1, charge)
