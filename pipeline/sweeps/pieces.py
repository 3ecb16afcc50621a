"""The units of work, and what comes back from them."""

from typing import Any, NamedTuple

from pipeline.priors.base import Floats


class Cell(NamedTuple):
    """Places in the request's priors and policies."""

    prior: int
    policy: int


class Rows(NamedTuple):
    """Replicates `start` to `stop` of one block, which is one chunk deep."""

    cell: Cell
    seconds: float
    block: tuple[int, int, int]  # its place in the store: prior, policy, block
    start: int
    stop: int
    stored_reach: int  # the checkpoints that the block's files hold already


class Theory(NamedTuple):
    """A cell's verdict and rate, and its exact curves if the sweep wants them."""

    cell: Cell
    seconds: float


Piece = Rows | Theory


class RowsDone(NamedTuple):
    piece: Rows
    mark: tuple[int, int, float]  # rows, reach, total
    # A block cut short by the clock is published by the driver. So all that workers write to one chunk in one
    # run is the same, and a worker that was given up for lost cannot put fewer rows over more.
    unpublished: dict[str, bytes]


class TheoryDone(NamedTuple):
    piece: Theory
    facts: dict[str, Any]
    curves: dict[str, Floats]


class Failed(NamedTuple):
    piece: Piece
    reason: str


Outcome = RowsDone | TheoryDone | Failed


class Report(NamedTuple):
    """A task's result. `left` are the pieces that it had no time for."""

    outcomes: list[Outcome]
    left: list[Piece]
    seconds: list[float]  # that each outcome took
