"""Gittins indices of a finite Markov chain, in (2/3)n³ operations, nearly all of them in matrix products."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from pipeline.checks import InputError
from pipeline.gittins.accuracy import Floats, checked_discount, entry, real_array
from pipeline.gittins.chains import panels
from pipeline.gittins.chains.kernels import States, eliminate, repack

MAX_STATES = 30_000
# Chances may have been rounded, as to six places. A row that is exact but for floats is left as it is.
ROW_SUM_SLACK, _EXACT_ROW = 1.000001e-5, 1e-9


class Eliminations(NamedTuple):
    """The states in order of elimination.

    A stage starts when the arm first reaches its state with only earlier ones behind it, and lasts until the
    arm reaches a later one.
    """

    state: NDArray[np.int64]
    rate: Floats  # the discounted reward a pull within the stage
    time: Floats  # the expected discounted number of pulls in it, from state 0, times 1 − γ


def check_size(states: int) -> None:
    if states > MAX_STATES:
        raise InputError(f"The chain has {states:,} states, and the limit is {MAX_STATES:,}. Use fewer.")


def checked_chain(
    transitions: Any, rewards: ArrayLike, names: tuple[str, str] = ("transitions", "rewards")
) -> tuple[Floats, Floats]:
    """Return a dense stochastic matrix and one reward for each of its rows. Errors use these `names`."""
    matrix_name, rewards_name = names
    if sparse.issparse(transitions):
        check_size(max(transitions.shape))
        transitions = transitions.toarray()
    matrix, values = real_array(matrix_name, transitions), real_array(rewards_name, rewards)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.size:
        raise InputError(
            f"{matrix_name} has shape {matrix.shape}. Use a square matrix with a row for each state."
        )
    check_size(len(matrix))
    if values.shape != (len(matrix),):
        raise InputError(
            f"{rewards_name} has shape {values.shape}. Give one for each of the {len(matrix)} states."
        )
    if matrix.min() < 0:
        raise InputError(f"{entry(matrix_name, matrix, matrix < 0)} is negative. Use probabilities.")
    totals = matrix.sum(axis=1)
    row = abs(totals - 1).argmax()
    if abs(totals[row] - 1) > ROW_SUM_SLACK:
        raise InputError(
            f"Row {row} of {matrix_name} sums to {totals[row]:.12g}, and must sum to 1. "
            "Put the chances of leaving state i in row i, and divide each row by its sum."
        )
    return (matrix / totals[:, None] if abs(totals[row] - 1) > _EXACT_ROW else matrix), values


def _eliminate_all(states: States, cells: Floats) -> None:
    live = width = len(states.number)
    while live:
        panel = panels.new_panel(cells[: live * width].reshape(live, width))
        eliminate(states, panel)
        live = panels.apply(panel)
        if live < 0.92 * width:
            repack(cells, live, width)
            width = live


def stages(
    transitions: Floats, rewards: Floats, discount: float, priority: Floats | None = None
) -> Eliminations:
    """Eliminate a checked chain's states in order of `priority`, or else of their Gittins indices."""
    size, scale = len(rewards), abs(rewards).max() or 1.0
    states = States(
        number=np.arange(size),
        reward=rewards / scale * (1 - discount),
        ending=np.full(size, 1 - discount),
        arrival=np.eye(1, size)[0],
        priority=np.empty(0) if priority is None else priority.copy(),
    )
    _eliminate_all(states, np.multiply(transitions, discount, order="C").ravel())
    rate = np.clip(states.reward / states.ending, -1, 1) * scale
    return Eliminations(states.number[::-1], rate[::-1], (states.arrival * states.ending)[::-1])


def chain_indices(transitions: Any, rewards: ArrayLike, discount: float) -> Floats:
    """Return each state's index on the per-pull scale. `transitions` is dense or scipy-sparse.

    A row may miss 1 by 1e-5, and is then divided by its sum.

    >>> chain_indices([[0, 1], [0, 1]], [0, 10], 0.9).round(9).tolist()
    [9.0, 10.0]
    """
    discount = checked_discount(discount)
    order = stages(*checked_chain(transitions, rewards), discount)
    return order.rate[np.argsort(order.state)]
