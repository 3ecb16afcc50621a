"""Checks the simulation against the exact curves, at every checkpoint of every cell that has both."""

import xarray as xr

from analysis.curves import evidence_of
from analysis.dataset import CELL, result, thinned
from pipeline.checks import real_number
from pipeline.estimates.agreement import FALSE_ALARM, agreement


def check_simulation(ds: xr.Dataset, false_alarm: float = FALSE_ALARM) -> xr.Dataset:
    """Return each cell's `outcome`, with the `quantity` and `checkpoint` at which it fits worst.

    `simulated` and `exact` are the two values there, and `z` their difference in standard errors.
    "inconclusive" means that the sample's own spread does not explain a difference, but runs too rare to be
    in it could. A correct sweep has a cell that "disagrees" with probability below `false_alarm`.
    """
    sweep, risk = thinned(ds), real_number("false_alarm", false_alarm, 0, 1, "()")
    found = agreement(evidence_of(sweep), sweep["expected_arms"].values, risk)
    return result(sweep, CELL, found._asdict(), false_alarm=false_alarm)
