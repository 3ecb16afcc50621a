"""Reads a boundary once for each run: its first values, and straight lines that lie above it.

The failures are cut into pieces, several to an octave and more around a kink. Each piece has a near line,
which covers it and the next piece, and a far line, which covers all the later ones. An arm that is well above
a line can jump along it.

A line is a chord, raised past the most that the boundary is seen to rise above it by the whole range of those
readings. A boundary is known only through its values, so a bump that lies wholly between two readings, which
are under 0.4% of f apart, can be missed.
"""

from typing import NamedTuple

import numpy as np

from pipeline.checks import MAX_HORIZON, InputError
from pipeline.kernels.jit import inline
from pipeline.policies.step_function import StepFunction, first_above, value_at
from pipeline.priors.base import Floats

_EDGES = np.floor(2 ** np.append(np.arange(4, 20, 1 / 4), np.arange(20, 50.1, 1 / 16)))
_READINGS = 128
# One reading in each 128th of a piece, at an uneven place, so that no staircase keeps step with them.
_SHARES = (np.arange(_READINGS) + np.arange(_READINGS) * (5**0.5 - 1) / 2 % 1) / _READINGS
_FEWEST_TABULATED, _MOST_TABULATED = 512, 2**16
# A piece with a kink is split while an arm near the boundary would take more jumps than this to cross it.
_MOST_JUMPS, _MOST_KINKED_PIECES, _SPLITS = 256, 16, 16
_UNREACHABLE = 1e30

LINES = np.dtype(
    [(name, "f8") for name in ("start", "near_end", "near_value", "near_slope", "far_value", "far_slope")]
)
_FAULT = "The boundary raises or gives NaN at some count of failures. Make it answer from 1 to 1e15."


class Outline(NamedTuple):
    steps: StepFunction
    first_values: Floats  # entry f is needed(f)
    lines: np.ndarray
    starts: Floats  # of the lines
    enough: float  # an arm with this many successes stays to the horizon


def _read(steps: StepFunction, failures: Floats) -> Floats:
    return np.minimum(steps.at(failures), _UNREACHABLE)


def _lines(steps: StepFunction, edges: Floats) -> np.ndarray:
    """Return the lines of the pieces between these edges."""
    values, readings = _read(steps, edges), np.floor(edges[:-1, None] + np.diff(edges)[:, None] * _SHARES)
    pieces = np.arange(len(edges) - 1)
    ends, following = np.minimum(pieces + 2, len(pieces)), np.minimum(pieces + 1, len(pieces) - 1)
    lines = np.empty(len(pieces), LINES)
    lines["start"], lines["near_end"] = edges[:-1], edges[ends]
    lines["near_slope"] = slope = (values[ends] - values[:-1]) / (edges[ends] - edges[:-1])
    seen, both = _read(steps, readings), np.column_stack([pieces, following])
    chord = values[:-1, None, None] + slope[:, None, None] * (readings[both] - edges[:-1, None, None])
    above, below = (((seen[both] - chord) * sign).max(axis=(1, 2), initial=0) for sign in (1, -1))
    # A boundary that dips below its chord can still have stairs above it, too near the ends to be read.
    lines["near_value"] = value = values[:-1] + 2 * above + below + 2
    lines["far_slope"] = steepest = np.maximum.accumulate(slope[::-1])[::-1]
    later = edges[:-1] - edges[:-1, None]
    lines["far_value"] = np.where(later >= 0, value - steepest[:, None] * later, 0).max(axis=1, initial=0) + 1
    return lines


def _kinked(steps: StepFunction, lines: np.ndarray, edges: Floats) -> np.ndarray:
    """Say which pieces are long, and have a line that is further from the boundary than an arm wanders."""
    start, slope = lines["start"], lines["near_slope"]
    is_loose = lines["near_value"] - _read(steps, start) > np.sqrt(start * slope * (1 + slope)) + slope + 2
    return is_loose & (np.diff(edges) > _MOST_JUMPS * np.sqrt(start))


def outline_of(steps: StepFunction, horizon: int) -> Outline:
    edges = np.minimum(_EDGES[: np.searchsorted(_EDGES, horizon) + 1], horizon)
    # No arm outlasts a failure at which it would need more pulls than there are.
    edges = edges[: np.count_nonzero(edges + _read(steps, edges) <= horizon) + 1]
    lines = _lines(steps, edges)
    while 0 < (kinked := _kinked(steps, lines, edges)).sum() <= _MOST_KINKED_PIECES:
        edges = np.union1d(edges, np.floor(np.linspace(edges[:-1][kinked], edges[1:][kinked], _SPLITS + 1)))
        lines = _lines(steps, edges)
    tabulated = min(edges[-1] + 64, np.clip(horizon**0.5, _FEWEST_TABULATED, _MOST_TABULATED))
    first_values = np.append(0.0, steps.at(np.arange(1, tabulated)))
    return Outline(steps, first_values, lines, edges[:-1].copy(), float(steps.at(edges[-1])))


@inline
def _checked(value: float) -> float:
    if value != value:
        raise InputError(_FAULT)
    return value


@inline
def needed(outline: Outline, failures: float) -> float:
    if failures < len(outline.first_values):
        return outline.first_values[np.uint64(np.int64(failures))]
    return _checked(value_at(outline.steps, min(failures, MAX_HORIZON)))


@inline
def last_failure(steps: StepFunction, successes: float, start: float) -> float:
    """Return the first failure, from `start` on, at which an arm with these successes would be left."""
    return _checked(first_above(steps, successes, start))
