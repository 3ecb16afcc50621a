"""The report's figures: which are drawn, what they mean, and how each is cut up for a narrow screen."""

import contextlib
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import quote

import matplotlib.style
import numpy as np
import xarray as xr
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure

from analysis import figures
from analysis.figures.layout import NothingToDraw
from analysis.figures.policy_map import MOST_ROWS
from analysis.figures.text import plain
from analysis.names import readable_labels


class About(NamedTuple):
    title: str
    caption: str
    tables: tuple[str, ...] = ("curves",)  # those that hold its numbers


# Each is a function of `analysis.figures`, and the name of its file.
FIGURES = {
    "gap": About(
        "How fast the gap closes",
        "The gap is c less the average reward, so lower is better. A straight line is a power law, and a "
        "level one has stopped improving.",
        ("curves", "cells"),
    ),
    "regret_over_least": About(
        "Regret as a multiple of the least possible",
        "No true mean lies below 1. A level line has the best possible rate, and a rising one falls ever "
        "further behind.",
    ),
    "excess_regret": About(
        "Regret in excess of the least possible",
        "The most successes that a better policy could win back. This tells policies apart where every "
        "ratio is near 1.",
    ),
    "best_policy_map": About(
        "The best policy at each horizon",
        "The policy of least mean regret, among those swept.",
        ("best_policy",),
    ),
    "best_k": About(
        "The best k for each horizon",
        "The k that gives Fixed run the least mean regret, among those swept.",
        ("best_k",),
    ),
    "limits": About(
        "Where each k ends up",
        "The limit of Fixed run's average reward rises towards c with k, but a large k is slow to reach it.",
        ("cells", "curves"),
    ),
    "m_distributions": About(
        "The laws of M side by side",
        "The gap of Random run alone. An arrow at the right marks the limit of a law that is not optimal.",
    ),
    "average_reward": About("Average reward", "Successes per pull so far, so higher is better."),
    "distribution": About(
        "How much replicates differ",
        "The regret of single replicates at the horizon. A few unlucky ones can put the mean far above the "
        "median.",
        ("ranking",),
    ),
    "sample_paths": About(
        "Single replicates",
        "The average reward of single replicates, which can lie far from its mean.",
        ("sample_paths", "curves"),
    ),
    "arm_gap": About(
        "How good the arm in use is",
        "How far the arm that makes the n-th pull falls short of c: the median over the replicates. "
        "Zigzags are sampling noise.",
        ("arm_gap",),
    ),
    "poor_share": About(
        "Pulls on poor arms",
        "Under a policy that is optimal in the limit, the share of pulls on arms with θ ≤ c/2 tends to 0.",
    ),
    "local_slopes": About(
        "The slope of the gap",
        "A power law settles at its exponent. A logarithmic law creeps up to 0, and a gap that levels off "
        "runs there.",
    ),
    "regret_over_bound": About(
        "Regret as a multiple of the asymptotic bound",
        "The yardstick that the literature uses. It is known only where c = 1 and the prior has a power "
        "tail there.",
    ),
}
# Without these, SVG files carry random names and the date, and so differ from run to run.
_REPEATABLE = {"svg.hashsalt": "longrun"}
_NO_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
# In points: the room that a panel's labels take to its left and below it, and the line of a legend's key.
_AXIS_LABELS, _TICKS, _BELOW, _KEY_LINE = 62.0, 42.0, 38.0, 36.0


class Box(NamedTuple):
    """A part of a figure, in points from its top left corner."""

    x: float
    y: float
    width: float
    height: float


@dataclass(frozen=True)
class Picture:
    name: str
    about: About
    images: dict[str, bytes]  # by format
    whole: Box
    keys: list[Box]  # the legend's columns
    panels: list[list[Box]]  # each after its row's names, if it shares them
    axes_names: str
    notes: str
    url: str
    narrow_url: str  # of a drawing that takes the panels' place, if there is one


def _url(image: bytes) -> str:
    """Return an SVG as a data URL, without its comments, names of groups, spacing and invisible digits."""
    svg = image[image.index(b"<svg") :].decode()
    svg = re.sub(r'<!--.*?-->|(?<=<g) id="[^"]*"', "", svg, flags=re.DOTALL)
    svg = re.sub(r"\.(?<=\d\d\.)(\d\d)\d+", r".\1", svg)  # from 10 up, which spares the scales of text
    svg = " ".join(svg.split()).replace("> <", "><").replace('"', "'")
    for sign in "%#<>&":
        svg = svg.replace(sign, quote(sign))
    return "data:image/svg+xml," + svg


