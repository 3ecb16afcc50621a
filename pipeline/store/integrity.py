"""Which chunks a store owes, by its done marks, and which of those are damaged."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.store import schema
from pipeline.store.chunks import Chunked, Index, is_from_a_sweep, is_intact
from pipeline.store.survey import Survey

_FILES_PER_ROUND = 64
_LEDGERS = (schema.MARKS, *(theory.versions for theory in schema.THEORIES))


@dataclass(frozen=True, eq=False)
class Owed:
    """The marks of finished work. Its chunks must exist, whereas any other chunk may be absent."""

    reach: NDArray[Any]  # checkpoints done, by prior, policy and block
    solved: dict[str, NDArray[np.bool_]]  # by the name of a theory
    excused: frozenset[str]  # arrays that owe nothing
    suspect: frozenset[str]  # arrays that are wrong wherever xarray has saved over them

    @classmethod
    def by(cls, found: Survey, ledgers: Mapping[str, NDArray[Any]], reordered: bool) -> "Owed":
        """`reordered` says that xarray has saved into the store with the labels in another order."""
        variables = [array.variable for array in found.layout.arrays.values()]
        excused = set(found.absent | found.record.unsampled)
        if found.was_saved_into and not reordered:
            excused |= {*schema.THEORY_OF, "replicates_done", "reason"}
        if found.layout.sizes["replicate"] == 1:
            excused.add("replicate")  # it holds only 0, so xarray takes it for blank
        return cls(
            np.nan_to_num(ledgers[schema.MARKS][..., schema.REACH]).astype(np.int32),
            {theory.name: ledgers[theory.versions] != schema.UNSOLVED for theory in schema.THEORIES},
            frozenset(excused),
            frozenset(v.name for v in variables if reordered and "prior" in v.dims),
        )

    @classmethod
    def read(cls, found: Survey, reordered: bool, skipped: frozenset[str] = frozenset()) -> "Owed":
        return cls.by(found, {name: load_table(found, name, skipped) for name in _LEDGERS}, reordered)

    def includes(self, array: Chunked, index: Index) -> bool:
        variable = array.variable
        if variable.name in self.excused:
            return False
        if variable.is_sample:
            return bool(index[3] * array.chunk[3] < self.reach[index[:3]])
        if variable.is_table or variable in schema.AXES:
            return True
        theory = schema.THEORY_OF.get(variable.name)
        return bool(theory and self.solved[theory.name][array.region(index)[:-1]].any())

    def is_damaged(self, array: Chunked, index: Index, content: bytes | None) -> bool:
        if content is None:
            return self.includes(array, index)
        return not is_intact(content) or (
            array.variable.name in self.suspect and not is_from_a_sweep(content)
        )


def load_table(found: Survey, name: str, skipped: frozenset[str] = frozenset()) -> NDArray[Any]:
    if name in found.known:
        return found.known[name].copy()
    return found.layout.arrays[name].load(found.location, skipped)


@dataclass(frozen=True)
class Damage:
    lost: frozenset[str] = frozenset()  # chunks that are corrupt, or owed and missing
    blank: frozenset[str] = frozenset()  # chunks of tables that are missing, and not owed


def find_damage(found: Survey, reordered: bool, thorough: bool) -> Damage:
    """Read the tables, and list the other chunks for any missing or empty. `thorough` reads those too."""
    arrays = {name: array for name, array in found.layout.arrays.items() if name not in found.known}
    lost_ledgers = frozenset(
        key
        for name in arrays.keys() & set(_LEDGERS)
        for _, key, content in _contents(found, arrays[name])
        if not is_intact(content)
    )
    owed = Owed.read(found, reordered, lost_ledgers)
    lost: set[str] = set()
    blank: set[str] = set()
    for array in (array for name, array in arrays.items() if name not in found.absent):
        if not (thorough or reordered or array.variable.is_table or array.variable in schema.AXES):
            lost.update(_missing_or_empty(found, array, owed))
            continue
        for index, key, content in _contents(found, array):
            if owed.is_damaged(array, index, content):
                lost.add(key)
            elif content is None and array.variable.is_table:
                blank.add(key)
    return Damage(frozenset(lost), frozenset(blank))


def _contents(found: Survey, array: Chunked) -> Iterator[tuple[Index, str, bytes | None]]:
    location, indices = found.location, array.indices()
    at_once = 1 if location.has_folders else _FILES_PER_ROUND
    while batch := list(itertools.islice(indices, at_once)):
        keys = list(map(array.key, batch))
        yield from zip(batch, keys, location.each(location.read, keys), strict=True)


def _missing_or_empty(found: Survey, array: Chunked, owed: Owed) -> Iterator[str]:
    name = array.variable.name
    sizes = {f"{name}/{file}": size for file, size in found.location.sizes(name).items()}
    for index in array.indices():
        size = sizes.get(key := array.key(index))
        if size == 0 or (size is None and owed.includes(array, index)):
            yield key
