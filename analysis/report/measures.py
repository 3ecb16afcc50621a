"""What an answer's table can measure: its caption, its figures, and its entry for one policy."""

from collections.abc import Callable
from typing import Any, NamedTuple

from analysis.report import entries
from analysis.report.entries import regret_text
from analysis.typography import typeset
from pipeline.estimates.agreement import OUTCOMES
from pipeline.store.answer_spec import Measure


class Method(NamedTuple):
    caption: str  # "{at}" stands for the number of pulls
    figures: tuple[str, ...]  # those that the page shows unfolded
    # Given a point, and the baseline's at the same checkpoint; or, with `order`, given a cell.
    text: Callable[[Any, Any], str]
    # For what is true of a whole cell: sorts first the one that stands for its row.
    order: Callable[[Any], Any] | None = None
    notes_the_limit: bool = False  # an entry says so if its policy is not optimal


def _gap(point: Any, _: Any) -> str:
    return typeset(regret_text(point).gap(point.n))


def _over_baseline(point: Any, baseline: Any) -> str:
    return "no baseline" if baseline is None else typeset(regret_text(point).over(regret_text(baseline)))


def _nearest_to_optimal(cell: Any) -> tuple[bool, bool, float]:
    return cell.verdict != "optimal", not cell.limit_gap >= 0, cell.limit_gap


METHODS = {
    Measure.OVER_LEAST_REGRET: Method(
        "Mean regret {at}, as a multiple of the least that any policy could have",
        ("regret_over_least", "best_policy_map"),
        lambda point, _: typeset(regret_text(point).over_least(point.least_regret)),
    ),
    Measure.OVER_BASELINE: Method(
        "Mean regret {at}, as a multiple of that in the row “{baseline}”",
        ("gap",),
        _over_baseline,
        notes_the_limit=True,
    ),
    Measure.REGRET: Method(
        "Mean regret {at}", ("gap", "best_policy_map"), lambda point, _: typeset(regret_text(point).regret())
    ),
    Measure.GAP: Method(
        "The gap (c less the average reward) {at}", ("gap", "best_policy_map"), _gap, notes_the_limit=True
    ),
    Measure.RATE: Method(
        "The gap (c less the average reward) {at}, and how it is falling", ("gap", "best_policy_map"), _gap
    ),
    Measure.LIMIT_GAP: Method(
        "What the gap (c less the average reward) tends to as the run goes on",
        ("limits", "gap"),
        lambda cell, _: entries.limit_gap(cell),
        _nearest_to_optimal,
    ),
    Measure.VERDICT: Method(
        "Whether the average reward tends to c, the best arm's chance",
        ("gap", "poor_share"),
        lambda cell, _: cell.verdict,
        _nearest_to_optimal,
    ),
    Measure.AGREEMENT: Method(
        "Whether the simulation agrees with the exact curves",
        ("sample_paths", "gap"),
        lambda cell, _: cell.outcome,
        lambda cell: -OUTCOMES.index(cell.outcome),
    ),
}