def _image(figure: Figure, extension: str) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format=extension, metadata=_NO_DATE.get(extension))
    return image.getvalue()


def _keys(figure: Figure, height: float) -> Iterator[Box]:
    renderer, texts = RendererAgg(1, 1, figure.dpi), []
    for legend in figure.legends:
        legend.draw(renderer)  # which puts its texts in their places
        texts += [text.get_window_extent(renderer).extents for text in legend.get_texts()]
    extents = np.reshape(texts, (-1, 4)) * 72 / figure.dpi
    for left in np.unique(extents[:, 0].round()):
        column = extents[extents[:, 0].round() == left]
        bottom, right, top = column[:, 1].min() - 2, column[:, 2].max() + 6, column[:, 3].max() + 2
        yield Box(left - _KEY_LINE, height - top, right - left + _KEY_LINE, top - bottom)


def _panels(figure: Figure, whole: Box, legend_end: float) -> Iterator[list[Box]]:
    frames = np.array([axes.get_position().extents for axes in figure.axes]).round(6)
    lefts, bottoms = frames[:, 0] * whole.width, (1 - frames[:, 1]) * whole.height + _BELOW
    across, down = np.unique(lefts), np.unique(bottoms)
    # Where the names of the rows stand only before the first panel, each panel gets a copy of them.
    shares_names = across[0] > 1.5 * _AXIS_LABELS and len(across) > 1
    starts = across - 2 if shares_names else [0, *(across[1:] - _TICKS)]
    ends = [*(across[1:] - (_TICKS / 4 if shares_names else _TICKS)), whole.width]
    for column, row in zip(np.searchsorted(across, lefts), np.searchsorted(down, bottoms), strict=True):
        top = [legend_end, *down][row]
        names = [Box(0, top, starts[0], down[row] - top)] * bool(shares_names)
        yield [*names, Box(starts[column], top, ends[column] - starts[column], down[row] - top)]


def _narrow_map(sweep: xr.Dataset) -> bytes:
    """Draw the map of the best policy again, as its one wide panel cannot be cut up."""
    names = readable_labels(sweep["prior"])
    height = 0.6 + 0.45 * min(len(names), MOST_ROWS)
    figure = Figure((3.8, height))
    axes = figure.add_axes((0.34, 0.5 / height, 0.63, 1 - 0.55 / height), frameon=False)
    axes.tick_params(labelsize=8)
    figures.best_policy_map(
        sweep, ax=axes, labels={label: plain(name, 20, 3) for label, name in names.items()}
    )
    if legend := axes.get_legend():
        legend.remove()
    return _image(figure, "svg")


def _picture(name: str, sweep: xr.Dataset, formats: Sequence[str]) -> Picture:
    figure = getattr(figures, name)(sweep)
    images = {kind: _image(figure, kind) for kind in dict.fromkeys(["svg", *formats])}
    whole, first = Box(0, 0, *(72 * figure.get_size_inches())), figure.axes[0]
    keys = list(_keys(figure, whole.height))
    panels = list(_panels(figure, whole, max((key.y + key.height for key in keys), default=0)))
    axes_names = first.get_ylabel() and f"Each panel shows {first.get_ylabel()}."
    notes = " ".join(text.get_text() for text in figure.texts)
    narrow = _url(_narrow_map(sweep)) if name == "best_policy_map" else ""
    panels = [] if narrow else panels
    return Picture(
        name, FIGURES[name], images, whole, keys, panels, axes_names, notes, _url(images["svg"]), narrow
    )


def _adds_nothing(name: str, sweep: xr.Dataset) -> bool:
    laws_of_m, policies = int((sweep["policy_name"] == "random_run").sum()), sweep.sizes["policy"]
    return {"m_distributions": laws_of_m in (0, 1, policies), "best_policy_map": policies == 1}.get(
        name, False
    )


def draw(sweep: xr.Dataset, formats: Sequence[str]) -> list[Picture]:
    """Draw each figure that applies, as SVG and in these formats."""
    pictures = []
    # A user's matplotlibrc could ask for TeX, which would run their labels as code.
    with matplotlib.style.context(["default", _REPEATABLE]), warnings.catch_warnings():
        # The page's own text has the label in full.
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        for name in FIGURES:
            if not _adds_nothing(name, sweep):
                with contextlib.suppress(NothingToDraw):
                    pictures.append(_picture(name, sweep, formats))
    return pictures
