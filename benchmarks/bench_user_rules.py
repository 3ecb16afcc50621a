"""What `time` and `memory` add to a `Custom` rule's cost, and `Index` beside a loop that scans every arm."""

import math
from functools import partial
from itertools import product

import numpy as np
from scipy import stats

from benchmarks.harness import Row, time_call
from pipeline import simulate
from pipeline.kernels.jit import kernel
from pipeline.policies import Custom, Index
from pipeline.priors import Uniform
from pipeline.simulation.draws.arm_table import arm_table, draw_arm
from pipeline.simulation.draws.stream import new_stream, restart, uniform
from tests.statistics import FALSE_ALARM

ARMS = 1000
PRIORS = (Uniform(), Uniform(0, 0.6))


def patient(successes, failures, run, arm, k=2):
    """The guide's rule."""
    return run < k + math.log(1 + successes)


def patient_and_counting(successes, failures, run, arm, time, memory, k=2):
    """It decides as `patient` does, since the successes that it counts never pass the time."""
    memory[0] += run == 0
    return run < k + math.log(1 + successes) or memory[0] > time


def bare(successes, failures, run, arm, k=3):
    """A success cannot end its stay, so the compiler skips whole streaks."""
    return run < k


def bare_and_counting(successes, failures, run, arm, time, memory, k=3):
    memory[0] += run == 0
    return run < k or memory[0] > time


def posterior_mean(successes, failures):
    return (successes + 1) / (successes + failures + 2)


def up_to(time, arms, total_successes, most=ARMS):
    return math.inf if arms < most else -math.inf


@kernel
def scanned_successes(table, n, replicates):
    """Play that `Index`. The loop keeps each arm's score, and scans the scores before every pull."""
    rng, totals = new_stream(), np.zeros(replicates)
    for replicate in range(replicates):
        restart(rng, np.ones(4, np.uint64), replicate)
        thetas, wins, pulls, scores = np.empty(ARMS), np.zeros(ARMS), np.zeros(ARMS), np.empty(ARMS)
        for time in range(n):
            arm, top = time, -1.0
            if time < ARMS:
                thetas[arm] = draw_arm(table, rng)[0]
            else:
                for other in range(ARMS):
                    if scores[other] > top:
                        arm, top = other, scores[other]
            wins[arm] += uniform(rng) < thetas[arm]
            pulls[arm] += 1
            scores[arm] = (wins[arm] + 1) / (pulls[arm] + 2)
        totals[replicate] = wins.sum()
    return totals


def timed(successes, replicates):
    """Return the time of one replicate, and each one's successes."""
    found = []
    return time_call(lambda: found.append(successes())).per(replicates), found[-1]


def simulated(prior, policy, n, replicates):
    return timed(lambda: simulate(prior, policy, n, replicates).successes.values[:, -1], replicates)


def compared(feature, case, baseline, ours, theirs, min_speedup):
    assert stats.ks_2samp(ours[1], theirs[1], method="asymp").pvalue > FALSE_ALARM, (feature, case)
    return Row(feature, "python", case, ours[0], baseline, theirs[0], min_speedup)


def rows(quick):
    n, replicates = (2000, 5) if quick else (10**6, 100)
    pairs = [(patient_and_counting, patient), (bare_and_counting, bare)]
    for prior, rules in product(PRIORS, pairs[: 1 if quick else 2]):
        ours, theirs = (simulated(prior, Custom(rule), n, replicates) for rule in rules)
        case = f"{rules[1].__name__} with time and memory, {prior.label}, n={n:.0e}"
        yield compared("custom", case, "the same rule without them", ours, theirs, 1 / 1.2)

    n, replicates = (2000, 5) if quick else (3 * 10**4, 40)
    for prior in PRIORS:
        ours = simulated(prior, Index(posterior_mean, up_to), n, 10 * replicates)
        theirs = timed(partial(scanned_successes, arm_table(prior), n, replicates), replicates)
        case = f"{ARMS:,} arms, {prior.label}, n={n:.0e}"
        yield compared("index", case, "numba loop that scans them", ours, theirs, 10)
