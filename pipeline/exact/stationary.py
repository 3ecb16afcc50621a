"""The transforms of the policies that draw every N from one law."""

import math

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.batches import Complexes
from pipeline.exact.inversion import Transform, band_of
from pipeline.exact.nodes import ALL, Nodes, Spread, nodes_for
from pipeline.exact.rhythm import QUIET, Resonances, highest_visible, ripples
from pipeline.exact.run_rules import longest_run, run_rules
from pipeline.exact.stationary_kernel import stationary_transform
from pipeline.policies.failure_runs import RunLengths
from pipeline.priors.base import Floats, Prior

# Kinks are taken out where runs are too long for the whole circle, and while their sum stays of modest size.
_KINKED_RUN, _KINKED_PERIODS = 100, 4096


def stationary(prior: Prior, law: RunLengths, poor_up_to: float | None, horizon: int) -> Transform:
    nodes = nodes_for(prior, Spread(law.first, longest_run(law), law.tail_shape), poor_up_to)
    return (_OneRun if len(law.pmf) == 1 else _ManyRuns)(nodes, law, horizon)


class _Stationary(Transform):
    def __init__(self, nodes: Nodes, law: RunLengths, horizon: int) -> None:
        self.nodes, self.law, self.rules = nodes, law, run_rules(law, 2 * band_of(horizon))

    def values(self, band: int, damping: float, frequencies: Floats) -> Complexes:
        return stationary_transform(self.nodes, self.rules, damping, frequencies)

    def terms_per_point(self, band: int) -> float:
        return (len(self.nodes.rate) + 40) * min(len(self.law.pmf), band)


class _ManyRuns(_Stationary):
    def __init__(self, nodes: Nodes, law: RunLengths, horizon: int) -> None:
        super().__init__(nodes, law, horizon)
        self.resonances = Resonances(nodes, law)

    def ringing(self, band: int) -> Floats:
        return np.maximum(self.resonances.ringing(band), ripples(self.nodes, self.law, band))


class _OneRun(_Stationary):
    """N is always k. The unbroken rhythm is taken out of the transform, and inverted in closed form.

    With p = E[vᵏ], the first m arms all fail with chance pᵐ. That makes steps in the count of arms, and kinks
    in the other totals, at every multiple of k. The count of arms has kinks there too: with y = zᵏ,
    α = E[θvᵏ] and β = E[θv²ᵏ], their generating function is z·(αy − βy²) / ((1 − z)(1 − py))².
    """

    def __init__(self, nodes: Nodes, law: RunLengths, horizon: int) -> None:
        super().__init__(nodes, law, horizon)
        self.k = law.first
        fails, hits = np.exp(-self.k * nodes.rate), -np.expm1(-self.k * nodes.rate)
        broken = np.einsum("n,nt->t", hits, nodes.amounts)
        self.breaks = float(np.clip(broken[ALL], 1e-300, 1 - 1e-16))  # 1 − p
        self.p, self.log_p = 1 - self.breaks, math.log1p(-self.breaks)
        # What a pull adds while the rhythm lasts, above what it adds on the arm that breaks it.
        self.excess = (nodes.from_here[0] - broken / self.breaks)[:ALL, None]
        exits = nodes.amounts[:, ALL] * nodes.theta * fails
        self.alpha, self.beta = exits.sum(), np.sum(exits * fails)

    def _has_steps(self, band: int) -> bool:
        return band / 4 / self.k * self.log_p > -25

    def _has_kinks(self, band: int) -> bool:
        return self._has_steps(band) and self.k > _KINKED_RUN and band <= _KINKED_PERIODS * self.k

    def values(self, band: int, damping: float, frequencies: Floats) -> Complexes:
        values = super().values(band, damping, frequencies)
        if self._has_steps(band):
            s = damping + 1j * frequencies
            one_pull, one_run = -np.expm1(-s), -np.expm1(-self.k * s)
            steps = 1 / (one_pull * (self.breaks + self.p * one_run))
            values[:ALL] -= self.excess * (steps * one_run / one_pull)
            values[ALL] -= steps
            if self._has_kinks(band):
                y = np.exp(-self.k * s)
                values[ALL] -= (1 - one_pull) * y * (self.alpha - self.beta * y) * steps**2
        return values

    def known_part(self, band: int, n: Counts) -> Floats | float:
        if not self._has_steps(band):
            return 0.0
        periods, rest = np.divmod(n - 1, self.k)
        whole, unbroken = -np.expm1(periods * self.log_p) / self.breaks, np.exp(periods * self.log_p)
        arms = whole + unbroken + (self._kinks(periods, rest) if self._has_kinks(band) else 0)
        return np.vstack([self.excess * (self.k * whole + (rest + 1) * unbroken), arms])

    def _kinks(self, periods: Counts, rest: Counts) -> Floats:
        m = np.arange(periods[-1] + 1)
        ways = m * np.exp((m - 1) * self.log_p)
        slope = np.cumsum(self.alpha * ways - self.beta * np.append(0, ways[:-1]))
        return self.k * (np.cumsum(slope) - slope)[periods] + slope[periods] * rest

    def ringing(self, band: int) -> Floats:
        if self.k == 1 or not self._has_steps(band):
            return QUIET
        periods = max(band / 2 / self.k, 1)
        kink = self.k * (self.alpha + 2 * periods * abs(self.alpha - self.beta / self.p))
        swing = math.exp(periods * self.log_p / 2) * kink / 8
        return highest_visible(2 * math.pi / self.k, swing, min(periods, 1 / self.breaks))
