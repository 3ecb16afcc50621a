"""`simulate` on failure-run policies, per replicate, beside a tight numba loop over the pulls."""

import math
from dataclasses import replace

import numpy as np

from benchmarks.harness import Row, Timing, time_call
from pipeline import expected_regret, simulate
from pipeline.grid.expansion import read_sweep
from pipeline.policies import FixedRun, GrowingRun, HeavyRun, RandomRun
from pipeline.policies.m_dist import Constant, Mass, Poisson, Tail
from pipeline.priors import Beta, Discrete, LogitNormal, Uniform, WeibullOdds
from pipeline.simulation import checkpoint_grid
from tests.simulation.plain_loop import pull_by_pull

FAR = 10**15
REPLICATES = 2_000
# Every cell should run at least this many times as fast as the loop, at any horizon.
GOAL = 2
# A cell so dear that 2,000 replicates would take longer than this is timed on fewer.
SECONDS_PER_CELL = 3
# One replicate to 1e15 must cost less than the loop needs for this many pulls.
BUDGETS = {
    "fixed_run k ≤ 10 and growing_run, c ≥ 0.5": 1e6,
    "random_run, c ≥ 0.5": 4e6,
    "the rest, c ≥ 0.1": 5e7,
}
AWKWARD = [
    (Uniform(0, 0.02), RandomRun(Tail())),
    (Uniform(0, 0.02), FixedRun(200)),
    (Beta(0.05, 0.05), FixedRun(200)),
    (Beta(500, 500), FixedRun(6)),
    (Discrete(np.linspace(0, 0.9, 1000), np.full(1000, 1e-3)), FixedRun(8)),
]


def budget_group(prior, policy):
    first, second, third = BUDGETS
    if prior.c >= 0.5 and (policy == GrowingRun() or (policy.name == "fixed_run" and policy.k <= 10)):
        return first
    return second if prior.c >= 0.5 and policy.name == "random_run" else third


def fresh_cells(rng, count):
    """Draw cells that nothing was tuned to."""

    def draw(low, high):
        return float(f"{np.exp(rng.uniform(np.log(low), np.log(high))):.2g}")

    for _ in range(count):
        c = rng.choice([1, draw(0.5, 1), draw(0.1, 0.5)])
        priors = [
            Uniform(round(c * rng.uniform(0, 0.5), 2), c),
            Beta(draw(0.3, 5), draw(0.3, 10), c),
            LogitNormal(round(rng.uniform(-1, 1), 1), draw(0.5, 2), c),
            WeibullOdds(draw(0.5, 3), draw(0.5, 2), c),
            Discrete([round(c * rng.random(), 2), c], [0.9, 0.1]),
        ]
        m_dists = [
            Constant(int(rng.integers(1, 5))),
            Poisson(draw(0.3, 4)),
            Tail(draw(0.5, 4)),
            Mass(draw(1, 2)),
        ]
        policies = [FixedRun(int(rng.integers(1, 11))), FixedRun(round(draw(1, 100))), GrowingRun()]
        policies += [RandomRun(rng.choice(m_dists)), RandomRun(rng.choice(m_dists)), HeavyRun(draw(0.2, 0.9))]
        yield rng.choice(priors), rng.choice(policies)


def paper_cells():
    (request,) = read_sweep(["experiment=paper"]).requests
    return [(prior, policy) for prior in request.priors for policy in request.policies]


def time_ours(prior, policy, horizon, replicates, checkpoints=4, seconds=SECONDS_PER_CELL):
    def run(count):
        return time_call(
            lambda: simulate(prior, policy, horizon, count, checkpoints=checkpoints), 1, warm=False
        )

    run(1)
    trial = min(10, replicates)
    count = int(min(replicates, max(trial, seconds / run(trial).per(trial).seconds)))
    first = run(count)
    again = [run(count) for _ in range(2 * (first.seconds < 0.1))]
    return min([first, *again], key=lambda timing: timing.seconds).per(count)


