"""Opens a store as a lazy dataset that reports damage clearly."""

import os
from collections.abc import Mapping
from typing import Any

import xarray as xr
from zarr.abc.store import Store
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from pipeline.store.chunks import DamagedStore, is_intact
from pipeline.store.integrity import Owed, parse_key
from pipeline.store.layout import Layout, layout_of, read_root
from pipeline.store.location import Location, StoreError


class _CheckedStore(WrapperStore[Store]):
    """Raises DamagedStore where zarr would fail a checksum, or silently read a lost chunk as NaN."""

    def __init__(self, store: Store, location: Location, layout: Layout, owed: Owed) -> None:
        super().__init__(store)
        self._location, self._layout, self._owed = location, layout, owed

    def _with_store(self, store: Store) -> "_CheckedStore":
        return _CheckedStore(store, self._location, self._layout, self._owed)

    def _checked(self, key: str, content: Any) -> Any:
        name, index = parse_key(key)
        if array := self._layout.arrays.get(name):
            lost = content is None and self._owed.includes(array, index)
            if lost or (content is not None and not is_intact(content.as_numpy_array())):
                raise DamagedStore.at(self._location, key)
        return content

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        return self._checked(key, await self._store.get(key, prototype, byte_range))


def open_store(
    store: str | os.PathLike[str], storage_options: Mapping[str, Any] | None = None, **options: Any
) -> xr.Dataset:
    """Return a sweep's dataset, lazily and in the store's own order. `options` go to `xarray.open_zarr`."""
    location = Location(store, storage_options)
    root = read_root(location)
    if root is None:
        raise StoreError(f"There is no sweep's store at {location}. Check the path, or run longrun-sweep.")
    layout = layout_of(root)
    with location.explaining("read"):
        files: Store = (
            LocalStore(location.url, read_only=True)
            if location.is_local
            else FsspecStore.from_url(location.url, location.options, read_only=True)
        )
        if layout:
            files = _CheckedStore(files, location, layout, Owed.read(location, layout))
        dataset = xr.open_zarr(files, zarr_format=3, **options)
    dataset.encoding["source"] = location.shown
    return dataset
