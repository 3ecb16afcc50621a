"""What every rival promises: its label, its horizons, its limits, and paths that make sense."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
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
from pipeline.priors import Beta, Discrete, LogitNormal, Uniform, WeibullOdds
from pipeline.simulation import checkpoint_grid, sample_paths, seconds_per_replicate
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
    assert TwoTarget().needed(Beta(1, 1), 2000).at(1) == 10
    assert TwoTarget().needed(Beta(1, 1), 2e4).at(3) == 300


@pytest.mark.parametrize("rival", RIVALS)
def test_max_horizon_changes_no_number_before_it(rival):
    whole = simulate(Beta(1, 2), rival(), horizon=20_000, replicates=3)
    stopped = simulate(Beta(1, 2), rival(max_horizon=1500), horizon=20_000, replicates=3)

    assert stopped.sel(n=slice(1500)).identical(whole.sel(n=slice(1500)))
    assert stopped.sel(n=slice(1500, None)).to_dataarray().isnull().all()
    assert simulate(Beta(1, 2), rival(max_horizon=1500), 10**15, 1).successes.count() == 13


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
    assume(not policy.undefined_reason(prior))
    grid = checkpoint_grid(horizon, 3)
    successes, arms, pseudo_regret = np.diff(fast(prior, policy, grid, 2)[:3], prepend=0)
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
        pytest.skip("the rule is not defined on this prior")
    n = 10**13
    successes, _, pseudo_regret, _ = fast(prior, policy, [n], 3)[:, :, 0]

    # Hoeffding's bound at 1e-7.
    assert (np.abs(prior.c * n - successes - pseudo_regret) < 3 * np.sqrt(n)).all()


@pytest.mark.parametrize(
    ("prior", "policy", "horizon", "message"),
    [
        (Uniform(), Thompson(3), 10**14, "decides after each.*max_horizon"),
        (Uniform(), UCBAir(), 10**15, "arms in memory.*max_horizon"),
        (Uniform(), Greedy(), 10**15, "arms in memory.*max_horizon"),
        (Uniform(), Thompson(10**9), 10, "Use fewer arms"),
    ],
)
def test_a_run_past_a_limit_is_refused_with_a_remedy(prior, policy, horizon, message):
    with pytest.raises(InputError, match=message):
        seconds_per_replicate(prior, policy, checkpoint_grid(horizon, 4))


def test_arms_that_never_pay_are_not_played_pull_by_pull():
    # Its ten arms tie at L = 1 for good, and the first of them takes every later pull.
    paths = simulate(Discrete([0, 0.5], [1, 1e-30]), EmpiricalCBT(tuned_for=10), 10**15, 2).sel(n=10**15)
    assert (paths.arms == 10).all()
    assert not paths.successes.any()
