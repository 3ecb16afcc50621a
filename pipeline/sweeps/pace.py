"""Turns the plan's rough estimates into seconds, by the pace at which work has really been done.

A job is a cell's replicates, or its theory. A family is the jobs of one sort under one policy's name. A job's
pace is the ratio of its measured time to its estimate, and until it has one it takes its family's.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from pipeline.sweeps.pieces import Cell, Piece, PriorCurves, Rows, Theory
from pipeline.sweeps.plan import Plan

Job = tuple[Cell, type]
Family = tuple[str, type]

# Up to this much of a family's first piece is taken to be imports and tables, which the others will not need.
_SECONDS_SETTING_UP = 1.0
_NOTHING = 1e-6  # seconds, which is more than rounding leaves


def job_of(piece: Piece) -> Job:
    """A cell's replicates fail together, and its theory apart from them."""
    return piece.cell, type(piece)


@dataclass(slots=True)
class Tally:
    """The seconds that some finished pieces were estimated to take, and took."""

    pieces: int = 0
    estimated: float = 0.0
    measured: float = 0.0

    @property
    def ratio(self) -> float:
        return self.measured / self.estimated if self.pieces else 1.0

    def add(self, estimated: float, measured: float) -> None:
        self.pieces += 1
        self.estimated += estimated
        self.measured += measured


class Forecast(NamedTuple):
    """The seconds of work that are left."""

    measured: float
    guessed: float  # the plan's estimate, for the families that have not been timed


class Pace:
    """How long one store's work will take. A command's stores share their `families`."""

    def __init__(self, plan: Plan, families: defaultdict[Family, Tally]) -> None:
        self._families = families
        self._names = [policy.name for policy in plan.request.policies]
        theory = plan.needs_theory * plan.costs.theory
        # Estimates of the jobs that have not been timed: by cell, and summed by family.
        self._untimed = {Theory: theory, Rows: plan.cell_seconds - theory}
        self._untimed_by_family: defaultdict[Family, float] = defaultdict(float)
        for sort, seconds in self._untimed.items():
            for name, total in zip(self._names, seconds.sum(axis=0).tolist(), strict=True):
                self._untimed_by_family[name, sort] += total
        self._untimed[PriorCurves] = plan.prior_seconds[:, None].copy()
        self._untimed_by_family["", PriorCurves] = float(plan.prior_seconds.sum())
        # The unfinished jobs that have been timed, each with the estimate of what is left of it.
        self._timed: dict[Job, tuple[Tally, float]] = {}
        self._timed_seconds = 0.0

    def _family(self, piece: Piece) -> Family:
        return "" if isinstance(piece, PriorCurves) else self._names[piece.cell.policy], type(piece)

    def precedents(self, piece: Piece) -> int:
        """Return how many pieces of its family have been timed."""
        return self._families[self._family(piece)].pieces

    def seconds(self, piece: Piece) -> float:
        timed = self._timed.get(job_of(piece))
        return piece.seconds * (timed[0] if timed else self._families[self._family(piece)]).ratio

    def forecast(self) -> Forecast:
        measured, guessed = self._timed_seconds, 0.0
        for family, seconds in self._untimed_by_family.items():
            if self._families[family].pieces:
                measured += seconds * self._families[family].ratio
            elif seconds > _NOTHING:
                guessed += seconds
        return Forecast(max(0.0, measured), guessed)

    @property
    def share_of_families_timed(self) -> float:
        waiting = [family for family, seconds in self._untimed_by_family.items() if seconds > _NOTHING]
        untimed = sum(not self._families[family].pieces for family in waiting)
        return 1 - untimed / len(self._untimed_by_family)

    def record(self, piece: Piece, estimated: float, measured: float) -> None:
        """Note that so much of the piece's estimate is done, and what it took."""
        family = self._families[self._family(piece)]
        if not family.pieces:
            measured = max(measured - _SECONDS_SETTING_UP, min(measured, estimated))
        elif family.pieces == 1:  # the first was a guess
            family.estimated = family.measured = 0.0
        family.add(estimated, measured)
        tally, left = self.drop(piece)
        tally.add(estimated, measured)
        if (left := left - estimated) > _NOTHING:
            self._timed[job_of(piece)] = tally, left
            self._timed_seconds += left * tally.ratio

    def drop(self, piece: Piece) -> tuple[Tally, float]:
        """Stop counting on the piece's job. Return its tally, and the estimate of what was left of it."""
        if timed := self._timed.pop(job_of(piece), None):
            self._timed_seconds -= timed[1] * timed[0].ratio
            return timed
        untimed = self._untimed[type(piece)]
        left, untimed[piece.cell] = float(untimed[piece.cell]), 0.0
        self._untimed_by_family[self._family(piece)] -= left
        return Tally(), left
