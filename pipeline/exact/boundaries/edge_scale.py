"""Where the staged walk's nodes must crowd: near the shares of successes that a boundary asks for."""

from functools import lru_cache

import numpy as np

from pipeline.priors.base import Floats, Prior
from pipeline.priors.quadrature import quadrature
from pipeline.stays.nodes import Scale

_WIDEST_ODDS = 80.0
# A strip of eight arms may be wider than its neighbour by this share of the distance between them.
_GRADING = 0.5


def _log_odds(failure_rate: Floats) -> Floats:
    """Return log(θ/v)."""
    return np.log(np.expm1(failure_rate.clip(np.exp(-_WIDEST_ODDS), _WIDEST_ODDS)))


@lru_cache(maxsize=64)
def _prior_widths(prior: Prior) -> tuple[Floats, Floats]:
    """Return rising log-odds, and across how much of them the prior's odds of a better arm change e-fold."""
    rule = quadrature(prior)
    odds, weight = _log_odds(rule.failure_rate).ravel()[::-1], rule.weight.ravel()[::-1]
    if prior.atoms is not None:
        return odds[[0, -1]], np.zeros(2)
    worse, better = np.cumsum(weight) - weight / 2, np.cumsum(weight[::-1])[::-1] - weight / 2
    return odds, np.gradient(odds) * worse * better / weight


def scale_for_edge(prior: Prior, pulls: Floats, failures: Floats, growth: float) -> Scale:
    """Return a scale for a boundary that allows so many failures after so many pulls, on a grid of pulls.

    An arm's fate changes quickly with θ near the shares of successes that the boundary asks for. Where that
    share rises, a strip of arms spans those left during a few steps of this `growth`. Where it stalls, a
    strip spans two standard deviations, or a very small part of the prior if that is more.
    """
    reachable = failures < pulls
    if not reachable.any():
        return np.zeros_like
    pulls, failures = pulls[reachable], failures[reachable] + 0.5
    odds = np.log((pulls - failures + 1) / failures)
    deviation = np.sqrt(1 / failures + 1 / (pulls - failures + 1))
    rises = np.concatenate([[np.inf], np.diff(odds) / np.log1p(np.diff(pulls) / pulls[:-1]), [0.0]])
    widths = np.maximum(2 * deviation, 4 * growth * np.minimum(rises[:-1], rises[1:]))
    widths = np.maximum(widths, growth / 40 * np.interp(odds, *_prior_widths(prior))).clip(max=1)
    # Arms well below an earlier share are gone.
    met = odds + 6 * deviation >= np.maximum.accumulate(odds - 6 * deviation)
    return _graded(odds[met], widths[met])


def _graded(odds: Floats, widths: Floats) -> Scale:
    """Return a scale whose strips are at most so wide at these log-odds, and widen gradually between."""
    order = np.argsort(odds)
    odds = np.concatenate([[-_WIDEST_ODDS - 1], odds[order], [_WIDEST_ODDS + 1]])
    widths, ramp = np.concatenate([[np.inf], widths[order], [np.inf]]), _GRADING * odds
    from_below = np.minimum.accumulate(widths - ramp) + ramp
    widths = np.minimum(from_below, np.minimum.accumulate((widths + ramp)[::-1])[::-1] - ramp)
    # Between two points the width rises to a peak and falls again.
    peaks = (odds[:-1] + odds[1:] + np.diff(widths) / _GRADING) / 2
    peak_widths = (widths[:-1] + widths[1:] + np.diff(ramp)) / 2
    knots = np.maximum.accumulate(np.column_stack([odds[:-1], peaks]).ravel())
    knots, widths = (
        np.append(knots, odds[-1]),
        np.append(np.column_stack([widths[:-1], peak_widths]), widths[-1]),
    )
    strips_before = np.append(0.0, np.cumsum(np.abs(np.diff(np.log(widths)))))

    def scale(failure_rate: Floats) -> Floats:
        at = _log_odds(failure_rate)
        before = np.searchsorted(knots, at) - 1
        return (
            strips_before[before] + np.abs(np.log(np.interp(at, knots, widths) / widths[before]))
        ) / _GRADING

    return scale
