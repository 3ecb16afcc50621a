"""Takes a batch of replicates through a policy's epochs, and builds the tables of those that they reach."""

import math
from bisect import bisect_right

from pipeline.policies.epochs import CountedIn, Epochs
from pipeline.priors.base import Prior
from pipeline.simulation.boundaries.jump_lines import jump_lines_of
from pipeline.simulation.boundaries.kernel import EpochTables, play_epoch, unstarted
from pipeline.simulation.boundaries.pools import pools_for
from pipeline.simulation.draws.arm_table import arm_table
from pipeline.simulation.paths import PULLS, Batch


class EpochSampler:
    """An epoch's tables follow from its place and the horizon, so no draw depends on who asked for them."""

    def __init__(self, prior: Prior, epochs: Epochs, horizon: int, recall_after: float) -> None:
        self._prior, self._epochs, self._horizon, self._recall_after = prior, epochs, horizon, recall_after
        self._in_pulls = epochs.counted_in is CountedIn.PULLS
        self._table, self._built = arm_table(prior), {0: self._build(0)}

    def __call__(self, batch: Batch) -> None:
        rows, before = unstarted(len(batch.paths.successes)), 0.0
        while before < math.inf:
            place = bisect_right(self._epochs.starts, before) - 1
            if place not in self._built:
                batch.gauge[PULLS] = math.nan  # so that the building is not timed
                self._built[place] = self._build(place)
            pulls, arms = play_epoch(self._built[place], self._table, self._recall_after, rows, batch)
            before = pulls if self._in_pulls else arms

    def _build(self, place: int) -> EpochTables:
        start, end = (*self._epochs.starts, math.inf)[place : place + 2]
        end_pulls, end_arms = (float(end), math.inf) if self._in_pulls else (math.inf, float(end))
        boundary = jump_lines_of(self._epochs.boundary(int(start)), self._horizon)
        pulls, arms = min(end_pulls, self._horizon) - start, min(end_arms - start, self._recall_after)
        return EpochTables(boundary, pools_for(self._prior, boundary, int(pulls), arms), end_pulls, end_arms)
