"""The stay laws that are lists of departures: the lattice's, which is exact, and the staged walk's."""

import math

import numpy as np
from scipy import fft

from pipeline.exact.arguments import Counts
from pipeline.exact.boundaries.departures import Departures
from pipeline.exact.boundaries.lattice import lattice_departures
from pipeline.exact.boundaries.staged_walk import staged_departures
from pipeline.exact.fourier_series import BATCH, DAMPING, Complexes, exponents
from pipeline.exact.powers import one_minus_exp, read_point, write_one_minus_powers, write_point
from pipeline.exact.stay_law import StayLaw
from pipeline.kernels.jit import kernel
from pipeline.policies.step_function import StepFunction
from pipeline.priors.base import Floats, Prior
from pipeline.stays.nodes import TOTALS

# Below this |sT|, three terms give 1 − exp(−sT) to 1e-7, and above this real part it is 1.
_SHORT, _LONG = 1e-2, 40.0
# Departures are smoothed by a normal law, whose deviation is this share of their stage, and binned again.
_DEVIATION, _BINS_A_STAGE = 0.4, 6
_OFFSETS = 0.8 * np.arange(-3, 4)[:, None, None]
_WEIGHTS = np.exp(-(_OFFSETS**2) / 2) / np.exp(-(_OFFSETS**2) / 2).sum()
# A smaller amount has too few digits for a mean time.
_LEAST_AMOUNT = 1e-290


class TooRoughError(Exception):
    """The staged walk cannot follow a boundary in some seconds."""


class LatticeLaw(StayLaw):
    """The law up to a short horizon. Every frequency is summed, so that no stay is too nearly periodic."""

    def __init__(self, prior: Prior, needed: StepFunction, poor_up_to: float | None, horizon: int) -> None:
        self.departures = lattice_departures(prior, needed, horizon, poor_up_to)
        self._staying = np.cumsum(self.departures.amounts[:0:-1], axis=0)[::-1].T

    def transforms(self, bands: Counts, indices: Counts) -> Complexes:
        return np.array([self._on_the_circle(band)[:, indices % (2 * band)] for band in bands])

    def _on_the_circle(self, band: int) -> Complexes:
        staying = self._staying[:, :band]
        return fft.fft(staying * np.exp(-DAMPING / band * np.arange(staying.shape[1])), 2 * band)

    def ringing(self, bands: Counts) -> Floats:
        return np.full((len(TOTALS), len(bands)), math.pi)


class StagedLaw(StayLaw):
    """The law up to any horizon. Less `growth` is more exact.

    The walk puts what leaves in a stage at a few mean times. Those would show as steps that the true law does
    not have, so they are smoothed out. A stage's departures stay together where they are truly sharp: at one
    end of the stage, or far above those of the next stage or the last.
    """

    def __init__(
        self, prior: Prior, needed: StepFunction, poor_up_to: float | None, horizon: float, growth: float
    ) -> None:
        found = staged_departures(prior, needed, poor_up_to, horizon, growth)
        if found is None:
            raise TooRoughError
        self._by_group, ends = found
        self.by_stage = _merged(self._by_group, ends)
        self._bins = np.unique(np.exp(np.arange(0, math.log(2 * horizon), growth / _BINS_A_STAGE)).round())
        pulls, amounts = (column[:-1] for column in self.by_stage)
        starts = np.append(0, ends)[:-1, None]
        room = np.minimum(pulls - starts - 1, ends[:, None] - pulls).clip(0)
        deviations = _DEVIATION * np.minimum(8 * room, ends[:, None] - starts)
        padded = np.pad(amounts, [(1, 1), (0, 0)])
        evenness = (4 * np.minimum(padded[:-2], padded[2:]) / amounts.clip(1e-300)).clip(max=1)
        stages = _bin_of(self._by_group.pulls, ends)
        self._deviations, evenness = (
            np.take_along_axis(np.pad(column, [(0, 1), (0, 0)]), stages, 0)
            for column in (deviations, evenness)
        )
        self.departures = self._smoothed(evenness * self._deviations)

    def blurred(self) -> Departures:
        """Return the departures smoothed further, even the isolated ones, to show what hangs on that."""
        return self._smoothed(1.5 * self._deviations)

    def _smoothed(self, deviations: Floats) -> Departures:
        pulls = (self._by_group.pulls + deviations * _OFFSETS).clip(1)
        amounts = self._by_group.amounts * _WEIGHTS
        return _merged(
            Departures(pulls.reshape(-1, len(TOTALS)), amounts.reshape(-1, len(TOTALS))), self._bins
        )

    def transforms(self, bands: Counts, indices: Counts) -> Complexes:
        sums = np.empty((len(bands), len(TOTALS), len(indices)), complex)
        _sum_departures(self.departures, bands, indices, sums)
        return sums / one_minus_exp(exponents(bands, indices))[:, None]


def _bin_of(pulls: Floats, ends: Floats) -> Counts:
    return ends.searchsorted(pulls * (1 - 1e-14))  # a mean can round past its stage's end


def _merged(departures: Departures, ends: Floats) -> Departures:
    """Return a row for each span of pulls up to these ends, at its mean time, and one at infinity."""
    rows = len(ends) + 1
    merged = Departures(
        np.tile(np.append(ends, math.inf)[:, None], len(TOTALS)), np.empty((rows, len(TOTALS)))
    )
    for total in TOTALS:
        pulls, amounts = departures.pulls[:, total], departures.amounts[:, total]
        row = _bin_of(pulls, ends)
        amount = merged.amounts[:, total] = np.bincount(row, amounts, rows)
        spent = np.bincount(row, amounts * np.where(np.isfinite(pulls), pulls, 0), rows)
        np.divide(spent[:-1], amount[:-1], out=merged.pulls[:-1, total], where=amount[:-1] > _LEAST_AMOUNT)
    return merged


@kernel
def _sum_departures(law: Departures, bands: Counts, indices: Counts, sums: Complexes) -> None:
    """Fill in Σ amount·(1 − z^pulls), shaped (band, total, point)."""
    term, batch = np.empty((2, BATCH)), np.empty((2, BATCH))
    for place, band in enumerate(bands):
        for first in range(0, len(indices), BATCH):
            short = _SHORT / (DAMPING + math.pi * indices[first + BATCH - 1])
            for total in range(sums.shape[1]):
                lasting = mean = square = cube = 0.0
                batch[:] = 0.0
                for row in range(len(law.pulls)):
                    share, amount = law.pulls[row, total] / band, law.amounts[row, total]
                    if share * DAMPING > _LONG:
                        lasting += amount
                    elif share < short:
                        mean += amount * share
                        square, cube = square + amount * share**2, cube + amount * share**3
                    elif amount > 0:
                        write_one_minus_powers(term, share, indices[first])
                        for j in range(BATCH):
                            write_point(batch, j, read_point(batch, j) + amount * read_point(term, j))
                for j in range(BATCH):
                    s = complex(DAMPING, math.pi * indices[first + j])
                    brief = s * (mean - s * (square / 2 - s * cube / 6))
                    sums[place, total, first + j] = lasting + brief + read_point(batch, j)
