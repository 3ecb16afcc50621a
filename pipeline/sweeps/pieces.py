"""The units of work, and what comes back from them."""

from typing import Any, NamedTuple

from pipeline.priors.base import Floats

# In place of a policy, for work that belongs to a prior.
ALL_POLICIES = -1


class Cell(NamedTuple):
    """Places in the request's priors and policies."""

    prior: int
    policy: int


class Rows(NamedTuple):
    """Replicates `start` to `stop` of one block, which is one chunk deep."""

    cell: Cell
    block: tuple[int, int, int]  # its place in the store: prior, policy, block
    start: int
    stop: int
    stored_reach: int  # the checkpoints that the block's files hold already
    slowest_row: float = 0.0  # seconds, of a replicate that was cut short


class Theory(NamedTuple):
    """A cell's verdict and rate, and its exact curves if the sweep wants them."""

    cell: Cell


class PriorCurves(NamedTuple):
    """Some of the schema's PRIOR_CURVES. Its cell's policy is ALL_POLICIES."""

    cell: Cell
    names: tuple[str, ...]


Piece = Rows | Theory | PriorCurves


def job_of(piece: Piece) -> tuple[Cell, type]:
    """A cell's replicates fail together, and its theory apart from them."""
    return piece.cell, type(piece)


class RowsDone(NamedTuple):
    piece: Rows
    mark: tuple[int, int]  # rows, reach
    # A block cut short by the clock is published by the driver. So all that workers write to one chunk in one
    # run is the same, and a worker that was given up for lost cannot put fewer rows over more.
    unpublished: dict[str, bytes]
    why_short: str = ""  # of the policy's last pull


class SlowRow(NamedTuple):
    """The piece's first replicate took far longer than expected, and was cut short."""

    piece: Rows
    seconds_by_checkpoint: Floats  # that it would need


class TheoryDone(NamedTuple):
    piece: Theory | PriorCurves
    values: dict[str, Any]  # by the names of the store's variables


class Failed(NamedTuple):
    piece: Piece
    reason: str


Outcome = RowsDone | SlowRow | TheoryDone | Failed


class Report(NamedTuple):
    """A task's result. The outcomes are those of its first pieces, as many as it had time for."""

    outcomes: list[Outcome]
    seconds: list[float]  # that each outcome took
