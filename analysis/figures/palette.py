"""Gives each policy a colour-blind-safe look: a shade of viridis, or a colour with its own dashes."""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.lines import Line2D

from analysis.dataset import labels
from analysis.figures.layout import Key, plain, spread
from pipeline.priors.base import Floats

Look = dict[str, Any]

# Up to so many policies are all named; of more, only a few are.
MOST_NAMED, _NAMED_OF_MANY = 16, 10
OTHERS: Look = {"color": "#c4c4c4", "linewidth": 0.7, "zorder": 1.5}
# Okabe and Ito's colours, those least like viridis first.
COLOURS = ("#D55E00", "#CC79A7", "#E69F00", "#000000", "#56B4E9", "#009E73", "#0072B2")
_DASHES = ((5, 1.5), (1.2, 1.2), (5, 1.2, 1.2, 1.2), (2.5, 1.5), (8, 1.5, 1, 1.5, 1, 1.5))
_SMALLEST_RAMP = 3


def ramp_family(ds: xr.Dataset, chosen: Sequence[int]) -> list[int]:
    """Return the largest set of these policies that differ only in numbers, if it is worth a ramp."""
    kinds = list(zip(labels(ds, "policy_name"), labels(ds, "m_dist_name"), strict=True))
    counts = Counter(kinds[j] for j in chosen if kinds[j][0]).most_common(1)
    return [j for kind, count in counts for j in chosen if kinds[j] == kind and count >= _SMALLEST_RAMP]


def looks(ds: xr.Dataset, chosen: Sequence[int]) -> dict[int, Look]:
    """Return the line properties of these policies: the same in every figure, unless there are too many."""
    given = _distinct_looks(ds, chosen if ds.sizes["policy"] > MOST_NAMED else range(ds.sizes["policy"]))
    return {j: given[j] for j in chosen}


def _distinct_looks(ds: xr.Dataset, chosen: Sequence[int]) -> dict[int, Look]:
    ramp = ramp_family(ds, chosen)
    shades = colormaps["viridis"](np.linspace(0.9, 0.02, len(ramp)))
    given: dict[int, Look] = {j: {"color": tuple(shade)} for j, shade in zip(ramp, shades, strict=True)}
    patterns = cycle([(0, dashes) for dashes in _DASHES] if ramp else ["-", *((0, d) for d in _DASHES)])
    for j, colour, pattern in zip((j for j in chosen if j not in given), cycle(COLOURS), patterns):
        given[j] = {"color": colour, "linestyle": pattern}
    return {j: {**given[j], "linewidth": 1.6} for j in chosen}


def named_policies(ds: xr.Dataset, values: Floats) -> list[int]:
    """Choose the policies to name, from values over (prior, policy, n) of which less is better.

    All, if they are few. Otherwise the best on each prior, the best of each name, and a spread of the rest.
    """
    drawn = np.flatnonzero(np.isfinite(values).any(axis=(0, 2)))
    if len(drawn) <= MOST_NAMED:
        return drawn.tolist()
    final = np.nan_to_num(values[:, drawn, -1], nan=np.inf)
    by_place = drawn[np.argsort(final.argsort(axis=1).argsort(axis=1).mean(axis=0), kind="stable")]
    names = labels(ds, "policy_name")
    best_of_name = {names[j]: j for j in by_place[::-1]}
    wanted = [*drawn[final.argmin(axis=1)], *(j for j in by_place if best_of_name[names[j]] == j)]
    chosen = list(dict.fromkeys(wanted))[:_NAMED_OF_MANY]
    rest = drawn[~np.isin(drawn, chosen)]
    return sorted(map(int, [*chosen, *rest[spread(len(rest), _NAMED_OF_MANY - len(chosen))]]))


def key(label: str, **look: Any) -> Key:
    return Line2D([], [], **look), plain(label)
