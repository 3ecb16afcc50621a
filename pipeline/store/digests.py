"""Digests of the results that sweeps wrote. They tell a chunk that was saved back from one that was changed.

Each publication brings one small file of them, so writers never share a file. They are read only when another
program has written to the store, and the loss of one can only cause a chunk to be computed again.
"""

import contextlib
import hashlib
import json
import time
from collections.abc import Mapping

from pipeline.store import schema
from pipeline.store.chunks import digest_of_values, is_intact, parse_key
from pipeline.store.location import Location, StoreError
from pipeline.store.record import RECORD

# zarr warns of a stray file in a group, but not of one in an array's folder.
_FOLDER, _PREFIX = RECORD.variable.name, "digests."


def with_digests(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Add the file of digests for those of `files` that hold results."""
    results = {name for name, variable in schema.VARIABLES.items() if variable.is_result}
    keys = sorted(key for key in files if parse_key(key)[0] in results and is_intact(files[key]))
    if not keys:
        return dict(files)
    # The same chunks get the same name, so saving a table again and again adds no file.
    name = hashlib.sha256(" ".join(keys).encode()).hexdigest()[:16]
    text = json.dumps([time.time(), {key: digest_of_values(files[key]) for key in keys}])
    return {f"{_FOLDER}/{_PREFIX}{name}": text.encode(), **files}


def read_digests(location: Location) -> dict[str, int]:
    """Return the latest digest of each chunk."""
    published = []
    with contextlib.suppress(StoreError):  # a public store need not be listable
        keys = [f"{_FOLDER}/{name}" for name in location.names(_FOLDER) if name.startswith(_PREFIX)]
        for content in location.each(location.read, keys):
            with contextlib.suppress(ValueError):
                published.append(json.loads(content or b""))
    published.sort(key=lambda publication: publication[0])
    return {key: digest for _, digests in published for key, digest in digests.items()}
