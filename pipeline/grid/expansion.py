"""Expands grids into cells, and gathers the cells into one request a store."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from omegaconf import OmegaConf

from pipeline.checks import InputError, whole_number
from pipeline.grid.axes import parse
from pipeline.grid.building import build, users_code
from pipeline.grid.composer import Composer
from pipeline.grid.folders import config_folders
from pipeline.grid.layers import Grid, lay_out
from pipeline.grid.mistakes import REQUEST_KEYS
from pipeline.grid.product import CELL_GROUPS, POLICY_PARTS
from pipeline.grid.tree import Tree, resolved
from pipeline.store.location import without_login
from pipeline.store.request import Request

MAX_STORES = 10_000


class Sweep(NamedTuple):
    """The arguments of `run_requests`."""

    requests: list[Request]
    cluster: Tree
    dry_run: bool


class _Block(NamedTuple):
    """The configs of some priors and policies, each with each, under one set of settings."""

    settings: Tree
    priors: list[Tree]
    policies: list[Tree]


def read_sweep(overrides: Sequence[str], config_dirs: Sequence[str | Path] = ()) -> Sweep:
    """Return what a command line asks for, or raise InputError."""
    folders = config_folders(config_dirs)
    with users_code(folders):
        blocks = _gathered(_blocks(_grids(folders, overrides), resolved))
        cluster, dry_run = (_shared(blocks, key) for key in ("cluster", "dry_run"))
        requests = _requests(blocks)
    if not isinstance(dry_run, bool | None):
        raise InputError(f"dry_run={dry_run!r} is not allowed. Use true or false.")
    if not isinstance(cluster, dict):
        raise InputError("The sweep has no cluster. Choose one, such as cluster=local.")
    _refuse_shared_stores(requests, blocks)
    return Sweep(requests, cluster, bool(dry_run))


def config_text(
    overrides: Sequence[str], config_dirs: Sequence[str | Path] = (), resolve: bool = False
) -> str:
    """Return the composed config as YAML: a document for each store, listing whatever is swept."""
    folders = config_folders(config_dirs)
    with users_code(folders):
        blocks = _gathered(_blocks(_grids(folders, overrides), resolved if resolve else _as_written))
    return "---\n".join(OmegaConf.to_yaml(_document(block)) for block in blocks)


def _as_written(root: Tree, key: str) -> Any:
    """Leave interpolations alone, but for a policy's parts, which tell one random_run from another."""
    value = root[key]
    return value | {part: root[part] for part in POLICY_PARTS if part in root} if key == "policy" else value


def _document(block: _Block) -> Tree:
    document = dict(block.settings)
    if document.get("storage_options"):
        document["storage_options"] = "(hidden)"
    if isinstance(store := document.get("store"), str) and "://" in store:
        document["store"] = without_login(store)
    for one, many, nodes in (("prior", "priors", block.priors), ("policy", "policies", block.policies)):
        document |= {one: nodes[0]} if len(nodes) == 1 else {many: nodes}
    return document


def _grids(folders: Sequence[Path], overrides: Sequence[str]) -> list[Grid]:
    grids = lay_out(Composer(folders), [parse(word) for word in overrides])
    for grid in grids:
        _refuse_oversized(grid)
    return grids


def _refuse_oversized(grid: Grid) -> None:
    stores = grid.settings.count
    swept = {axis.key: axis.count for product in grid.products for axis in product.axes}
    longest = max(swept, key=swept.__getitem__, default=None)
    cause = f" {longest} alone takes {swept[longest]:,} values." if longest else ""
    if stores > MAX_STORES:
        raise InputError(f"That makes {stores:,} stores, and the limit is {MAX_STORES:,}.{cause} Use fewer.")
    first = next(iter(grid.settings))
    budget = whole_number("max_cells", resolved({"max_cells": Request.max_cells} | first, "max_cells"), 1)
    if (cells := grid.cells) > budget:
        raise InputError(
            f"The grid has {cells:,} cells, and the budget is {budget:,}.{cause} "
            "Narrow it, or raise max_cells."
        )


