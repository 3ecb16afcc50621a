"""Names the law by which a gap falls, from n and the gap alone.

Write t = log n, and call −d(log gap)/dt the fall. The bend, d(1/fall)/dt, tells the laws apart:

    gap                       fall               bend
    n^−a, or n^−a · log n     tends to a         dies away
    (log n)^−p                p/t                settles at 1/p
    limit + n^−d              shrinks as n^−d    grows as n^d

Between them lie curves such as exp(−√t), and a curve can mimic a law for decades on its way to another. So a
law is named only when the last decades are near it and still drawing nearer. The thresholds are empirical.
"""

import math

import numpy as np

from pipeline.priors.base import Floats

FIRST_PULL = 100
# An exact curve's law is read from so many decades at its end.
EXACT_DECADES = 4
# A power law must have had time to shrink the gap by e to this power.
_FOLDS_WITH_BEND, _FOLDS_WITHOUT_BEND = 3.0, 5.0


def _knots(n: Floats, count: int, factor: float) -> list[int] | None:
    """Return checkpoints `factor` apart that end with the last, or None if they would start too early."""
    knots = [len(n) - 1]
    while len(knots) < count and knots[0] >= 0:
        knots.insert(0, int(np.searchsorted(n, 1.01 * n[knots[0]] / factor, side="right")) - 1)
    return knots if knots[0] >= 0 and n[knots[0]] >= FIRST_PULL else None


def _falls(t: Floats, gap: Floats) -> Floats:
    return -np.diff(np.log(gap)) / np.diff(t)


def _middles(t: Floats) -> Floats:
    return (t[1:] + t[:-1]) / 2


def _shrinks(values: Floats, t: Floats, per_decade: float, noise: float | Floats) -> bool:
    factor = per_decade ** (np.diff(t) / math.log(10))
    return bool(np.all(np.abs(values[1:]) <= factor * np.abs(values[:-1]) + noise))


def _growth(bend: Floats, t: Floats) -> Floats:
    """Return the power of t that the bend's size follows, at each step."""
    return np.diff(np.log(np.abs(bend))) / np.diff(np.log(_middles(_middles(t))))


def _is_power(fall: Floats, bend: Floats, t: Floats, noise: float) -> bool:
    if fall[-1] * t[-1] < _FOLDS_WITH_BEND or not -0.08 < bend[-1] < 0.02:
        return False
    steps = np.abs(np.diff(bend))
    if np.all(np.abs(bend[1:]) <= noise) or (np.all(np.abs(bend) < 0.005) and steps[1] < 0.7 * steps[0]):
        return True
    if not (np.all(bend > 0) or np.all(bend < 0)):
        return False
    before, last = _growth(bend, t)
    # The fall has a limit if the bend fades faster than 1/t. One that plunges is only passing through 0.
    return -1.3 > last > 1.3 * min(before, 0) - 1.5


def _is_log(bend: Floats, t: Floats) -> bool:
    if np.any(bend < 0.9):
        return False
    if bend[-1] > 1.5:
        # On the way to a plateau the bend would have grown from 1 as n^d, and be growing as fast still.
        growth = _growth(bend, t)
        return bool(np.all((growth > -0.35) & (growth < 0.1 * math.log(bend[-1]))))
    # 1/log n borders on both a power and a plateau, so the bend must be heading for 1 itself.
    before, step = np.diff(bend)
    to_come = step**2 / (before - step) if 0 < step < 0.8 * before else 10 * step
    return abs(bend[-1] + to_come - 1) < 0.012


def _wide_knots(n: Floats) -> list[int] | None:
    return _knots(n, 4, max(10, n[-1] ** 0.2))


def _is_steep(fall: float, t: float) -> bool:
    return fall >= max(0.2, _FOLDS_WITHOUT_BEND / t)


