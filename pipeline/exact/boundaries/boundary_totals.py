"""A boundary policy's totals: which method gives its stay laws at each n, and the error that it leaves."""

import itertools

import numpy as np

from pipeline.checks import MAX_HORIZON
from pipeline.exact.arguments import Counts
from pipeline.exact.boundaries.departure_laws import LatticeLaw
from pipeline.exact.boundaries.epoch_laws import changes, changes_with_pulls, laws_of
from pipeline.exact.boundaries.few_failures import Corners, FewFailures, few_corners
from pipeline.exact.boundaries.staged_totals import LOOK_AHEAD, refined_totals
from pipeline.exact.fourier_series import BATCH
from pipeline.exact.inversion import invert
from pipeline.exact.renewal import Renewal, epochs_in_reach
from pipeline.exact.renewal_in_time import totals_in_time
from pipeline.exact.totals import LARGEST_ERROR, Totals
from pipeline.policies.boundary import BoundaryPolicy
from pipeline.policies.epochs import Epochs
from pipeline.priors.base import Prior
from pipeline.stays.nodes import ARMS, REGRET

# The lattice serves up to the first count. Where the walk fails it serves up to the second, in some seconds.
LATTICE_PULLS, _MOST_LATTICE_PULLS = 10**4, 2**16
# Stays of about f pulls leave a ripple that a short series would miss: at most (f/n)²/4 of the regret, and
# f/2n of the arms.
_LATTICE_PULLS_A_FAILURE = 1000
# The relative error that quadrature, rounding and that ripple in the regret leave in the two exact methods.
_EXACT_ERROR = 3e-7


def policy_totals(
    prior: Prior, policy: BoundaryPolicy, n: Counts, poor_up_to: float | None, wanted: tuple[int, ...]
) -> Totals:
    """Return every total at rising counts. Each tuning is solved once, at the counts that it is for."""
    parts, at = [], slice(0, 0)
    tuned = (policy.epochs(prior, tuning) for tuning in policy.tunings(n).tolist())
    # Neighbouring tunings often round to one boundary.
    for _, same in itertools.groupby(tuned, _rule):
        epochs, *others = same
        at = slice(at.stop, len(n) if policy.single_path else at.stop + 1 + len(others))
        parts.append(boundary_totals(prior, epochs, n[at], poor_up_to))
    return Totals.joined(parts)


def boundary_totals(prior: Prior, epochs: Epochs, n: Counts, poor_up_to: float | None) -> Totals:
    """Return the totals at rising counts. Arms with θ ≤ `poor_up_to` are poor.

    >>> from pipeline.policies import KFailure
    >>> from pipeline.priors import Uniform
    >>> totals = boundary_totals(Uniform(), KFailure(3).epochs(Uniform(), 0), np.array([10**6]), None)
    >>> round(float(totals.values[REGRET, 0]), 1)
    79280.7
    """
    first = epochs.boundary(0)
    corners = None if changes(epochs) else few_corners(first, LOOK_AHEAD * n[-1])
    most_failures = max(corners.failures, default=0) if corners else 0
    first_corner = float(first.first_above(0))
    lattice_pulls = max(LATTICE_PULLS, _LATTICE_PULLS_A_FAILURE * most_failures)
    ends = [first_corner] * 2 if first_corner >= min(lattice_pulls, n[-1]) else [0, lattice_pulls]
    before_any_corner, near, far = np.split(n, np.searchsorted(n, ends, side="right"))
    parts = []
    if len(before_any_corner):
        parts.append(_few_failures_totals(prior, Corners([], []), before_any_corner, poor_up_to))
    if len(near):
        parts.append(lattice_totals(prior, epochs, near, poor_up_to))
    if len(far) and corners:
        parts.append(_few_failures_totals(prior, corners, far, poor_up_to))
    elif len(far):
        parts.append(_long_totals(prior, epochs, far, poor_up_to))
    return Totals.joined(parts)


def _rule(epochs: Epochs) -> object:
    """Return a value that is equal for two tunings only if their rules are."""
    return epochs if changes(epochs) else ((first := epochs.boundary(0)).address, first.parameters.tobytes())


def lattice_totals(prior: Prior, epochs: Epochs, n: Counts, poor_up_to: float | None) -> Totals:
    horizon = int(n[-1])
    law_after = laws_of(epochs, lambda needed: LatticeLaw(prior, needed, poor_up_to, horizon))
    if changes_with_pulls(epochs):
        each_pull = 1 << horizon.bit_length()
        values = totals_in_time(lambda pulls: law_after(pulls).departures, horizon, each_pull).at(n)
        return Totals(values, _EXACT_ERROR * values)
    renewal = Renewal(*epochs_in_reach(law_after, epochs.starts, horizon))
    return invert(renewal, n, tolerance=0.5).less_exact(_EXACT_ERROR)


def _few_failures_totals(prior: Prior, corners: Corners, n: Counts, poor_up_to: float | None) -> Totals:
    # Arms that serve every horizon are found once for all of a policy's tunings.
    renewal = Renewal([FewFailures(prior, corners, poor_up_to, MAX_HORIZON)])
    renewal.most_terms = 8 * BATCH
    totals = invert(renewal, n, tolerance=_EXACT_ERROR)
    renewal.most_terms *= 16
    totals = invert(renewal, n, (REGRET,), _EXACT_ERROR, totals).less_exact(_EXACT_ERROR)
    totals.errors[ARMS] += max(corners.failures, default=0) / (2 * n) * totals.values[ARMS]
    return totals


def _long_totals(prior: Prior, epochs: Epochs, n: Counts, poor_up_to: float | None) -> Totals:
    totals = refined_totals(prior, epochs, n, poor_up_to)
    if len(at := np.flatnonzero(~totals.is_within(LARGEST_ERROR).all(axis=0) & (n <= _MOST_LATTICE_PULLS))):
        totals.improve(at, lattice_totals(prior, epochs, n[at], poor_up_to))
    return totals
