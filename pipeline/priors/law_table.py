"""Tabulates a continuous law from its cdf and survival function.

The table gives the log-odds of θ within its support against the log-odds of the rank. A power tail is a
straight line there, and so the curve is continued past the table's ends.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from pipeline.checks import InputError
from pipeline.priors.base import NEGLIGIBLE, Floats, PowerTail

# Closer than e^−18 to an end of the support, a float θ holds too few digits of the distance.
_FIRST_KNOTS = np.linspace(-18, 18, 577)
_TOLERANCE = 1e-8
_MOST_KNOTS = 20_000
_MOST_HALVINGS = 24


class LawTable(NamedTuple):
    low: float
    high: float
    rank_odds: Floats  # rising
    theta_odds: Floats  # falling


def _true_end(law: Any, inner: float, end: float) -> float:
    """Move an end of the support inwards past a stretch with no density, such as empty bins."""
    if law.pdf(end + (inner - end) / 1024) > 0:
        return end
    # Fine enough to find one narrow bin beyond a hole.
    points = np.linspace(inner, end, 2**16 + 1)
    if not (held := np.flatnonzero(law.pdf(points[:-1]) > 0)).size or held[-1] == len(points) - 2:
        return end
    inside, outside = points[held[-1]], points[held[-1] + 1]
    for _ in range(60):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if law.pdf(middle) > 0 else (inside, middle)
    # A density that merely underflows is tiny just inside, too.
    return float(outside) if law.pdf(inside + (inner - end) * 1e-6) > 1e-100 else end


def tabulated(law: Any) -> LawTable:
    low, high = (min(max(round(float(end), 14), 0.0), 1.0) for end in law.support())
    low, high = round(_true_end(law, high, low), 14), round(_true_end(law, low, high), 14)
    above = getattr(law, "sf", None) or law.ccdf

    def rank_odds_at(theta_odds: Floats) -> Floats:
        theta = low + (high - low) * expit(theta_odds)
        tails = np.array([above(theta), law.cdf(theta)])
        # A tail found by subtraction from 1 is a multiple of 2^−53, and has few digits when small.
        noisy = (tails < 1e-7) & (tails * 2.0**53 % 1 == 0)
        return np.where((noisy | (tails < NEGLIGIBLE)).any(axis=0), np.nan, np.log(tails[0] / tails[1]))

    rank_odds, theta_odds = _refined(rank_odds_at)
    if len(rank_odds) < 4:
        raise InputError(
            "The law is too narrow to tabulate, or its cdf is not finite. Use Discrete for a point."
        )
    return LawTable(low, high, rank_odds, theta_odds)


def _rising(rank_odds: Floats, theta_odds: Floats) -> tuple[Floats, Floats]:
    """Return the usable knots, with a gap in the support as a steep step between its two ends."""
    known = np.isfinite(rank_odds)
    z, y = np.maximum.accumulate(rank_odds[known]), theta_odds[known]
    rises = np.diff(z, prepend=-np.inf, append=np.inf) > 1e-12
    kept = rises[:-1] | rises[1:]
    return (z + 1e-13 * ~rises[:-1])[kept], y[kept]


def _refined(rank_odds_at: Callable[[Floats], Floats]) -> tuple[Floats, Floats]:
    """Halve each interval until the curve predicts its midpoint, or it is too short to matter."""
    y = _FIRST_KNOTS[::-1]
    z, rough = rank_odds_at(y), np.arange(len(y) - 1)
    for _ in range(_MOST_HALVINGS):
        unknown = np.isnan(z[rough]) & np.isnan(z[rough + 1])
        rough = rough[~unknown | (np.isfinite(z).sum() < 4)]
        if not len(rough) or len(y) + len(rough) > _MOST_KNOTS:
            break
        middle = (y[rough] + y[rough + 1]) / 2
        found, knots = rank_odds_at(middle), _rising(z, y)
        error = np.abs(curve(*knots, None)(found) - middle) if len(knots[0]) >= 4 else np.inf
        # Far out, the cdf and θ are themselves rounded.
        noise = 1e-15 * (np.exp(np.abs(found).clip(0, 16)) + np.exp(np.abs(middle)))
        good = (error < _TOLERANCE + noise) | (np.abs(z[rough] - z[rough + 1]) <= 1e-12)
        good |= np.isnan(found) & (len(knots[0]) >= 4)
        y, z = np.insert(y, rough + 1, middle), np.insert(z, rough + 1, found)
        moved = (rough + np.arange(len(rough)))[~good]
        rough = np.sort(np.append(moved, moved + 1))
    return _rising(z, y)


def curve(z: Floats, y: Floats, tail: PowerTail | None) -> Callable[[Floats], Floats]:
    """Return the monotone cubic through the knots, continued by straight lines."""
    from scipy.interpolate import PchipInterpolator

    inside = PchipInterpolator(z, y)
    # Slopes are taken over a unit of log-odds, as the last knots can be very close.
    near_best, near_worst = min(z[0] + 1, z[-1]), max(z[-1] - 1, z[0])
    best = -1 / tail.beta if tail else (inside(near_best) - y[0]) / (near_best - z[0])
    worst = (inside(near_worst) - y[-1]) / (near_worst - z[-1])
    return lambda at: (
        inside(at.clip(z[0], z[-1])) + best * (at - z[0]).clip(None, 0) + worst * (at - z[-1]).clip(0)
    )
