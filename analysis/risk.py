"""What a single run risks: the spread of its realised gap, and when it settles near c.

Each interval is a pair of order statistics, so it holds for any law.
"""

from collections.abc import Iterable

import numpy as np
import xarray as xr
from scipy.stats import binom

from analysis.curves import checked_level
from analysis.dataset import CELL, as_sweep, is_several, result
from analysis.replicates import quantiles_of_sorted, sorted_blocks
from pipeline.checks import InputError, real_number
from pipeline.derived import derived_variables
from pipeline.estimates.mean_regret import LEVEL
from pipeline.estimates.moments import cell_blocks, row_blocks
from pipeline.priors.base import Floats

_TUNED = "each checkpoint is a run tuned to it, so there is no path; set tuned_for or clock"


def _with_replicates(ds: xr.Dataset, analysis: str) -> xr.Dataset:
    sweep = as_sweep(ds)
    if "successes" not in ds or not sweep.sizes["replicate"]:
        raise InputError(
            f"{analysis} needs simulated runs, and there are none. Sweep with replicates above 0."
        )
    return sweep


def _gaps(successes: Floats, c: Floats, n: Floats) -> Floats:
    return derived_variables(successes, c, n)["gap"][0]


def _interval_places(size: np.ndarray, share: Floats | float, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the places in a sorted sample that enclose a quantile. Those of −1 and `size` lie beyond it."""
    tail = (1 - level) / 2
    return binom.ppf(tail, size, share).astype(int) - 1, binom.isf(tail, size, share).astype(int)


def gap_quantiles(
    ds: xr.Dataset, q: float | Iterable[float] = (0.05, 0.5, 0.95), level: float = LEVEL
) -> xr.Dataset:
    """Return the quantiles `q` of one run's realised `gap`, over (prior, policy, quantile, n).

    `interval_low` and `interval_high` hold at each point with probability `level` or more, for any law. With
    too few replicates they are the gap's own bounds, c − 1 and c. A single `q` leaves out the dimension.
    """
    sweep, level = _with_replicates(ds, "gap_quantiles"), checked_level(level)
    listed = np.ravel([*q] if is_several(q) else q).tolist()  # type: ignore[arg-type, misc]
    shares = np.array([real_number("q", share, 0, 1, "()") for share in dict.fromkeys(listed)])
    if not shares.size:
        raise InputError("q is empty. Give at least one share between 0 and 1, such as 0.95.")
    c, n = sweep["c"].values[:, None, None, None], sweep["n"].values[:, None]
    # The gap's quantile, and the ends of its interval, as successes.
    found = np.full((3, *(sweep.sizes[dim] for dim in (*CELL, "n")), len(shares)), np.nan)
    for place, ordered in sorted_blocks(sweep["successes"]):
        size = (~np.isnan(ordered)).sum(axis=-1, keepdims=True)
        below, above = _interval_places(size, 1 - shares, level)
        fewest, most = (np.take_along_axis(ordered, at.clip(0, size - 1), axis=-1) for at in (below, above))
        ends = np.where(above < size, most, n[place[-1]]), np.where(below >= 0, fewest, 0)
        found[:, *place] = np.where(size > 0, [quantiles_of_sorted(ordered, 1 - shares), *ends], np.nan)
    gaps = _gaps(found, c, n).swapaxes(-1, -2)
    variables = dict(zip(("gap", "interval_low", "interval_high"), gaps, strict=True))
    table = result(sweep, (*CELL, "quantile", "n"), variables, level=level).assign_coords(quantile=shares)
    return table if is_several(q) else table.isel(quantile=0)


def _settling_of_paths(gaps: Floats, n: Floats, largest_gap: float) -> tuple[Floats, np.ndarray]:
    """Return the checkpoint at which each path settles, or infinity, and how many checkpoints it has."""
    seen = ~np.isnan(gaps)
    strays_later = np.logical_or.accumulate(gaps[..., ::-1] > largest_gap, axis=-1)[..., ::-1]
    return np.where(seen & ~strays_later, n, np.inf).min(axis=-1), seen.sum(axis=-1)


def _settling_of_cell(times: Floats, share: float, level: float, first: float) -> Floats:
    """Return the time by which this share of the paths has settled, and its interval."""
    low, high = _interval_places(np.array(len(times)), share, level)
    # As floats, 0.55 × 100 is above 55.
    needed = int(np.ceil(share * len(times) * (1 - 1e-12)))
    return np.concatenate([[first], np.sort(times), [np.inf]])[[needed, low + 1, high + 1]]


def settling_time(ds: xr.Dataset, gap: float, share: float = 0.95, level: float = LEVEL) -> xr.Dataset:
    """Return over (prior, policy) the `pulls` from which that `share` of the runs stays within `gap` of c.

    It is the first checkpoint from which so many paths have a realised gap of at most `gap` at every later
    one, up to `last_checkpoint`. Only checkpoints are seen: a path may stray between two, or after the last.
    `interval_low` and `interval_high` hold with probability `level` or more, for any law. NaN means not by
    the last checkpoint, unless `note` gives another cause.
    """
    sweep, level = _with_replicates(ds, "settling_time"), checked_level(level)
    gap, share = real_number("gap", gap, 0, 1), real_number("share", share, 0, 1, "(]")
    successes, c, n = sweep.variables["successes"], sweep["c"].values, sweep["n"].values
    has_path = np.broadcast_to(sweep["policy_single_path"].values, successes.shape[:2])
    found, last = np.full((3, *has_path.shape), np.inf), np.full(has_path.shape, np.nan)
    for cells in cell_blocks(successes, has_path):
        parts, seen = [], np.zeros((*has_path[cells].shape, len(n)), bool)
        for _, block in row_blocks(successes, cells):
            parts.append(_settling_of_paths(_gaps(block, c[cells[0], None, None, None], n), n, gap))
            seen |= ~np.isnan(block).all(axis=2)
        times, counts = np.concatenate(parts, axis=-1)
        for i, j in np.argwhere(has_path[cells] & seen.any(axis=-1)):
            cell, reached = (cells[0].start + i, cells[1].start + j), n[seen[i, j]]
            # A path that stopped before the others has had fewer chances to stray.
            whole = times[i, j, counts[i, j] == counts[i, j].max()]
            found[:, *cell], last[cell] = _settling_of_cell(whole, share, level, reached[0]), reached[-1]
    pulls, low, high = np.where(np.isinf(found), np.nan, found)
    note = np.select([~has_path, np.isnan(last)], [_TUNED, "no replicates"], "")
    variables = {"pulls": pulls, "interval_low": low, "interval_high": high, "last_checkpoint": last}
    return result(sweep, CELL, {**variables, "note": note}, gap=gap, share=share, level=level)
