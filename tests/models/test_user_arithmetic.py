"""A compiled rule gives Python's answer, or raises."""

import math
from dataclasses import dataclass
from types import ModuleType

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pipeline import InputError, simulate
from pipeline.policies import Boundary, Custom
from pipeline.policies.boundary import BoundaryPolicy
from pipeline.policies.step_function import from_formula, from_knots
from pipeline.policies.user_rules.user_function import RULE_ERRORS, UserFunction
from pipeline.priors import Uniform

LEVELS = [[0, 1], [2, 3], [4, 5], [6, 7]]


def cube(x):
    total = x
    total *= x * x
    return total


def apply(function, x):
    return function(x)


def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


def integers(case, a, b):
    """`case` picks the arithmetic, so that one compilation serves all."""

    def square(x):
        return x * x

    if case == 0:
        return b**4 - a**3
    if case == 1:
        return cube(a) - pow(b, 2)
    if case == 2:
        return (a << b % 70) + (a >> (b - 2))
    if case == 3:
        return math.floor(a * 1e9) + int(b * 4e3) + round(b / 2)
    if case == 4:
        return sum([a * 9000, b * 9000]) + sum((a, b), 1)
    if case == 5:
        return apply(square, a)
    if case == 6:
        return round(a * 5, b % 5 - 3)
    return factorial(b % 30)


def reals(case, x, y):
    if case == 0:
        return x**y
    if case == 1:
        return math.pow(x, y)
    if case == 2:
        return math.log1p(x) + math.sqrt(y)
    if case == 3:
        return apply(math.log, x) + math.exp(y)
    if case == 4:
        return math.acos(x) + math.atanh(y)
    if case == 5:
        return round(x, int(y))
    if x > 0:
        assigned = x
    for _ in range(int(y)):
        looped = y
    return assigned + looped


def compiled(function):
    return UserFunction.adopt("rule", function, ("case", "a", "b"), {}, {}).compiled(float)


def answer(function, *arguments):
    """Return None in place of an error, or of a complex number."""
    try:
        value = function(*arguments)
    except RULE_ERRORS:
        return None
    return None if isinstance(value, complex) else value


@pytest.fixture(scope="module")
def compiled_integers():
    return compiled(integers)


@pytest.fixture(scope="module")
def compiled_reals():
    return compiled(reals)


COUNT = st.integers(0, 100) | st.integers(0, 10**7) | st.integers(0, 10**15)
REAL = st.integers(-2000, 2000).map(lambda n: n / 200) | st.integers(-3, 3).map(float) | st.floats(-999, 999)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.integers(0, 7), COUNT, COUNT)
@example(0, 2_100_000, 1)
@example(4, 10**15, 10**15)
@example(5, 2**32, 0)
def test_an_integer_is_pythons_or_passes_64_bits(compiled_integers, case, a, b):
    found = answer(compiled_integers, case, a, b)
    if found is None and (max(a, b) > 30_000 or (case in (2, 7) and b > 20)):
        return
    assert found == answer(integers, case, a, b)


@settings(derandomize=True, deadline=None, database=None, max_examples=400)
@given(st.integers(0, 6), REAL, REAL)
@example(0, -2.0, 0.5)
@example(0, 0.0, -1.0)
@example(0, 2.0, math.inf)
@example(0, 0.5, -math.inf)
@example(1, 10.0, 400.0)
@example(2, -1.0, 1.0)
@example(6, 0.0, 1.0)
@example(6, 1.0, 0.0)
def test_a_real_is_pythons_and_raises_where_python_does(compiled_reals, case, x, y):
    y = y % 9 - 3 if case == 5 else y
    found, expected = answer(compiled_reals, case, x, y), answer(reals, case, x, y)
    assert found is None if expected is None else found == pytest.approx(expected, rel=1e-14, abs=1e-14)


def test_rounding_to_digits_breaks_ties_as_python_does(compiled_reals):
    cases = [(n / 200, 2.0) for n in range(-999, 999)] + [(n * 2.5, -1.0) for n in range(99)]
    assert [compiled_reals(5, *case) for case in cases] == [reals(5, *case) for case in cases]


def test_an_overflow_stops_the_run():
    policy = Custom(lambda successes, failures, run, arm: failures**4 <= successes**3)
    with pytest.raises(InputError, match=r"passes 2\*\*63.*floats"):
        simulate(Uniform(1, 1), policy, horizon=3 * 10**6, replicates=1)


def test_a_float_that_overflows_stops_the_run_and_names_a_remedy():
    policy = Custom(lambda successes, failures, run, arm: failures < 2.0**successes)
    with pytest.raises(InputError, match=r"passes 1e308.*Cap the exponent"):
        simulate(Uniform(1, 1), policy, horizon=2000, replicates=1)


