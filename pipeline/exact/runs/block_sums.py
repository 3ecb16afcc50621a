"""The sum over a schedule's arms, each of whose terms is multiplied by the factors φ of all the arms before.

A block of m arms adds 1 + φ + … + φᵐ⁻¹ times what its first arm does. Where blocks are many, the sum takes a
panel of them at once, and halves a panel for the bands in which it is not smooth enough.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.fourier_series import BATCH, DAMPING, Complexes, window_and_bump
from pipeline.exact.powers import log_one_minus
from pipeline.exact.runs.blocks import SHORT_RUN, Blocks
from pipeline.exact.runs.blocks_kernel import add_weighted, pass_blocks
from pipeline.exact.runs.panels import TURNS, integrate, interpolation, projection, roughness, sampled_runs
from pipeline.exact.totals import Mask
from pipeline.priors.base import Floats
from pipeline.stays.nodes import ARMS

# So few blocks are cheaper one by one than as a panel.
FEW_BLOCKS = 32
# A Gauss rule costs as much as so many interpolated blocks, and so many more for each radian of its turn.
_BLOCKS_A_RULE, _BLOCKS_A_RADIAN = 120, 10
# These bound the memory. A pair is a block with a point.
_MOST_PAIRS_AT_ONCE, _MOST_POINTS_IN_A_PANEL = 2**15, 2**15
# So many interpolated blocks, at so many points, stay in the cache.
_TILE_BLOCKS, _TILE_POINTS = 64, 8 * BATCH
# The relative size of the last terms of a panel's series, which is well above its error.
_ROUGH = 1e-9
# No panel is tried where an arm's |1 − φ| is larger.
_FASTEST = 0.9
# What the inversion multiplies an error by, at the band's end.
_GAIN = math.exp(DAMPING)
# Damped by more than this, an oscillation of zᴺ is lost in the rounding.
_SILENT = 35.0

# Maps runs and places among the bands to 1 − z times what one arm adds, shaped (run, total, band, point), and
# to 1 − φ, shaped (run, band, point).
RunTerms = Callable[[Floats, Counts], tuple[Complexes, Complexes]]
Projections = dict[tuple[float, float, int], Floats]


@lru_cache(maxsize=8)
def _importance(count: int) -> Floats:
    """Return how much an error counts at each term of a fading series. High terms are small, and fade."""
    return window_and_bump(np.arange(count) / count)[0] / np.hypot(1, np.arange(count) * 10 / count)


class BlockSums:
    """1 − z times the sums so far, shaped (total, band, point), and the product of the factors so far.

    `sizes` are lower bounds on the final sums at the real point. A band's sum ends where what later arms can
    add is below `negligible` of them, or at its arm in `ends`.
    """

    negligible = 1e-14

    def __init__(
        self, blocks: Blocks, terms: RunTerms, bands: Counts, points: int, projections: Projections
    ) -> None:
        self.blocks, self.terms, self.projections = blocks, terms, projections
        self.bands, self.points, self.ends = bands, points, np.full(len(bands), np.inf)
        self.sums = np.zeros((3, len(bands), points), complex)
        self.product = np.ones((len(bands), points), complex)
        self.sizes, self.at_stake = np.full((3, len(bands)), 1e-200), np.full(len(bands), 1e200)
        self._most = blocks.means[:ARMS, None] * (bands / DAMPING)
        self._is_whole = points > bands[0]
        self._pace = np.zeros(len(bands))  # about the last arm's |log φ|

    def start_from(self, product: Complexes, sizes: Floats) -> "BlockSums":
        self.product, self.sizes = product, np.maximum(sizes, self.sizes)
        self._take_stock()
        return self

    def _take_stock(self) -> None:
        """Bound what later arms can add in each band, relative to the sums' sizes."""
        # The sums rise from band to band, and the product is largest at the real point.
        self.sizes = np.maximum(self.sizes, np.maximum.accumulate(self.sums[..., 0].real, axis=1))
        self.at_stake = np.abs(self.product[:, 0]) * (self._most / self.sizes[:ARMS]).max(axis=0, initial=1)

    def cross(self, first: float, end: float, adding: bool = True, among: Mask | bool = True) -> None:
        """Pass the arms from `first` up to `end`, in some bands. Unless `adding`, only factors count."""
        if end <= first:
            return
        is_left = among & (self.at_stake > self.negligible) & (first < self.ends)
        if not len(live := is_left.nonzero()[0]):
            return
        runs, edges = self.blocks.between(first, end)
        if runs[-1] <= max(2 * runs[0], SHORT_RUN):
            if len(runs) > FEW_BLOCKS:
                is_left[self._add_panel(runs, edges, adding, live)] = False
            elif len(runs) == 1 or len(runs) * len(live) * self.points <= _MOST_PAIRS_AT_ONCE:
                return self._add_blocks(runs, edges[1:] - edges[:-1], live)
        self.cross(first, edges[len(runs) // 2], adding, is_left)
        self.cross(edges[len(runs) // 2], end, adding, is_left)

    def _add_blocks(self, runs: Floats, arms: Floats, live: Counts) -> None:
        adds, losses = self.terms(runs, live)
        self._pace[live] = np.abs(losses[-1]).max(axis=1)
        product = self.product[live]
        pass_blocks(losses.reshape(len(runs), -1), arms, product.reshape(-1))
        self._advance(live, _weighted(adds, losses), product)

    def _advance(self, live: Counts, sums: Complexes, product: Complexes) -> None:
        self.sums[: len(sums), live] += sums
        self.product[live] = product
        self._take_stock()

    def _ways(self, runs: Floats, edges: Floats, adding: bool, live: Counts) -> tuple[Floats, Mask, Mask]:
        """Return the radians that the product turns across a panel at the last pace, in each band.

        Also say where interpolating each block is the best way across, and where a Gauss rule is.
        """
        # The terms have faded out by the time that a series is half way.
        turn = self._pace[live] * (adding * (edges[-1] - edges[0]) * (1 if self._is_whole else 0.5))
        is_slow, are_few = self._pace[live] < _FASTEST, len(runs) < _BLOCKS_A_RULE + _BLOCKS_A_RADIAN * turn
        return turn, is_slow & are_few, is_slow & ~are_few & (turn <= max(TURNS.values()))

    def _add_panel(self, runs: Floats, edges: Floats, adding: bool, live: Counts) -> Counts:
        """Add the blocks from a few samples in N, in the bands where they are smooth enough. Return those."""
        live = live[np.logical_or(*self._ways(runs, edges, adding, live)[1:])]
        if not len(live) or self.points > _MOST_POINTS_IN_A_PANEL:
            return live[:0]
        adds, losses = self.terms(sampled_runs(runs), live)
        self._pace[live] = np.abs(losses[[0, -1]]).max(axis=(0, 2))
        turn, each, by_rule = self._ways(runs, edges, adding, live)
        arms, adds, done = edges[-1] - edges[0], adds[:, : 3 * adding], [live[:0]]
        if each.any():
            some = live[each], _some(adds, each), _some(losses, each)
            errors = arms * np.concatenate([roughness(some[2])[None], roughness(some[1])])
            if (smooth := self._is_smooth(errors, runs, some[0])).any():
                done.append(some[0][smooth])
                self._add_each(_some(some[1], smooth), _some(some[2], smooth), runs, edges, done[-1])
        if by_rule.any():
            samples = _as_continuum(_some(adds, by_rule), _some(losses, by_rule), arms)
            done += self._add_by_gauss_rules(samples, runs, edges, live[by_rule], turn[by_rule])
        return np.concatenate(done)

    def _weighted_errors(self, errors: Floats, live: Counts) -> Floats:
        """Return each band's largest error that counts, from those in log φ and then in each total's term."""
        if not self._is_whole:
            errors = errors * _importance(self.points)
        of_sums = np.minimum(_GAIN * np.abs(self.product[live, 0]), 1) / self.sizes[:, live]
        weights = np.concatenate([np.minimum(_GAIN * self.at_stake[None, live], 1), of_sums])
        return (errors.max(axis=2) * weights[: len(errors)]).max(axis=0)

    def _is_smooth(self, errors: Floats, runs: Floats, live: Counts) -> Mask:
        # The damping hides an error in zᴺ, and the inversion brings it back.
        damping = DAMPING / self.bands[live]
        hidden = np.exp(np.minimum(damping * runs[-1], DAMPING) * (damping * runs[0] < _SILENT))
        return hidden * self._weighted_errors(errors, live) < _ROUGH

    def _add_by_gauss_rules(
        self, samples: Complexes, runs: Floats, edges: Floats, live: Counts, turn: Floats
    ) -> list[Counts]:
        """Return the bands that each rule has served."""
        is_left, done = self._is_smooth(roughness(samples), runs, live), []
        for order, most in TURNS.items():
            tried = is_left & (turn <= most)
            if not tried.any() or (order == 1 and samples.shape[1] > 1):
                continue
            key = edges[0], edges[-1], order
            if key not in self.projections:
                self.projections[key] = projection(runs, edges, order)
            log_factor, sums, doubt = integrate(_some(samples, tried), self.projections[key])
            errors = np.abs(np.concatenate([np.zeros_like(log_factor)[None], doubt]))
            good = self._weighted_errors(errors, live[tried]) < _ROUGH
            done.append(live[tried][good])
            product = self.product[done[-1]]
            self._advance(done[-1], product * sums[:, good], product * np.exp(log_factor[good]))
            is_left[tried] = ~good
        return done

    def _add_each(
        self, adds: Complexes, losses: Complexes, runs: Floats, edges: Floats, live: Counts
    ) -> None:
        """Add the blocks one by one. Their losses are interpolated, and their weights go to the samples."""
        to_runs, arms, product = interpolation(runs), np.diff(edges), self.product[live]
        samples, weights = losses.reshape(len(losses), -1), np.zeros((len(losses), product.size), complex)
        least = np.repeat(self.negligible / self.at_stake[live] * np.abs(product[:, 0]), self.points)
        for start in range(0, product.size, _TILE_POINTS):
            points = slice(start, start + _TILE_POINTS)
            reached = product.reshape(-1)[points]
            for first in range(0, len(runs), _TILE_BLOCKS):
                # The product dies sooner at high frequencies.
                if np.all(np.abs(reached) < least[points]):
                    break
                blocks = slice(first, first + _TILE_BLOCKS)
                tile = to_runs[blocks] @ samples[:, points].view(float)
                pass_blocks(tile.view(complex), arms[blocks], reached)
                weights[:, points] += (to_runs[blocks].T @ tile).view(complex)
        self._advance(live, _weighted(adds, weights), product)


def _some(values: Complexes, bands: Mask) -> Complexes:
    return values if bands.all() else values.compress(bands, axis=-2)


def _weighted(adds: Complexes, weights: Complexes) -> Complexes:
    """Return the sum over runs of what one arm adds, times the run's weight."""
    sums = np.zeros(adds.shape[1:], complex)
    if len(sums):
        runs = len(adds)
        add_weighted(adds.reshape(runs, 3, -1), weights.reshape(runs, -1), sums.reshape(3, -1))
    return sums


def _as_continuum(adds: Complexes, losses: Complexes, arms: float) -> Complexes:
    """Return a whole panel's log φ and then each total's term, for arms that form a continuum.

    That is exact, as a block's 1 − φᵐ is the integral of −φˣ·log φ from 0 to m.
    """
    samples = np.empty((len(adds), 1 + adds.shape[1], *adds.shape[2:]), complex)
    samples[:, 0] = arms * log_one_minus(losses)
    if adds.size:
        np.multiply(adds, (samples[:, 0] / -losses)[:, None], out=samples[:, 1:])
    return samples
