"""One arm with n pulls left and no discount: its index λ_n, and the stopping rule that attains it.

λ_n is the largest E[successes]/E[pulls] over stopping times from 1 to n. It is the root of the surplus, the
largest E Σ(θ − λ) over those times, which is convex in λ with slope −E[pulls].

Let the pulls be tosses of a coin with chance λ, and L the likelihood ratio of θ to that coin. Over the prior,
r⁺ = E[(θ − λ)⁺ L] and r⁻ = E[(λ − θ)⁺ L]. After t pulls, the best rule falls short of one that knows θ by

    C(t) = min((n − t)·r⁺, r⁻ + E C(t + 1)).

Nothing in that cancels, and only states that the coin can reach matter. An arm that fails at once is worse
than a fresh one and is left, so the recursion starts from a first success.

Past `EXACT_HORIZON` the rule looks at the arm in growing steps, and may take back each step once it has seen
it. That, the cost of 0 outside the band, and the last step of the search can only raise the index.
"""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from pipeline.checks import InputError, whole_number
from pipeline.gittins.accuracy import real_array
from pipeline.gittins.finite_horizon.kernels import Counts, least_cost
from pipeline.gittins.finite_horizon.looks import look_times, looks_at
from pipeline.gittins.finite_horizon.prior_sides import SureReward, TabulatedPrior, sides, tabulated
from pipeline.priors.base import Floats, Prior
from pipeline.priors.families import Beta

EXACT_HORIZON = 1_000
INDEX_EXACT_HORIZON = 10_000
MAX_INDICES = 100_000
_LOOKS_PER_DOUBLING = 16
_ROUGH_LOOKS_PER_DOUBLING = 4
# As shares of the distance from λ to a typical better arm.
_EXACT_TOLERANCE, _TOLERANCE, _ROUGH_TOLERANCE, _RESOLUTION = 3e-7, 2e-5, 0.15, 1e-3
# This share of the tolerance is added to the index's bound, for the errors of quadrature and rounding.
_SAFETY = 0.2
# A rule that keeps almost no arm must not owe a surplus to the error of its cost, which is below this share.
_COST_ERROR = 1e-12
_LEAST_FLOAT = 5e-324
_MOST_PASSES = 500
# A normal walk passes a distant level by this many standard deviations of its step, on average.
_OVERSHOOT = 0.5826


class Stopping(NamedTuple):
    """λ_n, a lower bound on c − λ_n, and the knots of a rising curve below which the rule stops."""

    fresh_index: float
    least_gap: float
    failures: Floats
    successes: Floats


class _Tail(NamedTuple):
    """E[θ·(θ − λ)⁺] and E[θ; θ > λ], as λ falls from c through the prior's points to 0."""

    theta: Floats
    shortfall: Floats
    excess: Floats
    mass: Floats


class _Pass(NamedTuple):
    """The best rule at some λ. Its own ratio, E[successes]/E[pulls], is λ + step: Newton's next value."""

    level: SureReward
    step: float
    edge: Floats

    @property
    def root_odds(self) -> float:
        return _odds(self.level.value + self.step, self.level.gap - self.step)


@lru_cache(maxsize=16)
def _tail(prior: Prior) -> _Tail:
    points = tabulated(prior).points
    theta, shortfall = np.r_[prior.c, points.theta, 0.0], np.r_[0.0, points.shortfall, prior.c]
    fall = np.where(theta[1:] < shortfall[1:], -np.diff(theta), np.diff(shortfall)).clip(0)
    mass = np.cumsum(np.r_[0.0, points.weight * points.theta])
    return _Tail(theta, shortfall, np.r_[0.0, np.cumsum(mass * fall)], mass)


def _tail_at(tail: _Tail, level: SureReward) -> tuple[float, float]:
    """Return the excess and the mass at this λ."""
    above = tail.theta - level.value if level.value < level.gap else level.gap - tail.shortfall
    last = min(max(int(np.count_nonzero(above > 0)) - 1, 1), len(tail.mass) - 1)
    return tail.excess[last] + tail.mass[last] * max(above[last], 0), tail.mass[last]


