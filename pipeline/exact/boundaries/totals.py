"""A boundary policy's totals: which method gives the stay laws at each n, and the error that it leaves."""

import itertools
import math
from bisect import bisect_right
from collections.abc import Callable
from functools import cache

import numpy as np

from pipeline.checks import MAX_HORIZON
from pipeline.exact.arguments import Counts
from pipeline.exact.boundaries.departure_laws import LatticeLaw, StagedLaw, TooRoughError
from pipeline.exact.boundaries.few_failures import Corners, FewFailures, few_corners
from pipeline.exact.boundaries.periodic_stays import MOST_TERMS, RipplingRenewal, ripples_of
from pipeline.exact.fourier_series import BATCH
from pipeline.exact.inversion import invert
from pipeline.exact.renewal import Law, Renewal, epochs_in_reach
from pipeline.exact.renewal_in_time import totals_in_time
from pipeline.exact.totals import LARGEST_ERROR, Totals
from pipeline.policies.boundary import BoundaryPolicy
from pipeline.policies.epochs import CountedIn, Epochs
from pipeline.policies.step_function import StepFunction
from pipeline.priors.base import Floats, Prior
from pipeline.stays.nodes import ARMS, POOR, REGRET, TOTALS

# The lattice serves up to the first count. Where the walk fails it serves up to the second, in some seconds.
LATTICE_PULLS, _MOST_LATTICE_PULLS = 10**4, 2**16
# Stays of about f pulls leave a ripple that a short series would miss: at most (f/n)²/4 of the regret, and
# f/2n of the arms.
_LATTICE_PULLS_A_FAILURE = 1000
# The relative error that quadrature, rounding and that ripple in the regret leave in the two exact methods.
_EXACT_ERROR = 3e-7
# The stages' growth, from the coarsest on. The error is taken from the change between two in a row.
GROWTHS = (0.08, 0.04, 0.02, 0.01)
# With a walk for each of 51 epochs, the first try is coarser.
_GROWTHS_OF_EPOCHS = (0.15, 0.075, 0.0375, 0.01875)
_LEAST_ERROR, _GOOD_ERROR = 6e-4, 1.5e-3
# The series at n looks this many times as far.
_LOOK_AHEAD = 1.7
# A grid in time has this many cells to an octave, over the growth, and resolves periods of so many cells.
_CELLS, _CELLS_A_PERIOD = 153.6, 32
# Two grids can agree on a step that lies at n, but not on both sides of it. These are in cells.
_PROBES = np.array([[0], [-1], [1], [-4], [4], [-16], [16]])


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
    corners = None if _changes(epochs) else few_corners(first, _LOOK_AHEAD * n[-1])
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
        parts.append(_refined_totals(prior, epochs, far, poor_up_to))
    return Totals.joined(parts)


def _changes(epochs: Epochs) -> bool:
    return len(epochs.starts) > 1


def _changes_with_pulls(epochs: Epochs) -> bool:
    return _changes(epochs) and epochs.counted_in is CountedIn.PULLS


def _rule(epochs: Epochs) -> object:
    """Return a value that is equal for two tunings only if their rules are."""
    return epochs if _changes(epochs) else ((first := epochs.boundary(0)).address, first.parameters.tobytes())


def _laws(epochs: Epochs, law_of: Callable[[StepFunction], Law]) -> Callable[[int], Law]:
    """Return a map from the pulls or arms before an arm to its law, which is found when first asked for."""
    from_start = cache(lambda start: law_of(epochs.boundary(start)))
    return lambda count: from_start(epochs.starts[bisect_right(epochs.starts, count) - 1])


def lattice_totals(prior: Prior, epochs: Epochs, n: Counts, poor_up_to: float | None) -> Totals:
    horizon = int(n[-1])
    law_after = _laws(epochs, lambda needed: LatticeLaw(prior, needed, poor_up_to, horizon))
    if _changes_with_pulls(epochs):
        values = totals_in_time(
            lambda pulls: law_after(pulls).departures, horizon, 1 << horizon.bit_length()
        ).at(n)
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


