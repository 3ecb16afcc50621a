"""Logarithmic axes with a tick at every power of ten, and as many plain labels as there is room for."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, FuncFormatter, Locator, MaxNLocator, NullFormatter

from analysis import typography
from pipeline.priors.base import Floats

# In multiples of the font's size.
_ROOM_FOR_A_LABEL = {"x": 3.0, "y": 1.5}
_MOST_DECADES_TICKED = 40


def tick_label(value: float, _: int = 0) -> str:
    return {1e3: "10³", 1e4: "10⁴", 1e-3: "10⁻³"}.get(float(f"{value:.6g}"), typography.number(value, 9))


def _round_values(low: float, high: float, room: float) -> np.ndarray:
    """Return about `room` round values from low to high, counted down from the top."""
    decades = math.log10(high / low)
    powers = np.arange(math.floor(math.log10(high)), math.floor(math.log10(low)) - 1, -1)
    if decades < 0.95:
        return np.asarray(
            MaxNLocator(max(2, min(5, int(room / 1.5))), steps=[1, 2, 5, 10]).tick_values(low, high)
        )
    if decades < min(3, room / 3.5):
        return np.outer(10.0**powers, [1, 2, 5]).ravel()
    return 10.0 ** powers[:: math.ceil(decades / room)]


@lru_cache(maxsize=256)
def _ticks(low: float, high: float, room: float, marked: float | None) -> list[float]:
    ticks = _round_values(low, high, room)
    if marked is not None:
        letters = max(1, len(tick_label(marked)) / 4)
        apart = np.abs(np.log(ticks / marked)) > 0.5 * (1 + letters) * math.log(high / low) / room / 1.001
        ticks = np.append(ticks[apart], marked)
    return sorted(ticks[(ticks >= low / 1.0000001) & (ticks <= high * 1.0000001)].tolist())


class _RoundValues(Locator):
    """Unlike matplotlib's LogLocator, this always labels `marked`, and suits an axis under a decade."""

    def __init__(self, marked: float | None) -> None:
        self.marked = marked

    def __call__(self) -> list[float]:
        axis: Any = self.axis
        points = axis.axes.bbox.size[int(axis.axis_name == "y")] * 72 / axis.figure.dpi
        room = max(points / (_ROOM_FOR_A_LABEL[axis.axis_name] * axis.label.get_fontsize()), 2)
        return _ticks(*sorted(axis.get_view_interval()), room, self.marked)


def log_axis(
    axes: Axes, which: str, values: Floats, margin: float = 0.04, marked: float | None = None
) -> None:
    """Make the x or y axis logarithmic, spanning the positive `values`. `marked` is sure to be labelled."""
    positive = values[(values > 0) & np.isfinite(values)]
    low, high = (float(positive.min()), float(positive.max())) if positive.size else (0.1, 1.0)
    pad = (high / low) ** margin if high > low * (1 + 1e-5) else 1.5
    low, high = low / pad, high * pad
    axes.set(**{f"{which}lim": (low, high)})
    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    decades = 10.0 ** np.arange(math.ceil(math.log10(low)), math.floor(math.log10(high)) + 1)
    axis.set_major_locator(_RoundValues(marked))
    axis.set_major_formatter(FuncFormatter(tick_label))
    axis.set_minor_locator(FixedLocator(decades.tolist() if len(decades) <= _MOST_DECADES_TICKED else []))
    axis.set_minor_formatter(NullFormatter())


def pulls_axis(axes: Axes, n: np.ndarray) -> None:
    """Make the x axis one of pulls, with a label at the horizon."""
    log_axis(axes, "x", n.astype(float), margin=0.015, marked=float(n[-1]))
