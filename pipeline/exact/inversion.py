"""The coefficients of generating functions F(z) = Σ f(n) z^(n−1) at any n, with estimates of their errors.

Each n starts with the shortest Fourier series of its band. What f still holds near n, at the frequencies
where the terms fade out, estimates the error, and n doubles its terms until that is small. So the other
counts in a call move a value by less than its error.
"""

import math
from abc import ABC, abstractmethod

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.fourier_series import BATCH, Complexes, Series, bands_of, first_terms, sum_series
from pipeline.exact.totals import Totals
from pipeline.priors.base import Floats
from pipeline.stays.nodes import TOTALS

TOLERANCE = 4e-8
# The true error is at most 3.3 times what the series shows at a kink, and 5 times at a jump.
ERROR_FACTOR = 6.0
# A series that leaves terms out may go on doubling, this far past the whole circle.
_MOST_CIRCLES = 64


class GeneratingFunctions(ABC):
    """Those of a cell's totals."""

    # Doubling stops at so many terms, and leaves the value with the error that it has.
    most_terms: int = BATCH * 2**15

    @abstractmethod
    def values(self, bands: Counts, indices: Counts) -> Complexes:
        """Return F at `exponents(bands, indices)`, shaped (band, total, point), less `known_part`'s."""

    @abstractmethod
    def ringing(self, bands: Counts) -> Floats:
        """Return the highest frequency at which a total may oscillate visibly, or 0, shaped (total, band)."""

    def series(self, band: int, count: int) -> Series | None:
        """Return the terms that matter among the first `count`, or None if they are too many."""
        return first_terms(band, count) if min(count, band) <= self.most_terms else None

    def known_part(self, n: Counts) -> Floats | float:
        return 0.0

    def fewest_terms(self, bands: Counts) -> Floats:
        """Put any oscillation in the series' first quarter: the estimate would miss one past the end."""
        return np.minimum(self.ringing(bands) * bands * (4 / math.pi), bands + 1)


def invert(
    functions: GeneratingFunctions,
    n: Counts,
    wanted: tuple[int, ...] = TOTALS,
    tolerance: float | Floats = TOLERANCE,
    known: Totals | None = None,
) -> Totals:
    """Return the totals at rising counts, refining the `wanted` ones until their relative error is tolerable.

    Any that are `known` well enough already are kept.
    """
    totals = known or Totals.unknown(len(n))
    bands, which, counts = np.unique(bands_of(n), return_inverse=True, return_counts=True)
    fewest, crowded = functions.fewest_terms(bands), 8 * counts > bands
    # So many counts will hit every step and kink.
    fewest = np.where(crowded & (fewest > BATCH), bands + 1, fewest)[:, which]
    is_wanted = np.isin(TOTALS, wanted)[:, None]
    count, most = BATCH, _MOST_CIRCLES * bands[which]
    while (pending := is_wanted & ~totals.is_within(tolerance) & (count <= most)).any():
        ready = pending & (fewest <= count)
        places = np.flatnonzero(ready.any(axis=0))
        # Most bands need only the shortest series, and one call serves them all.
        alone = (crowded | (bands < count) | (count > BATCH))[which[places]]
        groups = np.where(alone, which[places], -1)
        for at in (places[groups == group] for group in np.unique(groups)):
            if series := functions.series(int(bands[which[at[0]]]), count):
                values, errors = _sum(functions, series, n[at])
                totals.improve(at, Totals(values, np.where(ready[:, at], errors, np.inf)))
        count *= 2
    return totals


def _sum(functions: GeneratingFunctions, series: Series, n: Counts) -> Totals:
    bands, which = np.unique(bands_of(n), return_inverse=True)
    values, estimates = sum_series(functions.values(bands, series.indices), series, bands, which, n - 1)
    return Totals(values.real + functions.known_part(n), ERROR_FACTOR * np.abs(estimates))
