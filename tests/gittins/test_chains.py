import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from pipeline.checks import InputError
from pipeline.gittins import bernoulli_index, chain_indices
from pipeline.gittins.arms import BetaArm
from tests.gittins.twins import eliminated_indices, random_chain, rational_indices

FOUR_STATES = [[0.1, 0, 0.8, 0.1], [0.5, 0, 0.1, 0.4], [0.2, 0.6, 0, 0.2], [0, 0.8, 0, 0.2]]


@pytest.mark.parametrize("form", [list, np.array, np.asfortranarray, sparse.csr_matrix, sparse.coo_array])
def test_the_chain_solved_by_enumeration(form):
    transitions = form(FOUR_STATES)
    indices = chain_indices(transitions, [16, 19, 30, 4], 0.75)

    np.testing.assert_allclose(indices, [85 / 4, 49402 / 2425, 30, 682748 / 51581], rtol=1e-14)
    assert sparse.coo_array(transitions).toarray().tolist() == FOUR_STATES


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(
    st.integers(0, 10**6),
    st.integers(1, 6),
    st.sampled_from([0, 0.5, 0.99, 0.999999, 1 - 1e-9, 1 - 2**-53]),
    st.sampled_from([1, -1, 1e-300, 1e300]),
)
def test_agrees_with_rational_arithmetic(seed, size, discount, scale):
    transitions, rewards = random_chain(np.random.default_rng(seed), size)
    rewards *= scale
    error = chain_indices(transitions, rewards, discount) - rational_indices(transitions, rewards, discount)

    assert abs(error).max() <= 1e-13 * abs(rewards).max()


def test_rare_moves_that_compete_with_the_discount():
    transitions = np.array([[1 - 3e-9, 1e-9, 2e-9], [1e-10, 1 - 1e-10, 0], [5e-9, 0, 1 - 5e-9]])
    arguments = transitions, [0, 1, -1], 1 - 1e-9

    np.testing.assert_allclose(chain_indices(*arguments), rational_indices(*arguments), atol=1e-14)


@pytest.mark.parametrize("size", [31, 32, 33, 65, 300, pytest.param(1_100, marks=pytest.mark.heavy)])
def test_panels_agree_with_whole_updates(size):
    chain = random_chain(np.random.default_rng(size), size)

    np.testing.assert_allclose(chain_indices(*chain, 0.95), eliminated_indices(*chain, 0.95), atol=1e-11)


def test_a_beta_arm_as_a_sparse_chain():
    arm = BetaArm(2, 3).unfold(45)
    transitions = arm.moves + sparse.diags_array(1.0 * (arm.moves.sum(axis=1) == 0))

    index = chain_indices(transitions, arm.rewards, 0.6)[0]
    assert index == pytest.approx(bernoulli_index(2, 3, 0.6, 1e-11), abs=1e-10)


def test_single_precision_rows_pass():
    assert chain_indices(np.float32(FOUR_STATES), [16, 19, 30, 4], 0.75)[0] == pytest.approx(21.25)


@pytest.mark.parametrize(
    ("transitions", "rewards", "discount", "message"),
    [
        ([[1, 0], [0.5, 0.4]], [1, 2], 0.9, "Row 1 of transitions sums to 0.9"),
        ([[1, 0], [0.5, 0.50002]], [1, 2], 0.9, "sums to 1.00002"),
        ([[1, 0], [1.5, -0.5]], [1, 2], 0.9, r"transitions\[1, 1\]=-0.5 is negative"),
        ([[1, 0], [np.nan, 1]], [1, 2], 0.9, r"transitions\[1, 0\]=nan"),
        (np.eye(2), [1, np.inf], 0.9, r"rewards\[1\]=inf"),
        (np.eye(2), [1, 2, 3], 0.9, "one for each of the 2 states"),
        ([[1, 0]], [1], 0.9, "square"),
        ([[1, 0], [1]], [1, 2], 0.9, "equal length"),
        (np.empty((0, 0)), [], 0.9, "square"),
        (np.eye(2) + 0j, [1, 2], 0.9, "real numbers"),
        (np.eye(2), [1, 2], 1, "discount=1"),
        (np.eye(2), [1, 2], -0.1, "discount=-0.1"),
        (np.eye(2), [1, 2], np.nan, "discount=nan"),
        (sparse.eye_array(10**6), np.ones(10**6), 0.9, "limit is 30,000"),
    ],
)
def test_refuses(transitions, rewards, discount, message):
    with pytest.raises(InputError, match=message):
        chain_indices(transitions, rewards, discount)
