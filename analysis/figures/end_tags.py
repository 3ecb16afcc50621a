"""Names each curve at its right end, so that no reader must match shades, and shows which curves coincide."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.lines import Line2D
from matplotlib.text import Annotation
from scipy.optimize import isotonic_regression

from analysis.figures.layout import INCHES_PER_LETTER, INK
from analysis.figures.palette import Look
from pipeline.priors.base import Floats

_MOST_IN_A_LINE = 3
_REACH, _SMALLEST_FONT = 13.0, 5.0  # points: from a curve's end to its tag, and of crowded tags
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
    first, *rest = (
        "=".join(group[at : at + _MOST_IN_A_LINE]) for at in range(0, len(group), _MOST_IN_A_LINE)
    )
    return [first, *(f"={line}" for line in rest)][::-1]


def width_in_inches(groups: Sequence[Sequence[int]], tags: Mapping[int, str]) -> float:
    lines = [line for group in groups for line in _lines_of([tags[j] for j in group])]
    return _REACH / 72 + INCHES_PER_LETTER * max(map(len, lines), default=0)


class _Spacer(Artist):
    """Moves the tags at one checkpoint apart as the panel is drawn, when it has its final size."""

    zorder = -1

    def __init__(
        self, axes: Axes, tags: Sequence[tuple[Annotation, Line2D]], reach: float, size: float
    ) -> None:
        super().__init__()
        self.panel, self.tags, self.reach, self.size = axes, tags, reach, size
        self.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        axes, points = self.panel, np.array([text.xy for text, _ in self.tags])
        per_pixel = 72 / axes.figure.dpi
        bottom, top = axes.bbox.intervaly * per_pixel
        size = np.clip((top - bottom) / (1.1 * len(points)), min(self.size, _SMALLEST_FONT), self.size)
        heights = axes.transData.transform(points)[:, 1] * per_pixel
        for (text, pointer), shift in zip(
            self.tags, _apart(heights, 1.1 * size, bottom, top) - heights, strict=True
        ):
            text.set(position=(self.reach + 1.5, shift), fontsize=size)
            pointer.set(marker=[(0, 0), (self.reach, shift)], markersize=2 * max(self.reach, abs(shift)))


def tag_ends(
    axes: Axes,
    n: Floats,
    curves: Floats,
    groups: Sequence[Sequence[int]],
    tags: Mapping[int, str],
    colours: Mapping[int, str],
) -> None:
    """Write each group's tags beside its last point, once the axes have their scales and limits."""
    size = float(axes.xaxis.label.get_fontsize()) - 1.5
    ends = [int(np.flatnonzero(np.isfinite(curves[group[0]]))[-1]) for group in groups]
    for end in set(ends):
        here = [group for group, last in zip(groups, ends, strict=True) if last == end]
        # A curve that stops early has its tag among the other curves.
        reach, backing = (_REACH, {}) if end == len(n) - 1 else (_REACH / 3, _AMONG_CURVES)
        look: Look = {
            "fontsize": size,
            "color": INK,
            "va": "center_baseline",
            "annotation_clip": False,
            **backing,
        }
        made = []
        for j, line in [(group[0], line) for group in here for line in _lines_of([tags[j] for j in group])]:
            point = float(n[end]), float(np.clip(curves[j, end], *axes.get_ylim()))
            text = axes.annotate(line, point, (reach + 1.5, 0), textcoords="offset points", **look)
            # As a marker, the pointer is measured in points like the tag.
            (pointer,) = axes.plot(
                *point, color=colours[j], markeredgewidth=0.6, clip_on=False, in_layout=False
            )
            made.append((text, pointer))
        axes.add_artist(_Spacer(axes, made, reach, size))
