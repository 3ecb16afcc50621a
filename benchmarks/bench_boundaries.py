"""Exact curves of boundary policies, beside a recursion over the whole lattice in numba."""

import itertools
import math

import numba
import numpy as np

from benchmarks.harness import Row, time_call
from pipeline.exact import exact_curves
from pipeline.policies import CBT, AlphaRate, Boundary, Gittins, HorizonIndex, KFailure, SuccessRun, TwoTarget
from pipeline.priors import Beta, Discrete, LogitNormal
from pipeline.simulation.checkpoints import checkpoint_grid
from pipeline.stays.outline import outline_of

ONE_BOUNDARY, TUNED = 1, 5


@numba.njit(fastmath=True)
def _whole_lattice(a, b, needed):
    """Return the regret on Beta(a, b) after each pull, from the posterior mean at every state."""
    n = len(needed)
    chances, after = np.zeros(n + 1), np.zeros(n + 1)
    shortfall, left, fresh = np.zeros(n), np.zeros(n + 1), np.zeros(n)
    chances[0], most = 1.0, 0
    for t in range(n):
        per_pull, failing = 1 / (a + b + t), 0.0
        after[0] = chances[0] * (a + t) * per_pull
        for f in range(most + 1):
            failed = chances[f] * (b + f) * per_pull
            after[f + 1] = failed + chances[f + 1] * (a + t - f - 1) * per_pull
            failing += failed
        shortfall[t] = failing
        if t - most < needed[most]:
            left[t + 1], after[most + 1] = after[most + 1], 0.0
        else:
            most += 1
        chances, after = after, chances
    regret, fresh[0] = np.zeros(n), 1.0
    for t in range(n):
        later_fresh, later_regret, chance = fresh[t:], regret[t:], fresh[t]
        for i in range(n - t):
            later_fresh[i] += chance * left[i]
            later_regret[i] += chance * shortfall[i]
    return np.cumsum(regret)


def squares(failures):
    return failures * failures


def wide_margin(failures, horizon):
    return 1.5 * failures - math.sqrt(failures * math.log(horizon))


def slowly_steeper(failures):
    return 0.1 * failures * math.log(failures)


def stairs(failures):
    return 300 * math.floor(1.23 * failures / 300)


def one_step(failures):
    return max(failures - 100, 103_000 if failures >= 100_000 else 0)


def _outline(prior, policy, horizon):
    """Each call has a horizon of its own, so that none finds the outline ready."""
    needed, horizons, found = policy.needed(prior, horizon), itertools.count(horizon), []
    timing = time_call(lambda: found.append(outline_of(needed, next(horizons))))
    assert (found[-1].successes == found[-1].at(found[-1].failures)).all()
    case = f"{len(found[-1].failures):,} knots to {horizon:.0e} pulls, {policy.label}"
    return Row("the outline of a boundary", "python", case, timing)


def _cells(shape):
    """Yield cells, each with the most seconds that its curve may take."""
    yield Beta(1, shape), KFailure(3), ONE_BOUNDARY
    yield Beta(1, shape), AlphaRate(0.1), ONE_BOUNDARY
    yield Beta(1, shape), KFailure(10**9), ONE_BOUNDARY
    yield Beta(1, shape, 0.6), AlphaRate(0.4), ONE_BOUNDARY
    yield Beta(1, shape, 1e-4), AlphaRate(0.99995), ONE_BOUNDARY
    yield Discrete([0.1 * shape, 0.75]), AlphaRate(0.25), ONE_BOUNDARY
    yield Beta(1, shape), Gittins(), ONE_BOUNDARY
    yield Beta(1, shape), Boundary(squares), ONE_BOUNDARY
    yield Beta(1, shape, 0.6), Boundary(one_step), ONE_BOUNDARY
    yield Beta(1, shape), SuccessRun(), TUNED
    yield Beta(1, shape), TwoTarget(), TUNED
    yield Beta(1, shape), CBT(), TUNED
    yield Beta(1, shape, 0.6), HorizonIndex(), TUNED
    yield LogitNormal(0, shape), HorizonIndex(), TUNED
    yield Beta(1, shape, 0.6), Boundary(wide_margin), TUNED


def _beside_the_lattice(shape, horizon, min_speedup):
    """That recursion needs a conjugate prior, and gives the regret alone, but at every n."""
    policy, n, found = AlphaRate(0.4), checkpoint_grid(horizon, 4), {}
    needed = policy.needed(Beta(), 1).at(np.arange(1, horizon + 1))
    # Each call has a prior of its own, so that none finds its quadrature ready.
    priors = [Beta(1, shape + 0.01 * call) for call in range(3, -1, -1)]
    ours = time_call(lambda: found.update(ours=exact_curves(priors.pop(0), policy, n)))
    theirs = time_call(lambda: found.update(theirs=_whole_lattice(1.0, shape, needed)), 2)
    regret, *_, error = found["ours"]
    assert np.all(abs(regret - found["theirs"][n - 1]) <= error)
    case = f"{len(n)} checkpoints to {horizon:,}, {Beta(1, shape).label}, {policy.label}"
    return Row(
        "exact curves of a boundary", "python", case, ours, "the whole lattice in numba", theirs, min_speedup
    )


def _curve(prior, policy, most_seconds, grid):
    """The time includes finding the boundary, where the policy solves for it."""
    found = []
    timing = time_call(lambda: found.append(exact_curves(prior, policy, grid)), 1, warm=False)
    assert np.isfinite(found).all()
    case = f"{len(grid)} checkpoints, {prior.label}, {policy.label}"
    return Row("exact curves of a boundary", "python", case, timing, max_seconds=most_seconds)


def rows(quick):
    shape = round(np.random.default_rng(0 if quick else None).uniform(1, 3), 2)
    yield _beside_the_lattice(shape, 100 if quick else 10**4, None if quick else 2)
    if not quick:
        yield _beside_the_lattice(shape, 10**5, 2)
        for policy in (Gittins(), HorizonIndex(), Boundary(slowly_steeper), Boundary(stairs)):
            yield _outline(Beta(1, 1, 0.6), policy, 10**15)
    yield _outline(Beta(), AlphaRate(0.4), 10**5 if quick else 10**15)
    for prior, policy, most_seconds in itertools.islice(_cells(shape), 2 if quick else None):
        exact_curves(Beta(2, 2), policy, [100, 10**5])  # compile
        yield _curve(prior, policy, most_seconds, checkpoint_grid(10**5 if quick else 10**15, 4))
