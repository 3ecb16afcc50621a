"""The user's own policy with recall: its paths, its law, its identity, its errors and its sweep."""

import math
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pipeline import InputError, simulate
from pipeline.policies import EmpiricalCBT, Greedy, Index, Thompson
from pipeline.priors import Beta, Uniform
from pipeline.simulation.recall import index
from pipeline.sweeps import open_store
from tests.rivals.test_custom import cell
from tests.rivals.test_laws import fast, least_pvalue
from tests.statistics import FALSE_ALARM


def mean(successes, failures):
    return successes / (successes + failures)


def subsample(time, arms, total_successes, horizon, share=1):
    return math.inf if arms < share * int(math.sqrt(horizon)) else -math.inf


def minus_lower_bound(successes, failures, horizon):
    width, pulls = max(1.0, math.log(math.log(horizon))), successes + failures
    share = failures / pulls
    return -max(share / width, share - width * math.sqrt(share * (1 - share) / pulls))


def minus_failures_over_horizon(time, arms, total_successes, horizon):
    return (total_successes - time) / horizon


def upper_bound(successes, failures, time, weight=0.2):
    return mean(successes, failures) + math.sqrt(weight * math.log(time) / (successes + failures))


def above_average(time, arms, total_successes, weight=0.2):
    return total_successes / time + weight * time**0.5 / arms


def replayed_arms(score, fresh, outcomes):
    """Return the arm that makes each pull, by the rule as the manual states it, given what each pull paid."""
    arms, pulled = [], []
    for time, success in enumerate(outcomes):
        scores = [score(*counts, time) for counts in arms]
        if not arms or fresh(time, len(arms), sum(outcomes[:time])) > max(scores):
            scores, arms = [*scores, math.inf], [*arms, [0, 0]]
        pulled.append(scores.index(max(scores)))
        arms[pulled[-1]][not success] += 1
    return np.array(pulled)


@pytest.mark.parametrize(
    ("score", "fresh", "plain_score", "plain_fresh"),
    [
        (mean, subsample, lambda s, f, time: mean(s, f), lambda *counts: subsample(*counts, 600)),
        (upper_bound, above_average, upper_bound, above_average),
    ],
    ids=["by a heap", "by a scan"],
)
def test_whole_paths_replay_in_a_plain_loop(score, fresh, plain_score, plain_fresh):
    paths = simulate(Uniform(0, 0.6), Index(score, fresh, tuned_for=600), 600, 10, checkpoints="all")
    for successes, arms, gaps in zip(
        paths.successes.values, paths.arms.values, paths.arm_gap.values, strict=True
    ):
        pulled = replayed_arms(plain_score, plain_fresh, np.diff(successes, prepend=0).astype(int).tolist())
        gap_of_arm = gaps[np.diff(arms, prepend=0) > 0]  # no two are equal
        np.testing.assert_array_equal(np.maximum.accumulate(pulled) + 1, arms)
        np.testing.assert_array_equal(gap_of_arm[pulled], gaps)
        assert (np.diff(pulled) < 0).any()


@pytest.mark.parametrize(
    ("score", "fresh", "twin", "wrong"),
    [
        (mean, subsample, Greedy(), Greedy(12)),
        (minus_lower_bound, minus_failures_over_horizon, EmpiricalCBT(), EmpiricalCBT(tuned_for=1500)),
    ],
    ids=["greedy", "empirical_cbt"],
)
def test_it_has_the_law_of_the_built_in_that_it_spells(score, fresh, twin, wrong):
    policies = Index(score, fresh), twin, wrong
    own, right, other = (fast(Beta(1, 2), policy, [150, 1000], 3000) for policy in policies)
    assert least_pvalue(own, right) > FALSE_ALARM > least_pvalue(own, other)


@pytest.mark.heavy
def test_a_random_score_is_drawn_afresh_for_each_pull_from_the_seed():
    policy = Index(lambda s, f: random.random(), lambda time, arms, total: 1.0 if arms < 2 else 0.0)
    gaps = fast(Uniform(), policy, range(1, 1003), 8)[3]

    np.testing.assert_array_equal(fast(Uniform(), policy, range(1, 1003), 8)[3], gaps)
    # Each of the 8,000 later pulls goes to the first arm by a fair coin: 5.4 standard errors.
    assert abs((gaps[:, 2:] == gaps[:, :1]).sum() - 4000) < 5.4 * math.sqrt(2000)
    assert ((gaps[:, 2:] == gaps[:, :1]).mean(axis=1) > 0.3).all()


