"""A config with axes laid over it, and the rule for which axes apply."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hydra.core.override_parser.types import Glob

from pipeline.checks import InputError
from pipeline.sweeps.grid.axes import Axis
from pipeline.sweeps.grid.building import accepts
from pipeline.sweeps.grid.tree import ABSENT, Tree, assigned, lookup, mentions

CELL_GROUPS = ("prior", "policy", "m_dist")


@dataclass(frozen=True)
class Product:
    """A config with every combination of some axes laid over it."""

    base: Tree
    axes: list[Axis]

    @classmethod
    def of(cls, base: Tree, axes: Iterable[Axis]) -> "Product":
        """Keep the axes that apply to this config."""
        return cls(base, [axis.against(lookup(base, axis.key)) for axis in axes if _applies(axis, base)])

    @property
    def count(self) -> int:
        return math.prod(axis.count for axis in self.axes)

    def __iter__(self) -> Iterator[Tree]:
        for values in itertools.product(*(axis.values for axis in self.axes)):
            config = self.base
            for axis, value in zip(self.axes, values, strict=True):
                config = assigned(config, axis.key, ABSENT if axis.prefix == "~" else value)
            yield config

    def mentions(self, section: str) -> bool:
        return mentions([self.base, [axis.values for axis in self.axes]], section)


def _applies(axis: Axis, base: Tree) -> bool:
    current = lookup(base, axis.key)
    if any(isinstance(value, Glob) for value in itertools.islice(axis.values, 1)):
        raise InputError(f"{axis.key} is no group, so it takes no glob(). List its values instead.")
    if "+" not in axis.prefix:
        if axis.prefix == "~" and current is not ABSENT and tuple(axis.values) not in ((ABSENT,), (current,)):
            raise InputError(f"Cannot delete {axis.key}, as its value is another. Use ~{axis.key} alone.")
        return current is not ABSENT
    if axis.prefix == "+" and current not in (ABSENT, None) and not isinstance(current, dict | list):
        raise InputError(f"{axis.key}{axis.where} exists, so + cannot add it. Drop the +, or use ++.")
    return axis.section not in CELL_GROUPS or accepts(base[axis.section], axis.key.split(".")[1])
