"""The backward pass that gives a Normal arm's index for every number of pulls. See `index`."""

import math
from typing import NamedTuple

import numpy as np

from pipeline.gittins.accuracy import Floats
from pipeline.kernels.jit import helper, kernel, macro

# The grid's spacing is from half of this to all of it, in standard deviations of the mean's next step.
_SPACING = 0.2
_DEVIATIONS = 7.0
# The worth of being able to stop fades exponentially above the boundary. The grid spans so many e-folds.
_FOLDS = 13.0


def _gregory_weights(points: int) -> Floats:
    """Return the weights of a sum's first points that make it an integral, to this order in the spacing."""
    coefficients = [1.0]  # of x/log(1 + x)
    for n in range(1, points + 1):
        coefficients.append(sum((-1) ** (k + 1) * coefficients[n - k] / (k + 1) for k in range(1, n + 1)))
    return np.array(
        [
            1 - sum(coefficients[n + 1] * (-1) ** (n - j) * math.comb(n, j) for n in range(j, points))
            for j in range(points)
        ]
    )


_END_WEIGHTS = _gregory_weights(12)


class Values(NamedTuple):
    """V at boundary + j·spacing. It is 0 below the boundary, and mean/(1 − γ) past the last point."""

    boundary: float
    spacing: float
    at: Floats


@macro
def _weighted(values: Values, discount: float, size: int) -> Floats:
    """Return so many values, each times its weight in the integral from the boundary up."""
    weighted = np.empty(size)
    for j in range(size):
        weighted[j] = (
            values.at[j] if j < len(values.at) else (values.boundary + j * values.spacing) / (1 - discount)
        )
    for j in range(len(_END_WEIGHTS)):
        weighted[j] *= _END_WEIGHTS[j]
    return weighted


@helper
def _chance(z: float, width: float) -> float:
    return width * math.exp(-z * z / 2) / math.sqrt(2 * math.pi)


@helper
def _boundary(later: Values, weighted: Floats, discount: float, step: float) -> float:
    """Return the mean at which one more pull is worth 0. That is convex, so Newton's steps fall to it."""
    mean, change, width = later.boundary, math.inf, later.spacing / step
    while change > -1e-8 * mean:
        worth, slope = mean, 1.0
        for j in range(min(len(weighted), int(_DEVIATIONS / width) + 1)):
            z = (later.boundary - mean) / step + j * width
            term = discount * weighted[j] * _chance(z, width)
            worth, slope = worth + term, slope + term * z / step
        change = worth / slope
        mean -= change
    return mean


@macro
def _one_pull_earlier(later: Values, discount: float, pulls: float, is_last: bool) -> Values:
    step = 1 / math.sqrt(pulls * (pulls + 1))
    width = later.spacing / step
    reach = int(_DEVIATIONS / width) + 1
    top = min(_DEVIATIONS / math.sqrt(pulls), step * (_DEVIATIONS + _FOLDS / math.sqrt(2 * (1 - discount))))
    size = 0 if is_last else int((top - later.boundary) / later.spacing)
    weighted = _weighted(later, discount, size + reach + 1)
    boundary = _boundary(later, weighted, discount, step)

    # Both grids have one spacing, so the expectation is a convolution.
    earlier, shift = np.empty(size), (later.boundary - boundary) / step
    for i in range(size):
        earlier[i] = boundary + i * later.spacing
    centre = int(shift / width)
    for offset in range(-reach - centre, 0 if is_last else reach - centre + 1):
        chance, first = discount * _chance(shift + offset * width, width), min(max(-offset, 0), size)
        source, target = weighted[first + offset :], earlier[first:]
        for i in range(len(target)):
            target[i] += chance * source[i]
    if 2 * width > _SPACING:
        return Values(boundary, later.spacing, earlier)
    for i in range(size // 2):
        earlier[i] = earlier[2 * i]
    return Values(boundary, 2 * later.spacing, earlier[: size // 2])


@kernel
def fill_bonuses(discount: float, fewest: float, depth: int, bonuses: Floats) -> None:
    """Set `bonuses[i]` to ν(fewest + i), from an arm that stops learning `depth` pulls past the last."""
    levels = len(bonuses) + depth
    values = Values(0.0, _SPACING / (fewest + levels + 1), np.empty(0))
    for level in range(levels - 1, -1, -1):
        values = _one_pull_earlier(values, discount, fewest + level, level == 0)
        if level < len(bonuses):
            bonuses[level] = -values.boundary
