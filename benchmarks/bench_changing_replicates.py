"""Replicates of changing boundaries, beside the same rule tuned to each checkpoint, and a plain loop."""

import itertools
import math
from functools import partial

from benchmarks.harness import Row, time_call
from pipeline.policies import Boundary, HorizonIndex
from pipeline.priors import Uniform
from pipeline.simulation import checkpoint_grid, sample_paths
from tests.simulation.plain_loop import pull_by_pull

FEATURE = "replicates of a changing boundary"
# A replicate's cost varies widely, so each timing takes as many as fit in these seconds.
SECONDS, SECONDS_IF_SLOW, MOST_REPLICATES = 1, 15, 20_000


def rising_bar(failures, pulls_before):
    return max((failures - 0.5 * math.sqrt(failures)) * math.sqrt(pulls_before), failures**2)


def rising_bar_tuned(failures, horizon):
    return max((failures - 0.5 * math.sqrt(failures)) * math.sqrt(horizon), failures**2)


def closing_in(failures, pulls_before):
    return 1.5 * failures * (1 - (pulls_before + failures + 4) ** -0.3) - 2 * math.sqrt(failures)


def closing_in_tuned(failures, horizon):
    return 1.5 * failures * (1 - (horizon + failures + 4) ** -0.3) - 2 * math.sqrt(failures)


def _cells():
    """Yield a prior, a changing rule, that rule with the horizon in it, and the seconds for each."""
    yield Uniform(), Boundary(rising_bar), Boundary(rising_bar_tuned), SECONDS
    yield Uniform(0, 0.6), Boundary(closing_in), Boundary(closing_in_tuned), 3 * SECONDS
    yield Uniform(), HorizonIndex(clock="pulls"), HorizonIndex(), SECONDS
    yield Uniform(0, 0.6), HorizonIndex(clock="pulls"), HorizonIndex(), SECONDS_IF_SLOW


def _per_replicate(prior, policy, grid, seconds):
    """An untimed pass builds the tables. The few epochs that it skips are built, and timed, in the next."""
    sampled = partial(sample_paths, prior, policy, grid, 0, range(MOST_REPLICATES))
    sampled(seconds=min(seconds, SECONDS))
    found = []
    timing = time_call(lambda: found.append(sampled(seconds=seconds)), 1, warm=False)
    paths = found[0]
    # Hoeffding's bound at 1e-10.
    assert (abs(prior.c * grid - paths.successes - paths.pseudo_regret) < 3.5 * grid**0.5).all()
    return timing.per(len(paths.successes))


def _beside_tuned(prior, changing, tuned, grid, seconds, min_speedup):
    ours, theirs = (_per_replicate(prior, policy, grid, seconds) for policy in (changing, tuned))
    case = f"to {grid[-1]:.0e}, {prior.label}, {changing.label}"
    return Row(FEATURE, "python", case, ours, f"tuned to each of {len(grid)} points", theirs, min_speedup)


def _beside_the_loop(prior, changing, grid, seconds, min_speedup):
    ours = _per_replicate(prior, changing, grid, seconds)
    pull_by_pull(prior, changing, grid, 0)  # compiles it, and finds the boundaries
    theirs = time_call(lambda: pull_by_pull(prior, changing, grid, 1), 1, warm=False)
    case = f"to {grid[-1]:.0e}, {prior.label}, {changing.label}"
    return Row(FEATURE, "python", case, ours, "numba loop", theirs, min_speedup)


def rows(quick):
    far, near = (checkpoint_grid(n, 4) for n in ((100, 100) if quick else (10**15, 10**9)))
    for prior, changing, tuned, seconds in itertools.islice(_cells(), 1 if quick else None):
        yield _beside_tuned(prior, changing, tuned, far, 0 if quick else seconds, None if quick else 0.5)
        yield _beside_the_loop(prior, changing, near, 0 if quick else SECONDS / 2, None if quick else 100)
