"""The commands that made a store, as it keeps them: with the versions, and without secrets."""

import json
import platform
import re
import shlex
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version

from pipeline.model import Model
from pipeline.store.location import without_login
from pipeline.store.request import Request

HIDDEN = "***"
_PACKAGES = ("longrun-bandits", "numpy", "numba", "scipy", "zarr")
_MOST_LABELS = 100
_SETTING = re.compile(r"[+~]*(?P<key>[\w.@/-]+)=(?P<value>.*)", re.DOTALL)
# Settings that can hold a password, an address or a script. None of them changes a number.
_PRIVATE = re.compile(r"storage_options|cluster\.|hydra\.(?!sweeper)|.*(secret|token|passw|credential)", re.I)
_HARMLESS = re.compile(r"\d{1,4}|true|false|null", re.I)


@cache
def versions() -> str:
    return ", ".join(f"{package} {version(package)}" for package in _PACKAGES)


def command_line(arguments: Sequence[str]) -> str:
    """Return a `longrun-sweep` command. What `${…}` reads from the environment is left as it was typed.

    >>> command_line(["policy.k=range(1,4)", "+storage_options.key=abc"])
    "longrun-sweep 'policy.k=range(1,4)' '+storage_options.key=***'"
    """
    settings = {word: found for word in arguments if (found := _SETTING.fullmatch(word))}
    private = {word for word, setting in settings.items() if _is_private(setting["key"], setting["value"])}
    for _ in settings:  # so are the settings that a secret is made of
        secrets = " ".join(word for word in settings if word in private or word != without_login(word))
        used = set(re.findall(r"\$\{([\w.]+)\}", secrets)) - {"seed", "horizon", "replicates"}
        private |= {word for word, setting in settings.items() if setting["key"] in used}
    words = (word.partition("=")[0] + f"={HIDDEN}" if word in private else word for word in arguments)
    return shlex.join(["longrun-sweep", *map(without_login, words)])


def _is_private(key: str, value: str) -> bool:
    key = key.removeprefix("hydra.sweeper.params.")
    is_a_count = key.startswith("cluster.") and _HARMLESS.fullmatch(value)
    return bool(_PRIVATE.match(key) and not is_a_count) or (key == "cluster" and not value.isidentifier())


def python_call(request: Request) -> str:
    """Return the call of `pipeline.sweep` that makes this request, with its models by their labels."""
    names = ("horizon", "replicates", "seed", "exact", "optimum", "repair")
    settings = {name: getattr(request, name) for name in names}
    is_listed = isinstance(request.checkpoints, tuple)
    settings["checkpoints"] = request.grid_text if is_listed else repr(request.checkpoints)
    settings["store"] = repr(without_login(request.target))
    listed = ", ".join(f"{name}={value}" for name, value in settings.items())
    return f"pipeline.sweep({_labels(request.priors)}, {_labels(request.policies)}, {listed})"


def _labels(models: Sequence[Model]) -> str:
    more = [f"… and {len(models) - _MOST_LABELS:,} more"] if len(models) > _MOST_LABELS else []
    return f"[{', '.join([*(model.label for model in models[:_MOST_LABELS]), *more])}]"


def with_command(commands: str, command: str) -> str:
    """Add a command to a JSON list of them, unless it only resumes the last."""
    listed, used = json.loads(commands), f"{versions()}, python {platform.python_version()}"
    if listed and (listed[-1]["command"], listed[-1]["versions"]) == (command, used):
        return commands
    entry = {"command": command, "time": datetime.now(UTC).isoformat(timespec="seconds"), "versions": used}
    return json.dumps([*listed, entry])
