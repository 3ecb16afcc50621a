"""A law of N, the failures in a row that end a stay, in the form that the sampler and the solver read.

It is a table, and where no table could reach the law's end, a tail that is given by its cumulative hazard
H(x) = −log P(N > x). On log-log axes H is smooth, and straight for a Weibull or a geometric law.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from pipeline.checks import InputError, real_number, whole_number
from pipeline.priors.base import NEGLIGIBLE, Floats

MAX_TABULATED_RUN = 2**19
# A law with a tabulated tail has a table of about this length. Past it, sums are as good as integrals.
RUNS_BEFORE_TAIL = 2**14
# How far from 1 the sum of a computed law may be.
SUM_SLACK = 1e-7
_KNOTS_AN_OCTAVE = 128
_LAST_KNOT = 2.0**54
_NEGLIGIBLE_HAZARD = -math.log(NEGLIGIBLE)


class RunLengths(NamedTuple):
    """A law of N: P(N = first + i) is `pmf[i]`.

    If `tail_shape` is positive, P(N > x) = exp(−x^tail_shape) from the table's end on. If there are
    `tail_knots`, they give the tail, and `tail_shape` is that of a Weibull law that is no smoother.
    """

    first: int
    pmf: Floats
    tail_shape: float = 0.0
    tail_knots: Floats | None = None

    @property
    def last(self) -> int:
        return self.first + len(self.pmf) - 1

    @property
    def tail(self) -> Floats:
        """Two rising rows, log x and log H(x), from x = `last` on. They are empty if there is no tail."""
        if self.tail_knots is not None:
            return self.tail_knots
        if not self.tail_shape:
            return np.empty((2, 0))
        log_runs = math.log(self.last) + np.array([0, math.log(_NEGLIGIBLE_HAZARD) / self.tail_shape])
        return np.array([log_runs, self.tail_shape * log_runs])

    @property
    def tail_weight(self) -> float:
        return math.exp(-math.exp(self.tail[1, 0])) if self.tail_shape else 0.0

    @property
    def longest(self) -> float:
        """The N past which the law is negligible, or no run could end."""
        if self.tail_weight <= NEGLIGIBLE:
            return self.last
        return math.exp(np.interp(math.log(_NEGLIGIBLE_HAZARD), self.tail[1], self.tail[0]))

    def in_tail(self, x: Any) -> tuple[Floats, Floats]:
        """Return P(N > x) from `last` on, and the density of a continuous variable that rounds up to N."""
        from scipy.interpolate import CubicSpline

        curve, log_runs = CubicSpline(*self.tail), np.log(x)
        inside = np.minimum(log_runs, self.tail[0, -1])
        slope = curve(inside, 1)
        hazard = np.exp(curve(inside) + slope * (log_runs - inside))
        return np.exp(-hazard), slope * hazard / x * np.exp(-hazard)

    def checked(self) -> "RunLengths":
        """Return the law with no zeros at its ends and a sum of exactly 1, or refuse what is no law."""
        first = whole_number("first", self.first, 1)
        shape = self.tail_shape
        if shape and self.tail_knots is None:
            real_number("tail_shape", shape, 0.05, 1, "[)")
        pmf = np.asarray(self.pmf)
        if pmf.dtype.kind not in "iuf" or pmf.ndim != 1 or not 0 < len(pmf) <= MAX_TABULATED_RUN:
            raise InputError(f"pmf must be a list of 1 to {MAX_TABULATED_RUN:,} numbers, such as [0.5, 0.5].")
        if not (pmf >= 0).all():
            raise InputError(f"pmf holds {pmf[~(pmf >= 0)][0]:g}. Use probabilities, from 0 to 1.")
        total, wanted = float(pmf.sum()), 1 - self.tail_weight
        if not abs(total - wanted) <= 1e-5:
            raise InputError(f"pmf sums to {total:.9g}, and must sum to {wanted:.9g}. Divide it by its sum.")
        kept = np.flatnonzero(pmf)
        start, stop = (0, len(pmf)) if shape else (int(kept[0]), int(kept[-1]) + 1)
        factor = 1.0 if abs(total - wanted) < 1e-13 else wanted / total
        return RunLengths(first + start, pmf[start:stop] * factor, float(shape), self.tail_knots)


def trimmed(first: int, pmf: Floats) -> RunLengths:
    """Drop the negligible ends of a law on first, first + 1, …."""
    kept = np.flatnonzero((np.cumsum(pmf) > NEGLIGIBLE) & (np.cumsum(pmf[::-1])[::-1] > NEGLIGIBLE))
    return RunLengths(first + int(kept[0]), pmf[kept[0] : kept[-1] + 1])


def pascal_mixture(m_pmf: Floats, c: float) -> RunLengths:
    """Return the law of the tosses up to the M-th head, of a coin with chance c, for a table of M from 1."""
    if c == 1:
        return trimmed(1, m_pmf)
    # N > x needs fewer than M successes in x trials; Chernoff's bound makes that negligible here.
    depth = _NEGLIGIBLE_HAZARD
    reach = np.ceil((math.sqrt(depth / 2) + np.sqrt(depth / 2 + np.arange(1, len(m_pmf) + 1))) ** 2 / c)
    if reach[-1] > MAX_TABULATED_RUN:
        raise InputError(
            f"It needs runs of {reach[-1]:.3g} failures, and the limit is {MAX_TABULATED_RUN:,}. "
            "Use a larger c or a smaller M."
        )
    pmf = np.zeros(int(reach[-1]))
    log_factorial = special.gammaln(np.arange(1.0, len(pmf) + 1))
    for m in np.flatnonzero(m_pmf > NEGLIGIBLE) + 1:
        end = int(reach[m - 1])
        misses = np.arange(end - m + 1)
        log_ways = log_factorial[m - 1 : end] - log_factorial[m - 1] - log_factorial[misses]
        pmf[m - 1 : end] += m_pmf[m - 1] * np.exp(log_ways + m * math.log(c) + misses * math.log1p(-c))
    return trimmed(1, pmf / pmf.sum())


def long_pascal_mixture(least: int, m_pmf: Callable[[Floats], Floats], c: float) -> RunLengths:
    """Do the same for a law of M from `least` on that no table holds, and that is smooth far out.

    Toss x is a head, and the M-th, with chance c · E[P(M = 1 + B)], where B is Binomial(x − 1, c).
    """
    from scipy import stats

    def far_pmf(runs: Floats) -> Floats:
        tosses = runs[:, None] - 1
        # Steps of a quarter of B's deviation sum so smooth a function to the last digit.
        step = np.maximum(np.floor(np.sqrt(tosses * c * (1 - c)) / 4), 1)
        heads = np.round(tosses * c) + step * np.arange(-64, 65)
        chances = stats.binom.pmf(heads, tosses, c)
        return c * np.average(m_pmf(heads + 1), weights=chances, axis=1)

    if c == 1:
        return _with_tail(least, m_pmf(least + np.arange(float(RUNS_BEFORE_TAIL))), m_pmf)
    pmf, after_heads = np.empty(RUNS_BEFORE_TAIL), m_pmf(np.arange(1.0, RUNS_BEFORE_TAIL + 1))
    for tosses in range(RUNS_BEFORE_TAIL):
        pmf[tosses] = c * after_heads[0]
        after_heads = (1 - c) * after_heads[:-1] + c * after_heads[1:]
    return _with_tail(1, pmf, far_pmf)


def _with_tail(first: int, pmf: Floats, far_pmf: Callable[[Floats], Floats]) -> RunLengths:
    """Sum the law between knots by Simpson's rule, and past the last as a power."""
    last = first + len(pmf) - 1
    steps = np.arange(math.ceil(_KNOTS_AN_OCTAVE * math.log2(_LAST_KNOT / last)) + 1)
    # Knots an even number apart have a whole number between them.
    knots = last + 2 * np.round(last * (2 ** (steps / _KNOTS_AN_OCTAVE) - 1) / 2)
    ends, middles = far_pmf(knots), far_pmf((knots[1:] + knots[:-1]) / 2)
    between = np.diff(knots) * (ends[:-1] + 4 * middles + ends[1:]) / 6 + np.diff(ends) / 2
    octave_ago = ends[-1 - _KNOTS_AN_OCTAVE]
    beyond = ends[-1] * knots[-1] / (math.log2(octave_ago / ends[-1]) - 1) if ends[-1] > 0 else 0.0
    above = np.cumsum(np.append(between, beyond)[::-1])[::-1]
    below = np.cumsum(np.append(pmf.sum(), between))
    total = below[0] + above[0]
    if not (abs(total - 1) <= SUM_SLACK and below[0] > 0):
        raise InputError(
            "It is too long for a table, and not smooth enough for a curve. Use a shorter law, or one that "
            "falls smoothly from its start."
        )
    kept = above > NEGLIGIBLE**2
    if kept.sum() < 2:
        return trimmed(first, pmf / total)
    # P(N > x) is 1/(1 + below/above), which keeps its digits at both ends.
    hazards = np.log1p(below[kept] / above[kept])
    tail = np.log([knots[kept], hazards])
    return RunLengths(first, pmf / total, _weibull_shape(first, pmf, knots * ends), tail)


def _weibull_shape(first: int, pmf: Floats, far_density: Floats) -> float:
    """Return the shape of the Weibull law whose log N has as high a peak. A late start is a sharp edge."""
    few, sharp = 16, 2.0
    density = np.arange(first, first + len(pmf)) * pmf
    peak = max(density[few:].max(), far_density.max())
    return sharp if first > few else float(np.clip(math.e * peak, 0.5, sharp))
