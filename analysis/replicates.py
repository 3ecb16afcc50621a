"""Reduces the replicates of a sweep block by block, so that memory does not grow with the store.

A replicate that is NaN (not computed, or past its policy's last pull) is left out. Arrays come from
`as_sweep`, so they lie over (prior, policy, replicate, n).
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from pipeline.priors.base import Floats

Flags = NDArray[np.bool_]
Cells = tuple[slice, slice]

_VALUES_PER_BLOCK = 2**21


class Moments(NamedTuple):
    """A sample's size, its mean, and its sums of squared and of cubed deviations."""

    size: Floats
    mean: Floats
    squares: Floats
    cubes: Floats

    @property
    def sd(self) -> Floats:
        return np.sqrt(self.squares / np.where(self.size > 1, self.size - 1, np.nan))

    @property
    def error(self) -> Floats:
        """The mean's standard error."""
        return self.sd / np.sqrt(self.size)

    @property
    def lopsidedness(self) -> Floats:
        """Skewness over √size: the mean's own skewness. It is ±1 when one replicate dwarfs the rest."""
        return self.cubes / np.where(self.squares > 0, self.squares, np.nan) ** 1.5

    def joined(self, other: "Moments") -> "Moments":
        """Return the moments of both samples together, without cancellation."""
        size = self.size + other.size
        mine, theirs = self.size / np.maximum(size, 1), other.size / np.maximum(size, 1)
        step = other.mean - self.mean
        between = step**2 * mine * other.size
        cubes = step * (between * (mine - theirs) + 3 * (mine * other.squares - theirs * self.squares))
        return Moments(
            size,
            self.mean + step * theirs,
            self.squares + other.squares + between,
            self.cubes + other.cubes + cubes,
        )


def _moments_of(block: Floats) -> Moments:
    values = block.swapaxes(-1, -2)
    # Working from a member of the sample makes the spread of a constant one exactly 0.
    origin = np.nan_to_num(np.fmax.reduce(values, axis=-1))
    deviations = np.subtract(values, origin[..., None], order="C")
    absent = np.isnan(deviations)
    size = np.full(origin.shape, float(values.shape[-1]))
    if gaps := absent.any():
        size -= absent.sum(axis=-1)
        deviations[absent] = 0
    offset = deviations.sum(axis=-1) / np.maximum(size, 1)
    deviations -= offset[..., None]
    if gaps:
        deviations[absent] = 0
    squares, cubes = (np.einsum(",".join(["...r"] * k) + "->...", *[deviations] * k) for k in (2, 3))
    return Moments(size, origin + offset, squares, cubes)


def _spans(count: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def _cell_blocks(values: xr.DataArray, per_cell: int, wanted: Flags | None) -> Iterator[Cells]:
    """Yield rectangles of cells that fit in a block, skipping those with no `wanted` cell."""
    cells = max(1, _VALUES_PER_BLOCK // max(per_cell, 1))
    priors, policies = values.sizes["prior"], values.sizes["policy"]
    for block in product(_spans(priors, max(1, cells // policies)), _spans(policies, cells)):
        if per_cell and (wanted is None or wanted[block].any()):
            yield block


def _row_blocks(values: xr.DataArray, cells: Cells) -> Iterator[tuple[slice, Floats]]:
    part = values.variable[cells]
    for rows in _spans(part.sizes["replicate"], max(1, _VALUES_PER_BLOCK // part.sizes["n"])):
        yield rows, np.asarray(part[:, :, rows].values, dtype=float)


def moments(ds: xr.Dataset, name: str, wanted: Flags | None = None) -> Moments:
    """Return the moments of a variable over (prior, policy, n). Cells that are not `wanted` may be empty."""
    if f"{name}_moments" in ds:
        return Moments(*ds[f"{name}_moments"].transpose("moment", "prior", "policy", "n").values)
    values = ds[name]
    totals = np.zeros((len(Moments._fields), ds.sizes["prior"], ds.sizes["policy"], ds.sizes["n"]))
    for cells in _cell_blocks(values, ds.sizes["replicate"] * ds.sizes["n"], wanted):
        for _, block in _row_blocks(values, cells):
            totals[:, *cells] = Moments(*totals[:, *cells]).joined(_moments_of(block))
    totals[1, totals[0] == 0] = np.nan
    return Moments(*totals)


def loaded_if_small(values: xr.DataArray) -> xr.DataArray:
    """Read values that fit in a block now, for a caller that will go through them twice."""
    return values.compute() if values.size <= _VALUES_PER_BLOCK else values


def with_moments(ds: xr.Dataset, names: Sequence[str]) -> xr.Dataset:
    """Attach moments, so that many analyses share one reading. Its replicates must not be narrowed after."""
    dims = ("moment", "prior", "policy", "n")
    return ds.assign({f"{name}_moments": (dims, np.array(moments(ds, name))) for name in names})


def quantiles(values: xr.DataArray, levels: Sequence[float]) -> Floats:
    """Return quantiles over (level, prior, policy), of values at one checkpoint."""
    found = np.full((len(levels), values.sizes["prior"], values.sizes["policy"]), np.nan)
    for cells in _cell_blocks(values, values.sizes["replicate"], None):
        block = np.concatenate([rows[..., 0] for _, rows in _row_blocks(values, cells)], axis=-1)
        size = (~np.isnan(block)).sum(axis=-1)
        part = found[:, *cells]
        block.sort(axis=-1)
        for count in np.unique(size[size > 0]):
            part[:, size == count] = np.quantile(block[size == count, :count], levels, axis=-1)
    return found


def batch_sums(
    values: xr.DataArray, batches: int, wanted: Flags
) -> Iterator[tuple[tuple[int, int], Floats, Floats]]:
    """Yield each wanted cell, with sums and counts over (batch, n). Replicates are dealt out in turn."""
    for cells in _cell_blocks(values, values.sizes["replicate"] * values.sizes["n"], wanted):
        shape = (*wanted[cells].shape, min(batches, values.sizes["replicate"]), values.sizes["n"])
        sums, counts = np.zeros(shape), np.zeros(shape)
        for rows, block in _row_blocks(values, cells):
            for span in _spans(block.shape[2], batches):
                where = np.arange(rows.start + span.start, rows.start + span.stop) % batches
                sums[:, :, where] += np.nan_to_num(block[:, :, span])
                counts[:, :, where] += ~np.isnan(block[:, :, span])
        for i, j in np.argwhere(wanted[cells]):
            yield (cells[0].start + i, cells[1].start + j), sums[i, j], counts[i, j]
