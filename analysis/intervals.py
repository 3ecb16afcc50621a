"""Intervals for a mean of replicates that can be very skewed, and the rule for when to withhold them.

Regret often has rare huge values. A sample that missed them looks mild, and its interval is then too short. But
the same rare stays show at the neighbouring checkpoints, where other replicates meet them. So the skew of a
checkpoint is judged from all the checkpoints within a few decades of it. Arrays end with the checkpoints' axis.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from analysis.replicates import Flags, Moments
from pipeline.priors.base import Floats

FEWEST_REPLICATES = 20
NEARBY_DECADES = 3.01
# Limits on the skewness of the mean: on average nearby, and at the worst checkpoint nearby.
MOST_TYPICAL_SKEW = 0.25
MOST_SKEW = 0.5
_BETS = np.append(0.9, 2.0 ** -np.arange(1, 12))


class Skew(NamedTuple):
    """The skewness of the mean over the nearby checkpoints: its typical size, and its extremes either way."""

    typical: Floats
    least: Floats
    most: Floats


def nearby_skew(sample: Moments, n: Floats) -> Skew:
    lopsidedness = sample.lopsidedness
    known, skew = ~np.isnan(lopsidedness), np.nan_to_num(lopsidedness)
    typical, least, most = np.zeros((3, *skew.shape))
    decades = np.log10(n)
    for j, here in enumerate(decades):
        near = slice(*np.searchsorted(decades, [here - NEARBY_DECADES, here + NEARBY_DECADES]))
        typical[..., j] = np.abs(skew[..., near]).sum(-1) / np.maximum(known[..., near].sum(-1), 1)
        least[..., j] = skew[..., near].min(-1, initial=0)
        most[..., j] = skew[..., near].max(-1, initial=0)
    return Skew(typical, least, most)


def is_trusted(sample: Moments, skew: Skew) -> Flags:
    mild = (skew.typical < MOST_TYPICAL_SKEW) & (np.maximum(skew.most, -skew.least) < MOST_SKEW)
    return mild & (sample.size >= FEWEST_REPLICATES) & (sample.squares > 0)


def why_untrusted(sample: Moments, trusted: Flags) -> np.ndarray:
    return np.select(
        [trusted | (sample.size == 0), sample.size < FEWEST_REPLICATES, sample.squares == 0],
        ["", "too few replicates for an interval", "no interval: every replicate is the same"],
        "too skewed for an interval",
    )


def skewed_interval(sample: Moments, skew: Skew, risk: float) -> tuple[Floats, Floats]:
    """Return Student's interval, each side lengthened by the Cornish–Fisher term of the worst skew nearby."""
    t = -special.stdtrit(np.maximum(sample.size - 1, 1), risk / 2)
    error = sample.sd / np.sqrt(np.maximum(sample.size, 1))
    stretch = (2 * t**2 + 1) / 6
    return sample.mean - error * (t - stretch * skew.least), sample.mean + error * (t + stretch * skew.most)


def _lowest_mean(mean: Floats, variance: Floats, evidence: Floats) -> Floats:
    """Return the least true mean m of a non-negative variable that the sample does not refute.

    With x = value/m − 1, the product of 1 + bet·x has mean 1. Its logarithm is at least Σ(bet·x − ψ·x²), where
    ψ = −log(1 − bet) − bet. Setting that to `evidence` per replicate gives a quadratic in w = mean/m − 1.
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
