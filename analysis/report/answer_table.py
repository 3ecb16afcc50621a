"""The answer's table: for each row and prior, which policy stands for the row, and what is said of it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from analysis.report import entries
from analysis.report.measures import METHODS
from analysis.report.rows import Row
from analysis.report.study import Study, milestones
from analysis.typography import pulls
from pipeline.store import schema
from pipeline.store.answer_spec import AnswerSpec, Measure

_ABSENT = {schema.DONE: "no result", schema.NOT_REQUESTED: "not swept"}


class Entry(NamedTuple):
    text: str
    note: str = ""
    is_best: bool = False  # or tied for best, on its prior
    policy: str = ""
    n: int | None = None


@dataclass(frozen=True)
class AnswerTable:
    study: Study
    spec: AnswerSpec
    groups: Sequence[Row]

    @cached_property
    def horizons(self) -> list[int]:
        wanted = 1 if METHODS[self.spec.measure].order else self.spec.horizons
        return milestones(self.study.sweep["n"].values.tolist(), wanted)

    @cached_property
    def fitted_ranges(self) -> set[str]:
        """Where the slopes were fitted. If that differs from cell to cell, each entry says its own."""
        return {entries.fitted_range(cell) for cell in self.study.facts.values()} - {""}

    def rows(self, priors: Sequence[str]) -> Iterator[tuple[str, list[Entry]]]:
        """Yield each row's name and entries. One with no entries is a heading for those that follow."""
        if METHODS[self.spec.measure].order:
            yield from (
                (row.name, [self._of_the_cell(prior, row) for prior in priors]) for row in self.groups
            )
            return
        for n in self.horizons:
            rows = [
                (row.name, [self._at_a_checkpoint(prior, row, n) for prior in priors]) for row in self.groups
            ]
            if len(self.horizons) == 1:
                yield from rows
            elif len(rows) == 1:
                yield f"At {pulls(n)} pulls", rows[0][1]
            else:
                yield from [(f"At {pulls(n)} pulls", []), *rows]

    def _absent(self, prior: str, group: Row) -> Entry:
        statuses = (self.study.facts[prior, policy].status for policy in group.members)
        return Entry(min((_ABSENT.get(status, status) for status in statuses), default="none swept"))

    def _of_the_cell(self, prior: str, group: Row) -> Entry:
        method, cells = METHODS[self.spec.measure], (self.study.facts[prior, one] for one in group.members)
        assert method.order
        cell = min((cell for cell in cells if cell.has_verdict), key=method.order, default=None)
        if cell is None:
            return self._absent(prior, group)
        return Entry(method.text(cell, None), group.members[cell.policy], policy=cell.policy)

    def _leader(self, prior: str, group: Row, n: int) -> tuple[Any, bool]:
        """Return the point of the group's best policy, or None; and whether another is tied with it.

        It is at checkpoint n, unless a policy that stops earlier was ahead of the others when it stopped.
        """
        curves = {policy: self.study.points.get((prior, policy), {}) for policy in group.members}
        ends = {policy: max((at for at in curve if at <= n), default=0) for policy, curve in curves.items()}
        for end in sorted(set(ends.values()) - {0}):
            there = [curve[end] for curve in curves.values() if end in curve]
            least = min(point.mean + (point.error if point.exact else 0) for point in there)
            best = max((point for point in there if point.mean <= least), key=lambda p: ends[p.policy])
            if ends[best.policy] == end:
                return best, sum(point.rank <= best.rank for point in there) > 1
        return None, False

    def _baseline(self, prior: str, n: int) -> Any:
        for group in self.groups:
            if group.name == self.spec.baseline:
                point, _ = self._leader(prior, group, n)
                return point if point and point.n == n else None
        return None

    def _notes(self, point: Any, n: int) -> Iterator[str]:
        measure, cell = self.spec.measure, self.study.facts[point.prior, point.policy]
        if point.n < n:
            yield f"at {pulls(point.n)} pulls"
        if n == self.study.horizon and measure is Measure.RATE:
            own_range = f" {entries.fitted_range(cell)}" if len(self.fitted_ranges) > 1 else ""
            yield f"slope {entries.slope(cell)}{own_range}" if entries.slope(cell) else entries.LAWS[cell.law]
        if n == self.study.horizon and METHODS[measure].notes_the_limit and cell.verdict == "not optimal":
            yield "not optimal in the limit"
        if not point.trusted:
            yield "error may be larger"

    def _at_a_checkpoint(self, prior: str, group: Row, n: int) -> Entry:
        point, is_tied = self._leader(prior, group, n)
        if point is None:
            return self._absent(prior, group)
        if any(point.n <= earlier < n for earlier in self.horizons):
            return Entry("stopped", n=n)  # an earlier row has it
        name = group.members[point.policy]
        note = "; ".join(filter(None, [f"{name} (tied)" if is_tied else name, *self._notes(point, n)]))
        text = METHODS[self.spec.measure].text(point, self._baseline(prior, point.n)) or "unknown"
        is_best = len(self.groups) > 1 and point.n == n and point.rank == 1
        return Entry(text, note, is_best, point.policy, point.n)
