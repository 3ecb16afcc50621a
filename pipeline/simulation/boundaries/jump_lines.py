"""A boundary as the kernel plays it: its first values, and straight lines that lie above its outline.

The failures are cut into pieces, several to an octave and more around a kink. Each piece has a near line,
which covers it and the next piece, and a far line, which covers all the later ones. An arm that is well above
a line can jump along it.

A line is a chord, raised past the outline's knots by twice their slack.
"""

import itertools
from typing import NamedTuple

import numpy as np

from pipeline.checks import MAX_HORIZON, InputError
from pipeline.kernels.jit import inline
from pipeline.policies.step_function import StepFunction, first_above, value_at
from pipeline.priors.base import Floats
from pipeline.stays.outline import Outline, outline_of

_EDGES = np.floor(2 ** np.append(np.arange(4, 20, 1 / 4), np.arange(20, 50.1, 1 / 16)))
_FEWEST_TABULATED, _MOST_TABULATED = 512, 2**16
# A piece with a kink is split while an arm near the boundary would take more jumps than this to cross it.
_MOST_JUMPS, _MOST_KINKED_PIECES, _SPLITS = 256, 16, 16

LINES = np.dtype(
    [(name, "f8") for name in ("start", "near_end", "near_value", "near_slope", "far_value", "far_slope")]
)
_FAULT = "The boundary raises or gives NaN at some count of failures. Make it answer from 1 to 1e15."


class JumpLines(NamedTuple):
    steps: StepFunction
    first_values: Floats  # entry f is needed(f)
    lines: np.ndarray
    starts: Floats  # of the lines
    enough: float  # an arm with this many successes stays to the horizon


def _lines(outline: Outline, edges: Floats) -> tuple[np.ndarray, Floats]:
    """Return the lines of the pieces between these edges, and how loosely each near one fits."""
    values, pieces, knots = outline.at(edges), np.arange(len(edges) - 1), outline.failures
    ends = np.minimum(pieces + 2, len(pieces))
    lines = np.empty(len(pieces), LINES)
    lines["start"], lines["near_end"] = edges[:-1], edges[ends]
    lines["near_slope"] = slope = (values[ends] - values[:-1]) / (edges[ends] - edges[:-1])
    # Between two of these points, both the outline and a line are straight.
    points = np.union1d(edges, knots.clip(edges[0], edges[-1]))
    heights = np.maximum(outline.at(points), np.interp(points, knots, outline.successes))
    slack = 2 * outline.slack[np.searchsorted(knots, points[:-1], side="right") - 1]
    own = np.searchsorted(edges, points[:-1], side="right") - 1
    above, below = np.zeros((2, len(pieces)))
    for line, end in itertools.product((own, (own - 1).clip(0)), (slice(-1), slice(1, None))):
        off = heights[end] - values[line] - slope[line] * (points[end] - edges[line])
        np.maximum.at(above, line, off + slack)
        np.maximum.at(below, line, -off)
    lines["near_value"] = value = values[:-1] + above + 2
    lines["far_slope"] = steepest = np.maximum.accumulate(slope[::-1])[::-1]
    later = edges[:-1] - edges[:-1, None]
    lines["far_value"] = np.where(later >= 0, value - steepest[:, None] * later, 0).max(axis=1, initial=0) + 1
    return lines, above + below


def _kinked(lines: np.ndarray, looseness: Floats, edges: Floats) -> np.ndarray:
    """Say which pieces are long, and have a line that is further from the boundary than an arm wanders."""
    start, slope = lines["start"], lines["near_slope"]
    is_loose = looseness > np.sqrt(start * slope * (1 + slope)) + slope + 2
    return is_loose & (np.diff(edges) > _MOST_JUMPS * np.sqrt(start))


def jump_lines_of(steps: StepFunction, horizon: int) -> JumpLines:
    outline = outline_of(steps, horizon)
    last = outline.failures[-1]
    edges = np.append(_EDGES[last > _EDGES], last)
    lines, looseness = _lines(outline, edges)
    while 0 < (kinked := _kinked(lines, looseness, edges)).sum() <= _MOST_KINKED_PIECES:
        edges = np.union1d(edges, np.floor(np.linspace(edges[:-1][kinked], edges[1:][kinked], _SPLITS + 1)))
        lines, looseness = _lines(outline, edges)
    tabulated = min(last + 64, np.clip(horizon**0.5, _FEWEST_TABULATED, _MOST_TABULATED))
    first_values = np.append(0.0, steps.at(np.arange(1, tabulated)))
    return JumpLines(steps, first_values, lines, edges[:-1].copy(), float(steps.at(min(last, horizon))))


@inline
def _checked(value: float) -> float:
    if value != value:
        raise InputError(_FAULT)
    return value


@inline
def needed(boundary: JumpLines, failures: float) -> float:
    if failures < len(boundary.first_values):
        return boundary.first_values[np.uint64(np.int64(failures))]
    return _checked(value_at(boundary.steps, min(failures, MAX_HORIZON)))


@inline
def last_failure(steps: StepFunction, successes: float, start: float) -> float:
    """Return the first failure, from `start` on, at which an arm with these successes would be left."""
    return _checked(first_above(steps, successes, start))
