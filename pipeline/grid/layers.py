"""Lays out a grid, so that it can be checked and counted before any cell is made.

The layers, from weakest to strongest: each option's own file, an experiment's `prior: {…}` blocks, its
`hydra.sweeper.params`, an entry of its `priors` or `policies`, and the command line.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.checks import InputError
from pipeline.grid.axes import PARAMS, Axis, from_yaml, overlaid
from pipeline.grid.composer import Choices, Composer
from pipeline.grid.mistakes import refuse_unknown_settings, refuse_unused
from pipeline.grid.product import CELL_GROUPS, POLICY_PARTS, Product
from pipeline.grid.tree import Tree, leaves, lookup

_LISTS = {"prior": "priors", "policy": "policies"}


@dataclass(frozen=True)
class Grid:
    """One experiment's grid: each of its settings, with each of its priors and each of its policies."""

    settings: Product
    priors: list[Product]
    policies: list[Product]

    @property
    def products(self) -> list[Product]:
        return [self.settings, *self.priors, *self.policies]

    @property
    def cells(self) -> int:
        return self.settings.count * sum(p.count for p in self.priors) * sum(p.count for p in self.policies)


def lay_out(composer: Composer, typed: Sequence[Axis]) -> list[Grid]:
    """Return a grid for each choice of experiment, cluster and any group of the user's own."""
    grids = list(_grids(composer, typed, {}))
    refuse_unused(composer, overlaid(typed).values(), [p for grid in grids for p in grid.products])
    return grids


def _grids(composer: Composer, typed: Sequence[Axis], choices: Choices) -> Iterator[Grid]:
    """Choose one group at a time, as an experiment's grid can itself choose from another group."""
    config, _, tweaks = composer.compose(choices)
    source = f"experiment/{choices['experiment']}.yaml" if choices.get("experiment") else "a config file"
    params = lookup(config, PARAMS)
    written = tweaks + [
        from_yaml(*pair, source) for pair in leaves(params if isinstance(params, dict) else {})
    ]
    for axis in overlaid(written, typed).values():
        if axis.key not in (*CELL_GROUPS, *choices) and composer.is_group(axis.key):
            for option in composer.options(axis):
                yield from _grids(composer, typed, {**choices, axis.key: option})
            return
    yield _Experiment(composer, choices, written, typed, source).grid()


@dataclass(frozen=True)
class _Experiment:
    composer: Composer
    choices: Choices
    written: Sequence[Axis]
    typed: Sequence[Axis]
    source: str

    def grid(self) -> Grid:
        config, chosen, _ = self.composer.compose(self.choices)
        elsewhere = (*CELL_GROUPS, *_LISTS.values(), "hydra")
        base = {key: value for key, value in config.items() if key not in elsewhere}
        base["experiment"] = chosen.get("experiment") or "sweep"
        axes = overlaid(self.written, self.typed).values()
        settings = Product.of(base, [a for a in axes if a.section not in elsewhere and a.key not in chosen])
        grid = Grid(settings, self._side("prior"), self._side("policy"))
        self._check(self.written, grid.products)
        refuse_unknown_settings(settings, grid.products)
        return grid

    def _side(self, group: str) -> list[Product]:
        """Return the priors or the policies. Options named on the command line keep their listed entries."""
        entries = [self._entry(group, entry) for entry in self._listed(group)]
        if not entries or group in overlaid(self.written):
            entries.append([])
        typed = overlaid(self.typed).get(group)
        wanted = self.composer.options(typed) if typed else None
        products, missing = [], list(wanted or [])
        for entry in entries:
            options = self._options(group, overlaid(self.written, entry))
            kept = [choice for choice in options if wanted is None or choice.get(group) in wanted]
            missing = [option for option in missing if {group: option} not in kept]
            found = [product for choice in kept for product in self._products(group, choice, entry)]
            self._check(entry, found)
            products += found
        return products + [p for option in missing for p in self._products(group, {group: option}, [])]

    def _listed(self, group: str) -> list[Any]:
        name = _LISTS[group]
        axis = overlaid(self.written, self.typed).get(name)
        values = list(itertools.islice(axis.values, 2)) if axis else [self._config({}).get(name) or []]
        if axis and axis.prefix == "~":
            return []
        if len(values) > 1 or not isinstance(values[0], list):
            raise InputError(
                f"{name} must be a list of entries. To sweep options, write {group}=a,b instead."
            )
        return values[0]

    def _entry(self, group: str, entry: Any) -> list[Axis]:
        """Read one listed entry, where `k` is short for `policy.k`, and a bare name for `policy: name`."""
        entry = {group: entry} if isinstance(entry, str) else entry
        if not isinstance(entry, dict) or group not in entry:
            raise InputError(
                f"The entry {entry} of {_LISTS[group]} names no {group}. Give it a line `{group}: <option>`."
            )
        axes = []
        for key, value in leaves(entry):
            name = key.lstrip("+~")
            full = name if name.partition(".")[0] in CELL_GROUPS else f"{group}.{name}"
            axes.append(from_yaml(key.removesuffix(name) + full, value, self.source))
        return axes

    def _options(self, group: str, axes: dict[str, Axis]) -> list[Choices]:
        """Return the choices for a group. An empty one takes whatever the config files have."""
        return [{group: option} for option in self.composer.options(axes[group])] if group in axes else [{}]

    def _products(self, group: str, choice: Choices, entry: list[Axis]) -> Iterator[Product]:
        axes = overlaid(self.written, entry, self.typed)
        dotted = [axis for axis in axes.values() if axis.key not in CELL_GROUPS]

        def product_of(section: str, choices: Choices) -> Product:
            return Product.of(self._section(section, choices), [a for a in dotted if a.section == section])

        product = product_of(group, choice)
        parts = [part for part in POLICY_PARTS if group == "policy" and product.mentions(part)]
        options = (
            [product_of(part, {**choice, **option}) for option in self._options(part, axes)] for part in parts
        )
        for chosen in itertools.product(*options):
            yield functools.reduce(Product.times, chosen, product)

    def _section(self, group: str, choice: Choices) -> Tree:
        if group == "assumed" and choice.get(group, self._config({}).get(group)) is None:
            return {group: None}
        node = self._config(choice).get(group)
        if not isinstance(node, dict) or "_target_" not in node:
            raise InputError(
                f"The {group} has no _target_. Choose an option whose file names its class there."
            )
        return {group: node}

    def _config(self, choice: Choices) -> Tree:
        return self.composer.compose({**self.choices, **choice}).config

    def _check(self, written: Sequence[Axis], products: list[Product]) -> None:
        """Refuse a file's keys that no cell has, unless the command line may have taken those cells away."""
        typed = {axis.key for axis in self.typed}
        typed |= {group for group, name in _LISTS.items() if name in typed}
        if "policy" in typed:
            typed |= set(POLICY_PARTS)
        refuse_unused(self.composer, [axis for axis in written if axis.section not in typed], products)
