"""A grid of panels under a legend, laid out in inches: matplotlib's own layout would draw it twice."""

import io
import math
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, FuncFormatter, MaxNLocator, NullLocator

from analysis import typography
from pipeline.checks import InputError

MOST_PANELS = 12
INK, FAINT, GRID = "#222222", "#666666", "#e8e8e8"
FONT = 9
INCHES_PER_LETTER = 0.068
_LINE = 0.2
_LEFT, _RIGHT, _BETWEEN, _BELOW = 0.85, 0.25, 0.7, 0.6

Key = tuple[Artist, str]


class NothingToDraw(InputError):
    """The sweep lacks what a figure shows."""

    def __init__(self, need: str) -> None:
        super().__init__(f"There is nothing to draw: this figure needs {need}.")


class ShowableFigure(Figure):
    """A figure that a notebook can show although pyplot, with its global state, never saw it."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def plain(text: str, width: int = 60, lines: int = 1) -> str:
    """Return a user's text, cut in the middle to fit, with nothing that matplotlib reads as maths."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    room = width if lines == 1 else (width - 6) * lines
    if len(text) > room:
        text = f"{text[: room // 2]}…{text[-(room // 2 - 1) :]}"
    return "\n".join(textwrap.wrap(text, width)).replace("$", r"\$")


def spread(count: int, most: int) -> np.ndarray:
    """Return at most `most` of `count` positions, evenly apart."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def sheet(width: float, body: float, keys: Sequence[Key], notes: Sequence[str]) -> tuple[Figure, float]:
    """Return a figure with `body` inches between a legend and notes, and the height where they start."""
    longest = max((len(label) for _, label in keys), default=0)
    columns = max(1, int((width - 0.3) / (0.62 + longest * INCHES_PER_LETTER)))
    legend_rows = math.ceil(len(keys) / columns)
    footer = textwrap.wrap(" ".join(filter(None, notes)), int((width - 0.4) / 0.06))
    bottom = 0.16 * len(footer) + 0.08
    height = bottom + body + _LINE * legend_rows + 0.12
    figure = ShowableFigure((width, height), dpi=130, facecolor="white")
    figure.set_layout_engine("none")
    if keys:
        handles, texts = zip(*keys, strict=True)
        options = {"frameon": False, "fontsize": FONT, "handlelength": 3, "columnspacing": 1.2}
        figure.legend(handles, texts, loc="upper center", ncols=math.ceil(len(keys) / legend_rows), **options)
    figure.text(0.2 / width, 0.08 / height, "\n".join(footer), fontsize=FONT - 1, color=FAINT, va="bottom")
    return figure, bottom


def add_axes(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    across, up = figure.get_size_inches()
    axes = figure.add_axes((left / across, bottom / up, width / across, height / up))
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(FAINT)
    axes.tick_params(labelsize=FONT, color=FAINT, labelcolor=INK, length=3)
    axes.set_axisbelow(True)
    return axes


def panels(
    titles: Sequence[str], x: str, y: str, keys: Sequence[Key] = (), notes: Sequence[str] = ()
) -> tuple[Figure, list[Axes]]:
    """Return a figure with one panel for each title."""
    columns = 2 if len(titles) == 4 else min(len(titles), 3)
    rows = math.ceil(len(titles) / columns)
    width, tall = {1: (7.5, 3.4), 2: (11.0, 2.9), 3: (11.0, 2.3)}[columns]
    wide = (width - _LEFT - _RIGHT - _BETWEEN * (columns - 1)) / columns
    letters = int((wide + 0.2) / 0.076)
    titles = ["\n".join(plain(line, letters, 2) for line in title.split("\n", 1)) for title in titles]
    pitch = tall + _BELOW + 0.12 + 0.17 * (1 + max(title.count("\n") for title in titles))
    figure, bottom = sheet(width, rows * pitch, keys, notes)
    made = []
    for i, title in enumerate(titles):
        row, column = divmod(i, columns)
        corner = (_LEFT + column * (wide + _BETWEEN), bottom + (rows - 1 - row) * pitch + _BELOW)
        axes = add_axes(figure, *corner, wide, tall)
        axes.set_title(title, fontsize=FONT + 0.5, color=INK, loc="left", y=1)
        axes.set_xlabel(x, fontsize=FONT, color=INK)
        axes.set_ylabel("" if column else y, fontsize=FONT, color=INK)
        axes.grid(color=GRID, linewidth=0.7)
        made.append(axes)
    return figure, made


def _log_ticks(low: float, high: float) -> np.ndarray:
    decades = math.log10(high / low)
    powers = np.arange(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    if decades < 0.95:
        return np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10]).tick_values(low, high))
    if decades < 2.5:
        return np.outer(10.0**powers, [1, 2, 5]).ravel()
    return 10.0 ** powers[powers % math.ceil(decades / 5.5) == 0]


def _tick_label(value: float, _: int) -> str:
    return {1e3: "10³", 1e4: "10⁴", 1e-3: "10⁻³"}.get(float(f"{value:.6g}"), typography.number(value, 6))


def log_axis(axes: Axes, which: str, values: np.ndarray, margin: float = 0.04) -> None:
    """Make the x or y axis logarithmic, spanning the positive `values`, with a few plain ticks."""
    positive = values[(values > 0) & np.isfinite(values)]
    low, high = (float(positive.min()), float(positive.max())) if positive.size else (0.1, 1.0)
    pad = (high / low) ** margin if high > low * 1.01 else 1.5
    axes.set(**{f"{which}lim": (low / pad, high * pad)})
    axes.set(**{f"{which}scale": "log"})
    axis: Axis = getattr(axes, f"{which}axis")
    ticks = _log_ticks(low / pad, high * pad)
    axis.set_major_locator(
        FixedLocator(ticks[(ticks >= low / pad / 1.001) & (ticks <= high * pad * 1.001)].tolist())
    )
    axis.set_major_formatter(FuncFormatter(_tick_label))
    axis.set_minor_locator(NullLocator())


def say(axes: Axes, text: str) -> None:
    """Write in an empty panel why it is empty."""
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", fontsize=FONT, color=FAINT)
