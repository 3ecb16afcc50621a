"""Where a store is: a folder or an fsspec URL, whose credentials are never shown or saved."""

import contextlib
import errno
import os
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pipeline.checks import InputError

RESULTS_FOLDER = "results"
_LATEST = Path(RESULTS_FOLDER, "latest.txt")
_PUBLIC_OPTIONS = ("endpoint_url", "region_name", "host", "known_hosts")
_HOST = r"(?:\[[\w:.%]+\]|[\w.-]*|\$\{[^{}]*\})(?::(?:\d+|\$\{[^{}]*\}))?(?:[/?,'\"]|$)"
_LOGIN = re.compile(
    rf"""(?<=://)(?:
        [^/]*:[^/]*@(?={_HOST})  # with a password; the name can be a mail address, with an @ of its own
        | (?:(?<=http://)|(?<=https://))[^/]*@(?={_HOST})  # over HTTP, a name alone is a token
        | (?!(?:[^/:]*@)?{_HOST}).*@  # no host comes before the first /, so that is part of a password
    )""",
    re.VERBOSE | re.DOTALL,
)
_QUERY = re.compile(r"""\?(.*?)(?=['"]?$)""", re.DOTALL)
_REQUESTS_AT_ONCE = 16
_ONE_CONNECTION = threading.RLock()
# What file managers and network file systems leave in any folder.
_LITTER = re.compile(r"\.DS_Store|\._.*|\.directory|\.nfs\w+|Thumbs\.db|desktop\.ini")


class StoreError(InputError):
    """A store cannot be read or written."""


