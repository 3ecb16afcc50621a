"""The heat map of a table of Gittins indices."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from analysis.figures.layout import FigSize, OwnAxes, Room, figure_of, panels
from analysis.figures.palette import RED, Look

_SIDE = 4.6
_LINE: Look = {"color": RED, "linewidth": 1.5}


def index_map(table: xr.Dataset, *, ax: OwnAxes = None, figsize: FigSize = None) -> Figure:
    """Draw a `bernoulli_table`, and where its indices fall below a fresh arm's."""
    index = table["index"].transpose("successes", "failures").values
    key = Line2D([], [], **_LINE), f"below this line, a fresh arm (index {index[0, 0]:.4f}) is better"
    title = f"Beta({table.a:g}, {table.b:g}) prior, discount {table.discount}"
    (axes,) = panels([title], "failures", "successes", [key], [], ax, figsize, Room(right=0.9, height=_SIDE))
    axes.grid(False)
    image = axes.imshow(index, origin="lower", cmap="viridis", interpolation="nearest")
    stays = index >= index[0, 0]
    reached = np.flatnonzero(stays.any(axis=0))
    axes.stairs(
        stays.argmax(axis=0)[reached] - 0.5, np.arange(len(reached) + 1) - 0.5, baseline=None, **_LINE
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    scale = axes.figure.colorbar(image, axes.inset_axes((1.04, 0, 0.04, 1)))
    scale.set_label("Gittins index, per pull", fontsize=axes.xaxis.label.get_fontsize())
    return figure_of(axes)
