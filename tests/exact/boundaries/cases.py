"""Random priors and boundaries, from a generator."""

import numpy as np

from pipeline.policies.step_function import from_knots
from pipeline.priors import Beta, Discrete


def between(rng, low, high):
    return low * (high / low) ** rng.random()


def random_atoms(rng):
    theta = rng.choice([1, between(rng, 0.01, 1)]) * rng.random(rng.integers(2, 5))
    theta[0] = rng.choice([0, theta[0], theta[0], 1])
    return Discrete(theta, rng.dirichlet(np.ones(len(theta))))


def random_prior(rng):
    if rng.random() < 0.4:
        return random_atoms(rng)
    return Beta(between(rng, 0.3, 10), between(rng, 0.3, 10), rng.choice([1, between(rng, 0.01, 1)]))


def corners_at(failures, successes):
    """Return the boundary that rises to these successes at these failures, and is level between."""
    return from_knots(np.repeat(np.asarray(failures) - 1, 2), np.append(0, np.repeat(successes, 2)[:-1]))


def random_boundary(rng, c, horizon):
    """Return a straight, curved, jagged or stepped boundary, whose share of successes is somewhat below c."""
    share = c * (1 - between(rng, 1e-3, 0.5))
    slope, shape = share / (1 - share), rng.integers(5)
    failures = np.unique(np.geomspace(1, horizon, 500 if shape < 3 else rng.integers(3, 40)).round())
    line, noise = slope * failures, np.sqrt(failures * slope * (1 + slope))
    successes = [
        line - between(rng, 0.1, 10) * max(slope, 1),
        line - 3 * rng.random() * noise,
        line * (failures / between(rng, 10, horizon)) ** rng.uniform(-0.3, 0.5),
        line - rng.normal(1, 1, len(line)) * noise,
        np.where(failures < between(rng, 10, 10 * horizon), line, np.inf),
    ][shape]
    successes = np.maximum.accumulate(np.ceil(successes).clip(0))
    return corners_at(failures, successes) if shape == 4 else from_knots(failures, successes)
