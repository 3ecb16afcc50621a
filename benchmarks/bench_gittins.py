"""Gittins indices and the Gittins policy, on one thread, beside markovianbandit-pkg and numba scripts."""

import importlib.util
import tempfile
from functools import partial
from pathlib import Path

import numba
import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, time_call, time_command
from pipeline import gittins, simulate
from pipeline.policies import Gittins
from pipeline.priors import Beta, Discrete, Uniform
from tests.simulation.plain_loop import pull_by_pull

FEATURE = "gittins"


@numba.njit(error_model="numpy", fastmath=True)
def newton_index(a, b, discount, depth, guess):
    gain, time, counts = np.empty(depth + 1), np.empty(depth + 1), np.arange(depth + 1.0)
    while True:
        for s in range(depth + 1):
            gain[s] = max((a + s) / (a + b + depth) - guess, 0) / (1 - discount)
            time[s] = (gain[s] > 0) / (1 - discount)
        for level in range(depth - 1, -1, -1):
            per_pull, floor = 1 / (a + b + level), 0.0 if level else -np.inf
            for s in range(level + 1):
                mean = (a + counts[s]) * per_pull
                stay = mean - guess + discount * (gain[s] + mean * (gain[s + 1] - gain[s]))
                length = 1 + discount * (time[s] + mean * (time[s + 1] - time[s]))
                gain[s], time[s] = (stay, length) if stay > floor else (0.0, 0.0)
        guess += gain[0] / time[0]
        if abs(gain[0] / time[0]) < 1e-6:
            return guess


@numba.njit
def newton_table(discount, max_pulls, depth):
    table = np.full((max_pulls + 1, max_pulls + 1), np.nan)
    for s in range(max_pulls + 1):
        guess = table[s - 1, 0] if s else 0.5
        for f in range(max_pulls + 1 - s):
            table[s, f] = guess = newton_index(1.0 + s, 1.0 + f, discount, depth, guess)
    return table


def timed(call, repeats=3):
    """Return the call's result, from the run that warms it up, and its time."""
    return call(), time_call(call, repeats, warm=False)


def timed_briefly(call):
    """As `timed`, for a call so short that the timer itself would show."""
    return call(), time_call(lambda: [call() for _ in range(20)], warm=False).per(20)


def peer_indices(transitions, rewards, discount):
    with np.errstate():  # importing it changes NumPy's error settings
        import markovianbandit

        bandit = markovianbandit.rested_bandit_from_P1_R1(transitions, rewards)
        found = []
        timing = time_call(
            lambda: found.append(bandit.gittins_indices(discount, number_of_updates=0)), 1, False
        )
    return found[0], timing


def chain_rows(rng, quick):
    has_peer = not quick and importlib.util.find_spec("markovianbandit") is not None
    if has_peer:
        peer_indices(np.full((3, 3), 1 / 3), np.arange(3.0), 0.9)
    cases = (
        [(60, "dense")] if quick else [(n, "dense") for n in (500, 1_000, 2_000, 4_000)] + [(2_000, "sparse")]
    )
    for size, kind in cases:
        matrix, rewards = rng.exponential(size=(size, size)), rng.normal(size=size)
        if kind == "sparse":
            matrix = np.triu(np.tril(matrix, 2), -2)
        matrix /= matrix.sum(axis=1, keepdims=True)
        given = sparse.csr_array(matrix) if kind == "sparse" else matrix
        indices, ours = timed(partial(gittins.chain_indices, given, rewards, 0.95), 2)
        assert (indices >= rewards - 1e-12).all()
        assert np.isclose(indices.max(), rewards.max())
        against = ()
        if has_peer:
            expected, theirs = peer_indices(matrix, rewards, 0.95)
            np.testing.assert_allclose(indices, expected, atol=1e-8)
            against = "markovianbandit-pkg", theirs, 8
        yield Row(FEATURE, "python", f"chain of {size:,} states, {kind}", ours, *against)


def beta_rows(rng, quick):
    pulls = 6 if quick else 98
    table, ours = timed(partial(gittins.bernoulli_table, 0.99, pulls))
    assert (table.upper - table.lower).max() <= 1e-6
    states = f"{int(table['index'].count()):,} states"
    if quick:
        yield Row(FEATURE, "python", f"table of {states}, discount 0.99", ours)
        return
    uncertified, theirs = timed(partial(newton_table, 0.99, pulls, 400))
    np.testing.assert_allclose(table["index"], uncertified, atol=1e-4)
    against = "Newton state by state, depth 400, uncertified", theirs, 2
    yield Row(FEATURE, "python", f"table of {states}, discount 0.99", ours, *against)

    successes, failures = np.nonzero(table["index"].notnull().values)
    indices, ours = timed(partial(gittins.bernoulli_index, successes + 1, failures + 1, 0.99))
    np.testing.assert_allclose(indices, uncertified[successes, failures], atol=1e-4)
    yield Row(FEATURE, "python", f"arrays of the same {states}", ours, *against)

    for discount, most, limit in ((0.999, pulls, 10), (0.99, 312, None), (0.9, 1_000, None)):
        table, ours = timed(partial(gittins.bernoulli_table, discount, most), 1)
        assert (table.upper - table.lower).max() <= 1e-6
        case = f"table of {int(table['index'].count()):,} states, discount {discount}"
        yield Row(FEATURE, "python", case, ours, max_seconds=limit)

    for a, b, discount in ((0.05, 0.05, 0.99), (500, 500, 0.99), (*rng.uniform(0.5, 20, 2).round(2), 0.999)):
        depth = round(10 / (1 - discount))
        index, ours = timed_briefly(partial(gittins.bernoulli_index, a, b, discount))
        expected, theirs = timed_briefly(
            partial(newton_index, float(a), float(b), discount, depth, a / (a + b))
        )
        assert abs(index - expected) < 2e-6
        case = f"one index, Beta({a:g}, {b:g}), discount {discount}"
        yield Row(FEATURE, "python", case, ours, f"Newton at depth {depth:,}, uncertified", theirs, 2)


