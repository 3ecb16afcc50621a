"""Limits, verdicts, smallest_k and the predicted rates."""

import math
import subprocess
import sys

import mpmath
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline import policies, simulate
from pipeline.checks import InputError
from pipeline.exact import Rate, expected_regret, limit, lower_bound, predicted_rate, smallest_k, verdict
from pipeline.policies import AlphaRate, FixedRun, Gittins, GrowingRun, HeavyRun, KFailure, RandomRun
from pipeline.policies.m_dist import Constant, Mass, Poisson, Table, Tail
from pipeline.priors import Beta, Discrete, LogitNormal, Scipy, Uniform, WeibullOdds

UNKNOWN_TAIL = Scipy("trapezoid", c=0.2, d=0.6)


def label(value):
    return getattr(value, "label", None)


def w(moments):
    """Return Theorem 2's limit from E v⁻¹, …, E v⁻ᵏ."""
    return float((moments[-1] - 1) / mpmath.fsum(moments))


@pytest.mark.parametrize(
    ("a", "b", "c", "k"),
    [
        (1, 3, 1, 2),
        (2, 3.000001, 1, 3),  # barely finite
        (1, 40.000001, 1, 40),
        (3, 200, 1, 150),
        (1, 3, 0.8, 7),
        (0.05, 0.05, 0.9, 200),
        (500, 500, 0.8, 3),
        (0.001, 0.001, 0.5, 1),
    ],
)
def test_fixed_run_on_beta_priors(a, b, c, k):
    with mpmath.workdps(30):
        moments = [mpmath.hyp2f1(i, a, mpmath.mpf(a) + b, c) for i in range(1, k + 1)]
    assert c - limit(Beta(a, b, c), FixedRun(k)) == pytest.approx(c - w(moments), rel=1e-8)


@pytest.mark.parametrize("k", [10**6, 10**9])
@pytest.mark.parametrize("b", [1, 500])
def test_a_long_run_tilts_the_prior_far_past_any_rank(b, k):
    """Near c the density is a power and the stay an exponential, so the shortfall has a gamma law."""
    gap = 0.8 - limit(Beta(b, b, 0.8), FixedRun(k))
    assert gap == pytest.approx(0.2 * b / k, rel=1e-6 + 3 * b / k, abs=1e-15)


@pytest.mark.parametrize(("mu", "sigma", "k"), [(0, 1, 6), (0, 0.05, 60), (-50, 1, 100), (-20, 0.5, 160)])
def test_fixed_run_on_logit_normal_priors(mu, sigma, k):
    """In the last two, the tilted law has a second, narrow peak."""
    odds = [mpmath.exp(j * mu + (j * sigma) ** 2 / 2) for j in range(k + 1)]
    moments = [mpmath.fsum(math.comb(i, j) * odds[j] for j in range(i + 1)) for i in range(1, k + 1)]
    assert limit(LogitNormal(mu, sigma), FixedRun(k)) == pytest.approx(w(moments), rel=1e-9)


@pytest.mark.parametrize("s", [0.5, 30, 300])
def test_poisson_on_weibull_odds(s):
    def tilted(x):
        return 2 * x * mpmath.exp(-x * x) * ((1 + x) * mpmath.exp(s * x) - 1)

    span = [0, s / 4, s / 2, s + 10]
    expected = mpmath.quad(tilted, span) / mpmath.quad(lambda x: tilted(x) * (1 + x) / (0.9 * x), span)
    assert limit(WeibullOdds(2, 1, 0.9), RandomRun(Poisson(s))) == pytest.approx(float(expected), rel=1e-9)


@pytest.mark.parametrize(
    ("prior", "policy"),
    [
        (Discrete([0, 0.3, 0.6], [0.5, 0.3, 0.2]), FixedRun(5)),
        (Uniform(0.1, 0.6), FixedRun(9)),
        (Scipy("triang", c=0.25, scale=0.8), FixedRun(4)),
        (Beta(2, 9, 0.7), RandomRun(Constant(3))),
        (Beta(2, 9, 0.7), RandomRun(Table([0.2, 0, 0.8]))),
        (WeibullOdds(3, 0.2, 0.5), RandomRun(Constant(40))),
        (WeibullOdds(2, 1, 0.9), RandomRun(Poisson(1))),
    ],
    ids=label,
)
def test_the_curve_ends_on_the_limit(prior, policy):
    assert verdict(prior, policy).verdict == "not optimal"
    assert predicted_rate(prior, policy) == Rate("plateau", 0.0)
    gap = expected_regret(prior, policy, 10**15) / 10**15
    assert gap == pytest.approx(prior.c - limit(prior, policy), rel=1e-6)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(
    a=st.floats(0.01, 100), b=st.floats(0.01, 100), c=st.just(1.0) | st.floats(0.01, 1), k=st.integers(1, 99)
)
def test_the_limit_rises_with_k_from_the_mean_to_c(a, b, c, k):
    shorter, longer = (limit(Beta(a, b, c), FixedRun(run)) for run in (k, k + 1))
    assert c * a / (a + b) - 1e-12 <= shorter <= longer + 1e-12 <= c + 1e-12


