"""An array's chunks as files: their keys, their regions and their bytes.

Readers go through zarr. Writers call its codecs directly, as zarr's own writer would cost a trivial cell over
2 ms (benchmarks/bench_sweeps.py), and so that a lease can publish a whole task's files together.
"""

import itertools
import math
import re
import zlib
from collections.abc import Container, Iterator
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
# A store's metadata asks other writers to shuffle bits, where a sweep shuffles bytes. Readers go by a chunk's
# own header, which therefore tells who wrote it. A list of checksums could not change in the same step as the
# chunk, and would take a killed sweep's chunks for another program's.
OTHER_WRITERS_CODECS: list[dict[str, Any]] = [
    {
        "name": "blosc",
        "configuration": {"cname": "zstd", "clevel": 1, "shuffle": "bitshuffle", "blocksize": 0},
    },
    {"name": "crc32c"},
]
_FILES_PER_ROUND = 64
_HEADER_FLAGS, _BYTES_SHUFFLED = 2, 0x1
_TEXT = numcodecs.VLenUTF8()
numcodecs.blosc.use_threads = False  # a worker has one core


class DamagedStore(StoreError):
    """A chunk that should be there is missing, fails its checksum, or holds what another program wrote."""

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


def is_from_a_sweep(content: bytes | None) -> bool:
    """Say whether a chunk is intact, and is not one that zarr wrote over a sweep's."""
    return content is not None and is_intact(content) and bool(content[_HEADER_FLAGS] & _BYTES_SHUFFLED)


def digest_of_values(content: bytes) -> int:
    """Return a digest of an intact chunk's values, which is the same however they were compressed."""
    return zlib.crc32(_BLOSC.decode(content[:-4]))


def parse_key(key: str) -> tuple[str, Index]:
    """Return a chunk's array and index. For any other key, the array is "".

    >>> parse_key("arms/c.0.12.3.0"), parse_key("arms/zarr.json")
    (('arms', (0, 12, 3, 0)), ('', ()))
    """
    found = re.fullmatch(r"(.*)/c((?:\.\d+)+)", key)
    return (found[1], tuple(map(int, found[2][1:].split(".")))) if found else ("", ())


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

    def files(self, values: NDArray[Any]) -> Iterator[tuple[str, bytes]]:
        """Return every chunk of the whole array."""
        return ((self.key(index), self.encode(values[self.region(index)])) for index in self.indices())

    def decode(self, content: bytes | None) -> NDArray[Any]:
        """Return the values of an intact chunk, padding included. A missing chunk is blank."""
        if content is None:
            return blank(self.variable, self.chunk)
        plain = _BLOSC.decode(content[:-4])
        if self.variable.dtype == "string":
            return _TEXT.decode(plain).reshape(self.chunk)
        return np.frombuffer(plain, _DTYPES[self.variable.dtype]).reshape(self.chunk).copy()

    def read(self, location: Location, index: Index) -> NDArray[Any]:
        """Return a chunk that a sweep wrote, and may build on, or raise DamagedStore."""
        content = location.read(self.key(index))
        if not is_from_a_sweep(content):
            raise DamagedStore.at(location, self.key(index))
        return self.decode(content)

    def contents(self, location: Location) -> Iterator[tuple[Index, bytes | None]]:
        indices, at_once = self.indices(), 1 if location.has_folders else _FILES_PER_ROUND
        while batch := list(itertools.islice(indices, at_once)):
            yield from zip(batch, location.each(location.read, map(self.key, batch)), strict=True)

    def load(self, location: Location, skipped: Container[str] = ()) -> NDArray[Any]:
        """Return the whole array, blank where a chunk is missing, corrupt or `skipped`."""
        values = blank(self.variable, self.shape)
        for index, content in self.contents(location):
            if is_intact(content) and self.key(index) not in skipped:
                part = values[self.region(index)]
                part[...] = self.decode(content)[tuple(map(slice, part.shape))]
        return values
