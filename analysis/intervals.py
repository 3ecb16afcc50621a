"""Intervals for a mean of replicates that can be very skewed, and the rule for when to withhold them.

Regret often has rare huge values. A sample that missed them looks mild, and its interval is then too short.
But the same rare stays show at the neighbouring checkpoints, where other replicates meet them. So the skew at
a checkpoint is judged from all those within a few decades of it. Arrays end with the checkpoints' axis.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from analysis.replicates import Flags, Moments
from pipeline.priors.base import Floats

FEWEST_REPLICATES = 20
NEARBY_DECADES = 3.01
# Limits on the skewness of the mean: on average nearby, and at the worst checkpoint nearby.
MOST_TYPICAL_SKEW = 0.22
MOST_SKEW = 0.5
_BOUNDED_LEEWAY = 1.6
# Standard errors for each unit of squared skewness. They are fitted to the tails of failure-run policies. A
# checkpoint with no neighbours needs more, as its own skew is lowest just when it has missed the most.
_UNSEEN_TAIL, _UNSEEN_TAIL_ALONE = 80, 400
_BETS = np.append(0.9, 2.0 ** -np.arange(1, 12))


class Skew(NamedTuple):
    """The skewness of the mean: to each side, here or on average nearby; and its usual and worst size."""

    left: Floats
    right: Floats
    typical: Floats
    worst: Floats
    decades: Floats  # spanned by the checkpoints that tell of it


def nearby_skew(sample: Moments, n: Floats) -> Skew:
    lopsidedness = sample.lopsidedness
    known, skew = ~np.isnan(lopsidedness), np.nan_to_num(lopsidedness)
    sides = np.maximum([-skew, skew], 0)
    usual, worst = np.zeros_like(sides), np.zeros_like(skew)
    decades, spanned = np.log10(n), np.zeros(len(n))
    for j, here in enumerate(decades):
        near = slice(*np.searchsorted(decades, [here - NEARBY_DECADES, here + NEARBY_DECADES]))
        usual[..., j] = sides[..., near].sum(axis=-1) / np.maximum(known[..., near].sum(axis=-1), 1)
        worst[..., j] = sides[..., near].max(axis=(0, -1))
        spanned[j] = np.ptp(decades[near])
    left, right = np.maximum(usual, sides)
    return Skew(left, right, usual.sum(axis=0), worst, spanned)


def is_trusted(sample: Moments, skew: Skew, most: Floats) -> Flags:
    """Say where `skewed_interval` holds. More skew is allowed if a bound leaves no room for a longer tail."""
    room = np.where(skew.left > skew.right, sample.mean, most - sample.mean)
    leeway = np.where(room < sample.sd * np.sqrt(sample.size), _BOUNDED_LEEWAY, 1)
    mild = (skew.typical < leeway * MOST_TYPICAL_SKEW) & (skew.worst < leeway * MOST_SKEW)
    return mild & (sample.size >= FEWEST_REPLICATES) & (sample.squares > 0)


def why_untrusted(sample: Moments, trusted: Flags) -> np.ndarray:
    return np.select(
        [trusted | (sample.size == 0), sample.size < FEWEST_REPLICATES, sample.squares == 0],
        ["", "too few replicates for an interval", "no interval: every replicate is the same"],
        "too skewed for an interval",
    )


def skewed_interval(sample: Moments, skew: Skew, most: Floats, risk: float) -> tuple[Floats, Floats]:
    """Return Student's interval for a law on [0, most], lengthened on its skewed side.

    That side gains the Cornish–Fisher term, and an allowance for the tail that the sample has not reached.
    The allowance grows with the skew, up to the effect of one more replicate at the very bound.
    """
    size = np.maximum(sample.size, 1)
    t, error = -special.stdtrit(np.maximum(size - 1, 1), risk / 2), sample.sd / np.sqrt(size)
    tail = np.interp(skew.decades, [0, 2.5], [_UNSEEN_TAIL_ALONE, _UNSEEN_TAIL])

    def reach(side: Floats, room: Floats) -> Floats:
        unseen = np.minimum(tail * side**2 * error, room / size)
        return error * (t + side * (2 * t**2 + 1) / 6) + unseen

    return sample.mean - reach(skew.left, sample.mean), sample.mean + reach(skew.right, most - sample.mean)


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


def sure_interval(sample: Moments, most: Floats, risk: float) -> tuple[Floats, Floats]:
    """Return an interval that holds for every law on [0, most], however skewed. It is wide."""
    size = np.maximum(sample.size, 1)
    variance, evidence = sample.squares / size, np.log(2 * len(_BETS) / risk) / size
    return _lowest_mean(sample.mean, variance, evidence), most - _lowest_mean(
        most - sample.mean, variance, evidence
    )
