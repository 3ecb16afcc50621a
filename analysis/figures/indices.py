"""The heat map of a table of Gittins indices."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from analysis.figures.layout import FONT, OwnAxes, add_axes, figure_of, own_axes, sheet
from analysis.figures.palette import RED, Look

_SIDE = 4.6
_LINE: Look = {"color": RED, "linewidth": 1.5}


def index_map(table: xr.Dataset, *, ax: OwnAxes = None) -> Figure:
    """Draw a `bernoulli_table`, and where its indices fall below a fresh arm's."""
    index = table["index"].transpose("successes", "failures").values
    key = Line2D([], [], **_LINE), f"below this line, a fresh arm (index {index[0, 0]:.4f}) is better"
    if ax is None:
        figure, bottom = sheet(_SIDE + 1.9, _SIDE + 1, [key], [])
        axes = add_axes(figure, 0.75, bottom + 0.55, _SIDE, _SIDE)
    else:
        (axes,) = own_axes(ax, 1, [key])
    image = axes.imshow(index, origin="lower", cmap="viridis", interpolation="nearest")
    stays = index >= index[0, 0]
    reached = np.flatnonzero(stays.any(axis=0))
    axes.stairs(
        stays.argmax(axis=0)[reached] - 0.5, np.arange(len(reached) + 1) - 0.5, baseline=None, **_LINE
    )
    axes.set_title(
        f"Beta({table.a:g}, {table.b:g}) prior, discount {table.discount}", fontsize=FONT + 1, loc="left"
    )
    for axis, name in ((axes.xaxis, "failures"), (axes.yaxis, "successes")):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axis.set_label_text(name)
    scale = axes.figure.colorbar(image, axes.inset_axes((1.04, 0, 0.04, 1)))
    scale.set_label("Gittins index, per pull", fontsize=axes.xaxis.label.get_fontsize())
    return figure_of(axes)
