"""A group of arms that is walked as one coin, and the likelihood ratios that turn its chances into theirs."""

import math
from typing import NamedTuple

from pipeline.exact.boundaries.departures import Departures
from pipeline.exact.boundaries.failure_counts import Coin, CountGrid
from pipeline.kernels.jit import helper, inline
from pipeline.priors.base import Floats
from pipeline.stays.nodes import Nodes


class Group(NamedTuple):
    """The arms from `low` up to `high`."""

    low: int
    high: int
    coin: Coin


class Ratios(NamedTuple):
    """For each arm: its log-likelihood ratios to its group's coin, and room for Horner's rule."""

    per_success: Floats
    per_failure: Floats
    factor: Floats
    chance: Floats
    wait: Floats


@helper
def _log_ratios(arm: Coin, coin: Coin) -> tuple[float, float]:
    """Return those of a success and of a failure. They share one difference, so their roundings cancel."""
    better = arm.theta - coin.theta if coin.theta < 0.5 else coin.v - arm.v
    return _log_ratio(arm.theta, better, coin.theta), _log_ratio(arm.v, -better, coin.v)


@inline
def _log_ratio(chance: float, difference: float, other: float) -> float:
    return math.log1p(difference / other) if abs(difference) < other / 2 else math.log(chance / other)


@helper
def take_up(group: Group, arms: Nodes, ratios: Ratios, chances: Floats, grid: CountGrid, coin: Coin) -> None:
    """Fill the group's ratios, and turn chances under another coin into those under the group's."""
    for arm in range(group.low, group.high):
        own = Coin(arms.theta[arm], arms.v[arm])
        ratios.per_success[arm], ratios.per_failure[arm] = _log_ratios(own, group.coin)
    per_success, per_failure = _log_ratios(group.coin, coin)
    for i in range(grid.size):
        failures = grid.first + i * grid.spacing
        chances[i] *= math.exp(failures * per_failure + (grid.pulls - failures) * per_success)


@helper
def record(
    group: Group,
    arms: Nodes,
    ratios: Ratios,
    grid: CountGrid,
    left: Floats,
    waited: Floats,
    start: float,
    found: Departures,
    row: int,
) -> None:
    """Fill a row with what leaves from the grid's counts, having waited since `start`, over all the arms."""
    first_better = group.low
    for arm in range(group.low, group.high):
        per_count = (ratios.per_failure[arm] - ratios.per_success[arm]) * grid.spacing
        ratios.factor[arm], ratios.chance[arm], ratios.wait[arm] = math.exp(-abs(per_count)), 0.0, 0.0
        first_better += per_count >= 0
    # Horner's rule ends at each arm's largest ratio, so that only negligible terms underflow.
    for j in range(grid.size):
        _horner_step(ratios, group.low, first_better, left[j], waited[j])
        _horner_step(ratios, first_better, group.high, left[grid.size - 1 - j], waited[grid.size - 1 - j])
    amounts, pulls = found.amounts[row], found.pulls[row]
    for total in range(3):
        amounts[total] = pulls[total] = 0.0
    for arm in range(group.low, group.high):
        failures = grid.first + (arm < first_better) * (grid.size - 1) * grid.spacing
        ratio = math.exp(
            failures * ratios.per_failure[arm] + (grid.pulls - failures) * ratios.per_success[arm]
        )
        chance, wait = ratio * ratios.chance[arm], ratio * ratios.wait[arm]
        for total in range(3):
            amounts[total] += arms.amounts[arm, total] * chance
            pulls[total] += arms.amounts[arm, total] * wait
    for total in range(3):
        pulls[total] = start + (pulls[total] / amounts[total] if amounts[total] > 0 else 0.0)


@helper
def _horner_step(ratios: Ratios, low: int, high: int, left: float, waited: float) -> None:
    factor, chance, wait = ratios.factor[low:], ratios.chance[low:], ratios.wait[low:]
    for arm in range(high - low):
        chance[arm] = chance[arm] * factor[arm] + left
        wait[arm] = wait[arm] * factor[arm] + waited