def test_a_path_that_runs_out_of_room_keeps_its_earlier_checkpoints(monkeypatch):
    monkeypatch.setattr(index, "MAX_OPEN_ARMS", 50)
    monkeypatch.setattr("pipeline.simulation.limits.MAX_OPEN_ARMS", 50)
    with pytest.warns(RuntimeWarning, match="limit is 50"):
        paths = simulate(Uniform(), Index(mean, subsample, horizon=10**4), 100, 3, checkpoints=[10, 50])
    np.testing.assert_array_equal(paths.arms, [[10, 50, np.nan]] * 3)


RULES = """
EXTRA = 1

def score(successes, failures, k=2):
    return (successes + k) / (successes + failures + k + EXTRA)

def fresh(time, arms, total_successes, k=2, bar=0.7):
    return bar + 0.01 * k
"""


def own(source=RULES, **settings):
    namespace = cell(source)
    return Index(namespace["score"], namespace["fresh"], **settings)


def test_the_label_holds_the_settings_and_both_functions():
    policy = own(k=3.0)

    assert policy.label.startswith("index(score=score, fresh=fresh, k=3, bar=0.7, code=")
    assert policy.score.settings == (("k", 3),)
    assert policy.fresh.settings == (("k", 3), ("bar", 0.7))
    assert policy.label == own(k=3, max_horizon=9).label
    for old, new in [("EXTRA = 1", "EXTRA = 2"), ("0.01", "0.02")]:
        assert own(RULES.replace(old, new), k=3).label != policy.label


def test_the_facts_of_the_policies_that_go_back():
    for policy in (own(), Greedy(), Thompson(2), EmpiricalCBT()):
        assert (policy.stationary, policy.remembers_discarded, policy.returns_to_arms) == (False, True, True)
    assert not Greedy(1).returns_to_arms
    assert [policy.told_horizon for policy in (own(), Index(mean, subsample))] == [False, True]


@pytest.mark.parametrize(
    ("score", "fresh", "settings", "message"),
    [
        (mean, subsample, {"k": 1}, "Neither function has a setting k. They have: horizon, share"),
        (lambda s, f, share=2: s, subsample, {}, "differ in their default for share"),
        (lambda s, f, horizon=2: s, subsample, {}, "differ in their default for horizon"),
        (lambda s, f, fresh=2: s, subsample, {}, "reserved"),
        (lambda s, f, arm: s, subsample, {}, "asks for arm.*sees successes, failures.*time or horizon"),
        (mean, lambda time: 1, {}, r"Use \(time, arms, total_successes\) in that order"),
        (lambda s, f: s > f, subsample, {}, "returns bool"),
        (lambda s, f: 1 / s, subsample, {}, r"successes=0, failures=1\) raises ZeroDivisionError"),
        (lambda s, f: math.inf - math.inf, subsample, {}, "is NaN"),
    ],
)
def test_a_faulty_pair_gets_a_clear_error(score, fresh, settings, message):
    with pytest.raises(InputError, match=message):
        Index(score, fresh, **settings)


@pytest.mark.heavy
def test_a_score_that_turns_nan_late_gives_an_error_and_no_numbers():
    policy = Index(lambda s, f: 1.0 if s + f < 500 else math.nan, lambda time, arms, total: 0)
    with pytest.raises(InputError, match="a score is NaN"):
        simulate(Uniform(), policy, horizon=1000, replicates=1)


@pytest.mark.heavy
def test_it_sweeps_from_a_config_folder_on_workers(tmp_path):
    (tmp_path / "conf" / "policy").mkdir(parents=True)
    (tmp_path / "conf" / "scores.py").write_text(RULES)
    (tmp_path / "conf" / "policy" / "mine.yaml").write_text(
        "_target_: pipeline.policies.Index\nscore: scores.score\nfresh: scores.fresh\n"
    )
    overrides = "policy=mine,greedy policy.k=1,2 policy.bar=0.8 horizon=1000 replicates=5 cluster.workers=1"
    command = [Path(sys.executable).with_name("longrun-sweep"), "--config-dir", "conf", *overrides.split()]
    done = subprocess.run([*command, "store=out.zarr"], capture_output=True, cwd=tmp_path)
    assert not done.returncode, done.stderr.decode()

    stored, policy = open_store(tmp_path / "out.zarr"), own(bar=0.8)
    expected = simulate(Uniform(), policy, horizon=1000, replicates=5)
    np.testing.assert_array_equal(np.sort(stored.policy_k), [1, 2, np.nan])
    np.testing.assert_array_equal(stored.successes.sel(policy=policy.label)[0], expected.successes)
