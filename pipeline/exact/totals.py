"""The totals that every exact method finds, each with its own error."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.exact.arguments import Counts
from pipeline.priors.base import Floats
from pipeline.stays.nodes import TOTALS

# A value with a larger relative error is not given.
LARGEST_ERROR = 2e-3

Mask = NDArray[np.bool_]


class Totals(NamedTuple):
    """Arrays shaped (total, n). Where no value was found, it is NaN and its error is infinite."""

    values: Floats
    errors: Floats

    @classmethod
    def unknown(cls, count: int) -> "Totals":
        return cls(np.full((len(TOTALS), count), np.nan), np.full((len(TOTALS), count), np.inf))

    @classmethod
    def joined(cls, parts: "list[Totals]") -> "Totals":
        return cls(*np.concatenate(parts, axis=2))

    def is_within(self, tolerance: float | Floats) -> Mask:
        return self.errors <= tolerance * np.abs(self.values)

    def less_exact(self, relative_error: float | Floats) -> "Totals":
        return Totals(self.values, self.errors + relative_error * np.abs(self.values))

    def improve(self, at: Counts, found: "Totals") -> None:
        """Take what was found for these places, wherever its error is smaller."""
        better = found.errors < self.errors[:, at]
        for mine, theirs in zip(self, found, strict=True):
            mine[:, at] = np.where(better, theirs, mine[:, at])
