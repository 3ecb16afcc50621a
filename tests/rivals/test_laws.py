"""Each fast kernel against the plain transcription of its rule, and against an independent simulation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pipeline.policies import (
    CBT,
    AlphaRate,
    EmpiricalCBT,
    ForcedSampling,
    Greedy,
    KFailure,
    SuccessRun,
    Thompson,
    TwoTarget,
    UCBAir,
)
from pipeline.priors import Beta, Discrete, Uniform
from pipeline.simulation import sample_paths
from pipeline.simulation.recall import ucb_air
from tests.rivals.plain import play, pull_by_pull
from tests.statistics import FALSE_ALARM, same_law_pvalue

Z = stats.norm.isf(FALSE_ALARM / 2)
LOW, TWO_POINT, ENDS = Uniform(0, 0.6), Discrete(), Discrete([0, 0.5, 1], [0.7, 0.299, 0.001])

# Prior, policy, a slightly wrong policy, and a horizon at which the kernel pools or jumps.
CELLS = [
    (Uniform(), KFailure(2), KFailure(4), 6000),
    (Beta(1, 3), KFailure(5), KFailure(6), 6000),
    (ENDS, KFailure(3), KFailure(4), 4000),
    (Uniform(), KFailure(150), KFailure(200), 4000),
    (Beta(1, 3), AlphaRate(0.1), AlphaRate(0.15), 6000),
    (LOW, AlphaRate(0.3), AlphaRate(0.35), 6000),
    (Discrete([0.5], [1]), AlphaRate(0.5), AlphaRate(0.52), 6000),
    (Beta(1, 3), SuccessRun(20), SuccessRun(14), 6000),
    (LOW, SuccessRun(1000, recall=True), SuccessRun(900, recall=True), 4000),
    (Beta(1, 2), SuccessRun(recall=True, tuned_for=10**5), SuccessRun(tuned_for=10**5), 4000),
    (Beta(1, 3), TwoTarget(tuned_for=10**6), TwoTarget(tuned_for=10**4), 6000),
    (Uniform(), TwoTarget(40, tuned_for=4000), TwoTarget(3, tuned_for=4000), 4000),
    (Beta(1, 3), CBT(tuned_for=10**6), CBT(tuned_for=10**5), 6000),
    (Uniform(), CBT(tuned_for=30), CBT(tuned_for=100), 4000),
    (Beta(1, 3), EmpiricalCBT(tuned_for=1000), EmpiricalCBT(tuned_for=2000), 1000),
    (LOW, EmpiricalCBT(tuned_for=50), EmpiricalCBT(tuned_for=70), 2000),
    (LOW, Greedy(6), Greedy(7), 4000),
    (TWO_POINT, Greedy(20), Greedy(21), 2000),
    (LOW, ForcedSampling(), Greedy(9), 3000),
    (ENDS, ForcedSampling(), Greedy(9), 3000),
    (Beta(1, 3), UCBAir(0.25), UCBAir(0.3), 6000),
    (TWO_POINT, UCBAir(), UCBAir(0.9), 800),
    (Uniform(), Thompson(25), Thompson(30), 200),
    (Discrete([0.02, 0.2], [0.7, 0.3]), Thompson(8), Thompson(12), 500),
]


def cell_id(value):
    return getattr(value, "label", str(value))


def fast(prior, policy, checkpoints, replicates):
    return np.array(sample_paths(prior, policy, np.array(checkpoints), 0, range(replicates)))


def least_pvalue(first, second):
    """Compare the laws of successes, arms and the arm's gap, and the means of those and the pseudo-regret."""
    first, second = (np.concatenate([paths, np.diff(paths)], axis=2).round(9) for paths in (first, second))
    laws = same_law_pvalue(np.moveaxis(first[[0, 1, 3]], 1, 0), np.moveaxis(second[[0, 1, 3]], 1, 0))
    error = np.sqrt(first.var(axis=1) / first.shape[1] + second.var(axis=1) / second.shape[1])
    means = 2 * stats.norm.sf(np.abs(first.mean(axis=1) - second.mean(axis=1)) / (error + 1e-9))
    return min(laws.min(), means.min())


