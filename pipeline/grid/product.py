"""A config with axes laid over it, and the rule for which axes apply."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser.types import Glob

from pipeline.checks import InputError
from pipeline.grid.axes import COMMAND_LINE, Axis
from pipeline.grid.building import RULE_KEYS, accepts, keywords
from pipeline.grid.tree import ABSENT, Tree, assigned, lookup, mentions

# The groups that a policy takes in by an interpolation, such as `m_dist: ${m_dist}`.
POLICY_PARTS = ("m_dist", "assumed")
CELL_GROUPS = ("prior", "policy", *POLICY_PARTS)


@dataclass(frozen=True)
class Product:
    """A config with every combination of some axes laid over it."""

    base: Tree
    axes: list[Axis]

    @classmethod
    def of(cls, base: Tree, axes: Iterable[Axis]) -> "Product":
        """Keep the axes that apply to this config."""
        axes, ruled = list(axes), base
        for axis in axes:  # a policy's settings are those of the function that it is given
            if axis.key.removeprefix("policy.") in RULE_KEYS and lookup(base, axis.key) is not ABSENT:
                ruled = assigned(ruled, axis.key, next(iter(axis.values)))
        return cls(base, [axis.against(lookup(base, axis.key)) for axis in axes if _applies(axis, ruled)])

    @property
    def count(self) -> int:
        return math.prod(axis.count for axis in self.axes)

    def times(self, other: "Product") -> "Product":
        return Product(self.base | other.base, self.axes + other.axes)

    def __iter__(self) -> Iterator[Tree]:
        for values in itertools.product(*(axis.values for axis in self.axes)):
            config = self.base
            for axis, value in zip(self.axes, values, strict=True):
                config = assigned(config, axis.key, ABSENT if axis.prefix == "~" else value)
            yield config

    def mentions(self, section: str) -> bool:
        return mentions([self.base, [axis.values for axis in self.axes]], section)


def _is_keyword(axis: Axis, base: Tree) -> bool:
    node = base.get(axis.section) if axis.section in CELL_GROUPS else None
    return isinstance(node, dict) and "_target_" in node and axis.key.partition(".")[2] in keywords(node)


def _refuse_brackets(axis: Axis, current: Any) -> None:
    is_list = isinstance(next(iter(axis.values)), list) and axis.source == COMMAND_LINE
    if is_list and isinstance(current, int | float) and axis.key != "checkpoints":
        raise InputError(f"{axis.key} takes a number, not a list. Sweep it with commas and no brackets.")


def _applies(axis: Axis, base: Tree) -> bool:
    current = lookup(base, axis.key)
    if any(isinstance(value, Glob) for value in itertools.islice(axis.values, 1)):
        raise InputError(f"{axis.key} is no group, so it takes no glob(). List its values instead.")
    if "+" not in axis.prefix:
        if axis.prefix == "~" and current is not ABSENT and tuple(axis.values) not in ((ABSENT,), (current,)):
            raise InputError(f"Cannot delete {axis.key}, as its value is another. Use ~{axis.key} alone.")
        _refuse_brackets(axis, current)
        return current is not ABSENT or (not axis.prefix and _is_keyword(axis, base))
    if axis.prefix == "+" and current not in (ABSENT, None) and not isinstance(current, dict | list):
        raise InputError(f"{axis.key}{axis.where} exists, so + cannot add it. Drop the +, or use ++.")
    if axis.section not in CELL_GROUPS:
        return True
    return base[axis.section] is not None and accepts(base[axis.section], axis.key.split(".")[1])
