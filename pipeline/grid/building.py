"""Builds priors and policies from their configs, and brings in the user's own code."""

import contextlib
import inspect
import sys
import traceback
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from hydra._internal.utils import _locate
from hydra.utils import instantiate

from pipeline.checks import InputError
from pipeline.grid.folders import BUILT_IN
from pipeline.grid.tree import Tree
from pipeline.policies import Boundary, Custom, GrowingRun, Index

_HYDRA_KEYS = {"_partial_", "_args_", "_recursive_", "_convert_"}
# The policies that take functions of the user's: each one's key, and the counts that it starts with.
_RULES: dict[Any, dict[str, tuple[str, ...]]] = {
    Custom: {"stay": ("successes", "failures", "run", "arm")},
    Boundary: {"needed": ("failures",)},
    GrowingRun: {"schedule": ("arm",)},
    Index: {"score": ("successes", "failures"), "fresh": ("time", "arms", "total_successes")},
}
RULE_KEYS = {key for functions in _RULES.values() for key in functions}


@contextlib.contextmanager
def users_code(folders: Sequence[Path]) -> Iterator[None]:
    """Let modules be imported from the user's config folders, their groups and the working folder.

    Workers need no copy of them, as `shipping` sends such modules' code along with a model.
    """
    users = [folder for folder in folders if folder != BUILT_IN]
    homes = [*users, *(group for folder in users for group in sorted(folder.glob("*/"))), Path.cwd()]
    path, no_bytecode = list(sys.path), sys.dont_write_bytecode
    # Last on the path, a user's pipeline.py or random.py shadows nothing.
    sys.path += map(str, homes)
    # Bytecode is dated to the second, and would hide a quick edit.
    sys.dont_write_bytecode = True
    try:
        yield
    finally:
        sys.path[:], sys.dont_write_bytecode = path, no_bytecode
        _located.cache_clear()


@cache
def _located(path: str) -> Any:
    try:
        target = _locate(path)
    except (ImportError, ValueError) as error:
        raise InputError(
            f"Cannot load _target_ {path}: {_described(error.__cause__ or error)}. Name a class or function "
            "of an installed package, or of a .py file in a --config-dir folder or the working folder."
        ) from error
    if not callable(target):
        raise InputError(f"_target_ {path} cannot be called. Name a class or function.")
    return target


def _target(node: Tree) -> Any:
    """Return what a `_target_` names. A function of an arm's counts stands for the policy that follows it."""
    target = _located(str(node["_target_"]))
    if not inspect.isclass(target):
        named = inspect.signature(target).parameters
        for policy, functions in _RULES.items():
            (count, *_), *others = functions.values()
            if (
                not others
                and count in named
                and count not in node
                and named[count].default is inspect.Parameter.empty
            ):
                return partial(policy, target)
    return target


def _described(error: BaseException) -> str:
    """Return an error in one line, with its place if that is in the user's own file."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [f"{Path(f.filename).name}, line {f.lineno}" for f in frames if f.name == "<module>"]
    return f"{type(error).__name__}: {error}" + (f" ({own[-1]})" if own else "")


def _parameters(node: Tree) -> list[inspect.Parameter]:
    """Return those of a config's target, and the settings of its rule if it has one."""
    target = _target(node)
    parameters = list(inspect.signature(target).parameters.values())
    policy = getattr(target, "func", target)
    if policy not in _RULES:
        return parameters
    named = [parameter for parameter in parameters if parameter.kind is not parameter.VAR_KEYWORD]
    for key, counts in _RULES[policy].items():
        if policy is target and "." not in str(node.get(key)):
            continue
        try:
            rule = _located(node[key]) if policy is target else target.args[0]
        except InputError:  # the policy has its own words for a rule that it cannot load
            return parameters
        named += [*inspect.signature(rule).parameters.values()][len(counts) :]
    return named


def keywords(node: Tree) -> list[str]:
    """Return the keywords that a config's target names, whether or not its file repeats them."""
    return [p.name for p in _parameters(node) if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]


def accepts(node: Tree, name: str) -> bool:
    """Say whether a config's target takes this keyword."""
    if "_target_" not in node or name in node:
        return True
    return any(p.name == name or p.kind is p.VAR_KEYWORD for p in _parameters(node))


def build(node: Any, key: str) -> Any:
    """Do what Hydra's `instantiate` does, in microseconds where it takes milliseconds."""
    if isinstance(node, list):
        return [build(item, key) for item in node]
    if not isinstance(node, dict):
        return node
    if "_target_" not in node:
        return {name: build(value, key) for name, value in node.items()}
    target = _target(node)
    plain = _HYDRA_KEYS.isdisjoint(node)
    arguments = {name: build(value, name) for name, value in node.items() if plain and name != "_target_"}
    try:
        return target(**arguments) if plain else instantiate(node, _convert_="all")
    except Exception as error:
        cause = error if isinstance(error, InputError) else _described(error)
        raise InputError(f"{key} {getattr(target, 'name', node['_target_'])}: {cause}") from error
