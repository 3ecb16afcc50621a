"""The generating functions of each failure-run policy, and where they ring.

An arm with no success is left after exactly N pulls. When such arms are common, the stays are nearly periodic,
and the totals oscillate until an arm with a success breaks the rhythm.
"""

import math

import numpy as np
from scipy import fft

from pipeline.exact.arguments import Counts
from pipeline.exact.cost import most_growing_arms
from pipeline.exact.inversion import AGREEMENT, Transform, bands_of
from pipeline.exact.kernels import Complexes, growing_transform, stationary_transform
from pipeline.exact.nodes import ALL, Nodes, Spread, nodes_for
from pipeline.exact.run_rules import longest_run, run_rules
from pipeline.policies.base import Policy
from pipeline.policies.failure_runs import RunLengths, StationaryRun
from pipeline.priors.base import Floats, Prior

# Regret and poor pulls are sums over pulls, so they oscillate less than the count of arms, by one more power.
_SMOOTHING = np.array([2.0, 2.0, 1.0])
_QUIET = np.zeros(3)


def transform_for(prior: Prior, policy: Policy, poor_up_to: float | None, horizon: int) -> Transform:
    if not isinstance(policy, StationaryRun):
        return _Growing(prior, poor_up_to)
    law = policy.run_lengths(prior)
    nodes = nodes_for(prior, Spread(law.first, longest_run(law), law.tail_shape), poor_up_to)
    return (_Fixed if len(law.pmf) == 1 else _Stationary)(nodes, law, 2 * int(bands_of(np.int64(horizon))))


def _log_no_success(nodes: Nodes, runs: Floats) -> Floats:
    """Return log E[vᴺ] at rising runs, or a little more: it is convex, and this interpolates it."""
    grid = np.geomspace(runs[0], runs[-1] + 1, 48)
    chance = np.einsum("gn,n->g", np.exp(-np.outer(grid, nodes.rate)), nodes.amounts[:, ALL])
    return np.interp(runs, grid, np.log(np.clip(chance, 1e-300, 1)))


class _Stationary:
    def __init__(self, nodes: Nodes, law: RunLengths, reach: int) -> None:
        self.nodes, self.law, self.rules = nodes, law, run_rules(law, reach)
        self.resonances: tuple[Floats, Floats] | None = None

    def values(self, band: int, damping: float, frequencies: Floats) -> Complexes:
        return stationary_transform(self.nodes, self.rules, damping, frequencies)

    def known_part(self, band: int, n: Counts) -> Floats | float:
        return 0.0

    def terms_per_point(self, band: int) -> float:
        return (len(self.nodes.rate) + 40) * min(len(self.law.pmf), band)

    def ringing(self, band: int) -> Floats:
        if self.resonances is None:
            self.resonances = self._find_resonances()
        frequency, decay = self.resonances
        if not len(frequency):
            return _QUIET
        size = np.exp(-decay * band / 4) / (frequency * band / 8) ** _SMOOTHING[:, None]
        return np.where(size > AGREEMENT, frequency, 0).max(axis=1)

    def _find_resonances(self) -> tuple[Floats, Floats]:
        """Return the frequencies at which E[(vz)ᴺ] is real and positive, and how fast each dies per pull."""
        if np.all(np.diff(self.law.pmf) <= 0) and self.law.first == 1:
            return np.empty(0), np.empty(0)
        runs = np.arange(self.law.first, self.law.last + 1)
        table = np.append(np.zeros(self.law.first), self.law.pmf * np.exp(_log_no_success(self.nodes, runs)))
        mass, length = table.sum(), 2 ** (self.law.last.bit_length() + 3)
        if mass < 1e-3:
            return np.empty(0), np.empty(0)
        mean, spread = (np.sum(table[runs] * runs**power) / mass for power in (1.0, 2.0))
        spectrum = fft.rfft(table, length)
        at = 2 + np.flatnonzero((spectrum.imag[1:-1] * spectrum.imag[2:] <= 0) & (spectrum.real[2:] > 1e-3))
        step = 2 * math.pi / length
        # The true peak can lie between two frequencies of the grid.
        peak = np.minimum(np.abs(spectrum[at]) + step**2 * (spread - mean**2) / 2, min(mass, 1))
        return at * step, -np.log(peak) / mean


