"""A store's Zarr metadata. zarr makes it in memory, for a lease to publish or a reader to use."""

import json
import warnings
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pipeline.store import schema
from pipeline.store.chunks import OTHER_WRITERS_CODECS, Chunked
from pipeline.store.layout import Layout
from pipeline.store.location import Location
from pipeline.store.record import RECORD

Node = dict[str, Any]  # the contents of a zarr.json

# xarray reads text that has a missing value as objects. Otherwise it cannot reindex, mask or merge it.
_MISSING_TEXT = "<NA>"


def metadata_files(
    layout: Layout, attributes: Mapping[str, Any], added: Mapping[str, Node]
) -> dict[str, bytes]:
    """Return every zarr.json of a store, with the `attributes` and the nodes that a user has `added`."""
    nodes = {array.variable.name: array_node(array) for array in (*layout.arrays.values(), RECORD)}
    # Saving into a store replaces the root's attributes, but not an array's or a subgroup's.
    nodes["status"] = with_attributes(nodes["status"], coordinates=layout.attributes["coordinates"])
    nodes[schema.BOOKKEEPING] = {"zarr_format": 3, "node_type": "group", "attributes": layout.settings}
    return hierarchy({**attributes, **layout.attributes}, {**nodes, **added})


def hierarchy(attributes: Mapping[str, Any], nodes: Mapping[str, Node]) -> dict[str, bytes]:
    """Return the files of these nodes and of a root that consolidates them, which is what xarray goes by."""
    import zarr
    from zarr.core.buffer.cpu import Buffer

    held: dict[str, Any] = {}
    zarr.create_group(held, attributes=dict(attributes), zarr_format=3)
    files = {}
    for name, node in nodes.items():
        files[key := f"{name}/{schema.METADATA}"] = json.dumps(node).encode()
        # A subgroup's own list of members can be empty or stale, and zarr would go by it.
        alone = {field: value for field, value in node.items() if field != "consolidated_metadata"}
        held[key] = Buffer.from_bytes(json.dumps(alone).encode())
    with warnings.catch_warnings(action="ignore"):  # that consolidation is not yet in Zarr's specification
        zarr.consolidate_metadata(held, zarr_format=3)
    return files | {schema.METADATA: held[schema.METADATA].to_bytes()}


@lru_cache(maxsize=1024)
def array_node(array: Chunked) -> Node:
    import zarr

    variable, files = array.variable, dict[str, Any]()
    zarr.create_array(
        files,
        shape=array.shape,
        chunks=array.chunk,
        dtype=variable.dtype,
        fill_value=variable.fill,
        compressors=OTHER_WRITERS_CODECS,
        chunk_key_encoding={"name": "default", "separator": "."},
        dimension_names=variable.dims,
        attributes={"description": variable.meaning}
        | ({"missing_value": _MISSING_TEXT} if variable.dtype == "string" else {}),
        zarr_format=3,
    )
    return json.loads(files[schema.METADATA].to_bytes())


def with_attributes(node: Node, **attributes: Any) -> Node:
    return node | {"attributes": node.get("attributes", {}) | attributes}


def parse_node(content: bytes | None) -> Node | None:
    """Return the metadata in a zarr.json, or None if it is missing, empty or garbled."""
    try:
        node = json.loads(content or b"")
    except ValueError:
        return None
    return node if isinstance(node, dict) and "node_type" in node else None


def consolidated(root: Node) -> dict[str, Node]:
    return (root.get("consolidated_metadata") or {}).get("metadata") or {}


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
