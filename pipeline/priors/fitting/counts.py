"""The data that a prior is fitted to."""

from typing import NamedTuple

import numpy as np

from pipeline.priors.base import Floats


class Counts(NamedTuple):
    """The distinct outcomes in order, and how many arms had each. The rows' order leaves no trace."""

    successes: Floats
    trials: Floats
    arms: Floats

    @property
    def failures(self) -> Floats:
        return self.trials - self.successes

    @property
    def pooled_rate(self) -> float:
        return float((self.arms * self.successes).sum() / (self.arms * self.trials).sum())


def tally(successes: Floats, trials: Floats, arms: Floats | None = None) -> Counts:
    """Group rows by outcome. A row is one arm, or as many as `arms` says.

    An arm with no trials says nothing about the prior, and is left out.
    """
    arms = np.ones(len(trials)) if arms is None else arms
    kept = (trials > 0) & (arms > 0)
    outcomes, group = np.unique((trials + 1j * successes)[kept], return_inverse=True)
    return Counts(outcomes.imag.copy(), outcomes.real.copy(), np.bincount(group, arms[kept]).astype(float))
