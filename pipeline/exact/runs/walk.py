"""A walk past a schedule's arms, each of whose terms is multiplied by the factors φ of all the arms before.

A block adds 1 − φᵐ of what endless arms of its run would. Where blocks are many, the walk takes a panel of
them at once. It samples the terms at 16 runs, which gives them as polynomials in N, and projects those on
polynomials in the arm's number. Whatever the schedule, that leaves an error of the second order. A panel is
halved until both sets of polynomials have converged.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre

from pipeline.exact.arguments import Counts
from pipeline.exact.fourier_series import DAMPING, Complexes, window_and_bump
from pipeline.exact.inversion import ARMS
from pipeline.exact.renewal import one_minus_exp
from pipeline.exact.runs.blocks import Blocks
from pipeline.exact.runs.stay_kernel import TOO_SMALL
from pipeline.priors.base import Floats

_SAMPLES = 16
_PLACES, _WEIGHTS = legendre.leggauss(_SAMPLES)
_TO_SAMPLES = legendre.legvander(_PLACES, _SAMPLES - 1)
_TO_SERIES = np.linalg.inv(_TO_SAMPLES)
# From samples to their integral up to each place, on a panel of width 1.
_TO_RUNNING = legendre.legvander(_PLACES, _SAMPLES) @ legendre.legint(_TO_SERIES, lbnd=-1) / 2
# From the integrals of a function against the slopes of Legendre's polynomials, to its projection's samples.
_FROM_INTEGRALS = _TO_SAMPLES * (np.arange(_SAMPLES) + 0.5) @ legendre.legint(np.eye(_SAMPLES)).T
_TO_LAST_TERMS = _TO_SAMPLES[:, -2:] @ _TO_SERIES[-2:]
# So few blocks are cheaper one by one than as a panel.
FEW_BLOCKS = 32
_MOST_VALUES_AT_ONCE = 2**19
# The relative size of the last terms of a panel's series, which is well above its error.
_ROUGH = 1e-9
# The radians across which a Gauss rule is exact. It may have twice as many where a series has faded out.
_TURN = 14.0
# What the inversion multiplies an error by, at the band's end.
_GAIN = math.exp(DAMPING)
# Damped by more than this, an oscillation of zᴺ is lost in the rounding.
_SILENT = 35.0

# Maps runs and bands to what endless arms of each run add, shaped (band, run, total, point), and to 1 − φ.
RunTerms = Callable[[Floats, Counts], tuple[Complexes, Complexes]]
Projections = dict[tuple[float, float], Floats]


def _log_one_minus(x: Complexes) -> Complexes:
    """Return log(1 − x), with all its digits where x is near 0 and where it is near 1."""
    real, imag = 1 - x.real, -x.imag
    square, result = real * real + imag * imag, np.empty_like(x)
    near_one = np.log1p(np.maximum(x.real * (x.real - 2) + imag * imag, -0.5))
    result.real = np.where(square > 0.5, near_one, np.log(square + 1e-300)) / 2
    result.imag = np.arctan2(imag, real)
    return result


def _mixed(weights: Floats, values: Complexes) -> Complexes:
    """Apply real weights along the first axis."""
    flat = np.ascontiguousarray(values).reshape(len(values), -1).view(float)
    return (weights @ flat).view(complex).reshape(*weights.shape[:-1], *values.shape[1:])


def _projection(runs: Floats, edges: Floats) -> Floats:
    """Return the matrix from samples in N to samples of their projection on polynomials in the arms."""
    places = [2 * (rising - rising[0]) / (rising[-1] - rising[0]) - 1 for rising in (edges, runs)]
    at_edges, at_runs = np.split(legendre.legvander(np.concatenate(places), _SAMPLES).T, [len(edges)], axis=1)
    return _FROM_INTEGRALS @ (np.diff(at_edges) @ at_runs[:-1].T) @ _TO_SERIES


class Walk:
    """The sums so far, shaped (band, total, point), and the product of the factors so far.

    `sizes` are lower bounds on the final sums at the real point. The walk ends where what later arms can add
    is below `negligible` of them.
    """

    negligible = TOO_SMALL

    def __init__(
        self, blocks: Blocks, terms: RunTerms, bands: Counts, indices: Counts, projections: Projections
    ) -> None:
        self.blocks, self.terms, self.projections = blocks, terms, projections
        self.bands, self.indices = bands, indices
        self.sums = np.zeros((len(bands), 3, len(indices)), complex)
        self.product = np.ones((len(bands), len(indices)), complex)
        self.sizes = np.full((len(bands), 3), 1e-200)
        self._most = blocks.means[:ARMS] * (bands[:, None] / DAMPING) ** 2
        self._pace = 0.0  # about the last arm's |log φ|

    def at_stake(self) -> Floats:
        """Return for each band a bound on what later arms can add, relative to the sums' sizes."""
        most = np.maximum((self._most / self.sizes[:, :ARMS]).max(axis=1), 1)
        return most * np.abs(self.product).max(axis=1)

    def only(self, place: int) -> "Walk":
        """Return the walk of one band. Going on with it goes on with that band of this one."""
        one = slice(place, place + 1)
        walk = Walk(self.blocks, self.terms, self.bands[one], self.indices, self.projections)
        walk.sums, walk.product, walk.sizes = self.sums[one], self.product[one], self.sizes[one]
        return walk

    def cross(self, first: float, end: float, adding: bool = True) -> None:
        """Pass the arms from `first` up to `end`. Unless `adding`, only their factors count."""
        live = np.flatnonzero(self.at_stake() > self.negligible)
        if end <= first or not len(live):
            return
        runs, edges = self.blocks.between(first, end)
        if runs[-1] <= 2 * runs[0]:
            if len(runs) <= min(FEW_BLOCKS, max(_MOST_VALUES_AT_ONCE // len(self.indices), 1)):
                return self._add_blocks(runs, np.diff(edges), live)
            if self._may_be_smooth(runs, end - first, adding) and self._add_panel(runs, edges, adding):
                return None
        self.cross(first, edges[len(runs) // 2], adding)
        self.cross(edges[len(runs) // 2], end, adding)

    def _add_blocks(self, runs: Floats, arms: Floats, live: Counts) -> None:
        endless, loss = self.terms(runs, self.bands[live])
        self._pace = np.abs(loss[:, -1]).max()
        share = loss if arms.max() == 1 else one_minus_exp(_log_one_minus(loss) * -arms[:, None])
        after = np.cumprod(1 - share, axis=1) * self.product[live, None]
        share[:, 0] *= self.product[live]
        share[:, 1:] *= after[:, :-1]
        self._add(live, (endless * share[:, :, None]).sum(axis=1), after[:, -1])

    def _add(self, live: Counts | int, sums: Complexes, product: Complexes) -> None:
        self.sums[live] += sums
        self.product[live] = product
        np.maximum(self.sizes, self.sums[..., 0].real, out=self.sizes)

    @cached_property
    def _window(self) -> Floats:
        is_whole = len(self.indices) > self.bands[0]
        return (
            np.ones(len(self.indices)) if is_whole else window_and_bump(self.indices / len(self.indices))[0]
        )

    @cached_property
    def _most_turn(self) -> float:
        return _TURN if self._window[-1] == 1 else 2 * _TURN

    def _may_be_smooth(self, runs: Floats, arms: float, adding: bool) -> bool:
        fits = len(self.bands) == 1 and FEW_BLOCKS * len(self.indices) <= _MOST_VALUES_AT_ONCE
        return fits and not (adding and self._pace * arms > self._most_turn)

    def _add_panel(self, runs: Floats, edges: Floats, adding: bool) -> bool:
        """Add the blocks as one panel, or return False if they are not smooth enough.

        Arms become a continuum, as a block's 1 − φᵐ is the integral of −φˣ·log φ from 0 to m.
        """
        arms = edges[-1] - edges[0]
        endless, loss = self.terms(runs[0] + (runs[-1] - runs[0]) * (_PLACES + 1) / 2, self.bands)
        logs, self._pace = arms * _log_one_minus(loss[0]), np.abs(loss[0, 0]).max()
        if np.abs(logs).max() > (self._most_turn if adding else arms):
            return False
        samples = np.concatenate([endless[0] * -logs[:, None], logs[:, None]], axis=1)
        # How much an error counts, in each total's terms and in the logarithms.
        scale = np.append(np.abs(self.product).max() / self.sizes[0] * adding, self.at_stake())
        scale = np.minimum(_GAIN * scale, np.append(1 / self.sizes[0], 1))
        # The damping hides an error in zᴺ, and the inversion brings it back.
        damping = DAMPING / self.bands[0]
        hidden = math.exp(min(damping * runs[-1], DAMPING)) if damping * runs[0] < _SILENT else 1.0
        last_terms = np.abs(_mixed(_TO_SERIES[-2:], samples)).sum(axis=0).max(axis=1)
        if not hidden * np.max(last_terms * scale) < _SAMPLES * _ROUGH:
            return False
        if (edges[0], edges[-1]) not in self.projections:
            self.projections[edges[0], edges[-1]] = _projection(runs, edges)
        samples = _mixed(self.projections[edges[0], edges[-1]], samples)
        sums = np.zeros_like(self.sums[0])
        if adding:
            sums, change = _integral(samples)
            if not np.max((np.abs(change) * self._window).max(axis=1) * scale[:3]) < _ROUGH:
                return False
        factor = np.exp(_mixed(_WEIGHTS / 2, samples[:, 3]))
        self._add(0, self.product[0] * sums, self.product[0] * factor)
        return True


def _integral(samples: Complexes) -> tuple[Complexes, Complexes]:
    """Return what a panel adds, from samples of each total's term and of log φ, and its last terms' part."""
    reached = (1 - one_minus_exp(_mixed(-_TO_RUNNING, samples[:, 3])))[:, None]
    terms, last = samples[:, :3] * reached, _mixed(_TO_LAST_TERMS, samples)
    change = last[:, :3] * reached + terms * _mixed(_TO_RUNNING, last[:, 3:])
    return _mixed(_WEIGHTS / 2, terms), _mixed(_WEIGHTS / 2, change)
