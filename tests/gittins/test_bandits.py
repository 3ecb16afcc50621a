import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline.checks import InputError
from pipeline.gittins import (
    Belief,
    BetaArm,
    Chain,
    greedy_counterexample,
    greedy_value,
    index_value,
    next_arm,
    optimal_value,
)
from tests.gittins.twins import random_chain

LECTURE = [Belief.bernoulli([1, 0], [0.1, 0.9]), Belief.sure(0.5)]
SEEDS = st.integers(0, 10**6)


def random_bandit(seed, most_arms=4):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 5, rng.integers(1, most_arms + 1))
    return [Chain(*random_chain(rng, size), state=rng.integers(size)) for size in sizes]


def test_the_lectures_example():
    example = greedy_counterexample(LECTURE, 0.99)

    assert next_arm(LECTURE, 0.99) == 0
    assert next_arm(LECTURE, 0.5) == 1
    assert index_value(LECTURE, 0.99) == pytest.approx(54.55, abs=1e-11)
    assert optimal_value(LECTURE, 0.99) == pytest.approx(54.55, abs=1e-11)
    assert greedy_value(LECTURE, 0.99) == pytest.approx(50, abs=1e-11)
    assert list(example.arms) == LECTURE
    assert (example.greedy_value, example.optimal_value) == pytest.approx((50, 54.55))
    assert greedy_counterexample(LECTURE, 0.5) is None


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(SEEDS, st.sampled_from([0, 0.5, 0.9, 0.999]))
def test_the_index_policy_is_optimal(seed, discount):
    arms = random_bandit(seed)

    assert index_value(arms, discount) == pytest.approx(optimal_value(arms, discount), abs=1e-9, rel=0)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(SEEDS)
def test_a_long_horizon_gives_the_endless_values(seed):
    arms = random_bandit(seed)

    for value in (greedy_value, index_value, optimal_value):
        assert value(arms, 0.7, horizon=100) == pytest.approx(value(arms, 0.7), abs=1e-10)


def test_there_is_a_counterexample_just_where_greedy_is_not_optimal():
    found = 0
    for seed in range(120):
        arms = random_bandit(seed)
        example = greedy_counterexample(arms, 0.9)
        loss = optimal_value(arms, 0.9) - greedy_value(arms, 0.9)
        assert loss > 1e-11 if example else loss < 1e-8
        if example:
            found += 1
            assert example.optimal_value == pytest.approx(optimal_value(example.arms, 0.9))
            assert example.greedy_value < example.optimal_value - 1e-8
            for number, arm in zip(example.numbers, example.arms, strict=True):
                assert arm.rewards.tolist() == arms[number].rewards.tolist()
    assert 20 < found < 100


def test_two_uniform_arms_over_sixty_pulls():
    # From the README of Peter Jacko's BinaryBandit.
    assert optimal_value([BetaArm(), BetaArm()], horizon=60) == pytest.approx(38.562343246635564, abs=1e-11)


def test_two_pulls_by_hand():
    assert greedy_value([BetaArm(), BetaArm()], horizon=2) == pytest.approx(1 / 2 + 1 / 3 + 1 / 4)


@pytest.mark.parametrize("first", [BetaArm(1, 1), Belief.bernoulli([0.1, 0.9], [0.5, 0.5])])
@pytest.mark.parametrize("second", [BetaArm(11, 10), Belief.sure(0.52)])
def test_arms_with_infinitely_many_states(first, second):
    arms = [first, second]
    example = greedy_counterexample(arms, 0.6)

    assert index_value(arms, 0.6) == pytest.approx(optimal_value(arms, 0.6), abs=1e-9)
    assert example.greedy_value < example.optimal_value - 1e-3


def test_many_arms_need_no_joint_states():
    arms = [LECTURE[0]] * 300

    # Try one arm after another, and keep the first good one.
    assert index_value(arms, 0.99) == pytest.approx(10 / 10.9 / 0.01)
    with pytest.raises(InputError, match="limits of 50,000,000 joint states"):
        optimal_value(arms, 0.99)


def test_value_iteration_takes_over_from_policy_iteration():
    rng = np.random.default_rng(0)
    arms = [Chain(rng.dirichlet(np.ones(9), 9), rng.random(9)) for _ in range(4)]

    assert optimal_value(arms, 0.9) == pytest.approx(index_value(arms, 0.9), abs=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: optimal_value([], 0.9), "no list of arms"),
        (lambda: next_arm([(1, 1)], 0.9), "no list of arms"),
        (lambda: optimal_value(LECTURE), "Give a discount below 1, or a horizon"),
        (lambda: optimal_value(LECTURE, horizon=0), "horizon=0"),
        (lambda: optimal_value(LECTURE, horizon=10**12), "limits"),
        (lambda: index_value([BetaArm()] * 4, 0.9), "limits"),
        (lambda: optimal_value([BetaArm()], 0.9999), "limit"),
        (lambda: Chain(np.eye(2), [0, 1], state=2), "state=2"),
        (lambda: BetaArm(0, 1), "a=0"),
    ],
)
def test_refuses(call, message):
    with pytest.raises(InputError, match=message):
        call()
