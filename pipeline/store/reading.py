"""Opens a store as a lazy dataset of today's format, which reports damage clearly."""

import asyncio
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import zarr
from zarr.abc.store import ByteRequest
from zarr.core.buffer import Buffer, BufferPrototype, cpu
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


class _Files(MemoryStore):
    """A location's files for zarr, under those that the next sweep would mend or add.

    It raises DamagedStore where zarr would fail a checksum, or silently read a lost chunk as NaN.
    """

    def __init__(
        self, location: Location, mended: Mapping[str, bytes], checked: dict[str, Chunked], owed: Owed | None
    ) -> None:
        super().__init__({key: cpu.Buffer.from_bytes(file) for key, file in mended.items()}, read_only=True)
        self._location, self._mended, self._checked, self._owed = location, set(mended), checked, owed

    async def get(
        self, key: str, prototype: BufferPrototype | None = None, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        if key in self._mended:
            return await super().get(key, prototype, byte_range)
        read = self._location.read
        content = read(key) if self._location.is_local else await asyncio.to_thread(read, key)
        name, index = parse_key(key)
        if (
            self._owed
            and name in self._checked
            and self._owed.is_damaged(self._checked[name], index, content)
        ):
            raise DamagedStore.at(self._location, key)
        if content is None:
            return None
        return await MemoryStore({key: cpu.Buffer.from_bytes(content)}).get(key, prototype, byte_range)


def open_store(
    store: str | os.PathLike[str], storage_options: Mapping[str, Any] | None = None, **options: Any
) -> "xr.Dataset":
    """Return a sweep's dataset, lazily and in the store's own order. `options` go to `xarray.open_zarr`.

    `store` is a path or an fsspec URL, and `storage_options` go to fsspec. Variables that an older store
    lacks are worked out from the rest, or else blank. Nothing is written.
    """
    import xarray as xr

    location = Location(store, storage_options)
    files = _files_at(location)
    with location.explaining("read"):
        dataset = xr.open_zarr(files, zarr_format=3, **options)
    dataset.encoding["source"] = location.shown
    return dataset


def open_arrays(location: Location) -> zarr.Group:
    """Return the same arrays as `open_store`, read-only, without the time that xarray takes to load."""
    return zarr.open_group(_files_at(location), mode="r", zarr_format=3)


def _files_at(location: Location) -> _Files:
    try:
        found = survey(location)
    except CopyOfAStore:
        return _Files(location, {schema.METADATA: node_file(_root_of_copy(location))}, {}, None)
    if found is None:
        raise StoreError(f"There is no sweep's store at {location}. Check the path, or run longrun-sweep.")
    return _files_of(found)


def _root_of_copy(location: Location) -> Node:
    root = parse_node(location.read(schema.METADATA)) or {}
    return root_node(root["attributes"], consolidated(root) or listed_nodes(location))


def _files_of(found: Survey) -> _Files:
    additions = found.additions(thorough=False)
    ours = {name: array for name, array in found.layout.arrays.items() if name not in additions.nodes}
    mended = additions.reordered_files(found.location, found.record)
    mended[schema.METADATA] = node_file(additions.root(found.layout))
    for name in found.known.keys() & ours.keys():
        mended |= dict(ours[name].files(found.known[name]))
    return _Files(found.location, mended, ours, Owed.read(found, bool(additions.order)))
