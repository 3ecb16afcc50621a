"""One check for every chunk of a store, of results or of labels: does it hold what a sweep put there?"""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np

from pipeline.store import schema
from pipeline.store.chunks import Chunked, DamagedStore, Index, digest_of_values, is_from_a_sweep, is_intact
from pipeline.store.digests import read_digests
from pipeline.store.layout import digest_of
from pipeline.store.survey import Survey

_MOST_NAMES_SHOWN = 5


class State(Enum):
    SOUND = auto()  # a sweep wrote it, or it is absent and no finished work needs it
    SAVED_BACK = auto()  # another program wrote the same values, or deleted it as blank
    UNVERIFIED = auto()  # it was saved with the whole dataset, and its release kept no digests
    OVERWRITTEN = auto()
    LOST = auto()  # corrupt, or missing though finished work needs it


@dataclass(frozen=True)
class Damage:
    lost: frozenset[str]  # the keys of chunks that are lost or overwritten
    saved_back: frozenset[str]  # keys too
    overwritten: frozenset[str]  # the names of arrays


class UnverifiedStoreWarning(UserWarning):
    """xarray has saved into a store of an earlier release, which cannot tell whether its results changed."""


class Inspector:
    def __init__(self, found: Survey) -> None:
        self.found, self._location = found, found.location
        self._arrays = {
            name: array for name, array in found.layout.arrays.items() if name not in found.absent
        }
        self._reach = np.nan_to_num(found.table(schema.MARKS)[..., schema.REACH]).astype(np.int32)
        self._solved = {part.name: found.table(part.versions) != schema.UNSOLVED for part in schema.THEORIES}

    def content(self, name: str, index: Index) -> bytes | None:
        """Return a chunk for a reader, or None if it is blank. Raise DamagedStore if it is wrong."""
        if not (array := self._arrays.get(name)):
            return None
        content = self._location.read(array.key(index))
        state = self._state(array, index, content)
        if state is State.OVERWRITTEN:
            raise self._overwritten([name])
        if state is State.LOST and self._is_needed(array, index):
            raise DamagedStore.at(self._location, array.key(index))
        return None if state is State.LOST else content  # some web servers answer a missing key with a page

    def refuse_if_overwritten(self) -> None:
        """Check the bookkeeping, and each array that xarray has saved. Other chunks are checked when read."""
        for name, array in self._arrays.items():
            if array.variable.is_bookkeeping:
                for index in array.indices():
                    self.content(name, index)
        states = {
            name: {state for _, state in self._states(self._arrays[name])} for name in self._saved_arrays
        }
        if names := [name for name in states if State.OVERWRITTEN in states[name]]:
            raise self._overwritten(names)
        is_unverified = any(State.UNVERIFIED in found for found in states.values())
        if is_unverified or (self.found.is_first_format and self.found.was_saved_into):
            warnings.warn(
                f"xarray has saved into {self._location}, and the release that wrote it kept nothing to "
                "check that by. If the save changed a result or the labels' order, sweep into a new store.",
                UnverifiedStoreWarning,
                stacklevel=3,
            )

    def damage(self, thorough: bool) -> Damage:
        """Read every chunk. Unless `thorough`, only list the replicates, if xarray has not saved them."""
        keys: dict[State, set[str]] = {state: set() for state in State}
        overwritten = set()
        for name, array in self._arrays.items():
            is_read = thorough or not array.variable.is_sample or name in self._saved_arrays
            for index, state in self._states(array) if is_read else self._states_by_listing(array):
                if state is State.OVERWRITTEN:
                    overwritten.add(name)
                if state is not State.SOUND and not array.variable.is_column:
                    keys[state].add(array.key(index))
        lost = keys[State.LOST] | keys[State.OVERWRITTEN]
        saved_back = keys[State.SAVED_BACK] | keys[State.UNVERIFIED]
        return Damage(frozenset(lost), frozenset(saved_back), frozenset(overwritten))

    def _states(self, array: Chunked) -> Iterator[tuple[Index, State]]:
        return (
            (index, self._state(array, index, content)) for index, content in array.contents(self._location)
        )

    def _states_by_listing(self, array: Chunked) -> Iterator[tuple[Index, State]]:
        name = array.variable.name
        sizes = {f"{name}/{file}": size for file, size in self._location.sizes(name).items()}
        for index in array.indices():
            if not (size := sizes.get(array.key(index))):
                yield index, self._state(array, index, None if size is None else b"")

    def _state(self, array: Chunked, index: Index, content: bytes | None) -> State:
        if is_from_a_sweep(content) or (content is None and not self._is_needed(array, index)):
            return State.SOUND
        if content is not None and not is_intact(content):
            return State.LOST
        if self._has_the_sweeps_values(array, index, content):
            return State.SAVED_BACK
        if (
            array.variable.is_result
            and self._is_needed(array, index)
            and array.key(index) not in self._digests
        ):
            if content is None and self.found.was_saved_into and not array.variable.is_sample:
                return State.SAVED_BACK  # xarray deletes a chunk that is blank
            if content is not None and self._was_saved_whole:
                return State.UNVERIFIED
        return State.LOST if content is None else State.OVERWRITTEN

    def _is_needed(self, array: Chunked, index: Index) -> bool:
        variable = array.variable
        if variable.is_sample:
            is_reached = bool(index[3] * array.chunk[3] < self._reach[index[:3]])
            return is_reached and variable.name not in self.found.record.unsampled
        if variable.is_table or variable in schema.AXES:
            return True
        part = schema.THEORY_OF.get(variable.name)
        return bool(part and self._solved[part.name][array.region(index)[:-1]].any())

    def _has_the_sweeps_values(self, array: Chunked, index: Index, content: bytes | None) -> bool:
        name, region = array.variable.name, array.region(index)
        digest = digest_of_values(content or array.encode(array.decode(None)))
        if name == "n":
            return self._has_its_checkpoints
        if name == "replicate":
            return digest == digest_of_values(array.encode(np.arange(region[0].start, region[0].stop)))
        if array.variable.is_column:
            return digest == digest_of_values(array.encode(self.found.known[name][region]))
        return digest == self._digests.get(array.key(index))

    @cached_property
    def _digests(self) -> dict[str, int]:
        return read_digests(self._location)

    @cached_property
    def _has_its_checkpoints(self) -> bool:
        grid = self._arrays["n"].load(self._location)
        return digest_of(grid) == self.found.layout.settings["checkpoints_digest"]

    @cached_property
    def _saved_arrays(self) -> list[str]:
        """The arrays whose first chunk another program wrote. xarray saves an array whole."""

        def is_saved(array: Chunked) -> bool:
            needed = (index for index in array.indices() if self._is_needed(array, index))
            content = self._location.read(array.key(next(needed, (0,) * len(array.shape))))
            return is_intact(content) and not is_from_a_sweep(content)

        saved = self._location.each(is_saved, self._arrays.values())
        return sorted(name for name, is_it in zip(self._arrays, saved, strict=True) if is_it)

    @cached_property
    def _was_saved_whole(self) -> bool:
        """Whether the whole dataset was saved back, under the store's labels.

        Earlier releases allowed that, and their replicates cannot be drawn again. `status` tells such a save
        from one of a result that was computed on, as no arithmetic yields text.
        """
        if "status" not in self._saved_arrays:
            return False
        labels = (self._arrays[dim] for dim in schema.DIMS)
        return all(state is not State.OVERWRITTEN for array in labels for _, state in self._states(array))

    def _overwritten(self, names: Iterable[str]) -> DamagedStore:
        # Labels come first, as they explain the rest.
        names = sorted(names, key=lambda name: self._arrays[name].variable.dims != (name,))
        listed = ", ".join(f"`{name}`" for name in names[:_MOST_NAMES_SHOWN])
        more = f" and {len(names) - _MOST_NAMES_SHOWN} more" if len(names) > _MOST_NAMES_SHOWN else ""
        return DamagedStore(
            f"Another program has saved other values over {listed}{more} in {self._location}. Run its sweep "
            "again with repair=true, which restores that and keeps your own arrays. Save an array under a "
            "name of its own, in the store's order."
        )