@pytest.mark.parametrize("replicates", [2000, pytest.param(12_000, marks=pytest.mark.heavy)])
@pytest.mark.parametrize(("prior", "policy", "wrong", "horizon"), CELLS, ids=cell_id)
def test_kernel_has_the_law_of_the_plain_rule(prior, policy, wrong, horizon, replicates):
    checkpoints = [horizon // 40, horizon // 3, horizon]
    plain = pull_by_pull(prior, policy, checkpoints, replicates)

    assert least_pvalue(fast(prior, policy, checkpoints, 2 * replicates), plain) > FALSE_ALARM
    assert least_pvalue(fast(prior, wrong, checkpoints, 2000), plain) < FALSE_ALARM


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("prior", "policy", "horizon"),
    [
        (Uniform(), KFailure(3), 300_000),
        (Beta(1, 2), KFailure(30), 300_000),
        (Beta(1, 3), CBT(tuned_for=10**4), 200_000),
        (Beta(1, 3), TwoTarget(tuned_for=10**9), 200_000),
        (LOW, AlphaRate(0.395), 200_000),
        (Beta(1, 3), UCBAir(0.3), 50_000),
        (TWO_POINT, ForcedSampling(), 50_000),
        (Beta(1, 2), Thompson(100), 1500),
    ],
    ids=cell_id,
)
def test_kernel_has_the_plain_law_over_long_stretches(prior, policy, horizon):
    checkpoints = [horizon // 10, horizon]
    plain = pull_by_pull(prior, policy, checkpoints, 2500)

    assert least_pvalue(fast(prior, policy, checkpoints, 10_000), plain) > FALSE_ALARM


counts, horizons = st.integers(1, 30), st.integers(1, 5000)
unrandomised = st.one_of(
    st.builds(KFailure, counts),
    st.builds(AlphaRate, st.sampled_from([0, 0.1, 0.25, 1 / 3, 0.5, 0.9])),
    st.builds(SuccessRun, counts, st.booleans()),
    st.builds(TwoTarget, st.integers(2, 8), tuned_for=horizons),
    st.builds(CBT, tuned_for=horizons),
    st.builds(EmpiricalCBT, tuned_for=horizons),
    st.builds(Greedy, counts),
    st.builds(UCBAir, st.sampled_from([0.25, 0.5, 1, 2, 3])),
    st.just(ForcedSampling()),
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(unrandomised, st.sampled_from([Uniform(), Beta(1, 3), Beta(2, 0.5), Uniform(0, 0.1), LOW]), counts)
def test_kernel_makes_the_plain_choice_at_every_pull(policy, prior, seed):
    if not policy.undefined_reason(prior):
        assert_replays(prior, policy, seed)


@pytest.mark.parametrize("pulls_per_arm", [1, 20, 128])
@pytest.mark.parametrize("beta", [1e-9, 0.5, 1, 2, 50])
def test_ucb_air_makes_the_plain_choice_wherever_its_scan_ends(monkeypatch, beta, pulls_per_arm):
    monkeypatch.setattr(ucb_air, "_SCANNED_PULLS_PER_ARM", pulls_per_arm)
    assert_replays(Uniform(), UCBAir(beta), 0)


@pytest.mark.parametrize("arms", range(1, 13))
def test_greedy_makes_the_plain_choice_whatever_the_size_of_its_arrays(arms):
    """An array as large as a freed one takes its memory, which shows a record that has outlived it."""
    assert_replays(Uniform(), Greedy(arms), 0)


def assert_replays(prior, policy, seed):
    """Each pull's pseudo-regret names its arm, so the plain rule can replay a path from its outcomes."""
    pulls = np.arange(1, 3001)
    path = np.array(sample_paths(prior, policy, pulls, seed, range(1)))[:, 0]
    succeeded, opened, shortfall = np.diff(path[:3], prepend=0)
    thetas = np.append(prior.c - shortfall[opened > 0], np.zeros(len(pulls)))

    replayed = play(prior, policy, thetas, 2 - 3 * succeeded, pulls, np.random.default_rng(0))

    np.testing.assert_allclose(replayed, path, rtol=1e-9, atol=1e-9)


# Mean regret and its standard error on the uniform prior at n = 1e2 … 1e5, from an independent simulation.
REFERENCE = {
    CBT(): [(14.52, 0.020), (51.03, 0.069), (162.84, 0.409), (505.77, 2.570)],
    EmpiricalCBT(): [(15.17, 0.021), (53.74, 0.075), (171.79, 0.426), (535.20, 2.605)],
    TwoTarget(3): [(15.15, 0.021), (52.44, 0.073), (167.90, 0.434), (534.23, 2.766)],
    TwoTarget(6): [(16.37, 0.022), (55.31, 0.079), (166.72, 0.428), (511.41, 2.553)],
    SuccessRun(recall=True): [(18.51, 0.033), (74.45, 0.157), (258.60, 1.078), (846.71, 7.288)],
    SuccessRun(): [(15.55, 0.022), (57.44, 0.086), (193.39, 0.548), (621.85, 3.528)],
}


@pytest.mark.parametrize("replicates", [50_000, pytest.param(300_000, marks=pytest.mark.heavy)])
@pytest.mark.parametrize("policy", REFERENCE, ids=cell_id)
def test_regret_matches_an_independent_simulation(policy, replicates):
    n = 10 ** np.arange(2, 6)
    successes, _, pseudo_regret, _ = fast(Uniform(), policy, n, replicates)

    for regret in (n - successes, pseudo_regret):
        matched = [
            other
            for other, rows in REFERENCE.items()
            if all(
                abs(sample.mean() - mean) < Z * np.hypot(stats.sem(sample), error) + 0.005
                for sample, (mean, error) in zip(regret.T, rows, strict=True)
            )
        ]
        assert matched == [policy]
