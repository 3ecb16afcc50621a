"""Which policy does best on the worst of several priors."""

from collections.abc import Iterable

import numpy as np
import xarray as xr

from analysis.comparisons import estimates_at
from analysis.curves import Source, checked_level
from analysis.dataset import as_sweep, checkpoints, labels, result
from pipeline.checks import InputError
from pipeline.estimates.mean_regret import LEVEL
from pipeline.estimates.moments import spans
from pipeline.priors.base import Floats

# An interval weighs every pair of nearby checkpoints.
_CHECKPOINTS_AT_ONCE = 512


def _regrets(sweep: xr.Dataset, n: list[int], source: Source, level: float) -> Floats:
    """Return the mean, and the ends of intervals that all hold together for a policy, over (3, *CURVE)."""
    risk = (1 - level) / (sweep.sizes["prior"] * len(n))
    parts = (estimates_at(sweep, n[span], source, risk)[1] for span in spans(len(n), _CHECKPOINTS_AT_ONCE))
    return np.concatenate([[found.mean, found.low, found.high] for found in parts], axis=-1)


def worst_case(
    ds: xr.Dataset, n: float | Iterable[float] | None = None, source: Source = "auto", level: float = LEVEL
) -> xr.Dataset:
    """Return each policy's largest mean regret `over_least_regret`, with its `worst_prior` and `worst_n`.

    The worst is taken over the priors and over `n`, by default every checkpoint. `interval_low` and
    `interval_high` hold with probability `level`. A policy that lacks a value where another has one has no
    worst case, and `note` says where. Select fewer priors or checkpoints to compare it.
    """
    sweep = as_sweep(ds)
    asked = sweep["n"].values.tolist() if n is None else checkpoints(sweep, n)
    regrets = _regrets(sweep, asked, source, checked_level(level))
    least, is_swept = sweep["least_regret"].sel(n=asked).values, ~np.isnan(regrets[0]).all(axis=1)
    if np.isnan(least[is_swept]).any():
        raise InputError("worst_case needs least_regret, which this sweep lacks. Sweep with optimum=true.")
    # Where every arm is alike, there is no regret to be a multiple of.
    priors, columns = np.nonzero(is_swept & (least > 0))
    if not len(priors):
        raise InputError("No cell here has a regret above 0. Select others, or use another source.")
    # Over (policy, point). A NaN counts as the largest.
    mean, low, high = regrets.swapaxes(1, 2)[..., priors, columns] / least[priors, columns]
    worst, is_known = mean.argmax(axis=1), ~np.isnan(mean).any(axis=1)
    prior, pulls = np.array(labels(sweep, "prior"))[priors[worst]], np.array(asked)[columns[worst]]
    gaps = [f"no value on {label} at n={count:,}" for label, count in zip(prior, pulls, strict=True)]
    variables = {
        "over_least_regret": mean.max(axis=1),
        "interval_low": np.where(is_known, low.max(axis=1), np.nan),
        "interval_high": np.where(is_known, high.max(axis=1), np.nan),
        "worst_prior": np.where(is_known, prior, ""),
        "worst_n": np.where(is_known, pulls, np.nan),
        "note": np.where(is_known, "", gaps),
    }
    return result(sweep, ("policy",), variables, level=level)
