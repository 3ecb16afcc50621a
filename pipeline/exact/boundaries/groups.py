"""A group of arms that is walked as one coin, and the likelihood ratios that turn its chances into theirs."""

import math
from typing import NamedTuple

from pipeline.exact.boundaries.arms import WeightedArms
from pipeline.exact.boundaries.counts import Band, Coin
from pipeline.kernels.jit import helper, inline
from pipeline.priors.base import Floats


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


class Departures(NamedTuple):
    """A finite law that stands for the stay's: amounts that leave, at their mean pulls, by row and total."""

    pulls: Floats
    amounts: Floats


@helper
def _log_ratios(arm: Coin, coin: Coin) -> tuple[float, float]:
    """Return those of a success and of a failure. They share one difference, so their roundings cancel."""
    better = arm.theta - coin.theta if coin.theta < 0.5 else coin.v - arm.v
    return _log_ratio(arm.theta, better, coin.theta), _log_ratio(arm.v, -better, coin.v)


@inline
def _log_ratio(chance: float, difference: float, other: float) -> float:
    return math.log1p(difference / other) if abs(difference) < other / 2 else math.log(chance / other)


@helper
def take_up(
    group: Group, arms: WeightedArms, ratios: Ratios, chances: Floats, band: Band, coin: Coin
) -> None:
    """Fill the group's ratios, and turn chances under another coin into those under the group's."""
    for arm in range(group.low, group.high):
        own = Coin(arms.theta[arm], arms.v[arm])
        ratios.per_success[arm], ratios.per_failure[arm] = _log_ratios(own, group.coin)
    per_success, per_failure = _log_ratios(group.coin, coin)
    for i in range(band.size):
        failures = band.first + i * band.spacing
        chances[i] *= math.exp(failures * per_failure + (band.pulls - failures) * per_success)


@helper
def record(
    group: Group,
    arms: WeightedArms,
    ratios: Ratios,
    band: Band,
    left: Floats,
    waited: Floats,
    start: float,
    found: Departures,
    row: int,
) -> None:
    """Fill a row with what leaves from the band's counts, having waited since `start`, over all the arms."""
    first_worse = group.low
    for arm in range(group.low, group.high):
        per_count = (ratios.per_failure[arm] - ratios.per_success[arm]) * band.spacing
        ratios.factor[arm], ratios.chance[arm], ratios.wait[arm] = math.exp(-abs(per_count)), 0.0, 0.0
        first_worse += per_count < 0
    # Horner's rule ends at each arm's largest ratio, so that only negligible terms underflow.
    for j in range(band.size):
        _horner_step(ratios, group.low, first_worse, left[band.size - 1 - j], waited[band.size - 1 - j])
        _horner_step(ratios, first_worse, group.high, left[j], waited[j])
    amounts, pulls = found.amounts[row], found.pulls[row]
    for total in range(3):
        amounts[total] = pulls[total] = 0.0
    for arm in range(group.low, group.high):
        failures = band.first + (arm >= first_worse) * (band.size - 1) * band.spacing
        ratio = math.exp(
            failures * ratios.per_failure[arm] + (band.pulls - failures) * ratios.per_success[arm]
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
