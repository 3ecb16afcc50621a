"""Statistics of a sweep's replicates, in bounded memory. Arrays lie over (prior, policy, replicate, n)."""

from collections.abc import Iterator, Sequence

import numpy as np
import xarray as xr

from pipeline.estimates import moments as blocks
from pipeline.estimates.moments import Flags, Moments, cell_blocks, row_blocks, sample_moments, spans
from pipeline.priors.base import Floats

_BLOCKS_SORTED = 8


def moments(ds: xr.Dataset, name: str, wanted: Flags | None = None) -> Moments:
    """Return the moments of a variable over (prior, policy, n). Cells that are not `wanted` may be empty."""
    if f"{name}_moments" in ds:
        return Moments(*ds[f"{name}_moments"].transpose("moment", "prior", "policy", "n").values)
    return sample_moments(ds.variables[name], wanted)


def fits_in_a_block(values: xr.DataArray) -> bool:
    return values.size <= blocks.VALUES_PER_BLOCK


def with_moments(ds: xr.Dataset, names: Sequence[str]) -> xr.Dataset:
    """Attach moments, so that many analyses share one reading. Its replicates must not be narrowed after."""
    dims = ("moment", "prior", "policy", "n")
    return ds.assign({f"{name}_moments": (dims, np.array(moments(ds, name))) for name in names})


def sorted_blocks(values: xr.DataArray) -> Iterator[tuple[tuple[slice, ...], Floats]]:
    """Yield places in (prior, policy, n), each with its replicates sorted along a last axis, NaN last."""
    replicates, checkpoints = values.sizes["replicate"], values.sizes["n"]
    # Each span of checkpoints reads the chunks again, so several blocks are held at once.
    for columns in spans(checkpoints, max(1, _BLOCKS_SORTED * blocks.VALUES_PER_BLOCK // max(replicates, 1))):
        for cells in cell_blocks(values.variable):
            ordered = np.empty([*(span.stop - span.start for span in (*cells, columns)), replicates])
            for rows, block in row_blocks(values.variable[..., columns], cells):
                ordered[..., rows] = block.swapaxes(-1, -2)
            ordered.sort(axis=-1)
            yield (*cells, columns), ordered


def quantiles_of_sorted(ordered: Floats, levels: Sequence[float]) -> Floats:
    """Return quantiles along a last axis, which takes the place of the replicates."""
    last = np.maximum((~np.isnan(ordered)).sum(axis=-1, keepdims=True) - 1, 0)
    place = last * np.asarray(levels)
    below, above = (
        np.take_along_axis(ordered, rounded(place).astype(int), axis=-1) for rounded in (np.floor, np.ceil)
    )
    return below + (above - below) * (place % 1)


def quantiles(values: xr.DataArray, levels: Sequence[float]) -> Floats:
    """Return quantiles over (level, prior, policy, n)."""
    found = np.full((*(values.sizes[dim] for dim in ("prior", "policy", "n")), len(levels)), np.nan)
    for place, ordered in sorted_blocks(values):
        found[place] = quantiles_of_sorted(ordered, levels)
    return np.moveaxis(found, -1, 0)


def batch_sums(
    values: xr.DataArray, batches: int, wanted: Flags
) -> Iterator[tuple[tuple[int, int], Floats, Floats]]:
    """Yield each wanted cell, with sums and counts over (batch, n). Replicates are dealt out in turn."""
    for cells in cell_blocks(values.variable, wanted):
        shape = (*wanted[cells].shape, min(batches, values.sizes["replicate"]), values.sizes["n"])
        sums, counts = np.zeros(shape), np.zeros(shape)
        for rows, block in row_blocks(values.variable, cells):
            for span in spans(block.shape[2], batches):
                where = np.arange(rows.start + span.start, rows.start + span.stop) % batches
                sums[:, :, where] += np.nan_to_num(block[:, :, span])
                counts[:, :, where] += ~np.isnan(block[:, :, span])
        for i, j in np.argwhere(wanted[cells]):
            yield (cells[0].start + i, cells[1].start + j), sums[i, j], counts[i, j]