def time_loop(prior, policy, horizon, pulls, checkpoints=4):
    grid, count = checkpoint_grid(horizon, checkpoints), max(1, pulls // horizon)
    pull_by_pull(prior, policy, [1], 1)
    return time_call(lambda: pull_by_pull(prior, policy, grid, count), 2, warm=False).per(count)


def check_answer(prior, policy):
    """At 1e4 pulls no cell is so skewed that six standard errors mislead."""
    sample = simulate(prior, policy, 10**4, 1000, checkpoints=[10**4]).pseudo_regret.values
    exact = expected_regret(prior, policy, 10**4)
    assert abs(sample.mean() - exact) <= 6 * sample.std() / 1000**0.5 + 1e-6 * exact, (prior, policy)


def cell_rows(prior, policy, replicates, pulls):
    """Yield (what is measured, its row)."""
    check_answer(prior, policy)
    group, case = budget_group(prior, policy), f"{prior.label}, {policy.label}"
    for horizon in (10**3, 10**4, 10**6):
        loop = time_loop(prior, policy, horizon, pulls)
        target = 5 if horizon == 10**6 and BUDGETS[group] == 1e6 else GOAL
        # More replicates keep the call's fixed cost, which has its own row, out of the shortest runs' time.
        ours = time_ours(prior, policy, horizon, replicates * (10 if horizon == 10**3 else 1))
        measure = f"simulate to {horizon:.0e}" + (f": {group}" if horizon == 10**6 else "")
        yield Row(measure, "python", case, ours, "loop", loop, min_speedup=target)
    budget = Timing(loop.seconds * BUDGETS[group] / horizon)
    ours = time_ours(prior, policy, FAR, replicates)
    yield Row(
        f"simulate to 1e+15: {group}", "python", case, ours, f"loop, {BUDGETS[group]:.0e} pulls", budget, 1
    )


def log_squared(arm):
    return math.log(arm) ** 2 / 8


def schedule_rows(priors, replicates, quick):
    """A schedule may cost ten times what a fixed N does."""
    schedules = [GrowingRun(name, scale) for name in ("linear", "sqrt", "log") for scale in (0.5, 1, 3)]
    for prior in priors:
        fixed = time_ours(prior, FixedRun(6), FAR, replicates, seconds=0.2)
        for policy in schedules[-1:] if quick else [*schedules, GrowingRun(log_squared)]:
            check_answer(prior, policy)
            ours = time_ours(prior, policy, FAR, replicates, seconds=0.2)
            case = f"{prior.label}, {policy.label}"
            yield Row("a schedule to 1e+15, c ≥ 0.5", "python", case, ours, "fixed_run(k=6)", fixed, 0.1)


def worst_and_median(rows):
    for feature in sorted({row.feature for row in rows}):
        ranked = sorted((row for row in rows if row.feature == feature), key=lambda row: row.speedup)
        for name, row in [("worst", ranked[0]), ("median", ranked[len(ranked) // 2])]:
            yield Row(**{**vars(row), "case": f"{name} of {len(ranked)}: {row.case}"})


def scaling_rows(scale):
    """Ten times the work, beside ten times the time of the smaller job."""
    cell = (Beta(1, 3), FixedRun(2))
    jobs = {
        f"{100_000 * scale:,.0f} replicates to 1e3": lambda times: simulate(
            *cell, 10**3, 10_000 * scale * times
        ),
        "about 10,000 checkpoints to 1e15": lambda times: simulate(*cell, FAR, scale, checkpoints=76 * times),
    }
    for case, job in jobs.items():
        small, large = (time_call(lambda job=job, times=times: job(times), 2) for times in (1, 10))
        yield Row("simulate, scaling", "python", case, large, "10 × a tenth", Timing(10 * small.seconds), 0.8)


def rows(quick):
    replicates, pulls = (10, 10**5) if quick else (REPLICATES, 4 * 10**6)
    cells = paper_cells()[:1] if quick else [*paper_cells(), *fresh_cells(np.random.default_rng(), 40)]
    yield from worst_and_median([row for cell in cells for row in cell_rows(*cell, replicates, pulls)])
    priors = [prior for prior in dict.fromkeys(prior for prior, _ in cells) if prior.c >= 0.5]
    yield from worst_and_median(list(schedule_rows(priors[:14], replicates, quick)))
    for prior, policy in AWKWARD[-1:] if quick else AWKWARD:
        *_, at_a_million, far = cell_rows(prior, policy, replicates, pulls)
        for row in (at_a_million, far):
            yield replace(row, feature=row.feature.split(":")[0] + ": awkward")
    one = time_call(lambda: simulate(Uniform(), FixedRun(1), FAR, 1))
    yield Row("simulate to 1e+15", "python", "a single replicate, whole call", one)
    yield from scaling_rows(1 if quick else 10)
