"""A verdict describes the curve that is shown: exact where there is one, and otherwise simulated."""

import math

import numpy as np
import pytest

from pipeline import expected_regret, simulate, verdict
from pipeline.policies import (
    CBT,
    AlphaRate,
    Boundary,
    EmpiricalCBT,
    ForcedSampling,
    Greedy,
    GrowingRun,
    RandomRun,
    SuccessRun,
    Thompson,
    TwoTarget,
    UCBAir,
)
from pipeline.policies.boundary import finite_mean_stay
from pipeline.policies.epochs import CountedIn
from pipeline.policies.m_dist import Constant, Poisson, Tail
from pipeline.policies.theory import LimitKind, ProvedBy
from pipeline.priors import Beta, Discrete, LogitNormal, Uniform

FAR = np.array([10**9, 10**15])


def label(value):
    return getattr(value, "label", None)


def gaps(prior, policy):
    return expected_regret(prior, policy, FAR) / FAR


@pytest.mark.parametrize(
    ("prior", "policy"),
    [
        (Uniform(), CBT()),
        (Beta(1, 3), CBT()),
        (Beta(1, 3), TwoTarget()),
        (Beta(1, 1.5), TwoTarget(assumed=Uniform())),
        (Beta(1, 1.5), SuccessRun()),
        (Uniform(0, 0.6), GrowingRun("sqrt")),
        (Beta(1, 3), GrowingRun("log", 0.5)),
        (Uniform(0, 0.6), RandomRun(Constant(2), assumed=Uniform(0, 0.5))),
        (Uniform(), RandomRun(Tail(), assumed=Beta(1, 3))),
        (Uniform(), Boundary(lambda failures: 5 if failures < 4 else math.inf)),
    ],
    ids=label,
)
def test_an_optimal_policys_gap_goes_on_falling(prior, policy):
    found, (earlier, later) = verdict(prior, policy), gaps(prior, policy)
    assert (found.verdict, found.limit) == ("optimal", prior.c)
    assert later < 0.8 * earlier
    assert ("tuned afresh to each n" in found.verdict_reason) == (not policy.single_path)


@pytest.mark.parametrize(
    ("prior", "policy"),
    [
        (Beta(1, 4), SuccessRun()),
        (Discrete([0, 0.5]), SuccessRun()),
        (LogitNormal(), SuccessRun()),
        (Beta(1, 4), TwoTarget(assumed=Uniform())),
        (Uniform(0, 0.6), CBT(assumed=Uniform())),
        (Uniform(0, 0.5), AlphaRate(0.3)),
        (Uniform(0, 0.5), Boundary(lambda failures: failures**2 - 1)),
        (Beta(1, 4), Boundary(lambda failures: 5 if failures < 4 else math.inf)),
        (Uniform(0, 0.6), RandomRun(Constant(2), assumed=Uniform(0, 0.8))),
        (Uniform(0, 0.6), RandomRun(Poisson(), assumed=Uniform(0, 0.9))),
        (Beta(1, 6, 0.6), RandomRun(Tail(), assumed=Beta(1, 3, 0.6))),
    ],
    ids=label,
)
def test_a_curve_ends_on_its_constant_limit(prior, policy):
    found = verdict(prior, policy)
    assert (found.verdict, found.limit_kind) == ("not optimal", LimitKind.CONSTANT)
    assert gaps(prior, policy)[-1] == pytest.approx(prior.c - found.limit, rel=2e-3)


@pytest.mark.parametrize(
    ("prior", "policy", "kind"),
    [
        (Beta(1, 2), SuccessRun(), LimitKind.CONSTANT),
        (Uniform(), CBT(tuned_for=1000), LimitKind.RANDOM),
        (Uniform(0, 0.6), Boundary(lambda failures: failures - 2), LimitKind.RANDOM),
        (Uniform(), Boundary(lambda failures: 3 * math.sqrt(failures)), LimitKind.RANDOM),
    ],
    ids=label,
)
def test_a_policy_with_no_computed_limit_levels_off(prior, policy, kind):
    found, (earlier, later) = verdict(prior, policy), gaps(prior, policy)
    assert (found.verdict, found.limit_kind) == ("not optimal", kind)
    assert later == pytest.approx(earlier, rel=0.01)


def test_a_boundary_whose_slope_still_rises_gets_no_verdict():
    assert verdict(Uniform(), Boundary(lambda failures: failures * math.log(failures))).verdict == "unknown"


def test_the_limit_of_a_changing_boundary_is_not_that_of_its_first_epoch():
    class Changing(AlphaRate):
        counted_in = CountedIn.ARMS

        def long_run(self, prior):
            return finite_mean_stay(prior)

    assert 0 < verdict(Uniform(0, 0.5), AlphaRate(0.3)).limit < 0.5
    assert math.isnan(verdict(Uniform(0, 0.5), Changing(0.3)).limit)


def test_only_theorem_1s_schedule_is_the_papers():
    found = [
        verdict(Uniform(), policy)
        for policy in (GrowingRun(), GrowingRun("sqrt"), GrowingRun(lambda i: 2**i))
    ]
    assert [each.proved_by for each in found] == [ProvedBy.PAPER, ProvedBy.PROJECT, ProvedBy.NOBODY]


@pytest.mark.parametrize(
    ("prior", "policy", "horizon"),
    [
        (Uniform(), UCBAir(), 10**5),
        (Uniform(), ForcedSampling(), 10**6),
        (Uniform(0, 0.6), Greedy(), 10**6),
        (Uniform(), Greedy(arms=3), 10**6),
        (Uniform(), Thompson(), 10**4),
        (Uniform(), Thompson(arms=3), 10**4),
        (Uniform(), EmpiricalCBT(), 10**5),
        (Uniform(0, 0.6), EmpiricalCBT(), 10**5),
        (Uniform(), SuccessRun(recall=True), 10**6),
        (Uniform(), SuccessRun(m=3, recall=True), 10**6),
    ],
    ids=label,
)
def test_a_policy_with_recall_is_optimal_just_when_its_gap_falls(prior, policy, horizon):
    """Over two decades the gap of an optimal one falls to under half, and the others' does not."""
    paths = simulate(prior, policy, horizon, replicates=100, checkpoints=[horizon // 100])
    earlier, later = (paths.pseudo_regret / paths.n).values.T
    excess = later - earlier / 2
    errors = excess.mean() / (excess.std() / 10)
    assert errors < -2 if verdict(prior, policy).verdict == "optimal" else errors > 2