@pytest.mark.parametrize(
    ("prior", "policy", "outcome", "words"),
    [
        (Beta(1, 3), FixedRun(3), "optimal", "Theorem 3"),
        (Beta(1, 3), FixedRun(2), "not optimal", "Theorem 2"),
        (Beta(1, 1000), FixedRun(1000), "optimal", "infinite"),
        (Beta(1, 1000), FixedRun(999), "not optimal", "finite"),
        (Discrete([0.5, 1]), FixedRun(1), "optimal", "infinite"),
        (Discrete([0.5, 0.9]), FixedRun(10**9), "not optimal", "c < 1"),
        (LogitNormal(0, 5), FixedRun(10**15), "not optimal", "finite"),
        (Uniform(0, 0.6), GrowingRun(), "optimal", "Theorem 1"),
        (Uniform(0, 0.6), HeavyRun(), "optimal", "unrefereed"),
        (Uniform(0, 0.6), RandomRun(Constant(1)), "optimal", "E[ξ^1]"),
        (Beta(1, 3), RandomRun(Table([0.5, 0.5])), "not optimal", "E[ξ^2]"),
        (Beta(1, 3), RandomRun(Table([0.9, 0, 0.1])), "optimal", "E[ξ^3]"),
        (LogitNormal(), RandomRun(Poisson(0.1)), "optimal", "exp"),
        (WeibullOdds(1.01), RandomRun(Poisson(5000)), "not optimal", "exp"),
        (WeibullOdds(1, 0.5), RandomRun(Poisson(2)), "optimal", "exp"),
        (WeibullOdds(), RandomRun(Tail()), "optimal", "(a)"),
        (WeibullOdds(), RandomRun(Mass()), "optimal", "(b)"),
        (Uniform(0.4, 0.4), FixedRun(1), "optimal", "Every arm"),
        (Uniform(0.4, 0.4), Gittins(), "optimal", "Every arm"),
        (Uniform(), KFailure(5), "optimal", "k=1"),
        (Uniform(), AlphaRate(0), "optimal", "k=1"),
        (Uniform(0, 0.9), AlphaRate(0.1), "optimal", "Wald"),
        (Discrete([0.8, 0.95]), AlphaRate(0.2), "optimal", "only arms"),
        (Discrete([0, 0.5]), policies.SuccessRun(m=3), "optimal", "only arms"),
        (Discrete(), Gittins(), "optimal", "only arms"),
    ],
    ids=label,
)
def test_verdicts_with_a_limit(prior, policy, outcome, words):
    found = verdict(prior, policy)
    assert found.verdict == outcome
    assert words in found.verdict_reason
    assert found.limit == prior.c if outcome == "optimal" else 0 < found.limit <= prior.c


@pytest.mark.parametrize(
    ("prior", "policy", "outcome"),
    [
        (UNKNOWN_TAIL, FixedRun(2), "unknown"),
        (UNKNOWN_TAIL, FixedRun(10**6), "unknown"),
        (UNKNOWN_TAIL, RandomRun(Constant(2)), "unknown"),
        (UNKNOWN_TAIL, RandomRun(Poisson()), "unknown"),
        (UNKNOWN_TAIL, KFailure(), "unknown"),
        (Uniform(0, 0.5), policies.CBT(), "unknown"),
        (Uniform(), Gittins(), "not optimal"),
        (Uniform(), AlphaRate(0.1), "not optimal"),
        (Uniform(), policies.TwoTarget(tuned_for=100), "not optimal"),
        (Discrete([0, 0.5]), policies.SuccessRun(m=3, recall=True), "not optimal"),
        (Discrete([0, 0.5]), policies.Greedy(arms=3), "not optimal"),
    ],
    ids=label,
)
def test_verdicts_with_no_limit(prior, policy, outcome):
    assert verdict(prior, policy).verdict == outcome
    assert math.isnan(limit(prior, policy))


@pytest.mark.parametrize(
    ("discount", "outcome"), [(0.3, "not optimal"), (0.8, "not optimal"), (0.99, "optimal")]
)
def test_gittins_is_optimal_just_when_it_never_keeps_the_second_best(discount, outcome):
    prior, policy = Discrete([0.1, 0.6, 0.9], [0.8, 0.15, 0.05]), Gittins(discount)
    successes = simulate(prior, policy, horizon=10**7, replicates=200, seed=0).successes.values[:, -1]
    assert verdict(prior, policy).verdict == outcome
    assert (successes.min() > 0.89e7) == (outcome == "optimal")


