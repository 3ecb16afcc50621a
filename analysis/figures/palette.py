"""Gives each policy a look of its own, and a short tag by which a curve or a block can be named."""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle
from string import ascii_uppercase
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.lines import Line2D

from analysis.dataset import labels
from analysis.figures.layout import INK, spread
from analysis.figures.legends import Key
from analysis.figures.text import Ready, plain
from pipeline.priors.base import Floats

Look = dict[str, Any]

# Up to so many policies are all named; of more, only a few are.
MOST_NAMED, _NAMED_OF_MANY = 16, 10
OTHERS: Look = {"color": "#c4c4c4", "linewidth": 0.7, "zorder": 1.5}
BEST_POSSIBLE: Look = {"color": INK, "linewidth": 0.8}
RED, BLUE = "#D55E00", "#0072B2"
# Okabe and Ito's colours and then Tol's, which the colour-blind tell apart. Least like viridis first.
_COLOURS = (
    *(RED, "#CC79A7", "#E69F00", "#000000", "#56B4E9", "#882255", "#999933", "#777777"),
    *("#009E73", BLUE, "#EE3377", "#663300", "#AA4499", "#CCBB44", "#332288", "#117733"),
)
_DASHES = ((5, 1.5), (1.2, 1.2), (5, 1.2, 1.2, 1.2), (2.5, 1.5), (8, 1.5, 1, 1.5, 1, 1.5))
_SMALLEST_RAMP = 3


def _ramp_family(ds: xr.Dataset, chosen: Sequence[int]) -> list[int]:
    """Return the largest set of these policies that differ only in numbers, if it is worth a ramp."""
    kinds = list(zip(labels(ds, "policy_name"), labels(ds, "m_dist_name"), strict=True))
    counts = Counter(kinds[j] for j in chosen if kinds[j][0]).most_common(1)
    family = [j for kind, count in counts for j in chosen if kinds[j] == kind and count >= _SMALLEST_RAMP]
    # A merge sorts labels as text, which puts k=10 before k=2.
    return sorted(family, key=np.nan_to_num(ds["policy_k"].values).__getitem__)


def _told_apart(ds: xr.Dataset, chosen: Sequence[int]) -> Sequence[int]:
    """Return all the policies unless there are too many, so that each looks the same in every figure."""
    return chosen if ds.sizes["policy"] > MOST_NAMED else range(ds.sizes["policy"])


def looks(ds: xr.Dataset, chosen: Sequence[int]) -> dict[int, Look]:
    """Return the line properties of these policies. No two have the same colour."""
    every = _told_apart(ds, chosen)
    ramp = _ramp_family(ds, every)
    shades = colormaps["viridis"](np.linspace(0.9, 0.02, len(ramp)))
    # Neighbouring shades are close, so thick and thin lines alternate.
    given: dict[int, Look] = {
        j: {"color": to_hex(shade), "linewidth": width}
        for j, shade, width in zip(ramp, shades, cycle((2.1, 1.1)))
    }
    rest = [j for j in every if j not in given]
    more = colormaps["turbo"](np.linspace(0, 1, max(0, len(rest) - len(_COLOURS))))
    patterns = cycle([(0, dashes) for dashes in _DASHES] if ramp else ["-", *((0, d) for d in _DASHES)])
    for j, colour, pattern in zip(rest, [*_COLOURS, *map(to_hex, more)], patterns, strict=False):
        given[j] = {"color": colour, "linestyle": pattern, "linewidth": 1.6}
    return {j: given[j] for j in chosen}


def tags(ds: xr.Dataset, chosen: Sequence[int]) -> dict[int, str]:
    """Return a short tag for each of these policies: its whole k in the ramp's family, or else a letter."""
    every, k = _told_apart(ds, chosen), ds["policy_k"].values
    ramp = [j for j in _ramp_family(ds, every) if np.isfinite(k[j])]
    is_told_by_k = len(set(k[ramp])) == len(ramp) and not (k[ramp] % 1).any()
    given = {j: f"{k[j]:.0f}" for j in ramp} if is_told_by_k else {}
    lettered = [j for j in every if j not in given]
    given |= {j: ascii_uppercase[i % 26] + str(i // 26 or "") for i, j in enumerate(lettered)}
    return {j: given[j] for j in chosen}


def tagged(tag: str, name: str) -> Ready:
    return Ready(f"{tag}: {plain(name)}")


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
    chosen = list(dict.fromkeys(wanted))[:MOST_NAMED]
    rest = drawn[~np.isin(drawn, chosen)]
    return sorted(map(int, [*chosen, *rest[spread(len(rest), max(0, _NAMED_OF_MANY - len(chosen)))]]))


def key(label: str, **look: Any) -> Key:
    return Line2D([], [], **look), plain(label)
