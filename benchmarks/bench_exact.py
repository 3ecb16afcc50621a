"""Exact curves, limits and verdicts, beside Euler summation in numba."""

from functools import partial

import numpy as np

from benchmarks.harness import Row, time_call
from pipeline import exact
from pipeline.exact.runs.nodes import nodes_for
from pipeline.policies import FixedRun, GrowingRun, HeavyRun, RandomRun
from pipeline.policies.failure_runs import _pascal_lengths
from pipeline.policies.long_run_gap import log_xi_moment
from pipeline.policies.m_dist import Mass, Poisson, Tail
from pipeline.priors import Beta, Discrete, LogitNormal, Uniform, WeibullOdds
from pipeline.simulation import checkpoint_grid
from tests.exact.euler_inversion import by_euler

GRID = checkpoint_grid(10**15, 4)
BASELINE = "unchecked Euler summation in numba"


def _cells(rng):
    """Yield cells on fresh parameters, each with the most seconds that its 61 checkpoints may take."""

    def shape():
        return round(rng.uniform(0.5, 4), 2)

    def c():
        return round(rng.uniform(0.5, 1), 2)

    yield Beta(shape(), shape()), FixedRun(int(rng.integers(1, 11))), 0.3
    yield Beta(shape(), shape(), c()), GrowingRun(), 0.3
    yield Beta(shape(), shape(), c()), GrowingRun("sqrt"), 0.3
    yield Beta(shape(), shape(), c()), GrowingRun("log", 3), 0.3
    yield Beta(shape(), shape(), c()), GrowingRun("linear", 0.25), 0.3
    yield LogitNormal(0, shape() / 2, c()), RandomRun(Poisson(shape())), 0.3
    yield WeibullOdds(1 + shape(), 1, 0.5), RandomRun(Mass(2)), 0.3
    yield Beta(shape(), shape(), 0.1), GrowingRun(), 5
    yield WeibullOdds(2, 1, 0.1), RandomRun(Tail()), 5
    yield Beta(shape(), shape(), c()), HeavyRun(0.7), 5
    yield Uniform(0, 0.02), GrowingRun(), 5
    yield Beta(0.05, 0.05), FixedRun(200), 0.3
    yield Beta(500, 500), RandomRun(Tail()), 0.3
    yield Discrete(rng.random(1000), rng.dirichlet(np.ones(1000))), GrowingRun(), 0.3


def _doubling(arm):
    return 2.0 ** min(arm, 100)


def _jumping(arm):
    return 5 if arm < 10**6 else 40


def _cold(function, prior, policy, grid):
    nodes_for.cache_clear()
    _pascal_lengths.cache_clear()
    return function(prior, policy, grid)


def _case(prior, policy, grid):
    law = prior.label if len(prior.label) < 60 else f"{len(prior.atoms.theta):,} atoms"
    return f"{len(grid):,} checkpoints, {law}, {policy.label}"


def _beside_euler(prior, policy, most_seconds, grid):
    """Euler summation is right only far above the runs, so it is timed at every n and checked there."""
    found, far = {}, grid[1:] >= 10**7
    repeats = 5 if isinstance(policy, FixedRun) else 2
    theirs = time_call(lambda: found.update(theirs=by_euler(prior, policy, grid[1:])), repeats, warm=False)
    ours = time_call(lambda: found.update(ours=_cold(exact.expected_regret, prior, policy, grid)), repeats)
    np.testing.assert_allclose(found["ours"][1:][far], found["theirs"][far], rtol=1e-6)
    case = _case(prior, policy, grid)
    return Row(
        "expected_regret", "python", case, ours, BASELINE, theirs, min_speedup=2, max_seconds=most_seconds
    )


