"""What a user has saved into a store with xarray: attributes, arrays and subgroups. A sweep keeps them all.

Saving also rewrites the labels, in the order of what is saved. That need not be the store's order, since
the user can sort them. The arrays that were saved then are put into the store's order again.
"""

import contextlib
import hashlib
import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.store import schema
from pipeline.store.chunks import DamagedStore
from pipeline.store.layout import Layout, Node, consolidated, node_file, parse_node, root_node
from pipeline.store.location import Location
from pipeline.store.record import RECORD, Record

# Holds the reordered files until all are in place, so that a kill cannot leave some in each order.
JOURNAL = f"{RECORD.variable.name}/journal"
_GROWING_DIMS = (*schema.MODEL_DIMS, "replicate")


@dataclass(frozen=True, eq=False)
class Additions:
    attributes: dict[str, Any]
    nodes: dict[str, Node]
    # For each dimension whose labels were saved in another order, where the store's labels now are.
    order: dict[str, NDArray[np.intp]]

    def resized(self, layout: Layout) -> dict[str, Node]:
        """Return the metadata of the arrays that share the store's dimensions, at the store's sizes."""
        sizes = {dim: layout.sizes[dim] for dim in _GROWING_DIMS}
        return {
            name: node | {"shape": list(map(sizes.get, node["dimension_names"], node["shape"]))}
            for name, node in self.nodes.items()
            if "/" not in name and sizes.keys() & set(node.get("dimension_names") or ())
        }

    def root(self, layout: Layout) -> Node:
        """Return the root's metadata for this layout, with the additions."""
        nodes = with_record(layout).nodes() | self.nodes | self.resized(layout)
        return root_node(self.attributes | layout.attributes, nodes)

    def digests(self, location: Location, layout: Layout) -> dict[str, str]:
        return {name: _digest(location, name) for name in self.resized(layout)}

    def reordered_files(self, location: Location, record: Record) -> dict[str, bytes]:
        """Return the files that put the labels, and the arrays saved with them, in the store's order."""
        if journal := location.read(JOURNAL):
            with zipfile.ZipFile(io.BytesIO(journal)) as archive:
                return {key: archive.read(key) for key in archive.namelist()}
        files: dict[str, bytes] = {}
        for name in self.resized(record.layout) if self.order else ():
            if _digest(location, name) != record.additions.get(name):
                files |= _reordered(location, name, self.nodes[name], self.order)
        for dim in self.order:
            files |= dict(record.layout.arrays[dim].files(record.columns[dim]))
        return files


def with_record(layout: Layout) -> Layout:
    return Layout(layout.settings, layout.arrays | {RECORD.variable.name: RECORD})


def journal_of(files: Mapping[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for key, content in files.items():
            archive.writestr(key, content)
    return packed.getvalue()


def find_additions(
    location: Location, record: Record, absent: frozenset[str], root: Node | None, thorough: bool
) -> Additions:
    own = frozenset(record.layout.arrays.keys() - absent)
    nodes = consolidated(root or {})
    if thorough or not nodes:
        nodes = listed_nodes(location, own | {schema.BOOKKEEPING}, nodes)
    theirs = {name: node for name, node in nodes.items() if name not in own and _is_theirs(name, node)}
    attributes = dict((root or {}).get("attributes") or {})
    return Additions(attributes, theirs, _saved_order(location, record))


def _is_theirs(name: str, node: Node) -> bool:
    """A variable that an old store showed without holding it can be saved back, and is still no user's."""
    is_a_copy = (
        name in schema.VARIABLES
        and node.get("attributes", {}).get("description") == schema.VARIABLES[name].meaning
    )
    return not is_a_copy and name.partition("/")[0] != schema.BOOKKEEPING


def listed_nodes(
    location: Location,
    skipped: frozenset[str] = frozenset(),
    copies: Mapping[str, Node] = {},
    group: str = "",
) -> dict[str, Node]:
    """Return the metadata of each array and subgroup from its own file, or from `copies` if that is lost."""
    nodes = {}
    for name in (f"{group}/{name}".lstrip("/") for name in location.names(group) if name != schema.METADATA):
        if name not in skipped and (
            node := parse_node(location.read(f"{name}/{schema.METADATA}")) or copies.get(name)
        ):
            nodes[name] = node
            if node["node_type"] == "group":
                nodes |= listed_nodes(location, skipped, copies, name)
    return nodes


def _saved_order(location: Location, record: Record) -> dict[str, NDArray[np.intp]]:
    order = {}
    for dim in schema.MODEL_DIMS:
        with contextlib.suppress(DamagedStore):
            own, shown = record.columns[dim].tolist(), record.layout.arrays[dim].load(location).tolist()
            if shown != own and sorted(shown) == sorted(own):
                places = {label: place for place, label in enumerate(shown)}
                order[dim] = np.array([places[label] for label in own])
    return order


def _chunk_keys(location: Location, name: str) -> list[str]:
    return [key for key in location.keys_under(name) if key != f"{name}/{schema.METADATA}"]


def _digest(location: Location, name: str) -> str:
    digest = hashlib.sha256()
    for key in _chunk_keys(location, name):
        digest.update(key.encode() + (location.read(key) or b""))
    return digest.hexdigest()


def _reordered(location: Location, name: str, node: Node, order: Mapping[str, Any]) -> dict[str, bytes]:
    import zarr
    from zarr.core.buffer.cpu import Buffer

    files = {key: location.read(key) or b"" for key in _chunk_keys(location, name)}
    held = {key: Buffer.from_bytes(content) for key, content in files.items()}
    held[f"{name}/{schema.METADATA}"] = Buffer.from_bytes(node_file(node))
    with zarr.config.set({"array.write_empty_chunks": True}):
        array = zarr.open_array(zarr.storage.MemoryStore(held), path=name, mode="r+", zarr_format=3)  # type: ignore[arg-type]
        array[...] = array.oindex[tuple(order.get(dim, slice(None)) for dim in node["dimension_names"])]
    return {key: content.to_bytes() for key, content in held.items()}
