"""An array's chunks as files: their keys, their regions and their bytes.

zarr writes the metadata and serves readers. Writers call its codecs directly, which is ten times quicker for
small chunks, and lets a lease publish a whole task's files together.
"""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numcodecs
import numpy as np
from numcodecs.checksum32 import CRC32C
from numpy.typing import NDArray

from pipeline.store.location import Location, StoreError
from pipeline.store.schema import Variable

Index = tuple[int, ...]
_DTYPES = {"float64": "<f8", "int64": "<i8", "bool": "?", "string": "O"}
_CHECKSUM = CRC32C(location="end")
_BLOSC = numcodecs.Blosc("zstd", clevel=1, shuffle=numcodecs.Blosc.SHUFFLE)
_TEXT = numcodecs.VLenUTF8()
numcodecs.blosc.use_threads = False  # a worker has one core


class DamagedStore(StoreError):
    """A chunk that should be there is missing, or fails its checksum."""

    @classmethod
    def at(cls, location: Location, key: str) -> "DamagedStore":
        return cls(
            f"{location} is damaged: {key} is missing or corrupt. Run its sweep again with repair=true "
            "to recompute that part."
        )


def is_intact(content: bytes | None) -> bool:
    try:
        return content is not None and len(content) > 4 and _CHECKSUM.decode(content) is not None
    except RuntimeError:
        return False


def blank(variable: Variable, shape: Index) -> NDArray[Any]:
    return np.full(shape, variable.fill, _DTYPES[variable.dtype])


def tile_shape(shape: Index, size: int) -> Index:
    """Return a chunk shape of at most `size` elements that covers `shape` evenly, with room to grow.

    >>> tile_shape((5, 11), 4096), tile_shape((1, 100_000), 4096)
    ((32, 128), (1, 4096))
    """
    tile = [1] * len(shape)
    while 2 * math.prod(tile) <= size:
        least_covered = max(range(len(shape)), key=lambda axis: max(shape[axis], 1) / tile[axis])
        tile[least_covered] *= 2
    return tuple(tile)


@dataclass(frozen=True)
class Chunked:
    variable: Variable
    shape: Index
    chunk: Index

    def key(self, index: Index) -> str:
        return f"{self.variable.name}/c.{'.'.join(map(str, index))}"

    def indices(self) -> Iterator[Index]:
        return itertools.product(*(range(-(-n // c)) for n, c in zip(self.shape, self.chunk, strict=True)))

    def region(self, index: Index) -> tuple[slice, ...]:
        sides = zip(index, self.chunk, self.shape, strict=True)
        return tuple(slice(i * c, min((i + 1) * c, n)) for i, c, n in sides)

    def encode(self, values: NDArray[Any]) -> bytes:
        """Return the file of a chunk that begins with `values`."""
        whole = blank(self.variable, self.chunk)
        whole[tuple(map(slice, values.shape))] = values
        plain = _TEXT.encode(whole.ravel()) if self.variable.dtype == "string" else whole
        return bytes(_CHECKSUM.encode(_BLOSC.encode(plain)))

    def read(self, location: Location, index: Index) -> NDArray[Any]:
        """Return a whole chunk, padding included, or raise DamagedStore."""
        content = location.read(self.key(index))
        if content is None or not is_intact(content):
            raise DamagedStore.at(location, self.key(index))
        plain = _BLOSC.decode(content[:-4])
        if self.variable.dtype == "string":
            return _TEXT.decode(plain).reshape(self.chunk)
        return np.frombuffer(plain, _DTYPES[self.variable.dtype]).reshape(self.chunk).copy()

    def load(self, location: Location, damaged: frozenset[str] = frozenset()) -> NDArray[Any]:
        """Return the whole array, with the fill in place of the chunks known to be damaged."""
        values = blank(self.variable, self.shape)

        def place(index: Index) -> None:
            part = values[self.region(index)]
            part[...] = self.read(location, index)[tuple(map(slice, part.shape))]

        location.each(place, [index for index in self.indices() if self.key(index) not in damaged])
        return values
