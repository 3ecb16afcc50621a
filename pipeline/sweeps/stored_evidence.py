"""Reads some of a finished sweep's cells for the estimates, without xarray."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.estimates.evidence import Evidence
from pipeline.estimates.moments import Flags, Moments, sample_moments
from pipeline.policies.theory import LimitKind
from pipeline.priors.base import Floats
from pipeline.simulation.driver import MAX_REPLICATES
from pipeline.sweeps.writer import Writer

Places = NDArray[np.intp]


@dataclass(frozen=True)
class _Selection:
    """A part of a stored array of replicates, which is read only as it is sliced."""

    array: Any
    priors: Places
    policies: Places
    replicates: int
    checkpoints: Places

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.priors), len(self.policies), self.replicates, len(self.checkpoints)

    def __getitem__(self, key: tuple[slice, ...]) -> Floats:
        priors, policies, rows = key
        return self.array.oindex[self.priors[priors], self.policies[policies], rows, self.checkpoints]


class StoredCells:
    """These of the request's priors and policies, at these checkpoints."""

    def __init__(self, writer: Writer, priors: Places, policies: Places, checkpoints: Places) -> None:
        self._writer, self._checkpoints = writer, checkpoints
        self._priors, self._policies = writer.prior_places[priors], writer.policy_places[policies]

    @cached_property
    def _arrays(self) -> Any:
        from pipeline.store.reading import open_arrays

        return open_arrays(self._writer.plan.location)

    def curve(self, name: str) -> Floats:
        """Return a variable over (prior, policy, n), or over (prior, n)."""
        array = self._arrays[name]
        return np.asarray(array.oindex[*(self._priors, self._policies)[: array.ndim - 1], self._checkpoints])

    def evidence(self, most_replicates: int = MAX_REPLICATES) -> Evidence:
        priors, policies, tables = self._priors, self._policies, self._writer.tables
        replicates = min(most_replicates, self._writer.replicates)

        def moments(name: str, wanted: Flags) -> Moments:
            return sample_moments(
                _Selection(self._arrays[name], priors, policies, replicates, self._checkpoints), wanted
            )

        return Evidence(
            self._writer.plan.request.grid[self._checkpoints],
            tables["c"][priors],
            tables["lightest_atom"][priors],
            tables["limit_kind"][np.ix_(priors, policies)] == LimitKind.RANDOM,
            tables["policy_single_path"][policies],
            self.curve("expected_regret"),
            self.curve("expected_regret_error"),
            moments,
        )
