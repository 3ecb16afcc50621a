import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.checks import InputError
from pipeline.gittins import bernoulli_bounds, bernoulli_index, bernoulli_table
from tests.gittins.twins import beta_index

# Computed with the R package gittins 0.2.0 (James Edwards), at a tolerance of 1e-11.
FROM_R = {
    (1, 1): {0.5: 0.55901883457, 0.9: 0.70288919376, 0.99: 0.86985999443},
    (1, 2): {0.5: 0.37582182801, 0.9: 0.50012878498, 0.99: 0.70054283914},
    (2, 1): {0.5: 0.70596678200, 0.9: 0.80005628278, 0.99: 0.91017673534},
    (3, 7): {0.5: 0.31494204651, 0.9: 0.36474405924, 0.99: 0.47473567553},
    (10, 10): {0.5: 0.50867171769, 0.9: 0.53725639818, 0.99: 0.60452169088},
    (0.5, 0.5): {0.5: 0.58715651800, 0.9: 0.77338100941, 0.99: 0.93020183869},
    (20, 5): {0.5: 0.80499750239, 0.9: 0.82237510345, 0.99: 0.86150156609},
}
# From the tables printed after Gittins, at second hand.
PRINTED = {
    0.9: {(1, 1): 0.7029, (2, 1): 0.8001, (3, 1): 0.8452, (1, 2): 0.5001, (2, 2): 0.6346, (1, 3): 0.3796},
    0.8: {(1, 1): 0.641, (3, 3): 0.566, (6, 1): 0.888},
    0.99: {(1, 1): 0.8699},
}


@pytest.mark.parametrize("tol", [1e-2, 1e-6, 1e-10])
def test_agrees_with_the_r_package(tol):
    for (a, b), by_discount in FROM_R.items():
        for discount, index in by_discount.items():
            lower, upper = bernoulli_bounds(a, b, discount, tol)
            assert lower - 1e-11 <= index <= upper + 1e-11
            assert upper - lower <= tol
            assert bernoulli_index(a, b, discount, tol) == pytest.approx(index, abs=tol, rel=0)


def test_agrees_with_the_printed_tables():
    for discount, indices in PRINTED.items():
        for (a, b), index in indices.items():
            assert round(bernoulli_index(a, b, discount), len(str(index)) - 2) == index


@settings(derandomize=True, max_examples=120, deadline=None, database=None)
@given(
    st.floats(-6, 15),
    st.floats(-6, 6),
    st.sampled_from([0, 1e-5, 0.1, 0.5, 0.8]),
    st.floats(-12.5, 0),
    st.booleans(),
)
def test_bounds_hold_the_index_found_in_extended_precision(log_a, log_b, discount, log_tol, swap):
    (a, b), tol = sorted([10**log_a, 10**log_b], reverse=swap), 10**log_tol
    lower, upper = bernoulli_bounds(a, b, discount, tol)

    assert lower <= beta_index(a, b, discount, 190) <= upper
    assert upper - lower <= tol


@pytest.mark.heavy
@pytest.mark.parametrize(("a", "b"), [(1, 1), (0.05, 0.05), (500, 500), (0.3, 80), (40, 0.2), (3e6, 1e6)])
def test_the_least_tolerance_holds_near_discount_one(a, b):
    lower, upper = bernoulli_bounds(a, b, 0.99, 4.5e-12)

    assert lower <= beta_index(a, b, 0.99, 3_500) <= upper <= lower + 4.5e-12


@pytest.mark.parametrize(
    ("discount", "max_pulls", "a", "b", "tol"),
    [
        (0.99, 60, 1, 1, 1e-6),
        (0.5, 90, 0.3, 2.5, 1e-6),
        (0.9, 120, 0.05, 0.05, 1e-3),
        (0.95, 30, 500, 9, 1e-9),
    ],
)
def test_a_table_holds_each_index_found_alone(discount, max_pulls, a, b, tol):
    table = bernoulli_table(discount, max_pulls, a, b, tol)
    successes, failures = np.nonzero(table["index"].notnull().values)
    alone = [
        bernoulli_bounds(a + s, b + f, discount, 1e-11) for s, f in zip(successes, failures, strict=True)
    ]
    lower, upper = (table[name].values[successes, failures] for name in ("lower", "upper"))

    assert len(alone) == (max_pulls + 1) * (max_pulls + 2) // 2
    assert (successes + failures).max() == max_pulls
    assert (lower <= np.array(alone)[:, 1]).all()
    assert (upper >= np.array(alone)[:, 0]).all()
    assert (upper - lower <= tol).all()


@pytest.mark.parametrize("a", [np.arange(1, 13), 0.3 + np.arange(12), np.geomspace(0.1, 1e9, 12), [2] * 12])
def test_broadcasts(a):
    b = np.array([[1], [2], [7]])
    alone = np.vectorize(bernoulli_index)(a, b, 0.9)

    np.testing.assert_allclose(bernoulli_index(a, b, 0.9), alone, atol=1e-6, rtol=0)


def test_the_smallest_inputs():
    assert bernoulli_index([], 1, 0.9).shape == (0,)
    assert bernoulli_table(0.9, 0)["index"].item() == pytest.approx(0.70288919376, abs=1e-6)
    assert bernoulli_index(2, 6, 0) == pytest.approx(0.25, abs=1e-15)
    # An arm that one pull reveals, and that is good with chance 1/2.
    assert bernoulli_index(1e-100, 1e-100, 0.9) == pytest.approx(0.5 / 0.55, abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, 1, 0.9), "a=0 is not allowed"),
        ((1, [1, -2], 0.9), r"b\[1\]=-2 is not allowed"),
        ((np.nan, 1, 0.9), "a=nan"),
        (("1", 1, 0.9), "real numbers"),
        (([1, 2], [1, 2, 3], 0.9), "broadcast"),
        ((1, 1, 1), r"discount=1 .* \[0, 1\)"),
        ((1, 1, 1 - 1e-9), "past the limit"),
        ((1, 1, 0.9, 0), "tol=0"),
        ((1, 1, 0.99, 1e-13), "too small to certify.*Use tol=4.5e-12"),
        ((np.geomspace(1, 9, 10_000), 1, 0.999999), "hours"),
    ],
)
def test_refuses(arguments, message):
    with pytest.raises(InputError, match=message):
        bernoulli_index(*arguments)


@pytest.mark.parametrize("arguments", [(0.9, -1), (0.9, 2.5), (0.9, 10**6), (0.9, 5, 0), (0.999999, 1_000)])
def test_refuses_a_table(arguments):
    with pytest.raises(InputError):
        bernoulli_table(*arguments)
