"""Judges whether each cell's replicates agree with its exact curves.

A sample that missed its rare huge values lies many standard errors from the truth, so a z-test cries wolf.
A cell disagrees only on one of two grounds:
- no law within the quantity's bounds, however skewed, has the exact mean and is likely to give this sample;
- the sample has little skew, and is off by more than its noise and the movement of both curves over the
  last decades. Rare long stays are what keep a curve moving, so a settled curve is checked to many digits.
"""

from typing import NamedTuple

import numpy as np

from pipeline.estimates import intervals
from pipeline.estimates.evidence import USUAL_ERROR, Evidence
from pipeline.estimates.moments import Flags, Moments
from pipeline.priors.base import Floats

DISAGREES = "disagrees"
OUTCOMES = ("not checked", "agrees", "inconclusive", DISAGREES)
FALSE_ALARM = 1e-3
_SETTLING_DECADES = 2


class Agreement(NamedTuple):
    """Arrays over (prior, policy): each cell's outcome, and the place where it fits worst."""

    outcome: np.ndarray
    quantity: np.ndarray
    checkpoint: Floats
    simulated: Floats
    exact: Floats
    z: Floats  # their difference, in standard errors


class _Check(NamedTuple):
    """Arrays over (prior, policy, n). `outcome` indexes OUTCOMES."""

    outcome: np.ndarray
    simulated: Floats
    exact: Floats
    z: Floats


def _movement(total: Floats, n: Floats) -> Floats:
    """Return the range of log(total/n) over the last decades: infinite where there are not so many."""
    moved = np.full(total.shape, np.inf)
    with np.errstate(divide="ignore", invalid="ignore"):
        latest_known = np.maximum.accumulate(np.where(np.isnan(total), 0, np.arange(len(n))), axis=-1)
        per_pull = np.take_along_axis(np.log(total / n), latest_known, axis=-1)
        for j, start in enumerate(np.searchsorted(n, n / 10**_SETTLING_DECADES, side="right") - 1):
            if start >= 0:
                moved[..., j] = np.ptp(per_pull[..., start : j + 1], axis=-1)
    return np.nan_to_num(moved, nan=np.inf, posinf=np.inf)


def _outside(ends: tuple[Floats, Floats], exact: Floats, slack: Floats) -> Flags:
    return (exact < ends[0] - slack) | (exact > ends[1] + slack)


def _check(sample: Moments, exact: Floats, most: Floats, slack: Floats, n: Floats, risk: float) -> _Check:
    skew = intervals.nearby_skew(sample, n)
    usual = intervals.interval(sample, skew, most, risk)[:2]
    with np.errstate(invalid="ignore", divide="ignore"):
        unsettled = 2 * exact * (_movement(exact, n) + _movement(sample.mean, n))
        z = (sample.mean - exact) / np.hypot(sample.error, slack)
    refuted = _outside(intervals.worst_case_interval(sample, most, risk), exact, slack) | (
        intervals.has_little_skew(sample, skew, most) & _outside(usual, exact, slack + unsettled)
    )
    unchecked = np.isnan(exact) | (sample.size == 0)
    doubtful = _outside(usual, exact, slack) | (sample.size == 1)
    return _Check(np.select([unchecked, refuted, doubtful], [0, 3, 2], 1), sample.mean, exact, z)


def agreement(evidence: Evidence, arms: Floats, false_alarm: float = FALSE_ALARM) -> Agreement:
    """Check regret, successes and `arms`. A right sweep is refuted with probability below `false_alarm`."""
    n, regret, error = evidence.n.astype(float), evidence.exact, evidence.exact_error
    ideal = evidence.most_regret
    # The arms come from the same sums as the regret, and so share its relative error.
    relative = np.maximum(error / np.where(regret > 0, regret, np.inf), USUAL_ERROR)
    # Each quantity's exact mean, its largest possible value, and the exact mean's error.
    quantities = {
        "pseudo_regret": (regret, ideal, error),
        "successes": (ideal - regret, n, error),
        "arms": (arms, n, relative * arms),
    }
    tests = max(1, sum(int(np.isfinite(exact).sum()) for exact, _, _ in quantities.values()))
    risk = false_alarm / (2 * tests)
    checks = []
    for name, (exact, most, own_error) in quantities.items():
        sample = evidence.moments(name, np.isfinite(exact).any(axis=-1))
        slack = own_error + 8 * np.finfo(float).eps * np.abs(exact)
        checks.append(_check(sample, exact, most, slack, n, risk))
    every = _Check(*(np.concatenate(field, axis=-1) for field in zip(*checks, strict=True)))
    size = np.minimum(np.nan_to_num(np.abs(every.z)), 1e6)
    at = np.argmax(every.outcome + size / (1 + size), axis=-1)
    worst = _Check(*(np.take_along_axis(field, at[..., None], axis=-1)[..., 0] for field in every))
    checked = worst.outcome > 0
    return Agreement(
        np.array(OUTCOMES)[worst.outcome],
        np.where(checked, np.array(list(quantities))[at // len(n)], ""),
        *(np.where(checked, values, np.nan) for values in (n[at % len(n)], *worst[1:])),
    )
