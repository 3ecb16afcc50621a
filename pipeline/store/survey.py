"""Finds out what is at a location, and sees any sweep's store as one of today's format. It writes nothing."""

from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from pipeline.store import migration, schema
from pipeline.store.additions import Additions, find_additions
from pipeline.store.chunks import Chunked, blank, is_from_a_sweep, is_intact
from pipeline.store.layout import Layout
from pipeline.store.lease import WRITERS
from pipeline.store.location import Location, StoreError
from pipeline.store.metadata import Node, consolidated, listed_nodes, parse_node
from pipeline.store.record import RECORD, Record, check_format, read_record


class CopyOfAStore(StoreError):
    """Another tool saved a sweep's dataset here, in a layout of its own. It can be read, but not extended."""


@dataclass(frozen=True, eq=False)
class Survey:
    location: Location
    record: Record  # with every variable of the schema
    known: dict[str, NDArray[Any]]  # tables that need no reading: the columns, and what a migration works out
    absent: frozenset[str]  # arrays that the store has yet to gain
    root: Node | None

    @property
    def layout(self) -> Layout:
        return self.record.layout

    @property
    def was_saved_into(self) -> bool:
        """Whether xarray has saved into it since the last sweep, which deletes chunks that are blank."""
        return self.root is not None and "coordinates" not in self.root.get("attributes", {})

    @property
    def is_first_format(self) -> bool:
        return schema.VERDICTS.versions in self.absent

    def table(self, name: str, skipped: Container[str] = ()) -> NDArray[Any]:
        if name in self.known:
            return self.known[name].copy()
        return self.layout.arrays[name].load(self.location, skipped)

    def additions(self, thorough: bool) -> Additions:
        """Return what the user saved here. Unless `thorough`, trust the root to list it."""
        own = self.layout.arrays.keys() - (self.absent - migration.IN_EVERY_FORMAT)
        return find_additions(self.location, frozenset(own), self.root, thorough)


def survey(location: Location) -> Survey | None:
    """Return what a store holds, or None where one can be created. Raise StoreError for anything else."""
    record, root = read_record(location), parse_node(location.read(schema.METADATA))
    if record:
        return _completed(location, record, {}, root)
    if root is None and _is_vacant(location):
        return None
    settings = dict(root.get("attributes") or {}) if root else {}
    if is_ours := settings.get("format") == schema.FORMAT:
        check_format(location, settings)
    nodes = consolidated(root or {}) or listed_nodes(location)
    spare = nodes.get(schema.BOOKKEEPING, {}).get("attributes", {})
    if layout := _layout_of(nodes, settings if is_ours else spare):
        return _completed(location, *migration.upgraded(location, _rebuilt(location, layout)), root)
    if is_ours:
        raise CopyOfAStore(
            f"{location} was rewritten by another tool, so it cannot grow. Choose another store."
        )
    if root:
        raise StoreError(f"{location} is a Zarr store, but not a sweep's. Choose another store.")
    raise StoreError(f"{location} holds other files, and is no sweep's store. Choose a new or empty folder.")


def _is_vacant(location: Location) -> bool:
    """Say whether it is empty, but for what a sweep leaves if it is killed before its first write."""
    if location.is_file():
        raise StoreError(f"{location} is a file, and a sweep's store is a folder. Choose another store.")
    inside = {f"{schema.BOOKKEEPING}/{name}" for name in location.names(schema.BOOKKEEPING)}
    return {*location.names(""), *inside} <= {schema.BOOKKEEPING, WRITERS, RECORD.variable.name}


def _completed(location: Location, record: Record, known: dict[str, Any], root: Node | None) -> Survey:
    """Add the variables that the store lacks, as blanks."""
    old = record.layout
    variables = (_as_held(variable, old) for variable in schema.VARIABLES.values())
    layout = old.resized(variables, old.sizes, old.block_rows)
    absent = frozenset(layout.arrays.keys() - old.arrays.keys())
    blanks = {
        name: blank(layout.arrays[name].variable, layout.arrays[name].shape)
        for name in layout.tables
        if name in absent
    }
    known = blanks | migration.implied_facts(record.columns) | record.columns | known
    layout = layout.with_booleans(known)
    columns = {name: known[name] for name in layout.columns}
    return Survey(location, replace(record, layout=layout, columns=columns), known, absent, root)


def _as_held(variable: schema.Variable, layout: Layout) -> schema.Variable:
    """A boolean has no blank, so a store that lacks one gains it as 1, 0 or NaN."""
    held = layout.arrays.get(variable.name)
    if variable.dtype == "bool" and not (held and held.variable.dtype == "bool"):
        return replace(variable, dtype="float64")
    return variable


def _layout_of(nodes: dict[str, Node], settings: dict[str, Any]) -> Layout | None:
    """Return the layout that the Zarr metadata describes, or None if no sweep laid it out."""
    arrays = {}
    for name, node in nodes.items():
        if variable := _variable_of(name, node):
            chunk = node["chunk_grid"]["configuration"]["chunk_shape"]
            arrays[name] = Chunked(variable, tuple(node["shape"]), tuple(chunk))
    settings = {name: value for name, value in settings.items() if name != "coordinates"}
    return Layout(settings, arrays) if arrays.keys() >= migration.IN_EVERY_FORMAT else None


def _variable_of(name: str, node: Node) -> schema.Variable | None:
    dims, dtype = tuple(node.get("dimension_names") or ()), node.get("data_type")
    variable = schema.VARIABLES.get(name) or migration.RETIRED.get(name)
    is_described = node.get("attributes", {}).get("description") == schema.PARAMETER_MEANING
    if not variable and is_described and len(dims) == 1 and "/" not in name:
        variable = schema.parameter(name, dims[0], str(dtype))
    if variable and (variable.dtype, dtype) == ("bool", "float64"):
        variable = replace(variable, dtype="float64")
    matches = (
        variable
        and (dims, dtype) == (variable.dims, variable.dtype)
        and [codec["name"] for codec in node["codecs"][1:]] == ["blosc", "crc32c"]
        and node["chunk_key_encoding"].get("configuration", {}).get("separator") == "."
    )
    return variable if matches else None


def _rebuilt(location: Location, layout: Layout) -> Record:
    """Return the record of a store that has lost its own, or is older than records."""
    # Format 1 has nothing to check its labels by, once xarray has saved them.
    is_sound = is_from_a_sweep if schema.VERDICTS.versions in layout.arrays else is_intact
    for name in layout.columns:
        # xarray deletes a chunk that is blank, which labels never are.
        kept = (
            c for _, c in layout.arrays[name].contents(location) if c is not None or name in schema.MODEL_DIMS
        )
        if not all(map(is_sound, kept)):
            raise StoreError(
                f"{location} has lost `{name}`, which says which cell is which, and has no copy of it. "
                "Choose another store."
            )
    columns = {name: layout.arrays[name].load(location) for name in layout.columns}
    settings = layout.settings or migration.settings_from_arrays(location, layout)
    later = (v.name for v in schema.SAMPLES if v.name in layout.arrays.keys() - migration.IN_EVERY_FORMAT)
    unsampled = (name for name in later if location.names(name) == [schema.METADATA])
    return Record(replace(layout, settings=settings), columns, frozenset(unsampled))
