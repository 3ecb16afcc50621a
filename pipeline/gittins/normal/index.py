"""Gittins indices of arms with Normal rewards of known variance, on the per-pull scale.

The index is mean + sigma·ν(pulls). With sigma = 1, set the arm against a sure 0. After m pulls, its mean next
moves by a normal step of variance 1/(m(m + 1)), and its value is V_m(x) = max(0, x + γ·E V_{m+1}(x + step)).
ν(m) is minus the x at which both terms are 0. Each V_m is held on a grid that starts at that kink, so that
the integral has a smooth integrand, and one pass backward in m gives ν for every m.
"""

import math
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from pipeline.checks import MAX_HORIZON, InputError, whole_number
from pipeline.console.interrupts import interruptibly
from pipeline.gittins.accuracy import Floats, checked_discount, entry, real_array
from pipeline.gittins.normal.kernels import fill_bonuses

if TYPE_CHECKING:
    import xarray as xr

MAX_DISCOUNT = 0.9999
FEWEST_PULLS = 1e-6
MAX_TABLE = 10**6
# Levels of all the passes, over √(1 − γ), to which a level's grid is in proportion: some minutes' work.
_MOST_WORK = 1e9
# What the pulls past a pass's last level could add, as a share of ν.
_CUT_OFF = 1e-6


def normal_index(mean: ArrayLike, pulls: ArrayLike, discount: float, sigma: ArrayLike = 1) -> float | Floats:
    """Return the index of an arm whose rewards are N(θ, sigma²), given the belief θ ~ N(mean, sigma²/pulls).

    `mean`, `pulls` and `sigma` broadcast, and `pulls` need not be whole. The index less the mean is good to
    a relative 1e-6.

    >>> round(normal_index(0, 1, 0.9), 6)
    0.746584
    """
    discount = checked_discount(discount, MAX_DISCOUNT)
    means, counts, sigmas = real_array("mean", mean), real_array("pulls", pulls), real_array("sigma", sigma)
    if (outside := (counts < FEWEST_PULLS) | (counts > MAX_HORIZON)).any():
        raise InputError(
            f"{entry('pulls', counts, outside)} is not allowed. Use a number from {FEWEST_PULLS:g} to 1e+15."
        )
    if (sigmas < 0).any():
        raise InputError(f"{entry('sigma', sigmas, sigmas < 0)} is negative. Use a standard deviation.")
    try:
        np.broadcast_shapes(means.shape, counts.shape, sigmas.shape)
    except ValueError:
        shapes = f"{means.shape}, {counts.shape} and {sigmas.shape}"
        raise InputError(f"mean, pulls and sigma have shapes {shapes}. Use shapes that broadcast.") from None
    indices = means + sigmas * interruptibly(lambda: _bonuses(counts, discount))
    return indices if indices.ndim else float(indices)


def normal_table(discount: float, max_pulls: int, mean: float = 0, sigma: float = 1) -> "xr.Dataset":
    """Return `index` over `pulls`, from 1 to `max_pulls`."""
    import xarray as xr

    pulls = np.arange(1, whole_number("max_pulls", max_pulls, 1, MAX_TABLE) + 1)
    indices = normal_index(mean, pulls, discount, sigma)
    return xr.Dataset(
        {"index": ("pulls", indices)}, {"pulls": pulls}, {"discount": discount, "mean": mean, "sigma": sigma}
    )


def _bonuses(pulls: Floats, discount: float) -> Floats:
    """Return ν. Counts that differ by a whole number, and not by much, share a pass."""
    bonuses = np.zeros(pulls.size)
    if not discount or not pulls.size:
        return bonuses.reshape(pulls.shape)
    depth, flat = math.ceil(math.log(_CUT_OFF) / math.log(discount)) + 1, pulls.ravel()
    order = np.lexsort((flat, flat % 1))
    is_new = (np.diff(flat[order] % 1) > 0) | (np.diff(flat[order]) > depth)
    passes = np.split(order, np.flatnonzero(is_new) + 1)
    levels = sum(flat[places[-1]] - flat[places[0]] + depth for places in passes)
    if levels / math.sqrt(1 - discount) > _MOST_WORK:
        raise InputError(
            f"These pulls need {len(passes):,} passes and {levels:,.0f} levels, and the limit here is "
            f"{_MOST_WORK * math.sqrt(1 - discount):,.0f} levels. Use fewer, or whole numbers."
        )
    for places in passes:
        steps = np.rint(flat[places] - flat[places[0]]).astype(int)
        found = np.empty(steps[-1] + 1)
        fill_bonuses(discount, flat[places[0]], depth, found)
        bonuses[places] = found[steps]
    return bonuses.reshape(pulls.shape)
