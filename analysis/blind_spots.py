"""Finds where the replicates may have missed the rare runs that set their mean, by what is known of the cell.

Such a sample looks just like one from a cell with no such runs, so only the prior or theory can warn of it.
"""

import json
import re

import numpy as np
import xarray as xr

from analysis.dataset import labels, limit_is_random
from analysis.replicates import Flags, Moments, moments

RARE_WEIGHT = 0.1
# The stays that set the mean can be a small share of those on the atom, so it must be met many times.
ENOUGH_MEETINGS = 300


def lightest_atom(label: str, provenance: str = "") -> float:
    """Return the least weight of a discrete or fitted prior, and 1 for any other.

    A label hides a long list, whose least weight is then taken to be its mean.

    >>> lightest_atom("discrete(values=[0.2, 1], weights=[0.99, 0.01])"), lightest_atom("beta(a=1, b=2, c=1)")
    (0.01, 1.0)
    >>> lightest_atom("discrete(values=[50 numbers #2a07], weights=[50 numbers #4afa])")
    0.02
    """
    if hidden := re.match(r"discrete\(.*weights=\[(\d+) numbers", label):
        return 1 / int(hidden[1])
    listed = re.match(r"discrete\(.*weights=(\[[^]]*\])", label) or re.search(
        r'"weights": *(\[[^]]*\])', provenance
    )
    try:
        return (
            min((float(weight) for weight in json.loads(listed[1]) if weight), default=1.0) if listed else 1.0
        )
    except (ValueError, TypeError):  # a user's prior can say anything of itself
        return 1.0


def _may_have_missed_an_atom(sweep: xr.Dataset, sample: Moments) -> Flags:
    """Say where the prior has a rare atom, and the replicates have drawn too few arms in all."""
    described = map(lightest_atom, labels(sweep, "prior"), labels(sweep, "prior_provenance"))
    weight = np.fromiter(described, float)[:, None]
    wanted = sample.size.any(axis=-1) & (weight < RARE_WEIGHT)
    if not wanted.any():
        return wanted[..., None]
    arms = moments(sweep, "arms", wanted)
    return wanted[..., None] & ~(arms.size * arms.mean * weight[..., None] >= ENOUGH_MEETINGS)


def _may_have_missed_a_kept_arm(sweep: xr.Dataset, sample: Moments) -> Flags:
    """Say where a run can keep an arm for good, and one that did would outweigh the sample's whole spread."""
    return limit_is_random(sweep)[..., None] & (sample.error * sample.size < sample.mean)


def blind_spots(sweep: xr.Dataset, sample: Moments) -> Flags:
    """Say over (prior, policy, n) where this sample of regret may be blind to rare runs."""
    return _may_have_missed_an_atom(sweep, sample) | _may_have_missed_a_kept_arm(sweep, sample)
