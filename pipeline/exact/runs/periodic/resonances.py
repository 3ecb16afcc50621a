"""The frequencies at which the totals of a stationary policy oscillate, and for how long.

An arm with no success is left after exactly N pulls. When such arms are common, the totals oscillate, until
an arm with a success breaks the pattern. The series for a band must reach the frequency of that oscillation.
"""

import math

import numpy as np
from numpy.polynomial import Chebyshev
from scipy import fft

from pipeline.exact.inversion import ERROR_FACTOR, TOLERANCE
from pipeline.policies.run_lengths import RunLengths
from pipeline.priors.base import Floats
from pipeline.stays.nodes import ARMS, Nodes

_VISIBLE = TOLERANCE / ERROR_FACTOR
_QUIET = np.zeros(3)
# Regret and poor pulls add up over pulls, so against their size they swing one power less than arms do.
_SMOOTHING = np.array([[2.0], [2.0], [1.0]])
_RIPPLES = np.arange(2, 6)


def if_visible(frequency: Floats | float, swing: Floats, periods: Floats) -> Floats:
    """Return for each total the frequencies that show, or 0, if arms swing so much after so many periods."""
    return np.where(swing / periods**_SMOOTHING > _VISIBLE, frequency, 0)


def _log_no_success(nodes: Nodes, runs: Floats) -> Floats:
    """Return about log E[vᴺ] at rising runs, from one polynomial: a kink would show as a resonance."""

    def log_hazard(log_runs: Floats) -> Floats:
        logs = np.log(nodes.amounts[:, ARMS]) - np.outer(np.exp(log_runs), np.minimum(nodes.rate, 700))
        largest = logs.max(axis=1)
        return np.log(np.maximum(-largest - np.log(np.exp(logs - largest[:, None]).sum(axis=1)), 1e-12))

    span = (math.log(runs[0]), math.log(runs[-1] + 1))
    return -np.exp(Chebyshev.interpolate(log_hazard, 24, span)(np.log(runs)))


class Resonances:
    """The frequencies at which E[(vz)ᴺ] is real and positive, so that stay after stay comes in step."""

    def __init__(self, nodes: Nodes, law: RunLengths) -> None:
        self.frequency, self.peak, self.mean_run = np.empty(0), np.empty(0), 1.0
        if law.first == 1 and np.all(np.diff(law.pmf) <= 0):  # a falling law has none
            return
        runs = np.arange(law.first, law.last + 1.0)
        weights = law.pmf * np.exp(_log_no_success(nodes, runs))
        if weights.sum() < _VISIBLE:
            return
        self.mean_run = np.average(runs, weights=weights)
        length = 2 ** (law.last.bit_length() + 3)
        spectrum, step = fft.rfft(np.append(np.zeros(law.first), weights), length), 2 * math.pi / length
        crossed = spectrum.imag[1:-1] * spectrum.imag[2:] <= 0
        at = 2 + np.flatnonzero(crossed & (spectrum.real[2:] > _VISIBLE))
        # The true peak can lie between two frequencies of the grid.
        missed = np.sum(weights * (step * (runs - self.mean_run)) ** 2) / 2
        self.frequency, self.peak = at * step, np.minimum(np.abs(spectrum[at]) + missed, weights.sum())

    def ringing(self, band: int) -> Floats:
        if not len(self.frequency):
            return _QUIET
        swing = self.peak ** max(band / 4 / self.mean_run, 1)
        return if_visible(self.frequency, swing, np.maximum(self.frequency * band / 8, 1)).max(axis=1)


def ripples(nodes: Nodes, law: RunLengths, band: int) -> Floats:
    """Return π for each total on which the lattice shows.

    A stay's law has kinks at N, 2N, 3N, …. Summed over a smooth law of N, those at jN leave a ripple of
    period j, which is about P(N = n/j)·E[θ^(j−1) vⁿ] high.
    """
    if band > 2 * _RIPPLES[-1] * law.last:
        return _QUIET
    unbroken = nodes.amounts[:, ARMS] * np.exp(-band / 2 * nodes.rate)
    swing = 0.0
    for j in _RIPPLES:
        chances = law.pmf[max(band // (2 * j) - law.first, 0) : max(band // j + 1 - law.first, 0)]
        swing += chances.max(initial=0) * np.sum(unbroken * nodes.theta ** (j - 1)) / 4
    return np.where(swing / np.array([band / 8, band / 8, 1]) > _VISIBLE, math.pi, 0)
