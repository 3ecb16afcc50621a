"""Legends that lie outside the panels, in as many columns as the width allows."""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.legend import Legend
from matplotlib.transforms import Bbox, ScaledTranslation, blended_transform_factory

from analysis.figures.text import letters, wrapped

Key = tuple[Artist, str]

# In multiples of the font's size.
_LETTER, _BESIDE_A_LABEL, _LINE = 0.54, 4.6, 1.2
_STYLE = {
    "frameon": False,
    "handlelength": 2.6,
    "columnspacing": 1.2,
    "borderaxespad": 0.2,
    "labelspacing": 0.35,
}
# A lone panel of at least so many inches has its legend beside it, in up to this share of its width.
_WIDE_ENOUGH, _MOST_BESIDE = 5, 0.42


def inches(artist: Artist) -> tuple[float, float]:
    box, dpi = artist.get_window_extent(), artist.figure.dpi  # type: ignore[union-attr]
    return box.width / dpi, box.height / dpi


def _fitted(make: Callable[..., Legend], keys: Sequence[Key], width: float, size: float) -> Legend:
    """Return a legend no wider than so many inches. Letters differ in width, so a first guess is measured."""
    handles, labels = zip(*keys, strict=True)
    room, most = width * 72 / size, max(map(letters, labels))
    columns = min(len(keys), int(room / (_LETTER * most + _BESIDE_A_LABEL)) + 1)
    most = min(most, int((room - _BESIDE_A_LABEL) / _LETTER))
    while True:
        columns = math.ceil(len(keys) / math.ceil(len(keys) / columns))
        legend = make(
            handles, [wrapped(label, most) for label in labels], ncols=columns, fontsize=size, **_STYLE
        )
        if inches(legend)[0] <= width or (columns == 1 and most < 12):
            return legend
        legend.remove()
        columns, most = (columns - 1, most) if columns > 1 else (1, int(0.9 * most))


def legend_on_top(figure: Figure, keys: Sequence[Key], size: float) -> Legend:
    return _fitted(
        partial(figure.legend, loc="outside upper center"), keys, figure.get_figwidth() - 0.1, size
    )


def _share_of_figure(axes: Axes) -> Bbox:
    """Return the part of its figure that a panel has, with its labels."""
    if (cell := axes.get_subplotspec()) is None:
        return axes.get_position()
    cell = cell.get_topmost_subplotspec()
    (rows, columns), down, across = cell.get_gridspec().get_geometry(), cell.rowspan, cell.colspan
    return Bbox(
        [[across.start / columns, 1 - down.stop / rows], [across.stop / columns, 1 - down.start / rows]]
    )


def legend_outside(panels: Sequence[Axes], keys: Sequence[Key], tags_width: float) -> None:
    """Give the first of the caller's axes a legend: beside a lone panel, or else above them all."""
    first, size = panels[0], FontProperties(size="small").get_size_in_points()
    figure, region = first.figure, Bbox.union([_share_of_figure(axes) for axes in panels])
    width, height = region.width * inches(figure)[0], region.height * inches(figure)[1]
    if len(panels) == 1 and width >= _WIDE_ENOUGH:
        beside = first.transAxes + ScaledTranslation(tags_width, 0, figure.dpi_scale_trans)
        make = partial(first.legend, loc="upper left", bbox_to_anchor=(1, 1), bbox_transform=beside)
        if np.less(inches(_fitted(make, keys, _MOST_BESIDE * width, size)), (width / 2, height - 0.5)).all():
            return
    lines = max(len(axes.get_title().splitlines()) for axes in panels)
    titles = 6 + lines * _LINE * float(first.title.get_fontsize())
    above = first.transAxes + ScaledTranslation(0, titles / 72, figure.dpi_scale_trans)
    anchor = {
        "bbox_to_anchor": (region.intervalx.mean(), 1),
        "bbox_transform": blended_transform_factory(figure.transSubfigure, above),
    }
    legend = _fitted(partial(first.legend, loc="lower center", **anchor), keys, width - 0.1, size)
    # The layout would widen the first panel's margins to hold it. A blank asks for its height alone.
    legend.set_in_layout(False)
    top = titles + 72 * inches(legend)[1]
    first.annotate(" ", (0.5, 1), (0, top), "axes fraction", "offset points", fontsize=1)
