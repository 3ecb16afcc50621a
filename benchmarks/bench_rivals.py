"""The rivals, the user's own policy and the SciPy prior. Times are for one replicate unless a row says not.

Our side is a warm `simulate` call that records 4 checkpoints a decade along one path. The loop records only
its end.
"""

import tempfile
from dataclasses import replace

import numpy as np
from scipy import stats

from benchmarks.harness import Row, time_call, time_command
from benchmarks.rival_loops import looped_successes, own_rule
from pipeline import simulate
from pipeline.policies import (
    CBT,
    AlphaRate,
    Custom,
    EmpiricalCBT,
    ForcedSampling,
    Greedy,
    KFailure,
    SuccessRun,
    Thompson,
    TwoTarget,
    UCBAir,
)
from pipeline.priors import Beta, Discrete, Scipy, Uniform
from pipeline.simulation import checkpoint_grid, seconds_per_replicate

LOOP = "numba loop"
SEARCHERS = [TwoTarget(), CBT(), SuccessRun()]
OTHERS = [KFailure(), AlphaRate(), EmpiricalCBT(), Greedy(), ForcedSampling(), UCBAir(), Thompson()]


def short(prior):
    return prior.label if len(prior.label) < 40 else f"{len(prior.atoms.theta):,} atoms"


def timed_simulation(prior, policy, n, replicates, checkpoints=4):
    """Return the whole call's timing and its last checkpoint, whose two measures of regret must agree."""
    simulate(prior, policy, min(n, 10), 1)
    found = []
    timing = time_call(
        lambda: found.append(simulate(prior, policy, n, replicates, 0, checkpoints)), 1, warm=False
    )
    last = found[0].isel(n=-1)
    noise = prior.c * n - last.successes - last.pseudo_regret
    assert abs(noise.mean()) < 3 * np.sqrt(n / replicates), (prior, policy)
    return timing, last


def affordable(prior, policy, n, seconds):
    return int(np.clip(seconds / seconds_per_replicate(prior, policy, checkpoint_grid(n, 4)), 2, 20_000))


def beside_the_loop(prior, policy, n, min_speedup, seconds):
    one_path = policy if policy.single_path else replace(policy, tuned_for=n)
    replicates = affordable(prior, one_path, n, seconds)
    ours, last = timed_simulation(prior, one_path, n, replicates)

    looped_successes(prior, policy, 10, 1)
    per_pull = {"thompson": 1e-8 * n**0.5, "ucb_air": 1e-9 * n**0.5}.get(policy.name, 4e-9)
    runs, looped = int(np.clip(seconds / (n * per_pull), 1, 20_000)), []
    theirs = time_call(lambda: looped.extend(looped_successes(prior, policy, n, runs)), 1, warm=False)
    assert stats.ks_2samp(last.successes, looped, method="asymp").pvalue > 1e-7 or runs == 1, (prior, policy)
    case = f"{short(prior)}, n={n:.0e}"
    return Row(policy.name, "python", case, ours.per(replicates), LOOP, theirs.per(runs), min_speedup)


def alone(prior, policy, n, seconds):
    replicates = affordable(prior, policy, n, seconds)
    case = f"{short(prior)}, n={n:.0e}" + ("" if policy.single_path else ", a run for each checkpoint")
    return Row(
        policy.label, "python", case, timed_simulation(prior, policy, n, replicates)[0].per(replicates)
    )


def ten_times(policy, n, replicates, per_decade, what):
    """Ten times the work should cost no more than about ten times as much."""
    more = (10 * replicates, per_decade) if what == "replicates" else (replicates, 10 * per_decade)
    small, _ = timed_simulation(Uniform(), policy, n, replicates, per_decade)
    large, _ = timed_simulation(Uniform(), policy, n, *more)
    case = f"n={n:.0e}, all of {more[0]:,} replicates at {len(checkpoint_grid(n, more[1])):,} checkpoints"
    return Row(policy.name, "python", case, large, f"10 × a tenth of the {what}", small.per(0.1), 0.75)


def scipy_rows(n, seconds):
    law = stats.rv_histogram((np.arange(1, 101), np.linspace(0, 1, 101)), density=False)
    yield Row("scipy prior", "python", "tabulating a histogram of 100 bins", time_call(lambda: Scipy(law), 1))
    replicates = affordable(Beta(2, 3), CBT(), n, seconds)
    ours, theirs = (
        timed_simulation(prior, CBT(), n, replicates)[0].per(replicates)
        for prior in (Scipy("beta", a=2, b=3), Beta(2, 3))
    )
    yield Row(
        "scipy prior", "python", f"cbt on stats.beta(2, 3), n={n:.0e}", ours, "built-in beta", theirs, 0.5
    )


def rows(quick):
    seconds = 0.003 if quick else 0.5
    small, medium, large, far = (100, 1000, 10**4, 10**6) if quick else (1000, 10**6, 10**9, 10**15)
    own = Custom(own_rule)
    for policy in SEARCHERS:
        yield beside_the_loop(Uniform(), policy, large, 100, seconds)
    for policy in OTHERS:
        yield beside_the_loop(Uniform(), policy, medium, 2, seconds)
    yield beside_the_loop(Uniform(), own, medium, 0.5, seconds)
    yield from scipy_rows(large, seconds)
    yield ten_times(TwoTarget(), small, small * (1 if quick else 100), 1, "replicates")
    yield ten_times(KFailure(), large, 20, 2 if quick else 150, "checkpoints")
    if quick:
        return

    for policy in [*SEARCHERS, *OTHERS, own]:
        yield beside_the_loop(Uniform(), policy, small, 0.5, seconds / 2)
    for policy in [*SEARCHERS, *OTHERS[:-1], own]:
        yield beside_the_loop(Beta(1.7, 2.4), policy, medium, 0.5 if policy is own else 2, seconds / 2)
    for policy in [*SEARCHERS, KFailure(), AlphaRate()]:
        yield alone(Uniform(), policy, far, seconds)
    for policy in [EmpiricalCBT(), Greedy(), ForcedSampling()]:
        yield alone(Uniform(), policy, 10**12, seconds)
    atoms = Discrete(np.linspace(0.001, 0.9, 1000), np.full(1000, 0.001))
    for prior in [Uniform(0, 0.02), Beta(0.05, 0.05), Beta(500, 500), atoms]:
        yield alone(prior, KFailure(200), far, seconds / 2)
        yield beside_the_loop(prior, Greedy(), medium, 2, seconds / 2)
    yield Row("cbt", "python", "a single replicate, n=1e+15", timed_simulation(Uniform(), CBT(), far, 1)[0])
    with tempfile.TemporaryDirectory() as folder:
        timing = time_command("longrun-sweep", "experiment=memorylessness", "replicates=20", cwd=folder)
    yield Row("experiment=memorylessness", "command", "30 cells, all of 20 replicates", timing)
