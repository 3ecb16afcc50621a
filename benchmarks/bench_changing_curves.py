"""Exact curves of boundaries that change with the pulls or the arms."""

import numpy as np

from benchmarks.harness import Row, time_call
from pipeline.exact import exact_curves
from pipeline.policies import Boundary, HorizonIndex
from pipeline.priors import Beta, Uniform
from pipeline.simulation import checkpoint_grid
from tests.exact.changing_rules import FAR, REFERENCE

ONE_RULE, WITH_INDEX_SOLVES = 5, 10


def _curve(prior, policy, grid, most_seconds, far_regrets=()):
    """The time includes finding each epoch's boundary."""
    exact_curves(Beta(2, 2), policy, [100, 20_000])  # compile
    found = []
    timing = time_call(lambda: found.append(exact_curves(prior, policy, grid)), 1, warm=False)
    assert np.isfinite(found).all()
    for n, regret in zip(FAR, far_regrets, strict=False):
        np.testing.assert_allclose(found[0].expected_regret[grid == n], regret, rtol=2e-3)
    case = f"{len(grid)} checkpoints, {prior.label}, {policy.label}"
    return Row("exact curves of a changing boundary", "python", case, timing, max_seconds=most_seconds)


def rows(quick):
    grid = checkpoint_grid(10**5 if quick else 10**15, 4)
    for needed, (prior, _, far_regrets) in list(REFERENCE.items())[: 1 if quick else None]:
        yield _curve(prior, Boundary(needed), grid, ONE_RULE, far_regrets)
    for prior in [] if quick else [Uniform(), Uniform(0, 0.6)]:
        yield _curve(prior, HorizonIndex(clock="pulls"), grid, WITH_INDEX_SOLVES)
