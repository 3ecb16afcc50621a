"""The discounted reward, from paths that were recorded at every pull."""

import math

import numpy as np
import xarray as xr

from pipeline.checks import InputError
from pipeline.gittins.accuracy import checked_discount

# The pulls past the horizon may carry this share of the discounted weight, at most.
MAX_MISSING_WEIGHT = 1e-3
_NEGLIGIBLE_WEIGHT = 1e-17


def _pulls_until(weight: float, discount: float) -> int:
    return math.ceil(math.log(weight) / math.log(discount)) if discount else 1


def _the_stores_discount(ds: xr.Dataset) -> float:
    found = np.unique(ds.coords.get("policy_discount", []))
    found = found[~np.isnan(found)]
    if len(found) != 1:
        raise InputError(
            f"The policies have {len(found)} different discounts, and one is needed. "
            "Give it, as in discounted_reward(ds, 0.99)."
        )
    return float(found[0])


def _check_paths(ds: xr.Dataset, discount: float) -> None:
    if not np.array_equal(ds.n, np.arange(1, ds.n.size + 1)):
        raise InputError("The discounted reward needs every pull from the first. Sweep with checkpoints=all.")
    if ds.n.size < (needed := _pulls_until(MAX_MISSING_WEIGHT, discount)):
        raise InputError(
            f"The horizon of {ds.n.size:,} pulls leaves out {discount**ds.n.size:.2%} of the weight at "
            f"discount={discount!r}, and the limit is {MAX_MISSING_WEIGHT:.1%}. Use horizon={needed} or more."
        )
    if not ds.replicate.size:
        raise InputError("The discounted reward needs simulated paths. Sweep with replicates above 0.")
    if "policy_single_path" in ds.coords and not ds.policy_single_path.astype(bool).all():
        tuned = np.atleast_1d(ds.policy)[~np.atleast_1d(ds.policy_single_path).astype(bool)]
        raise InputError(
            f"{tuned[0]} is tuned afresh for each checkpoint, so it has no path to discount. "
            "Set policy.tuned_for, or leave it out with ds.sel(policy=ds.policy_single_path)."
        )


def discounted_reward(ds: xr.Dataset, discount: float | None = None) -> xr.Dataset:
    """Return the sum of discount^t over the successes at pulls t = 0, 1, …, of a sweep or `simulate`.

    `reward` is each replicate's, and `mean` and `standard_error` are each cell's. A cell with no replicates,
    or that stopped early, is NaN. The pulls past the horizon would add at most `tail`. The default discount
    is that of the sweep's Gittins policy.
    """
    discount = checked_discount(_the_stores_discount(ds) if discount is None else discount)
    _check_paths(ds, discount)
    successes = ds.successes.isel(n=slice(_pulls_until(_NEGLIGIBLE_WEIGHT, discount)))
    # Summing by parts weights the running totals, so the store is read once, chunk by chunk.
    powers = discount ** np.arange(successes.n.size)
    weights = xr.DataArray(np.append(powers[:-1] * (1 - discount), powers[-1]), dims="n")
    reward = (successes * weights).sum("n", skipna=False).compute()
    # A merge pads the cells that have fewer replicates, and those rows lack even their first pull.
    begun = successes.isel(n=0, drop=True).notnull().compute()
    count = begun.sum("replicate")
    mean = reward.where(begun, 0).sum("replicate", skipna=False) / count.where(count > 0)
    squares = ((reward - mean) ** 2).where(begun, 0).sum("replicate", skipna=False)
    variance = squares / (count - 1).where(count > 1)
    return xr.Dataset(
        {
            "reward": reward,
            "mean": mean,
            "standard_error": np.sqrt(variance / count),
            "tail": ds.c * discount**successes.n.size / (1 - discount),
        },
        attrs={"discount": discount},
    ).compute()
