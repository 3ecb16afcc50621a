"""The law of N as Gauss rules on panels of 2, 4, 8, … run lengths, so that a sum over N takes few terms."""

import math

import numpy as np
from numpy.polynomial import legendre

from pipeline.exact.arguments import Counts
from pipeline.exact.fourier_series import DAMPING
from pipeline.exact.runs.nodes import STRIDE
from pipeline.exact.runs.stay_kernel import KEPT, LONGEST_RUN, Terms
from pipeline.policies.run_lengths import RunLengths
from pipeline.priors.base import Floats
from pipeline.priors.gauss import ORDER, condense
from pipeline.stays.nodes import Nodes

_TAIL_PANELS_AN_OCTAVE = 128
# The most that zᴺ may turn, in radians, across one Gauss rule, at the frequency where a series ends.
_TURN = 9.0


class RunLengthRules:
    """Rule j has panels of 8·2^j run lengths. Runs past `reach`, a power of two, count as endless."""

    def __init__(self, nodes: Nodes, law: RunLengths, reach: int) -> None:
        run, weight = np.arange(law.first, law.last + 1.0), law.pmf
        self.endless = weight[run > reach].sum() + law.tail_weight
        kept = (run <= reach) & (weight > 0)
        run, weight = run[kept], weight[kept]
        if law.last < min(reach, law.longest):
            tail_run, tail_weight, self.endless = _tail(law, reach)
            run, weight = np.append(run, tail_run), np.append(weight, tail_weight)
        self.nodes, self.rules = nodes, [(run, weight)]
        while len(run) > ORDER:
            run, weight = condense(run, weight, np.ceil(run / (ORDER << len(self.rules))))
            self.rules.append((run, weight))

    def widest(self, top_frequency: Floats) -> Counts:
        """Return the widest rule across whose panels zᴺ is smooth, up to each of these frequencies."""
        return np.clip(np.log2(_TURN / ORDER / top_frequency), 0, len(self.rules) - 1).astype(np.int64)

    def terms(self, widest: int, band: int) -> Terms:
        """Pair each node with the widest rule across whose panels vᴺ is smooth too, for bands up to this."""
        rate, parts = self.nodes.rate, []
        end, longest = len(rate), LONGEST_RUN * band / DAMPING
        for rule, (run, weight) in enumerate(self.rules[: widest + 1]):
            first = 0 if rule == widest else int(np.searchsorted(rate, STRIDE / (ORDER << rule + 1), "right"))
            if first < end:
                left = np.searchsorted(run, min(longest, math.log(longest / KEPT) / max(rate[first], 1e-300)))
                weights = np.append(weight[:left], weight[left:].sum() + self.endless)
                parts.append(
                    (np.append(run[:left], np.inf), weights, *np.full((2, left + 1), [[first], [end]]))
                )
                end = first
        return Terms(*map(np.concatenate, zip(*parts, strict=True)))


def _tail(law: RunLengths, reach: int) -> tuple[Floats, Floats, float]:
    """Return runs and weights past the table, and the weight left.

    N is a continuous variable rounded up, and this far out that is as good as adding a half.
    """
    octaves = math.ceil(math.log2(min(reach, law.longest) / law.last))
    starts = law.last * 2.0 ** np.arange(octaves)[:, None, None]
    nodes, weights = legendre.leggauss(ORDER)
    width = starts / _TAIL_PANELS_AN_OCTAVE
    x = starts + width * (np.arange(_TAIL_PANELS_AN_OCTAVE)[:, None] + (nodes + 1) / 2)
    weight = (width * weights / 2 * law.in_tail(x)[1]).ravel()
    return x.ravel() + 0.5, weight, float(law.in_tail(law.last * 2.0**octaves)[0])
