"""Expected totals over the first n pulls of a failure-run policy, by inverting their generating functions."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pipeline.checks import InputError, real_number
from pipeline.exact.arguments import Counts, pull_counts, shaped_like
from pipeline.exact.nodes import ALL, POOR, REGRET
from pipeline.policies.base import Policy, check_cell
from pipeline.policies.failure_runs import GrowingRun, StationaryRun
from pipeline.priors.base import Floats, Prior

# The curves' own error. A share also has an absolute error of 1e-16.
RELATIVE_ERROR = 1e-7
# Raised whenever stored limits, verdicts or curves would come out otherwise, or exist for more cells.
THEORY_VERSION = 2


class Curves(NamedTuple):
    """Arrays over n. A poor arm has θ ≤ c/2."""

    expected_regret: Floats
    expected_arms: Floats
    expected_poor_share: Floats
    expected_regret_error: Floats


def exact_curves(prior: Prior, policy: Policy, checkpoints: ArrayLike) -> Curves:
    """Return all three curves for the cost of one. They are NaN where no exact method applies."""
    check_cell(prior, policy)
    n = np.atleast_1d(pull_counts(checkpoints))
    if not isinstance(policy, StationaryRun | GrowingRun):
        return Curves(*np.full((4, *n.shape), np.nan))
    totals = _totals(prior, policy, n, prior.c / 2, (REGRET, POOR, ALL)).reshape(3, *n.shape)
    return Curves(totals[REGRET], totals[ALL], totals[POOR] / n, RELATIVE_ERROR * totals[REGRET])


def expected_regret(prior: Prior, policy: Policy, n: ArrayLike) -> float | Floats:
    """Return c·n − E[successes in the first n pulls], for a count or an array of counts.

    >>> from pipeline.policies import FixedRun
    >>> from pipeline.priors import Uniform
    >>> round(expected_regret(Uniform(), FixedRun(2), 10**6), 2)
    5647.22
    """
    counts = pull_counts(n)
    return shaped_like(counts, _total(prior, policy, counts, REGRET))


def expected_arms(prior: Prior, policy: Policy, n: ArrayLike) -> float | Floats:
    """Return the expected number of arms pulled at least once in the first n pulls."""
    counts = pull_counts(n)
    return shaped_like(counts, _total(prior, policy, counts, ALL))


def expected_share_below(prior: Prior, policy: Policy, n: ArrayLike, a: float) -> float | Floats:
    """Return the expected share of the first n pulls that go to arms with θ ≤ a."""
    counts = pull_counts(n)
    pulls = _total(prior, policy, counts, POOR, real_number("a", a, 0, 1))
    return shaped_like(counts, pulls / counts.ravel())


def _total(prior: Prior, policy: Policy, n: Counts, total: int, poor_up_to: float | None = None) -> Floats:
    check_cell(prior, policy)
    if not isinstance(policy, StationaryRun | GrowingRun):
        raise InputError(
            f"{policy.label} has no exact curves: only the failure-run policies do. Use pipeline.simulate."
        )
    if poor_up_to == 0 and prior.atoms is None:  # a θ can round to 0, but none is 0
        poor_up_to = None
    values = _totals(prior, policy, n, poor_up_to, (total,))[total]
    if np.isnan(values).any():
        raise InputError(
            f"{policy.label} on {prior.label} has stays too nearly periodic for an exact value at "
            f"n={n.ravel()[np.isnan(values)][0]:,}. Use pipeline.simulate there."
        )
    return values


def _totals(
    prior: Prior, policy: Policy, n: Counts, poor_up_to: float | None, wanted: tuple[int, ...]
) -> Floats:
    """Return the totals, shaped (total, n), for counts in any order."""
    # These load numba, which limits and verdicts do not need.
    from pipeline.exact.growing import Growing
    from pipeline.exact.stationary import stationary

    if not n.size:
        return np.empty((3, 0))
    rising, position = np.unique(n.ravel(), return_inverse=True)
    totals = np.zeros((3, len(rising)))
    totals[list(wanted)] = np.nan
    if isinstance(policy, StationaryRun):
        stationary(prior, policy.run_lengths(prior), poor_up_to, rising[-1]).fill(totals, rising)
    else:
        Growing(prior, poor_up_to, rising[-1]).fill(totals, rising)
    # Rounding must not carry a total past its bounds.
    return np.clip(totals, [[0], [0], [1]], rising)[:, position]
