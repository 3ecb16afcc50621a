"""What the tables say of one cell. A `point` is from `Study.points`, and a `cell` from `Study.facts`."""

import math
from typing import Any

from analysis.typography import number, pulls, span, typeset
from pipeline.console.formatting import within_error
from pipeline.console.regret_text import RegretText

LAWS = {
    "power": "a power of n",
    "log": "logarithmic",
    "subpower": "slower than any power",
    "plateau": "levels off",
    "zero": "always 0",
    "unclear": "no clear law",
}
RANKING = ("Place", "Mean regret", "95% interval", "× the best here", "× least possible", "Excess", "Gap")
# c − limit is a difference of two numbers near c, and is uncertain by this share of c.
_LIMIT_ERROR = 1e-14
_SLOPE_STEP = 0.01


def regret_text(point: Any) -> RegretText:
    return RegretText(point.mean, point.error, point.exact)


def _place(point: Any) -> str:
    return f"{point.rank:.0f}–{point.worst_rank:.0f}\u00a0(tie)" if point.tied else f"{point.rank:.0f}"


def _interval(point: Any) -> str:
    if point.exact:
        return "exact"
    return "none is reliable" if math.isnan(point.joint_low) else span(point.joint_low, point.joint_high)


def ranking(point: Any, best: Any) -> list[str]:
    """Return a point's entries under the headings `RANKING`."""
    text, least = regret_text(point), point.least_regret
    scales = (text.over(regret_text(best)), text.over_least(least), text.excess(least), text.gap(point.n))
    return [_place(point), typeset(text.regret()), _interval(point), *map(typeset, scales)]


def limit_gap(cell: Any) -> str:
    """Return what the gap tends to. Unlike the limit itself, this never rounds to look optimal."""
    if cell.verdict != "not optimal":
        return "0" if cell.verdict == "optimal" else "unknown"
    if cell.limit_is_random:
        return "random, above 0"
    if not cell.limit_gap > _LIMIT_ERROR * cell.c:
        return "above 0"
    return typeset(within_error(cell.limit_gap, _LIMIT_ERROR * cell.c, 3))


def slope(cell: Any) -> str:
    """Return the slope of log gap on log n, but only if the curve follows a power law."""
    if cell.law != "power":
        return ""
    reach = max(cell.exponent_high - cell.exponent, cell.exponent - cell.exponent_low)
    if reach < _SLOPE_STEP:
        return typeset(f"{cell.exponent:.2f}")
    if math.isnan(reach):
        return f"about {number(cell.exponent, 1)}"
    return span(cell.exponent_low, cell.exponent_high, fewest=2)


def fitted_range(cell: Any) -> str:
    return f"from {number(cell.fit_from, 2)} to {pulls(cell.fit_to)} pulls" if cell.law == "power" else ""


def predicted_rate(cell: Any) -> str:
    if cell.predicted_law != "power" or math.isnan(cell.predicted_exponent):
        return LAWS.get(cell.predicted_law, "")
    power = f"slope {number(cell.predicted_exponent)}"
    return f"{power}, with a factor log n" if cell.predicted_log_factor else power