def _level(c: float, odds: float) -> SureReward:
    gap = c * expit(-odds)
    return SureReward(c * expit(odds), gap, 1 - c + gap)


def _odds(value: float, gap: float) -> float:
    """Return log(λ/(c − λ)), the scale of the search, as it keeps the digits of both."""
    return math.log(max(value, _LEAST_FLOAT)) - math.log(max(gap, _LEAST_FLOAT))


def _odds_where(tail: _Tail, rising: Floats, target: float) -> float:
    """Return where a column of the tail meets the target. Each of λ and c − λ is read from its small end."""
    value = np.interp(-target, -rising[::-1], tail.theta[::-1])
    return _odds(value, np.interp(target, rising, tail.shortfall))


def _pass(table: TabulatedPrior, c: float, times: Counts, level: SureReward, resolution: float) -> _Pass:
    horizon = int(times[-1]) + 1
    poor, good = sides(table, level, max(resolution, math.sqrt(level.value * level.failure / horizon)))
    looks = looks_at(times, (level.value, level.failure))
    nodes, states, rises = max(len(poor.weight), len(good.weight), 1), looks.states.max(), looks.rises.max()
    bands, edge = np.zeros((5, 2 * (states + rises))), np.empty(len(times))
    tables, terms = np.zeros((2, 2 * states * nodes)), max(nodes, rises) + 4
    least_cost(looks, poor, good, bands, tables, np.empty(terms, int), np.empty(terms), edge)
    failing = table.points.weight * (1 - c + table.points.shortfall)
    ideal_gain = horizon * np.sum(good.weight * good.distance) * (1 - _COST_ERROR)
    surplus = np.sum(failing * table.points.above(level)) + (ideal_gain - bands[0, 0])
    pulls = failing.sum() + (horizon * good.weight.sum() + bands[0, 1])
    return _Pass(level, float(surplus / max(pulls, 1)), edge)


def _search(
    prior: Prior, times: Counts, odds: float, bracket: tuple[float, float], tolerance: float
) -> tuple[_Pass, float]:
    """Return the best rule found, and a lower bound on c − λ_n. `odds` is a guess at λ_n, in the bracket.

    Every rule's own ratio is at most λ_n, and every λ with no surplus is at least λ_n. The two close in.
    Where arms are nearly alike, the rule for a λ just above the root is useless, so both are kept.
    """
    table, tail, best, was_below = tabulated(prior), _tail(prior), None, False
    low, high = bracket
    for _ in range(_MOST_PASSES):
        odds = min(max(odds, low), high)
        level = _level(prior.c, odds)
        excess, mass = _tail_at(tail, level)
        # The scale is the distance to a typical better arm, held within what floats and the ends allow.
        room = min(level.value, level.gap)
        scale = min(max(excess / mass, 1e-6 * room), room)
        found = _pass(table, prior.c, times, level, _RESOLUTION * scale)
        best = found if best is None or found.root_odds > best.root_odds else best
        low = max(low, best.root_odds)
        if found.step <= 0:
            high = odds
        else:
            was_below = True
        width = tolerance * scale * prior.c / level.value / level.gap
        if high - low < width:
            return best, _level(prior.c, high + _SAFETY * width).gap
        odds = low + width / 2
        if abs(found.step) * mass > 0.05 * excess and (found.step > 0 or not was_below):
            # The surplus is nearly linear in the excess, even where a thin tail makes it steep in λ.
            aim = min(max(excess - found.step * mass, excess / 30), 6 * excess)
            further = _odds_where(tail, tail.excess, aim)
            odds = max(odds, further if further < high else (odds + high) / 2)
    raise ArithmeticError(f"The index of {prior.label} for {times[-1] + 1} pulls did not converge.")


