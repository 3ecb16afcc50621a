"""Composes config files, through Hydra's defaults lists."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from hydra import version
from hydra._internal.config_repository import CachingConfigRepository, ConfigRepository
from hydra._internal.config_search_path_impl import ConfigSearchPathImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.core_plugins.structured_config_source import StructuredConfigSource
from hydra._internal.defaults_list import create_defaults_list
from hydra._internal.sources_registry import SourcesRegistry
from hydra.core.default_element import ResultDefault
from hydra.core.override_parser.types import Glob, Override, OverrideType, ValueType
from hydra.core.utils import setup_globals
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from pipeline.checks import InputError
from pipeline.console.typos import suggestion
from pipeline.grid.axes import Axis, from_yaml
from pipeline.grid.folders import OPTION_GROUPS, find_file, option_files
from pipeline.grid.text_settings import with_text_restored
from pipeline.grid.tree import Tree, assigned, leaves, merged, tidied

Choices = Mapping[str, str | None]


class Composed(NamedTuple):
    config: Tree
    choices: Choices
    # What other files say about those groups, such as an experiment's `policy: {k: 3}`. It is kept apart,
    # to be applied only to the options that have the key.
    tweaks: list[Axis]


class _Repository(CachingConfigRepository):
    """Names the file that cannot be read."""

    def load_config(self, config_path: str) -> ConfigResult | None:
        try:
            loaded = super().load_config(config_path)
        except (yaml.YAMLError, OmegaConfBaseException, OSError, ValueError) as error:
            raise InputError(f"Cannot read {config_path}.yaml: {' '.join(str(error).split())}") from error
        if loaded is not None and not OmegaConf.is_dict(loaded.config):
            raise InputError(f"{config_path}.yaml holds a list. Write it as lines of key: value.")
        return loaded


class Composer:
    """The config folders, read once."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self.folders = folders
        version.setbase("1.3")
        setup_globals()
        OmegaConf.register_new_resolver("conf", lambda name: str(find_file(folders, name)), replace=True)
        for source in (FileConfigSource, StructuredConfigSource):
            SourcesRegistry.instance().register(source)
        search_path = ConfigSearchPathImpl()
        for folder in folders:
            search_path.append("main", f"file://{folder}")
        search_path.append("schema", "structured://")
        self._repository = _Repository(ConfigRepository(search_path))
        self._composed: dict[frozenset[tuple[str, str | None]], Composed] = {}
        self._files: dict[tuple[str, str], Tree] = {}

    def is_group(self, key: str) -> bool:
        return bool(key) and bool(option_files(self.folders, key))

    def options(self, axis: Axis) -> list[str | None]:
        """Return the options that an axis picks from its group. None leaves the group out."""
        if axis.prefix == "~":
            return [None]
        known = list(option_files(self.folders, axis.key))
        listed = f"Choose from {', '.join(known)}."
        picked: list[str | None] = []
        for value in axis.against(None).values:
            if isinstance(value, Glob):
                if not (matches := value.filter(known)):
                    raise InputError(f"The glob() for {axis.key}{axis.where} matches nothing. {listed}")
                picked += matches
            elif value is None:
                picked.append(None)
            elif str(value) in known or self._repository.config_exists(f"{axis.key}/{value}"):
                picked.append(str(value).removesuffix(".yaml"))
            elif isinstance(value, list):
                raise InputError(f"{axis.key} takes no list. Sweep it with commas and no brackets. {listed}")
            else:
                own = f" Your own would be {axis.key}/{value}.yaml in a --config-dir folder."
                hint = suggestion(str(value), known) or own
                raise InputError(f"{axis.key}={value}{axis.where} is unknown.{hint} {listed}")
        return list(dict.fromkeys(picked))

    def compose(self, choices: Choices) -> Composed:
        """Return config.yaml with these options for its groups."""
        key = frozenset(choices.items())
        if key not in self._composed:
            self._composed[key] = self._compose(choices)
        return self._composed[key]

    def _compose(self, choices: Choices) -> Composed:
        overrides = [
            _choice(group, name) for group, name in choices.items() if name or group in OPTION_GROUPS
        ]
        try:
            listed = create_defaults_list(self._repository, "config", overrides, False, False)
        except (HydraException, ValueError) as error:
            cause = " ".join(str(error).split("Config search path")[0].split())
            if "hydra/launcher" in cause:
                cause += (
                    " A sweep needs no launcher. Choose where it runs with cluster=local or cluster=slurm."
                )
            raise InputError(cause) from error
        config: Tree = {}
        tweaks: list[Axis] = []
        for default in listed.defaults:
            layer, source = self._layer(default), f"{default.config_path}.yaml"
            for group in OPTION_GROUPS:
                block = layer.get(group)
                if block is None or source.startswith(f"{group}/") or default.package == group:
                    continue
                del layer[group]
                if not isinstance(block, dict):
                    tweaks.append(from_yaml(group, block, source))
                elif "_target_" not in block:
                    tweaks += [Axis(key, (value,), "", source) for key, value in leaves(block, f"{group}.")]
                elif group not in choices:
                    config[group] = block
            config = merged(config, layer)
        return Composed(config, listed.overrides.known_choices, tweaks)

    def _layer(self, default: ResultDefault) -> Tree:
        # An experiment is global even without its `# @package _global_` line.
        path, package = (
            str(default.config_path),
            "" if default.package == "experiment" else default.package or "",
        )
        if (path, package) not in self._files:
            loaded: Any = self._repository.load_config(path)
            text = find_file(self.folders, f"{path.removesuffix('.yaml')}.yaml").read_bytes()
            values = OmegaConf.to_container(loaded.config)
            self._files[path, package] = tidied(
                with_text_restored(values, yaml.load(text, yaml.BaseLoader), package)
            )
        return (
            assigned({}, package, self._files[path, package]) if package else dict(self._files[path, package])
        )


def _choice(group: str, name: str | None) -> Override:
    if name is None:
        return Override(OverrideType.DEL, group, None, None)
    # A group of the user's own is not in config.yaml's defaults list, and has to be appended.
    kind = OverrideType.CHANGE if group in (*OPTION_GROUPS, "experiment") else OverrideType.ADD
    return Override(kind, group, ValueType.ELEMENT, name, input_line=f"{group}={name}")
