"""Opens a store as a lazy dataset of today's format, which reports damage clearly."""

import asyncio
import os
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import zarr
from zarr.core.buffer import Buffer, cpu
from zarr.storage import MemoryStore

from pipeline.console.formatting import counted
from pipeline.store import schema
from pipeline.store.chunks import parse_key
from pipeline.store.integrity import Inspector
from pipeline.store.location import Location, StoreError
from pipeline.store.metadata import consolidated, hierarchy, listed_nodes, metadata_files, parse_node
from pipeline.store.survey import CopyOfAStore, Survey, survey

if TYPE_CHECKING:
    import xarray as xr

# The key in a dataset's encoding under which its OutdatedTheoryWarning stays, for the report.
OUTDATED = "outdated_theory"


class OutdatedTheoryWarning(UserWarning):
    """Some exact values or verdicts are an earlier release's, and this one may correct them."""


@dataclass(frozen=True, eq=False)
class _Files(Mapping[str, Buffer]):
    """A location's files, under the metadata and the tables that the next sweep would write.

    It raises DamagedStore where zarr would fail a checksum, silently read a lost chunk as NaN, or show what
    another program wrote.
    """

    location: Location
    rebuilt: dict[str, bytes]
    inspector: Inspector | None = None
    checked: frozenset[str] = frozenset()

    def __getitem__(self, key: str) -> Buffer:
        name, index = parse_key(key)
        if key in self.rebuilt:
            content: bytes | None = self.rebuilt[key]
        elif self.inspector and name in self.checked:
            content = self.inspector.content(name, index)
        else:
            content = self.location.read(key)
        if content is None:
            raise KeyError(key)
        return cpu.Buffer.from_bytes(content)

    def __iter__(self) -> Iterator[str]:
        return iter(self.rebuilt)  # zarr lists only to find the arrays

    def __len__(self) -> int:
        return len(self.rebuilt)


class _Store(MemoryStore):
    """Serves the files to zarr, and waits for many at once on a network."""

    def __init__(self, files: _Files) -> None:
        super().__init__(files, read_only=True)  # type: ignore[arg-type]
        self._files = files

    async def get(self, key: str, *arguments: Any, **options: Any) -> Buffer | None:
        if self._files.location.is_local:
            return await super().get(key, *arguments, **options)
        content = await asyncio.to_thread(self._files.get, key)
        return None if content is None else await MemoryStore({key: content}).get(key, *arguments, **options)


def open_store(
    store: str | os.PathLike[str], storage_options: Mapping[str, Any] | None = None, **options: Any
) -> "xr.Dataset":
    """Return a sweep's dataset, lazily and in the store's own order. `options` go to `xarray.open_zarr`.

    `store` is a path or an fsspec URL, and `storage_options` go to fsspec. Variables that an older store
    lacks are worked out from the rest, or else blank. Nothing is written. A store whose results or labels
    another program has changed is refused until it is repaired.
    """
    import xarray as xr

    location = Location(store, storage_options, only_reading=True)
    files = _files_at(location)
    if files.inspector:
        files.inspector.refuse_if_overwritten()
    with location.explaining("read"):
        dataset = xr.open_zarr(_Store(files), zarr_format=3, **options)
    dataset.encoding["source"] = location.shown
    if files.inspector and (text := _outdated_text(files.inspector.found)):
        dataset.encoding[OUTDATED] = text  # an attribute would be saved back, and outlive a refresh
        warnings.warn(f"{location}: {text}", OutdatedTheoryWarning, stacklevel=2)
    return dataset


def _outdated_text(found: Survey) -> str:
    versions = np.array([found.table(part.versions) for part in (schema.VERDICTS, schema.CELL_CURVES)])
    cells = int(((versions != schema.UNSOLVED) & (versions < schema.THEORY_VERSION)).any(axis=0).sum())
    if not cells:
        return ""
    return (
        f"An earlier release solved {counted(cells, 'cell')}, and this one corrects some exact values and "
        "verdicts. To refresh them, sweep into the store again with replicates=0."
    )


def with_facts_loaded(ds: "xr.Dataset") -> "xr.Dataset":
    """Read the labels, parameters and verdicts now. They are small, and xarray warns on saving lazy text."""
    for variable in ds.variables.values():
        if "n" not in variable.dims:
            variable.load()
    return ds


def open_arrays(location: Location) -> zarr.Group:
    """Return the same arrays as `open_store`, read-only, without the time that xarray takes to load."""
    return zarr.open_group(_Store(_files_at(location)), mode="r", zarr_format=3)


def _files_at(location: Location) -> _Files:
    try:
        found = survey(location)
    except CopyOfAStore:
        root = parse_node(location.read(schema.METADATA)) or {}
        return _Files(location, hierarchy(root["attributes"], consolidated(root) or listed_nodes(location)))
    if found is None:
        raise StoreError(f"There is no sweep's store at {location}. Check the path, or run longrun-sweep.")
    additions = found.additions(thorough=False)
    rebuilt = metadata_files(found.layout, additions.attributes, additions.resized(found.layout))
    ours = frozenset(found.layout.arrays.keys() - additions.nodes.keys())
    for name in found.known.keys() & ours:
        rebuilt |= dict(found.layout.arrays[name].files(found.known[name]))
    return _Files(location, rebuilt, Inspector(found), ours)
