"""Saves a store's tables, exact curves and metadata. Workers write the replicates."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.store import migration, schema
from pipeline.store.additions import Additions
from pipeline.store.chunks import Chunked, Index, blank, parse_key
from pipeline.store.contents import Contents, Stored
from pipeline.store.layout import Layout
from pipeline.store.lease import Lease
from pipeline.store.location import StoreError
from pipeline.store.metadata import metadata_files, parse_node
from pipeline.store.record import RECORD, RECORD_KEY, Record

_BYTES_PER_PUBLICATION = 2**25
_FILES_COMPARED_AT_ONCE = 64
_PROGRESS = [variable.name for variable in schema.PROGRESS]

Files = Iterator[tuple[str, bytes]]


class StoreWriter:
    """Turns `stored`, which is None for a new store, into `contents`.

    A claim is taken back before its data goes, and made after its data is on the disk. So whenever the
    writer is killed, the store says no more than is true.
    """

    def __init__(self, lease: Lease, stored: Stored | None, contents: Contents, grid: NDArray[Any]) -> None:
        self.layout, self.tables = contents.layout, contents.tables
        self._lease, self._location, self._stored, self._grid = lease, lease.location, stored, grid
        self._additions = stored.additions if stored else Additions({}, {})
        self._digests: dict[str, str] = {}
        self._saved: dict[str, NDArray[Any]] = {}
        self._curves: dict[str, dict[Index, NDArray[Any]]] = defaultdict(dict)
        if taken := sorted(self._additions.nodes.keys() & self.layout.arrays.keys()):
            raise StoreError(
                f"{self._location} holds your own `{taken[0]}`, and this sweep needs that name. Rename that "
                "folder, or choose another store."
            )

    def prepare(self) -> None:
        """Create, repair, migrate or extend the store. It writes only the files that differ."""
        if not self._stored:  # the record comes first, as it tells a store from someone else's folder
            self._location.make_folder(RECORD_KEY.rpartition("/")[0])
            self._lease.publish({RECORD_KEY: self._record()})
        for name in (*self.layout.arrays, RECORD.variable.name):
            self._location.make_folder(name)
        self._location.flush(["..", "", schema.BOOKKEEPING])
        if self._stored:
            self._publish(self._taken_over(self._stored))
        if self._stored and self._stored.damage.overwritten:
            self._set_apart(self._stored)
        columns = self.layout.columns
        results = [name for name in self.layout.tables if name not in (*_PROGRESS, *columns)]
        for names in (["status"], _PROGRESS, results):
            self._publish_changes(self._whole_files(names))
        if self._stored:
            self._location.each(self._location.remove, self._of_large_arrays(self._stored.damage.lost))
        self._publish_changes(self._axis_files())
        self._publish_changes(self._whole_files(columns))
        self._digests = self._additions.digests(self._location)
        self._publish_changes([(RECORD_KEY, self._record())])
        self._saved = {name: table.copy() for name, table in self.tables.items()}
        if self._stored:
            migration.remove_retired(self._location)

    def publish_metadata(self) -> None:
        """Show xarray the store as it now is. The root comes last, and changes that view in one step."""
        self._publish_metadata(self.layout)

    def _publish_metadata(self, layout: Layout) -> None:
        files = metadata_files(layout, self._additions.attributes, self._additions.resized(layout))
        root = files.pop(schema.METADATA)
        held = self._location.each(self._location.read, files) if self._stored else [None] * len(files)
        changed = zip(files.items(), held, strict=True)
        self._publish(file for file, old in changed if parse_node(file[1]) != parse_node(old))
        self._publish_changes([(schema.METADATA, root)])

    def put(self, theory: schema.TheoryPart, place: Index, values: Mapping[str, Any], version: int) -> None:
        """Hold the theory of one cell or prior until the next save."""
        for variable in theory.variables:
            value = values[variable.name]
            if variable.is_table:
                self.tables[variable.name][place] = str(value) if variable.dtype == "string" else value
            else:
                self._curves[variable.name][place] = value
        self.tables[theory.versions][place] = version

    @property
    def curve_points_held(self) -> int:
        return sum(map(len, self._curves.values())) * len(self._grid)

    def save(self) -> None:
        """Write what has changed. Each mark follows its results."""
        self._publish(file for name in self._curves for file in self._curve_files(name))
        self._curves.clear()
        self.save_tables([name for name in self.tables if name not in _PROGRESS])
        *marks, count, status = _PROGRESS
        for names in (marks, [count], [status]):
            self.save_tables(names)

    def save_tables(self, names: Sequence[str]) -> None:
        changed = {name: list(self._changed_files(name)) for name in names}
        files = [file for some in changed.values() for file in some]
        if any(changed.get(name) for name in self.layout.columns):
            files.append((RECORD_KEY, self._record()))
        self._publish(files)
        self._saved |= {name: self.tables[name].copy() for name in names if changed[name]}

    def _record(self) -> bytes:
        columns = {name: self.tables[name] for name in self.layout.columns}
        unsampled = self._stored.unsampled if self._stored else frozenset()
        return Record(self.layout, columns, unsampled, self._digests).file()

    def _of_large_arrays(self, keys: Iterable[str]) -> list[str]:
        """Leave out the chunks of tables, which are written whole."""
        return [key for key in keys if parse_key(key)[0] not in self.tables]

    def _taken_over(self, stored: Stored) -> Files:
        """Return the chunks that xarray saved back unchanged, as a sweep's own, and migrated curves."""
        for key in self._of_large_arrays(stored.damage.saved_back):
            array = self.layout.arrays[parse_key(key)[0]]
            yield key, array.encode(array.decode(self._location.read(key)))
        for name in stored.found.known.keys() - self.tables.keys():
            yield from stored.layout.arrays[name].files(stored.found.known[name])
        for name in stored.found.absent & (schema.THEORY_OF.keys() - self.tables.keys()):
            array = self.layout.arrays[name]
            yield from zip(
                map(array.key, array.indices()), itertools.repeat(array.encode(array.decode(None)))
            )

    def _set_apart(self, stored: Stored) -> None:
        """Before the store's labels are put back, take from under them what the user saved with others."""
        record, overwritten = stored.found.record, stored.damage.overwritten
        self._additions, labels = self._additions.set_apart(self._location, record, overwritten)
        for folder in {key.rpartition("/")[0] for key in labels}:
            self._location.make_folder(folder)
        self._publish(labels.items())
        self._publish_metadata(stored.layout)

    def _axis_files(self) -> Files:
        yield from self.layout.arrays["n"].files(self._grid)
        yield from self.layout.arrays["replicate"].files(np.arange(self.layout.sizes["replicate"]))

    def _whole_files(self, names: Sequence[str]) -> Files:
        for name in names:
            yield from self.layout.arrays[name].files(self.tables[name])

    def _changed_files(self, name: str) -> Files:
        array, table, saved = self.layout.arrays[name], self.tables[name], self._saved[name]
        for index in array.indices():
            region = array.region(index)
            if not np.array_equal(table[region], saved[region], equal_nan=table.dtype == float):
                yield array.key(index), array.encode(table[region])

    def _curve_files(self, name: str) -> Files:
        array, tiles = self.layout.arrays[name], defaultdict(list)
        for place in self._curves[name]:
            tiles[tuple(i // side for i, side in zip(place, array.chunk, strict=False))].append(place)
        for tile, places in tiles.items():
            for column in range(-(-array.shape[-1] // array.chunk[-1])):
                yield array.key((*tile, column)), self._curve_chunk(array, (*tile, column), places)

    def _curve_chunk(self, array: Chunked, index: Index, places: list[Index]) -> bytes:
        name, (*spans, points) = array.variable.name, array.region(index)
        holds_some = self._saved[schema.THEORY_OF[name].versions][tuple(spans)].any()
        values = array.read(self._location, index) if holds_some else blank(array.variable, array.chunk)
        for place in places:
            curve = self._curves[name][place][points]
            values[tuple(i - span.start for i, span in zip(place, spans, strict=True))][: len(curve)] = curve
        return array.encode(values)

    def _publish_changes(self, files: Iterable[tuple[str, bytes]]) -> None:
        """Publish those of the files that the store lacks, or has with other contents."""

        def changes(files: Files) -> Files:
            while batch := dict(itertools.islice(files, _FILES_COMPARED_AT_ONCE)):
                held = self._location.each(self._location.read, batch)
                yield from (file for file, old in zip(batch.items(), held, strict=True) if file[1] != old)

        self._publish(changes(iter(files)) if self._stored else files)

    def _publish(self, files: Iterable[tuple[str, bytes]]) -> None:
        batch, size = {}, 0
        for key, content in files:
            batch[key], size = content, size + len(content)
            if size > _BYTES_PER_PUBLICATION:
                self._lease.publish(batch)
                batch, size = {}, 0
        self._lease.publish(batch)
