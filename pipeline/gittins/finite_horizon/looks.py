"""When the rule of `finite_horizon` sees the arm, which states it keeps, and how the coin moves."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import gammaln, xlog1py, xlogy

from pipeline.gittins.finite_horizon.kernels import Counts, Floats, Looks

# The coin leaves the band, or a step's range, with a chance below e^−depth.
_DEPTH = 32.0


@lru_cache(maxsize=8)
def look_times(pulls: int, per_doubling: int) -> Counts:
    """Return counts from 0 to `pulls`: the first 2 to 4 times `per_doubling`, and then so many a doubling."""
    stages = []
    while (step := pulls // (2 * per_doubling)) > 1:
        stages.append(pulls - step * np.arange(per_doubling))
        pulls -= step * per_doubling
    return np.concatenate([*stages, np.arange(pulls, -1, -1)])[::-1].copy()


def _most(pulls: Floats, chance: float, other: float) -> Floats:
    """Bound a binomial count by Bernstein's inequality, or by a Newton step from there on Chernoff's."""
    mean = pulls * chance + 1e-300
    excess = _DEPTH / 3 + np.sqrt(_DEPTH**2 / 9 + 2 * _DEPTH * mean * other)
    return np.minimum(np.minimum(mean + excess, (_DEPTH + excess) / np.log1p(excess / mean)), pulls)


def _range(pulls: Counts, spacing: Counts, coin: tuple[float, float]) -> tuple[Counts, Counts]:
    """Return the fewest successes within the coin's reach that `spacing` divides, and how many counts are."""
    most_successes, most_failures = (
        _most(pulls.astype(float), *order).astype(int) for order in (coin, coin[::-1])
    )
    least = -((most_failures - pulls) // spacing) * spacing
    return least, (most_successes - least) // spacing + 1


def _stirling(count: Floats) -> Floats:
    """Return log(count!) − count·log(count) + count, which keeps its digits at any size."""
    small, large = np.minimum(count, 200), np.maximum(count, 200)
    series = np.log(2 * math.pi * large) / 2 + (1 / 12 - 1 / (360 * large**2)) / large
    return np.where(count < 200, gammaln(small + 1) - xlogy(small, small) + small, series)


def _step_laws(steps: Counts, spacing: Counts, coin: tuple[float, float]) -> tuple[Counts, Counts, Floats]:
    """Return the binomial law of each step on the multiples of its spacing, by Loader's form of the pmf."""
    least, rises = _range(steps, spacing, coin)
    law, place = np.nonzero(np.arange(rises.max()) < rises[:, None])
    step = steps[law] * 1.0
    successes = (least[law] + spacing[law] * place) * 1.0
    failures = step - successes
    excess = successes - step * coin[0] if coin[0] < coin[1] else step * coin[1] - failures
    surprise = sum(
        xlog1py(count, np.maximum(sign * excess / (step * chance), -1 + 1e-16)) + _stirling(count)
        for count, sign, chance in ((successes, 1, coin[0]), (failures, -1, coin[1]))
    )
    chances = np.zeros((len(steps), rises.max()))
    chances[law, place] = np.exp(-surprise)
    return least, rises, chances / chances.sum(axis=1, keepdims=True)


def looks_at(pulls: Counts, coin: tuple[float, float]) -> Looks:
    """Return the looks at these times, for a coin with these chances of success and of failure."""
    steps = np.diff(pulls, prepend=-1, append=pulls[-1] + 1)
    # Keeping every h-th count is good to 1e-12 once the step before has a variance of 1.4h² + 9.
    widest = np.sqrt(np.maximum((steps[:-1] * (coin[0] * coin[1]) - 9) / 1.4, 1))
    spacing = 1 << np.log2(widest).astype(int)
    is_new = (np.diff(steps[1:], prepend=0) != 0) | (np.diff(spacing, prepend=0) != 0)
    laws = _step_laws(steps[1:][is_new], spacing[is_new], coin)
    lowest, states = _range(pulls, spacing, coin)
    return Looks(pulls, lowest, states, spacing, np.cumsum(is_new) - 1, *laws)
