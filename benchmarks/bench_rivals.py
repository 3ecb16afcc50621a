"""The rivals, the user's own rules and the SciPy prior. Times are for one replicate unless a row says not.

Our side is a warm `simulate` call that records 4 checkpoints a decade along one path. The loop records only
its end.
"""

import math
import tempfile
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import stats

from benchmarks.harness import Row, time_call, time_command
from benchmarks.rival_loops import looped_successes, own_rule
from pipeline import expected_regret, simulate
from pipeline.policies import (
    CBT,
    AlphaRate,
    Boundary,
    Custom,
    EmpiricalCBT,
    ForcedSampling,
    Greedy,
    HorizonIndex,
    KFailure,
    SuccessRun,
    Thompson,
    TwoTarget,
    UCBAir,
)
from pipeline.priors import Beta, Discrete, Scipy, Uniform
from pipeline.simulation import checkpoint_grid

LOOP = "numba loop"
SEARCHERS = [TwoTarget(), CBT(), SuccessRun()]
OTHERS = [KFailure(), AlphaRate(), EmpiricalCBT(), Greedy(), ForcedSampling(), UCBAir(), Thompson()]
# Every policy should run at least this many times as fast as its loop, at any horizon.
GOAL = 2
FALSE_ALARM = 1e-7


def like_alpha_rate(failures, slope=9):
    return slope * failures


def like_k_failure(failures, k=2):
    return 0.0 if failures < k else math.inf


def like_two_target(failures, horizon, m=3):
    return math.floor((horizon / 2) ** (1 / 3) if failures < m else m * math.sqrt(horizon / 2))


def like_cbt(failures, horizon):
    """`cbt` on the uniform prior, with the variance of a Poisson count."""
    width = math.log(math.log(max(horizon, 16)))
    return max(failures / width, failures - width * math.sqrt(failures)) * max(math.sqrt(horizon / 2) - 1, 0)


def short(prior):
    return prior.label if len(prior.label) < 40 else f"{len(prior.atoms.theta):,} atoms"


def timed_simulation(prior, policy, n, replicates, checkpoints=4):
    """Return the whole call's timing and its last checkpoint, whose two measures of regret must agree."""
    simulate(prior, policy, n, 1, 1, checkpoints)
    found = []
    timing = time_call(
        lambda: found.append(simulate(prior, policy, n, replicates, 0, checkpoints)), 1, warm=False
    )
    last = found[0].isel(n=-1)
    noise = prior.c * n - last.successes - last.pseudo_regret
    assert abs(noise.mean()) < 3 * np.sqrt(n / replicates), (prior, policy)
    return timing, last


def affordable(prior, policy, n, seconds, fewest=2):
    """Return how many replicates take about so long, by the pace of a few."""
    count = 1
    while (spent := timed_simulation(prior, policy, n, count)[0].seconds) < seconds / 20 and count < 2_000:
        count *= 10
    return int(np.clip(count * seconds / spent, fewest, 20_000))


def on_one_path(policy, n):
    return policy if policy.single_path else replace(policy, tuned_for=n)


def loop_seconds(policy, n):
    return n * {"thompson": 3e-8 * n**0.5, "ucb_air": 1e-9 * n**0.5}.get(policy.name, 4e-9)


def check_answers(prior, policy, n, last, looped, seconds):
    """Compare with the loop's law, and with the exact mean where there is one.

    A few runs of the loop say little of its law. They must then lie near ours, and the laws are compared at
    the longest horizon at which the loop can make hundreds.
    """
    ours = last.successes.values
    if policy.kind == "boundary":
        sample, exact = last.pseudo_regret.values, expected_regret(prior, on_one_path(policy, n), n)
        assert abs(sample.mean() - exact) < 6 * stats.sem(sample) + 2e-3 * exact, (prior, policy)
    if len(looped) < 100:
        reach = 2 * np.ptp(ours)
        assert ours.min() - reach <= min(looped) <= max(looped) <= ours.max() + reach, (prior, policy)
        while 400 * loop_seconds(policy, n) > seconds and n > 100:
            n //= 2
        ours = simulate(prior, on_one_path(policy, n), n, 2_000, checkpoints=[]).successes.values[:, -1]
        looped = looped_successes(prior, policy, n, 400)
    assert stats.ks_2samp(ours, looped, method="asymp").pvalue > FALSE_ALARM, (prior, policy)


