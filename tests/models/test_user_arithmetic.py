"""A compiled rule gives Python's answer, or raises."""

import math

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from pipeline import InputError, simulate
from pipeline.policies import Boundary, Custom
from pipeline.priors import Uniform


def cube(x):
    total = x
    total *= x * x
    return total


def stay(successes, failures, run, arm):
    """`arm` picks the arithmetic, so that one compilation serves all."""
    if arm == 1001:
        return failures**4 <= successes**3
    if arm == 1002:
        return cube(successes) > pow(failures, 2)
    if arm == 1003:
        return (successes << run) > (failures >> run)
    if arm == 1004:
        return math.floor(successes * 1e9) + int(failures * 4e3) + round(failures * 4e3) > 0
    if arm == 1005:
        return successes * 9000 - failures * -9000 > 0
    if arm == 1006:
        return successes ** (run - 2) < 0.5 < math.sqrt(failures - 2) + math.log(run)
    return True


@pytest.fixture(scope="module")
def rule():
    return Custom(stay).compiled()


COUNT = st.integers(0, 100) | st.integers(0, 10**7) | st.integers(0, 10**15)


@settings(derandomize=True, deadline=None, database=None, max_examples=600)
@given(COUNT, COUNT, st.integers(0, 80), st.integers(1001, 1006))
@example(2_100_000, 1, 0, 1001)
@example(3, 1, 1, 1006)
def test_an_answer_is_pythons(rule, successes, failures, run, arm):
    try:
        answer = rule(successes, failures, run, arm)
    except (OverflowError, ValueError):
        assert max(successes, failures) > 30_000 or run > 40 or arm == 1006
    else:
        assert answer == stay(successes, failures, run, arm)


def test_an_overflow_stops_the_run():
    policy = Custom(lambda successes, failures, run, arm: failures**4 <= successes**3)
    with pytest.raises(InputError, match=r"passes 2\*\*63.*floats"):
        simulate(Uniform(1, 1), policy, horizon=3 * 10**6, replicates=1)


def test_a_rule_may_be_a_constant():
    assert Custom(lambda successes, failures, run, arm: True).compiled()(0, 9, 9, 1)
    assert Boundary(lambda failures: 7).needed(Uniform(), 1).at(3) == 7
