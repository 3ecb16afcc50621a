"""A walk past a schedule's arms, each of whose terms is multiplied by the factors φ of all the arms before.

A block adds 1 − φᵐ of what endless arms of its run would. Where blocks are many, the walk takes a panel of
them at once, and halves a panel that is not smooth enough.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.fourier_series import DAMPING, Complexes, window_and_bump
from pipeline.exact.inversion import ARMS
from pipeline.exact.renewal import one_minus_exp
from pipeline.exact.runs.blocks import Blocks
from pipeline.exact.runs.blocks_kernel import pass_blocks
from pipeline.exact.runs.panels import integrate, interpolate, orders_for, projection, roughness, sampled_runs
from pipeline.priors.base import Floats

# So few blocks are cheaper one by one than as a panel.
FEW_BLOCKS = 32
# These bound the memory. A pair is a block with a point.
_MOST_PAIRS_AT_ONCE, _MOST_POINTS_IN_A_PANEL = 2**15, 2**15
# The relative size of the last terms of a panel's series, which is well above its error.
_ROUGH = 1e-9
# No panel is tried where an arm's |1 − φ| is larger.
_FASTEST = 0.9
# What the inversion multiplies an error by, at the band's end.
_GAIN = math.exp(DAMPING)
# Damped by more than this, an oscillation of zᴺ is lost in the rounding.
_SILENT = 35.0

# Maps runs and bands to what endless arms of each run add, shaped (band, run, total, point), and to 1 − φ.
RunTerms = Callable[[Floats, Counts], tuple[Complexes, Complexes]]
Projections = dict[tuple[float, float, int], Floats]


def _log_one_minus(x: Complexes) -> Complexes:
    """Return log(1 − x), with all its digits where x is near 0 and where it is near 1."""
    real, imag = 1 - x.real, -x.imag
    square, result = real * real + imag * imag, np.empty_like(x)
    near_one = np.log1p(np.maximum(x.real * (x.real - 2) + imag * imag, -0.5))
    result.real = np.where(square > 0.5, near_one, np.log(square + 1e-300)) / 2
    result.imag = np.arctan2(imag, real)
    return result


@lru_cache(maxsize=8)
def _importance(count: int) -> Floats:
    """Return how much an error counts at each term of a fading series. High terms are small, and fade."""
    return window_and_bump(np.arange(count) / count)[0] / np.hypot(1, np.arange(count) * 10 / count)


class Walk:
    """The sums so far, shaped (band, total, point), and the product of the factors so far.

    `sizes` are lower bounds on the final sums at the real point. The walk ends where what later arms can add
    is below `negligible` of them.
    """

    negligible = 1e-14

    def __init__(
        self, blocks: Blocks, terms: RunTerms, bands: Counts, indices: Counts, projections: Projections
    ) -> None:
        self.blocks, self.terms, self.projections = blocks, terms, projections
        self.bands, self.indices = bands, indices
        self.sums = np.zeros((len(bands), 3, len(indices)), complex)
        self.product = np.ones((len(bands), len(indices)), complex)
        self.sizes = np.full((len(bands), 3), 1e-200)
        self._most = blocks.means[:ARMS] * (bands[:, None] / DAMPING) ** 2
        self._is_whole = len(indices) > bands[0]
        self._pace = 0.0  # about the last arm's |log φ|
        self._take_stock()

    def start_from(self, product: Complexes, sizes: Floats) -> "Walk":
        self.product, self.sizes = product, np.maximum(sizes, self.sizes)
        self._take_stock()
        return self

    def _take_stock(self) -> None:
        """Bound what later arms can add in each band, relative to the sums' sizes."""
        self.sizes = np.maximum(self.sizes, self.sums[..., 0].real)
        # The product is largest at the real point.
        product = np.abs(self.product[:, 0])
        self.at_stake = product * np.maximum((self._most / self.sizes[:, :ARMS]).max(axis=1), 1)

    def only(self, place: int) -> "Walk":
        """Return the rest of one band's walk, which adds to that band's sums here."""
        one = slice(place, place + 1)
        walk = Walk(self.blocks, self.terms, self.bands[one], self.indices, self.projections)
        walk.sums = self.sums[one]
        # The sums rise from band to band.
        return walk.start_from(self.product[one], self.sums[: place + 1, :, 0].real.max(axis=0))

    def cross(self, first: float, end: float, adding: bool = True) -> None:
        """Pass the arms from `first` up to `end`. Unless `adding`, only their factors count."""
        live = np.flatnonzero(self.at_stake > self.negligible)
        if end <= first or not len(live):
            return
        runs, edges = self.blocks.between(first, end)
        within_an_octave, are_few = runs[-1] <= 2 * runs[0], len(runs) <= FEW_BLOCKS
        fit = len(runs) == 1 or len(runs) * len(live) * len(self.indices) <= _MOST_PAIRS_AT_ONCE
        if within_an_octave and are_few and fit:
            self._add_blocks(runs, np.diff(edges), live)
        elif not (within_an_octave and not are_few and self._add_panel(runs, edges, adding)):
            self.cross(first, edges[len(runs) // 2], adding)
            self.cross(edges[len(runs) // 2], end, adding)

    def _add_blocks(self, runs: Floats, arms: Floats, live: Counts) -> None:
        endless, loss = self.terms(runs, self.bands[live])
        self._pace = np.abs(loss[:, -1]).max()
        share = loss if arms.max() == 1 else one_minus_exp(_log_one_minus(loss) * -arms[:, None])
        pass_blocks(endless, share, live, self.sums, self.product)
        self._take_stock()

    def _turn(self, arms: float) -> float:
        """Return the radians that the product turns over so many arms, at the last pace."""
        # The terms have faded out by the time that a series is half way.
        return self._pace * arms * (1 if self._is_whole else 0.5)

    def _add_panel(self, runs: Floats, edges: Floats, adding: bool) -> bool:
        """Add the blocks from a few samples in N, or return False if they are not smooth enough."""
        arms = edges[-1] - edges[0]

        def is_worth_trying() -> bool:
            turn = adding * self._turn(arms)
            return self._pace < _FASTEST and (turn > len(runs) / 2 or bool(orders_for(turn)))

        if len(self.bands) > 1 or len(self.indices) > _MOST_POINTS_IN_A_PANEL or not is_worth_trying():
            return False
        endless, loss = self.terms(sampled_runs(runs), self.bands)
        self._pace = np.abs(loss).max()
        if not is_worth_trying():
            return False
        # Arms become a continuum, as a block's 1 − φᵐ is the integral of −φˣ·log φ from 0 to m. The samples
        # hold the whole panel's log φ, and then each total's term.
        samples = np.empty((len(loss[0]), 1 + 3 * adding, len(self.indices)), complex)
        samples[:, 0] = arms * _log_one_minus(loss[0])
        np.multiply(endless[0, :, : 3 * adding], -samples[:, :1], out=samples[:, 1:])
        weights = self._weights_of_errors()[: samples.shape[1]]
        # The damping hides an error in zᴺ, and the inversion brings it back.
        damping = DAMPING / self.bands[0]
        hidden = math.exp(min(damping * runs[-1], DAMPING)) if damping * runs[0] < _SILENT else 1.0
        if not hidden * np.max(roughness(samples) * weights) < _ROUGH:
            return False
        if self._add_by_gauss_rule(samples, runs, edges, weights[1:]):
            return True
        # Past these numbers of blocks, halving the panel is cheaper.
        one_by_one = adding and len(runs) < max(2 * self._turn(arms), 4 * FEW_BLOCKS)
        if one_by_one:
            self._add_each(samples, runs, edges)
        return one_by_one

    def _weights_of_errors(self) -> Floats:
        """Return how much an error counts in the logarithm and in each total's term, at each point."""
        weights = np.append(self.at_stake, abs(self.product[0, 0]) / self.sizes[0])
        weights = np.minimum(_GAIN * weights, np.append(1, 1 / self.sizes[0]))[:, None]
        return weights if self._is_whole else weights * _importance(len(self.indices))

    def _add_by_gauss_rule(self, samples: Complexes, runs: Floats, edges: Floats, weights: Floats) -> bool:
        adding = len(weights) > 0
        for order in orders_for(adding * self._turn(edges[-1] - edges[0])):
            key = edges[0], edges[-1], order
            if key not in self.projections:
                self.projections[key] = projection(runs, edges, order)
            log_factor, sums, doubt = integrate(samples, self.projections[key])
            if np.all(np.abs(doubt) * weights < _ROUGH):
                self.sums += self.product * sums if adding else 0
                self.product *= np.exp(log_factor)
                self._take_stock()
                return True
        return False

    def _add_each(self, samples: Complexes, runs: Floats, edges: Floats) -> None:
        """Add the blocks one by one, with their terms interpolated between the samples."""
        places = (runs - runs[0]) / (runs[-1] - runs[0])
        widths = np.diff(edges) / (edges[-1] - edges[0])
        step, band = max(_MOST_PAIRS_AT_ONCE // len(self.indices), 1), np.zeros(1, np.int64)
        for first in range(0, len(runs), step):
            terms = interpolate(samples, places[first : first + step])[None]
            share = one_minus_exp(terms[:, :, 0] * -widths[first : first + step, None])
            pass_blocks(terms[:, :, 1:] * (-1 / terms[:, :, :1]), share, band, self.sums, self.product)
        self._take_stock()
