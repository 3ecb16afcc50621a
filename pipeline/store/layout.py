"""A store's settings and each array's shape and chunks."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.store import schema
from pipeline.store.chunks import Chunked, Index, tile_shape

_TABLE_TILE = 4096
_BULK_TILE = 65_536


@dataclass(frozen=True)
class Layout:
    settings: dict[str, Any]
    arrays: dict[str, Chunked]

    @property
    def sizes(self) -> dict[str, int]:
        return {
            dim: size
            for array in self.arrays.values()
            for dim, size in zip(array.variable.dims, array.shape, strict=True)
        }

    @property
    def block_rows(self) -> int:
        """The replicates in one chunk."""
        return self.arrays["successes"].chunk[2]

    @property
    def tables(self) -> list[str]:
        return [name for name, array in self.arrays.items() if array.variable.is_table]

    @property
    def columns(self) -> list[str]:
        return [name for name, array in self.arrays.items() if array.variable.is_column]

    def resized(self, variables: Iterable[schema.Variable], sizes: Mapping[str, int], rows: int) -> "Layout":
        """Return it with these variables too, at these sizes. An array that has chunks keeps their shape."""
        sizes = {**sizes, "block": -(-sizes["replicate"] // rows), "mark": 2}
        arrays = {}
        every = {name: array.variable for name, array in self.arrays.items()} | {v.name: v for v in variables}
        for name, variable in every.items():
            shape, old = tuple(sizes[dim] for dim in variable.dims), self.arrays.get(name)
            chunk = old.chunk if old and all(old.shape) else _chunk(variable, shape, rows)
            arrays[name] = Chunked(variable, shape, chunk)
        return replace(self, arrays=arrays)

    def with_booleans(self, tables: dict[str, NDArray[Any]]) -> "Layout":
        """Make booleans of the columns in `tables` that were held as 1, 0 or NaN, and have no NaN left."""
        arrays = dict(self.arrays)
        for name in schema.VARIABLES.keys() & self.columns:
            variable = schema.VARIABLES[name]
            if variable.dtype == "bool" and not np.isnan(tables[name]).any():
                arrays[name], tables[name] = replace(arrays[name], variable=variable), tables[name] == 1
        return replace(self, arrays=arrays)

    @property
    def attributes(self) -> dict[str, Any]:
        """The root's attributes. xarray takes `coordinates` out of them as it reads."""
        variables = (array.variable for array in self.arrays.values())
        coordinates = sorted(v.name for v in variables if v.is_coordinate and v.dims != (v.name,))
        return self.settings | {"coordinates": " ".join(coordinates)}


def digest_of(grid: NDArray[Any]) -> str:
    return hashlib.sha256(grid.astype("<i8").tobytes()).hexdigest()[:16]


def _chunk(variable: schema.Variable, shape: Index, block_rows: int) -> Index:
    if variable in schema.AXES:
        return (min(shape[0], _BULK_TILE) if variable.name == "n" else _BULK_TILE,)
    if variable.dims[-1] == "n":
        width = min(shape[-1], schema.CHECKPOINTS_PER_CHUNK)
        if variable.is_sample:
            return (1, 1, block_rows, width)
        return (*tile_shape(shape[:-1], _BULK_TILE // width), width)
    if variable.name == schema.MARKS:
        return (*tile_shape(shape[:-1], _TABLE_TILE), shape[-1])
    return tile_shape(shape, _TABLE_TILE)