def _blocks(grids: Sequence[Grid], fill: Callable[[Tree, str], Any]) -> Iterator[_Block]:
    for grid in grids:
        priors = [config for product in grid.priors for config in product]
        policies = [config for product in grid.policies for config in product]
        tied = _is_tied(grid)
        for settings in grid.settings:
            # Only an interpolation that ties one part of a cell to another needs each cell filled in alone.
            pairs = (([a], [b]) for a in priors for b in policies) if tied else [(priors, policies)]
            for some_priors, some_policies in pairs:
                root = settings | some_priors[0] | some_policies[0]
                yield _Block(
                    {key: fill(root, key) for key in settings},
                    [fill(root | prior, "prior") for prior in some_priors],
                    [fill(settings | some_priors[0] | policy, "policy") for policy in some_policies],
                )


def _is_tied(grid: Grid) -> bool:
    return (
        any(grid.settings.mentions(group) for group in CELL_GROUPS)
        or any(product.mentions(group) for product in grid.priors for group in ("policy", *POLICY_PARTS))
        or any(product.mentions("prior") for product in grid.policies)
    )


def _gathered(blocks: Iterator[_Block]) -> list[_Block]:
    """Join the blocks of equal settings, as far as their cells still make every prior with every policy."""
    by_settings: dict[str, list[_Block]] = defaultdict(list)
    for block in blocks:
        kept = {
            key: value
            for key, value in block.settings.items()
            if key in (*REQUEST_KEYS, "cluster", "dry_run")
        }
        by_settings[repr(kept)].append(block)
    return [
        joined for alike in by_settings.values() for joined in (alike if len(alike) == 1 else _joined(alike))
    ]


def _joined(blocks: list[_Block]) -> Iterator[_Block]:
    configs: dict[str, Tree] = {}
    partners: dict[str, dict[str, None]] = defaultdict(dict)
    for block in blocks:
        priors, policies = ({repr(node): node for node in nodes} for nodes in (block.priors, block.policies))
        configs |= priors | policies
        for prior in priors:
            partners[prior] |= dict.fromkeys(policies)
    rows: dict[frozenset[str], list[str]] = defaultdict(list)
    for prior, its_policies in partners.items():
        rows[frozenset(its_policies)].append(prior)
    for row in rows.values():
        yield _Block(blocks[0].settings, [configs[p] for p in row], [configs[p] for p in partners[row[0]]])


def _shared(blocks: Sequence[_Block], key: str) -> Any:
    first = blocks[0].settings.get(key)
    if any(block.settings.get(key) != first for block in blocks):
        raise InputError(f"{key} takes several values, and one command has one. Give it a single value.")
    return first


def _requests(blocks: Sequence[_Block]) -> list[Request]:
    built: dict[str, Any] = {}

    def models(nodes: list[Tree], group: str) -> Iterator[Any]:
        for node in nodes:
            if (key := repr(node)) not in built:
                built[key] = build(node, group)
            yield built[key]

    return [
        Request(
            list(models(block.priors, "prior")),
            list(models(block.policies, "policy")),
            **{key: value for key, value in block.settings.items() if key in REQUEST_KEYS},
        )
        for block in blocks
    ]


def _refuse_shared_stores(requests: Sequence[Request], blocks: Sequence[_Block]) -> None:
    owners: dict[str, Tree] = {}
    for request, (settings, _, _) in zip(requests, blocks, strict=True):
        if (other := owners.get(target := os.path.normpath(request.target))) is None:
            owners[target] = settings
            continue
        for key in settings:
            if settings[key] != other.get(key):
                raise InputError(
                    f"{key} is swept, so each of its values needs a store of its own. "
                    f"Give it one value, or put it in the name: 'store=results/{key}-${{{key}}}.zarr'."
                )
        raise InputError(
            "An interpolation ties policies to priors, but a store holds every prior with every policy. "
            "Leave store unset, or put the tying key in its name, such as 'store=results/b${prior.b}.zarr'."
        )
