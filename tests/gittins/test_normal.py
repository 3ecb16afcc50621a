import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from pipeline import InputError
from pipeline.gittins import normal_index, normal_table
from tests.gittins.normal_twin import plain_bonuses

PULLS = [1, 2, 5, 10, 100, 1000]
# At mean 0 and variance 1, by a backward induction that shares no code with ours. Good to a relative 1e-5.
REFERENCE = {
    0.5: [0.2056692, 0.1216895, 0.05615867, 0.0298585, 0.003189585, 0.0003213298],
    0.9: [0.7465837, 0.4662061, 0.2332404, 0.1313174, 0.01557905, 0.001599452],
    0.99: [1.57582, 1.041473, 0.5747255, 0.3528448, 0.05485944, 0.006312632],
}


@pytest.mark.parametrize("discount", REFERENCE)
def test_reference_values_alone_together_and_in_a_table(discount):
    alone = [normal_index(0, pulls, discount) for pulls in PULLS]
    table = normal_table(discount, 1000)["index"].sel(pulls=PULLS)
    for found in (alone, normal_index(0, PULLS, discount), table):
        np.testing.assert_allclose(found, REFERENCE[discount], rtol=2e-6)


@settings(derandomize=True, deadline=None, database=None, max_examples=40, phases=[Phase.generate])
@given(st.floats(1e-6, 0.97), st.floats(-6, 14))
def test_it_agrees_with_the_plain_induction(discount, decades):
    fewest = 10**decades
    found = normal_index(0, fewest + np.arange(3), discount)
    np.testing.assert_allclose(found, plain_bonuses(discount, fewest, 3), rtol=1e-6)


@pytest.mark.heavy
@pytest.mark.parametrize("fewest", [0.01, 10**4])
def test_it_agrees_at_a_high_discount(fewest):
    found = normal_index(0, fewest + np.arange(50), 0.999)
    np.testing.assert_allclose(found, plain_bonuses(0.999, fewest, 50, 12, 6.0, 15.0, 1e-7), rtol=1e-6)


def test_it_broadcasts_and_scales():
    found = normal_index([[3], [-1]], [10, 1, 10], 0.9, sigma=[2, 2, 0])
    np.testing.assert_allclose(found, np.add([[3], [-1]], [0.2626348, 1.4931674, 0]), rtol=1e-6)
    assert normal_index(0.3, 4, 0) == 0.3
    assert normal_index([], [], 0.9).shape == (0,)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((0, [1, 0], 0.9), r"pulls\[1\]=0 is not allowed"),
        ((0, 1, 1), "discount=1"),
        ((0, 1, 0.99999), "past the limit"),
        ((np.nan, 1, 0.9), "mean=nan"),
        ((0, 1, 0.9, -1), "sigma=-1"),
        (([0, 1], [1, 2, 3], 0.9), "broadcast"),
        ((0, np.linspace(1, 1.9, 10**4), 0.999), "10,000 passes"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        normal_index(*arguments)
