"""longrun-report: writes the report on one or more stores."""

import argparse
import gc
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pipeline.checks import InputError
from pipeline.console.interrupts import interruptibly
from pipeline.console.terminal import run_command, say


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="longrun-report",
        description="Write a sweep's answer, figures and tables: one HTML page, with image and CSV files.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("stores", nargs="*", metavar="STORE", help="a path or URL; by default the latest sweep's")
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help="by default <store>-report; several stores get a folder each in it",
    )
    add(
        "--format",
        action="append",
        choices=["png", "svg", "pdf"],
        help="of figure files; by default png and svg",
    )
    add(
        "--sweep",
        action="store_true",
        help="longrun-sweep's arguments follow: use their storage_options and, with no STORE, their stores",
    )
    return parser


def _stores(named: Sequence[str], sweep: Sequence[str] | None) -> dict[str, Mapping[str, Any] | None]:
    """Return each store with its storage options. No file holds those, so the sweep's arguments give them."""
    from pipeline.sweeps import latest_store

    if sweep is None:
        return dict.fromkeys(named or [latest_store()])

    from pipeline.cli import sweep_parser
    from pipeline.grid.expansion import read_sweep

    given, unknown = sweep_parser().parse_known_intermixed_args(sweep)
    if unknown:
        raise InputError(f"{unknown[0]} is no option of longrun-sweep. Put the report's own before --sweep.")
    requests = read_sweep(given.overrides, given.config_dir).requests
    own = {request.target: request.storage_options for request in requests}
    return {store: own.get(store, requests[0].storage_options) for store in named or own}


def _name_and_home(store: str) -> tuple[str, Path]:
    """Return a store's name, without a URL's credentials, and where its report goes by default."""
    from pipeline.store.location import RESULTS_FOLDER, Location

    location = Location(store)
    if location.is_local:
        path = Path(location.url)
        return path.name.removesuffix(".zarr"), path.parent
    name = location.shown.rstrip("/").rpartition("/")[2].removesuffix(".zarr")
    return re.sub(r"[^\w.=,+-]", "_", name), Path(RESULTS_FOLDER)


def _destinations(stores: Sequence[str], out: Path | None) -> list[Path]:
    named = [_name_and_home(store) for store in stores]
    folders = [out if out and len(stores) == 1 else (out or home) / f"{name}-report" for name, home in named]
    if shared := [folder for folder in folders if folders.count(folder) > 1]:
        raise InputError(
            f"Two of these stores would both report to {shared[0]}. Report on each with its own --out."
        )
    return folders


def _command_for(store: str, folder: Path, given: argparse.Namespace, sweep: Sequence[str]) -> str:
    """Return the command that writes this one report again, without secrets."""
    from pipeline.store.commands import command_line

    words = [f"./{store}" if store.startswith("-") else store]
    if given.out:
        words.append(f"--out={folder}")
    words += [f"--format={kind}" for kind in given.format or []]
    if given.sweep:
        words += ["--sweep", *sweep]
    return "longrun-report" + command_line(words).removeprefix("longrun-sweep")


def _run(given: argparse.Namespace, sweep: Sequence[str]) -> None:
    from analysis.opening import UnfinishedSweepWarning, in_natural_order, open_sweep
    from pipeline.store.reading import OutdatedTheoryWarning

    stores = _stores(given.stores, sweep if given.sweep else None)
    destinations = _destinations(list(stores), given.out)
    with warnings.catch_warnings():
        for category in (UnfinishedSweepWarning, OutdatedTheoryWarning):  # the answer says so
            warnings.simplefilter("ignore", category)
        sweeps = [in_natural_order(open_sweep(store, options)) for store, options in stores.items()]

    from analysis.report import files, terminal

    gc.freeze()  # drawing makes much garbage, and each collection would go through the libraries too
    for store, ds, folder in zip(stores, sweeps, destinations, strict=True):
        command = _command_for(store, folder, given, sweep)
        say(terminal.as_text(files.save(ds, folder, None, given.format or files.DEFAULT_FORMATS, command)))
        say(f"\nReport: {folder / files.PAGE}")


def _command(words: list[str]) -> None:
    # argparse cannot take the rest of the line while it lets stores and options mix.
    end = words.index("--sweep") + 1 if "--sweep" in words else len(words)
    given = _parser().parse_intermixed_args(words[:end])
    interruptibly(lambda: _run(given, words[end:]))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status: 2 for bad input."""
    return run_command(_command, arguments)
