"""Samplers that stay right for counts up to 1e15 and beyond, where NumPy's and numba's do not.

The methods are the usual ones: the ziggurat, Marsaglia and Tsang's gamma, and Hörmann's transformed
rejection. Their acceptance tests are rewritten so that no large terms cancel. A large Poisson count comes
from the asymptotic expansion of its quantile. Counts are floats.
"""

import math
from collections.abc import Callable

import numpy as np

from pipeline.kernels.jit import helper, inline
from pipeline.simulation.draws.stream import Stream, random_bits, uniform, unit_interval
from pipeline.stays.log_chances import log_poisson_pmf

_LAYERS = 256
_NORMAL_TAIL = 3.6541528853610088
_EXPONENTIAL_TAIL = 7.69711747013105
# Below this mean, inversion beats rejection, which also needs it to be at least 10.
_SMALL_MEAN = 10.0
LARGE_MEAN = 1200.0
_RARE_FAILURE = 1 / 32
_RECIPROCAL = 1 / np.arange(1.0, 129)


def _ziggurat(
    density: Callable[[float], float], inverse: Callable[[float], float], tail: float, tail_area: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the widths of equal-area layers under a falling density, and its heights there."""
    area = tail * density(tail) + tail_area
    widths = [area / density(tail), tail]
    for _ in range(_LAYERS - 2):
        widths.append(inverse(density(widths[-1]) + area / widths[-1]))
    return np.array([*widths, 0.0]), np.array([density(width) for width in [*widths, 0.0]])


_NORMAL_WIDTH, _NORMAL_HEIGHT = _ziggurat(
    lambda x: math.exp(-x * x / 2),
    lambda y: math.sqrt(-2 * math.log(y)),
    _NORMAL_TAIL,
    math.sqrt(math.pi / 2) * math.erfc(_NORMAL_TAIL / math.sqrt(2)),
)
_EXPONENTIAL_WIDTH, _EXPONENTIAL_HEIGHT = _ziggurat(
    lambda x: math.exp(-x), lambda y: -math.log(y), _EXPONENTIAL_TAIL, math.exp(-_EXPONENTIAL_TAIL)
)


@inline
def _height_in_layer(rng: Stream, heights: np.ndarray, layer: np.int64) -> float:
    return heights[layer] + uniform(rng) * (heights[layer + 1] - heights[layer])


@inline
def exponential(rng: Stream) -> float:
    while True:
        bits = random_bits(rng)
        layer = np.int64(bits & np.uint64(_LAYERS - 1))
        x = unit_interval(bits) * _EXPONENTIAL_WIDTH[layer]
        if x < _EXPONENTIAL_WIDTH[layer + 1]:
            return x
        if layer == 0:
            return _EXPONENTIAL_TAIL - math.log(uniform(rng))
        if _height_in_layer(rng, _EXPONENTIAL_HEIGHT, layer) < math.exp(-x):
            return x


@helper
def _normal_tail(rng: Stream) -> float:
    while True:
        x = -math.log(uniform(rng)) / _NORMAL_TAIL
        if -2 * math.log(uniform(rng)) > x * x:
            return _NORMAL_TAIL + x


@inline
def normal(rng: Stream) -> float:
    while True:
        bits = random_bits(rng)
        layer = np.int64(bits & np.uint64(_LAYERS - 1))
        x = (2 * unit_interval(bits) - 1) * _NORMAL_WIDTH[layer]
        if abs(x) < _NORMAL_WIDTH[layer + 1]:
            return x
        if layer == 0:
            return math.copysign(_normal_tail(rng), x)
        if _height_in_layer(rng, _NORMAL_HEIGHT, layer) < math.exp(-x * x / 2):
            return x


@helper
def gamma(rng: Stream, shape: float) -> float:
    """Draw Gamma(shape, 1), for shape ≥ 1."""
    d = shape - 1 / 3
    spread = 1 / math.sqrt(9 * d)
    while True:
        x = normal(rng)
        w = spread * x
        if w <= -1:
            continue
        u, growth = uniform(rng), w * (3 + w * (3 + w))
        # The log of the acceptance ratio is −x⁴/(108 d) to first order, and above −x⁴/(90 d) here.
        if w > -0.2 and 90 * d * (1 - u) > (x * x) ** 2:
            return d + d * growth
        if math.log(u) < x * x / 2 + d * (3 * math.log1p(w) - growth):
            return d + d * growth


@inline
def _invert(rng: Stream, first: float, ratio: float, shrink: float) -> float:
    """Invert the law with P(0) = first and P(k + 1)/P(k) = (ratio − shrink·k)/(k + 1)."""
    while True:
        u, term = uniform(rng), first
        for k in range(len(_RECIPROCAL)):
            if u <= term:
                return float(k)
            u -= term
            term *= (ratio - shrink * k) * _RECIPROCAL[k]
            if term <= 1e-30:  # rounding left u above the whole sum
                break


@inline
def _propose(rng: Stream, mean: float, shift: float, a: float, b: float) -> tuple[float, float]:
    """Return a candidate of transformed rejection, and its uniform's distance from the nearer end."""
    u = uniform(rng) - 0.5
    inset = 0.5 - abs(u)
    whole = np.floor(mean)
    return whole + np.floor((2 * a / inset + b) * u + (mean - whole) + shift), inset


@inline
def poisson_offset(mean: float, z: float) -> float:
    """Return a Poisson's quantile at normal score z, less its mean and before rounding down."""
    root, z2 = math.sqrt(mean), z * z
    third = -8 / 405 + z2 * (7 / 810 + z2 / 270)
    return root * z + (1 / 3 + z2 / 6) + (third - root * z * (1 / 36 + z2 / 72)) / mean


@inline
def poisson(rng: Stream, mean: float) -> float:
    """Draw a Poisson count: exactly below LARGE_MEAN, and within 1e-8 in total variation above it."""
    if mean < LARGE_MEAN:
        return _exact_poisson(rng, mean)
    whole = np.floor(mean)
    return whole + np.floor(mean - whole + poisson_offset(mean, normal(rng)))


@helper
def _exact_poisson(rng: Stream, mean: float) -> float:
    if mean < _SMALL_MEAN:
        return _invert(rng, math.exp(-mean), mean, 0.0)
    b = 0.931 + 2.53 * math.sqrt(mean)
    a = -0.059 + 0.02483 * b
    while True:
        k, inset = _propose(rng, mean, 0.43, a, b)
        v = uniform(rng)
        if inset >= 0.07 and (0.9277 - v) * (b - 2) >= 3.6224:
            return k
        if k < 0 or (inset < 0.013 and v > inset):
            continue
        hat = (1.1239 + 1.1328 / (b - 3.4)) / (a / (inset * inset) + b)
        if math.log(v * hat) <= log_poisson_pmf(k, mean, k - mean):
            return k


@inline
def _log_binomial_weight(k: float, n: float, mean: float) -> float:
    """A binomial is two Poissons conditioned on their sum, so this is its log-pmf up to a constant."""
    return log_poisson_pmf(k, mean, k - mean) + log_poisson_pmf(n - k, n - mean, mean - k)


@helper
def _binomial_below_half(rng: Stream, n: float, p: float) -> float:
    mean = n * p
    if mean < _SMALL_MEAN:
        odds = p / (1 - p)
        return _invert(rng, math.exp(n * math.log1p(-p)), n * odds, odds)
    deviation = math.sqrt(mean * (1 - p))
    b = 1.15 + 2.53 * deviation
    a = -0.0873 + 0.0248 * b + 0.01 * p
    while True:
        k, inset = _propose(rng, mean, 0.5, a, b)
        v = uniform(rng)
        if k < 0 or k > n:
            continue
        if inset >= 0.07 and (0.92 - v) * b >= 4.2:
            return k
        hat = (2.83 + 5.1 / b) * deviation / (a / (inset * inset) + b)
        mode = np.floor((n + 1) * p)
        if math.log(v * hat) <= _log_binomial_weight(k, n, mean) - _log_binomial_weight(mode, n, mean):
            return k


@inline
def binomial(rng: Stream, n: float, p: float, q: float) -> float:
    """Draw Binomial(n, p). `q` is 1 − p, given apart to keep its digits."""
    rarer = _binomial_below_half(rng, float(n), min(p, q))
    return rarer if p <= q else n - rarer


@inline
def geometric(rng: Stream, rate: float) -> float:
    """Draw X ≥ 0 with P(X ≥ x) = exp(−rate·x). It is infinite at rate 0."""
    return np.floor(exponential(rng) / rate)


@inline
def log_reciprocal(p: float, q: float) -> float:
    """Return −log p, given q = 1 − p too: the `geometric` rate of a streak of events of chance p."""
    return -math.log(p) if q > 0.01 else math.log1p(q / p)


@inline
def streak_rate(theta: float, failure: float) -> float:
    """Return −log θ where jumping from failure to failure beats playing by words, and otherwise infinity."""
    return log_reciprocal(theta, failure) if failure < _RARE_FAILURE else math.inf
