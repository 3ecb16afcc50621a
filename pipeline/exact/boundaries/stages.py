"""A boundary of any length as a few thousand stages, each of which adds a small share to the arm's pulls.

At the end of a *checked* stage, an arm stays if its failures are below an edge. That is exact, and serves
while corners are sparse. Where they are dense, a *bridged* stage replaces them by a straight edge, which the
arm's failures may cross at any time, as a Brownian bridge would. No stage passes over a knot of the
boundary's outline that lies off its edge.
"""

import math
from typing import NamedTuple

import numpy as np

from pipeline.checks import MAX_HORIZON, InputError
from pipeline.kernels.jit import helper, inline, kernel
from pipeline.policies.step_function import StepFunction, first_above, value_at
from pipeline.priors.base import Floats
from pipeline.stays.outline import Outline, is_crowded, outline_of

_LAST_COUNT = float(MAX_HORIZON)
_MOST_STAGES = 2**17
_FAULTY, _TOO_ROUGH = -1, -2
# Times the growth squared, the corners that one check compares: about 30 for each 0.01% of the pulls.
_CORNERS_LISTED = 2e4
# Over the growth, the checks that may miss a corner. Even stairs have about half of one at each kink.
_MOST_UNSURE = 8.0
# A walk that is checked at even gaps acts as if its edge were further out, by so many standard deviations of
# a gap (Siegmund's −ζ(1/2)/√2π), and by a part of a failure because it moves in whole steps: 0.088 for a
# fair coin, and 0.084 for rare failures. Corners that scatter about their line pull the edge back in; that
# factor is fitted to straight boundaries, and what it misses falls with the stages' growth.
_OVERSHOOT, _WHOLE_STEPS, _SCATTER = 0.5826, 0.088, 0.7
# What rounding a straight line to whole counts can leave, in failures and in their square.
_ROUNDING_BEND, _ROUNDING_SCATTER = 0.25, 0.1


class Stages(NamedTuple):
    ends: Floats  # the arm's pulls
    first_edges: Floats  # in failures, at the start of a bridged stage; infinite for a checked one
    last_edges: Floats


class _Stretch(NamedTuple):
    """Some consecutive corners: their mean place, and the pulls from the first to the last."""

    due: float
    failures: float
    scatter: float  # the variance of their failures about a line
    span: float
    last_due: float


def stages_of(needed: StepFunction, horizon: float, growth: float) -> Stages | None:
    """Return stages that each multiply the pulls by about 1 + `growth`, or None if it is too rough.

    A bridged stage holds at least 1/`growth` corners, so halving `growth` halves every error or better.
    """
    table = np.empty((3, _MOST_STAGES))
    count = _fill_stages(outline_of(needed, horizon), horizon, growth, Stages(*table))
    if count == _FAULTY:
        raise InputError(
            "The boundary raises, gives NaN or falls at some count. Make it rise from 1 to 1e15."
        )
    return None if count == _TOO_ROUGH else Stages(*table[:, :count].copy())


@kernel
def _fill_stages(outline: Outline, horizon: float, growth: float, stages: Stages) -> int:
    """Return the number of stages, `_FAULTY` or `_TOO_ROUGH`."""
    needed = outline.needed
    count, pulls, corner = 0, 0.0, first_above(needed, 0.0, 1.0)
    next_try = unsure = knot = int(np.int64(0))  # a literal would compile the helpers twice
    while pulls < horizon and corner < math.inf:
        longest, shortest = max(np.floor(growth * pulls), 1.0), max(np.floor(growth**2 / 16 * pulls), 1.0)
        due = _due(needed, corner)
        if not due > pulls:
            return _FAULTY
        if count == _MOST_STAGES or unsure * growth > _MOST_UNSURE:
            return _TOO_ROUGH
        while knot < len(outline.failures) and outline.failures[knot] < corner - 1:
            knot += 1
        end, first_edge, last_edge = 0.0, math.inf, corner - 0.5
        if due > pulls + 1.5 * longest:
            end = pulls + longest
        elif count >= next_try:
            end, first_edge, last_edge = _bridge(outline, knot, corner, pulls, longest, shortest, growth)
            next_try = 0 if end else count + int(0.5 / growth)
        if not end:
            end, first_edge, last_edge = due, math.inf, corner - 0.5
            if due < pulls + shortest:
                end, last_edge, is_unsure = _check_as_one(outline, knot, corner, pulls, shortest, growth)
                unsure += is_unsure
        if end >= due:
            corner = _next_corner(needed, end, corner)
        stages.ends[count], stages.first_edges[count], stages.last_edges[count] = end, first_edge, last_edge
        count, pulls = count + 1, end
    return _FAULTY if math.isnan(corner) else count


@helper
def _due(needed: StepFunction, failures: float) -> float:
    """Past the last count, the boundary is taken to be level."""
    return failures + value_at(needed, min(failures, _LAST_COUNT)) - 1


@helper
def _first_due_after(needed: StepFunction, pulls: float, start: float) -> float:
    """Return the fewest failures, from `start` on, for which f + needed(f) − 1 exceeds `pulls`."""
    below, above = start - 1, start + max(pulls + 1 - _due(needed, start), 0.0)
    while above - below > 1:
        middle = np.floor((below + above) / 2)
        below, above = (below, middle) if _due(needed, middle) > pulls else (middle, above)
    return above


@helper
def _next_corner(needed: StepFunction, pulls: float, corner: float) -> float:
    """Return the first corner, from this one on, that is due after so many pulls."""
    failures = _first_due_after(needed, pulls, corner)
    if failures == corner:
        return corner
    return first_above(needed, value_at(needed, min(failures - 1, _LAST_COUNT)), failures)


