"""Curves against n: one panel for each prior, and one line for each policy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from analysis.figures import end_tags, layout, palette
from analysis.figures.layout import FAINT, FigSize, NothingToDraw, OwnAxes, Room
from analysis.figures.legends import Key
from analysis.figures.log_axes import log_axis, pulls_axis, tick_label
from analysis.figures.palette import OTHERS, Look, key
from analysis.figures.text import Labels, names, plain
from pipeline.console.formatting import counted
from pipeline.estimates.mean_regret import LEVEL
from pipeline.estimates.moments import Flags
from pipeline.priors.base import Floats

PULLS = "pulls, n"
_LIMIT: Look = {"marker": "<", "markersize": 5.5, "linestyle": "", "markeredgewidth": 0, "clip_on": False}
_DOT: Look = {"marker": "o", "markersize": 3.4, "linestyle": "", "markeredgewidth": 0.8, "zorder": 3}
_MOST_GREY, _MOST_UNTAGGED, _DOTS_PER_CURVE = 200, 3, 6
# A guide or a limit further than this factor below the curves runs off the panel, lest it squeeze them flat.
_HEADROOM = 8


class Guide(NamedTuple):
    """A line over (prior, n) against which the curves are read."""

    label: str
    look: Look
    values: Floats


class Noise(NamedTuple):
    """Where the values are simulated, and their intervals: NaN where none is reliable."""

    simulated: Flags
    low: Floats
    high: Floats
    statistic: str = "mean"
    level: float = LEVEL


@dataclass(frozen=True)
class Chart:
    sweep: xr.Dataset
    values: Floats  # over (prior, policy, n)
    y: str
    # "log with zero" gives 0 a row of its own, below the logarithmic scale.
    scale: Literal["linear", "log", "log with zero"] = "log"
    noise: Noise | None = None
    guides: Sequence[Guide] = ()
    limits: Floats | None = None  # over (prior, policy)
    merit: Floats | None = None  # of many policies, those with the least are named; by default the values
    bands: Floats | None = None  # their lower and upper edges, each over (prior, policy, n)
    notes: Sequence[str] = ()
    if_zero: str = "always 0"

    def draw(self, ax: OwnAxes, labels: Labels, figsize: FigSize) -> Figure:
        drawn = np.flatnonzero(np.isfinite(self.values).any(axis=(0, 2)))
        if not len(drawn):
            raise NothingToDraw(f"a cell with a value of its {self.y}")
        merit = self.values if self.merit is None else self.merit
        merit = np.where(np.isfinite(self.values).any(axis=-1, keepdims=True), merit, np.nan)
        looks = palette.looks(self.sweep, palette.named_policies(self.sweep, merit))
        tags, others = palette.tags(self.sweep, list(looks)), drawn[~np.isin(drawn, list(looks))]
        curves = [self._visible(i, self.values[i]) for i in range(len(self.values))]
        groups = [end_tags.coinciding(panel, list(looks)) for panel in curves]
        coincide = any(len(group) > 1 for panel in groups for group in panel)
        has_tags = coincide or len(looks) > _MOST_UNTAGGED
        policies = names(self.sweep, "policy", labels)
        for j, look in looks.items():
            look["label"] = palette.tagged(tags[j], policies[j]) if has_tags else plain(policies[j])
        keys = [key(**look) for look in looks.values()]
        if len(others):
            keys.append(key(counted(len(others), "other policy", "other policies"), **OTHERS))
        keys += self._other_keys(list(looks))
        notes = [self._what_lines_are(), *self.notes]
        if coincide:
            notes.insert(1, "Curves whose tags are joined by = coincide.")
        room = Room(right=max(end_tags.width_in_inches(panel, tags) for panel in groups) if has_tags else 0)
        made = layout.panels(
            names(self.sweep, "prior", labels), PULLS, self.y, keys, notes, ax, figsize, room
        )
        n = self.sweep["n"].values
        for i, axes in enumerate(made):
            pulls_axis(axes, n)
            self._y_axis(axes, i, list(looks))
            for j in [*others[layout.spread(len(others), _MOST_GREY)], *looks]:
                _line(axes, n, curves[i][j], looks.get(j, OTHERS))
            self._annotate(axes, i, looks)
            if has_tags:
                colours = {j: look["color"] for j, look in looks.items()}
                end_tags.tag_ends(axes, n, curves[i], groups[i], tags, colours)
        return layout.figure_of(made[0])

    def _row_of_zero(self, i: int) -> float:
        least = np.fmin.reduce(self.values[i], axis=None, where=self.values[i] > 0, initial=1.0)
        return float(10 ** (np.floor(np.log10(least)) - 1))

    def _visible(self, i: int, values: Floats) -> Floats:
        """Return values as panel i's scale shows them."""
        if self.scale == "log with zero":
            return np.maximum(values, self._row_of_zero(i))
        return values if self.scale == "linear" else np.where(values > 0, values, np.nan)

    def _what_lines_are(self) -> str:
        simulated = self.noise.simulated[np.isfinite(self.values)] if self.noise else np.zeros(1, bool)
        if not simulated.any():
            return "Lines are exact."
        return (
            "Lines are simulated."
            if simulated.all()
            else "Lines with dots are simulated, and the rest exact."
        )

    def _other_keys(self, named: list[int]) -> list[Key]:
        keys = [key(guide.label, **guide.look) for guide in self.guides if np.isfinite(guide.values).any()]
        if self.limits is not None and np.isfinite(self.limits[:, named]).any():
            keys.append(key("limit, if not optimal", color=FAINT, **_LIMIT))
        if self.noise:
            simulated = (self.noise.simulated & np.isfinite(self.values))[:, named]
            has_bar, what = np.isfinite(self.noise.low[:, named]), f"simulated {self.noise.statistic}"
            if (simulated & has_bar).any():
                keys.append(key(f"{what}, with {100 * self.noise.level:g}% bar", color=FAINT, **_DOT))
            if (simulated & ~has_bar).any():
                keys.append(key(f"{what}, no reliable bar", color=FAINT, markerfacecolor="white", **_DOT))
        return keys

    def _y_axis(self, axes: Axes, i: int, named: list[int]) -> None:
        curves = self._visible(i, self.values[i]).ravel()
        beside = np.concatenate([[], *(guide.values[i] for guide in self.guides)])
        if self.limits is not None:
            beside = np.append(beside, self.limits[i, named])
        if self.bands is not None:
            beside = np.append(beside, self.bands[1, i, named])
        row = self._row_of_zero(i) if self.scale == "log with zero" and (self.values[i] == 0).any() else None
        if self.scale == "linear":
            spanned = np.append(curves, beside)
            low, high = (np.nanmin(spanned), np.nanmax(spanned)) if np.isfinite(spanned).any() else (0, 1)
            pad = 0.05 * (high - low or abs(high) or 1)
            axes.set_ylim(low - pad, high + pad)
            axes.ticklabel_format(axis="y", useOffset=False)
        else:
            floor = min(
                [np.fmin.reduce(curves) / _HEADROOM, *(np.fmax.reduce(g.values[i]) for g in self.guides)]
            )
            log_axis(axes, "y", np.append(curves, np.maximum(beside, row or floor)), marked=row)
        if row is not None:
            axes.yaxis.set_major_formatter(
                FuncFormatter(
                    lambda value, _: "0" if value == row else tick_label(value) if value > row else ""
                )
            )
        if not np.isfinite(curves).any():
            axes.set_yticks([], minor=True)
            axes.set_yticks([])
            layout.say(axes, self.if_zero if np.isfinite(self.values[i]).any() else "no results")

    def _annotate(self, axes: Axes, i: int, looks: dict[int, Look]) -> None:
        """Draw a panel's guides, limits and simulated points."""
        n, bottom = self.sweep["n"].values, axes.get_ylim()[0]
        for guide in self.guides:
            _line(axes, n, guide.values[i], guide.look)
        for place, (j, look) in enumerate(looks.items()):
            if self.limits is not None and np.isfinite(limit := self.limits[i, j]):
                arrow = {
                    **_LIMIT,
                    "color": look["color"],
                    "marker": "v" if limit < bottom else "<",
                    "zorder": 3,
                }
                axes.plot(1.012, max(limit, bottom), transform=axes.get_yaxis_transform(), **arrow)
            if self.bands is not None:
                edges = np.maximum(self.bands[:, i, j], self._row_of_zero(i))
                axes.fill_between(n, *edges, color=look["color"], alpha=0.14, linewidth=0)
            if self.noise and self.noise.simulated[i, j].any():
                values = np.where(self.noise.simulated[i, j], self._visible(i, self.values[i, j]), np.nan)
                lowest = self._row_of_zero(i) if self.scale == "log with zero" else bottom
                ends = np.maximum([self.noise.low[i, j], self.noise.high[i, j]], lowest)
                _simulated_points(axes, n, values, ends, look["color"], place)


def _line(axes: Axes, n: Floats, values: Floats, look: Look) -> None:
    if (known := np.isfinite(values)).any():
        lone: Look = {"marker": "_", "markersize": 14} if known.sum() == 1 else {}
        axes.plot(n[known], values[known], **look, **lone)


def _simulated_points(axes: Axes, n: Floats, values: Floats, ends: Floats, colour: str, place: int) -> None:
    """Draw a few dots with bars. Each policy's start at another checkpoint, so that none hides another's."""
    known = np.flatnonzero(np.isfinite(values))[::-1]
    step = max(1, min(len(known), len(n) // _DOTS_PER_CURVE))
    dotted = np.union1d(known[place % step :: step], known[:1])
    has_bar = np.isfinite(ends[0, dotted])
    for shown, face in ((dotted[has_bar], colour), (dotted[~has_bar], "white")):
        if len(shown):
            axes.plot(n[shown], values[shown], color=colour, markerfacecolor=face, **_DOT)
    if len(barred := dotted[has_bar]):
        axes.vlines(n[barred], *ends[:, barred], color=colour, linewidth=0.8)
