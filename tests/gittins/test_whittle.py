import itertools
import pickle
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

from pipeline import InputError
from pipeline.gittins import NotIndexable, chain_indices, whittle_indices


def advantage_lines(passive, active, low, high, discount, is_active):
    """Return a and b, where being active once under this policy gains a − λ·b in each state."""
    size, moves = len(low), np.where(is_active[:, None], active, passive)
    pays = np.column_stack([np.where(is_active, high, low), is_active])
    if discount < 1:
        values = np.linalg.solve(np.eye(size) - discount * moves, pays)
    else:  # the bias, and the gain as a further unknown
        system = np.block([[np.eye(size) - moves, np.ones((size, 1))], [np.ones((1, size)), 0]])
        values = np.linalg.solve(system, np.vstack([pays, [0, 0]]))[:size]
    return (np.column_stack([high - low, np.ones(size)]) + discount * (active - passive) @ values).T


def enumerated(*arm):
    """Find each policy's interval of optimal charges. Return the indices, and the states that turn back."""
    intervals = []
    for bits in itertools.product([False, True], repeat=len(arm[2])):
        is_active = np.array(bits)
        a, b = advantage_lines(*arm, is_active) * np.where(is_active, 1, -1)
        start, end = (a / b)[b < 0].max(initial=-np.inf), (a / b)[b > 0].min(initial=np.inf)
        if start < end:
            intervals.append((start, bits))
    starts, actions = map(np.array, zip(*sorted(intervals), strict=True))
    return starts[actions.argmin(axis=0)], np.flatnonzero((actions[1:] & ~actions[:-1]).any(axis=0))


def random_arm(rng, size, evenness):
    moves = rng.dirichlet(np.full(size, evenness), (2, size)) + 0.002
    return *(moves / moves.sum(axis=2, keepdims=True)), *rng.normal(size=(2, size))


@pytest.mark.parametrize("discount", [0.95, 1])
def test_indices_and_verdicts_agree_with_an_enumeration_of_policies(discount):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(800):
        arm = (*random_arm(rng, rng.integers(1, 6), 0.15), discount)
        indices, turn_back = enumerated(*arm)
        if len(turn_back):
            with pytest.raises(NotIndexable) as caught:
                whittle_indices(*arm)
            assert caught.value.state in turn_back
            assert caught.value.passive_from == pytest.approx(indices[caught.value.state])
            refused += 1
        else:
            np.testing.assert_allclose(whittle_indices(*arm), indices, rtol=1e-8, atol=1e-10)
    assert 5 <= refused <= 400


@pytest.mark.parametrize("discount", [0.9, 1])
def test_each_index_is_a_tie_under_the_policy_that_it_implies(discount):
    """150 states take five panels."""
    arm = (*random_arm(np.random.default_rng(1), 150, 0.1), discount)
    indices = whittle_indices(*arm)
    for state in range(0, 150, 7):
        a, b = advantage_lines(*arm, indices >= indices[state])
        assert a[state] / b[state] == pytest.approx(indices[state], abs=1e-10)
        assert ((a - indices[state] * b) * (indices - indices[state]) > -1e-12).all()


# A job with one step of slack: it pays 0.5 if it is done now or next, and costs 0.2 if it is missed.
DEADLINE = [[0, 1, 0], [1, 0, 0], [1, 0, 0]], [[0, 0, 1], [1, 0, 0], [1, 0, 0]], [0, -0.2, 0], [0.5, 0.5, 0]


@pytest.mark.parametrize("discount", [0.5, 0.9999, 1 - 1e-11, 1])
@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_a_tie_over_a_range_of_charges_is_broken_as_a_discount_breaks_it(order, discount):
    passive, active, low, high = map(np.array, DEADLINE)
    rows, square = list(order), np.ix_(order, order)
    found = whittle_indices(passive[square], active[square], low[rows], high[rows], discount)
    np.testing.assert_allclose(found, np.array([0.5, 0.7, 0])[rows], atol=1e-10)


def rational_indices(passive, active, low, high, discount):
    """Raise the charge in exact fractions. Return None if a passive state turns active again."""
    size = len(low)
    moves, pays = (
        np.vectorize(Fraction)(np.array(pair, object)) for pair in ([passive, active], [low, high])
    )
    is_active, indices = np.ones(size, int), np.zeros(size)
    while is_active.any():
        each = is_active, np.arange(size)
        system = np.column_stack(
            [np.eye(size, dtype=int) - discount * moves[each], pays[each], is_active.tolist()]
        )
        for i in range(size):
            system[i] /= system[i, i]
            system -= np.outer(system[:, i] * (np.arange(size) != i), system[i])
        a, b = discount * (moves[1] - moves[0]).dot(system[:, size:]).T + [pays[1] - pays[0], [1] * size]
        changes = [i for i in range(size) if (b[i] > 0 if is_active[i] else b[i] < 0)]
        state = min(changes, key=lambda i: (a[i] / b[i], -is_active[i]))
        if not is_active[state]:
            return None
        is_active[state], indices[state] = 0, a[state] / b[state]
    return indices


