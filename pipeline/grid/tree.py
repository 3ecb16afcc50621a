"""Dotted keys and `${…}` on plain dicts, which are a thousand times quicker to copy than OmegaConf's."""

import re
from collections.abc import Iterator
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import InterpolationKeyError, OmegaConfBaseException

from pipeline.checks import InputError

Tree = dict[str, Any]

ABSENT: Any = object()
_PLAIN_INTERPOLATION = re.compile(r"\$\{(\w[\w.]*)\}")


def lookup(node: Any, key: str) -> Any:
    """Return the value at a dotted key, or ABSENT."""
    for part in key.split("."):
        if isinstance(node, dict) and part in node:
            node = node[part]
        elif isinstance(node, list) and part.isdecimal() and int(part) < len(node):
            node = node[int(part)]
        else:
            return ABSENT
    return node


def merged(below: Any, above: Any) -> Any:
    """Lay one value over another: mappings merge, and anything else replaces."""
    if isinstance(below, dict) and isinstance(above, dict):
        return below | {key: merged(below.get(key), value) for key, value in above.items()}
    return above


def assigned(node: Any, key: str, value: Any) -> Any:
    """Return a copy with `value` laid over a dotted key. ABSENT deletes the key.

    >>> assigned({"prior": {"values": [0.1, 0.2]}}, "prior.values.1", 0.9)
    {'prior': {'values': [0.1, 0.9]}}
    """
    head, _, rest = key.partition(".")
    old = lookup(node, head)
    copy: Any
    place: Any
    if isinstance(node, list) and old is not ABSENT:
        copy, place = list(node), int(head)
    else:
        copy, place = dict(node) if isinstance(node, dict) else {}, head
    copy[place] = assigned(old, rest, value) if rest else merged(old, value)
    if copy[place] is ABSENT:
        del copy[place]
    return copy


def leaves(node: Tree, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each dotted key that holds anything but a filled mapping, with its value."""
    for key, value in node.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def tidied(value: Any) -> Any:
    """Turn whole floats into ints, so that 1e6 is 1000000 in a file's name and equals it in a sweep."""
    if isinstance(value, dict):
        return {key: tidied(item) for key, item in value.items()}
    if isinstance(value, list):
        return [tidied(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) <= 1e15 else value


def mentions(value: Any, section: str) -> bool:
    """Say whether an interpolation anywhere in `value` names this top-level key."""
    return re.search(rf"(\$\{{\s*\.*|oc\.select:\s*){re.escape(section)}\b", repr(value)) is not None


def resolved(root: Tree, key: str) -> Any:
    """Return the value at a dotted key, with its interpolations filled in."""
    return _filled(lookup(root, key), root, key, ())


def _filled(value: Any, root: Tree, key: str, followed: tuple[str, ...]) -> Any:
    if isinstance(value, dict):
        return {name: _filled(item, root, f"{key}.{name}", followed) for name, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, root, f"{key}.{i}", followed) for i, item in enumerate(value)]
    if value == "???":
        raise InputError(f"{key} has no default. Give it a value: {key}=…")
    if not isinstance(value, str) or "${" not in value:
        return value
    plain = _PLAIN_INTERPOLATION.fullmatch(value)
    if plain and plain[1] not in followed and (target := lookup(root, plain[1])) is not ABSENT:
        return _filled(target, root, plain[1], (*followed, plain[1]))
    return _filled_by_omegaconf(root, key)


def _filled_by_omegaconf(root: Tree, key: str) -> Any:
    try:
        value = OmegaConf.select(OmegaConf.create(root), key, throw_on_missing=True)
        return OmegaConf.to_container(value, resolve=True) if OmegaConf.is_config(value) else value
    except OmegaConfBaseException as error:
        cause = str(error).splitlines()[0].split("resolving interpolation: ")[-1].rstrip(".")
        remedy = " Name a key that every cell has." if isinstance(error, InterpolationKeyError) else ""
        raise InputError(f"Cannot fill in the ${{…}} of {key}: {cause}.{remedy}") from error
