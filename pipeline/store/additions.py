"""What a user has saved into a store with xarray: attributes, arrays and subgroups. A sweep keeps them."""

import hashlib
import itertools
import json
from collections.abc import Set
from dataclasses import dataclass, replace
from typing import Any

from pipeline.store import schema
from pipeline.store.layout import Layout
from pipeline.store.location import Location
from pipeline.store.metadata import Node, array_node, consolidated, listed_nodes, parse_node, with_attributes
from pipeline.store.record import Record


@dataclass(frozen=True, eq=False)
class Additions:
    attributes: dict[str, Any]
    nodes: dict[str, Node]

    def along(self, *dims: str) -> dict[str, Node]:
        """Return the arrays beside the store's own that have any of these dimensions."""
        return {
            name: node
            for name, node in self.nodes.items()
            if "/" not in name and set(dims) & set(node.get("dimension_names") or ())
        }

    def resized(self, layout: Layout) -> dict[str, Node]:
        """Return the nodes, with the arrays that share the store's dimensions at the store's sizes."""
        sizes = {dim: layout.sizes[dim] for dim in schema.DIMS}
        return self.nodes | {
            name: node | {"shape": list(map(sizes.get, node["dimension_names"], node["shape"]))}
            for name, node in self.along(*schema.DIMS).items()
        }

    def digests(self, location: Location) -> dict[str, str]:
        digests = {name: hashlib.sha256() for name in self.along(*schema.DIMS)}
        for name, digest in digests.items():
            for key, content in _chunks(location, name).items():
                digest.update(key.encode() + content)
        return {name: digest.hexdigest() for name, digest in digests.items()}

    def set_apart(
        self, location: Location, record: Record, overwritten: Set[str]
    ) -> tuple["Additions", dict[str, bytes]]:
        """Give what was saved since the last sweep a new dimension, for each whose labels were changed.

        Return the additions that result, and the files of those labels. No array's values move. If several
        arrays were saved, any may be older than the labels, so the new dimension is not indexed by them.
        """
        saved = [
            name for name, digest in self.digests(location).items() if digest != record.additions.get(name)
        ]
        saved_over = [name for name in overwritten if not record.layout.arrays[name].variable.is_coordinate]
        nodes, files = dict(self.nodes), dict[str, bytes]()
        for dim in sorted(overwritten & set(schema.DIMS)):
            if not (moved := self.along(dim).keys() & saved):
                continue
            taken = {*nodes, *record.layout.arrays}.union(
                *(n.get("dimension_names") or () for n in nodes.values())
            )
            names = (f"{dim}_saved{number}" for number in itertools.chain([""], itertools.count(2)))
            new_dim = next(name for name in names if name not in taken)
            labels = new_dim if len(saved) + len(saved_over) == 1 else f"{new_dim}_last"
            node = parse_node(location.read(f"{dim}/{schema.METADATA}")) or array_node(
                record.layout.arrays[dim]
            )
            nodes[labels] = with_attributes(node, description=f"`{dim}` as another program last saved it")
            files |= {labels + key.removeprefix(dim): chunk for key, chunk in _chunks(location, dim).items()}
            for name in (*moved, labels):
                dims = [new_dim if old == dim else old for old in nodes[name]["dimension_names"]]
                nodes[name] = nodes[name] | {"dimension_names": dims}
            files[f"{labels}/{schema.METADATA}"] = json.dumps(nodes[labels]).encode()
        return replace(self, nodes=nodes), files


def find_additions(location: Location, own: frozenset[str], root: Node | None, thorough: bool) -> Additions:
    nodes = consolidated(root or {})
    if thorough or not nodes:
        nodes = listed_nodes(location, own | {schema.BOOKKEEPING}, nodes)
    theirs = {name: node for name, node in nodes.items() if name not in own and _is_theirs(name, node)}
    return Additions(dict((root or {}).get("attributes") or {}), theirs)


def _is_theirs(name: str, node: Node) -> bool:
    """A variable that an old store showed without holding it can be saved back, and is still no user's."""
    is_a_copy = (
        name in schema.VARIABLES
        and node.get("attributes", {}).get("description") == schema.VARIABLES[name].meaning
    )
    return not is_a_copy and name.partition("/")[0] != schema.BOOKKEEPING


def _chunks(location: Location, name: str) -> dict[str, bytes]:
    keys = (key for key in location.keys_under(name) if key != f"{name}/{schema.METADATA}")
    return {key: location.read(key) or b"" for key in keys}
