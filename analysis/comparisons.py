"""Which policy is best on each prior. One policy beats another only if their intervals are disjoint."""

import numpy as np
import xarray as xr

from analysis import intervals
from analysis.curves import Estimates, Source, estimate, risk_of
from analysis.dataset import CELL, as_sweep, checkpoint, coordinates, kept_checkpoints, labels, thinned
from analysis.replicates import Flags, Moments, quantiles
from pipeline.checks import InputError
from pipeline.priors.base import Floats

QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}


def jointly(ds: xr.Dataset, source: Source, level: float, checkpoints: int = 1) -> Estimates:
    """Estimate with intervals that hold together, for all policies on a prior and so many checkpoints."""
    return estimate(ds, source, risk_of(level) / (ds.sizes["policy"] * checkpoints))


def _ranks(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Return the best and the worst place that each policy of one prior could hold."""
    present = ~np.isnan(low)
    best = 1 + np.searchsorted(np.sort(high[present]), low, side="left")
    worst = np.searchsorted(np.sort(low[present]), high, side="right")
    return np.where(present, best, np.nan), np.where(present, worst, np.nan)


def _notes(ds: xr.Dataset, n: int, mean: Floats, caution: np.ndarray) -> np.ndarray:
    """Say why a cell has no value, or else why it has no interval."""
    status = ds["status"].values.astype(object)
    stopped = np.broadcast_to(ds["policy_last_pull"].values < n, status.shape)
    absent = np.select([status != "done", stopped], [status, "stopped early"], "no value from this source")
    return np.where(np.isnan(mean), absent, caution.astype(object))


def compare(
    ds: xr.Dataset, n: float | None = None, source: Source = "auto", level: float = 0.95
) -> xr.Dataset:
    """Rank the policies on each prior by mean regret at checkpoint `n`, by default the horizon.

    A prior's intervals all hold together with probability `level`. A policy's place is from `rank` to
    `worst_rank`, so tied policies share a rank. The quantiles are those of a single replicate's regret.
    """
    sweep = as_sweep(ds)
    n, grid = checkpoint(sweep, n), sweep["n"].values
    kept = kept_checkpoints(sweep, n)
    sweep = sweep.isel(n=kept[np.abs(np.log10(grid[kept] / n)) < intervals.NEARBY_DECADES])
    found = jointly(sweep, source, level)
    column = sweep.indexes["n"].get_loc(n)
    mean, low, high = (values[..., column] for values in found[:3])
    trusted, exact = found.trusted[..., column], found.exact[..., column]
    sample = Moments(*(values[..., column] for values in found.sample))
    rank, worst_rank = np.swapaxes([_ranks(*ends) for ends in zip(low, high, strict=True)], 0, 1)
    successes = quantiles(
        sweep["successes"][..., column : column + 1], [1 - level for level in QUANTILES.values()]
    )
    variables = {
        "mean": mean,
        "interval_low": np.where(trusted, low, np.nan),
        "interval_high": np.where(trusted, high, np.nan),
        "trusted": trusted,
        "rank": rank,
        "worst_rank": worst_rank,
        "tied": worst_rank > rank,
        "gap": mean / n,
        "over_lower_bound": mean / sweep["lower_bound"].values[:, [column]],
        **dict(zip(QUANTILES, sweep["c"].values[:, None] * n - successes, strict=True)),
        "source": np.where(exact, "exact", np.where(sample.size > 0, "replicates", "")),
        "note": _notes(sweep, n, mean, intervals.why_untrusted(sample, trusted)),
    }
    coords = {**coordinates(ds, CELL), **{dim: sweep[dim] for dim in CELL}, "n": n}
    return xr.Dataset({name: (CELL, values) for name, values in variables.items()}, coords, {"level": level})


def leaders(found: Estimates) -> tuple[np.ndarray, Flags]:
    """Return the policy of least mean over (prior, n), −1 if there is none; and all that nobody beats."""
    unbeaten = found.low <= np.fmin.reduce(found.high, axis=1, keepdims=True)
    # Exact ties differ by rounding, which must not make the leader flicker: the first of them leads.
    least = np.fmin.reduce(found.mean, axis=1, keepdims=True)
    first = np.argmax(np.where(found.exact, found.low, found.mean) <= least, axis=1)
    return np.where(unbeaten.any(axis=1), first, -1), unbeaten


def _best(sweep: xr.Dataset, source: Source, level: float) -> tuple[xr.Dataset, np.ndarray, Flags]:
    found = jointly(sweep, source, level)
    first, unbeaten = leaders(found)
    mean = np.take_along_axis(found.mean, first[:, None], axis=1)[:, 0]
    variables = {"mean": mean, "gap": mean / sweep["n"].values, "tied": unbeaten.sum(axis=1) > 1}
    dims = ("prior", "n")
    best = xr.Dataset({name: (dims, v) for name, v in variables.items()}, {dim: sweep[dim] for dim in dims})
    return best, first, unbeaten


def best_policy(ds: xr.Dataset, source: Source = "auto", level: float = 0.95) -> xr.Dataset:
    """Return the `best` policy over (prior, n), its mean regret, and whether another is `tied` with it."""
    sweep = thinned(ds)
    best, first, _ = _best(sweep, source, level)
    names = np.array([*labels(sweep, "policy"), ""], dtype=object)
    return best.assign(best=(("prior", "n"), names[first])).assign_coords(coordinates(ds, ("prior",)))


def family(ds: xr.Dataset, name: str) -> xr.Dataset:
    """Return the policies of one name from a sweep."""
    chosen = ds["policy_name"].values == name
    if not chosen.any():
        raise InputError(f"This sweep has no {name} policy. Sweep with policy={name}.")
    return ds.isel(policy=np.flatnonzero(chosen))


def best_k(ds: xr.Dataset, source: Source = "auto", level: float = 0.95) -> xr.Dataset:
    """Return the best `k` of `fixed_run` over (prior, n), among those swept.

    Ties run from `k_low` to `k_high`. Where `at_edge`, no larger k is known to be worse.
    """
    sweep = family(thinned(ds), "fixed_run")
    best, first, unbeaten = _best(sweep, source, level)
    k = sweep["policy_k"].values.astype(float)
    contenders = np.where(unbeaten, k[:, None], np.nan)
    k_high = np.fmax.reduce(contenders, axis=1)
    variables = {
        "k": np.append(k, np.nan)[first],
        "k_low": np.fmin.reduce(contenders, axis=1),
        "k_high": k_high,
        "at_edge": k_high == k.max(),
    }
    best = best.assign({name: (("prior", "n"), values) for name, values in variables.items()})
    return best.assign_coords(coordinates(ds, ("prior",)))
