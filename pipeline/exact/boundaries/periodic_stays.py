"""The ripples that long stays of nearly one length leave in the totals, which a coarse method would miss.

They come from the poles of the generating functions where E[exp(−sT)] = 1, near multiples of s = 2πi/T.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.exact.arguments import Counts
from pipeline.exact.boundaries.departure_laws import StagedLaw
from pipeline.exact.boundaries.departures import Departures
from pipeline.exact.fourier_series import BATCH, bands_of
from pipeline.exact.renewal import Renewal
from pipeline.exact.totals import Mask
from pipeline.priors.base import Floats
from pipeline.stays.nodes import ARMS, TOTALS

_NEWTON_STEPS, _SETTLED = 12, 1e-4
_HARMONICS = np.arange(1, 9)
# A ripple that falls faster than this in each period is gone before a method could miss it.
_FASTEST_DECAY = 1.0
# A stay of so many periods only breaks the rhythm.
_BREAKING = 16
# The share of a total from which a series must reach its ripple.
_VISIBLE = 6e-5
# A longer series would show a stay's mean time as a sharp step in the count of arms, whatever its spread.
MOST_TERMS = np.array([4 * BATCH if total == ARMS else 64 * BATCH for total in TOTALS])


class Ripple(NamedTuple):
    frequency: float  # radians a pull
    decay: float  # a pull
    period: float  # the length of the stay that causes it
    heights: Floats  # by total
    rates: Floats  # what a pull adds to each total, on average

    def is_reached(self, bands: Counts) -> Mask:
        """Return whether each total's series can hold it, shaped (total, band)."""
        return self.frequency * bands * (4 / math.pi) <= MOST_TERMS[:, None]

    def after(self, pulls: NDArray[np.number]) -> Floats:
        """Return the heights, shaped (total, n), so many pulls after the ripple began."""
        return np.outer(self.heights, np.exp(-self.decay * pulls.clip(0)))


def ripples_of(law: Departures) -> list[Ripple]:
    """Return the ripples of the stays that hold the median pull, up to each of a range of horizons."""
    pulls, amounts = (column[:-1] for column in law)
    spent = np.cumsum((pulls * amounts)[:, ARMS])
    if not spent.any():
        return []
    by_horizon = spent[(pulls[:, ARMS].searchsorted(4.0 ** np.arange(1, 28)) - 1).clip(0)]
    found = {}
    for period in pulls[np.unique(spent.searchsorted(by_horizon[by_horizon > 0] / 2)), ARMS]:
        short = slice(pulls[:, ARMS].searchsorted(_BREAKING * period))
        for ripple in _ripples_near(period, pulls[short], amounts[short]):
            found[round(math.log(ripple.frequency), 3)] = ripple
    return list(found.values())


def _ripples_near(period: float, pulls: Floats, amounts: Floats) -> list[Ripple]:
    stays, chances = pulls[:, ARMS], amounts[:, ARMS]
    mean, ripples = stays @ chances, []
    harmonics = 2 * math.pi * _HARMONICS[period >= 2 * _HARMONICS] / period
    out_of_step = 1 - np.cos(np.outer(harmonics, stays)) @ chances
    for start in harmonics[out_of_step < -math.expm1(-_FASTEST_DECAY) * chances[stays > period / 2].sum()]:
        s = 1j * start
        for _ in range(_NEWTON_STEPS):
            turned = chances * np.exp(-s * stays)
            slope = turned @ stays
            s -= (step := (1 - turned.sum()) / slope)
            if not (abs(s.real) * period < _FASTEST_DECAY and s.imag * period > 1):
                break
            if abs(step) * period < _SETTLED:
                residues = (amounts * (1 - np.exp(-s * pulls))).sum(axis=0) / (s**2 * slope)
                rates = (amounts * pulls).sum(axis=0) / mean
                residues[ARMS], rates[ARMS] = 1 / (s * slope), 1 / mean
                ripples.append(Ripple(s.imag, max(-s.real, 0.0), period, 2 * np.abs(residues), rates))
                break
    return ripples


class RipplingRenewal(Renewal):
    """Its series reach every visible ripple that `MOST_TERMS` allows. Finer ones are counted as error."""

    def __init__(self, laws: Sequence[StagedLaw], arms: Sequence[int]) -> None:
        super().__init__(laws, arms)
        # Each ripple, with about the first and the last pull of its epoch.
        self._ripples: list[tuple[Ripple, float, float]] = []
        for epoch, law in enumerate(laws):
            for ripple in ripples_of(law.by_stage):
                start, unbroken = 0.0, 1.0
                for earlier, count in zip(laws[:epoch], arms, strict=False):
                    mean, chance = _short_stays(earlier.by_stage, ripple.period)
                    start, unbroken = start + count * mean, unbroken * chance**count
                end = start + arms[epoch] / ripple.rates[ARMS] if epoch < len(arms) else math.inf
                self._ripples.append((ripple._replace(heights=unbroken * ripple.heights), start, end))

    def ringing(self, bands: Counts) -> Floats:
        frequencies, n = np.zeros((len(TOTALS), len(bands))), bands / 2
        for ripple, start, end in self._ripples:
            is_visible = ripple.after(n - start) > _VISIBLE * np.outer(ripple.rates, n)
            is_visible &= (start < 2 * bands) & (n < 2 * end) & ripple.is_reached(bands)
            frequencies = np.maximum(frequencies, ripple.frequency * is_visible)
        return frequencies

    def missed(self, n: Counts) -> Floats:
        """Return the heights of the ripples that no series reaches, shaped (total, n)."""
        heights = np.zeros((len(TOTALS), len(n)))
        for ripple, start, end in self._ripples:
            is_missed = (start < 1.1 * n) & (n < 1.1 * end) & ~ripple.is_reached(bands_of(n))
            heights += is_missed * ripple.after(n - start)
        return heights


def _short_stays(law: Departures, period: float) -> tuple[float, float]:
    """Return the mean that the stays which keep a rhythm of this period add, and their chance."""
    is_short = law.pulls[:, ARMS] < _BREAKING * period
    chances = law.amounts[:, ARMS]
    return float(chances[is_short] @ law.pulls[is_short, ARMS]), max(1 - chances[~is_short].sum(), 0.0)
