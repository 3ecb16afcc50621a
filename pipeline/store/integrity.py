"""Which chunks a store owes, by its done marks, and which of those are damaged."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.store import schema
from pipeline.store.chunks import Chunked, Index, is_intact
from pipeline.store.layout import Layout
from pipeline.store.location import Location

_FILES_PER_ROUND = 1024


@dataclass(frozen=True, eq=False)
class Owed:
    """The marks of finished work. Its chunks must exist, whereas any other chunk may be absent."""

    reach: NDArray[Any]  # checkpoints done, by prior, policy and block
    has_curves: NDArray[np.bool_]

    @classmethod
    def read(cls, location: Location, layout: Layout, damaged: frozenset[str] = frozenset()) -> "Owed":
        marks = layout.arrays[schema.MARKS].load(location, damaged)
        theory = layout.arrays[schema.THEORY].load(location, damaged)
        return cls(np.nan_to_num(marks[..., schema.REACH]).astype(np.int32), theory == schema.WITH_CURVES)

    def includes(self, array: Chunked, index: Index) -> bool:
        if array.variable in schema.SAMPLES:
            return bool(index[3] * array.chunk[3] < self.reach[index[:3]])
        if array.variable in schema.CURVES:
            return bool(self.has_curves[array.region(index)[:2]].any())
        return True


def find_damage(location: Location, layout: Layout) -> frozenset[str]:
    """Read the whole store, and return the keys of the chunks that are corrupt, or owed and missing."""
    bookkeeping = [layout.arrays[schema.MARKS], layout.arrays[schema.THEORY]]
    lost_marks = frozenset(key for array in bookkeeping for key in _damaged(location, array, None))
    owed = Owed.read(location, layout, lost_marks)
    return frozenset(key for array in layout.arrays.values() for key in _damaged(location, array, owed))


def _damaged(location: Location, array: Chunked, owed: Owed | None) -> Iterator[str]:
    def is_damaged(index: Index) -> bool:
        content = location.read(array.key(index))
        if content is None:
            return owed is None or owed.includes(array, index)
        return not is_intact(content)

    indices = array.indices()
    while batch := list(itertools.islice(indices, _FILES_PER_ROUND)):
        yield from map(array.key, itertools.compress(batch, location.each(is_damaged, batch)))


def parse_key(key: str) -> tuple[str, Index]:
    """Return a chunk's array and index.

    >>> parse_key("arms/c.0.12.3.0")
    ('arms', (0, 12, 3, 0))
    """
    name, _, index = key.rpartition("/c.")
    return name, tuple(map(int, index.split("."))) if name else ()