class _Fixed(_Stationary):
    """One run length k. The unbroken rhythm is taken out of the transform, and inverted in closed form.

    With p = E[vᵏ], the first m arms all fail with chance pᵐ. That makes steps in the count of arms, and kinks in
    the other totals, at every multiple of k.
    """

    def __init__(self, nodes: Nodes, law: RunLengths, reach: int) -> None:
        super().__init__(nodes, law, reach)
        self.k = law.first
        fails, hits = np.exp(-self.k * nodes.rate), -np.expm1(-self.k * nodes.rate)
        weight, broken = nodes.amounts[:, ALL], np.einsum("n,nt->t", hits, nodes.amounts)
        self.breaks = float(np.clip(broken[ALL], 1e-300, 1 - 1e-16))  # 1 − p
        self.log_p = math.log1p(-self.breaks)
        self.excess = (nodes.from_here[0] - broken / self.breaks)[:ALL, None]
        # What is left has kinks of size pᵐ·(kink + m·growth)/k in the count of arms.
        self.kink = self.k * np.sum(weight * nodes.theta * fails)
        self.growth = abs(self.kink - self.k * np.sum(weight * nodes.theta * fails**2) / (1 - self.breaks))

    def _has_rhythm(self, band: int) -> bool:
        return band / 4 / self.k * self.log_p > -25

    def values(self, band: int, damping: float, frequencies: Floats) -> Complexes:
        values = super().values(band, damping, frequencies)
        if self._has_rhythm(band):
            s = damping + 1j * frequencies
            one_pull, one_run = -np.expm1(-s), -np.expm1(-self.k * s)
            steps = 1 / (one_pull * (self.breaks + (1 - self.breaks) * one_run))
            values -= np.vstack([self.excess * steps * one_run / one_pull, steps])
        return values

    def known_part(self, band: int, n: Counts) -> Floats | float:
        if not self._has_rhythm(band):
            return 0.0
        periods, rest = np.divmod(n - 1, self.k)
        whole, unbroken = -np.expm1(periods * self.log_p) / self.breaks, np.exp(periods * self.log_p)
        return np.vstack([self.excess * (self.k * whole + (rest + 1) * unbroken), whole + unbroken])

    def ringing(self, band: int) -> Floats:
        if self.k == 1 or not self._has_rhythm(band):
            return _QUIET
        periods = max(band / 2 / self.k, 1)
        kinks = math.exp(periods * self.log_p / 2) * (self.kink + 2 * periods * self.growth) / 8
        size = kinks / min(periods, 1 / self.breaks) ** _SMOOTHING
        return np.where(size > AGREEMENT, 2 * math.pi / self.k, 0)


class _Growing:
    def __init__(self, prior: Prior, poor_up_to: float | None) -> None:
        self.prior = prior
        self.nodes = nodes_for(prior, Spread(1, most_growing_arms(prior)), poor_up_to)
        self.log_unbroken = np.cumsum(_log_no_success(self.nodes, np.arange(1.0, most_growing_arms(prior))))

    def values(self, band: int, damping: float, frequencies: Floats) -> Complexes:
        return growing_transform(self.nodes, damping, frequencies)

    def known_part(self, band: int, n: Counts) -> Floats | float:
        return 0.0

    def terms_per_point(self, band: int) -> float:
        return (len(self.nodes.rate) + 40) * most_growing_arms(self.prior, band)

    def ringing(self, band: int) -> Floats:
        arms = math.isqrt(band)
        if arms >= len(self.log_unbroken):
            return _QUIET
        size = math.exp(self.log_unbroken[arms - 1] / 2) / arms**_SMOOTHING
        return np.where(size > AGREEMENT, 2 * math.pi / arms, 0)
