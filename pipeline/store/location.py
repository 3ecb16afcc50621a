"""Where a store is: a folder or an fsspec URL, whose credentials are never shown or saved."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pipeline.checks import InputError

RESULTS_FOLDER = "results"
_LATEST = Path(RESULTS_FOLDER, "latest.txt")
_LOGIN = re.compile(r"(?<=://)([^/@]*:.*)@")
_PUBLIC_OPTIONS = ("endpoint_url", "region_name", "host")
_QUERY = re.compile(r"\?(.*)")
_REQUESTS_AT_ONCE = 16


class StoreError(InputError):
    """A store cannot be read or written."""


class Location:
    """A store's files, by keys relative to its root."""

    def __init__(self, target: str | os.PathLike[str], options: Mapping[str, Any] | None = None) -> None:
        given = os.fspath(target).removeprefix("file://")
        self.is_local = "://" not in given
        self.url = os.path.abspath(os.path.expanduser(given)) if self.is_local else given
        self.options = dict(options or {})
        self.shown = given if self.is_local else _QUERY.sub("", _LOGIN.sub("", given))

    def __repr__(self) -> str:
        return self.shown

    def __reduce__(self) -> tuple[Any, ...]:
        return Location, (self.url, self.options)

    @cached_property
    def _opened(self) -> tuple[Any, str]:
        import fsspec

        if self.is_local:
            return fsspec.filesystem("file"), self.url
        # A cached listing would hide another writer's claim.
        fs, root = fsspec.url_to_fs(self.url, **{**self.options, "use_listings_cache": False})
        return fs, root.rstrip("/")

    @property
    def fs(self) -> Any:
        return self._opened[0]

    @property
    def has_folders(self) -> bool:
        return not self.fs.async_impl

    def path(self, key: str) -> str:
        return f"{self._opened[1]}/{key}".rstrip("/")

    def scrubbed(self, text: str) -> str:
        """Return `text` without the options' values, the URL's login or query, or the environment's keys."""
        in_url = [] if self.is_local else _LOGIN.findall(self.url) + _QUERY.findall(self.url)
        in_url += [unquote(part.partition(":")[2]) for part in in_url]
        in_environment = [v for k, v in os.environ.items() if re.match(r"AWS_.*(KEY|TOKEN)", k)]
        for secret in sorted([*_texts(self.options), *in_url, *in_environment], key=len, reverse=True):
            text = text.replace(secret, "***") if len(secret) > 3 else text
        return text

    @contextlib.contextmanager
    def explaining(self, action: str) -> Iterator[None]:
        """Turn whatever a file system raises into a StoreError of one line."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            cause = getattr(error, "strerror", None) or f"{type(error).__name__}: {error}"
            cause = self.scrubbed(" ".join(str(cause).split())).rstrip(".")
            raise StoreError(f"Cannot {action} {self}: {cause}.") from None

    def each(self, call: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        """Map `call` over `items`, several at a time on an object store, where each waits on the network."""
        if self.has_folders:
            return [call(item) for item in items]
        with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
            return list(pool.map(call, items))

    def read(self, key: str) -> bytes | None:
        with self.explaining("read"), contextlib.suppress(FileNotFoundError):
            return bytes(self.fs.cat_file(self.path(key)))
        return None

    def write(self, key: str, content: bytes) -> None:
        self.fs.pipe_file(self.path(key), content)

    def move(self, key: str, new_key: str) -> None:
        source, destination = self.path(key), self.path(new_key)
        if self.is_local:
            os.replace(source, destination)
        elif self.has_folders:
            self.fs.mv(source, destination)
        else:
            self.fs.cp_file(source, destination)
            self.fs.rm_file(source)

    def remove(self, key: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self.fs.rm_file(self.path(key))

    def names(self, folder: str) -> list[str]:
        """List a folder, which is empty if it is not there."""
        with self.explaining("read"), contextlib.suppress(FileNotFoundError):
            if self.is_local:  # fsspec would also stat each file, which may be gone by then
                return sorted(os.listdir(self.path(folder)))
            paths = self.fs.ls(self.path(folder), detail=False)
            return sorted(
                path.rstrip("/").rpartition("/")[2] for path in paths if path != self.path(folder) + "/"
            )
        return []

    def make_folder(self, folder: str) -> None:
        if self.has_folders:
            self.fs.makedirs(self.path(folder), exist_ok=True)

    def remove_empty_folder(self, folder: str) -> None:
        if self.has_folders:
            with contextlib.suppress(OSError):
                self.fs.rmdir(self.path(folder))


def _texts(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from _texts(value)
        elif isinstance(value, str):
            yield from _LOGIN.findall(value) if name in _PUBLIC_OPTIONS else [value]


def note_latest(location: Location) -> None:
    """Make this the store that `latest_store` gives in this working folder, if that can be written to."""
    with contextlib.suppress(OSError):
        _LATEST.parent.mkdir(exist_ok=True)
        _LATEST.write_text(f"{location}\n", encoding="utf-8")


def latest_store() -> str:
    """Return the path or URL of the latest sweep that was run from this working folder."""
    noted = _LATEST.read_text(encoding="utf-8").rstrip("\n") if _LATEST.is_file() else ""
    if not noted:
        raise InputError("No sweep has been run from this folder. Run longrun-sweep first, or name a store.")
    return noted
