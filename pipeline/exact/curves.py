"""Expected totals over the first n pulls of a run or boundary policy."""

import math
from importlib import import_module
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pipeline.checks import InputError, real_number
from pipeline.console.interrupts import interruptibly
from pipeline.exact.arguments import Counts, pull_counts, shaped_like
from pipeline.exact.totals import LARGEST_ERROR, Totals
from pipeline.policies.base import Kind, Policy, check_cell
from pipeline.priors.base import Floats, Prior
from pipeline.stays.nodes import ARMS, POOR, REGRET, TOTALS

# The least error that is stated, and that of the paper's policies. A share also has an absolute error.
RELATIVE_ERROR, _SHARE_ERROR = 1e-7, 1e-16


class _Method(NamedTuple):
    module: str  # holds `policy_totals`, and loads numba, which limits, verdicts and plans do not need
    seconds_an_octave: float  # of n, roughly, for one epoch


_METHODS = {
    Kind.RUN: _Method("pipeline.exact.runs.run_totals", 4e-4),
    Kind.BOUNDARY: _Method("pipeline.exact.boundaries.boundary_totals", 3e-3),
}


class Curves(NamedTuple):
    """Arrays over n. A poor arm has θ ≤ c/2, and the error is an estimate of the regret's absolute error."""

    expected_regret: Floats
    expected_arms: Floats
    expected_poor_share: Floats
    expected_regret_error: Floats


def exact_curves(prior: Prior, policy: Policy, checkpoints: ArrayLike) -> Curves:
    """Return the expected regret, arms and share of pulls on poor arms, for the cost of one.

    Each is NaN where no exact method applies, or where its own error would exceed 2e-3 of it.
    """
    check_cell(prior, policy)
    n = np.atleast_1d(pull_counts(checkpoints))
    if _why_no_curves(prior, policy):
        return Curves(*np.full((len(Curves._fields), *n.shape), np.nan))
    values, errors = np.reshape(_totals(prior, policy, n, prior.c / 2, TOTALS), (2, len(TOTALS), *n.shape))
    return Curves(values[REGRET], values[ARMS], values[POOR] / n, errors[REGRET])


def expected_regret(prior: Prior, policy: Policy, n: ArrayLike) -> float | Floats:
    """Return c·n − E[successes in the first n pulls], for any run or boundary policy.

    `n` is a count from 1 to 1e15, or an array of them, and is rounded to whole pulls. A rule that contains
    the horizon is tuned to each n, unless it has `tuned_for`. `exact_curves` also gives the error.

    >>> from pipeline.policies import FixedRun
    >>> from pipeline.priors import Uniform
    >>> round(expected_regret(Uniform(), FixedRun(2), 10**6), 2)
    5647.22
    """
    counts = pull_counts(n)
    return shaped_like(counts, _total(prior, policy, counts, REGRET))


def expected_arms(prior: Prior, policy: Policy, n: ArrayLike) -> float | Floats:
    """Return the expected number of arms pulled in the first n pulls, with `n` as in `expected_regret`."""
    counts = pull_counts(n)
    return shaped_like(counts, _total(prior, policy, counts, ARMS))


def expected_share_below(prior: Prior, policy: Policy, n: ArrayLike, a: float) -> float | Floats:
    """Return the expected share of the first n pulls on arms with θ ≤ a, with `n` as in `expected_regret`."""
    counts = pull_counts(n)
    pulls = _total(prior, policy, counts, POOR, real_number("a", a, 0, 1))
    return shaped_like(counts, pulls / counts.ravel())


def seconds_for_curves(prior: Prior, policy: Policy, checkpoints: Counts) -> float:
    """Return a rough CPU time for `exact_curves` at these rising counts, which is good only for a plan."""
    octaves = max(math.log2(checkpoints[-1]) - 5, 1)
    seconds = _METHODS[policy.kind].seconds_an_octave if policy.kind in _METHODS else 0.0
    if policy.kind is Kind.BOUNDARY and not policy.stationary:  # each octave has an epoch of its own
        seconds *= octaves / 2
    return 1e-5 + seconds * (octaves if policy.single_path else 10 * len(checkpoints))


def _why_no_curves(prior: Prior, policy: Policy) -> str | None:
    if policy.kind not in _METHODS:
        return (
            f"{policy.label} has no exact curves: only run and boundary policies do. Use pipeline.simulate."
        )
    if reason := policy.undefined_reason(prior):
        return f"{policy.label} is not defined on {prior.label}: {reason.removesuffix('.')}."
    return None


def _total(prior: Prior, policy: Policy, n: Counts, total: int, poor_up_to: float | None = None) -> Floats:
    check_cell(prior, policy)
    if reason := _why_no_curves(prior, policy):
        raise InputError(reason)
    if poor_up_to == 0 and prior.atoms is None:  # a θ can round to 0, but none is 0
        poor_up_to = None
    values = _totals(prior, policy, n, poor_up_to, (total,)).values[total]
    if np.isnan(values).any():
        raise InputError(
            f"{policy.label} on {prior.label} has no value within {LARGEST_ERROR:.1%} at "
            f"n={n.ravel()[np.isnan(values)][0]:,}. Use pipeline.simulate there."
        )
    return values


def _totals(
    prior: Prior, policy: Policy, n: Counts, poor_up_to: float | None, wanted: tuple[int, ...]
) -> Totals:
    """Return the totals for counts in any order. Each is NaN, as is its error, where that is too large."""
    if not n.size:
        return Totals.unknown(0)
    rising, position = np.unique(n.ravel(), return_inverse=True)
    policy_totals = import_module(_METHODS[policy.kind].module).policy_totals
    values, errors = interruptibly(lambda: policy_totals(prior, policy, rising, poor_up_to, wanted))
    # Rounding must not carry a total past its bounds.
    values = np.clip(values, 0, rising)
    values[ARMS] = values[ARMS].clip(1)
    allowed = LARGEST_ERROR * values
    allowed[POOR] += _SHARE_ERROR * rising
    found = [values, np.maximum(errors, RELATIVE_ERROR * values)]
    return Totals(*np.where(errors <= allowed, found, np.nan)[..., position])
