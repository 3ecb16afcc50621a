"""Mean regret against n for every cell: exact where the store has it, and otherwise from the replicates."""

from typing import Literal, NamedTuple, get_args

import numpy as np
import xarray as xr

from analysis import intervals
from analysis.blind_spots import blind_spots
from analysis.dataset import CURVE, coordinates, thinned
from analysis.replicates import Flags, Moments, moments
from pipeline.checks import InputError, real_number
from pipeline.priors.base import Floats

Source = Literal["auto", "exact", "replicates"]


class Estimates(NamedTuple):
    """Arrays over (prior, policy, n). Where not `trusted`, low to high is wide and holds for any law."""

    mean: Floats
    low: Floats
    high: Floats
    trusted: Flags
    exact: Flags
    sample: Moments


def exact_error() -> float:
    from pipeline.exact import RELATIVE_ERROR

    return RELATIVE_ERROR


def risk_of(level: float) -> float:
    return 1 - real_number("level", level, 0.5, 1, "[)")


def exact_values(ds: xr.Dataset, source: Source) -> Floats:
    """Return the exact regret that this source allows, and NaN elsewhere."""
    if source not in get_args(Source):
        raise InputError(f"source={source!r} is unknown. Use auto, exact or replicates.")
    exact = ds["expected_regret"]
    return np.full(exact.shape, np.nan) if source == "replicates" else exact.values


def most_regret(ds: xr.Dataset) -> Floats:
    """Return c·n, which bounds pseudo-regret, shaped to broadcast over (prior, policy, n)."""
    return np.outer(ds["c"], ds["n"])[:, None]


def estimate(ds: xr.Dataset, source: Source, risk: float) -> Estimates:
    """Estimate the mean regret of a thinned sweep. Each interval misses with probability `risk`."""
    exact = exact_values(ds, source)
    known = ~np.isnan(exact)
    needed = ~known & (source != "exact")
    sample = moments(ds, "pseudo_regret", np.asarray(needed.any(axis=-1)))
    # The skew of a checkpoint is judged from its neighbours too, so it comes before the masking.
    skew = intervals.nearby_skew(sample, ds["n"].values)
    sample = Moments(sample.size * needed, np.where(needed, sample.mean, np.nan), *sample[2:])
    low, high = intervals.interval(sample, skew, most_regret(ds), risk, blind_spots(ds, sample))
    return Estimates(
        np.where(known, exact, sample.mean),
        np.where(known, exact * (1 - exact_error()), low),
        np.where(known, exact * (1 + exact_error()), high),
        intervals.is_trusted(sample, skew) | known,
        known,
        sample,
    )


def regret_curves(ds: xr.Dataset, source: Source = "auto", level: float = 0.95) -> xr.Dataset:
    """Return mean regret over (prior, policy, n), with pointwise intervals that are NaN unless trusted."""
    sweep = thinned(ds)
    found = estimate(sweep, source, risk_of(level))
    variables = {
        "mean": found.mean,
        "interval_low": np.where(found.trusted, found.low, np.nan),
        "interval_high": np.where(found.trusted, found.high, np.nan),
        "trusted": found.trusted,
        "exact": found.exact,
    }
    coords = {**coordinates(ds, ("prior", "policy")), **sweep.coords}
    return xr.Dataset({name: (CURVE, values) for name, values in variables.items()}, coords, {"level": level})