@helper
def _stretch(needed: StepFunction, corner: float, size: float, slope: float) -> _Stretch:
    first, first_due = corner, _due(needed, corner)
    due, later, further, squares, taken = first_due, 0.0, 0.0, 0.0, 1.0
    while taken < size and due < math.inf:
        corner = first_above(needed, due - corner + 1, corner + 1)
        due = _due(needed, corner)
        later, further, taken = later + (due - first_due), further + (corner - first), taken + 1
        squares += (corner - first - slope * (due - first_due)) ** 2
    scatter = squares / size - ((further - slope * later) / size) ** 2
    return _Stretch(first_due + later / size, first + further / size, scatter, due - first_due, due)


@inline
def _same_share(failures: float, due: float, end: float) -> float:
    """Return the edge at `end` that asks for the same share of successes as a corner does."""
    return np.rint(failures - 1 + (end - due) * failures / due) + 0.5


@helper
def _edge_from(needed: StepFunction, corner: float, end: float) -> float:
    """Return `_same_share`, or the boundary's own edge at `end` if that asks for more."""
    return min(
        _same_share(corner, _due(needed, corner), end), _first_due_after(needed, end - 1, corner) - 0.5
    )


@inline
def _check_as_one(
    outline: Outline, knot: int, corner: float, pulls: float, length: float, growth: float
) -> tuple[float, float, bool]:
    """Return the end and the edge of one check for the next pulls, and whether it may miss a harder corner.

    It stops at the hardest of their first corners and their knots.
    """
    needed, last, first = outline.needed, pulls + length, corner
    least, end = _edge_from(needed, corner, last), last
    failures, due = corner, _due(needed, corner)
    for _ in range(int(max(_CORNERS_LISTED * growth**2, 8))):
        failures = first_above(needed, due - failures + 1, failures + 1)
        due = _due(needed, failures)
        if not due <= last:
            break
        if _same_share(failures, due, last) < least:
            least, corner, end = _same_share(failures, due, last), failures, due
    is_unsure = due < last and is_crowded(outline, knot)
    for later in range(knot, len(outline.failures)):
        failures = outline.failures[later]
        due = failures + outline.successes[later] - 1
        if due > last:
            break
        if failures >= first and _same_share(failures, due, last) <= least:
            least, corner, end = _same_share(failures, due, last), failures, due
    # A much shorter stage would need too fine a grid of counts.
    end = max(end, pulls + np.ceil(length / 4))
    return end, _edge_from(needed, corner, end), is_unsure


@inline
def _strays(
    outline: Outline, knot: int, first: _Stretch, last: _Stretch, harder: float, softer: float, growth: float
) -> bool:
    """Say whether a knot is more than so many failures to either side of the line through two stretches."""
    slope = (last.failures - first.failures) / (last.due - first.due)
    drift = slope * first.due - first.failures
    # Where the line asks for its highest share of successes, a step would ask for more than any part of it.
    hardest = first.due if drift > 0 else last.due
    for later in range(knot, len(outline.failures)):
        failures = outline.failures[later]
        due = failures + outline.successes[later] - 1
        if due > last.last_due:
            break
        off = failures - first.failures - slope * (due - first.due)
        delay = min(growth**2, abs(due - hardest) / last.due)
        if off < -harder - delay * abs(drift) or off > softer + growth**2 * abs(drift):
            return True
    return False


@helper
def _bridge(
    outline: Outline, knot: int, corner: float, pulls: float, length: float, shortest: float, growth: float
) -> tuple[float, float, float]:
    """Return the end and the edges of the longest straight stage that is dense with corners, or zeros."""
    needed, size = outline.needed, np.rint(0.5 / growth)
    first = _stretch(needed, corner, size, 0.0)
    while length >= shortest and first.last_due <= pulls + length / 2:
        end = pulls + length
        last = _stretch(needed, _next_corner(needed, end, corner), size, 0.0)
        slope = (last.failures - first.failures) / (last.due - first.due)
        middle = _stretch(needed, _next_corner(needed, np.floor(end - length / 2), corner), size, slope)
        bend = middle.failures - first.failures - slope * (middle.due - first.due)
        noise, drift = math.sqrt(slope * (1 - slope) * length), abs(slope * first.due - first.failures)
        # Corners that scatter by more than rounding are checked one by one, until the noise hides that.
        if middle.scatter > _ROUNDING_SCATTER + (2 * growth * noise) ** 2:
            break
        # A bend matters little beside that noise, or if it hardly moves the time of a crossing.
        is_straight = abs(bend) <= _ROUNDING_BEND + growth / 2 * (noise + growth * drift)
        gap = (first.span + middle.span + last.span) / (3 * (size - 1))
        harder = 2 * (_ROUNDING_BEND + growth * noise + math.sqrt(max(middle.scatter, 0.0)))
        # Between two corners the boundary is level, and so softer than their line.
        softer = harder + 2 * slope * (1 - slope) * gap
        is_dense = max(middle.span, last.span) <= length
        if is_straight and is_dense and not _strays(outline, knot, first, last, harder, softer, growth):
            gap_noise = noise * math.sqrt(gap / length)
            inward = min(_SCATTER * middle.scatter / gap_noise, _OVERSHOOT * gap_noise)
            # The edge of a single corner lies half a failure below it, and the best line cuts a bend at 2/3.
            shift = _OVERSHOOT * gap_noise + _WHOLE_STEPS - inward - 0.5 + bend * 2 / 3
            first_edge = first.failures + (shift + slope * (pulls - first.due))
            return end, first_edge, last.failures + (shift + slope * (end - last.due))
        length = np.floor(length / 2)
    return 0.0, 0.0, 0.0
