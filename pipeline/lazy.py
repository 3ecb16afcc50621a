"""Loads a package's public names on first use, so that a command pays only for the libraries it needs."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_names(
    package: str, homes: dict[str, list[str]]
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """Return a package's `__getattr__`, `__dir__` and `__all__`, given the names that each submodule holds.

    A submodule that holds no names is itself the public name. One that starts with a dot is a sibling's.
    """
    home_of = {name: home for home, names in homes.items() for name in names or [home]}

    def load(name: str) -> Any:
        if name not in home_of:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        module = import_module(f".{home_of[name]}", package)
        return getattr(module, name) if homes[home_of[name]] else module

    return load, lambda: list(home_of), list(home_of)
