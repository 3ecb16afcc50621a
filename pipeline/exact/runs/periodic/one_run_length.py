"""A policy with one run length, whose totals have steps and kinks at its multiples."""

import math

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.fourier_series import (
    BATCH,
    Complexes,
    Series,
    bands_of,
    exponents,
    term_weights,
    window_and_bump,
)
from pipeline.exact.powers import one_minus_exp
from pipeline.exact.renewal import Renewal
from pipeline.exact.runs.periodic.resonances import if_visible
from pipeline.exact.runs.run_law import RunLaw
from pipeline.policies.run_lengths import RunLengths
from pipeline.priors.base import Floats
from pipeline.stays.nodes import ARMS, TOTALS, Nodes

# Kinks are taken out where runs are too long for the whole circle, and while their sum stays of modest size.
_KINKED_RUN, _KINKED_PERIODS = 100, 4096


class OneRunLength(Renewal):
    """N is always k. The steps and kinks are taken out of the transform, and inverted in closed form.

    With p = E[vᵏ], the first m arms all fail with chance pᵐ. That makes steps in the count of arms, and kinks
    in the other totals, at every multiple of k. The count of arms has kinks there too: with y = zᵏ,
    α = E[θvᵏ] and β = E[θv²ᵏ], their generating function is z·(αy − βy²) / ((1 − z)(1 − py))².
    """

    def __init__(self, nodes: Nodes, law: RunLengths, horizon: int) -> None:
        super().__init__([RunLaw(nodes, law, horizon)])
        self.k = law.first
        fails, hits = np.exp(-self.k * nodes.rate), -np.expm1(-self.k * nodes.rate)
        broken = np.einsum("n,nt->t", hits, nodes.amounts)
        self.breaks = float(np.clip(broken[ARMS], 1e-300, 1 - 1e-16))  # 1 − p
        self.p, self.log_p = 1 - self.breaks, math.log1p(-self.breaks)
        # What a pull adds before the first success, above what it adds on the arm that has it.
        self.excess = (nodes.from_here[0] - broken / self.breaks)[:ARMS, None]
        exits = nodes.amounts[:, ARMS] * nodes.theta * fails
        self.alpha, self.beta = exits.sum(), np.sum(exits * fails)
        # The last bands from which the steps, and the kinks, are taken out.
        self.last_stepped = 100 * self.k / max(-self.log_p, 1e-20)
        self.last_kinked = min(self.last_stepped, _KINKED_PERIODS * self.k) if self.k > _KINKED_RUN else 0

    def values(self, bands: Counts, indices: Counts) -> Complexes:
        values, stepped = super().values(bands, indices), bands[bands <= self.last_stepped]
        s = exponents(stepped, indices)
        one_pull, one_run = one_minus_exp(s), one_minus_exp(self.k * s)
        steps, y = 1 / (one_pull * (self.breaks + self.p * one_run)), 1 - one_run
        kinks = (1 - one_pull) * y * (self.alpha - self.beta * y) * steps**2
        values[: len(s), :ARMS] -= self.excess * (steps * one_run / one_pull)[:, None]
        values[: len(s), ARMS] -= steps + np.where(stepped[:, None] <= self.last_kinked, kinks, 0)
        return values

    def series(self, band: int, count: int) -> Series | None:
        """Take only the terms near the harmonics of k, fading out around each.

        That is enough where the totals are smooth but for a factor of this period. Doubling the count first
        reaches more harmonics, and once it has them all, widens the window around each.
        """
        reach = BATCH * max(count // (2 * band), 1)
        if count == BATCH or (reach + 1) * self.k > band or not self.ringing(np.array([band])).any():
            return super().series(band, count)
        harmonics = min(count, band) * self.k // (2 * band) + 1
        if 2 * reach * harmonics > self.most_terms:
            return None
        centres = np.arange(harmonics)[:, None] * (2.0 * band) / self.k
        near = centres.astype(np.int64) + np.arange(-reach, reach)
        indices = near.ravel()[reach:]
        window, bump = window_and_bump(np.abs(near - centres).ravel()[reach:] / reach)
        value, error = term_weights(indices, band, count)
        return Series(indices, np.array([value * window, value * bump + error * window]))

    def known_part(self, n: Counts) -> Floats:
        known, bands = np.zeros((len(TOTALS), len(n))), bands_of(n)
        periods, rest = np.divmod(n[bands <= self.last_stepped] - 1, self.k)
        whole, unbroken = -np.expm1(periods * self.log_p) / self.breaks, np.exp(periods * self.log_p)
        known[:ARMS, : len(rest)] = self.excess * (self.k * whole + (rest + 1) * unbroken)
        known[ARMS, : len(rest)] = whole + unbroken
        if kinked := np.count_nonzero(bands <= self.last_kinked):
            known[ARMS, :kinked] += self._kinks(periods[:kinked], rest[:kinked])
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
