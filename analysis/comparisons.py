"""Which policy is best on each prior, at one horizon or at all of them."""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from analysis.crossings import leading_since
from analysis.curves import Source, checked_level, evidence_of, mean_variables
from analysis.dataset import (
    CURVE,
    as_sweep,
    checkpoints,
    is_several,
    labels,
    result,
    thinned,
    with_bounds_loaded,
)
from analysis.replicates import quantiles
from pipeline.checks import InputError
from pipeline.estimates.evidence import checkpoints_near
from pipeline.estimates.intervals import why_untrusted
from pipeline.estimates.mean_regret import LEVEL, Estimates, against_least_regret, estimate, estimate_jointly
from pipeline.estimates.moments import Moments
from pipeline.estimates.ranking import Leaders, leaders, ranks
from pipeline.priors.base import Floats

QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}


def notes(sweep: xr.Dataset, found: Estimates) -> np.ndarray:
    """Say why a cell has no value, or else why it has no interval."""
    status = sweep["status"].values[..., None]
    stopped = sweep["policy_last_pull"].values[:, None] < sweep["n"].values
    absent = np.select([status != "done", stopped], [status, "stopped early"], "no value from this source")
    return np.where(np.isnan(found.mean), absent, why_untrusted(found.sample, found.trusted))


def regret_quantiles(sweep: xr.Dataset) -> dict[str, Floats]:
    """Return the quantiles of one replicate's regret, each over (prior, policy, n)."""
    found = quantiles(sweep["successes"], [1 - level for level in QUANTILES.values()])
    return dict(zip(QUANTILES, np.outer(sweep["c"], sweep["n"])[:, None] - found, strict=True))


def places(found: Estimates) -> dict[str, np.ndarray]:
    """Return each policy's `rank`, `worst_rank` and whether it is `tied`, over (prior, policy, n)."""
    best, worst = np.empty((2, *found.mean.shape))
    for prior, column in np.ndindex(best[:, 0].shape):
        at = (prior, slice(None), column)
        best[at], worst[at] = ranks(found.low[at], found.high[at])
    return {"rank": best, "worst_rank": worst, "tied": worst > best}


def estimates_at(
    sweep: xr.Dataset, n: list[int], source: Source, risk: float
) -> tuple[xr.Dataset, Estimates]:
    """Return the sweep at these checkpoints, and its means there. Each interval misses with this `risk`."""
    sweep = sweep.isel(n=checkpoints_near(sweep["n"].values, sweep["policy_last_pull"].values, n))
    nearby = estimate(evidence_of(sweep, source), risk)
    columns = sweep.indexes["n"].get_indexer(n)
    sample = Moments(*(values[..., columns] for values in nearby.sample))
    found = Estimates._make([*(values[..., columns] for values in nearby[:-1]), sample])
    return with_bounds_loaded(sweep.isel(n=columns)), found


def compare(
    ds: xr.Dataset, n: float | Iterable[float] | None = None, source: Source = "auto", level: float = LEVEL
) -> xr.Dataset:
    """Rank the policies on each prior by `mean` regret at checkpoint `n`, by default the horizon.

    A list of checkpoints gives the result a dimension `n`. The mean is exact where the sweep has an exact
    value, and its `standard_error` is then 0. `over_least_regret` is the mean as a multiple of the least
    possible regret, and `excess_regret` is the difference. At each checkpoint, a prior's intervals all hold
    together with probability `level`. A policy's place is from `rank` to `worst_rank`, so tied policies
    share a rank. `q05` to `q95` are quantiles of a single replicate's regret. `gap` is the mean over n, and
    `over_lower_bound` the mean over `lower_bound`. `source` says where the mean comes from, and `note` why an
    interval is withheld.
    """
    sweep = as_sweep(ds)
    asked = checkpoints(sweep, n)
    sweep, found = estimates_at(sweep, asked, source, (1 - checked_level(level)) / sweep.sizes["policy"])
    variables = {
        **mean_variables(sweep, found),
        **places(found),
        "gap": found.mean / asked,
        "over_lower_bound": found.mean / sweep["lower_bound"].values[:, None],
        **regret_quantiles(sweep),
        "source": np.where(found.exact, "exact", np.where(found.sample.size > 0, "replicates", "")),
        "note": notes(sweep, found),
    }
    table = result(sweep, CURVE, variables, level=level)
    return table if is_several(n) else table.isel(n=0)


