"""Arms of a bandit with finitely many arms, and their states laid out for dynamic programming."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pipeline.checks import InputError, real_number, whole_number
from pipeline.gittins.accuracy import Floats
from pipeline.gittins.beta.index import PARAMETER_RANGE, bernoulli_index
from pipeline.gittins.chains.index import chain_indices, checked_chain

MAX_UNFOLDED_STATES = 5_000_000
# The accuracy of the indices that an index policy compares, as a share of the range of the rewards.
POLICY_TOL = 1e-8


class Unfolded(NamedTuple):
    """The states that an arm can reach; state 0 is its present one.

    An arm with infinitely many has them in layers: layer l, from `starts[l]`, holds those after l pulls, and
    the last has no moves. Any other arm has one layer, which leads to itself.
    """

    rewards: Floats
    moves: sparse.csr_array
    starts: NDArray[np.int64]
    arm_at: Callable[[int], "Arm"]
    indices: Callable[[float], Floats]  # of every state, given the discount


class Arm(ABC):
    """An arm in some state. It changes only when pulled."""

    @property
    @abstractmethod
    def mean(self) -> float:
        """The expected reward of the next pull."""

    @property
    @abstractmethod
    def is_finite(self) -> bool:
        """Whether it can reach only finitely many states."""

    @abstractmethod
    def index(self, discount: float, tol: float = 1e-6) -> float:
        """Return the Gittins index on the per-pull scale, to within `tol`."""

    @abstractmethod
    def unfold(self, pulls: int) -> Unfolded:
        """Return all its states if they are finitely many, and otherwise those within `pulls` pulls."""


def check_unfolded_size(states: int, pulls: int) -> None:
    if states > MAX_UNFOLDED_STATES:
        raise InputError(
            f"An arm reaches more than {MAX_UNFOLDED_STATES:,} states, the limit, in the {pulls:,} pulls "
            "that matter. Use a shorter horizon or a smaller discount."
        )


def one_layer(rewards: Floats, moves: Floats, arm_at: Callable[[int], Arm]) -> Unfolded:
    return Unfolded(
        rewards,
        sparse.csr_array(moves),
        np.array([0, len(rewards)]),
        arm_at,
        lambda discount: chain_indices(moves, rewards, discount),
    )


@dataclass(frozen=True, eq=False)
class Chain(Arm):
    """A finite Markov chain in `state`. A pull in state i pays `rewards[i]` and moves by `transitions[i]`."""

    transitions: Any
    rewards: Any
    state: int = 0

    def __post_init__(self) -> None:
        matrix, rewards = (array.copy() for array in checked_chain(self.transitions, self.rewards))
        np.fill_diagonal(matrix, np.maximum(matrix.diagonal() + (1 - matrix.sum(axis=1)), 0))
        state = whole_number("state", self.state, 0, len(rewards) - 1)
        vars(self).update(transitions=matrix, rewards=rewards, state=state)

    @property
    def mean(self) -> float:
        return float(self.rewards[self.state])

    @property
    def is_finite(self) -> bool:
        return True

    def index(self, discount: float, tol: float = 1e-6) -> float:
        return float(chain_indices(self.transitions, self.rewards, discount)[self.state])

    def unfold(self, pulls: int) -> Unfolded:
        graph = sparse.csr_array(self.transitions)
        reached = sparse.csgraph.breadth_first_order(graph, self.state, return_predecessors=False)
        moves = self.transitions[np.ix_(reached, reached)]
        return one_layer(self.rewards[reached], moves, lambda i: replace(self, state=reached[i]))


@dataclass(frozen=True)
class BetaArm(Arm):
    """A Bernoulli arm whose chance of success is believed to be Beta(a, b)."""

    a: float = 1.0
    b: float = 1.0

    def __post_init__(self) -> None:
        vars(self).update({name: real_number(name, getattr(self, name), *PARAMETER_RANGE) for name in "ab"})

    @property
    def mean(self) -> float:
        return self.a / (self.a + self.b)

    @property
    def is_finite(self) -> bool:
        return False

    def index(self, discount: float, tol: float = 1e-6) -> float:
        return bernoulli_index(self.a, self.b, discount, tol)

    def unfold(self, pulls: int) -> Unfolded:
        check_unfolded_size((pulls + 1) * (pulls + 2) // 2, pulls)
        level, successes = np.tril_indices(pulls + 1)
        a, b = self.a + successes, self.b + (level - successes)
        inner = np.flatnonzero(level < pulls)
        on_failure = inner + level[inner] + 1
        chances = (np.stack([b, a]) / (a + b))[:, inner].ravel()
        places = np.tile(inner, 2), np.append(on_failure, on_failure + 1)
        return Unfolded(
            a / (a + b),
            sparse.csr_array((chances, places), shape=(len(a), len(a))),
            np.arange(pulls + 2).cumsum(),
            lambda i: BetaArm(a[i], b[i]),
            lambda discount: bernoulli_index(a, b, discount, POLICY_TOL),
        )
