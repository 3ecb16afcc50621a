"""Checks on what users hand to the exact functions."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipeline.checks import MAX_HORIZON, whole_number
from pipeline.priors.base import Floats

Counts = NDArray[np.int64]


def pull_counts(n: ArrayLike) -> Counts:
    """Return a count of pulls, or an array of them, rounded to whole numbers from 1 to the longest horizon.

    >>> pull_counts(np.logspace(1, 2, 3)).tolist()
    [10, 32, 100]
    """
    counts = np.asarray(n)
    if counts.dtype.kind == "f":
        # A logarithmic grid can miss its own ends by a rounding error, which at 1e15 is several pulls.
        inside = (counts >= 1 - 1e-12) & (counts <= MAX_HORIZON * (1 + 1e-12))
        counts = np.where(inside, np.minimum(counts.astype(float).round(), MAX_HORIZON), counts)
    suspects = counts.ravel()
    if counts.dtype.kind in "iuf":
        suspects = suspects[~((suspects >= 1) & (suspects <= MAX_HORIZON) & (suspects == suspects.round()))]
    for count in suspects.tolist():
        whole_number("n", count, 1)
    return counts.astype(np.int64)


def shaped_like(counts: Counts, values: Floats) -> float | Floats:
    """Return a float for a single count, and otherwise an array of the counts' shape."""
    return values.reshape(counts.shape) if counts.ndim else values.item()
