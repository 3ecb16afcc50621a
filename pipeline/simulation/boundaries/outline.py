"""Reads a boundary once for each run: its first values, and straight lines that lie above it.

The failures are cut into pieces, four to an octave. Each piece has a near line, which covers it and the next
piece, and a far line, which covers all the later ones. An arm that is well above a line can jump along it.

A line is a chord, raised past the most that the boundary is seen to rise above it by the whole range of those
readings. A boundary is known only through its values, so a bump that lies wholly between two readings, which
are under 0.4% of f apart, can be missed.
"""

from typing import NamedTuple

import numpy as np

from pipeline.jit import inline
from pipeline.policies.step_function import StepFunction, first_above, value_at
from pipeline.priors.base import Floats

# A piece is named by the exponent and the first two bits of its failures, as a float.
_FIRST_OCTAVE = 4
_EDGES = np.outer(2.0 ** np.arange(_FIRST_OCTAVE, 51), [1, 1.25, 1.5, 1.75]).ravel()
_FIRST_PIECE = 4 * (1023 + _FIRST_OCTAVE)
_READINGS = 128
# One reading in each 128th of a piece, at an uneven place, so that no staircase keeps step with them.
_SHARES = (np.arange(_READINGS) + np.arange(_READINGS) * (5**0.5 - 1) / 2 % 1) / _READINGS
_MOST_TABULATED = 512
_UNREACHABLE = 1e30

LINES = np.dtype(
    [(name, "f8") for name in ("start", "near_end", "near_value", "near_slope", "far_value", "far_slope")]
)
FAULT = "raises or gives NaN at some count of failures. Make it answer from 1 to 1e15."


class Outline(NamedTuple):
    steps: StepFunction
    first_values: Floats  # entry f is needed(f)
    lines: np.ndarray


def _lines(edges: Floats, readings: Floats, values: Floats, steps: StepFunction) -> np.ndarray:
    """Return the lines of the pieces between these edges, at which the boundary has these values."""
    pieces = np.arange(len(edges) - 1)
    ends, following = np.minimum(pieces + 2, len(pieces)), np.minimum(pieces + 1, len(pieces) - 1)
    lines = np.empty(len(pieces), LINES)
    lines["start"], lines["near_end"] = edges[:-1], edges[ends]
    lines["near_slope"] = slope = (values[ends] - values[:-1]) / (edges[ends] - edges[:-1])
    seen, both = np.minimum(steps.at(readings), _UNREACHABLE), np.column_stack([pieces, following])
    chord = values[:-1, None, None] + slope[:, None, None] * (readings[both] - edges[:-1, None, None])
    above, below = (((seen[both] - chord) * sign).max(axis=(1, 2), initial=0) for sign in (1, -1))
    # A boundary that dips below its chord can still have stairs above it, too near the ends to be read.
    lines["near_value"] = value = values[:-1] + 2 * above + below + 2
    lines["far_slope"] = steepest = np.maximum.accumulate(slope[::-1])[::-1]
    later = edges[:-1] - edges[:-1, None]
    lines["far_value"] = np.where(later >= 0, value - steepest[:, None] * later, 0).max(axis=1, initial=0) + 1
    return lines


def outline_of(steps: StepFunction, horizon: int) -> Outline:
    edges = np.minimum(_EDGES[: np.searchsorted(_EDGES, horizon) + 1], horizon)
    values = np.minimum(steps.at(edges), _UNREACHABLE)
    # No arm outlasts a failure at which it would need more pulls than there are.
    count = np.count_nonzero(edges + values <= horizon) + 1
    edges, values = edges[:count], values[:count]
    readings = np.floor(edges[:-1, None] + np.diff(edges)[:, None] * _SHARES)
    first = steps.at(np.arange(1, min(edges[-1] + 64, _MOST_TABULATED)))
    return Outline(steps, np.append(0.0, first), _lines(edges, readings, values, steps))


@inline
def _checked(value: float) -> float:
    if value != value:
        raise ValueError(FAULT)
    return value


@inline
def needed(outline: Outline, failures: float) -> float:
    if failures < len(outline.first_values):
        return outline.first_values[np.uint64(np.int64(failures))]
    return _checked(value_at(outline.steps, failures))


@inline
def last_failure(steps: StepFunction, successes: float, start: float) -> float:
    """Return the first failure, from `start` on, at which an arm with these successes would be left."""
    return _checked(first_above(steps, successes, start))


@inline
def piece_of(failures: float) -> int:
    """Return the index of the lines for an arm with these failures. It may be outside them, either way."""
    return (np.float64(failures).view(np.int64) >> 50) - _FIRST_PIECE