def test_k_failure_has_the_limit_of_one_failure():
    assert limit(Beta(1, 3), KFailure(7)) == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("prior", "eps"),
    [(Beta(1, 3, 0.8), 0.05), (Uniform(0, 0.02), 1e-9), (LogitNormal(), 1e-6), (WeibullOdds(), 1e-3)],
    ids=label,
)
def test_smallest_k_is_the_first_within_eps(prior, eps):
    k = smallest_k(prior, eps)
    assert prior.c - limit(prior, FixedRun(k)) <= eps * (1 + 1e-8)
    assert prior.c - limit(prior, FixedRun(int(k * (1 - 1e-7)))) > eps


def test_smallest_k_at_the_edges():
    assert [smallest_k(Beta(1, 3), eps) for eps in (5, 2 / 3, 5 / 9, 0.5, 1e-15)] == [1, 1, 2, 3, 3]
    assert smallest_k(Uniform(0.5, 0.5), 1e-9) == 1
    for prior, eps, words in [
        (Uniform(), 0, "eps=0"),
        (WeibullOdds(), 1e-12, "above"),
        (UNKNOWN_TAIL, 0.1, "tail"),
    ]:
        with pytest.raises(InputError, match=words):
            smallest_k(prior, eps)


@pytest.mark.parametrize("b", [0.5, 1, 2.5, 4])
@pytest.mark.parametrize("k", [1, 2, 3, 4, 5, 8])
def test_predicted_rates_match_the_curves(b, k):
    n = np.array([10**13, 10**14, 10**15])
    law, exponent, has_log = predicted_rate(Beta(3, b), FixedRun(k))
    gap = expected_regret(Beta(3, b), FixedRun(k), n) / n
    assert (law == "plateau", law == "log") == (k < b, k == b)
    if law == "log":
        earlier, later = np.diff(1 / gap)
        assert later == pytest.approx(earlier, rel=0.01)
    else:
        assert np.diff(np.log10(gap / np.log(n) ** has_log))[-1] == pytest.approx(exponent, abs=0.015)


def test_other_predicted_rates():
    assert predicted_rate(Uniform(0.3, 0.3), GrowingRun()).predicted_law == "zero"
    assert predicted_rate(Uniform(), GrowingRun()).predicted_law == "log"
    assert predicted_rate(Discrete([0.5, 1]), FixedRun(4)) == Rate("power", -1.0)
    assert predicted_rate(Uniform(), RandomRun(Constant(3))) == Rate("power", -1 / 3)
    for cell in [
        (Uniform(), HeavyRun()),
        (Discrete(), RandomRun(Poisson())),
        (UNKNOWN_TAIL, RandomRun(Poisson())),
    ]:
        assert predicted_rate(*cell).predicted_law == "subpower"
    assert predicted_rate(Uniform(), Gittins()).predicted_law == "plateau"
    for cell in [(Discrete(), GrowingRun()), (Uniform(), policies.CBT()), (UNKNOWN_TAIL, FixedRun(2))]:
        assert predicted_rate(*cell).predicted_law == ""


def test_lower_bound():
    n = np.array([11, 10**6, 10**15])
    np.testing.assert_allclose(lower_bound(Uniform(), n), np.sqrt(2 * n))
    np.testing.assert_allclose(lower_bound(Beta(1, 2), n), n * (3 / n) ** (1 / 3))
    for prior in (Uniform(0, 0.6), LogitNormal(), Discrete([0, 1])):
        assert np.isnan(lower_bound(prior, n)).all()


def test_lower_bound_never_exceeds_the_regret_of_never_staying():
    assert np.isnan(lower_bound(Uniform(), 7))  # √14 > 7/2
    narrow = Scipy("truncnorm", a=-10, b=10, loc=0.5, scale=0.05)
    assert np.isnan(lower_bound(narrow, [10**9, 10**15])).all()


def test_a_verdict_does_not_load_numba():
    code = "import sys, pipeline.exact; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("b", [500, 1000, 10**6])
def test_a_tail_constant_past_the_floats_keeps_the_bound_and_the_rules_right(b):
    prior, n = Beta(b, b), np.array([1e3, 1e15])
    log_alpha = math.lgamma(2 * b) - math.lgamma(b) - math.lgamma(b + 1)
    rho = np.exp((np.log((b + 1) / n) - log_alpha) / (b + 1))

    np.testing.assert_allclose(lower_bound(prior, n), np.where(rho <= 0.5, n * rho, np.nan))
    for horizon, target in zip(n, rho, strict=True):
        assert 1e15 / policies.CBT().needed(prior, horizon).at(1e15) == pytest.approx(target / (1 - target))
        assert policies.TwoTarget(1000).needed(prior, horizon).at(1000) == np.floor(1000 / target)
