"""Reduces replicates block by block, so that memory does not grow with the store.

A replicate that is NaN (not computed, or past its policy's last pull) is left out.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipeline.priors.base import Floats

Flags = NDArray[np.bool_]
Rectangle = tuple[slice, slice]  # of priors and policies

VALUES_PER_BLOCK = 2**21


class Replicates(Protocol):
    """Values over (prior, policy, replicate, n), which are read only as they are sliced."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, key: tuple[slice, ...], /) -> Any: ...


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
    def skewness_of_mean(self) -> Floats:
        """The sample's skewness over √size. It is ±1 when one replicate dwarfs the rest."""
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


def spans(count: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def _trimmed(span: slice, wanted: ArrayLike) -> slice:
    found = np.flatnonzero(wanted)
    return slice(span.start + int(found[0]), span.start + int(found[-1]) + 1)


def cell_blocks(values: Replicates, wanted: Flags | None = None) -> Iterator[Rectangle]:
    """Yield rectangles of cells that fit in a block, and together hold every `wanted` cell."""
    priors, policies, replicates, checkpoints = values.shape
    wanted = np.ones((priors, policies), bool) if wanted is None else wanted
    cells = max(1, VALUES_PER_BLOCK // max(replicates * checkpoints, 1))
    for rows, columns in product(spans(priors, max(1, cells // policies)), spans(policies, cells)):
        if replicates and (inside := wanted[rows, columns]).any():
            yield _trimmed(rows, inside.any(axis=1)), _trimmed(columns, inside.any(axis=0))


def row_blocks(values: Replicates, cells: Rectangle) -> Iterator[tuple[slice, Floats]]:
    """Yield these cells' replicates, a block at a time, each with its place."""
    for rows in spans(values.shape[2], max(1, VALUES_PER_BLOCK // values.shape[3])):
        yield rows, np.asarray(values[*cells, rows], dtype=float)


def sample_moments(values: Replicates, wanted: Flags | None = None) -> Moments:
    """Return the moments over (prior, policy, n). Cells that are not `wanted` may be empty."""
    priors, policies, _, checkpoints = values.shape
    totals = np.zeros((len(Moments._fields), priors, policies, checkpoints))
    for cells in cell_blocks(values, wanted):
        for _, block in row_blocks(values, cells):
            totals[:, *cells] = Moments(*totals[:, *cells]).joined(_moments_of(block))
    totals[1, totals[0] == 0] = np.nan
    return Moments(*totals)
