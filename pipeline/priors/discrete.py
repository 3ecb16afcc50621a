"""Priors with finitely many values."""

import math
from abc import abstractmethod
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.checks import InputError, probabilities, real_numbers
from pipeline.priors.base import Arms, Atoms, Floats, Prior

MAX_ATOMS = 100_000


class FinitePrior(Prior):
    """A prior that is given by its atoms. The one at c makes every moment of ξ infinite."""

    @property
    @abstractmethod
    def atoms(self) -> Atoms: ...

    @property
    def c(self) -> float:  # type: ignore[override]
        return float(self.atoms.theta[0])

    def quantile(self, rank: Floats, worse: Floats) -> Arms:
        theta = self.atoms.theta[np.searchsorted(np.cumsum(self.atoms.weight)[:-1], rank, side="right")]
        return Arms(theta, self.c - theta)

    def log_xi_moment(self, m: int) -> float:
        return math.inf if m > 0 else 0.0


@dataclass(frozen=True)
class Discrete(FinitePrior):
    """θ is `values[i]` with probability `weights[i]`.

    >>> Discrete([0.9, 0.2, 0.2, 1.0], [0.5, 0.25, 0.25, 0]).label
    'discrete(values=[0.2, 0.9], weights=[0.5, 0.5])'
    """

    name = "discrete"
    values: tuple[float, ...] = (0.25, 0.75)
    weights: tuple[float, ...] = (0.5, 0.5)

    def __post_init__(self) -> None:
        values, weights = real_numbers("values", self.values, 0, 1), probabilities("weights", self.weights)
        if len(values) != len(weights):
            raise InputError(
                f"There are {len(values)} values and {len(weights)} weights. Give one weight a value."
            )
        if len(values) > MAX_ATOMS:
            raise InputError(
                f"There are {len(values):,} values, and the limit is {MAX_ATOMS:,}. Merge close ones."
            )
        merged: dict[float, float] = defaultdict(float)
        for value, weight in sorted(zip(values, weights, strict=True)):
            if weight > 0:
                merged[value] += weight
        if max(merged) == 0:
            raise InputError(
                "All the weight is on θ=0, and c must be positive. Give weight to a value above 0."
            )
        self._set(values=tuple(merged), weights=tuple(merged.values()))

    @cached_property
    def atoms(self) -> Atoms:
        return Atoms(np.array(self.values[::-1]), np.array(self.weights[::-1]) / math.fsum(self.weights))
