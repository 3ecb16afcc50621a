"""Every predicted law is that of the exact curve, as far as 1e15 pulls can show."""

import numpy as np
import pytest

from pipeline.exact import expected_regret, predicted_rate
from pipeline.policies import AlphaRate, FixedRun, GrowingRun, HeavyRun, KFailure, RandomRun, TwoTarget
from pipeline.policies.m_dist import Constant, Poisson, Scipy, Table, Tail
from pipeline.priors import Beta, Discrete, LogitNormal, Uniform, WeibullOdds

# The stretches are wide, as whole values of N make a curve wobble.
N = np.array([10**5, 10**10, 10**13, 10**15])
POWER_TAILS = [Uniform(), Beta(1, 3), Beta(1, 0.5), Uniform(0, 0.6), Beta(1, 3, 0.8)]
THIN_TAILS = [LogitNormal(), WeibullOdds(c=0.8)]
ATOMS = [Discrete(), Discrete([0.5, 1]), Discrete([0, 1]), Discrete([0, 0.5]), Discrete([0.5], [1])]
RUNS = [
    *(GrowingRun(schedule) for schedule in ("linear", "sqrt", "log")),
    *(FixedRun(k) for k in (1, 2, 3, 4)),
    *(RandomRun(m) for m in (Constant(3), Poisson(), Scipy("poisson", mu=2, loc=1), Table(), Tail())),
    RandomRun(Scipy("geom", p=0.99)),
    RandomRun(Poisson(), assumed=Uniform()),
    HeavyRun(),
]
BOUNDARIES = [KFailure(3), AlphaRate(0.15), TwoTarget(tuned_for=100)]


def label(model):
    return model.label


def follows(law, gap, exponent=np.nan, has_log=False):
    """Say whether a curve at N has this law's mark."""
    if law == "zero":
        return not gap.any()
    t, logs, wide = np.log(N), np.log(gap / np.log(N) ** has_log), [0, 1, 3]
    *earlier, last = -np.diff(logs) / np.diff(t)
    if law == "power":
        return abs(last + exponent) < 0.02
    if law == "plateau":
        return abs(last) < 1e-3
    # A power of log n keeps its slope against log log n. With exp(−√log n) that slope would grow by 29%.
    early_power, late_power = -np.diff(logs[wide]) / np.diff(np.log(t[wide]))
    return 1e-3 < last < 0.9 * max(earlier) and (law == "subpower" or late_power < 1.15 * early_power)


@pytest.mark.heavy
@pytest.mark.parametrize("prior", POWER_TAILS + THIN_TAILS + ATOMS, ids=label)
def test_each_predicted_law_is_that_of_the_curve(prior):
    rates = {policy: predicted_rate(prior, policy) for policy in RUNS + BOUNDARIES}
    wrong = [
        (policy.label, law)
        for policy, (law, *more) in rates.items()
        if law and not follows(law, expected_regret(prior, policy, N) / N, *more)
    ]
    assert wrong == []


@pytest.mark.parametrize(
    ("prior", "policy", "right", "wrong"),
    [
        (Uniform(), GrowingRun("log"), "subpower", "log"),
        (Beta(1, 0.5), GrowingRun("log"), "subpower", "log"),
        (Uniform(0, 0.6), GrowingRun("log"), "log", "plateau"),
        (Discrete([0, 1]), HeavyRun(), "power", "subpower"),
        (Discrete([0, 0.5]), HeavyRun(), "", "subpower"),
    ],
)
def test_a_wrong_law_is_told_apart(prior, policy, right, wrong):
    assert predicted_rate(prior, policy).predicted_law == right
    assert not follows(wrong, expected_regret(prior, policy, N) / N)


def test_a_schedule_is_promised_no_power_of_log_n_without_a_power_tail():
    """On these, the best of m arms nears c more slowly than any power of m."""
    assert {predicted_rate(prior, GrowingRun()).predicted_law for prior in THIN_TAILS} == {"subpower"}
    assert predicted_rate(LogitNormal(), GrowingRun(lambda arm: 3)).predicted_law == ""
