"""The rivals against theory, at horizons that no plain loop reaches."""

import math

import pytest
from scipy import stats

from pipeline.policies import (
    CBT,
    AlphaRate,
    FixedRun,
    ForcedSampling,
    Greedy,
    KFailure,
    SuccessRun,
    TwoTarget,
)
from pipeline.priors import Beta, Discrete, Uniform
from tests.reference_regret import _VALUES as EXACT_REGRET
from tests.rivals.test_laws import Z, cell_id, fast
from tests.statistics import FALSE_ALARM


def errors_from(sample, mean):
    return abs(sample.mean() - mean) / stats.sem(sample)


@pytest.mark.parametrize(("policy", "n", "column"), [(KFailure(1), 10**15, 4), (AlphaRate(0), 10**9, 3)])
def test_leaving_at_the_first_failure_has_the_exact_regret(policy, n, column):
    exact = EXACT_REGRET[Uniform()][FixedRun(1)][column]
    successes, _, pseudo_regret, _ = fast(Uniform(), policy, [n], 4000)[:, :, 0]

    for regret in (n - successes, pseudo_regret):
        assert errors_from(regret, exact) < Z < errors_from(regret, 1.05 * exact)


@pytest.mark.parametrize("k", [3, 200, 5000])
def test_k_failure_obeys_the_renewal_central_limit_theorem(k):
    """On Beta(1, 6), E[1/v] = 6/5 and E[1/v²] = 3/2, and an arm's stay is k geometric runs."""
    n, mean = 10**15, 1.2 * k
    variance = k * (1.5 - 1.2) + k**2 * (1.5 - 1.2**2)
    successes, arms, pseudo_regret, _ = fast(Beta(1, 6), KFailure(k), [n], 1500)[:, :, 0]
    standard = (arms - n / mean) / math.sqrt(n * variance / mean**3)

    assert stats.kstest(standard, "norm").pvalue > FALSE_ALARM > stats.kstest(1.5 * standard, "norm").pvalue
    assert ((k * (arms - 1) <= n - successes) & (n - successes <= k * arms)).all()
    assert errors_from(n - successes - pseudo_regret, 0) < Z


def test_success_run_searches_and_then_keeps_as_theory_says():
    """On the uniform prior an arm is kept with chance 1/(m + 1), and its θ is then Beta(m + 1, 1)."""
    n, m = 10**14, 10**7
    _, arms, pseudo_regret, _ = fast(Uniform(), SuccessRun(), [n], 1500)[:, :, 0]

    assert stats.kstest(arms / m, "expon").pvalue > FALSE_ALARM
    assert stats.kstest(pseudo_regret / m, stats.gamma(2).cdf).pvalue > FALSE_ALARM
    assert stats.kstest(pseudo_regret / m, stats.gamma(2, scale=0.7).cdf).pvalue < FALSE_ALARM


@pytest.mark.parametrize("policy", [CBT(), TwoTarget(20)], ids=cell_id)
def test_the_best_rivals_come_close_to_the_lower_bound(policy):
    n = 10**15
    ratio = fast(Uniform(), policy, [n], 1000)[2, :, 0] / math.sqrt(2 * n)

    assert 1 - Z * stats.sem(ratio) < ratio.mean() < 1.1 + Z * stats.sem(ratio) < math.sqrt(2)


@pytest.mark.parametrize(
    ("policy", "n"),
    [(AlphaRate(0.71), 10**15), (Greedy(5), 10**15), (KFailure(10**9), 10**15), (ForcedSampling(), 10**5)],
    ids=cell_id,
)
def test_successes_are_binomial_when_all_arms_are_alike(policy, n):
    successes, _, pseudo_regret, _ = fast(Discrete([0.3], [1]), policy, [n], 1500)[:, :, 0]
    standard = (successes - 0.3 * n) / math.sqrt(0.21 * n)

    assert stats.kstest(standard, "norm").pvalue > FALSE_ALARM > stats.kstest(1.5 * standard, "norm").pvalue
    assert not pseudo_regret.any()
