"""What holds on every path, and the edges of `simulate`."""

import signal
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pipeline import InputError, simulate
from pipeline.policies import CBT, AlphaRate, FixedRun, GrowingRun, HeavyRun, RandomRun
from pipeline.policies.m_dist import Constant, Mass, Poisson, Tail
from pipeline.priors import Beta, Discrete, LogitNormal, Uniform, WeibullOdds
from pipeline.simulation import Paths, checkpoint_grid, driver, sample_paths, samplers
from tests.statistics import FALSE_ALARM


def log_uniform(low, high):
    return st.floats(np.log(low), np.log(high)).map(lambda x: min(float(np.exp(x)), high))


tops = st.just(1.0) | log_uniform(0.05, 1)
priors = st.one_of(
    st.builds(lambda share, c: Uniform(share * c, c), st.floats(0, 1), tops),
    st.builds(Beta, log_uniform(0.02, 500), log_uniform(0.02, 500), tops),
    st.builds(LogitNormal, st.floats(-3, 8), log_uniform(0.3, 10), tops),
    st.builds(WeibullOdds, log_uniform(0.1, 3), log_uniform(0.3, 100), tops),
    st.builds(
        lambda values, c: Discrete([*values, c], [1 / (len(values) + 1)] * (len(values) + 1)),
        st.lists(st.floats(0, 1), max_size=20),
        tops,
    ),
)
m_dists = st.one_of(
    st.builds(Constant, st.integers(1, 9)),
    st.builds(Poisson, log_uniform(0.01, 9)),
    st.builds(Tail, log_uniform(0.01, 9)),
    st.builds(Mass, st.floats(1, 2)),
)
policies = st.one_of(
    st.builds(FixedRun, log_uniform(1, 1e4).map(round)),
    st.just(GrowingRun()),
    st.builds(GrowingRun, st.sampled_from(["linear", "sqrt", "log"]), log_uniform(0.05, 20)),
    st.builds(RandomRun, m_dists),
    st.builds(HeavyRun, st.floats(0.3, 0.99)),
)


@pytest.mark.parametrize("examples", [60, pytest.param(1500, marks=pytest.mark.heavy)])
def test_every_path_is_a_possible_one(examples):
    @settings(max_examples=examples, deadline=None, derandomize=True, database=None)
    @given(priors, policies, log_uniform(1, 1e15).map(round))
    def check(prior, policy, horizon):
        paths = simulate(prior, policy, horizon, 3, checkpoints=1)
        pulls = np.diff(paths.n, prepend=0)
        successes, arms, pseudo_regret = (np.diff(paths[name], prepend=0) for name in Paths._fields[:3])
        assert (paths.arms.sel(n=1) == 1).all()
        assert (successes % 1 == 0).all()
        assert (arms % 1 == 0).all()
        assert ((successes >= 0) & (arms >= 0) & (successes <= pulls)).all()
        assert ((pseudo_regret >= 0) & (pseudo_regret <= prior.c * pulls * (1 + 1e-9))).all()
        assert ((paths.arm_gap >= 0) & (paths.arm_gap <= prior.c)).all()
        # Each arm that was left cost at least N failures.
        assert ((paths.arms - 1) * getattr(policy, "k", 1) <= paths.n - paths.successes).all()

    check()


@pytest.mark.parametrize(
    ("prior", "policy"),
    [
        (Beta(1, 3), RandomRun(Tail())),
        (Beta(1, 3), GrowingRun("log", 0.5)),
        (Beta(1, 3), CBT()),
        (Uniform(0, 0.6), AlphaRate(0.38)),
    ],
)
def test_a_replicate_depends_only_on_its_number_and_the_seed(prior, policy, monkeypatch):
    cell = (prior, policy, checkpoint_grid(10**9, 2))
    whole = np.array(sample_paths(*cell, 5, range(30)))
    # Neither the tables that other work left behind nor the size of a kernel's call may matter.
    samplers._kept_samplers.cache_clear()
    sample_paths(prior, policy, checkpoint_grid(10**12, 1), 0, range(1))
    monkeypatch.setattr(driver, "_MOST_GROWTH", 1)

    np.testing.assert_array_equal(sample_paths(*cell, 5, range(17, 23)), whole[:, 17:23])
    assert (np.array(sample_paths(*cell, 6, range(30))) != whole)[2, :, -1].all()
    assert len(np.unique(whole[2, :, -1])) == 30


def test_the_runs_tuned_to_each_checkpoint_are_independent():
    arms = simulate(Uniform(), CBT(), 10**6 + 1, 2_000, checkpoints=[10**6]).arms.values
    assert stats.spearmanr(arms[:, 0], arms[:, 1]).pvalue > FALSE_ALARM