def _without_partial_checkpoints(found: Estimates) -> Estimates:
    """Blank each checkpoint that a policy passed with no value, as in a merge of different grids."""
    known = ~np.isnan(found.mean)
    goes_on = np.logical_or.accumulate(known[..., ::-1], axis=-1)[..., ::-1]
    partial = (goes_on & ~known).any(axis=1, keepdims=True)
    mean, low, high = np.where(partial, np.nan, [found.mean, found.low, found.high])
    return found._replace(mean=mean, low=low, high=high)


def _best(sweep: xr.Dataset, source: Source, level: float) -> tuple[dict[str, np.ndarray], Leaders]:
    found = _without_partial_checkpoints(estimate_jointly(evidence_of(sweep, source), checked_level(level)))
    leading, n = leaders(found), sweep["n"].values
    over_policies = {"mean": found.mean, "standard_error": found.standard_error}
    over_policies |= against_least_regret(found.mean, sweep["least_regret"].values[:, None])
    variables = {
        name: np.where(leading.best < 0, np.nan, np.take_along_axis(values, leading.best[:, None], 1)[:, 0])
        for name, values in over_policies.items()
    }
    variables |= {"gap": variables["mean"] / n, "tied": leading.unbeaten.sum(axis=1) > 1}
    return variables | {"since": leading_since(n, found, leading.best)}, leading


def best_policy(ds: xr.Dataset, source: Source = "auto", level: float = LEVEL) -> xr.Dataset:
    """Return the `best` policy over (prior, n): the one of least `mean` regret, or "" if that is unknown.

    `tied` says whether it fails to beat some other. It has had the least mean `since` so many pulls: the
    horizon at which it last overtook another, interpolated as in `crossovers`, or else the first checkpoint.
    """
    sweep = thinned(ds)
    variables, leading = _best(sweep, source, level)
    names = np.array([*labels(sweep, "policy"), ""], dtype=object)
    return result(sweep, ("prior", "n"), {**variables, "best": names[leading.best]})


def family(ds: xr.Dataset, name: str) -> xr.Dataset:
    """Return the policies of one name from a sweep."""
    chosen = ds["policy_name"].values == name
    if not ds["policy_name"].values.astype(bool).any():
        raise InputError(
            f"This dataset has no policy_name to find {name} by: simulate gives none, and combine_first "
            "drops it. Use a sweep, or join sweeps with xarray.merge."
        )
    if not chosen.any():
        raise InputError(f"This sweep has no {name} policy. Sweep with policy={name}.")
    return ds.isel(policy=np.flatnonzero(chosen))


def best_k(ds: xr.Dataset, source: Source = "auto", level: float = LEVEL) -> xr.Dataset:
    """Return the best `k` of `fixed_run` over (prior, n), among those swept.

    Ties run from `k_low` to `k_high`. Where `at_edge`, no larger k is known to be worse.
    """
    sweep = family(thinned(ds), "fixed_run")
    variables, leading = _best(sweep, source, level)
    k = sweep["policy_k"].values
    contenders = np.where(leading.unbeaten, k[:, None], np.nan)
    k_high = np.fmax.reduce(contenders, axis=1)
    variables |= {
        "k": np.append(k, np.nan)[leading.best],
        "k_low": np.fmin.reduce(contenders, axis=1),
        "k_high": k_high,
        "at_edge": k_high == k.max(),
    }
    return result(sweep, ("prior", "n"), variables)
