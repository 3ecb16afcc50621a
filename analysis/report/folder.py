"""Puts a report's files in a folder, wholly or not at all, and never over a file that no report wrote.

A manifest holds the digest of each file that a report left there. A file is replaced or deleted only while it
still has that digest, so one that the user has added or edited is safe.
"""

import hashlib
import json
import secrets
import struct
from collections.abc import Iterable, Mapping
from pathlib import Path

from pipeline.checks import InputError

PAGE, MANIFEST, GENERATOR = "report.html", ".longrun-report.json", "longrun-report"
# Each file that a report can have, with None for those that this one has not.
Contents = Mapping[str, bytes | None]

# A report wrote all its files within this long of its page.
_SECONDS_TO_WRITE = 5
_FIGURE_RESOLUTION = b"pHYs" + struct.pack(">II", 5118, 5118)  # 130 dots an inch, in dots a metre


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read(path: Path) -> bytes | None:
    """Return a plain file's bytes. No report writes a link or a folder under a file's name."""
    return path.read_bytes() if path.is_file() and not path.is_symlink() else None


def _is_taken(path: Path) -> bool:
    return path.is_symlink() or path.exists()


def _bears_a_reports_marks(name: str, content: bytes) -> bool:
    """Unlike matplotlib's usual ones, a report's figures have no date, and a resolution of their own."""
    by_matplotlib = b"Matplotlib v" in content or b"Matplotlib version" in content
    marks = {
        ".html": not content or f'<meta name="generator" content="{GENERATOR}">'.encode() in content,
        ".csv": content.startswith("\ufeffprior,".encode()) and content.endswith(b"\r\n"),
        ".svg": by_matplotlib and b"<dc:date>" not in content,
        ".pdf": by_matplotlib and b"/CreationDate" not in content,
        ".png": by_matplotlib and _FIGURE_RESOLUTION in content,
    }
    return marks[Path(name).suffix]


def _recognised(folder: Path, names: Iterable[str]) -> dict[str, list[str]]:
    """Return the digests of a report's files in a folder with no manifest, as release 0.1 left it."""
    page = _read(folder / PAGE)
    if page is None or not _bears_a_reports_marks(PAGE, page):
        return {}
    finished = (folder / PAGE).stat().st_mtime + _SECONDS_TO_WRITE
    return {
        name: [_digest(content)]
        for name in names
        if (content := _read(folder / name)) is not None
        and _bears_a_reports_marks(name, content)
        and (folder / name).stat().st_mtime <= finished
    }


def _would_be_lost(path: Path) -> InputError:
    return InputError(
        f"{path} is not from a report, or has been changed since, and would be lost. "
        "Move it, or choose another folder."
    )


def _written_before(folder: Path, names: Iterable[str]) -> dict[str, list[str]]:
    if not _is_taken(folder / MANIFEST):
        return _recognised(folder, names)
    try:
        return {
            name: list(known) for name, known in json.loads(_read(folder / MANIFEST) or "")[GENERATOR].items()
        }
    except (ValueError, LookupError, TypeError, AttributeError):
        raise _would_be_lost(folder / MANIFEST) from None


def _ours(folder: Path, contents: Contents) -> dict[str, list[str]]:
    """Return the digests of the files there that a report wrote. Refuse to write over any other."""
    earlier, ours = _written_before(folder, contents), {}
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
    # While the files change, the manifest vouches for the old and the new, so a kill blocks no later report.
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
