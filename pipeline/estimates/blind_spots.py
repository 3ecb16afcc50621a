"""Finds where the replicates may have missed the rare runs that set their mean, by what is known of the cell.

Such a sample looks just like one from a cell with no such runs, so only the prior or theory can warn of it.
"""

from pipeline.estimates.evidence import Evidence
from pipeline.estimates.moments import Flags, Moments

RARE_WEIGHT = 0.1
# The stays that set the mean can be a small share of those on the atom, so it must be met many times.
ENOUGH_MEETINGS = 300


def _may_have_missed_an_atom(evidence: Evidence, sample: Moments) -> Flags:
    """Say where the prior has a rare atom, and the replicates have drawn too few arms in all."""
    weight = evidence.lightest_atom[:, None]
    wanted = sample.size.any(axis=-1) & (weight < RARE_WEIGHT)
    if not wanted.any():
        return wanted[..., None]
    arms = evidence.moments("arms", wanted)
    return wanted[..., None] & ~(arms.size * arms.mean * weight[..., None] >= ENOUGH_MEETINGS)


def _may_have_missed_a_kept_arm(evidence: Evidence, sample: Moments) -> Flags:
    """Say where a run can keep an arm for good, and one that did would outweigh the sample's whole spread."""
    # A tuned policy's limit is that of its curve, and says nothing of one run, which is built to settle.
    can_keep_an_arm = evidence.limit_is_random | ~evidence.single_path
    return can_keep_an_arm[..., None] & (sample.error * sample.size < sample.mean)


def blind_spots(evidence: Evidence, sample: Moments) -> Flags:
    """Say over (prior, policy, n) where this sample of regret may be blind to rare runs."""
    return _may_have_missed_an_atom(evidence, sample) | _may_have_missed_a_kept_arm(evidence, sample)
