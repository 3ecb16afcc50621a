"""The law of N as Gauss rules on panels of 2, 4, 8, … run lengths, so that a sum over N takes few terms."""

import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from pipeline.exact.gauss import ORDER, condense
from pipeline.policies.failure_runs import RunLengths
from pipeline.priors.base import NEGLIGIBLE, Floats

_TAIL_PANELS_AN_OCTAVE = 128


class RunRules(NamedTuple):
    """Rule j has panels of 8·2^j run lengths, and fills `starts[j]:starts[j + 1]` of the other arrays."""

    starts: NDArray[np.int64]
    run: Floats
    weight: Floats
    longer: Floats  # the probability of this run and all longer ones
    median: float


def longest_run(law: RunLengths) -> float:
    return max(law.last, (-math.log(NEGLIGIBLE)) ** (1 / law.tail_shape)) if law.tail_shape else law.last


def run_rules(law: RunLengths, reach: int) -> RunRules:
    """Return the rules for runs up to `reach`, a power of two. Each ends in one endless run for the rest."""
    run, weight = np.arange(law.first, law.last + 1.0), law.pmf
    beyond = weight[run > reach].sum() + law.tail_weight
    kept = (run <= reach) & (weight > 0)
    run, weight = run[kept], weight[kept]
    if law.last < min(reach, longest_run(law)):
        tail_run, tail_weight, beyond = _tail(law, reach)
        run, weight = np.append(run, tail_run), np.append(weight, tail_weight)

    rules, width = [(run, weight)], ORDER
    while len(run) > ORDER:
        width *= 2
        run, weight = condense(run, weight, np.ceil(run / width))
        rules.append((run, weight))
    weights = [np.append(weight, beyond) for _, weight in rules]
    return RunRules(
        np.cumsum([0, *map(len, weights)]),
        np.concatenate([np.append(run, np.inf) for run, _ in rules]),
        np.concatenate(weights),
        np.concatenate([np.cumsum(weight[::-1])[::-1] for weight in weights]),
        float(law.first + np.searchsorted(np.cumsum(law.pmf), 0.5)),
    )


def _tail(law: RunLengths, reach: int) -> tuple[Floats, Floats, float]:
    """Return runs and weights past the table, and the weight left.

    N is a Weibull variable rounded up, and this far out that is as good as adding a half.
    """
    octaves = math.ceil(math.log2(min(reach, longest_run(law)) / law.last))
    starts = law.last * 2.0 ** np.arange(octaves)[:, None, None]
    nodes, weights = legendre.leggauss(ORDER)
    width = starts / _TAIL_PANELS_AN_OCTAVE
    x = starts + width * (np.arange(_TAIL_PANELS_AN_OCTAVE)[:, None] + (nodes + 1) / 2)
    hazard = x**law.tail_shape
    weight = (width * weights / 2 * law.tail_shape * hazard / x * np.exp(-hazard)).ravel()
    return x.ravel() + 0.5, weight, math.exp(-((law.last * 2.0**octaves) ** law.tail_shape))
