"""What every rival promises: its label, its horizons, its limits, and paths that make sense."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline import InputError, simulate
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
from pipeline.policies.thresholds import Boundary
from pipeline.priors import Beta, Discrete, LogitNormal, Uniform, WeibullOdds
from pipeline.simulation import checkpoint_grid, sample_paths, seconds_per_replicate
from pipeline.simulation.rivals import least_bound, thresholds
from tests.rivals.test_laws import cell_id, fast, least_pvalue
from tests.statistics import FALSE_ALARM

TUNED = [SuccessRun, TwoTarget, CBT, EmpiricalCBT, Greedy, Thompson]
RIVALS = [*TUNED, KFailure, AlphaRate, UCBAir, ForcedSampling]
AWKWARD = [
    Uniform(),
    Uniform(0, 0.02),
    Uniform(0.999, 1),
    Beta(0.05, 0.05),
    Beta(500, 500),
    Discrete([1], [1]),
    Discrete([0, 1], [0.99, 0.01]),
    Discrete([0, 0.5], [0.999, 0.001]),
    Discrete(np.linspace(0, 1, 1000), np.full(1000, 0.001)),
    LogitNormal(0, 10),
    WeibullOdds(c=0.8),
]


@pytest.mark.parametrize(
    ("policy", "label", "single_path"),
    [
        (KFailure(3.0, max_horizon=10), "k_failure(k=3)", True),
        (SuccessRun(), "success_run(recall=false)", False),
        (SuccessRun(9, tuned_for=100), "success_run(m=9, recall=false)", True),
        (TwoTarget(tuned_for=1e6), "two_target(m=3, tuned_for=1000000)", True),
        (CBT(), "cbt", False),
        (Greedy(5), "greedy(arms=5)", True),
        (Thompson(), "thompson", False),
    ],
)
def test_label_holds_only_what_changes_the_rule(policy, label, single_path):
    assert (policy.label, policy.single_path) == (label, single_path)


@pytest.mark.parametrize(
    ("rival", "name", "value"),
    [
        (KFailure, "k", 0),
        (KFailure, "max_horizon", 1e16),
        (AlphaRate, "alpha", 1),
        (SuccessRun, "m", 1.5),
        (SuccessRun, "recall", "yes"),
        (TwoTarget, "m", 1),
        (CBT, "tuned_for", 0),
        (Greedy, "arms", -1),
        (UCBAir, "beta", 0),
        (ForcedSampling, "max_horizon", "far"),
    ],
)
def test_a_bad_parameter_is_named(rival, name, value):
    with pytest.raises(InputError, match=f"^{name}=.* is not allowed. Use"):
        rival(**{name: value})


@pytest.mark.parametrize("rival", RIVALS)
def test_only_rules_that_need_a_tail_are_ever_undefined(rival):
    reasons = [rival().undefined_reason(prior) for prior in (Beta(2, 3), Uniform(0, 0.6), LogitNormal())]
    assert [bool(reason) for reason in reasons] == [False] + [rival in (TwoTarget, CBT)] * 2


def test_targets_at_exact_powers_do_not_fall_to_rounding():
    boundary = TwoTarget().boundary(Beta(1, 1), np.array([2000.0, 2e4]))
    assert (boundary.first_target[0], boundary.target[1]) == (10, 300)


@pytest.mark.parametrize("rival", RIVALS)
def test_max_horizon_changes_no_number_before_it(rival):
    whole = simulate(Beta(1, 2), rival(), horizon=20_000, replicates=3)
    stopped = simulate(Beta(1, 2), rival(max_horizon=1500), horizon=10**15, replicates=3)

    assert stopped.sel(n=slice(1500)).identical(whole.sel(n=slice(1500)))
    assert stopped.sel(n=slice(1500, None)).to_dataarray().isnull().all()


@pytest.mark.parametrize("rival", RIVALS)
def test_a_replicate_does_not_depend_on_the_others(rival):
    grid = checkpoint_grid(5000, 2)
    together = np.array(sample_paths(Beta(1, 2), rival(), grid, 1, range(6)))
    alone = [np.array(sample_paths(Beta(1, 2), rival(), grid, 1, range(i, i + 1))) for i in range(6)]

    np.testing.assert_array_equal(np.concatenate(alone, axis=1), together)


@pytest.mark.parametrize("rival", TUNED)
def test_each_checkpoint_is_a_run_tuned_to_it(rival):
    early = fast(Uniform(), rival(), [60, 400], 2000)[:, :, :1]

    assert least_pvalue(early, fast(Uniform(), rival(tuned_for=60), [60], 2000)) > FALSE_ALARM
    assert least_pvalue(early, fast(Uniform(), rival(tuned_for=400), [60], 2000)) < FALSE_ALARM


@settings(derandomize=True, deadline=None, max_examples=250)
@given(st.sampled_from(RIVALS), st.sampled_from(AWKWARD), st.integers(1, 3000), st.integers(1, 10**7))
def test_paths_make_sense_on_awkward_priors(rival, prior, horizon, tuned_for):
    policy = rival(tuned_for=tuned_for) if rival in TUNED else rival()
    if policy.undefined_reason(prior):
        return
    grid = checkpoint_grid(horizon, 3)
    successes, arms, pseudo_regret = np.diff(fast(prior, policy, grid, 2), prepend=0)
    pulls = np.diff(grid, prepend=0)

    for step in (successes, arms):
        assert ((step >= 0) & (step <= pulls) & (step % 1 == 0)).all()
    assert ((pseudo_regret >= 0) & (pseudo_regret <= prior.c * pulls + 1e-9)).all()
    assert (arms[:, 0] == 1).all()


@pytest.mark.parametrize("prior", AWKWARD, ids=cell_id)
@pytest.mark.parametrize(
    "policy", [KFailure(200), AlphaRate(), SuccessRun(recall=True), TwoTarget()], ids=cell_id
)
def test_threshold_rules_reach_far_on_awkward_priors(prior, policy):
    if policy.undefined_reason(prior):
        return
    n = 10**13
    successes, _, pseudo_regret = fast(prior, policy, [n], 3)[:, :, 0]

    # Hoeffding's bound at 1e-7.
    assert (np.abs(prior.c * n - successes - pseudo_regret) < 3 * np.sqrt(n)).all()


@pytest.mark.parametrize(
    ("prior", "policy", "horizon", "message"),
    [
        (Uniform(), Thompson(), 10**13, "hours a replicate.*max_horizon"),
        (Uniform(), UCBAir(), 10**15, "arms in memory.*max_horizon"),
        (Uniform(), Greedy(), 10**15, "arms in memory.*max_horizon"),
        (Uniform(0, 0.6), EmpiricalCBT(), 10**9, "arms in memory.*max_horizon"),
        (Uniform(), Thompson(10**9), 10, "Use fewer arms"),
    ],
)
def test_a_hopeless_run_is_refused_with_a_remedy(prior, policy, horizon, message):
    with pytest.raises(InputError, match=message):
        seconds_per_replicate(prior, policy, checkpoint_grid(horizon, 4))


def test_the_estimate_sees_that_arms_with_no_drift_are_many():
    grid, arms = checkpoint_grid(10**15, 4), Discrete([0.3], [1])
    assert seconds_per_replicate(arms, AlphaRate(0.7), grid) > 1e3 * seconds_per_replicate(
        arms, AlphaRate(0.8), grid
    )


@pytest.mark.parametrize(
    ("prior", "policy"),
    [(Beta(1.7, 0.1), AlphaRate(1 - 1e-15)), (Discrete([1e-7], [1]), EmpiricalCBT(tuned_for=10**4))],
    ids=cell_id,
)
def test_a_run_that_soon_keeps_one_arm_is_not_refused(prior, policy):
    assert seconds_per_replicate(prior, policy, checkpoint_grid(10**15, 4)) < 60


def test_the_estimate_sees_that_a_first_target_of_zero_pools_nothing():
    # Each arm takes 23 pulls, and at least 10 ns.
    prior, policy = Beta(0.00143, 1e6), TwoTarget(23, tuned_for=10**14)
    assert seconds_per_replicate(prior, policy, checkpoint_grid(10**10, [])) > 4


def test_outgrowing_the_arrays_changes_nothing(monkeypatch):
    expected = fast(Uniform(0, 0.6), EmpiricalCBT(), [100, 40_000], 3)
    monkeypatch.setattr(least_bound, "_arms_used", lambda *_: np.zeros(1))

    assert expected[1].max() > 4000
    np.testing.assert_array_equal(fast(Uniform(0, 0.6), EmpiricalCBT(), [100, 40_000], 3), expected)


def test_arms_that_never_pay_are_not_played_pull_by_pull():
    # Its ten arms tie at L = 1 for good, and the first of them takes every later pull.
    paths = simulate(Discrete([0, 0.5], [1, 1e-30]), EmpiricalCBT(tuned_for=10), 10**15, 2).sel(n=10**15)
    assert (paths.arms == 10).all()
    assert not paths.successes.any()


@pytest.mark.parametrize(
    ("policy", "close", "apart", "horizon"),
    [
        (UCBAir(0.2), Discrete([1], [1]), Uniform(), 10**12),
        (ForcedSampling(), Uniform(0.000678, 0.000685), Uniform(), 10**10),
        (Greedy(), LogitNormal(0, 1e-9), Uniform(), 10**12),
        (EmpiricalCBT(tuned_for=10**4), Beta(10**6, 10**6), Beta(1, 0.1), 10**15),
    ],
    ids=cell_id,
)
def test_the_estimate_sees_that_close_arms_keep_changing_the_lead(policy, close, apart, horizon):
    grid = checkpoint_grid(horizon, 1)
    assert seconds_per_replicate(close, policy, grid) > 30 * seconds_per_replicate(apart, policy, grid)


@pytest.mark.parametrize("m", [3, 30, 3000])
def test_the_estimate_counts_the_arms_that_two_target_tries_on_a_thin_tail(m):
    prior, policy, n = Beta(2, 14), TwoTarget(m), np.array([1e7])
    boundary = Boundary(*thresholds._boundaries(prior, policy, n).T[:, :, None])
    found = simulate(prior, policy, 10**7, 100, checkpoints=[]).arms.mean()
    assert 0.1 < thresholds._arms_used(prior, boundary, n[:, None])[0] / found < 10
