"""State elimination, one panel of pivots at a time.

Discounting is a chance 1 − γ of ending at each pull. A state carries the chance `ending` that the process
ends before it next reaches a live state, and the `reward` that it earns meanwhile; their ratio is its
reward a pull. The live state with the best ratio has that as its index, and is folded into the others. The
chance of leaving it is summed from its parts, so no probability is ever found by subtraction.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.gittins.accuracy import Floats
from pipeline.gittins.chains.panels import Panel, start_line
from pipeline.kernels.jit import helper, kernel

# Smaller chances are dropped: they cannot matter, and their products would be slow subnormals.
_TINY = 1e-100


class States(NamedTuple):
    """The live states come first. An eliminated one keeps its last values, behind them."""

    number: NDArray[np.int64]
    reward: Floats
    ending: Floats
    arrival: Floats  # the discounted chance that this is the first live state that the arm reaches
    priority: Floats  # empty, or an order of elimination to use in place of the ratio


@helper
def _best(states: States, live: int) -> int:
    best, highest = 0, -np.inf
    for i in range(live):
        value = states.priority[i] if len(states.priority) else states.reward[i] / states.ending[i]
        if value > highest:
            best, highest = i, value
    return best


@helper
def _swap(values: NDArray[np.generic], i: int, j: int) -> None:
    if len(values):
        values[i], values[j] = values[j], values[i]


@helper
def _fold(states: States, into: Floats, out_of: Floats, pivot: int) -> None:
    """Send on whatever enters the pivot, which lies just behind the live states."""
    leaving = states.ending[pivot]
    for i in range(pivot):
        leaving += out_of[i]
    states.reward[pivot] /= leaving
    states.ending[pivot] /= leaving
    reward, ending, arrival, scale = (
        states.reward[pivot],
        states.ending[pivot],
        states.arrival[pivot],
        1 / leaving,
    )
    for i in range(pivot):
        out_of[i] = out_of[i] * scale if out_of[i] > _TINY else 0.0
        states.arrival[i] += arrival * out_of[i]
    for i in range(pivot):
        into[i] = into[i] if into[i] > _TINY else 0.0
        states.reward[i] += into[i] * reward
        states.ending[i] += into[i] * ending
    into[pivot:], out_of[pivot:] = 0.0, 0.0


@helper
def _take_out(panel: Panel, done: int, pivot: int, last: int) -> None:
    """Finish the pivot's column and row as line `done`, and move the last live state to its place."""
    matrix, into, out_of = panel.matrix, panel.into[done], panel.out_of[done]
    for i in range(last + 1):
        out_of[i] += matrix[pivot, i]
    for i in range(last + 1):
        into[i] += matrix[i, pivot]
        matrix[i, pivot] = matrix[i, last]
    for i in range(last):
        matrix[pivot, i] = matrix[last, i]
    for line in range(done + 1):
        panel.into[line, pivot] = panel.into[line, last]
        panel.out_of[line, pivot] = panel.out_of[line, last]


@kernel
def eliminate(states: States, panel: Panel) -> None:
    """Eliminate one state for each line of the panel, whose matrix holds the chances between live states."""
    for done in range(len(panel.into)):
        last = len(panel.matrix) - 1 - done
        pivot = _best(states, last + 1)
        start_line(panel, done, pivot, pivot)
        _take_out(panel, done, pivot, last)
        _swap(states.number, pivot, last)
        for values in (states.reward, states.ending, states.arrival, states.priority):
            _swap(values, pivot, last)
        _fold(states, panel.into[done], panel.out_of[done], last)


@kernel
def repack(cells: Floats, live: int, width: int) -> None:
    """Close the gaps that eliminated states left at the ends of the rows."""
    for row in range(1, live):
        source, target = cells[row * width :], cells[row * live :]
        for i in range(live):
            target[i] = source[i]
