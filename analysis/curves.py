"""Mean regret against n for every cell: exact where the store has it, and otherwise from the replicates."""

from typing import Literal, get_args

import numpy as np
import xarray as xr

from analysis.dataset import CURVE, limit_is_random, result, thinned
from analysis.replicates import moments
from pipeline.checks import InputError, real_number
from pipeline.estimates.evidence import Evidence
from pipeline.estimates.mean_regret import LEVEL, Estimates, against_least_regret, estimate
from pipeline.estimates.moments import Flags, Moments

Source = Literal["auto", "exact", "replicates"]


def checked_level(level: float) -> float:
    return real_number("level", level, 0.5, 1, "[)")


def evidence_of(sweep: xr.Dataset, source: Source = "auto") -> Evidence:
    """Return what this source says of a sweep that has been through `as_sweep`."""
    if source not in get_args(Source):
        raise InputError(f"source={source!r} is unknown. Use auto, exact or replicates.")
    if source == "replicates":
        exact = error = np.full(sweep["expected_regret"].shape, np.nan)
    else:
        curves = sweep[["expected_regret", "expected_regret_error"]].compute()
        exact, error = curves["expected_regret"].values, curves["expected_regret_error"].values

    def read(name: str, wanted: Flags) -> Moments:
        if source == "exact":
            return moments(sweep[[name]], name, np.zeros_like(wanted))
        return moments(sweep, name, wanted)

    n, c, lightest_atom = (sweep.variables[name].values for name in ("n", "c", "lightest_atom"))
    single_path = sweep.variables["policy_single_path"].values
    return Evidence(n, c, lightest_atom, limit_is_random(sweep), single_path, exact, error, read)


def mean_variables(sweep: xr.Dataset, found: Estimates) -> dict[str, np.ndarray]:
    """Return what `regret_curves` and `compare` both say of each mean, over (prior, policy, n)."""
    return {
        "mean": found.mean,
        "standard_error": found.standard_error,
        "interval_low": np.where(found.trusted, found.low, np.nan),
        "interval_high": np.where(found.trusted, found.high, np.nan),
        "trusted": found.trusted,
        **against_least_regret(found.mean, sweep["least_regret"].values[:, None]),
    }


def regret_curves(ds: xr.Dataset, source: Source = "auto", level: float = LEVEL) -> xr.Dataset:
    """Return each cell's `mean` regret over (prior, policy, n).

    It is the exact curve where `exact`, and otherwise the replicates' mean with its `standard_error`.
    `interval_low` and `interval_high` hold at each point with probability `level`, and are NaN unless
    `trusted`. `over_least_regret` and `excess_regret` measure the mean against the least possible regret.
    """
    sweep = thinned(ds)
    found = estimate(evidence_of(sweep, source), 1 - checked_level(level))
    return result(sweep, CURVE, {**mean_variables(sweep, found), "exact": found.exact}, level=level)