def unassigned_late(successes, failures, run, arm):
    if arm < 100:
        patience = 2
    return run < patience


def test_a_variable_that_is_unassigned_from_some_arm_on_stops_the_run():
    with pytest.raises(InputError, match=r"UnboundLocalError.*patience is read before it has a value"):
        simulate(Uniform(0, 0.5), Custom(unassigned_late), horizon=10**4, replicates=1)


def catches(successes, failures, run, arm):
    try:
        return successes**9 > failures
    except Exception:
        return False


@pytest.mark.parametrize(
    ("policy", "rule", "message"),
    [
        (Custom, catches, "uses try"),
        (Custom, lambda s, f, run, arm: arm < 99 or bool(~(run > 2)), "Write not"),
        (Custom, lambda s, f, run, arm: run < len(LEVELS * 2), "answers differently"),
        (Boundary, lambda f: f + (f * f & 1), r"passes 2\*\*63"),
        (Boundary, lambda f: f if f < 99 else f + 1 / (f - 99.0) ** -1, r"failures=99\) raises"),
    ],
)
def test_what_compiling_would_change_is_refused(policy, rule, message):
    with pytest.raises(InputError, match=message):
        policy(rule)


def test_a_rule_may_be_a_constant():
    assert Custom(lambda successes, failures, run, arm: True).function.compiled(bool)(0, 9, 9, 1)
    assert Boundary(lambda failures: 7).needed(Uniform(), 1).at(3) == 7


def products_as_integers(failures, k=2):
    total = (
        LEVELS[min(int(math.log2(failures)), 3)][k * k - 3]
        + len(np.zeros(2 * k))
        + len([0] * (2 * k))
        + (k * 3 & 2)
    )
    for power in range(k * 2 - 1):
        total += failures**power
    for term in (failures, 2 * failures, 100 * failures >> 3):
        total += term
    return total + sum([failures**3, failures]) + min(2.0 ** min(failures, 1000), 50)


def test_a_boundarys_products_serve_as_integers_and_pass_64_bits():
    counts = [1, 2, 9, 10**4, 10**15]
    found = Boundary(products_as_integers).needed(Uniform(), 1).at(counts)
    np.testing.assert_allclose(found, [float(products_as_integers(count)) for count in counts], rtol=1e-15)


def products_in_numpy(failures):
    size = 2 * min(failures, 3)
    table = np.arange(12)
    return table[np.arange(size)].sum() + len(table.reshape(size, -1)) + len(np.linspace(0, 1, num=size))


def test_a_boundarys_products_serve_as_integers_in_numpy():
    found = Boundary(products_in_numpy).needed(Uniform(), 1).at([1, 2, 3])
    assert found.tolist() == [products_in_numpy(count) for count in (1, 2, 3)]


def digits_of_products(failures):
    share, rest = divmod(97 * failures, 100)
    return share + (rest > 0) + (failures << 4 | 1) + 10 * failures - 10 * failures % 7


def test_a_boundary_may_take_the_remainder_or_bits_of_a_product_past_53_bits():
    counts = [1, 2, 7, 100, 10**6 + 1, 10**15]
    found = Boundary(digits_of_products).needed(Uniform(), 1).at(counts)
    np.testing.assert_allclose(found, [float(digits_of_products(count)) for count in counts], rtol=1e-15)


def test_a_boundary_may_overflow_to_infinity():
    steps = Boundary(lambda failures: math.ceil(2.0**failures + math.exp(failures))).needed(Uniform(), 1)
    assert steps.at([1, 2000]).tolist() == [5, math.inf]


CONSTANTS = ModuleType("constants")


def _power(failures, parameters):
    return parameters[0] * failures**CONSTANTS.POWER


@dataclass(frozen=True)
class Power(BoundaryPolicy):
    name = "power"

    def needed(self, prior, horizon):
        return from_formula(_power, [3])


def test_a_users_formula_follows_an_imported_constant():
    for power, expected in [(2, 300), (3, 3000)]:
        CONSTANTS.POWER = power
        assert Power().needed(Uniform(), 1).at(10) == expected


def test_a_users_formula_or_knots_must_never_fall():
    CONSTANTS.POWER = -1
    with pytest.raises(InputError, match=r"_power\(1, \[3\.\]\) asks for 3.*never fall"):
        simulate(Uniform(), Power(), horizon=100, replicates=1)
    with pytest.raises(InputError, match="falls from 9 to 2"):
        from_knots([1, 5, 6], [1, 9, 2])
