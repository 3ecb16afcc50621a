"""Intervals for a mean of replicates that can be very skewed, and the rule for when to withhold them.

Regret often has rare huge values. A sample that missed them shows little skew, and its interval is too short.
But the same rare stays show at the neighbouring checkpoints, where other replicates meet them. So the skew at
a checkpoint is judged from all those within a few decades of it. Arrays end with the checkpoints' axis.

Withholding selects. In a cell that is nearly always too skewed, the samples that pass are those that missed
the most, and they lie just inside the limit. So an interval widens as its skew nears the limit, and by then
it is the one that holds for any law within the bounds. The constants are empirical.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from pipeline.estimates.moments import Flags, Moments
from pipeline.priors.base import Floats

FEWEST_REPLICATES = 10
NEARBY_DECADES = 3.01
TOO_SKEWED = "too skewed for an interval"
# From this skew to one side, nothing but the bound limits that side's tail.
_UNBOUNDED_SKEW = 0.28
# Over the sample's size, this is about the noise in its skew, and so the skew that it may hide.
_HIDDEN_SKEW = 2.0
# Past this skew, and an allowance for its noise, there is no interval.
_MOST_SKEW = 0.45
# A checkpoint with no neighbours needs more, as its own skew is lowest just when it has missed the most.
_UNSEEN_TAIL, _UNSEEN_TAIL_ALONE = 0.35, 1.0
_REPLICATES_TO_JUDGE_SKEW = 20
_LITTLE_TYPICAL_SKEW, _LITTLE_WORST_SKEW, _BOUNDED_LEEWAY = 0.22, 0.5, 1.6
_BETS = np.append(0.9, 2.0 ** -np.arange(1, 12))


class Skew(NamedTuple):
    """The skewness of the mean: to each side, here or on average nearby; and its usual size."""

    left: Floats
    right: Floats
    typical: Floats
    near: Flags  # over (n, n): which checkpoints tell of each
    decades: Floats  # spanned by those


class Interval(NamedTuple):
    low: Floats
    high: Floats
    is_worst_case: Flags  # the sample's spread is no guide, so an end is the one that holds for any law


def nearby_skew(sample: Moments, n: Floats) -> Skew:
    skewness, decades = sample.skewness_of_mean, np.log10(n)
    known, skew = ~np.isnan(skewness), np.nan_to_num(skewness)
    sides = np.maximum([-skew, skew], 0)
    apart = decades[:, None] - decades
    near = np.abs(apart) < NEARBY_DECADES
    usual = (sides @ near) / np.maximum(known.astype(float) @ near, 1)
    left, right = np.maximum(usual, sides)
    return Skew(left, right, usual.sum(axis=0), near, np.ptp(apart * near, axis=0))


def _share_of_limit(sample: Moments, skew: Skew) -> Floats:
    return skew.typical / (_MOST_SKEW + np.maximum(sample.size, 1) ** -0.5)


def is_trusted(sample: Moments, skew: Skew) -> Flags:
    """Say where an interval is shown."""
    return (_share_of_limit(sample, skew) < 1) & (sample.size >= FEWEST_REPLICATES) & (sample.squares > 0)


def why_untrusted(sample: Moments, trusted: Flags) -> np.ndarray:
    return np.select(
        [trusted | (sample.size == 0), sample.size < FEWEST_REPLICATES, sample.squares == 0],
        ["", "too few replicates for an interval", "no interval: every replicate is the same"],
        TOO_SKEWED,
    )


def has_little_skew(sample: Moments, skew: Skew, most: Floats) -> Flags:
    """Say where the sample's own spread is a fair guide. A bound that cuts the tail allows more skew."""
    room = np.where(skew.left > skew.right, sample.mean, most - sample.mean)
    leeway = np.where(room < sample.sd * np.sqrt(sample.size), _BOUNDED_LEEWAY, 1)
    sizes = np.abs(np.nan_to_num(sample.skewness_of_mean))
    worst = np.stack([sizes[..., near].max(axis=-1) for near in skew.near], axis=-1)
    little = (skew.typical < leeway * _LITTLE_TYPICAL_SKEW) & (worst < leeway * _LITTLE_WORST_SKEW)
    return little & (sample.size >= _REPLICATES_TO_JUDGE_SKEW) & (sample.squares > 0)


def student(size: Floats, risk: float) -> Floats:
    """Return the standard errors that Student's interval reaches to each side."""
    sizes, which = np.unique(size, return_inverse=True)
    return -special.stdtrit(np.maximum(sizes - 1, 1), risk / 2)[which]


def interval(sample: Moments, skew: Skew, most: Floats, risk: float, blind: Flags | bool = False) -> Interval:
    """Return Student's interval for a law on [0, most], lengthened for skew as far as `worst_case_interval`.

    Each side gains the Cornish–Fisher term, and an allowance for the tail that the sample has not reached.
    Where the sample is known to be `blind` to rare runs, only the worst-case interval is left.
    """
    size, t = np.maximum(sample.size, 1), student(sample.size, risk)
    sides = np.array([skew.left, skew.right])
    doubt = np.maximum((sides + _HIDDEN_SKEW / size) / _UNBOUNDED_SKEW, _share_of_limit(sample, skew))
    slack = np.where(is_trusted(sample, skew) & (doubt < 1) & np.logical_not(blind), 1 - doubt, np.nan)
    unseen = np.interp(skew.decades, [0, 2.5], [_UNSEEN_TAIL_ALONE, _UNSEEN_TAIL]) * (t * doubt) ** 2 / slack
    below, above = sample.error * (t + sides * (2 * t**2 + 1) / 6 + unseen)
    low, high = worst_case_interval(sample, most, risk)
    return Interval(
        np.fmax(sample.mean - below, low), np.fmin(sample.mean + above, high), np.isnan(slack[0] + slack[1])
    )


def _lowest_mean(mean: Floats, variance: Floats, evidence: Floats) -> Floats:
    """Return the least true mean m of a non-negative variable that the sample does not refute.

    With x = value/m − 1, the product of 1 + bet·x has mean 1. Its logarithm is at least Σ(bet·x − ψ·x²),
    where ψ = −log(1 − bet) − bet. Equating that to `evidence` a replicate gives a quadratic in mean/m − 1.
    """
    lowest = np.zeros_like(mean)
    with np.errstate(divide="ignore", invalid="ignore"):
        spread = variance / mean**2
        for bet in _BETS:
            psi = -np.log1p(-bet) - bet
            a, b, c = psi * (1 + spread), bet - 2 * psi * spread, psi * spread + evidence
            w = np.where(b > 0, 2 * c / (b + np.sqrt(b**2 - 4 * a * c)), np.nan)
            lowest = np.fmax(lowest, mean / (1 + w))
    return np.where(np.isnan(mean), np.nan, lowest)


def worst_case_interval(sample: Moments, most: Floats, risk: float) -> tuple[Floats, Floats]:
    """Return an interval that holds for every law on [0, most], however skewed. It is wide."""
    size = np.maximum(sample.size, 1)
    variance, evidence = sample.squares / size, np.log(2 * len(_BETS) / risk) / size
    low, room = _lowest_mean(np.array([sample.mean, most - sample.mean]), variance, evidence)
    return low, most - room
