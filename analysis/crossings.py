"""The horizons at which two policies change places."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from analysis.comparisons import jointly
from analysis.curves import Source
from analysis.dataset import labels, thinned
from pipeline.checks import InputError
from pipeline.priors.base import Floats

MAX_PAIRS = 2_000_000


def pairs_of(sweep: xr.Dataset) -> int:
    return sweep.sizes["prior"] * math.comb(sweep.sizes["policy"], 2)


def _flips(low: Floats, high: Floats, i: int) -> Iterator[tuple[int, int, int, int]]:
    """Yield (winner, loser, after, by) wherever policy i and a later one have surely changed places."""
    lead = (high[i] < low[i + 1 :]).astype(np.int8) - (high[i + 1 :] < low[i])
    others, columns = np.nonzero(lead)
    sure = lead[others, columns]
    for at in np.flatnonzero((others[1:] == others[:-1]) & (sure[1:] != sure[:-1])):
        pair = (i, i + 1 + others[at])
        yield *(pair if sure[at + 1] > 0 else pair[::-1]), columns[at], columns[at + 1]  # type: ignore[misc]


def _meeting(n: Floats, winner: Floats, loser: Floats) -> float:
    """Return where the two curves last meet, taking them as straight on logarithmic axes."""
    tiny = np.finfo(float).tiny
    behind = np.log(np.maximum(winner, tiny)) - np.log(np.maximum(loser, tiny))
    n, behind = n[~np.isnan(behind)], behind[~np.isnan(behind)]
    at = np.flatnonzero(behind > 0)[-1]
    return float(n[at] * (n[at + 1] / n[at]) ** (behind[at] / (behind[at] - behind[at + 1])))


def crossovers(ds: xr.Dataset, source: Source = "auto", level: float = 0.95) -> xr.Dataset:
    """List where a `winner` overtakes a `loser`, along the dimension `crossover`.

    The loser is surely ahead at checkpoint `after`, and the winner at checkpoint `by`; `n` is interpolated.
    With probability `level`, none of a prior's crossovers is due to noise.
    """
    sweep = thinned(ds)
    priors, policies, n = labels(sweep, "prior"), labels(sweep, "policy"), sweep["n"].values
    if (pairs := pairs_of(sweep)) > MAX_PAIRS:
        raise InputError(
            f"This sweep has {pairs:,} pairs of cells to compare, and the limit is {MAX_PAIRS:,}. "
            "Select fewer priors or policies, or use analysis.best_policy."
        )
    found = jointly(sweep, source, level, len(n))
    rows = []
    for prior, mean, low, high, exact in zip(priors, *found[:3], found.exact, strict=True):
        listed = []
        for i in range(len(policies) - 1):
            for winner, loser, after, by in _flips(low, high, i):
                span = slice(after, by + 1)
                meeting = _meeting(n[span], mean[winner, span], mean[loser, span])
                both_exact = exact[winner, by] and exact[loser, by]
                listed.append(
                    (prior, policies[winner], policies[loser], meeting, n[after], n[by], both_exact)
                )
        rows += sorted(listed, key=lambda row: row[3])
    types = {
        "prior": object,
        "winner": object,
        "loser": object,
        "n": float,
        "after": int,
        "by": int,
        "exact": bool,
    }
    table = pd.DataFrame(rows, columns=list(types)).astype(types)
    return xr.Dataset({name: ("crossover", table[name].to_numpy()) for name in types}, attrs={"level": level})
