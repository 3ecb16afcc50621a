"""Holds every policy with an exact curve to the least regret, on random and awkward priors."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import stats

from pipeline import InputError, least_regret, policies
from pipeline.exact import exact_curves
from pipeline.priors import Beta, Discrete, LogitNormal, Prior, Scipy, Uniform, WeibullOdds

INDEX = policies.HorizonIndex()
CLOCKS = [policies.HorizonIndex(clock="pulls"), policies.HorizonIndex(clock="stay")]
# Rates of clicks, of faults and of mutations.
TINY_PRIORS = [
    Beta(2, 200),
    Beta(1, 1e4),
    Beta(0.5, 1e6),
    Uniform(0, 1e-3),
    Uniform(0, 1e-6),
    Beta(2, 3, 1e-8),
    LogitNormal(-10, 1),
    Discrete([1e-6, 1e-5], [0.99, 0.01]),
]
RIVALS = [
    policies.FixedRun(1),
    policies.FixedRun(6),
    policies.GrowingRun(),
    policies.RandomRun(),
    policies.HeavyRun(),
    policies.KFailure(),
    policies.AlphaRate(),
    policies.SuccessRun(),
    policies.TwoTarget(),
    policies.CBT(),
    policies.Gittins(),
]


class Finding(NamedTuple):
    prior: Prior
    n: int
    least: float
    regrets: dict  # by policy, where it has an exact value
    errors: dict


def _random_prior(family, generator):
    def scale(low, high):
        return float(f"{10 ** generator.uniform(low, high):.2g}")

    c = [1.0, min(scale(-1, 0), 1.0), scale(-6, -1)][generator.integers(3)]
    weights = 10 ** generator.uniform(-6 * generator.random(), 0, generator.integers(2, 7))
    weights /= weights.sum()
    if family == 0:
        return Beta(scale(-1, 1), scale(-1, 1), c)
    if family == 1:
        return Beta(scale(-2, 4), scale(-2, 4))
    if family == 2:
        return Uniform(c * (1 - scale(-4, -0.05)), c)
    if family == 3:
        return LogitNormal(round(generator.uniform(-8, 4), 1), scale(-1.5, 1), c)
    if family == 4:
        return WeibullOdds(scale(-0.5, 1), scale(-2, 1), c)
    if family == 5:
        return Discrete([c, *(c * generator.random(len(weights) - 1).round(2))], list(weights))
    if family == 6:
        return Discrete([c * (1 - scale(-5, -0.05)) for _ in weights], list(weights))
    # A histogram with a hole.
    heights = np.insert(weights, 1, 0)
    return Scipy(stats.rv_histogram((heights, np.linspace(0, c, len(heights) + 1)), density=False))


def survey(count, others=RIVALS):
    """Yield findings on so many random priors and the tiny ones, each at an n up to 1,000, 1e7 and 1e15."""
    for number in range(count + len(TINY_PRIORS)):
        generator = np.random.default_rng(number)
        prior = _random_prior(number % 8, generator) if number < count else TINY_PRIORS[number - count]
        checkpoints = (10 ** generator.uniform([0, 3, 7], [3, 7, 15])).round().astype(int)
        curves = {INDEX: exact_curves(prior, INDEX, checkpoints)}
        for rival in others:
            with suppress(InputError):  # some are undefined here, or past a limit
                curves[rival] = exact_curves(prior, rival, checkpoints)
        for i, n in enumerate(checkpoints.tolist()):
            known = {policy: at for policy, at in curves.items() if np.isfinite(at.expected_regret[i])}
            regrets = {policy: at.expected_regret[i] for policy, at in known.items()}
            errors = {policy: at.expected_regret_error[i] for policy, at in known.items()}
            yield Finding(prior, n, least_regret(prior, n), regrets, errors)


def below_the_bound(findings):
    return [
        (found.prior.label, found.n, policy.label, regret, found.least)
        for found in findings
        for policy, regret in found.regrets.items()
        if regret + found.errors[policy] < found.least
    ]
