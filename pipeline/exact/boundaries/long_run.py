"""The long-run gap of a boundary whose mean stay T is finite: E[(c − θ)·T]/E[T]."""

import math

import numpy as np

from pipeline.checks import MAX_HORIZON
from pipeline.exact.boundaries.departure_laws import StagedLaw, TooRoughError
from pipeline.exact.boundaries.few_failures import Corners, FewFailures, few_corners
from pipeline.policies.step_function import StepFunction
from pipeline.priors.base import NEGLIGIBLE, Prior
from pipeline.stays.nodes import ARMS, REGRET

_GROWTHS = (0.04, 0.02)
_TOLERANCE = 1e-3
# Stays longer than this may add a hundredth of the tolerance to the mean.
_LONG_STAY = MAX_HORIZON / 100
# A boundary's slope can miss a θ that was typed to equal it by this much.
_ROUNDING = 1e-14


def long_run_gap(prior: Prior, needed: StepFunction) -> float:
    """Return c less the long-run average reward, or NaN unless the mean stay is finite and can be found.

    It is good to 1e-7 of itself if every arm is left within a few failures, and otherwise to 1e-3.

    >>> from pipeline.policies import KFailure
    >>> from pipeline.priors import Beta
    >>> round(long_run_gap(Beta(1, 3), KFailure(5).needed(Beta(1, 3), 0)), 9)
    0.666666667
    """
    far_out = float(needed.at(MAX_HORIZON))
    if prior.c == 1:
        is_finite = math.isinf(far_out) and math.isfinite(prior.log_xi_moment(1))
    else:
        is_finite = MAX_HORIZON / (MAX_HORIZON + far_out) <= 1 - prior.c + _ROUNDING
    if not is_finite:
        return math.nan
    if math.isinf(far_out) and (corners := few_corners(needed, math.inf)):
        return _gap_after_few_failures(prior, corners)
    coarse, fine = (_gap_from_stages(prior, needed, growth) for growth in _GROWTHS)
    return fine if abs(fine - coarse) <= _TOLERANCE * fine else math.nan


def _gap_after_few_failures(prior: Prior, corners: Corners) -> float:
    law = FewFailures(prior, corners, None, 1 / NEGLIGIBLE)
    means = law.transforms_until_kept(np.zeros(1, complex))[:, 0].real
    if prior.c == 1:
        # The best arms stay for failures/v pulls, and those too rare for any list can add much to the mean.
        listed = law.arms.amounts[:, ARMS] @ (1 / law.arms.v)
        means[ARMS] += corners.failures[-1] * (math.exp(prior.log_xi_moment(1)) - listed)
    return float(means[REGRET] / means[ARMS])


def _gap_from_stages(prior: Prior, needed: StepFunction, growth: float) -> float:
    try:
        law = StagedLaw(prior, needed, None, float(MAX_HORIZON), growth).by_stage
    except TooRoughError:
        return math.nan
    shares = law.amounts * law.pulls.clip(max=MAX_HORIZON)
    means = shares.sum(axis=0)
    if shares[law.pulls[:, ARMS] > _LONG_STAY, ARMS].sum() > _TOLERANCE / 100 * means[ARMS]:
        return math.nan
    return float(means[REGRET] / means[ARMS])
