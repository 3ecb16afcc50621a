"""What a store holds, as far as the driver keeps it in memory: its layout and its small tables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.checks import InputError
from pipeline.formatting import in_short
from pipeline.simulation import SAMPLER_VERSION
from pipeline.store import schema
from pipeline.store.integrity import parse_key
from pipeline.store.layout import Layout, layout_of, read_root
from pipeline.store.lease import WRITERS
from pipeline.store.location import Location, StoreError
from pipeline.store.request import Request

# Present while a store is being created, so that what a kill leaves is not taken for someone else's folder.
CREATING = f"{schema.BOOKKEEPING}/creating"
# Present while a store is being extended, so that the next run lays it out again after a kill.
EXTENDING = f"{schema.BOOKKEEPING}/extending"
_BULK = {variable.name for variable in (*schema.SAMPLES, *schema.CURVES, schema.LOWER_BOUND, *schema.AXES)}


@dataclass(frozen=True)
class Contents:
    layout: Layout
    tables: dict[str, NDArray[Any]]
    damaged: frozenset[str] = frozenset()

    @property
    def replicates(self) -> int:
        return self.layout.arrays["replicate"].shape[0]

    def places(self, request: Request) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return where the request's priors and its policies are in the store: −1 for those it lacks."""

        def along(dim: str, models: Any) -> NDArray[np.intp]:
            known = {label: place for place, label in enumerate(self.tables[dim])}
            return np.array([known.get(model.label, -1) for model in models], dtype=np.intp)

        return along("prior", request.priors), along("policy", request.policies)


def table_names(layout: Layout) -> list[str]:
    return [name for name in layout.arrays if name not in _BULK]


def existing_layout(location: Location) -> Layout | None:
    """Return the layout, or None where a store can be created. Raise StoreError for anything else."""
    root = read_root(location)
    if root is not None:
        if layout := layout_of(root):
            return layout
        raise StoreError(
            f"{location} was rewritten by another tool, so it cannot grow. Choose another store."
        )
    inside = {f"{schema.BOOKKEEPING}/{name}" for name in location.names(schema.BOOKKEEPING)}
    if CREATING in inside or {*location.names(""), *inside} <= {schema.BOOKKEEPING, WRITERS}:
        return None
    raise StoreError(f"{location} holds other files, and is no sweep's store. Choose a new or empty folder.")


def read_contents(location: Location, request: Request, damaged: frozenset[str]) -> Contents | None:
    """Read a store that the request may extend, with no credit for the work in its damaged chunks."""
    layout = existing_layout(location)
    if layout is None:
        return None
    _refuse_other_settings(location, layout, request)
    tables = {name: layout.arrays[name].load(location, damaged) for name in table_names(layout)}
    contents = Contents(layout, tables, damaged)
    for key in damaged:
        _write_off(contents, key, location, request)
    return contents


def _refuse_other_settings(location: Location, layout: Layout, request: Request) -> None:
    def refusal(difference: str, remedy: str) -> InputError:
        return InputError(f"Cannot extend {location}: {difference}. {remedy}, or choose another store.")

    stored = layout.settings
    if stored["sampler_version"] != SAMPLER_VERSION:
        difference = (
            f"its sampler version is {stored['sampler_version']}, and this one's is {SAMPLER_VERSION}"
        )
        raise refusal(difference, "Use the release that wrote it")
    for name in ("seed", "horizon"):
        if stored[name] != getattr(request, name):
            old, new = (in_short(value).replace(",", "") for value in (stored[name], getattr(request, name)))
            raise refusal(f"its {name} is {old}, and this sweep's is {new}", f"Use {name}={old}")
    if stored["checkpoints_digest"] != request.grid_digest:
        difference = f"its checkpoints are {stored['checkpoints']}, and this sweep's are {request.grid_text}"
        raise refusal(difference, "Use the store's")


def _write_off(contents: Contents, key: str, location: Location, request: Request) -> None:
    """Take back the marks of the work that a damaged chunk held."""
    name, index = parse_key(key)
    array, tables = contents.layout.arrays[name], contents.tables
    cells = array.region(index)[:2]
    if array.variable in schema.SAMPLES:
        tables[schema.MARKS][index[:3]] = np.nan
    elif array.variable in (*schema.CURVES, *schema.FACTS):
        tables[schema.THEORY][cells] = schema.NO_THEORY
    elif name in ("prior", "policy"):
        raise StoreError(f"{location} has lost {key}, which says which cell is which. Choose another store.")
    elif array.variable.dims[:2] != ("prior", "policy"):
        _require_every_model(contents, array.variable.dims[0], f"{key} of {location}", request)
        return
    statuses = tables["status"][cells]
    statuses[statuses == schema.DONE] = schema.PENDING


def _require_every_model(contents: Contents, dim: str, part: str, request: Request) -> None:
    for name, places in zip(("prior", "policy"), contents.places(request), strict=True):
        if name == dim and (places >= 0).sum() < len(contents.tables[dim]):
            raise StoreError(f"To repair {part}, the sweep must name every {dim} that the store has.")
