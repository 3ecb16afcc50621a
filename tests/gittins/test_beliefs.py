import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from pipeline.checks import InputError
from pipeline.gittins import Belief, chain_indices
from pipeline.gittins.beliefs import bounds
from tests.gittins.twins import mixture_index

COIN = Belief.bernoulli([0.25, 0.75], [0.5, 0.5])
THREE_TYPES = Belief([-1, 2, 10], [[0.7, 0.3, 0], [0.2, 0.5, 0.3], [0.5, 0.1, 0.4]], [0.6, 0.3, 0.1])


def test_the_lectures_posteriors():
    steps = [(step.reward, step.probability, step.belief.weights) for step in COIN.transitions()]

    assert steps == [(0, 0.5, (0.75, 0.25)), (1, 0.5, (0.25, 0.75))]
    assert COIN.update(0).weights == (0.75, 0.25)


def test_a_long_history_does_not_lose_a_type():
    assert COIN.update(*[0] * 2_000, *[1] * 2_001).weights == pytest.approx((0.25, 0.75))


def test_the_lectures_risky_arm():
    risky, discount = Belief.bernoulli([1, 0], [0.1, 0.9]), 1 - 1e-9

    assert risky.index(0.99) == pytest.approx(10 / 10.9, abs=1e-15)
    assert risky.bounds(0.99, 1e-10) == pytest.approx((10 / 10.9,) * 2, abs=1e-10)
    assert risky.index(discount) == pytest.approx(0.1 / (1 - 0.9 * discount), abs=1e-15)
    assert Belief.sure(0.5).index(0.99) == 0.5


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(
    st.lists(st.integers(0, 20), min_size=1, max_size=4),
    st.sampled_from([0, 0.5, 0.8]),
    st.sampled_from([1e-2, 1e-6, 1e-10]),
)
def test_bounds_hold_the_index_found_on_the_whole_triangle(twentieths, discount, tol):
    theta, weights = np.array(twentieths) / 20, np.arange(1.0, len(twentieths) + 1)
    lower, upper = Belief.bernoulli(theta, weights / weights.sum()).bounds(discount, tol)

    assert lower <= mixture_index(theta, weights, discount, 160) <= upper
    assert upper - lower <= tol


def test_three_rewards_agree_with_the_chain_of_beliefs():
    arm = THREE_TYPES.unfold(18)
    transitions = arm.moves + sparse.diags_array(1.0 * (arm.moves.sum(axis=1) == 0))

    assert THREE_TYPES.index(0.3, 1e-9) == pytest.approx(
        chain_indices(transitions, arm.rewards, 0.3)[0], abs=5e-9
    )


def test_a_loaded_die_is_a_coin_on_another_scale():
    die = Belief(range(1, 7), [[1 / 6] * 6, [0.1] * 5 + [0.5]], [0.5, 0.5])
    coin = Belief.bernoulli([1 / 6, 0.5], [0.5, 0.5])

    assert die.index(0.99) == pytest.approx(3 + 3 * coin.index(0.99, 1e-8), abs=1e-6)


def test_rewards_that_only_rule_types_out_make_a_finite_chain():
    belief = Belief([0, 1, 5], [[0.5, 0.5, 0], [0, 0.5, 0.5], [0.5, 0, 0.5]], [0.7, 0.2, 0.1])

    assert belief.is_finite
    assert not COIN.is_finite
    assert belief.bounds(0.99, 1e-8) == pytest.approx((belief.index(0.99),) * 2, abs=1e-8)


def test_past_the_limit_it_names_a_tolerance_that_works(monkeypatch):
    monkeypatch.setattr(bounds, "MAX_MOVES", 20_000)
    close = Belief.bernoulli([0.5, 0.55], [0.5, 0.5])
    with pytest.raises(InputError, match="limit") as error:
        close.index(0.99)
    tol = float(str(error.value).split("Use tol=")[1].split()[0])

    assert np.ptp(close.bounds(0.99, tol)) <= tol


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Belief([0, 1], [[0.5, 0.4]]), r"laws\[0\] sum to 0.9"),
        (lambda: Belief([0, 1], [[0.5, 0.5]], [0.5, 0.5]), "shape"),
        (lambda: Belief([1, 1], [[0.5, 0.5]]), "once"),
        (lambda: Belief.bernoulli([0.5, 1.5], [0.5, 0.5]), "1.5"),
        (lambda: COIN.update(2), "cannot occur"),
        (lambda: Belief.bernoulli([0, 1], [0.5, 0.5]).update(1, 0), "cannot occur"),
        (lambda: COIN.index(1), "discount=1"),
        (lambda: COIN.index(0.9, 1e-16), "too small to certify"),
    ],
)
def test_refuses(call, message):
    with pytest.raises(InputError, match=message):
        call()
