"""Opens a store as a lazy dataset of today's format, which reports damage clearly."""

import asyncio
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import zarr
from zarr.core.buffer import Buffer, cpu
from zarr.storage import MemoryStore

from pipeline.store import schema
from pipeline.store.additions import listed_nodes
from pipeline.store.chunks import Chunked, DamagedStore, parse_key
from pipeline.store.integrity import Owed
from pipeline.store.layout import Node, consolidated, node_file, parse_node, root_node
from pipeline.store.location import Location, StoreError
from pipeline.store.survey import CopyOfAStore, Survey, survey

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False)
class _Files(Mapping[str, Buffer]):
    """A location's files, under those that the next sweep would mend or add.

    It raises DamagedStore where zarr would fail a checksum, or silently read a lost chunk as NaN.
    """

    location: Location
    mended: dict[str, bytes]
    checked: dict[str, Chunked] = field(default_factory=dict)
    owed: Owed | None = None

    def __getitem__(self, key: str) -> Buffer:
        content = self.mended.get(key)
        if content is None:
            content, (name, index) = self.location.read(key), parse_key(key)
            if (
                self.owed
                and name in self.checked
                and self.owed.is_damaged(self.checked[name], index, content)
            ):
                raise DamagedStore.at(self.location, key)
        if content is None:
            raise KeyError(key)
        return cpu.Buffer.from_bytes(content)

    def __iter__(self) -> Iterator[str]:
        return iter(self.mended)  # zarr lists only to find the arrays

    def __len__(self) -> int:
        return len(self.mended)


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
    lacks are worked out from the rest, or else blank. Nothing is written.
    """
    import xarray as xr

    location = Location(store, storage_options)
    files = _Store(_files_at(location))
    with location.explaining("read"):
        dataset = xr.open_zarr(files, zarr_format=3, **options)
    dataset.encoding["source"] = location.shown
    return dataset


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
        return _Files(location, _metadata_files(_root_of_copy(location)))
    if found is None:
        raise StoreError(f"There is no sweep's store at {location}. Check the path, or run longrun-sweep.")
    return _files_of(found)


def _root_of_copy(location: Location) -> Node:
    root = parse_node(location.read(schema.METADATA)) or {}
    return root_node(root["attributes"], consolidated(root) or listed_nodes(location))


def _metadata_files(root: Node) -> dict[str, bytes]:
    arrays = {name: node for name, node in consolidated(root).items() if node["node_type"] == "array"}
    files = {f"{name}/{schema.METADATA}": node_file(node) for name, node in arrays.items()}
    return files | {schema.METADATA: node_file(root)}


def _files_of(found: Survey) -> _Files:
    additions = found.additions(thorough=False)
    ours = {name: array for name, array in found.layout.arrays.items() if name not in additions.nodes}
    mended = additions.reordered_files(found.location, found.record)
    mended |= _metadata_files(additions.root(found.layout))
    for name in found.known.keys() & ours.keys():
        mended |= dict(ours[name].files(found.known[name]))
    return _Files(found.location, mended, ours, Owed.read(found, bool(additions.order)))
