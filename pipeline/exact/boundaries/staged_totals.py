"""The totals from the staged walk, whose stages are halved until each total's error is small enough."""

import math
from collections.abc import Callable

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.boundaries.departure_laws import StagedLaw, TooRoughError
from pipeline.exact.boundaries.epoch_laws import changes, changes_with_pulls, laws_of
from pipeline.exact.boundaries.periodic_stays import MOST_TERMS, RipplingRenewal, ripples_of
from pipeline.exact.inversion import invert
from pipeline.exact.renewal import epochs_in_reach
from pipeline.exact.renewal_in_time import totals_in_time
from pipeline.exact.totals import LARGEST_ERROR, Totals
from pipeline.policies.epochs import Epochs
from pipeline.priors.base import Floats, Prior
from pipeline.stays.nodes import ARMS, POOR, REGRET

# The stages' growth, from the coarsest on. The error is taken from the change between two in a row.
GROWTHS = (0.08, 0.04, 0.02, 0.01)
# With a walk for each of 51 epochs, the first try is coarser.
_GROWTHS_OF_EPOCHS = (0.15, 0.075, 0.0375, 0.01875)
_LEAST_ERROR, _GOOD_ERROR = 6e-4, 1.5e-3
# Two coarse walks can have nearly the same error, of up to this times the growth beyond the least.
_SHARED_ERROR = 8e-3
# The series at n looks this many times as far.
LOOK_AHEAD = 1.7
# A grid in time has this many cells to an octave, over the growth, and resolves periods of so many cells.
_CELLS, _CELLS_A_PERIOD = 153.6, 32
# Two grids can agree on a step that lies at n, but not on both sides of it. These are in cells.
_PROBES = np.array([[0], [-1], [1], [-4], [4], [-16], [16]])


def refined_totals(prior: Prior, epochs: Epochs, n: Counts, poor_up_to: float | None) -> Totals:
    """Halve the stages until the totals settle.

    A finer walk also serves every count before the last that needs it, where two may have agreed by chance.
    """
    totals = Totals.unknown(len(n))
    coarsest, *others = _GROWTHS_OF_EPOCHS if changes(epochs) else GROWTHS
    coarser = staged_totals(prior, epochs, n, poor_up_to, coarsest).values
    for growth in others:
        if np.isnan(coarser).all():
            break
        found = staged_totals(prior, epochs, n, poor_up_to, growth)
        change = np.abs(found.values - coarser)
        errors = _error_of_epochs(found, change, growth) if changes(epochs) else found.errors + 2 * change
        finer = Totals(found.values, errors).less_exact(_LEAST_ERROR)
        if np.isfinite(finer.errors).any():
            totals.values[:, : len(n)], totals.errors[:, : len(n)] = finer
        # Errors in the stay's law can cancel in the regret at one n. They then still show in the arms.
        is_settled = finer.is_within(LARGEST_ERROR).all(axis=0)
        is_settled &= changes(epochs) | finer.is_within(_GOOD_ERROR)[REGRET]
        if is_settled.all():
            break
        n = n[n <= n[~is_settled][-1]]
        coarser = found.values[:, : len(n)]
    return totals


def _error_of_epochs(found: Totals, change: Floats, growth: float) -> Floats:
    """Return the largest of three measures of one error. At first order, the change equals it."""
    change[REGRET] *= 2  # this error is stated, and so keeps a margin
    return np.max([found.errors, change, _SHARED_ERROR * growth * np.abs(found.values)], axis=0)


def staged_totals(prior: Prior, epochs: Epochs, n: Counts, poor_up_to: float | None, growth: float) -> Totals:
    """Return the totals from one staged walk of each boundary. The errors leave out the walk's own."""
    law_after = laws_of(
        epochs, lambda needed: StagedLaw(prior, needed, poor_up_to, LOOK_AHEAD * n[-1], growth)
    )
    try:
        if changes_with_pulls(epochs):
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
