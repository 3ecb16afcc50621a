"""What is known of a grid of cells, from which their mean regret is estimated."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.estimates.intervals import NEARBY_DECADES
from pipeline.estimates.moments import Flags, Moments
from pipeline.priors.base import Floats

# Checkpoints closer than this add nothing to a curve on a logarithmic axis.
MOST_PER_DECADE = 16
# The relative error of an exact value that states none, and the least that rounding allows.
USUAL_ERROR, _ROUNDING = 1e-7, 1e-12


class Evidence(NamedTuple):
    n: NDArray[np.int64]
    c: Floats  # over priors
    lightest_atom: Floats  # over priors; NaN for a continuous one
    limit_is_random: Flags  # over (prior, policy)
    single_path: Flags  # over policies; false if each checkpoint is a run tuned to it
    exact: Floats  # over (prior, policy, n); NaN where there is no exact regret
    stated_error: Floats  # of `exact`
    # Given a simulated variable's name and the cells that are wanted, its moments over (prior, policy, n).
    moments: Callable[[str, Flags], Moments]

    @property
    def most_regret(self) -> Floats:
        """c·n, which bounds pseudo-regret, shaped to broadcast over (prior, policy, n)."""
        return np.outer(self.c, self.n)[:, None]

    @property
    def exact_error(self) -> Floats:
        """The absolute error of `exact`."""
        size = np.abs(self.exact)
        stated = np.maximum(self.stated_error, _ROUNDING * size)
        return np.where(np.isnan(stated), USUAL_ERROR * size, stated)


def thinned_checkpoints(n: NDArray[np.int64], also: Floats) -> NDArray[np.intp]:
    """Return the positions of up to 16 checkpoints a decade, the last, and the last up to each of `also`."""
    _, first = np.unique(np.floor(np.log10(n) * MOST_PER_DECADE + 1e-9), return_index=True)
    ends = np.searchsorted(n, np.append(also, n[-1]), side="right") - 1
    return np.union1d(first, np.maximum(ends, 0))


def checkpoints_near(n: NDArray[np.int64], last_pulls: Floats, targets: list[int]) -> NDArray[np.intp]:
    """Return the positions of the checkpoints whose replicates bear on the intervals at `targets`."""
    kept = thinned_checkpoints(n, np.append(last_pulls, targets))
    return kept[(np.abs(np.log10(n[kept, None] / targets)) < NEARBY_DECADES).any(axis=1)]
