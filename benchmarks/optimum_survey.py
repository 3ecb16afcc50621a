"""Holds every policy with an exact curve to the least regret, on random and awkward priors.

`python -m benchmarks.optimum_survey` prints how far `horizon_index` gets from the bound, and what beats it.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy import stats

from pipeline import InputError, least_regret, policies
from pipeline.exact import exact_curves
from pipeline.priors import Beta, Discrete, LogitNormal, Prior, Scipy, Uniform, WeibullOdds

INDEX = policies.HorizonIndex()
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


def survey(count):
    """Yield a finding at three checkpoints for each prior: one up to 1,000, one to 1e7 and one to 1e15."""
    for number in range(count):
        generator = np.random.default_rng(number)
        prior = _random_prior(number % 8, generator)
        checkpoints = (10 ** generator.uniform([0, 3, 7], [3, 7, 15])).round().astype(int)
        curves = {INDEX: exact_curves(prior, INDEX, checkpoints)}
        for rival in RIVALS:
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


def summary(findings):
    """Yield lines on the ratio of `horizon_index` to the bound, and on each policy that beats it."""
    rated = [found for found in findings if INDEX in found.regrets and found.least > 0]
    ratios = np.array([found.regrets[INDEX] / found.least for found in rated])
    worst = rated[ratios.argmax()]
    values = sum(len(found.regrets) for found in findings)
    yield f"{values:,} exact values; below the bound: {below_the_bound(findings) or 'none'}"
    yield f"horizon_index over the bound, in {len(rated)} cases: median {np.median(ratios):.3f}"
    yield f"  worst {ratios.max():.3f}, on {worst.prior.label} at n={worst.n:,}"
    for rival in RIVALS:
        savings = [
            (1 - found.regrets[rival] / found.regrets[INDEX], found.prior.label, found.n)
            for found in rated
            if rival in found.regrets
            and found.regrets[rival] + found.errors[rival] + found.errors[INDEX] < found.regrets[INDEX]
        ]
        if savings:
            most, label, n = max(savings)
            yield f"{rival.label} beats it in {len(savings)}, by at most {most:.2%}, on {label} at n={n:,}"


if __name__ == "__main__":
    print(*summary(list(survey(200))), sep="\n")
