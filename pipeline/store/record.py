"""The store's own account of itself: its settings, its arrays, and which prior and policy is in each place.

A sweep goes by this one file, and replacing it is the moment at which an extension takes effect. The Zarr
metadata and the coordinates are copies of it for xarray, which rewrites them when a user saves into the
store. Either side can be rebuilt from the other.
"""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.store import schema
from pipeline.store.chunks import Chunked, blank, is_intact
from pipeline.store.layout import Layout
from pipeline.store.location import Location, StoreError

# It is kept as an array, since zarr warns of any other file in a group.
RECORD = Chunked(
    schema.Variable(f"{schema.BOOKKEEPING}/record", ("record",), "string", "JSON: a copy of all metadata"),
    (1,),
    (1,),
)
RECORD_KEY = RECORD.key((0,))


@dataclass(frozen=True, eq=False)
class Record:
    layout: Layout
    columns: dict[str, NDArray[Any]]
    # Variables that the store's sampler did not record, and that therefore stay NaN.
    unsampled: frozenset[str] = frozenset()
    # A digest of each of the user's arrays, as the last sweep left it.
    additions: dict[str, str] = field(default_factory=dict)

    def file(self) -> bytes:
        text = {
            "settings": self.layout.settings,
            "arrays": [asdict(array) for _, array in sorted(self.layout.arrays.items())],
            "columns": {name: column.tolist() for name, column in self.columns.items()},
            "unsampled": sorted(self.unsampled),
            "additions": self.additions,
        }
        return RECORD.encode(np.array([json.dumps(text, sort_keys=True)], dtype=object))


def read_record(location: Location) -> Record | None:
    """Return the record, or None if it is missing or corrupt."""
    if is_intact(content := location.read(RECORD_KEY)):
        text = json.loads(RECORD.decode(content)[0])
        check_format(location, text["settings"])
        arrays = {array.variable.name: array for array in map(_array, text["arrays"])}
        columns = {name: blank(arrays[name].variable, arrays[name].shape) for name in text["columns"]}
        for name, column in columns.items():
            column[:] = text["columns"][name]
        layout, unsampled = Layout(text["settings"], arrays), frozenset(text["unsampled"])
        return Record(layout, columns, unsampled, text["additions"])
    return None


def check_format(location: Location, settings: dict[str, Any]) -> None:
    if settings.get("format_version") not in range(1, schema.FORMAT_VERSION + 1):
        raise StoreError(
            f"{location} has format {settings.get('format_version')}, and this version reads up to "
            f"{schema.FORMAT_VERSION}. Upgrade longrun-bandits."
        )


def _array(fields: dict[str, Any]) -> Chunked:
    variable = schema.Variable(**fields["variable"] | {"dims": tuple(fields["variable"]["dims"])})
    return Chunked(variable, tuple(fields["shape"]), tuple(fields["chunk"]))
