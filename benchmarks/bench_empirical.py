"""Fitting a prior to counts, beside the scripts that users would otherwise write."""

import tempfile
from pathlib import Path

import numpy as np
from scipy import optimize, stats

from benchmarks.harness import Row, time_call, time_command
from pipeline.priors import Empirical
from pipeline.priors.fitting.beta_binomial import fit_beta
from pipeline.priors.fitting.counts import tally
from pipeline.priors.fitting.npmle import fit_npmle

# Arms, their range of trials, and the Beta law of θ. The first three have the sizes of published data sets.
FILES = {
    "39 arms": (39, (108, 108), (6.6, 3.8)),
    "71 arms": (71, (10, 52), (2.3, 14)),
    "22,666 arms": (22_666, (1500, 8000), (2, 130)),
    "226,660 arms": (226_660, (1500, 8000), (2, 130)),
    "5,000 arms, U-shaped": (5000, (1, 1000), (0.05, 0.05)),
    "5,000 arms, narrow": (5000, (1, 10**6), (500, 500)),
}
MOST_EM_STEPS = 2000


def binomial_matrix(counts, theta):
    return np.exp(stats.binom.logpmf(counts.successes, counts.trials, theta[:, None]))


def plain_em(counts, goal):
    """EM on 300 points, until within 0.1 of our log-likelihood or out of steps. It does not look for c."""
    rates = counts.successes / counts.trials
    matrix = binomial_matrix(counts, np.linspace(rates.min(), rates.max(), 300))
    weight, share = np.full(300, 1 / 300), counts.arms / counts.arms.sum()
    for _ in range(MOST_EM_STEPS):
        mixed = weight @ matrix
        if (reached := counts.arms @ np.log(mixed)) > goal - 0.1:
            break
        weight *= matrix @ (share / mixed)
        weight[weight < 1e-100] = 0  # subnormal numbers would slow it unfairly
    assert reached < goal + 1


def scipy_beta(counts):
    def loss(logs):
        return -counts.arms @ stats.betabinom.logpmf(counts.successes, counts.trials, *np.exp(logs))

    return np.exp(optimize.minimize(loss, [0, 0], method="L-BFGS-B", bounds=[(-7, 13)] * 2).x), loss


def fit_rows(case, counts):
    best = fit_npmle(counts).uncapped
    goal = counts.arms @ np.log(best.weight @ binomial_matrix(counts, best.theta))
    theirs = time_call(lambda: plain_em(counts, goal), repeats=1, warm=False)
    ours = time_call(lambda: fit_npmle(counts), repeats=2, warm=False)
    yield Row("npmle and its c", "python", case, ours, "NumPy EM, without c", theirs, min_speedup=2)

    found, loss = scipy_beta(counts)
    assert loss(np.log(fit_beta(counts))) < loss(np.log(found)) + 1e-3
    ours, theirs = (time_call(lambda fit=fit: fit(counts), warm=False) for fit in (fit_beta, scipy_beta))
    yield Row("beta-binomial fit", "python", case, ours, "scipy.stats and L-BFGS-B", theirs, min_speedup=2)


def file_rows(case, path, limit):
    for fit in ("npmle", "beta"):
        ours = time_call(lambda fit=fit: Empirical(path, fit), repeats=1, warm=False)
        yield Row(f"read a file, fit={fit}", "python", case, ours, max_seconds=limit)


def rows(quick):
    rng = np.random.default_rng(0 if quick else None)
    with tempfile.TemporaryDirectory() as folder:
        for case, (arms, (fewest, most), law) in list(FILES.items())[: 1 if quick else None]:
            trials = np.rint(np.exp(rng.uniform(np.log(fewest), np.log(most), arms)))
            successes = rng.binomial(trials.astype(int), rng.beta(*law, arms)).astype(float)
            path = Path(folder, "arms.csv")
            np.savetxt(path, np.c_[successes, trials], "%d", ",", header="successes,trials", comments="")
            yield from file_rows(case, path, limit=5 if arms < 10**5 else 50)
            if arms < 10**5:
                yield from fit_rows(case, tally(successes, trials))
            if arms in (39, 22_666):
                words = ["prior=empirical", f"prior.path={path}", "policy.k=2,8", "dry_run=true"]
                ours = time_command("longrun-sweep", *words, cwd=folder)
                yield Row("plan with a fitted prior", "command", case, ours, max_seconds=5)
