"""What a worker does with a task: computes its pieces, and publishes their chunks."""

import contextlib
import time
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from pipeline import exact
from pipeline.checks import InputError
from pipeline.clusters.shipping import unpacked
from pipeline.policies.base import Policy
from pipeline.priors.base import Floats, Prior
from pipeline.simulation import OutOfRoom, TooSlow, checkpoint_grid, sample_paths
from pipeline.store.chunks import Chunked, DamagedStore
from pipeline.store.lease import Lease
from pipeline.store.location import StoreError
from pipeline.sweeps.costs import timed
from pipeline.sweeps.pieces import (
    Failed,
    Outcome,
    Piece,
    PriorCurves,
    Report,
    Rows,
    RowsDone,
    SlowRow,
    Theory,
    TheoryDone,
)

# A block that takes longer is saved as far as it got, so that a short wall time cannot starve it.
LONGEST_PIECE_SECONDS = 60.0
# So is one that overruns its estimate, so that its cost is soon known.
_SECONDS_OF_GRACE = 3.0
# A replicate is cut short once it has taken so many times as long as expected.
_PATIENCE = 10
_BYTES_PER_PUBLICATION = 2**24
_grid = lru_cache(maxsize=4)(checkpoint_grid)


@dataclass(frozen=True, repr=False)
class Task:
    lease: Lease
    samples: tuple[Chunked, ...]
    horizon: int
    checkpoints: Any
    seed: int
    exact: bool
    # The models, or their pickles, by their places in the request.
    priors: dict[int, Any]
    policies: dict[int, Any]
    pieces: list[Piece]
    expected_seconds: list[float]  # of each piece

    def __call__(self) -> Report:
        """Do the pieces, or as many as fit in twice their estimate. Only a fault of the store is raised."""
        deadline = time.monotonic() + 1 + 2 * sum(self.expected_seconds)
        outcomes: list[Outcome] = []
        files: dict[str, bytes] = {}
        size, seconds, publishing = 0, list[float](), list[float]()
        # A sum split over threads could differ in its last bit from one machine to the next.
        with _thread_pools().limit(limits=1):
            for piece, expected in zip(self.pieces, self.expected_seconds, strict=True):
                with timed(seconds):
                    outcome, finished = self._attempt(piece, expected)
                outcomes.append(outcome)
                files |= finished
                size += sum(map(len, finished.values()))
                if size > _BYTES_PER_PUBLICATION:
                    with timed(publishing):
                        self.lease.publish(files)
                    files, size = {}, 0
                if time.monotonic() > deadline:
                    break
        with timed(publishing):
            self.lease.publish(files)
        share = sum(publishing) / len(seconds)
        return Report(outcomes, [own + share for own in seconds])

    def _attempt(self, piece: Piece, expected: float) -> tuple[Outcome, dict[str, bytes]]:
        try:
            prior = unpacked(self.priors[piece.cell.prior])
            if isinstance(piece, PriorCurves):
                return self._bound(piece, prior), {}
            policy = unpacked(self.policies[piece.cell.policy])
            if isinstance(piece, Theory):
                return self._solve(piece, prior, policy), {}
            return self._simulate(piece, prior, policy, expected)
        except StoreError:
            raise
        except (Exception, SystemExit) as error:
            kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
            return Failed(piece, kind + " ".join(str(error).split())[:500]), {}

    def _bound(self, piece: PriorCurves, prior: Prior) -> TheoryDone:
        grid = _grid(self.horizon, self.checkpoints)
        return TheoryDone(piece, {name: getattr(exact, name)(prior, grid) for name in piece.names})

    def _solve(self, piece: Theory, prior: Prior, policy: Policy) -> TheoryDone:
        facts = exact.verdict(prior, policy)._asdict() | exact.predicted_rate(prior, policy)._asdict()
        if self.exact:
            facts |= exact.exact_curves(prior, policy, _grid(self.horizon, self.checkpoints))._asdict()
        return TheoryDone(piece, facts)

    def _simulate(
        self, piece: Rows, prior: Prior, policy: Policy, expected: float
    ) -> tuple[Outcome, dict[str, bytes]]:
        grid = _grid(self.horizon, self.checkpoints)
        reach = int(np.searchsorted(grid, policy.last_pull(self.horizon), side="right"))
        block, row = self._stored_block(piece, len(grid))
        first = piece.block[2] * block.shape[1]
        seconds = min(LONGEST_PIECE_SECONDS, _SECONDS_OF_GRACE + 2 * expected)
        patience = (
            seconds
            + _SECONDS_OF_GRACE
            + _PATIENCE * max(expected / (piece.stop - piece.start), piece.slowest_row)
        )
        kept, why_short = min(reach, piece.stored_reach) if row else reach, ""
        try:
            replicates = range(first + row, first + piece.stop)
            paths = sample_paths(
                prior, policy, grid, self.seed, replicates, seconds=seconds, patience=patience
            )
        except TooSlow as slow:
            return SlowRow(piece, slow.seconds), {}
        except OutOfRoom as error:
            if not error.reach:
                raise
            paths, kept, why_short = error.paths, min(kept, error.reach), str(error)
        end = row + len(paths.successes)
        for values, array in zip(block, self.samples, strict=True):
            values[row:end, :reach] = getattr(paths, array.variable.name)[:, :reach]
        block[..., kept:reach] = np.nan  # a mean over only the replicates that had room would be biased
        files = {
            array.key(index): array.encode(values[None, None, :, array.region(index)[3]])
            for values, array in zip(block, self.samples, strict=True)
            for index in self._indices(piece, reach)
        }
        done = RowsDone(piece, (end, kept), {}, why_short)
        return (done, files) if end == piece.stop else (done._replace(unpublished=files), {})

    def _indices(self, piece: Rows, reach: int) -> list[tuple[int, ...]]:
        return [(*piece.block, column) for column in range(-(-reach // self.samples[0].chunk[3]))]

    def _stored_block(self, piece: Rows, points: int) -> tuple[Floats, int]:
        """Return the block as it is stored, and the row to go on from: the first, if it is damaged."""
        block = np.full((len(self.samples), self.samples[0].chunk[2], points), np.nan)
        with contextlib.suppress(DamagedStore):
            for values, array in zip(block, self.samples, strict=True):
                for index in self._indices(piece, piece.stored_reach):
                    part = values[:, array.region(index)[3]]
                    part[...] = array.read(self.lease.location, index)[0, 0, :, : part.shape[1]]
            return block, piece.start
        return block, 0


@cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # loads SciPy's own BLAS, so that the limit covers it

    return ThreadpoolController()
