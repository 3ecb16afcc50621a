"""Gets models and tasks to workers, which may lack the user's code, or have the wrong version of ours."""

import hashlib
import pickle
import site
import sys
import sysconfig
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from pipeline.checks import InputError
from pipeline.model import Model
from pipeline.store.lease import Lease

_PACKAGE = Path(__file__).parent.parent


def packed(models: Sequence[Model]) -> list[bytes]:
    """Pickle each model, with the code that it takes from any module that is not installed."""
    registered = cloudpickle.list_registry_pickle_by_value()
    own = [module for module in _users_modules() if module.__name__ not in registered]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        return [_pickled(model) for model in models]
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)


def _pickled(model: Model) -> bytes:
    try:
        return bytes(cloudpickle.dumps(model))
    except Exception as error:
        raise InputError(
            f"{model.label} cannot be sent to a worker: {error}. Keep open files and locks out of it, "
            "or use cluster=inline."
        ) from None


def _users_modules() -> list[ModuleType]:
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"), _PACKAGE]
    installed = tuple(f"{folder}/" for folder in folders)
    files = (
        (name, module, getattr(module, "__dict__", {}).get("__file__"))
        for name, module in [*sys.modules.items()]
    )
    return [
        module
        for name, module, file in files
        if isinstance(module, ModuleType) and module.__name__ == name and isinstance(file, str)
        if file.endswith(".py") and not file.startswith(installed) and "site-packages" not in file
    ]


def unpacked(model: Any) -> Any:
    return _unpickled(model) if isinstance(model, bytes) else model


# A worker keeps its copy, and with it whatever the copy has compiled or tabulated.
_unpickled = lru_cache(maxsize=256)(pickle.loads)


@cache
def release() -> str:
    """Name this package's version, down to its source, which a checkout can change under one number."""
    from importlib.metadata import version

    digest = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(_PACKAGE.rglob("*.py"))))
    return f"{version('longrun-bandits')}+{digest.hexdigest()[:8]}"


def refusal(lease: Lease) -> str:
    """Say why this process cannot work on the store, or return ""."""
    try:
        return "" if lease.is_held() else "it finds no claim there"
    except InputError as error:
        return str(error).rstrip(".")


def envelope(lease: Lease, call: Callable[[], Any] | None, expected: str | None) -> Callable[[], Any]:
    """Wrap a call for a worker, which first checks itself, and returns a complaint or "", and the value.

    The wrapper travels by value and its contents as bytes. So neither the scheduler nor a worker needs this
    package to open it, and nothing that Dask logs can show the store's credentials.
    """
    contents, store = pickle.dumps((lease, call)), lease.location.shown

    def longrun_task() -> tuple[str, Any]:
        import socket

        worker = f"The worker on {socket.gethostname()}"
        install = "Install the same version there."
        try:
            from pipeline.clusters import shipping

            found = expected and shipping.release()
        except ImportError as error:
            return f"{worker} cannot import longrun-bandits ({error}). {install}", None
        if found != expected:
            return f"{worker} has longrun-bandits {found}, and this is {expected}. {install}", None
        return shipping.opened(contents, f"{worker} cannot see {store}")

    return longrun_task


def opened(contents: bytes, blind: str) -> tuple[str, Any]:
    lease, call = pickle.loads(contents)
    if cause := refusal(lease):
        return f"{blind}: {cause}. Put the store on a file system that all workers share, or on S3.", None
    try:
        return "", call and call()
    except InputError as error:
        return str(error), None
