"""Writes a command's tables and figures, without replacing or half writing a file."""

import csv
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TextIO

from pipeline.checks import InputError
from pipeline.console.formatting import without_formula
from pipeline.console.terminal import remark


def check_destination(option: str, path: Path, suffixes: Sequence[str], overwrite: bool) -> None:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"--{option} {path} has no known ending. Use {' or '.join(suffixes)}.")
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder, and those are never replaced. Choose another name.")
    if os.path.exists(path) and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or add --overwrite.")


def save(path: Path, write: Callable[[Path], object]) -> None:
    """Write beside the path and then rename, so that a failure leaves nothing half done."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".longrun-") as folder:
            write(draft := Path(folder, path.name))
            draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    remark(f"Wrote {path}")


def write_csv(header: Sequence[str], rows: Iterable[Iterable[object]], out: Path | None) -> None:
    def write(stream: TextIO) -> None:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(header)
        writer.writerows([without_formula(v) if isinstance(v, str) else v for v in row] for row in rows)

    def write_file(path: Path) -> None:
        with path.open("w", encoding="utf-8", newline="") as stream:
            write(stream)

    save(out, write_file) if out else write(sys.stdout)