def _alone(prior, policy, grid, most_seconds=None):
    """Time a case that Euler summation gets wrong or cannot finish, and check it against single counts."""
    curves = []
    timing = time_call(lambda: curves.append(_cold(exact.exact_curves, prior, policy, grid)), 1, warm=False)
    some = slice(None, None, len(grid) // 3)
    alone = [exact.expected_regret(prior, policy, n) for n in grid[some]]
    assert np.isfinite(curves[0]).all()
    np.testing.assert_allclose(curves[0].expected_regret[some], alone, rtol=1e-6)
    return Row(
        "all three exact curves", "python", _case(prior, policy, grid), timing, max_seconds=most_seconds
    )


def _rare_successes(rng, count):
    """Yield the slowest and the median curve on priors with c ≥ 0.5 and a mean down to 1e-5."""

    def between(low, high):
        return float(f"{low * (high / low) ** rng.random():.2g}")

    for policies in (
        [FixedRun(int(between(1, 1000))) for _ in range(count)],
        [GrowingRun()] * count,
        [RandomRun(rng.choice([Tail, Mass, Poisson])(between(1, 3))) for _ in range(count)],
    ):
        timed = []
        for policy in policies:
            prior = Beta(between(0.03, 3), between(3, 3000), rng.choice([1, between(0.5, 1)]))
            call = partial(_cold, exact.expected_regret, prior, policy, GRID)
            timed.append((time_call(call, 2, warm=False), _case(prior, policy, GRID)))
        timed.sort(key=lambda pair: pair[0].seconds)
        for place, (timing, case) in (("worst", timed[-1]), ("median", timed[count // 2])):
            yield Row("expected_regret", "python", f"{place} of {count}: {case}", timing, max_seconds=0.3)


def _verdicts(rng, count):
    priors = [
        Beta(1, b, c) for b, c in zip(rng.uniform(1, 9, count), rng.choice([0.7, 1], count), strict=True)
    ]

    def decide():
        log_xi_moment.cache_clear()
        return [exact.verdict(prior, FixedRun(1)) for prior in priors]

    for prior, found in zip(priors, decide(), strict=True):
        assert prior.c < 1 or abs(found.limit - 1 / prior.b) < 1e-12
    return Row("limit and verdict", "python", f"each of {count:,} cells", time_call(decide).per(count))


def rows(quick):
    rng = np.random.default_rng(0 if quick else None)
    cells = list(_cells(rng))[: 1 if quick else None]
    for prior, policy, _ in cells[:2]:  # compile both sides
        by_euler(prior, policy, [100])
        exact.exact_curves(prior, policy, [100])
    for cell in cells:
        yield _beside_euler(*cell, GRID)
    yield _verdicts(rng, 20 if quick else 2000)
    if quick:
        return
    yield _beside_euler(*cells[0][:2], None, checkpoint_grid(10**15, 700))
    yield _alone(*cells[0][:2], np.arange(1, 10**5 + 1))
    yield _alone(*cells[0][:2], np.arange(1, 10**6 + 1))
    yield _alone(Beta(0.05, 0.05), HeavyRun(0.05), GRID, 5)
    yield _alone(Uniform(), HeavyRun(0.2), GRID, 5)
    yield _alone(Uniform(), HeavyRun(0.5), GRID, 5)
    yield _alone(Beta(0.05, 0.05), FixedRun(10**9), GRID, 0.3)
    yield _alone(Discrete([0, 0.9], [0.999, 0.001]), FixedRun(200), GRID, 0.3)
    exact.exact_curves(Discrete([0, 0.9], [0.999, 0.001]), GrowingRun(), [10**5])
    yield _alone(Discrete([0, 0.9], [0.999, 0.001]), GrowingRun(), GRID, 0.3)
    yield _alone(Beta(1, 1000), GrowingRun(), GRID, 0.3)
    for policy in (GrowingRun("log", 0.5), GrowingRun(_doubling), GrowingRun(_jumping)):
        exact.exact_curves(Uniform(), policy, [100])
        yield _alone(Uniform(0, 0.6), policy, GRID, 0.3)
    for policy in (GrowingRun("sqrt"), GrowingRun("log", 3)):
        yield _alone(Beta(1, 100), policy, GRID, 0.3)
        yield _alone(Beta(1, 1000), policy, GRID, 0.3)
    yield _alone(Uniform(0, 3e-4), GrowingRun("sqrt"), GRID, 5)
    yield _alone(Beta(1, 1000), RandomRun(Tail()), GRID, 0.3)
    yield from _rare_successes(rng, 60)
    yield Row(
        "smallest_k",
        "python",
        "beta(1, 3, c=0.8), eps=1e-6",
        time_call(lambda: exact.smallest_k(Beta(1, 3, 0.8), 1e-6)),
    )
