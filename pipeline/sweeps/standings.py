"""Where each policy stands at the end of a sweep, by the estimates that the analyses use."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pipeline.estimates.evidence import checkpoints_near
from pipeline.estimates.mean_regret import Estimates, estimate_jointly
from pipeline.estimates.ranking import Leaders, leaders
from pipeline.priors.base import Floats
from pipeline.store import schema
from pipeline.sweeps.stored_evidence import Places, StoredCells
from pipeline.sweeps.writer import Writer


class Standings(NamedTuple):
    """Some priors with every policy of the request, at the checkpoints near where each policy ends."""

    n: NDArray[np.int64]
    regret: Estimates
    leaders: Leaders
    least_regret: Floats  # over (prior, n)
    last: Places  # over (prior, policy): the last checkpoint that has a value, or −1


def standings(writer: Writer, chosen: Places) -> Standings:
    """Estimate the cells of the request's `chosen` priors, reading replicates only where needed."""
    grid, last_pulls = writer.plan.request.grid, writer.tables[schema.LAST_PULL][writer.policy_places]
    ends = np.unique(np.clip(np.append(last_pulls, grid[-1]), grid[0], grid[-1]))
    kept = checkpoints_near(grid, last_pulls, ends.tolist())
    cells = StoredCells(writer, chosen, np.arange(len(last_pulls)), kept)
    evidence = cells.evidence()
    regret = estimate_jointly(evidence)
    last = np.where(np.isnan(regret.mean), -1, np.arange(len(kept))).max(axis=-1)
    return Standings(evidence.n, regret, leaders(regret), cells.curve("least_regret"), last)
