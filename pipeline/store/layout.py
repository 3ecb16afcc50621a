"""A store's settings and each array's shape and chunks, and the Zarr metadata that says so."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from pipeline.store import schema
from pipeline.store.chunks import COMPRESSORS, Chunked, Index, blank, tile_shape

Node = dict[str, Any]  # the contents of a zarr.json

_TABLE_TILE = 4096
_BULK_TILE = 65_536
# xarray reads text that has a missing value as objects. Otherwise it cannot reindex, mask or merge it.
_MISSING_TEXT = "<NA>"


@dataclass(frozen=True)
class Layout:
    settings: dict[str, Any]
    arrays: dict[str, Chunked]

    @property
    def sizes(self) -> dict[str, int]:
        return {
            dim: size
            for array in self.arrays.values()
            for dim, size in zip(array.variable.dims, array.shape, strict=True)
        }

    @property
    def block_rows(self) -> int:
        """The replicates in one chunk."""
        return self.arrays["successes"].chunk[2]

    @property
    def tables(self) -> list[str]:
        return [name for name, array in self.arrays.items() if array.variable.is_table]

    @property
    def columns(self) -> list[str]:
        return [name for name, array in self.arrays.items() if array.variable.is_column]

    def resized(self, variables: Iterable[schema.Variable], sizes: Mapping[str, int], rows: int) -> "Layout":
        """Return it with these variables too, at these sizes. An array that has chunks keeps their shape."""
        sizes = {**sizes, "block": -(-sizes["replicate"] // rows), "mark": 2}
        arrays = {}
        every = {name: array.variable for name, array in self.arrays.items()} | {v.name: v for v in variables}
        for name, variable in every.items():
            shape, old = tuple(sizes[dim] for dim in variable.dims), self.arrays.get(name)
            chunk = old.chunk if old and all(old.shape) else _chunk(variable, shape, rows)
            arrays[name] = Chunked(variable, shape, chunk)
        return replace(self, arrays=arrays)

    def nodes(self) -> dict[str, Node]:
        """Return the metadata of each array and subgroup."""
        nodes = {name: _array_node(array) for name, array in self.arrays.items()}
        # Saving into a store replaces the root's attributes, but not an array's.
        nodes["status"]["attributes"]["coordinates"] = self.attributes["coordinates"]
        return nodes | {schema.BOOKKEEPING: _group_node(self.settings)}

    @property
    def attributes(self) -> dict[str, Any]:
        """The root's attributes. xarray takes `coordinates` out of them as it reads."""
        variables = (array.variable for array in self.arrays.values())
        coordinates = sorted(v.name for v in variables if v.is_coordinate and v.dims != (v.name,))
        return self.settings | {"coordinates": " ".join(coordinates)}


def digest_of(grid: NDArray[Any]) -> str:
    return hashlib.sha256(grid.astype("<i8").tobytes()).hexdigest()[:16]


def root_node(attributes: Mapping[str, Any], nodes: Mapping[str, Node]) -> Node:
    """Return the root's metadata with that of all `nodes` consolidated, which is what xarray goes by."""
    ordered = dict(sorted(nodes.items(), key=lambda item: (item[0].count("/"), item[0].split("/"))))
    inline = {"kind": "inline", "must_understand": False}
    for name, node in ordered.items():
        if node["node_type"] == "group":
            ordered[name] = node | {"consolidated_metadata": inline | {"metadata": {}}}
    return _group_node(attributes) | {"consolidated_metadata": inline | {"metadata": ordered}}


def consolidated(root: Node) -> dict[str, Node]:
    return (root.get("consolidated_metadata") or {}).get("metadata") or {}


def parse_node(content: bytes | None) -> Node | None:
    """Return the metadata in a zarr.json, or None if it is missing, empty or garbled."""
    try:
        node = json.loads(content or b"")
    except ValueError:
        return None
    return node if isinstance(node, dict) and "node_type" in node else None


def node_file(node: Node) -> bytes:
    return json.dumps(node).encode()


def _group_node(attributes: Mapping[str, Any]) -> Node:
    return {"zarr_format": 3, "node_type": "group", "attributes": dict(attributes)}


def _array_node(array: Chunked) -> Node:
    variable, is_text = array.variable, array.variable.dtype == "string"
    serializer = ("vlen-utf8", {}) if is_text else ("bytes", {"endian": "little"})
    blosc, checksum = COMPRESSORS
    typesize = 1 if is_text else blank(variable, ()).itemsize
    return {
        "zarr_format": 3,
        "node_type": "array",
        "shape": list(array.shape),
        "data_type": variable.dtype,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": list(array.chunk)}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "."}},
        "fill_value": "NaN" if variable.dtype == "float64" else variable.fill,
        "codecs": [
            {"name": serializer[0], "configuration": serializer[1]},
            blosc | {"configuration": blosc["configuration"] | {"typesize": typesize}},
            checksum,
        ],
        "dimension_names": list(variable.dims),
        "attributes": {"description": variable.meaning}
        | ({"missing_value": _MISSING_TEXT} if is_text else {}),
    }


def _chunk(variable: schema.Variable, shape: Index, block_rows: int) -> Index:
    if variable in schema.AXES:
        return (min(shape[0], _BULK_TILE) if variable.name == "n" else _BULK_TILE,)
    if variable.dims[-1] == "n":
        width = min(shape[-1], schema.CHECKPOINTS_PER_CHUNK)
        if variable.is_sample:
            return (1, 1, block_rows, width)
        return (*tile_shape(shape[:-1], _BULK_TILE // width), width)
    if variable.name == schema.MARKS:
        return (*tile_shape(shape[:-1], _TABLE_TILE), shape[-1])
    return tile_shape(shape, _TABLE_TILE)