def test_the_result_has_the_derived_variables_and_the_facts():
    paths = simulate(Discrete([0.2, 0.6], [0.9, 0.1]), AlphaRate(0.9), 100, 3)

    np.testing.assert_allclose(paths.regret, 0.6 * paths.n.values - paths.successes)
    assert set(paths.data_vars) == {*Paths._fields, "regret", "gap", "average_reward"}
    assert set(np.unique(paths.arm_gap.round(9))) <= {0, 0.4}
    assert (paths.limit_kind, paths.rule_kind, paths.told_horizon) == ("random", "boundary", False)
    assert (paths.lightest_atom, paths.prior_mean) == (0.1, pytest.approx(0.24))


@pytest.mark.parametrize("policy", [FixedRun(2), CBT()])
def test_the_progress_adds_up_to_the_replicates(policy):
    steps = []
    sample_paths(Uniform(), policy, checkpoint_grid(10**6, 1), 0, range(5, 305), steps.append)
    assert sum(steps) == pytest.approx(300)
    assert len(steps) > 1


@pytest.mark.heavy
def test_a_long_call_shows_progress_and_stops_at_ctrl_c():
    code = """
import pipeline.console.progress
from pipeline import simulate
from pipeline.policies import Thompson
from pipeline.priors import Uniform
simulate(Uniform(), Thompson(3), 10, 1, progress=False)
pipeline.console.progress._SECONDS_BETWEEN_LINES = 1
simulate(Uniform(), Thompson(3), 10**12, 1)
"""
    with subprocess.Popen(
        [sys.executable, "-c", code],
        stderr=subprocess.PIPE,
        text=True,
        # A shell ignores SIGINT on behalf of its background jobs, as this test run may be.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert any("% done" in line for line in process.stderr)
            process.send_signal(signal.SIGINT)
            # The one call to the kernel would take hours.
            assert process.wait(60) == -signal.SIGINT
        finally:
            process.kill()


def test_equal_parameters_are_one_cell():
    assert simulate(Beta(1, 3), FixedRun(2), 1000, 5).identical(
        simulate(Beta(1.0, 3.0), FixedRun(2.0), 1e3, 5.0)
    )


@pytest.mark.parametrize("policy", [FixedRun(1), FixedRun(10**15), GrowingRun(), RandomRun(), HeavyRun()])
def test_a_perfect_arm_is_never_left(policy):
    paths = simulate(Discrete([1], [1]), policy, 10**15, 3)
    assert (paths.successes == paths.n).all()
    assert (paths.arms == 1).all()


@pytest.mark.parametrize("k", [1, 7, 1000])
def test_arms_that_never_pay_last_exactly_k_pulls(k):
    paths = simulate(Discrete([0, 0.5], [1, 1e-30]), FixedRun(k), 10**15, 3)
    assert not paths.successes.any()
    assert (paths.arms == -(-paths.n // k)).all()
    assert (paths.pseudo_regret == paths.n / 2).all()


def test_a_schedule_that_fails_between_the_counts_that_were_checked_is_bad_input():
    policy = GrowingRun(lambda arm: np.nan if arm == 16_400 else 1.0 * arm)
    with pytest.raises(InputError, match="gives NaN at some arm"):
        simulate(Discrete([0, 0.5], [1, 1e-30]), policy, 10**9, 1)


def test_horizon_one():
    paths = simulate(Uniform(), FixedRun(3), 1, 50)
    assert paths.n.values.tolist() == [1]
    assert set(paths.successes.values.ravel()) == {0, 1}


def test_checkpoints_are_rounded_exactly():
    # 10^14.75 is 562341325190349.08, and 10^14.5 is 316227766016837.93.
    assert checkpoint_grid(10**15, 4)[-3:].tolist() == [316227766016838, 562341325190349, 10**15]
    assert checkpoint_grid(5, "all").tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"horizon": 1e16}, "horizon=1e"),
        ({"horizon": 2.5}, "horizon=2.5"),
        ({"replicates": -1}, "replicates=-1"),
        ({"seed": -1}, "seed=-1"),
        ({"checkpoints": "all"}, "1,000,000,000 checkpoints"),
        ({"checkpoints": range(1, 10**9)}, "999,999,999 checkpoints"),
        ({"checkpoints": [10, 10**10]}, "checkpoint=10000000000"),
        ({"replicates": 10**9}, "GiB"),
    ],
)
def test_bad_settings_are_named(options, named):
    with pytest.raises(InputError, match=named):
        simulate(Uniform(), FixedRun(), **options)
