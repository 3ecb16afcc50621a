"""The stay laws that are lists of departures: the lattice's, which is exact, and the staged walk's."""

import math

import numpy as np
from scipy import fft

from pipeline.exact.arguments import Counts
from pipeline.exact.boundaries.departures import Departures
from pipeline.exact.boundaries.lattice import lattice_departures
from pipeline.exact.boundaries.staged_walk import staged_departures
from pipeline.exact.fourier_series import BATCH, DAMPING, Complexes, exponents
from pipeline.exact.powers import one_minus_exp, one_minus_exp_in_kernels
from pipeline.exact.stay_law import StayLaw
from pipeline.kernels.jit import kernel
from pipeline.policies.step_function import StepFunction
from pipeline.priors.base import Floats, Prior
from pipeline.stays.nodes import TOTALS

# Below this |sT|, two terms give 1 − exp(−sT) to 1e-7, and above this real part it is 1.
_SHORT, _LONG = 1e-3, 40.0
# The midpoints of equal parts of the span from −1 to 1.
_PARTS = np.linspace(-1, 1, 17)[1::2, None]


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
    """The law up to any horizon. What leaves in a stage does so at its mean time."""

    def __init__(
        self, prior: Prior, needed: StepFunction, poor_up_to: float | None, horizon: float, growth: float
    ) -> None:
        found = staged_departures(prior, needed, poor_up_to, horizon, growth)
        if found is None:
            raise TooRoughError
        by_group, ends = found
        self._edges = np.concatenate([[0.0], ends, [math.inf]])
        self.departures = self._by_stage(by_group)

    def _by_stage(self, found: Departures) -> Departures:
        """Return one row for each stage, and one for the arms that pass them all."""
        count = len(self._edges) - 1
        merged = Departures(np.tile(self._edges[1:, None], len(TOTALS)), np.empty((count, len(TOTALS))))
        for total in TOTALS:
            pulls, amounts = found.pulls[:, total], found.amounts[:, total]
            stage = self._edges[1:].searchsorted(pulls * (1 - 1e-14))
            amount = merged.amounts[:, total] = np.bincount(stage, amounts, count)
            spent = np.bincount(stage, amounts * np.where(stage < count - 1, pulls, 0), count)
            np.divide(spent[:-1], amount[:-1], out=merged.pulls[:-1, total], where=amount[:-1] > 0)
        return merged

    def spread_out(self, factor: float) -> Departures:
        """Return the departures, each spread evenly over `factor` times as much as its stage allows."""
        pulls, amounts = (column[:-1] for column in self.departures)
        room = np.minimum(pulls - self._edges[:-2, None] - 1, self._edges[1:-1, None] - pulls).clip(0)
        pulls = (pulls[:, None] + factor * room[:, None] * _PARTS).clip(1).reshape(-1, len(TOTALS))
        pulls = np.vstack([pulls, self.departures.pulls[-1]])
        amounts = np.vstack(
            [np.repeat(amounts / len(_PARTS), len(_PARTS), axis=0), self.departures.amounts[-1]]
        )
        order = np.argsort(pulls, axis=0, kind="stable")
        return Departures(np.take_along_axis(pulls, order, 0), np.take_along_axis(amounts, order, 0))

    def transforms(self, bands: Counts, indices: Counts) -> Complexes:
        """Return Σ amount·(1 − z^pulls)/(1 − z). Each batch of points is evenly spaced."""
        s = exponents(bands, indices)
        batches = s.reshape(-1, BATCH)
        real, imaginary = np.zeros((2, len(TOTALS), *batches.shape))
        gaps = (batches[:, 1] - batches[:, 0]).imag.copy()
        _add_departures(self.departures, batches[:, 0].copy(), gaps, real, imaginary)
        return ((real + 1j * imaginary).reshape(-1, *s.shape) / one_minus_exp(s)).swapaxes(0, 1)


@kernel
def _add_departures(
    law: Departures, firsts: Complexes, gaps: Floats, real: Floats, imaginary: Floats
) -> None:
    for batch in range(len(firsts)):
        first, gap = firsts[batch], gaps[batch]
        short = _SHORT / (abs(first) + BATCH * gap)
        for total in range(len(real)):
            lasting = mean = square = 0.0
            for row in range(len(law.pulls)):
                pulls, amount = law.pulls[row, total], law.amounts[row, total]
                if pulls * first.real > _LONG:
                    lasting += amount
                elif pulls < short:
                    mean, square = mean + amount * pulls, square + amount * pulls**2
                elif amount > 0:
                    term = one_minus_exp_in_kernels(first * pulls)
                    turn = one_minus_exp_in_kernels(1j * gap * pulls)
                    term, rotation, turn = amount * term, 1 - turn, amount * turn
                    for point in range(BATCH):
                        real[total, batch, point] += term.real
                        imaginary[total, batch, point] += term.imag
                        term = term * rotation + turn
            for point in range(BATCH):
                s = first + 1j * gap * point
                term = lasting + s * (mean - s * square / 2)
                real[total, batch, point] += term.real
                imaginary[total, batch, point] += term.imag
