"""Reads a local store's chunks without Dask or zarr, whose overhead is most of the cost of an analysis.

A Dask array's name changes with anything that is done to it. So an array that still has the name it was
opened with can be replaced by a direct reader, and any other is left to Dask.
"""

import itertools
import math
from collections.abc import Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from pipeline.priors.base import Floats
from pipeline.store import schema
from pipeline.store.chunks import Chunked, DamagedStore
from pipeline.store.integrity import Owed
from pipeline.store.layout import layout_of, read_root
from pipeline.store.location import Location

_KEY = "direct_readers"
_THREADS = 4
# Smaller chunks are decoded sooner than a thread can be handed one.
_THREADED_VALUES = 2**16

_Piece = tuple[int, slice, slice | np.ndarray]


def _pieces(positions: np.ndarray, chunk: int) -> Iterator[_Piece]:
    """Split positions into runs within one chunk: its number, their place, and their offsets in it."""
    numbers, offsets = np.divmod(positions, chunk)
    edges = [0, *(np.flatnonzero(np.diff(numbers)) + 1), len(positions)] if len(positions) else []
    for start, stop in itertools.pairwise(edges):
        run = offsets[start:stop]
        unbroken = (np.diff(run) == 1).all()
        yield int(numbers[start]), slice(start, stop), slice(run[0], run[-1] + 1) if unbroken else run


class _Reader(BackendArray):
    def __init__(self, location: Location, array: Chunked, owed: Owed) -> None:
        self.shape, self.dtype = array.shape, np.dtype(float)
        self._location, self._array, self._owed = location, array, owed

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> Floats:
        positions = [
            np.arange(*k.indices(n)) if isinstance(k, slice) else k
            for k, n in zip(key, self.shape, strict=True)
        ]
        shape = [np.size(along) for along in positions]
        # Each checkpoint's replicates lie together, as the analyses reduce over them.
        values = np.empty([*shape[:-2], shape[-1], shape[-2]]).swapaxes(-1, -2)
        split = map(_pieces, map(np.atleast_1d, positions), self._array.chunk)
        parts = list(itertools.product(*split))
        if len(parts) > 1 and math.prod(self._array.chunk) >= _THREADED_VALUES:
            with ThreadPoolExecutor(_THREADS) as pool:
                list(pool.map(self._place, itertools.repeat(values), parts))
        else:
            for part in parts:
                self._place(values, part)
        return values[tuple(slice(None) if np.ndim(along) else 0 for along in positions)]

    def _place(self, values: Floats, part: tuple[_Piece, ...]) -> None:
        index, place, offsets = zip(*part, strict=True)
        try:
            chunk = self._array.read(self._location, index)
        except DamagedStore:
            if (
                self._owed.includes(self._array, index)
                or self._location.read(self._array.key(index)) is not None
            ):
                raise
            values[place] = np.nan
            return
        for axis, along in enumerate(offsets):
            chunk = chunk[(slice(None),) * axis + (along,)]
        values[place] = chunk


def lazy_variable(location: Location, array: Chunked, owed: Owed) -> xr.Variable:
    return xr.Variable(array.variable.dims, indexing.LazilyIndexedArray(_Reader(location, array, owed)))


def readers(location: Location) -> xr.Dataset:
    """Return a store's large variables as direct readers: none for a URL, or for another tool's copy."""
    root = read_root(location) if location.is_local else None
    if not (layout := root and layout_of(root)):
        return xr.Dataset()
    owed = Owed.read(location, layout)
    large = (*schema.SAMPLES, *schema.CURVES, schema.LOWER_BOUND)
    return xr.Dataset({v.name: lazy_variable(location, layout.arrays[v.name], owed) for v in large})


def offer(ds: xr.Dataset, direct: xr.Dataset) -> None:
    """Note that the Dask arrays of `ds` hold the same values as `direct`, unless the store grew meanwhile."""
    ds.encoding[_KEY] = {
        ds[name].data.name: variable
        for name, variable in direct.variables.items()
        if variable.shape == ds[name].shape
    }


def quickest(ds: xr.Dataset, name: Hashable) -> xr.Variable:
    """Return a variable of `ds`, as a direct reader if it is just as it was opened."""
    variable = ds.variables[name]
    direct = variable.chunks and ds.encoding.get(_KEY, {}).get(variable.data.name)
    return direct if isinstance(direct, xr.Variable) and direct.dims == variable.dims else variable
