"""A schedule as a list of blocks: consecutive arms that share one run length."""

import math

import numpy as np
from numpy.typing import ArrayLike

from pipeline.checks import InputError
from pipeline.exact.arguments import Counts
from pipeline.exact.fourier_series import bands_of
from pipeline.exact.runs.blocks_kernel import list_blocks
from pipeline.exact.runs.nodes import Spread, nodes_for
from pipeline.policies.step_function import StepFunction
from pipeline.priors.base import Floats, Prior
from pipeline.stays.nodes import ARMS, Nodes, coarsened

# Blocks are listed until so many arms are expected to have outlasted the last band.
_OUTLASTING = 100.0
# One quadrature of the prior serves so many octaves of N.
_OCTAVES_A_QUADRATURE = 8
_SAMPLES_AN_OCTAVE = 4
# Runs up to this share their nodes, as they are too few to repay their own.
SHORT_RUN = 8
# An arm that cannot start before this multiple of a band has no effect on its sums.
LATE = 1.45


class Blocks:
    """Block b has N = `run[b]` on the arms from `arms[b]` up to `arms[b + 1]`, which are counted from 0.

    `pulls[b]` is the block's earliest start: the sum of N over the arms before it.
    """

    def __init__(self, prior: Prior, poor_up_to: float | None, schedule: StepFunction, n: Counts) -> None:
        self.prior, self.poor_up_to = prior, poor_up_to
        self._nodes: dict[tuple[int, int], Nodes] = {}
        self.means = self.quadrature().from_here[0]
        band = float(bands_of(n[-1]))
        table, outlasting = np.zeros((3, 1)), 0.0
        while table[2, -1] < LATE * band and outlasting < _OUTLASTING:
            (_, arms, pulls), more = table[:, -1], np.empty((3, max(table.shape[1], 256)))
            filled = list_blocks(schedule, arms, pulls, LATE * band, n.astype(float), more)
            if filled < 0:
                raise InputError("The schedule falls, raises or gives NaN at some arm. Make it never fall.")
            more = more[:, :filled]
            outlasting += np.diff(more[1], prepend=arms) @ self.chance_of_a_stay(more[0], 0, band)
            table = np.hstack([table, more])
        self.run, self.arms, self.pulls = table[0, 1:], table[1], table[2]

    def nodes(self, shortest: float, longest: float) -> Nodes:
        """Return nodes for these runs, which are short or lie within two octaves. They need far fewer."""
        low = math.floor(math.log2(shortest)) if longest > SHORT_RUN else 0
        low, high = octaves = low, math.ceil(math.log2(max(longest, SHORT_RUN)))
        if octaves not in self._nodes:
            finer = self.quadrature(low - low % _OCTAVES_A_QUADRATURE)
            self._nodes[octaves] = coarsened(finer, self.prior.c, Spread(2.0**low, 2.0**high))
        return self._nodes[octaves]

    def quadrature(self, octave: int = 0) -> Nodes:
        """Return nodes for the runs from this octave on. Those of the first give rough means at any run."""
        spread = Spread(2.0**octave, 2.0 ** (octave + _OCTAVES_A_QUADRATURE + 1))
        return nodes_for(self.prior, spread, self.poor_up_to)

    def between(self, first: float, end: float) -> tuple[Floats, Floats]:
        """Return the runs of the arms from `first` up to `end`, and the edges of their blocks."""
        low, high = self.arms.searchsorted(first, "right") - 1, self.arms.searchsorted(end)
        edges = self.arms[low : high + 1].copy()
        edges[0], edges[-1] = first, end
        return self.run[low:high], edges

    def block_at(self, pulls: ArrayLike) -> Counts:
        """Return the block that is under way after so many pulls, if no arm has a success."""
        return np.clip(self.pulls.searchsorted(np.asarray(pulls), "right") - 1, 0, len(self.run) - 1)

    def left_by(self, pulls: Counts) -> tuple[Floats, Floats]:
        """Return how many arms can have been left in so many pulls, and the sum of their runs."""
        block = self.block_at(pulls)
        within = np.clip(
            (pulls - self.pulls[block]) // self.run[block], 0, self.arms[block + 1] - self.arms[block]
        )
        return self.arms[block] + within, self.pulls[block] + np.round(within * self.run[block])

    def chance_of_a_stay(self, runs: Floats, times_the_run: float, pulls: float) -> Floats:
        """Return about the chance of a success that makes a stay longer than a multiple of N plus some pulls.

        It comes from a sample of runs, and errs low.
        """
        sample = np.floor(_SAMPLES_AN_OCTAVE * np.log2(runs)).astype(np.int64)
        sampled = 2 ** (np.arange(sample.max(initial=0) + 1)[:, None] / _SAMPLES_AN_OCTAVE)
        nodes = self.quadrature()
        hits = -np.expm1(-sampled * nodes.rate)
        lasting = np.exp(-(times_the_run * sampled + pulls) * nodes.theta * np.exp(-sampled * nodes.rate))
        return (hits * lasting @ nodes.amounts[:, ARMS])[sample]
