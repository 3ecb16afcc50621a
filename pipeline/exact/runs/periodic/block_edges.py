"""How high a series must reach to see the edges of a schedule's blocks.

Where stays vary little, each block ends at nearly a fixed time, and the totals bend there. One bend shows in
a series' estimate of its error. A train of them does not, if the series ends below its frequency.
"""

import math

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.runs.blocks import Blocks
from pipeline.exact.runs.blocks_kernel import CLOSE
from pipeline.priors.base import Floats
from pipeline.stays.nodes import ARMS

_SAMPLES_AN_OCTAVE = 12
# A relative swing below this is left unresolved.
_VISIBLE = 3e-8
# Where the logarithm of the mean stay rises by more than this in one stretch, the bends form no train.
_LEAP = 2.0
# Rounding a schedule up repeats itself over a period, which is taken to be at most so many arms.
_ROUNDING_PERIOD = 1000
# The edges stay sharp on the paths that miss the best arms. These are the numbers of such arms to be missed.
_MISSED = np.array([[0.3], [2.0], [6.0], [12.0]])


def uneven_blocks(blocks: Blocks) -> Floats:
    """Return how many blocks, up to each, differ from one arm whose N is a steady step above the last."""
    rise = np.diff(blocks.run, prepend=0)
    is_uneven = (np.diff(blocks.arms) > 1) | (np.diff(rise, prepend=rise[0]) != 0)
    return np.cumsum(is_uneven & (rise > 3 * CLOSE * blocks.run))


def edge_frequencies(blocks: Blocks, bands: Counts) -> Floats:
    """Return for each band the frequency that its series must reach, from a sample of the blocks."""
    count, uneven = len(blocks.run), uneven_blocks(blocks)
    if not uneven[-1]:
        return np.zeros(len(bands))
    sample = (
        np.unique(np.geomspace(1, count, _SAMPLES_AN_OCTAVE * count.bit_length()).round().astype(int)) - 1
    )
    arms = blocks.arms[sample + 1]
    mean, variance, log_chance = _stays(blocks, blocks.run[sample], arms)
    # From here on, an entry is for the stretch between two sampled blocks.
    passed, more_arms = np.diff(sample), np.diff(arms)
    duration = more_arms * np.sqrt(mean[:, 1:] * mean[:, :-1])
    end = arms[0] * mean[:, :1] + np.cumsum(duration, axis=1)
    spread = arms[0] * variance[:, :1] + np.cumsum(
        more_arms * np.sqrt(variance[:, 1:] * variance[:, :-1]), axis=1
    )
    rise = np.abs(np.diff(np.log(mean)))
    bend = rise / passed * (rise < _LEAP) * (np.diff(uneven[sample]) > 0)
    swing = bend * (more_arms / passed + np.minimum(arms[1:] / 40, _ROUNDING_PERIOD)) / (8 * arms[1:])
    blurred = np.sqrt(2 * np.maximum(np.log(swing / _VISIBLE + 1e-300) + log_chance[:, 1:], 0) / spread)
    # It is enough that the terms fade out there, where the estimate of the error looks.
    frequency = 0.5 * np.minimum(blurred, 2 * math.pi * passed / duration)
    near = (end > bands[:, None, None] / 3) & (end - duration < 1.3 * bands[:, None, None])
    return (frequency * near).max(axis=(1, 2), initial=0)


def _stays(blocks: Blocks, runs: Floats, arms: Floats) -> tuple[Floats, Floats, Floats]:
    """Return about the mean and variance of a stay without the best arms, and the log-chance of that."""
    nodes = blocks.quadrature()
    weights, better = nodes.amounts[:, ARMS], nodes.from_here[:, ARMS]
    exponent = np.clip(np.outer(runs, nodes.rate), 1e-30, 40)
    mean = runs[:, None] * np.expm1(exponent) / exponent
    kept = np.maximum((-better).searchsorted(-_MISSED / arms), 1)
    first, second = (
        np.cumsum(weights * moment, axis=1)[np.arange(len(runs)), kept - 1] / np.cumsum(weights)[kept - 1]
        for moment in (mean, mean**2 * (1 + exponent / (3 + exponent)))
    )
    return first, np.maximum(second - first**2, 1e-14 * second), -better[kept] * arms
