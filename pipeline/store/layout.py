"""A store's metadata: its settings, and each array's shape and chunks.

The root's zarr.json holds all of it, consolidated, and is what both xarray and a sweep go by. Replacing that
one file is therefore the moment at which a creation or an extension takes effect.
"""

import json
import warnings
from dataclasses import dataclass
from typing import Any

from pipeline.store import schema
from pipeline.store.chunks import Chunked
from pipeline.store.location import Location, StoreError


@dataclass(frozen=True)
class Layout:
    settings: dict[str, Any]
    arrays: dict[str, Chunked]

    @property
    def block_rows(self) -> int:
        """The replicates in one chunk."""
        return self.arrays["successes"].chunk[2]

    def files(self) -> dict[str, bytes]:
        """Return every zarr.json."""
        import zarr
        from zarr.codecs import BloscCodec, Crc32cCodec

        written: dict[str, Any] = {}
        memory = zarr.storage.MemoryStore(written)
        coordinates = [
            n for n, a in self.arrays.items() if a.variable.is_coordinate and a.variable.dims != (n,)
        ]
        root = zarr.create_group(memory, attributes={**self.settings, "coordinates": " ".join(coordinates)})
        root.create_group(schema.BOOKKEEPING)
        for name, array in self.arrays.items():
            root.create_array(
                name,
                shape=array.shape,
                chunks=array.chunk,
                dtype=str if array.variable.dtype == "string" else array.variable.dtype,
                fill_value=array.variable.fill,
                compressors=[BloscCodec(cname="zstd", clevel=1), Crc32cCodec()],
                chunk_key_encoding={"name": "default", "separator": "."},  # no folder for each chunk
                dimension_names=array.variable.dims,
                attributes={"description": array.variable.meaning},
            )
        with warnings.catch_warnings(action="ignore"):  # that consolidation is an extension to Zarr 3
            zarr.consolidate_metadata(memory)
        return {key: content.to_bytes() for key, content in written.items()}


def read_root(location: Location) -> dict[str, Any] | None:
    """Return the root's metadata, or None if there is none. Raise StoreError unless it is a sweep's."""
    with location.explaining("read"):
        if location.fs.isfile(location.path("")):
            raise StoreError(f"{location} is a file, and a sweep's store is a folder. Choose another store.")
    content = location.read(schema.ROOT)
    if content is None:
        return None
    try:
        root = json.loads(content)
        settings = dict(root.get("attributes") or {})
    except (ValueError, AttributeError, TypeError):
        raise StoreError(f"{location} has an unreadable {schema.ROOT}. Choose another store.") from None
    if settings.get("format") != schema.FORMAT:
        raise StoreError(f"{location} is a Zarr store, but not a sweep's. Choose another store.")
    if settings.get("format_version") not in range(1, schema.FORMAT_VERSION + 1):
        raise StoreError(
            f"{location} has format {settings.get('format_version')}, and this version reads up to "
            f"{schema.FORMAT_VERSION}. Upgrade longrun-bandits."
        )
    return root


def layout_of(root: dict[str, Any]) -> Layout | None:
    """Check the metadata against the schema. Return None for a copy that another tool laid out."""
    arrays = {}
    for name, node in ((root.get("consolidated_metadata") or {}).get("metadata") or {}).items():
        if node.get("attributes", {}).get("description") == schema.PARAMETER_MEANING:
            variable = schema.parameter(name, node["dimension_names"][0], node["data_type"])
        elif name in schema.VARIABLES:
            variable = schema.VARIABLES[name]
        else:
            continue
        if not _matches(node, variable):
            return None
        chunk = node["chunk_grid"]["configuration"]["chunk_shape"]
        arrays[name] = Chunked(variable, tuple(node["shape"]), tuple(chunk))
    settings = {name: value for name, value in root["attributes"].items() if name != "coordinates"}
    return Layout(settings, arrays) if arrays.keys() >= schema.VARIABLES.keys() else None


def _matches(node: dict[str, Any], variable: schema.Variable) -> bool:
    return (
        tuple(node["dimension_names"]) == variable.dims
        and node["data_type"] == variable.dtype
        and [codec["name"] for codec in node["codecs"][1:]] == ["blosc", "crc32c"]
        and node["chunk_key_encoding"]["configuration"]["separator"] == "."
    )
