"""The least regret of any policy, and of those without recall."""

import math
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pipeline import InputError, least_regret
from pipeline.exact import no_recall_regret
from pipeline.gittins.finite_horizon import best_stopping
from pipeline.priors import Beta, Discrete, LogitNormal, Scipy, Uniform, WeibullOdds
from pipeline.priors.quadrature import mean_shortfall
from tests.exact.least_regret_values import LONG, SHORT
from tests.gittins import finite_horizon_twin as twin

EXTREME_PRIORS = [
    Uniform(0, 1e-9),
    Uniform(0, 1e-300),
    Uniform(1 - 1e-12, 1),
    Discrete([0, 1], [1, 1e-20]),
    Discrete([0, 0.5], [1, 1e-300]),
    Discrete([0.1, 0.9], [1e-30, 1]),
    Discrete([1 - 1e-16, 1], [0.5, 0.5]),
    Beta(1e-3, 1e-3),
    Beta(1e-3, 1e6),
    Beta(1e6, 1e-3),
    Beta(1e6, 1e6),
    LogitNormal(-50, 10),
    LogitNormal(50, 1),
    LogitNormal(0, 1e-300),
    WeibullOdds(1000, 1),
    WeibullOdds(0.01, 1e20),
    Scipy(stats.rv_histogram(([3, 0, 1], [0, 0.2, 0.98, 1]), density=False)),
]


def label(prior):
    return prior.label


@pytest.mark.parametrize("prior", SHORT, ids=label)
def test_short_horizons_match_the_reference(prior):
    n, least, no_recall = np.transpose(SHORT[prior])
    np.testing.assert_allclose(least_regret(prior, n), least, rtol=1e-6)
    np.testing.assert_allclose(no_recall_regret(prior, n), no_recall, rtol=1e-6)


@pytest.mark.parametrize("prior", LONG, ids=label)
def test_long_horizons_lie_in_the_reference_s_bracket(prior):
    for n, low, high, _ in LONG[prior]:
        assert 0.99 * low <= least_regret(prior, n) <= (1 + 2e-7 if low == high else 1.0005) * high, n


@pytest.mark.parametrize("weight", [0.5, 1e-3, 1e-9])
def test_arms_that_always_or_never_succeed(weight):
    """The first pull tells, so λ_n = nw/(nw + 1 − w)."""
    n = 10.0 ** np.arange(16)
    shortfall = least_regret(Discrete([0, 1], [1 - weight, weight]), n) / (
        n * (1 - weight) / (n * weight + 1 - weight)
    )
    assert ((shortfall > 1 - 5e-5) & (shortfall <= 1)).all()


@pytest.mark.parametrize("b", [0.5, 1, 3])
def test_it_approaches_the_asymptotic_bound(b):
    n = 1e15
    assert least_regret(Beta(1, b), n) == pytest.approx(n * ((b + 1) / n) ** (1 / (b + 1)), rel=1e-2)


@pytest.mark.parametrize("prior", EXTREME_PRIORS, ids=label)
def test_extreme_priors_lie_between_one_pull_and_never_staying(prior):
    n = np.array([1, 2, 30, 1000, 1001, 1e8, 1e15])
    least, one_pull = least_regret(prior, n), mean_shortfall(prior)
    assert least[0] == pytest.approx(one_pull, rel=1e-6, abs=0)
    assert (least <= n * one_pull).all()
    assert (np.diff(least) > -1e-4 * least[1:]).all()
    assert (least[:3] <= no_recall_regret(prior, n[:3])).all()


@pytest.mark.parametrize("prior", [Uniform(0.3, 0.3), Uniform(1, 1), Discrete([1e-200], [1])], ids=label)
def test_one_point_has_no_regret(prior):
    assert least_regret(prior, [1, 1e15]).tolist() == no_recall_regret(prior, [1, 50]).tolist() == [0, 0]


def test_a_scipy_law_agrees_with_its_built_in_twin():
    n = [100, 1e9]
    np.testing.assert_allclose(
        least_regret(Scipy("beta", a=2, b=3), n), least_regret(Beta(2, 3), n), rtol=1e-4
    )


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(twin.finite_priors(), st.integers(1, 40))
def test_no_recall_is_the_lattice_s_and_above_the_bound(prior, longest):
    n = np.arange(1, longest + 1)
    regrets = no_recall_regret(prior, n)
    expected = prior.c * n - twin.most_successes_without_recall(twin.finite_means(prior, longest))
    np.testing.assert_allclose(regrets, expected, rtol=1e-9, atol=1e-13)
    assert least_regret(prior, longest) <= regrets[-1]


def most_successes_with_recall(a, b, n):
    """Solve the whole problem for Beta arms. A state is the sorted (successes, failures) of those opened."""
    known = {}

    def worth(arms, left):
        if left and (arms, left) not in known:
            choices = []
            for i, (s, f) in enumerate((*arms, (0, 0))):
                mean, others = (a + s) / (a + b + s + f), arms[:i] + arms[i + 1 :]
                won, lost = (
                    worth(tuple(sorted((*others, arm))), left - 1) for arm in ((s + 1, f), (s, f + 1))
                )
                choices.append(mean * (1 + won) + (1 - mean) * lost)
            known[arms, left] = max(choices)
        return known.get((arms, left), 0.0)

    return worth((), n)


@pytest.mark.parametrize(("a", "b"), [(1, 1), (0.3, 0.5), (1, 4)])
def test_the_true_optimum_lies_between_the_two(a, b):
    n = 11
    optimum = n - most_successes_with_recall(a, b, n)
    assert (
        0.85 * optimum < least_regret(Beta(a, b), n) < optimum <= no_recall_regret(Beta(a, b), n) * (1 + 1e-9)
    )


def test_a_value_does_not_depend_on_the_other_counts_or_their_order():
    prior, n = Beta(2, 3, 0.7), [10**9, 17, 5000, 17]
    together = least_regret(prior, n).tolist()
    best_stopping.cache_clear()
    assert [least_regret(prior, count) for count in n[::-1]] == together[::-1]


@pytest.mark.parametrize("function", [least_regret, no_recall_regret])
def test_the_result_is_shaped_like_n(function):
    assert isinstance(function(Uniform(), 1e2), float)
    assert function(Uniform(), [[3, 1], [2, 3]])[1, 1] == pytest.approx(function(Uniform(), 3), rel=1e-9)
    assert function(Uniform(), []).shape == (0,)


@pytest.mark.parametrize(
    ("function", "n"), list(product([least_regret, no_recall_regret], [0, -3, 1e16, math.nan, "10"]))
)
def test_bad_counts_are_refused(function, n):
    with pytest.raises(InputError, match="n="):
        function(Uniform(), n)


def test_other_bad_input_is_refused():
    with pytest.raises(InputError, match=r"limit of 2,000.*least_regret"):
        no_recall_regret(Uniform(), [5, 2001])
    with pytest.raises(InputError, match="no prior"):
        least_regret("uniform", 5)
