"""The totals' generating functions, from the stay laws of one epoch or of epochs that are counted in arms.

An arm adds G / (1 − z) to the regret, likewise to the poor pulls, and 1 / (1 − z) to the count of arms. It
multiplies what later arms add by φ = 1 − (1 − z) S̄. So endless arms with one law give G / ((1 − z)² S̄), which
is the renewal formula. An epoch of m arms gives 1 − φᵐ of that, and multiplies what follows by φᵐ.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np

from pipeline.exact.arguments import Counts
from pipeline.exact.fourier_series import BATCH, Complexes, bands_of, exponents
from pipeline.exact.inversion import GeneratingFunctions
from pipeline.exact.powers import log_one_minus, one_minus_exp
from pipeline.exact.stay_law import StayLaw
from pipeline.priors.base import Floats
from pipeline.stays.nodes import ARMS, TOTALS

# An epoch is out of a band's reach once the log of the factors before it is below this.
_OUT_OF_REACH = -70.0

Law = TypeVar("Law", bound=StayLaw)


class Renewal(GeneratingFunctions):
    """Epoch i has `arms[i]` arms with the law `laws[i]`. The last law has no count, as it never ends."""

    def __init__(self, laws: Sequence[StayLaw], arms: Sequence[int] = ()) -> None:
        self.laws, self.arms = laws, arms

    def values(self, bands: Counts, indices: Counts) -> Complexes:
        one_minus_z = one_minus_exp(exponents(bands, indices))
        if not self.arms:
            return _endless(self.laws[0].transforms(bands, indices), one_minus_z)
        sums = np.zeros((len(bands), len(TOTALS), len(indices)), complex)
        log_product, live = np.zeros_like(one_minus_z), np.arange(len(bands))
        for law, arms in zip(self.laws, [*self.arms, None], strict=True):
            transforms, share = law.transforms(bands[live], indices), np.exp(log_product[live])
            if arms:
                log_factor = arms * log_one_minus(one_minus_z[live] * transforms[:, ARMS])
                share *= one_minus_exp(-log_factor)
                log_product[live] += log_factor
            sums[live] += share[:, None] * _endless(transforms, one_minus_z[live])
            if not len(live := live[log_product[live, 0].real > _OUT_OF_REACH]):
                break
        return sums

    def ringing(self, bands: Counts) -> Floats:
        return np.max([law.ringing(bands) for law in self.laws], axis=0)


def _endless(transforms: Complexes, one_minus_z: Complexes) -> Complexes:
    arms = 1 / (one_minus_z**2 * transforms[:, ARMS])
    functions = transforms * arms[:, None]
    functions[:, ARMS] = arms
    return functions


def epochs_in_reach(
    law_from: Callable[[int], Law], starts: Sequence[int], horizon: int
) -> tuple[list[Law], list[int]]:
    """Return the laws and arms for `Renewal`, up to the last epoch that a run of so many pulls can reach."""
    band, laws, log_product = bands_of(np.array([horizon])), [law_from(0)], 0.0
    one_minus_z = one_minus_exp(exponents(band, np.arange(1)))
    for start, end in pairwise(starts):
        loss = one_minus_z * laws[-1].transforms(band, np.arange(BATCH))[:, ARMS, :1]
        log_product += (end - start) * log_one_minus(loss).real.item()
        if end >= horizon or log_product < _OUT_OF_REACH:
            break
        laws.append(law_from(end))
    return laws, np.diff(starts[: len(laws)]).tolist()
