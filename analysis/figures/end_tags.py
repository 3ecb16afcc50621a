"""Names each curve at its right end, so that no reader must match shades, and shows which curves coincide."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import offset_copy
from scipy.optimize import isotonic_regression

from analysis.figures.layout import INCHES_PER_LETTER, INK, figure_of
from analysis.figures.palette import Look
from pipeline.priors.base import Floats

_MOST_IN_A_LINE = 4
_REACH = 13.0  # points, from a curve's end to its tag
_AMONG_CURVES: Look = {"bbox": {"facecolor": "white", "alpha": 0.85, "linewidth": 0, "pad": 0.5}, "zorder": 4}


def coinciding(curves: Floats, among: Sequence[int]) -> list[list[int]]:
    """Group those of these curves that have a point, putting together any that are equal throughout."""
    groups: list[list[int]] = []
    for j in among:
        if np.isfinite(curves[j]).any():
            same = (g for g in groups if _equal(curves[g[0]], curves[j]))
            if (group := next(same, None)) is None:
                groups.append(group := [])
            group.append(j)
    return groups


def _equal(one: Floats, other: Floats) -> bool:
    return bool(np.all((np.abs(one - other) <= 1e-6 * np.abs(one)) | (np.isnan(one) & np.isnan(other))))


def _apart(heights: Floats, pitch: float, bottom: float, top: float) -> Floats:
    """Return the heights nearest to these that keep their order and lie at least `pitch` apart."""
    order = np.argsort(heights, kind="stable")
    steps = pitch * np.arange(len(heights))
    packed = isotonic_regression(heights[order] - steps).x
    return (np.minimum(np.maximum(packed, bottom), top - steps[-1]) + steps)[np.argsort(order)]


def _lines_of(group: Sequence[str]) -> list[str]:
    """Return the lines of one tag, from the bottom up."""
    starts = range(0, len(group), _MOST_IN_A_LINE)
    return ["=" * (start > 0) + "=".join(group[start : start + _MOST_IN_A_LINE]) for start in starts][::-1]


def width_in_inches(groups: Sequence[Sequence[int]], tags: Mapping[int, str]) -> float:
    lines = [line for group in groups for line in _lines_of([tags[j] for j in group])]
    return INCHES_PER_LETTER * max(map(len, lines), default=0)


def tag_ends(
    axes: Axes,
    n: Floats,
    curves: Floats,
    groups: Sequence[Sequence[int]],
    tags: Mapping[int, str],
    colours: Mapping[int, str],
) -> None:
    """Write each group's tags beside its last point, once the axes have their scales and limits."""
    figure, size = figure_of(axes), float(axes.xaxis.label.get_fontsize()) - 1.5
    per_pixel = 72 / figure.dpi
    ends = [int(np.flatnonzero(np.isfinite(curves[group[0]]))[-1]) for group in groups]
    for end in set(ends):
        here = [group for group, last in zip(groups, ends, strict=True) if last == end]
        lines = [(group[0], line) for group in here for line in _lines_of([tags[j] for j in group])]
        points = np.array([(n[end], np.clip(curves[j, end], *axes.get_ylim())) for j, _ in lines])
        heights = axes.transData.transform(points)[:, 1] * per_pixel
        shifts = _apart(heights, 1.1 * size, axes.bbox.y0 * per_pixel, axes.bbox.y1 * per_pixel) - heights
        # A curve that stops early has its tag among the other curves.
        reach, backing = (_REACH, {}) if end == len(n) - 1 else (_REACH / 3, _AMONG_CURVES)
        for (j, line), (x, y), shift in zip(lines, points, shifts, strict=True):
            beside = offset_copy(axes.transData, figure, reach + 1.5, shift, units="points")
            axes.text(x, y, line, transform=beside, fontsize=size, color=INK, va="center_baseline", **backing)
            # As a marker, the pointer is measured in points like the tag, and so survives a change of limits.
            pointer = {"marker": [(0, 0), (reach, shift)], "markersize": 2 * max(reach, abs(shift))}
            axes.plot(x, y, **pointer, color=colours[j], markeredgewidth=0.6, clip_on=False, in_layout=False)
