"""Checks on what users hand to the exact functions."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipeline.checks import MAX_HORIZON, whole_number
from pipeline.priors.base import Floats

Counts = NDArray[np.int64]


def pull_counts(n: ArrayLike) -> Counts:
    """Return a count of pulls, or an array of them, as whole numbers from 1 to the longest horizon."""
    counts = np.asarray(n)
    suspects = counts.ravel()
    if counts.dtype.kind in "iuf":
        suspects = suspects[~((suspects >= 1) & (suspects <= MAX_HORIZON) & (suspects == suspects.round()))]
    for count in suspects.tolist():
        whole_number("n", count, 1)
    return counts.astype(np.int64)


def shaped_like(counts: Counts, values: Floats) -> float | Floats:
    """Return a float for a single count, and otherwise an array of the counts' shape."""
    return values.reshape(counts.shape) if counts.ndim else values.item()