class Location:
    """A store's files, by keys relative to its root.

    A public bucket answers 403 for a key that it lacks. Only one who is `only_reading` may take that to mean
    missing, since a writer would replace what it could not read.
    """

    def __init__(
        self,
        target: str | os.PathLike[str],
        options: Mapping[str, Any] | None = None,
        only_reading: bool = False,
    ) -> None:
        given = os.fspath(target).removeprefix("file://")
        self.is_local = "://" not in given
        self.url = os.path.abspath(os.path.expanduser(given)) if self.is_local else given
        self.options, self.only_reading = dict(options or {}), only_reading
        self.shown = given if self.is_local else without_login(given)

    def __repr__(self) -> str:
        return self.shown

    def __reduce__(self) -> tuple[Any, ...]:
        return Location, (self.url, self.options, self.only_reading)

    @cached_property
    def _opened(self) -> tuple[Any, str]:
        import fsspec

        if self.is_local:
            return fsspec.filesystem("file"), self.url
        if protocols := {"sftp", "ssh"} & set(re.findall(r"(\w+):(?://|:)", self.url)):
            from pipeline.store.sftp import VerifiedSFTP

            for protocol in protocols:  # by name, so that a chained URL gets it too
                fsspec.register_implementation(protocol, VerifiedSFTP, clobber=True)
        fs, root = fsspec.url_to_fs(self.url, **self.options)
        if fs.async_impl:  # a cached listing would hide another writer's files; SFTP refuses this option
            fs, _ = fsspec.url_to_fs(self.url, **{**self.options, "use_listings_cache": False})
        return fs, root.rstrip("/")

    @property
    def fs(self) -> Any:
        return self._opened[0]

    @property
    def is_read_only(self) -> bool:
        """A web server takes no writes, and serves a folder as if it were a file."""
        return self.url.startswith(("http://", "https://"))

    @property
    def has_folders(self) -> bool:
        return not self.fs.async_impl

    def _call(self, method: str, *arguments: Any, **options: Any) -> Any:
        """Call the file system. One with a single connection, such as SFTP, serves one thread at a time."""
        if self.is_local or self.fs.async_impl:
            return getattr(self.fs, method)(*arguments, **options)
        with _ONE_CONNECTION:
            return getattr(self.fs, method)(*arguments, **options)

    def path(self, key: str) -> str:
        return f"{self._opened[1]}/{key}".rstrip("/")

    def scrubbed(self, text: str) -> str:
        """Return `text` without the options' values, the URL's login or query, or the environment's keys."""
        in_url = [] if self.is_local else _logins(self.url) + _QUERY.findall(self.url)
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
        with self.explaining("read"), contextlib.suppress(FileNotFoundError, NotADirectoryError):
            try:
                return bytes(self._call("cat_file", self.path(key)))
            except Exception as error:
                is_forbidden = isinstance(error, PermissionError) or getattr(error, "status", None) == 403
                if self.is_local or not (is_forbidden and self.only_reading):
                    raise
        return None

    def write(self, key: str, content: bytes) -> None:
        self._call("pipe_file", self.path(key), content)

    def flush(self, keys: Iterable[str]) -> None:
        """Return once these files or folders would outlast a power cut. A server sees to that for a URL."""
        paths = list(map(self.path, keys)) if self.is_local else []
        if len(paths) == 1:
            _flush(paths[0])
        elif paths:  # the file system commits requests that wait together in one go
            with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
                list(pool.map(_flush, paths))

    def exists(self, key: str) -> bool:
        with self.explaining("read"):
            return bool(self._call("exists", self.path(key)))

    def is_file(self) -> bool:
        with self.explaining("read"):
            return not self.is_read_only and bool(self._call("isfile", self.path("")))

    def move(self, key: str, new_key: str) -> None:
        source, destination = self.path(key), self.path(new_key)
        if self.is_local:
            os.replace(source, destination)
        elif self.has_folders:
            self._call("mv", source, destination)
        else:
            self.fs.cp_file(source, destination)
            self.fs.rm_file(source)

    def remove(self, key: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            self._call("rm_file", self.path(key))

    def names(self, folder: str) -> list[str]:
        """List a folder, which is empty if it is not there. Litter such as .DS_Store is left out."""
        found: Iterable[str] = ()
        with self.explaining("read"), contextlib.suppress(FileNotFoundError, NotADirectoryError):
            # fsspec would also stat each local file, which may be gone by then.
            found = os.listdir(self.path(folder)) if self.is_local else self.sizes(folder)
        return sorted(name for name in found if not _LITTER.fullmatch(name))

    def sizes(self, folder: str) -> dict[str, int]:
        """Return the size in bytes of each thing in a folder."""
        path = self.path(folder)
        with self.explaining("read"), contextlib.suppress(FileNotFoundError, NotADirectoryError):
            if self.is_local:
                with os.scandir(path) as entries:
                    return {entry.name: entry.stat().st_size for entry in entries}
            self.fs.invalidate_cache(path)
            listed = {item["name"].rstrip("/"): item["size"] for item in self._call("ls", path, detail=True)}
            return {name.rpartition("/")[2]: size or 0 for name, size in listed.items() if name != path}
        return {}

    def keys_under(self, folder: str) -> list[str]:
        """List the files in a folder and in the folders within it."""
        with self.explaining("read"):
            paths = self._call("find", self.path(folder))
        keys = (f"{folder}{path.rpartition(self.path(folder))[2]}" for path in paths)
        return sorted(key for key in keys if not _LITTER.fullmatch(key.rpartition("/")[2]))

    def make_folder(self, folder: str) -> None:
        if self.has_folders:
            self._call("makedirs", self.path(folder), exist_ok=True)

    def remove_empty_folder(self, folder: str) -> None:
        if self.has_folders:
            with contextlib.suppress(OSError):
                self._call("rmdir", self.path(folder))


def without_login(text: str) -> str:
    """Return text without the password or the query of any URL in it.

    >>> without_login("sftp://ann:secret@host:22/run@2/x.zarr"), without_login("s3://bucket/run@2/x.zarr?sig=1")
    ('sftp://host:22/run@2/x.zarr', 's3://bucket/run@2/x.zarr')
    """
    before, mark, _ = text.partition("://")
    if any("?" in login for login in _logins(text)):  # what follows the @ could be the end of a query
        return before + mark
    before, mark, url = _LOGIN.sub("", text).partition("://")
    return before + mark + _QUERY.sub("", url, count=1)


def _logins(text: str) -> list[str]:
    return [login.removesuffix("@") for login in _LOGIN.findall(text)]


def _flush(path: str) -> None:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except PermissionError:  # a folder that may be entered and not listed, such as one above the store
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some network file systems cannot flush a folder
            raise
    finally:
        os.close(descriptor)


def _texts(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, Mapping):
            yield from _texts(value)
        elif isinstance(value, str):
            yield from _logins(value) if name in _PUBLIC_OPTIONS else [value]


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
