"""Mean regret: the exact value wherever there is one, and otherwise the replicates' mean."""

from typing import NamedTuple

import numpy as np

from pipeline.estimates import intervals
from pipeline.estimates.blind_spots import blind_spots
from pipeline.estimates.evidence import Evidence
from pipeline.estimates.moments import Flags, Moments
from pipeline.priors.base import Floats

LEVEL = 0.95


class Estimates(NamedTuple):
    """Arrays over (prior, policy, n). An exact value's interval is its numerical error."""

    mean: Floats
    low: Floats
    high: Floats
    trusted: Flags  # the interval is fit to be shown
    is_worst_case: Flags  # the interval is the wide one that holds for any law, as it is wherever not trusted
    exact: Flags
    sample: Moments  # empty where the value is exact

    @property
    def standard_error(self) -> Floats:
        """The sampling error of `mean`, of which an exact value has none."""
        return np.where(self.exact, 0.0, self.sample.error)


def estimate(evidence: Evidence, risk: float) -> Estimates:
    """Estimate each cell's mean regret. Each interval misses with probability `risk`."""
    exact, error = evidence.exact, evidence.exact_error
    known = ~np.isnan(exact)
    sample = evidence.moments("pseudo_regret", ~np.asarray(known.all(axis=-1)))
    # The skew of a checkpoint is judged from its neighbours too, so it comes before the masking.
    skew = intervals.nearby_skew(sample, evidence.n.astype(float))
    sample = Moments(sample.size * ~known, np.where(known, np.nan, sample.mean), *sample[2:])
    found = intervals.interval(sample, skew, evidence.most_regret, risk, blind_spots(evidence, sample))
    return Estimates(
        np.where(known, exact, sample.mean),
        np.where(known, exact - error, found.low),
        np.where(known, exact + error, found.high),
        intervals.is_trusted(sample, skew) | known,
        found.is_worst_case & ~known,
        known,
        sample,
    )


def estimate_jointly(evidence: Evidence, level: float = LEVEL, checkpoints: int = 1) -> Estimates:
    """Estimate with intervals that hold together, for all policies on a prior and so many checkpoints."""
    return estimate(evidence, (1 - level) / (evidence.exact.shape[1] * checkpoints))


def against_least_regret(mean: Floats, least: Floats) -> dict[str, Floats]:
    """Return regret as a multiple of the least possible (NaN where that is 0), and as the excess."""
    return {"over_least_regret": mean / np.where(least > 0, least, np.nan), "excess_regret": mean - least}