def _refined_totals(prior: Prior, epochs: Epochs, n: Counts, poor_up_to: float | None) -> Totals:
    """Halve the stages until the totals settle, at each n."""
    totals, unsettled = Totals.unknown(len(n)), np.arange(len(n))
    coarsest, *others = _GROWTHS_OF_EPOCHS if _changes(epochs) else GROWTHS
    coarser = staged_totals(prior, epochs, n, poor_up_to, coarsest).values
    for growth in others:
        if not len(unsettled) or np.isnan(coarser).all():
            break
        values, errors = staged_totals(prior, epochs, n[unsettled], poor_up_to, growth)
        finer = Totals(values, _with_change(errors, np.abs(values - coarser), epochs)).less_exact(
            _LEAST_ERROR
        )
        if np.isfinite(finer.errors).any():
            totals.values[:, unsettled], totals.errors[:, unsettled] = finer
        # Errors in the stay's law can cancel in the regret at one n. They then still show in the arms.
        is_settled = finer.is_within(LARGEST_ERROR).all(axis=0)
        is_settled &= _changes(epochs) | finer.is_within(_GOOD_ERROR)[REGRET]
        unsettled, coarser = unsettled[~is_settled], values[:, ~is_settled]
    if len(at := np.flatnonzero(~totals.is_within(LARGEST_ERROR).all(axis=0) & (n <= _MOST_LATTICE_PULLS))):
        totals.improve(at, lattice_totals(prior, epochs, n[at], poor_up_to))
    return totals


def _with_change(errors: Floats, change: Floats, epochs: Epochs) -> Floats:
    """Return the errors, given the change since a walk of twice the growth. At first order, they equal it."""
    if not _changes(epochs):
        return errors + 2 * change
    # Both mostly measure the steps that the nodes leave. The regret's error is stated, so it keeps a margin.
    return np.maximum(errors, np.where(np.equal(TOTALS, REGRET)[:, None], 2 * change, change))


def staged_totals(prior: Prior, epochs: Epochs, n: Counts, poor_up_to: float | None, growth: float) -> Totals:
    """Return the totals from one staged walk of each boundary. The errors leave out the walk's own."""
    law_after = _laws(
        epochs, lambda needed: StagedLaw(prior, needed, poor_up_to, _LOOK_AHEAD * n[-1], growth)
    )
    try:
        if _changes_with_pulls(epochs):
            return _on_two_grids(law_after, epochs, n, growth)
        renewal = RipplingRenewal(*epochs_in_reach(law_after, epochs.starts, int(n[-1])))
    except TooRoughError:
        return Totals.unknown(len(n))
    renewal.most_terms = MOST_TERMS[ARMS]
    totals = invert(renewal, n, tolerance=_LEAST_ERROR / 2)
    renewal.most_terms = MOST_TERMS[REGRET]
    values, errors = invert(renewal, n, (REGRET, POOR), _LEAST_ERROR / 2, totals)
    return Totals(values, errors + renewal.missed(n))


def _on_two_grids(law_after: Callable[[int], StagedLaw], epochs: Epochs, n: Counts, growth: float) -> Totals:
    """The second grid is coarser, blurs the stays more, and starts each epoch a cell late."""
    cells = round(_CELLS / growth)
    probes = n * (1 + _PROBES / cells)
    curve = totals_in_time(lambda pulls: law_after(pulls).departures, probes.max(), cells)
    if growth == _GROWTHS_OF_EPOCHS[0]:  # it only serves to check the next
        return Totals(curve.at(n), Totals.unknown(len(n)).errors)
    check = totals_in_time(lambda pulls: law_after(pulls).blurred(), probes.max(), cells // 2 + 1)
    errors = np.abs(curve.at(probes) - check.at(probes)).max(axis=1)
    edges = np.array([*epochs.starts, math.inf])
    for start, end, arms in zip(edges, edges[1:], np.diff(curve.at(edges)[ARMS]), strict=False):
        if arms > 0 and end > 2 * cells:
            last = np.minimum(n, end)
            for ripple in ripples_of(law_after(int(start)).by_stage):
                is_missed = (n > start) & (_CELLS_A_PERIOD * ripple.frequency * last > 2 * math.pi * cells)
                errors += min(arms, 1) * is_missed * ripple.after(last - start)
    return Totals(curve.at(n), errors)