def _is_long_and_straight(n: Floats, gap: Floats, error: float) -> bool:
    """Recognise a steep power whose bend is hidden, by the curve's error or by a rule's whole numbers."""
    knots = _wide_knots(n)
    if knots is None or not np.all(gap[knots] > 0):
        return False
    t = np.log(n[knots])
    fall = _falls(t, gap[knots])
    if not _is_steep(fall[-1], t[-1]):
        return False
    earlier, last = np.abs(np.diff(fall)) / fall[-1]
    doubt = 4 * error / np.diff(t).min() / fall[-1]
    # The fall has stopped changing, or each change is so much less than the last that it soon will.
    return bool(earlier < 0.15 and last + doubt < (0.04 if last < 0.5 * earlier else 0.012))


def _exact_law(n: Floats, gap: Floats, error: float) -> str:
    knots = _knots(n, EXACT_DECADES + 1, 10)
    if knots is None or not np.all(gap[knots] > 0):
        return "unclear"
    t = np.log(n[knots])
    fall = _falls(t, gap[knots])
    if abs(fall[-1]) < 0.003 and _shrinks(fall, _middles(t), 0.75, min(error, 1e-5)):
        # A gap that has never moved may be on its first arm still.
        return "plateau" if np.ptp(gap) > 10 * error * gap[-1] else "unclear"
    if np.all(fall > 1000 * error):
        bend = np.diff(1 / fall) / np.diff(_middles(t))
        if _is_power(fall, bend, t, error / fall[-1] ** 2):
            return "power"
        if _is_log(bend, t):
            return "log"
    return "power" if _is_long_and_straight(n, gap, error) else "unclear"


def _came_to_rest(gap: Floats, resamples: Floats, since: int) -> bool:
    """Say whether the replicates keep their own levels from `since` on, and are not on a first arm still."""
    early, late = (resamples[:, -1] - resamples[:, start] for start in (0, since))
    has_moved = abs(gap[-1] - gap[0]) > 5 * early.std() + 1e-3 * gap[-1]
    return bool(has_moved and late.std() < resamples[:, -1].std() / 100)


def _noisy_law(n: Floats, gap: Floats, resamples: Floats) -> str:
    """Noise hides the bend, so this never names a logarithmic law, and a power only if it is steep."""
    knots = _wide_knots(n)
    if knots is None or not np.all(resamples[:, knots] > 0):
        return "unclear"
    t = np.log(n[knots])
    fall, falls = _falls(t, gap[knots]), _falls(t, resamples[:, knots])
    noise = falls.std(axis=0)
    # On a plateau the replicates draw together, or each comes to rest at a level of its own.
    spread = resamples[:, knots].std(axis=0) / gap[knots]
    together = spread[-1] < spread[0] / 3
    if abs(fall[-1]) + 3 * noise[-1] < 5e-4 and (together or _came_to_rest(gap, resamples, knots[-2])):
        return "plateau" if _shrinks(fall, _middles(t), 0.75, 3 * (noise[1:] + noise[:-1])) else "unclear"
    change, doubt = fall[-1] - fall[:-1], 2 * (falls[:, -1:] - falls[:, :-1]).std(axis=0)
    steady = np.all((change - doubt > -0.15 * fall[-1]) & (change < 0.25 * fall[-1]) & (change > -doubt))
    return "power" if steady and _is_steep(fall[-1], t[-1]) else "unclear"


def name_law(n: Floats, gap: Floats, resamples: Floats | None = None, error: float = 1e-7) -> str:
    """Return "plateau", "power", "log", "zero" or "unclear".

    An exact gap has a relative `error`. A simulated one comes with `resamples` of itself, one in each row.

    >>> n = np.logspace(1, 15, 15)
    >>> [name_law(n, gap) for gap in (n**-0.25, 1 / np.log(n), 0.1 + n**-0.25, np.exp(-np.sqrt(np.log(n))))]
    ['power', 'log', 'plateau', 'unclear']
    """
    if not gap.any():
        return "zero"
    return _exact_law(n, gap, error) if resamples is None else _noisy_law(n, gap, resamples)
