"""The horizons at which two policies change places."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd
import xarray as xr

from analysis.curves import Source, checked_level, evidence_of
from analysis.dataset import labels, last_true, thinned
from pipeline.checks import InputError
from pipeline.estimates.mean_regret import LEVEL, Estimates, estimate_jointly
from pipeline.estimates.ranking import has_least_mean
from pipeline.priors.base import Floats

MAX_PAIRS = 2_000_000


def pairs_of(sweep: xr.Dataset) -> int:
    return sweep.sizes["prior"] * math.comb(sweep.sizes["policy"], 2)


def _flips(low: Floats, high: Floats, i: int) -> Iterator[tuple[int, int, int, int]]:
    """Yield (winner, loser, after, by) wherever policy i and a later one have changed places beyond doubt."""
    lead = (high[i] < low[i + 1 :]).astype(np.int8) - (high[i + 1 :] < low[i])
    others, columns = np.nonzero(lead)
    ahead = lead[others, columns]
    for at in np.flatnonzero((others[1:] == others[:-1]) & (ahead[1:] != ahead[:-1])):
        pair = (i, i + 1 + others[at])
        yield *(pair if ahead[at + 1] > 0 else pair[::-1]), columns[at], columns[at + 1]  # type: ignore[misc]


def _log(regret: Floats) -> Floats:
    return np.log(np.maximum(regret, np.finfo(float).tiny))


def _zero_between(start: Floats, end: Floats, before: Floats, after: Floats) -> Floats:
    """Return the n at which a difference is 0, if it falls from `before` to `after` linearly in log n."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return start * (end / start) ** np.where(after < 0, before / (before - after), 1)


def _meeting(n: Floats, winner: Floats, loser: Floats) -> float:
    """Return where the two curves last meet, taking them as straight on logarithmic axes."""
    behind = _log(winner) - _log(loser)
    n, behind = n[~np.isnan(behind)], behind[~np.isnan(behind)]
    at = np.flatnonzero(behind > 0)[-1]
    return float(_zero_between(n[at], n[at + 1], behind[at], behind[at + 1]))


def leading_since(n: Floats, found: Estimates, best: np.ndarray) -> Floats:
    """Return over (prior, n) where the `best` policy last overtook another, or else the first checkpoint."""
    trails = last_true(~has_least_mean(found) & ~np.isnan(found.mean))
    before = np.take_along_axis(trails, best[:, None], axis=1)[:, 0]
    ranked = np.where(best >= 0, np.arange(len(n)), len(n) - 1)
    next_ranked = np.minimum.accumulate(ranked[:, ::-1], axis=1)[:, ::-1]
    after = np.take_along_axis(next_ranked, np.minimum(before + 1, len(n) - 1), axis=1)
    means = (_log(np.take_along_axis(found.mean, at[:, None], axis=-1)) for at in (before, after))
    was_behind, is_behind = (np.take_along_axis(mean, best[:, None], axis=1) - mean for mean in means)
    was_behind = np.where(was_behind > 0, was_behind, np.nan)
    meetings = _zero_between(n[before][:, None], n[after][:, None], was_behind, is_behind)
    latest = np.fmax.reduce(np.where(np.isnan(was_behind), np.nan, meetings), axis=1)
    return np.select([best < 0, before < 0], [np.nan, n[after]], latest)


def crossovers(ds: xr.Dataset, source: Source = "auto", level: float = LEVEL) -> xr.Dataset:
    """List where a `winner` overtakes a `loser`, along the dimension `crossover`.

    The loser beats the winner at checkpoint `after`, and is beaten at checkpoint `by`; `n` is interpolated.
    With probability `level`, none of a prior's crossovers is due to noise.
    """
    sweep = thinned(ds)
    priors, policies, n = labels(sweep, "prior"), labels(sweep, "policy"), sweep["n"].values
    if (pairs := pairs_of(sweep)) > MAX_PAIRS:
        raise InputError(
            f"This sweep has {pairs:,} pairs of cells to compare, and the limit is {MAX_PAIRS:,}. "
            "Select fewer priors or policies, or use analysis.best_policy."
        )
    found = estimate_jointly(evidence_of(sweep, source), checked_level(level), len(n))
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
