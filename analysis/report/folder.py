"""Puts a report's files in a folder, wholly or not at all, and never over a file that no report wrote.

A manifest holds the digest of each file that a report left there. A file is replaced or deleted only while it
still has that digest, so one that the user has added or edited is safe.
"""

import hashlib
import json
import secrets
from collections.abc import Mapping
from pathlib import Path

from pipeline.checks import InputError

PAGE, MANIFEST, GENERATOR = "report.html", ".longrun-report.json", "longrun-report"
# Each file that a report can have, with None for those that this one has not.
Contents = Mapping[str, bytes | None]


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read(path: Path) -> bytes | None:
    """Return a plain file's bytes. No report writes a link or a folder under a file's name."""
    return path.read_bytes() if path.is_file() and not path.is_symlink() else None


def _is_taken(path: Path) -> bool:
    return path.is_symlink() or path.exists()


def _would_be_lost(path: Path) -> InputError:
    return InputError(
        f"{path} is not from a report, or has been changed since, and would be lost. "
        "Move it, or choose another folder."
    )


def _written_before(folder: Path) -> dict[str, list[str]]:
    if not _is_taken(folder / MANIFEST):
        return {}
    try:
        return {
            name: list(known) for name, known in json.loads(_read(folder / MANIFEST) or "")[GENERATOR].items()
        }
    except (ValueError, LookupError, TypeError, AttributeError):
        raise _would_be_lost(folder / MANIFEST) from None


def _ours(folder: Path, contents: Contents) -> dict[str, list[str]]:
    """Return the digests of the files there that a report wrote. Refuse to write over any other."""
    earlier, ours = _written_before(folder), {}
    for name, new in contents.items():
        old = _read(folder / name)
        if old is not None and (old == new or _digest(old) in earlier.get(name, [])):
            ours[name] = [_digest(old)]
        elif new is not None and _is_taken(folder / name):
            raise _would_be_lost(folder / name)
    return ours


def _manifest(digests: Mapping[str, list[str]]) -> bytes:
    return json.dumps({GENERATOR: digests}, indent=1, sort_keys=True).encode()


def _replace(folder: Path, contents: Contents) -> None:
    ours = _ours(folder, contents)
    new = {name: content for name, content in contents.items() if content is not None}
    digests = {name: [_digest(content)] for name, content in new.items()}
    # While the files change, the manifest lists the old and the new, so a kill blocks no later report.
    both = {name: ours.get(name, []) + digests.get(name, []) for name in ours | digests}
    steps = [(MANIFEST, _manifest(both)), *new.items(), (MANIFEST, _manifest(digests))]
    drafts = [(folder / name).with_name(f".{secrets.token_hex(8)}.partial") for name, _ in steps]
    try:
        for draft, (_, content) in zip(drafts, steps, strict=True):
            draft.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(content)
        for draft, (name, _) in zip(drafts[:-1], steps, strict=False):
            draft.replace(folder / name)
        for name in ours.keys() - new.keys():
            (folder / name).unlink()
        drafts[-1].replace(folder / MANIFEST)
    finally:
        for draft in filter(Path.exists, drafts):
            draft.unlink()


def write(folder: Path, contents: Contents) -> None:
    """Replace the report in `folder`. If a file cannot be written, the earlier report stays as it was."""
    try:
        _replace(folder, contents)
    except OSError as error:
        raise InputError(
            f"Cannot write the report to {folder}: {error.strerror}. Choose another folder."
        ) from None