def test_at_discount_1_arms_full_of_ties_get_the_limit_of_their_indices_or_no_answer():
    rng, answered, refused = np.random.default_rng(0), 0, 0
    for _ in range(400):
        size = rng.integers(2, 5)
        moves = rng.multinomial(1, np.full(size, 1 / size), (2, size)).astype(float)
        arm = *moves, *rng.integers(0, 3, (2, size)).astype(float)
        limit = rational_indices(*arm, 1 - Fraction(1, 10**20))
        try:
            found = whittle_indices(*arm)
        except NotIndexable:
            assert limit is None
        except InputError as error:
            refused += "actions tie" in str(error)
        else:
            np.testing.assert_allclose(found, limit, atol=1e-6)
            answered += 1
    assert refused < answered / 20


def test_rows_may_be_rounded_as_in_a_file():
    thirds, rewards = np.full((3, 3), 0.33333), [0, 1, 2]
    for indices in (
        lambda p: chain_indices(p, rewards, 0.9),
        lambda p: whittle_indices(p, p, [0] * 3, rewards),
    ):
        np.testing.assert_allclose(indices(thirds), indices(np.full((3, 3), 1 / 3)), atol=1e-12)
        with pytest.raises(InputError, match=r"sums to 0\.9999,"):
            indices(np.full((3, 3), 0.3333))


STAY = np.eye(4)
BACK, ON = (STAY + np.roll(STAY, -1, axis=1)) / 2, (STAY + np.roll(STAY, 1, axis=1)) / 2
REWARDS = np.array([-1, 0, 0, 1])


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-200, 0), (1e200, 0), (1, 1e9)])
def test_the_ring(scale, shift):
    rewards = scale * REWARDS + shift
    found = whittle_indices(sparse.csr_array(BACK), ON, rewards, rewards)
    np.testing.assert_allclose(found, scale * np.array([-0.5, 0.5, 1, -1]))


def test_markovianbandits_example_is_not_indexable():
    """Its random_restless(4, seed=2791)."""
    rng = np.random.RandomState(2791)
    moves = rng.exponential(size=(4, 2, 4))
    arm = *(moves / moves.sum(axis=2, keepdims=True)).swapaxes(0, 1), *rng.rand(4, 2).T
    with pytest.raises(NotIndexable, match="state c is best left passive") as caught:
        whittle_indices(*arm, names="abcd")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    assert enumerated(*arm, 1)[1].tolist() == [2]


@pytest.mark.parametrize("discount", [0, 0.9, 0.9999])
@pytest.mark.parametrize("size", [1, 5, 100])
def test_a_resting_arm_gives_its_gittins_indices(size, discount):
    rng = np.random.default_rng(size)
    # Sparse rows give absorbing states, and whole rewards give ties.
    moves, rewards = rng.multinomial(2, np.full(size, 1 / size), size) / 2, rng.integers(0, 4, size)
    found = whittle_indices(np.eye(size), moves, np.zeros(size), rewards, discount)
    np.testing.assert_allclose(found, chain_indices(moves, rewards, discount), atol=1e-7)


@pytest.mark.parametrize(
    ("arm", "message"),
    [
        ((STAY, ON, REWARDS, REWARDS), "passive chain is not unichain: states 0 and 1.*discount below 1"),
        ((BACK, STAY, REWARDS, REWARDS), "active chain is not unichain"),
        # Each chain has one class, but resting in state 0 and working in state 1 has two.
        (([[1, 0], [1, 0]], [[0, 1], [0, 1]], [5, 0], [0, 1]), "some mix of the two actions"),
        ((BACK, np.eye(3), REWARDS, [1, 2, 3]), "passive has 4 states, active 3"),
        ((BACK, ON.T * 2, REWARDS, REWARDS), "of active sums to 2"),
        ((BACK, ON, [1], REWARDS), "passive_rewards has shape"),
        ((BACK, ON, REWARDS, REWARDS, 1.5), "discount=1.5"),
    ],
)
def test_bad_input_is_named(arm, message):
    with pytest.raises(InputError, match=message):
        whittle_indices(*arm)


def test_too_few_names_are_counted():
    with pytest.raises(InputError, match="active 4, names 2"):
        whittle_indices(BACK, ON, REWARDS, REWARDS, names=np.array(["a", "b"]))
