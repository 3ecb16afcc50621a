"""Expected totals over the first n pulls of a run or boundary policy, by inverting generating functions."""

import itertools
import math
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from pipeline.checks import InputError, real_number
from pipeline.console.interrupts import interruptibly
from pipeline.exact.arguments import Counts, pull_counts, shaped_like
from pipeline.exact.inversion import ARMS, POOR, REGRET, Totals
from pipeline.policies.base import Kind, Policy, check_cell
from pipeline.priors.base import Floats, Prior

if TYPE_CHECKING:
    from pipeline.policies import GrowingRun
    from pipeline.policies.boundary import BoundaryPolicy
    from pipeline.policies.failure_runs import StationaryRun

# The least error that is stated, and that of the paper's policies. A share also has an absolute 1e-16.
RELATIVE_ERROR = 1e-7
# A value with a larger relative error is not given.
LARGEST_ERROR = 2e-3
# Raised whenever stored limits, verdicts or curves would come out otherwise, or exist for more cells.
THEORY_VERSION = 2
# The kinds that have exact curves, and roughly what one rule takes for each octave of n.
_SECONDS_AN_OCTAVE = {Kind.RUN: 4e-4, Kind.BOUNDARY: 3e-3}


class Curves(NamedTuple):
    """Arrays over n. A poor arm has θ ≤ c/2, and the error is an estimate of the regret's absolute error."""

    expected_regret: Floats
    expected_arms: Floats
    expected_poor_share: Floats
    expected_regret_error: Floats


def exact_curves(prior: Prior, policy: Policy, checkpoints: ArrayLike) -> Curves:
    """Return the expected regret, arms and share of pulls on poor arms, for the cost of one.

    They are NaN where no exact method applies, or where the error would exceed 2e-3 of the value.
    """
    check_cell(prior, policy)
    n = np.atleast_1d(pull_counts(checkpoints))
    if _why_no_curves(prior, policy):
        return Curves(*np.full((4, *n.shape), np.nan))
    values, errors = np.reshape(
        _totals(prior, policy, n, prior.c / 2, (REGRET, POOR, ARMS)), (2, 3, *n.shape)
    )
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
    seconds = _SECONDS_AN_OCTAVE.get(policy.kind, 0.0)
    return 1e-5 + seconds * (octaves if policy.single_path else 10 * len(checkpoints))


def _why_no_curves(prior: Prior, policy: Policy) -> str | None:
    if policy.kind not in _SECONDS_AN_OCTAVE:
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
    """Return the totals for counts in any order, with NaN for value and error where that is too large."""
    # These load numba, which limits and verdicts do not need.
    from pipeline.exact.runs.totals import run_totals

    if not n.size:
        return Totals.unknown(0)
    rising, position = np.unique(n.ravel(), return_inverse=True)
    if policy.kind is Kind.RUN:
        rule = cast("StationaryRun | GrowingRun", policy).run_rule(prior)
        values, errors = interruptibly(lambda: run_totals(prior, rule, rising, poor_up_to, wanted))
    else:
        boundary = cast("BoundaryPolicy", policy)
        values, errors = interruptibly(lambda: _boundary_totals(prior, boundary, rising, poor_up_to))
    # Rounding must not carry a total past its bounds.
    values = np.clip(values, [[0], [0], [1]], rising)
    is_known = errors <= LARGEST_ERROR * values + np.array([[0], [1e-16], [0]]) * rising
    errors = np.maximum(errors, RELATIVE_ERROR * values)
    return Totals(*np.where(is_known, [values, errors], np.nan)[..., position])


def _boundary_totals(prior: Prior, policy: "BoundaryPolicy", n: Counts, poor_up_to: float | None) -> Totals:
    """Solve each boundary once, at the counts that it is tuned for."""
    from pipeline.exact.boundaries import boundary_totals

    totals, tunings, at = Totals.unknown(len(n)), policy.tunings(n).tolist(), slice(0, 0)
    boundaries = (policy.needed(prior, tuning) for tuning in tunings)
    # Neighbouring tunings often round to one boundary.
    for _, same in itertools.groupby(boundaries, lambda steps: (steps.address, steps.parameters.tobytes())):
        needed, *others = same
        at = slice(at.stop, len(n) if policy.single_path else at.stop + 1 + len(others))
        values, error = boundary_totals(prior, needed, n[at], poor_up_to)
        # Only the regret's error is estimated, and the other totals stand or fall with it.
        is_known = error <= LARGEST_ERROR * np.abs(values[REGRET])
        totals.values[:, at], totals.errors[:, at] = values, np.where(is_known, 0, np.inf)
        totals.errors[REGRET, at] = error
    return totals