def beside_the_loop(prior, policy, n, min_speedup, seconds):
    replicates = affordable(prior, on_one_path(policy, n), n, seconds, fewest=20)
    ours, last = timed_simulation(prior, on_one_path(policy, n), n, replicates)

    looped_successes(prior, policy, 10, 1)
    runs, looped = int(np.clip(seconds / loop_seconds(policy, n), 1, 20_000)), []
    theirs = time_call(lambda: looped.extend(looped_successes(prior, policy, n, runs)), 1, warm=False)
    check_answers(prior, policy, n, last, looped, seconds)
    case = f"{short(prior)}, n={n:.0e}"
    return Row(policy.name, "python", case, ours.per(replicates), LOOP, theirs.per(runs), min_speedup)


def beside_the_built_in(needed, built_in, n, seconds):
    """A user's boundary may cost three times the built-in policy that it resembles."""
    own, replicates = Boundary(needed), affordable(Uniform(), built_in, n, seconds, fewest=20)
    (ours, last), (theirs, _) = (timed_simulation(Uniform(), one, n, replicates) for one in (own, built_in))
    sample, exact = last.pseudo_regret.values, expected_regret(Uniform(), own, n)
    assert abs(sample.mean() - exact) < 6 * stats.sem(sample) + 2e-3 * exact, own
    case = f"{needed.__name__}, n={n:.0e}"
    return Row("boundary", "python", case, ours.per(replicates), built_in.name, theirs.per(replicates), 1 / 3)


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
    for prior in (Uniform(), Uniform(0, 0.6)):
        yield beside_the_loop(prior, HorizonIndex(), large, 100, seconds)
    yield beside_the_built_in(like_alpha_rate, AlphaRate(), far, seconds)
    for policy in OTHERS:
        yield beside_the_loop(Uniform(), policy, medium, GOAL, seconds)
    yield beside_the_loop(Uniform(), own, medium, GOAL, seconds)
    yield from scipy_rows(large, seconds)
    yield ten_times(TwoTarget(), small, small * (1 if quick else 100), 1, "replicates")
    yield ten_times(KFailure(), large, 20, 2 if quick else 150, "checkpoints")
    if quick:
        return

    for needed, policy in [(like_k_failure, KFailure()), (like_two_target, TwoTarget()), (like_cbt, CBT())]:
        yield beside_the_built_in(needed, policy, far, seconds)
    for policy in [*SEARCHERS, *OTHERS, own]:
        yield beside_the_loop(Uniform(), policy, small, GOAL, seconds / 2)
    for policy in [*SEARCHERS, *OTHERS[:-1], own]:
        yield beside_the_loop(Beta(1.7, 2.4), policy, medium, GOAL, seconds / 2)
    for policy in [*SEARCHERS, KFailure(), AlphaRate(), HorizonIndex()]:
        yield alone(Uniform(), policy, far, seconds)
    for policy, n in [
        (HorizonIndex(tuned_for=10**12), 10**12),
        (AlphaRate(0.39), far),
        (AlphaRate(0.401), far),
    ]:
        yield alone(Uniform(0, 0.6), policy, n, seconds)
    for policy in [EmpiricalCBT(), Greedy(), ForcedSampling()]:
        yield alone(Uniform(), policy, 10**12, seconds)
    atoms = Discrete(np.linspace(0.001, 0.9, 1000), np.full(1000, 0.001))
    for prior in [Uniform(0, 0.02), Beta(0.05, 0.05), Beta(500, 500), atoms]:
        yield alone(prior, KFailure(200), far, seconds / 2)
        yield beside_the_loop(prior, Greedy(), medium, GOAL, seconds / 2)
    yield Row("cbt", "python", "a single replicate, n=1e+15", timed_simulation(Uniform(), CBT(), far, 1)[0])
    with tempfile.TemporaryDirectory() as folder:
        sweep = partial(time_command, "longrun-sweep", "experiment=memorylessness", cwd=folder)
        sweep("replicates=2", "store=compiling.zarr")
        timing = sweep()
    yield Row("experiment=memorylessness", "command", "once compiled", timing, max_seconds=60)
