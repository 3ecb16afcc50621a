"""Which method gives a boundary's totals at each n, and the error that it states."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from pipeline.checks import MAX_HORIZON
from pipeline.exact.arguments import Counts
from pipeline.exact.boundaries.arms import weighted_arms
from pipeline.exact.boundaries.few_failures import Corners, FewFailures, few_corners
from pipeline.exact.boundaries.lattice import lattice_totals
from pipeline.exact.boundaries.long_stays import stay_law, transforms_of
from pipeline.exact.boundaries.periodic_stays import Ripple, ripple_of
from pipeline.exact.fourier_series import BATCH, Complexes, bands_of, exponents
from pipeline.exact.inversion import ARMS, REGRET, GeneratingFunctions, Mask, Totals, invert
from pipeline.exact.renewal import one_minus_exp, renewal
from pipeline.policies.step_function import StepFunction
from pipeline.priors.base import Floats, Prior

LATTICE_PULLS = 10**4
# Stays of about f pulls leave a ripple of at most (f/n)²/4 of the regret, which a short series would miss.
_LATTICE_PULLS_A_FAILURE = 1000
# The relative error that quadrature, rounding and that ripple leave in the two exact methods.
_EXACT_ERROR = 3e-7
# The stages' growth, from the coarsest on. The error is taken from the change between two in a row.
GROWTHS = (0.08, 0.04, 0.02, 0.01)
_LEAST_ERROR, _GOOD_ERROR = 6e-4, 1.5e-3
# The series at n looks this many times as far.
_LOOK_AHEAD = 1.7
# The highest term at which a series can hold a ripple. A finer ripple is counted as error.
_HIGHEST_RIPPLE = 16 * BATCH


class _Stays(GeneratingFunctions):
    def __init__(self, transforms: Callable[[Complexes], Complexes], most_terms: int, ripple: Ripple) -> None:
        self.transforms, self.most_terms, self.ripple = transforms, most_terms, ripple

    def values(self, bands: Counts, indices: Counts) -> Complexes:
        s = exponents(bands, indices)
        return renewal(self.transforms(s.ravel()).reshape(3, *s.shape).swapaxes(0, 1), one_minus_exp(s))

    def ringing(self, bands: Counts) -> Floats:
        frequencies = np.zeros((3, len(bands)))
        is_visible = self.ripple.share(bands / 2) > _LEAST_ERROR / 10
        frequencies[REGRET, is_visible & _is_summed(self.ripple, bands)] = self.ripple.frequency
        return frequencies


def _is_summed(ripple: Ripple, bands: Counts) -> Mask:
    return ripple.frequency * bands < math.pi * _HIGHEST_RIPPLE


def boundary_totals(
    prior: Prior, needed: StepFunction, n: Counts, poor_up_to: float | None
) -> tuple[Floats, Floats]:
    """Return the expected regret, poor pulls and arms at rising counts, and the regret's absolute error.

    The totals are shaped (total, n). Arms with θ ≤ `poor_up_to` are poor. Where a boundary is too rough to
    solve in some seconds, the totals are NaN and the error is infinite.

    >>> from pipeline.policies import KFailure
    >>> from pipeline.priors import Uniform
    >>> totals, _ = boundary_totals(Uniform(), KFailure(3).needed(Uniform(), 0), np.array([10**6]), None)
    >>> round(float(totals[0, 0]), 1)
    79280.7
    """
    corners = few_corners(needed, _LOOK_AHEAD * n[-1])
    most_failures = max(corners.failures, default=0) if corners else 0
    first_corner = float(needed.first_above(0))
    lattice_pulls = max(LATTICE_PULLS, _LATTICE_PULLS_A_FAILURE * most_failures)
    ends = [first_corner] * 2 if first_corner >= min(lattice_pulls, n[-1]) else [0, lattice_pulls]
    alone, near, far = np.split(n, np.searchsorted(n, ends, side="right"))
    parts = [_exact(_first_arm_totals(prior, alone, poor_up_to))] if len(alone) else []
    if len(near):
        parts.append(_exact(lattice_totals(prior, needed, near, poor_up_to)))
    if len(far) and corners:
        parts.append(_exact(_few_failures_totals(prior, corners, far, poor_up_to)))
    elif len(far):
        parts.append(_refined_totals(prior, needed, far, poor_up_to))
    values, errors = np.concatenate(parts, axis=2)
    return values, errors[REGRET]


def _exact(totals: Totals) -> Totals:
    return Totals(totals.values, totals.errors + _EXACT_ERROR * np.abs(totals.values))


def _first_arm_totals(prior: Prior, n: Counts, poor_up_to: float | None) -> Totals:
    """Until the first corner's failures, no arm can be left."""
    totals = weighted_arms(prior, np.zeros_like, poor_up_to, MAX_HORIZON).amounts.sum(axis=0)[:, None] * n
    totals[ARMS] = 1
    return Totals(totals, np.zeros_like(totals))


def _few_failures_totals(prior: Prior, corners: Corners, n: Counts, poor_up_to: float | None) -> Totals:
    # Arms that serve every horizon are found once for all of a policy's tunings.
    transforms = FewFailures(prior, corners, poor_up_to, MAX_HORIZON).transforms
    return _inverted(transforms, Ripple(), n, _EXACT_ERROR, 8 * BATCH)


def _inverted(
    transforms: Callable[[Complexes], Complexes], ripple: Ripple, n: Counts, tolerance: float, terms: int
) -> Totals:
    """Only the regret goes past so many terms: the count of arms has kinks, where it converges slowly."""
    totals = invert(_Stays(transforms, terms, ripple), n, tolerance=tolerance)
    totals = invert(_Stays(transforms, 16 * terms, ripple), n, (REGRET,), tolerance, totals)
    totals.errors[REGRET] += ~_is_summed(ripple, bands_of(n)) * ripple.share(n) * totals.values[REGRET]
    return totals


def staged_totals(
    prior: Prior, needed: StepFunction, n: Counts, poor_up_to: float | None, growth: float
) -> Totals:
    """Return the totals from stages of this growth. The errors are the inversion's alone."""
    law = stay_law(prior, needed, poor_up_to, _LOOK_AHEAD * n[-1], growth)
    if law is None:
        return Totals.unknown(len(n))
    return _inverted(partial(transforms_of, law), ripple_of(law), n, _LEAST_ERROR / 2, 4 * BATCH)


def _refined_totals(prior: Prior, needed: StepFunction, n: Counts, poor_up_to: float | None) -> Totals:
    """Halve the stages until the totals settle, at each n."""
    totals, unsettled = Totals.unknown(len(n)), np.arange(len(n))
    coarser = staged_totals(prior, needed, n, poor_up_to, GROWTHS[0])
    for growth in GROWTHS[1:]:
        if not len(unsettled) or np.isnan(coarser.values).all():
            break
        finer = staged_totals(prior, needed, n[unsettled], poor_up_to, growth)
        values, change = finer.values, np.abs(finer.values - coarser.values)
        errors = finer.errors + 2 * change + _LEAST_ERROR * np.abs(values)
        if np.isfinite(errors[REGRET]).any():
            totals.values[:, unsettled], totals.errors[:, unsettled] = values, errors
        # Errors in the stay's law can cancel in the regret at one n. They then still show in the arms.
        arms_agree = change[ARMS] <= _GOOD_ERROR * values[ARMS] + coarser.errors[ARMS]
        rough = ~(arms_agree & (errors[REGRET] <= _GOOD_ERROR * values[REGRET]))
        unsettled, coarser = unsettled[rough], Totals(values[:, rough], finer.errors[:, rough])
    return totals
