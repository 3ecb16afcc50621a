"""Where each policy stands at the end of a sweep, by the estimates that the analyses use."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.estimates.evidence import Evidence, checkpoints_near
from pipeline.estimates.mean_regret import Estimates, estimate_jointly
from pipeline.estimates.moments import sample_moments
from pipeline.estimates.ranking import Leaders, leaders
from pipeline.policies.theory import LimitKind
from pipeline.priors.base import Floats
from pipeline.store import schema
from pipeline.sweeps.writer import Writer

Places = NDArray[np.intp]


class Standings(NamedTuple):
    """Some priors with every policy of the request, at the checkpoints near where each policy ends."""

    n: NDArray[np.int64]
    regret: Estimates
    leaders: Leaders
    least_regret: Floats  # over (prior, n)
    last: Places  # over (prior, policy): the last checkpoint that has a value, or −1


@dataclass(frozen=True)
class _Selection:
    """A part of a stored array of replicates, which is read only as it is sliced."""

    array: Any
    priors: Places
    policies: Places
    checkpoints: Places

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.priors), len(self.policies), self.array.shape[2], len(self.checkpoints)

    def __getitem__(self, key: tuple[slice, ...]) -> Floats:
        priors, policies, rows = key
        return self.array.oindex[self.priors[priors], self.policies[policies], rows, self.checkpoints]


def standings(writer: Writer, chosen: Places) -> Standings:
    """Estimate the cells of the request's `chosen` priors, reading replicates only where needed."""
    from pipeline.store.reading import open_arrays

    arrays, tables, grid = open_arrays(writer.plan.location), writer.tables, writer.plan.request.grid
    priors, policies = writer.prior_places[chosen], writer.policy_places
    last_pulls = tables[schema.LAST_PULL][policies]
    ends = np.unique(np.clip(np.append(last_pulls, grid[-1]), grid[0], grid[-1]))
    kept = checkpoints_near(grid, last_pulls, ends.tolist())

    def read(name: str, *places: Places) -> Floats:
        return np.asarray(arrays[name].oindex[*places, kept])  # type: ignore[union-attr]

    evidence = Evidence(
        grid[kept],
        tables["c"][priors],
        tables["lightest_atom"][priors],
        tables["limit_kind"][np.ix_(priors, policies)] == LimitKind.RANDOM,
        tables["policy_single_path"][policies],
        read("expected_regret", priors, policies),
        read("expected_regret_error", priors, policies),
        lambda name, wanted: sample_moments(_Selection(arrays[name], priors, policies, kept), wanted),
    )
    regret = estimate_jointly(evidence)
    last = np.where(np.isnan(regret.mean), -1, np.arange(len(kept))).max(axis=-1)
    return Standings(evidence.n, regret, leaders(regret), read("least_regret", priors), last)
