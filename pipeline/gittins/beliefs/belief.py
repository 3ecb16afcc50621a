"""An arm that is one of finitely many types, each with a finite law of rewards."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pipeline.checks import InputError, probabilities, real_number
from pipeline.gittins.accuracy import Floats, checked_discount, real_array
from pipeline.gittins.arms import POLICY_TOL, Arm, Unfolded, check_unfolded_size, one_layer
from pipeline.gittins.beliefs.bounds import MAX_DEPTH, belief_bounds, first_level, next_level
from pipeline.gittins.chains.index import check_size

MAX_INDEXED_BELIEFS = 3_000
_FEW_TYPES = 8


class Transition(NamedTuple):
    reward: float
    probability: float
    belief: "Belief"


def _normalised(name: str, values: object) -> tuple[float, ...]:
    weights = np.array(probabilities(name, values))
    return tuple((weights / weights.sum()).tolist())


@dataclass(frozen=True)
class Belief(Arm):
    """The arm is of type t with probability `weights[t]`, and then pays `rewards[r]` with `laws[t][r]`.

    >>> Belief.bernoulli([0.25, 0.75], [0.5, 0.5]).update(0).weights
    (0.75, 0.25)
    """

    rewards: Any
    laws: Any
    weights: Any = (1.0,)

    def __post_init__(self) -> None:
        rewards, laws = real_array("rewards", self.rewards), real_array("laws", self.laws)
        weights = _normalised("weights", self.weights)
        if rewards.ndim != 1 or len(set(rewards)) != len(rewards):
            raise InputError(f"rewards={self.rewards!r} is not allowed. List each possible reward once.")
        if laws.shape != (len(weights), len(rewards)):
            raise InputError(
                f"laws has shape {laws.shape}. Give a row for each of the {len(weights)} weights, and a "
                f"column for each of the {len(rewards)} rewards."
            )
        rows = tuple(_normalised(f"laws[{t}]", law.tolist()) for t, law in enumerate(laws))
        vars(self).update(rewards=tuple(rewards.tolist()), laws=rows, weights=weights)

    @classmethod
    def bernoulli(cls, values: Any, weights: Any) -> "Belief":
        """Return the belief that the chance of success is `values[t]` with probability `weights[t]`."""
        chances = [real_number("values", value, 0, 1) for value in real_array("values", values).ravel()]
        return cls((0, 1), [(1 - chance, chance) for chance in chances], weights)

    @classmethod
    def sure(cls, reward: float) -> "Belief":
        """Return an arm that always pays `reward`."""
        return cls([reward], [[1]])

    def transitions(self) -> list[Transition]:
        """Return each reward that can come next, its probability, and the belief that it leaves."""
        joint = np.array(self.weights) * np.array(self.laws).T
        return [
            Transition(reward, float(row.sum()), replace(self, weights=row / row.sum()))
            for reward, row in zip(self.rewards, joint, strict=True)
            if row.any()
        ]

    def update(self, *rewards: float) -> "Belief":
        """Return the posterior after seeing these rewards."""
        with np.errstate(divide="ignore"):
            log_weights, log_laws = np.log(self.weights), np.log(self.laws)
        for reward in rewards:
            known = reward in self.rewards
            log_weights += log_laws[:, self.rewards.index(reward)] if known else -np.inf
            if np.isneginf(log_weights).all():
                raise InputError(
                    f"The reward {reward!r} cannot occur under this belief. Add a type that pays it."
                )
        if len(rewards) == 1:  # without logarithms, simple fractions stay exact
            return next(step.belief for step in self.transitions() if step.reward == rewards[0])
        weights = np.exp(log_weights - log_weights.max())
        return replace(self, weights=weights / weights.sum())

    @property
    def mean(self) -> float:
        return float(self.weights @ self._type_means)

    @property
    def _type_means(self) -> Floats:
        return np.array(self.laws) @ self.rewards

    @property
    def is_finite(self) -> bool:
        """So it is if a reward can only rule types out: a belief is then known by the types left."""
        laws = np.array(self.laws)[np.array(self.weights) > 0]
        return bool(((laws == 0) | (laws == laws.max(axis=0))).all())

    def bounds(self, discount: float, tol: float = 1e-6) -> tuple[float, float]:
        """Return (lower, upper), which hold the index and are within `tol`."""
        weights, laws, rewards = map(np.array, (self.weights, self.laws, self.rewards))
        return belief_bounds(weights, laws, rewards, checked_discount(discount), tol)

    def index(self, discount: float, tol: float = 1e-6) -> float:
        real_number("tol", tol, 0, ends="(]")
        if self.is_finite and len(self.weights) <= _FEW_TYPES:  # elimination stays exact however near 1 γ is
            return float(self._all_beliefs().indices(discount)[0])
        lower, upper = self.bounds(discount, tol)
        return lower / 2 + upper / 2

    def unfold(self, pulls: int) -> Unfolded:
        return self._all_beliefs() if self.is_finite else self._layers(pulls)

    def _all_beliefs(self) -> Unfolded:
        beliefs, steps = [self], []
        numbers = {tuple(np.flatnonzero(self.weights)): 0}
        for source, belief in enumerate(beliefs):
            check_size(len(beliefs))
            for _, probability, after in belief.transitions():
                target = numbers.setdefault(tuple(np.flatnonzero(after.weights)), len(beliefs))
                if target == len(beliefs):
                    beliefs.append(after)
                steps.append((probability, source, target))
        chances, *places = zip(*steps, strict=True)
        moves = sparse.coo_array((chances, places), shape=(len(beliefs),) * 2).toarray()
        return one_layer(np.array([belief.mean for belief in beliefs]), moves, beliefs.__getitem__)

    def _layers(self, pulls: int) -> Unfolded:
        if pulls > MAX_DEPTH:
            raise InputError(
                f"{pulls:,} pulls matter, and the limit for a belief is {MAX_DEPTH:,}. "
                "Use a shorter horizon or a smaller discount."
            )
        laws, starts, steps = np.array(self.laws), [0, 1], []
        level = first_level(np.array(self.weights), laws)
        layers = [level.weights]
        for _ in range(pulls):
            moves, level = next_level(level, laws)
            sources = starts[-2] + np.arange(len(moves.chance)).repeat(laws.shape[1])
            steps.append((moves.chance.ravel(), sources, starts[-1] + moves.target.ravel()))
            layers.append(level.weights)
            starts.append(starts[-1] + len(level.weights))
            check_unfolded_size(starts[-1] + len(level.weights) * laws.shape[1], pulls)
        chances, *places = map(np.concatenate, zip(*steps, strict=True))
        weights = np.concatenate(layers)
        return Unfolded(
            weights @ self._type_means,
            sparse.csr_array((chances, places), shape=(len(weights),) * 2),
            np.array(starts),
            lambda i: replace(self, weights=weights[i]),
            lambda discount: self._indices(weights, discount),
        )

    def _indices(self, weights: Floats, discount: float) -> Floats:
        distinct, inverse = np.unique(weights.round(12), axis=0, return_inverse=True)
        if len(distinct) > MAX_INDEXED_BELIEFS:
            raise InputError(
                f"The index policy needs the indices of {len(distinct):,} beliefs, and the limit is "
                f"{MAX_INDEXED_BELIEFS:,}. Use a shorter horizon or a smaller discount."
            )
        tol = POLICY_TOL * np.ptp(self.rewards)
        return np.array([replace(self, weights=row).index(discount, tol) for row in distinct])[
            inverse.ravel()
        ]
