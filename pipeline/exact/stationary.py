"""The transforms of the policies that draw every N from one law."""

import math

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.batches import BATCH, Complexes
from pipeline.exact.gauss import ORDER
from pipeline.exact.nodes import ALL, Nodes, Spread, nodes_for, terms_a_run
from pipeline.exact.rhythm import Resonances, if_visible, ripples
from pipeline.exact.run_inversion import Transform, bands_of
from pipeline.exact.run_rules import longest_run, run_rules
from pipeline.exact.series import DAMPING, Series, series, series_at_harmonics
from pipeline.exact.stationary_kernel import TURN, stationary_transform
from pipeline.policies.failure_runs import RunLengths
from pipeline.priors.base import Floats, Prior

# Kinks are taken out where runs are too long for the whole circle, and while their sum stays of modest size.
_KINKED_RUN, _KINKED_PERIODS = 100, 4096
# A run length's sum from moments costs about as much as this many nodes.
_TERMS_BY_MOMENTS = 16


def stationary(prior: Prior, law: RunLengths, poor_up_to: float | None, horizon: int) -> Transform:
    nodes = nodes_for(prior, Spread(law.first, longest_run(law), law.tail_shape), poor_up_to)
    return (_OneRun if len(law.pmf) == 1 else _ManyRuns)(nodes, law, horizon)


class _Stationary(Transform):
    def __init__(self, nodes: Nodes, law: RunLengths, horizon: int) -> None:
        self.nodes, self.law, self.rules = nodes, law, run_rules(law, 2 * int(bands_of(horizon)))

    def values(self, bands: Counts, points: Series) -> Complexes:
        return stationary_transform(
            self.nodes, self.rules, DAMPING / bands, points.frequencies / bands[:, None]
        )

    def terms_per_point(self, band: int, points: int) -> float:
        runs = np.arange(self.law.first, min(self.law.last, 2 * band) + 1.0)
        # Far below the whole circle, a Gauss rule takes one run for several.
        share = min(2 * ORDER * math.pi * points / (TURN * band), 1)
        return share * float(np.sum(np.minimum(terms_a_run(self.nodes.rate, runs), _TERMS_BY_MOMENTS)))


class _ManyRuns(_Stationary):
    def __init__(self, nodes: Nodes, law: RunLengths, horizon: int) -> None:
        super().__init__(nodes, law, horizon)
        self.resonances = Resonances(nodes, law)

    def ringing(self, bands: Counts) -> Floats:
        return np.transpose(
            [np.maximum(self.resonances.ringing(band), ripples(self.nodes, self.law, band)) for band in bands]
        )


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
        # The last bands from which the steps, and the kinks, are taken out.
        self.last_stepped = 100 * self.k / max(-self.log_p, 1e-20)
        self.last_kinked = min(self.last_stepped, _KINKED_PERIODS * self.k) if self.k > _KINKED_RUN else 0

    def values(self, bands: Counts, points: Series) -> Complexes:
        values, stepped = super().values(bands, points), bands[bands <= self.last_stepped, None]
        s = (DAMPING + 1j * points.frequencies) / stepped
        one_pull, one_run = -np.expm1(-s), -np.expm1(-self.k * s)
        steps, y = 1 / (one_pull * (self.breaks + self.p * one_run)), 1 - one_run
        kinks = (1 - one_pull) * y * (self.alpha - self.beta * y) * steps**2
        values[: len(s), :ALL] -= self.excess * (steps * one_run / one_pull)[:, None]
        values[: len(s), ALL] -= steps + np.where(stepped <= self.last_kinked, kinks, 0)
        return values

    def series(self, band: int, points: int) -> Series:
        return (
            series_at_harmonics(band, points, self.k) if self._rings(band, points) else series(band, points)
        )

    def size(self, band: int, points: int) -> float:
        share = BATCH * max(points / (2 * band), 1) * self.k / band if self._rings(band, points) else 1
        return min(points, band) * min(share, 1)

    def _rings(self, band: int, points: int) -> bool:
        return points > BATCH and bool(self.ringing(np.array([band])).any())

    def known_part(self, n: Counts) -> Floats:
        known, bands = np.zeros((3, len(n))), bands_of(n)
        periods, rest = np.divmod(n[bands <= self.last_stepped] - 1, self.k)
        whole, unbroken = -np.expm1(periods * self.log_p) / self.breaks, np.exp(periods * self.log_p)
        known[:ALL, : len(rest)] = self.excess * (self.k * whole + (rest + 1) * unbroken)
        known[ALL, : len(rest)] = whole + unbroken
        if kinked := np.count_nonzero(bands <= self.last_kinked):
            known[ALL, :kinked] += self._kinks(periods[:kinked], rest[:kinked])
        return known

    def _kinks(self, periods: Counts, rest: Counts) -> Floats:
        m = np.arange(periods[-1] + 1)
        ways = m * np.exp((m - 1) * self.log_p)
        slope = np.cumsum(self.alpha * ways - self.beta * np.append(0, ways[:-1]))
        return self.k * (np.cumsum(slope) - slope)[periods] + slope[periods] * rest

    def ringing(self, bands: Counts) -> Floats:
        periods = np.maximum(bands / 2 / self.k, 1)
        kink = self.k * (self.alpha + 2 * periods * abs(self.alpha - self.beta / self.p))
        swing = np.exp(periods * self.log_p / 2) * kink / 8
        # A period of one pull is no oscillation.
        frequency = 2 * math.pi / self.k if self.k > 1 else 0.0
        return if_visible(frequency, swing, np.minimum(periods, 1 / self.breaks))
