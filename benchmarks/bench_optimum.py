"""The least regret, and the policy that nearly attains it.

`horizon_index` is timed for one replicate on one path, with its rule already solved on both sides.
"""

from functools import partial

import numpy as np

from benchmarks.harness import Row, time_call
from pipeline import least_regret, simulate
from pipeline.exact import no_recall_regret
from pipeline.gittins import finite_horizon_index
from pipeline.gittins.finite_horizon import best_stopping
from pipeline.kernels.jit import kernel
from pipeline.policies import HorizonIndex
from pipeline.policies.step_function import first_above, value_at
from pipeline.priors import Beta, Discrete, LogitNormal, Uniform, WeibullOdds
from pipeline.simulation import checkpoint_grid
from pipeline.simulation.draws.arm_table import arm_table, draw_arm
from pipeline.simulation.draws.stream import new_stream, restart, uniform

PRIORS = [
    Uniform(),
    Uniform(0, 0.6),
    Beta(1, 3),
    Discrete(),
    LogitNormal(),
    WeibullOdds(c=0.8),
    Beta(1e6, 1e6),
]


@kernel
def _pull_by_pull(table, rng, key, replicate, needed, n):
    """Return one run's successes. It asks the boundary only at the first failure that could end a stay."""
    restart(rng, key, replicate)
    theta, start, failures, safe_below, failed = draw_arm(table, rng)[0], 0, 0, 1.0, 0
    for pull in range(1, n + 1):
        failures += uniform(rng) >= theta
        if failures >= safe_below:
            successes = float(pull - start - failures)
            if successes < value_at(needed, float(failures)):
                failed += failures
                theta, start, failures, safe_below = draw_arm(table, rng)[0], pull, 0, 1.0
            else:
                safe_below = first_above(needed, successes, failures + 1.0)
    return n - failed - failures


def looped_successes(prior, n, replicates):
    table, rng, needed = arm_table(prior), new_stream(), HorizonIndex().needed(prior, n)
    key = np.arange(4, dtype=np.uint64)
    return np.array([_pull_by_pull(table, rng, key, i, needed, n) for i in range(replicates)], float)


def unsolved(function, *arguments):
    def call():
        best_stopping.cache_clear()
        function(*arguments)

    return time_call(call, 1)


def beside_the_loop(prior, n, replicates):
    run = partial(simulate, prior, HorizonIndex(tuned_for=n), n)
    run(1)
    ours = time_call(partial(run, replicates), 1, warm=False).per(replicates)
    looped_successes(prior, 10, 1)
    theirs = time_call(partial(looped_successes, prior, n, 2), 1, warm=False).per(2)
    return Row("horizon_index", "python", f"{prior.label}, n={n:.0e}", ours, "numba loop", theirs, 100)


def rows(quick):
    checkpoints = checkpoint_grid(10 if quick else 10**15, 4)
    for prior in PRIORS[: 1 if quick else None]:
        case = f"{prior.label}, {len(checkpoints)} checkpoints"
        yield Row("least_regret", "python", case, unsolved(least_regret, prior, checkpoints), max_seconds=3)
    n = 20 if quick else 2000
    yield Row("no_recall_regret", "python", f"n={n:,}", unsolved(no_recall_regret, Uniform(), n))
    for horizon in [10] if quick else [100, 10**4, 10**15]:
        timing = unsolved(finite_horizon_index, 2, 3, horizon)
        yield Row("finite_horizon_index", "python", f"Beta(2, 3), horizon={horizon:.0e}", timing)
    for prior in PRIORS[:2]:
        yield beside_the_loop(prior, *((1000, 10) if quick else (10**9, 500)))
