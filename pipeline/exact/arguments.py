"""Checks on what users hand to the exact functions."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipeline.checks import MAX_HORIZON, InputError, whole_number
from pipeline.policies.base import Policy
from pipeline.priors.base import Floats, Prior

Counts = NDArray[np.int64]


def check_prior(prior: object) -> None:
    if not isinstance(prior, Prior):
        raise InputError(f"prior={prior!r} is no prior. Use one from pipeline.priors, such as Beta(1, 3).")


def check_cell(prior: object, policy: object) -> None:
    check_prior(prior)
    if not isinstance(policy, Policy):
        raise InputError(
            f"policy={policy!r} is no policy. Use one from pipeline.policies, such as FixedRun(2)."
        )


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