def bandit_rows(rng, quick):
    if not quick:
        value, ours = timed(partial(gittins.optimal_value, [gittins.BetaArm()] * 2, horizon=60))
        assert abs(value - 38.562343246635564) < 1e-9
        yield Row(FEATURE, "python", "optimum of two uniform arms, 60 pulls", ours)
    size = 4 if quick else 20
    arms = [gittins.Chain(rng.dirichlet(np.ones(size), size), rng.random(size)) for _ in range(4)]
    by_index, ours = timed(partial(gittins.index_value, arms, 0.9))
    yield Row(FEATURE, "python", f"index policy's value, four chains of {size} states", ours)
    best, ours = timed(partial(gittins.optimal_value, arms, 0.9), 1)
    assert abs(best - by_index) < 1e-9
    yield Row(FEATURE, "python", f"optimum over their {size**4:,} joint states", ours)
    belief = gittins.Belief([0, 1, 2], rng.dirichlet([2, 2, 2], 3), [0.5, 0.3, 0.2])
    (lower, upper), ours = timed(partial(belief.bounds, 0.9), 1)
    assert belief.mean - 1e-9 <= lower <= upper <= lower + 1e-6
    yield Row(FEATURE, "python", "belief over three types with three rewards", ours)


def policy_rows(rng, quick):
    replicates, policy = 20 if quick else 2_000, Gittins(0.99)
    atoms = Discrete(rng.random(1_000), np.full(1_000, 1e-3))
    for prior in (
        [Uniform()] if quick else [Uniform(), Uniform(0, 0.02), Beta(0.05, 0.05), Beta(500, 500), atoms]
    ):
        paths, ours = timed(partial(simulate, prior, policy, 10**15, replicates))
        assert paths.successes[:, -1].min() > 1e15 * (gittins.prior_index(prior, 0.99) - 1e-2)
        case = f"policy on {'1,000 atoms' if prior is atoms else prior.label}, n=1e15, a replicate"
        yield Row(FEATURE, "python", case, ours.per(replicates))
    if quick:
        return
    for horizon, looped, target in ((10**3, 2_000, 2), (10**6, 100, 5)):
        paths, ours = timed(partial(simulate, Uniform(), policy, horizon, replicates))
        plain, theirs = timed(partial(pull_by_pull, Uniform(), policy, [horizon], looped), 1)
        slow = plain.successes[:, -1]
        assert abs(paths.successes[:, -1].mean() - slow.mean()) < 8 * slow.std() / looped**0.5
        case = f"policy on the uniform prior, n={horizon:.0e}, a replicate"
        yield Row(
            FEATURE, "python", case, ours.per(replicates), "pull-by-pull loop", theirs.per(looped), target
        )
    for discount in (0.99, 0.999):
        prior = Beta(*rng.uniform(0.5, 5, 2))
        ours = time_call(partial(gittins.stopping_boundary, prior, discount), 1, warm=False)
        assert (
            abs(gittins.prior_index(prior, discount) - gittins.bernoulli_index(prior.a, prior.b, discount))
            < 1e-6
        )
        yield Row(FEATURE, "python", f"policy's boundary for a new prior, discount {discount}", ours)


def command_rows(rng, quick):
    one = time_command(
        "longrun-gittins", "--successes", 2, "--failures", 1, "--discount", 0.9, repeats=3 - 2 * quick
    )
    yield Row(FEATURE, "command", "one index", one, max_seconds=1.5)
    if quick:
        return
    with tempfile.TemporaryDirectory() as folder:
        chain = np.column_stack([rng.dirichlet(np.ones(500), 500), rng.random(500)])
        np.savetxt(Path(folder, "chain.csv"), chain, delimiter=",")
        for case, arguments in {
            "table of 4,950 states as CSV": "--table 98 --out table.csv",
            "the same as Zarr and a heat map": "--table 98 --out table.zarr --heatmap table.png",
            "chain of 500 states from a file": "--chain chain.csv --out indices.csv",
        }.items():
            timing = time_command("longrun-gittins", "--discount", 0.99, *arguments.split(), cwd=folder)
            yield Row(FEATURE, "command", case, timing)
        found = np.loadtxt(Path(folder, "indices.csv"), delimiter=",", skiprows=1)[:, 1]
        np.testing.assert_allclose(
            found, gittins.chain_indices(chain[:, :-1], chain[:, -1], 0.99), atol=1e-12
        )


def rows(quick):
    rng = np.random.default_rng(0 if quick else None)
    gittins.chain_indices([[1]], [0], 0.5)  # loads SciPy's BLAS, so that the limit reaches it
    with threadpool_limits(1):
        for part in (chain_rows, beta_rows, bandit_rows, policy_rows, command_rows):
            yield from part(rng, quick)
