"""What a store holds, as far as the driver keeps it in memory: its layout and its small tables."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.checks import InputError
from pipeline.console.formatting import in_short
from pipeline.simulation import SAMPLER_VERSION
from pipeline.store import schema
from pipeline.store.additions import Additions
from pipeline.store.chunks import parse_key
from pipeline.store.integrity import Damage, Inspector
from pipeline.store.layout import Layout
from pipeline.store.location import Location
from pipeline.store.request import Request
from pipeline.store.survey import Survey, survey


@dataclass(frozen=True, eq=False)
class Contents:
    layout: Layout
    tables: dict[str, NDArray[Any]]

    @property
    def replicates(self) -> int:
        return self.layout.sizes["replicate"]

    def places(self, request: Request) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return where the request's priors and its policies are in the store: −1 for those it lacks."""

        def along(dim: str, models: Any) -> NDArray[np.intp]:
            known = {label: place for place, label in enumerate(self.tables[dim])}
            return np.array([known.get(model.label, -1) for model in models], dtype=np.intp)

        return along("prior", request.priors), along("policy", request.policies)


@dataclass(frozen=True, eq=False)
class Stored(Contents):
    """An existing store, with no credit for work that is damaged or that lacks a variable."""

    found: Survey
    additions: Additions
    damage: Damage
    unsampled: frozenset[str]


def takes_replicates(layout: Layout) -> bool:
    """Say whether today's sampler may add to a store, which must never mix two."""
    return not layout.sizes["replicate"] or layout.settings.get("sampler_version") == SAMPLER_VERSION


def read_contents(location: Location, request: Request, known: frozenset[str] | None = None) -> Stored | None:
    """Read a store that the request may extend. `known` is the damage that a full reading found."""
    found = survey(location)
    if found is None:
        return None
    _refuse_other_settings(location, found.layout.settings, request)
    damage = Inspector(found).damage(thorough=request.repair and known is None)
    damage = replace(damage, lost=damage.lost | (known or frozenset()))
    _refuse_to_lose_replicates(found, damage, request)
    tables = {name: found.table(name, damage.lost) for name in found.layout.tables}
    for key in damage.lost:
        _write_off(tables, found.layout, key)
    unsampled = _reopen_incomplete_work(tables, found)
    return Stored(found.layout, tables, found, found.additions(thorough=True), damage, unsampled)


def _refuse_to_lose_replicates(found: Survey, damage: Damage, request: Request) -> None:
    names = sorted(damage.overwritten & {variable.name for variable in schema.SAMPLES})
    if names and not (takes_replicates(found.layout) or request.repair):
        raise InputError(
            f"Another program has saved over `{names[0]}` in {found.location}, and this release's sampler "
            "cannot draw those replicates again. Discard them with repair=true replicates=0, or choose "
            "another store."
        )


def _refuse_other_settings(location: Location, stored: dict[str, Any], request: Request) -> None:
    def refusal(difference: str, remedy: str) -> InputError:
        return InputError(f"Cannot extend {location}: {difference}. {remedy}, or choose another store.")

    for name in ("seed", "horizon"):
        if name in stored and stored[name] != getattr(request, name):
            old, new = (in_short(value).replace(",", "") for value in (stored[name], getattr(request, name)))
            raise refusal(f"its {name} is {old}, and this sweep's is {new}", f"Use {name}={old}")
    if stored["checkpoints_digest"] != request.grid_digest:
        difference = f"its checkpoints are {stored['checkpoints']}, and this sweep's are {request.grid_text}"
        raise refusal(difference, "Use the store's")


def _write_off(tables: dict[str, NDArray[Any]], layout: Layout, key: str) -> None:
    """Take back the marks of the work that a damaged chunk held."""
    name, index = parse_key(key)
    array = layout.arrays[name]
    if array.variable.is_sample:
        tables[schema.MARKS][index[:3]] = np.nan
    elif theory := schema.THEORY_OF.get(name):
        tables[theory.versions][array.region(index)[: len(theory.dims)]] = schema.UNSOLVED
    if array.variable.dims[:2] == schema.MODEL_DIMS:
        statuses = tables["status"][array.region(index)[:2]]
        statuses[statuses == schema.DONE] = schema.PENDING


def _reopen_incomplete_work(tables: dict[str, NDArray[Any]], found: Survey) -> frozenset[str]:
    """Mark for doing again the work that lacks a variable. Return the variables that cannot be had."""
    for name in found.absent & schema.THEORY_OF.keys():
        versions = tables[schema.THEORY_OF[name].versions]
        versions[versions != schema.UNSOLVED] = schema.INCOMPLETE
    unsampled = found.record.unsampled | (found.absent & {variable.name for variable in schema.SAMPLES})
    if not takes_replicates(found.layout):
        return unsampled
    if unsampled:
        simulated = (tables[schema.MARKS][..., schema.ROWS] > 0).any(axis=-1)
        tables["status"][simulated & (tables["status"] == schema.DONE)] = schema.PENDING
        tables[schema.MARKS][...] = np.nan
    return frozenset()
