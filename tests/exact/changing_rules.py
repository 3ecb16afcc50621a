"""Boundaries that change as the run goes on: examples with reference values, random ones, and slow twins."""

import math
from collections import defaultdict
from functools import cache

import numpy as np

from pipeline.policies.epochs import EPOCH_STARTS, CountedIn, Epochs
from pipeline.priors import Beta, Discrete
from tests.exact.boundaries.cases import corners_at, random_boundary


def by_root_of_pulls(failures, pulls_before):
    return max((failures - 0.5 * math.sqrt(failures)) * math.sqrt(pulls_before), failures**2)


def by_arms(failures, arms_before):
    return max((failures - 0.5 * math.sqrt(failures)) * arms_before / 2, failures**2)


def by_fourth_root_of_pulls(failures, pulls_before):
    searching = 0.7 * (failures - math.sqrt(failures / 2)) * pulls_before**0.25
    return max(searching, failures ** (4 / 3) - failures)


def nearing_three_fifths(failures, pulls_before):
    return 1.5 * failures * (1 - (pulls_before + failures + 4) ** -0.4) - 2 * math.sqrt(failures)


def by_log_of_arms(failures, arms_before):
    return failures * (1 + 0.1 * math.log2(1 + arms_before)) - 1.5


# From a separate computation. At NEAR, the regret and the arms come from a recursion over every pull, and are
# good to 1e-7. At FAR, the regret comes from a separate solver on cells of time, and is good to 2e-3.
NEAR, FAR = [10, 100, 1000, 3000], [10**9, 10**14]
REFERENCE = {
    by_root_of_pulls: (
        Beta(1, 1),
        [[3.3613783, 15.973875, 60.263283, 108.84628], [2.9607362, 9.2831743, 30.387437, 53.772909]],
        [66610, 2.1111e7],
    ),
    by_arms: (
        Beta(1, 1),
        [[3.3613783, 16.356974, 63.675759, 116.72836], [2.9607362, 8.626611, 27.145925, 47.977943]],
        [74737, 2.3628e7],
    ),
    by_fourth_root_of_pulls: (
        Beta(1, 3),
        [[6.6399666, 48.786678, 317.67025, 749.15283], [4.1787651, 22.450116, 127.06276, 309.15609]],
        [1.0828e7, 6.1734e10],
    ),
    nearing_three_fifths: (
        Beta(1, 1, 0.6),
        [[2.8046431, 16.403148, 76.024938, 152.46921], [1.3760661, 4.8185664, 20.798538, 42.272538]],
        [2.7253e5, 1.934e8],
    ),
    by_log_of_arms: (
        Discrete([0.25, 0.75], [0.9, 0.1]),
        [[4.091276, 17.268213, 18.562006, 18.562006], [2.7860335, 11.363375, 12.700148, 12.700148]],
        [18.562, 18.562],
    ),
}
# The mean regret of 200,000 plain runs of 1e6 pulls, and its standard error.
SIMULATED = {by_root_of_pulls: (2105.01, 2.9), by_arms: (2344.14, 4.1)}


def random_epochs(seed, counted_in, c, horizon):
    """Return epochs whose boundaries have nothing to do with one another."""

    @cache
    def boundary(start):
        return random_boundary(np.random.default_rng([seed, start]), c, horizon)

    return Epochs(counted_in, EPOCH_STARTS, boundary)


def leaving_at(counted_in, failures_after):
    """Return epochs that leave every arm at one count of failures, a function of the epoch's start."""
    return Epochs(counted_in, EPOCH_STARTS, lambda start: corners_at([failures_after(start)], [np.inf]))


def rounded_down(count):
    return 1 << count.bit_length() >> 1


def state_by_state(prior, epochs, horizon, poor_up_to):
    """Return the regret, poor pulls and arms after each pull, from the chance of every state of the run."""
    needed = cache(lambda start, failures: float(epochs.boundary(start).at(failures)))
    in_play, opening, added = {}, {0: 1.0}, np.zeros((3, horizon))
    for pull in range(horizon):
        for arms, chance in opening.items():
            added[2, pull] += chance
            start = rounded_down(pull if epochs.counted_in is CountedIn.PULLS else arms)
            for theta, weight in zip(*prior.atoms, strict=True):
                in_play[arms, start, theta, 0, 0] = chance * weight
        following, opening = defaultdict(float), defaultdict(float)
        for (arms, start, theta, successes, failures), chance in in_play.items():
            added[:2, pull] += chance * (prior.c - theta), chance * (theta <= poor_up_to)
            following[arms, start, theta, successes + 1, failures] += chance * theta
            if successes < needed(start, failures + 1):
                opening[arms + 1] += chance * (1 - theta)
            else:
                following[arms, start, theta, successes, failures + 1] += chance * (1 - theta)
        in_play = following
    return np.cumsum(added, axis=1)


def all_or_nothing(good, counted_in, failures_after, n):
    """Return the totals where θ is 1 with the chance `good`, and otherwise 0, under `leaving_at`."""
    regret, arms, pulls, opened = 0.0, 0.0, 0, 0
    while pulls < n:
        count = pulls if counted_in is CountedIn.PULLS else opened
        stay, left = failures_after(rounded_down(count)), max(2 * rounded_down(count), 1) - count
        in_epoch = -(-left // stay) if counted_in is CountedIn.PULLS else left
        whole = min(in_epoch, (n - pulls) // stay)
        reached = math.exp(opened * math.log1p(-good)) * -math.expm1(max(whole, 1) * math.log1p(-good)) / good
        regret, arms = regret + reached * (1 - good) * min(stay, n - pulls), arms + reached
        pulls, opened = pulls + max(whole, 1) * stay, opened + max(whole, 1)
    return regret, regret, arms
