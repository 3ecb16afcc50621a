"""A scipy.stats law on 1, 2, …: its identity, its table, and how it ends, which no table can show."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pipeline.checks import InputError
from pipeline.model import content_hash
from pipeline.policies.run_lengths import MAX_TABULATED_RUN, RUNS_BEFORE_TAIL, SUM_SLACK, RunLengths, trimmed
from pipeline.policies.run_tails import GeometricTail, PowerLawTail
from pipeline.priors.base import NEGLIGIBLE, Floats
from pipeline.priors.scipy_law import frozen_law, named_parameters


class DiscreteLaw:
    """A distribution object, or a name such as "nbinom" with its parameters."""

    def __init__(self, law: Any, parameters: dict[str, Any]) -> None:
        self.law, low, self.high = frozen_law(law, parameters, example="nbinom")
        if not hasattr(self.law, "pmf") or not math.isfinite(low) or low % 1 or self.high % 1 > 0:
            raise InputError(
                "The law does not lie on the whole numbers 1, 2, …. Use a discrete one, such as nbinom, "
                "with a whole loc."
            )
        if low < 1:
            raise InputError(
                f"The law starts at {low:g}, and must lie on 1, 2, …. Add {1 - low:g} to its loc."
            )
        self.least = int(low)
        named = named_parameters(self.law)
        self.name = named[0] if named else "tabulated"
        self.parameters: dict[str, Any] = named[1] if named else {"content": self._hash()}

    def pmf(self, values: ArrayLike) -> Floats:
        with np.errstate(all="ignore"):
            return np.asarray(self.law.pmf(values), float)

    def _hash(self) -> str:
        values = np.append(np.arange(RUNS_BEFORE_TAIL), np.geomspace(RUNS_BEFORE_TAIL, 2**52, 1000).round())
        pmf = self.pmf(self.least + values) if self.table is None else self.table.pmf
        return content_hash(f"{self.least} {self.high} {[f'{weight:.9e}' for weight in pmf]}")

    @cached_property
    def table(self) -> RunLengths | None:
        """The law without its negligible ends, or None if it is too long."""
        # A finite law can have a hole, and so is read to its end.
        for size in (
            (2**8, 2**12, 2**16, MAX_TABULATED_RUN) if math.isinf(self.high) else (MAX_TABULATED_RUN,)
        ):
            values = self.least + np.arange(min(size, self.high + 1.0 - self.least))
            pmf = self.pmf(values)
            is_whole, total = values[-1] == self.high, pmf.sum()
            if not (pmf >= 0).all() or total > 1 + SUM_SLACK or (is_whole and total < 1 - SUM_SLACK):
                raise InputError(
                    f"The law's chances of {self.least}, {self.least + 1}, … sum to {total:.9g}, and must be "
                    "probabilities that sum to 1. Use a discrete law on whole numbers, such as nbinom."
                )
            if is_whole or (total > 1 - SUM_SLACK and size * pmf[-16:].max() < NEGLIGIBLE):
                return trimmed(self.least, pmf / total)
        return None

    @cached_property
    def largest(self) -> float:
        """The largest value, however unlikely, or infinity."""
        if self.pmf(self.least) == 1:
            return self.least
        if self.name != "tabulated" or self.high - self.least >= MAX_TABULATED_RUN:
            return self.high
        return self.least + int(np.flatnonzero(self.pmf(np.arange(self.least, self.high + 1)))[-1])

    def log_weights(self) -> tuple[Floats, Floats]:
        """Return each value of a finite law with its log-chance, as even one below the floats can matter."""
        values = np.arange(self.least, self.largest + 1.0)
        with np.errstate(divide="ignore"):
            logs = self.law.logpmf(values)
        return values[logs > -np.inf], logs[logs > -np.inf]

    @property
    def tail(self) -> GeometricTail | PowerLawTail | None:
        """The tail of each of SciPy's endless families, but for Poisson's, which is thinner."""
        given = self.parameters
        match self.name if math.isinf(self.largest) else "":
            case "geom" | "nbinom":
                return GeometricTail(self.least, given["p"], given.get("n", 1))
            case "planck":
                return GeometricTail(self.least, -math.expm1(-given["lambda_"]), 1)
            case "logser":
                return GeometricTail(self.least, 1 - given["p"], 0)
            case "zipf" | "yulesimon" | "betanbinom":
                return PowerLawTail()
        return None