def _knots(found: _Pass, times: Counts) -> tuple[Floats, Floats]:
    """Return the failures and successes on the edge of a rule that looks at every pull."""
    success, failure = found.level.value, found.level.failure
    edge = np.append(-0.5, found.edge[1:-1])
    failures, successes = times[: len(edge)] - edge, 1 + edge
    # Seeing every pull, a rule can wait for the walk's overshoot, or for half a step if outcomes are rare.
    variance = (np.diff(times, prepend=-1)[: len(edge)] - 1) * (success * failure)
    slack = _OVERSHOOT * variance / np.sqrt(1 + variance)
    if success < failure:
        failures = failures + slack / success
    else:
        successes = successes - slack / failure
    return np.maximum.accumulate(failures), np.maximum.accumulate(successes)


@lru_cache(maxsize=2048)
def best_stopping(prior: Prior, horizon: int, exact_horizon: int = EXACT_HORIZON) -> Stopping:
    """Return a fresh arm's index and its rule, which sees every pull if `horizon` ≤ `exact_horizon`."""
    points, tail = tabulated(prior).points, _tail(prior)
    mean, gap = float(np.sum(points.weight * points.theta)), float(np.sum(points.weight * points.shortfall))
    average = SureReward(mean, gap, 1 - prior.c + gap)
    # Learning θ at a first success would lift the index no further than this.
    lift = horizon * _tail_at(tail, average)[0]
    if lift <= 1e-10 * min(mean, gap):
        return Stopping(mean, gap - lift, np.array([0.5]), np.array([0.5]))

    # The guess weighs a good arm's gain against the search for it, which is longer if arms are alike.
    likeness = (
        average.failure * mean**2 / max(np.sum(points.weight * points.above(average) ** 2), _LEAST_FLOAT)
    )
    odds = _odds_where(tail, horizon * tail.excess - (4 + 5 * likeness) * (tail.theta - mean), 0)
    bracket = _odds(mean, gap), _odds(prior.c, gap / horizon / 2)
    rough_times = look_times(horizon - 1, _ROUGH_LOOKS_PER_DOUBLING)
    odds = _search(prior, rough_times, odds, bracket, _ROUGH_TOLERANCE)[0].root_odds
    times = look_times(horizon - 1, _LOOKS_PER_DOUBLING + exact_horizon**2 // (4 * horizon))
    best, least_gap = _search(
        prior, times, odds, bracket, _EXACT_TOLERANCE if horizon <= exact_horizon else _TOLERANCE
    )
    return Stopping(float(max(best.level.value + best.step, mean)), float(least_gap), *_knots(best, times))


def finite_horizon_index(a: ArrayLike, b: ArrayLike, horizon: ArrayLike) -> Any:
    """Return the index of a Beta(a, b) arm with `horizon` pulls left and no discount. Broadcasts.

    It is the largest E[successes]/E[pulls] over rules that pull the arm from 1 to `horizon` times: the sure
    reward a pull that is just as good as the arm. a and b run from 0.001 to 1e6, and `horizon` to 1e15.
    Up to 10,000 pulls the error is below 1e-7. Past that the index is too high, by up to about 2% of its
    distance from 1. Each distinct arm takes 5 to 500 ms.

    >>> finite_horizon_index(1, 1, [1, 2, 10]).round(4).tolist()
    [0.5, 0.5556, 0.6981]
    """
    arrays = [real_array(name, values) for name, values in (("a", a), ("b", b), ("horizon", horizon))]
    try:
        states = np.stack(np.broadcast_arrays(*arrays), axis=-1)
    except ValueError:
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise InputError(f"a, b and horizon have shapes {shapes}. Use shapes that broadcast.") from None
    distinct, places = np.unique(states.reshape(-1, 3), axis=0, return_inverse=True)
    if len(distinct) > MAX_INDICES:
        raise InputError(f"{len(distinct):,} indices are past the limit of {MAX_INDICES:,}. Ask for fewer.")
    arms = [(Beta(a, b), whole_number("horizon", left, 1)) for a, b, left in distinct.tolist()]
    indices = np.array([best_stopping(*arm, INDEX_EXACT_HORIZON).fresh_index for arm in arms])
    return indices[places].reshape(states.shape[:-1]) if states.ndim > 1 else float(indices[0])
