"""Saves a store's tables, exact curves and metadata. Workers write the replicates."""

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.store import migration, schema
from pipeline.store.additions import JOURNAL, Additions, journal_of, with_record
from pipeline.store.chunks import Chunked, DamagedStore, Index, blank, is_from_a_sweep, parse_key
from pipeline.store.contents import Contents, Stored
from pipeline.store.layout import node_file
from pipeline.store.lease import Lease
from pipeline.store.location import StoreError
from pipeline.store.record import RECORD_KEY, Record

_BYTES_PER_PUBLICATION = 2**25
_FILES_COMPARED_AT_ONCE = 64
_VOUCHERS = [variable.name for variable in schema.VOUCHERS]

Files = Iterator[tuple[str, bytes]]


class StoreWriter:
    """Turns `stored`, which is None for a new store, into `contents`.

    A claim is taken back before its data goes, and made after its data is on the disk. So whenever the
    writer is killed, the store says no more than is true.
    """

    def __init__(self, lease: Lease, stored: Stored | None, contents: Contents, grid: NDArray[Any]) -> None:
        self.layout, self.tables = contents.layout, contents.tables
        self._lease, self._location, self._stored, self._grid = lease, lease.location, stored, grid
        self._additions = stored.additions if stored else Additions({}, {}, {})
        self._digests: dict[str, str] = {}
        self._saved: dict[str, NDArray[Any]] = {}
        self._curves: dict[str, dict[Index, NDArray[Any]]] = defaultdict(dict)
        if taken := sorted(self._additions.nodes.keys() & self.layout.arrays.keys()):
            raise StoreError(
                f"{self._location} holds your own `{taken[0]}`, and this sweep needs that name. Rename that "
                "folder, or choose another store."
            )

    def prepare(self) -> None:
        """Create, mend, migrate or extend the store. It writes only the files that differ."""
        if not self._stored:  # the record comes first, as it tells a store from someone else's folder
            self._location.make_folder(RECORD_KEY.rpartition("/")[0])
            self._lease.publish({RECORD_KEY: self._record()})
        for name in with_record(self.layout).arrays:
            self._location.make_folder(name)
        self._location.flush(["..", "", schema.BOOKKEEPING])
        columns = self.layout.columns
        results = [name for name in self.layout.tables if name not in (*_VOUCHERS, *columns)]
        for names in (["status"], _VOUCHERS, results):
            self._publish_changes(self._whole_files(names))
        if self._stored:
            self._mend(self._stored)
        self._publish_changes(self._axis_files())
        self._publish_changes(self._whole_files(columns))
        self._publish_changes([(RECORD_KEY, self._record())])
        self._saved = {name: table.copy() for name, table in self.tables.items()}
        if self._stored:
            migration.remove_retired(self._location)
            migration.withdraw_false_verdicts(self.tables)
            self._publish_changes(
                migration.lower_bound_files(self._location, self.layout, self.tables, self._grid)
            )

    def publish_metadata(self) -> None:
        """Show xarray the store as it now is. The root comes last, and changes that view in one step."""
        nodes = with_record(self.layout).nodes() | self._additions.resized(self.layout)
        self._publish_changes((f"{name}/{schema.METADATA}", node_file(node)) for name, node in nodes.items())
        self._publish_changes([(schema.METADATA, node_file(self._additions.root(self.layout)))])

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
        """Write what has changed. Each mark follows the results that it vouches for."""
        self._publish(file for name in self._curves for file in self._curve_files(name))
        self._curves.clear()
        self.save_tables([name for name in self.tables if name not in _VOUCHERS])
        *marks, count, status = _VOUCHERS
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

    def _mend(self, stored: Stored) -> None:
        """Clear the damage that has been written off, and undo what xarray did in saving into the store."""
        location = self._location
        lost = [
            key for key in stored.damage.lost if not self.layout.arrays[parse_key(key)[0]].variable.is_table
        ]
        location.each(location.remove, lost)
        self._publish(self._owed_blanks(stored))
        if stored.found.was_saved_into:
            self._publish(self._overwritten_files(stored))
        if reordered := stored.additions.reordered_files(location, stored.found.record):
            self._lease.publish({JOURNAL: journal_of(reordered)})
            for folder in {key.rpartition("/")[0] for key in reordered}:
                location.make_folder(folder)
            self._publish(reordered.items())
            location.remove(JOURNAL)
        self._digests = stored.additions.digests(location, self.layout)

    def _owed_blanks(self, stored: Stored) -> Files:
        """Return the chunks of solved curves that xarray deleted as blank, or whose variable is new."""
        for name, theory in schema.THEORY_OF.items():
            array = self.layout.arrays[name]
            if not array.variable.is_table and (stored.found.was_saved_into or name in stored.found.absent):
                present = {f"{name}/{file}" for file in self._location.names(name)}
                for index in array.indices():
                    if (
                        array.key(index) not in present
                        and self.tables[theory.versions][array.region(index)[:-1]].any()
                    ):
                        yield array.key(index), array.encode(blank(array.variable, array.chunk))

    def _overwritten_files(self, stored: Stored) -> Files:
        """Return the chunks that xarray wrote over, as a sweep writes them. A later save can then be told."""
        for name, array in stored.layout.arrays.items():
            if "prior" not in array.variable.dims or array.variable.is_table:
                continue
            keys = [key for file in self._location.names(name) if parse_key(key := f"{name}/{file}")[0]]
            if keys and not is_from_a_sweep(self._location.read(keys[0]) or bytes(3)):
                for key in reversed(keys):
                    with contextlib.suppress(DamagedStore):
                        yield key, array.encode(array.read(self._location, parse_key(key)[1]))

    def _axis_files(self) -> Files:
        yield from self.layout.arrays["n"].files(self._grid)
        replicates = self.layout.arrays["replicate"]
        for index in replicates.indices():
            (span,) = replicates.region(index)
            yield replicates.key(index), replicates.encode(np.arange(span.start, span.stop))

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
