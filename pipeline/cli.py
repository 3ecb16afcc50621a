"""longrun-sweep: simulates a grid of priors and policies into a store."""

import argparse
import os
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.checks import InputError
from pipeline.console.interrupts import interruptibly
from pipeline.console.terminal import remark, run_command, say
from pipeline.grid.folders import BUILT_IN, OPTION_GROUPS, config_folders, option_files

if TYPE_CHECKING:
    from pipeline.store.request import Request

# argparse would read the short ones as -c with a value.
_HYDRA_S_OWN = {
    **dict.fromkeys(
        ("-cn", "--config-name"), "Put the file in DIR/experiment, and use -cd DIR experiment=NAME."
    ),
    **dict.fromkeys(("-cp", "--config-path"), "Name your folder of configs with --config-dir."),
}
_EXAMPLES = """\
examples:
  longrun-sweep experiment=smoke
  longrun-sweep prior=uniform,beta prior.b=1,2,3 policy=fixed_run,growing_run 'policy.k=range(1,7)'
  longrun-sweep prior=logit_normal policy=random_run m_dist=tail,mass m_dist.alpha=1,2 horizon=1e15
  longrun-sweep experiment=paper cluster=slurm cluster.jobs=50 replicates=1e5 dry_run=true
  longrun-sweep policy=heavy_run --cfg job      # shows an option's parameters"""


def sweep_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="longrun-sweep",
        description="Simulate a grid of priors and policies into a Zarr store. The same command resumes it.",
        add_help=False,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("overrides", nargs="*", metavar="key=value", help="in Hydra's grammar: a,b range() glob() + ++ ~ ${}")
    add("-h", "--help", action="store_true", help="show this help and stop")
    add("-m", "--multirun", action="store_true", help="optional: every command can sweep")
    add("-c", "--cfg", choices=["job"], help="print the composed config and stop")
    add("--resolve", action="store_true", help="with --cfg, fill in ${}")
    add(
        "-cd", "--config-dir", action="append", default=[], metavar="DIR", help="a folder of your own configs"
    )
    add("--list-stores", type=Path, metavar="FILE", help="a new file, for the paths of the stores")
    return parser


def _purpose(file: Path) -> str:
    lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    first = next((line for line in lines if "@package" not in line), "")
    return first.lstrip("# ").removeprefix("question: ") if first.startswith(("#", "question: ")) else ""


def _help(parser: argparse.ArgumentParser, folders: Sequence[Path]) -> str:
    lines = [parser.format_help(), "settings:"]
    for line in (BUILT_IN / "config.yaml").read_text(encoding="utf-8").splitlines():
        setting, _, meaning = line.partition("  # ")
        if meaning:
            lines.append(f"  {setting.replace(': ', '='):22}{meaning}")
    lines += ["", "groups:"]
    for group in OPTION_GROUPS:
        options = ", ".join(option_files(folders, group))
        lines.append(
            textwrap.fill(options, 100, initial_indent=f"  {group + '=':10}", subsequent_indent=" " * 12)
        )
    lines += ["", "experiment="]
    lines += [f"  {name:21} {_purpose(file)}" for name, file in option_files(folders, "experiment").items()]
    return "\n".join([*lines, "", _EXAMPLES])


def _listable(requests: Sequence["Request"]) -> list[str]:
    """Leave out a URL that has storage_options: without them, a reader would take it to another server."""
    from pipeline.store.location import Location

    stores = []
    for location in (Location(request.target, request.storage_options) for request in requests):
        if location.is_local or not location.options:
            stores.append(str(location))
        else:
            remedy = "longrun-report takes them from this command's arguments, after --sweep."
            remark(f"{location} needs storage_options: {remedy}")
    return stores


def _list_stores(stores: Sequence[str], file: Path, dry_run: bool = False) -> None:
    """Write the list, unless the file holds anything that would be lost."""
    listing = os.fsencode("".join(f"{store}\n" for store in stores))
    try:
        if file.is_file() and not set(file.read_bytes().splitlines()) <= set(listing.splitlines()):
            raise InputError(f"--list-stores {file} holds other text. Name a new file, or delete this one.")
        if file.is_dir() or not file.parent.is_dir():
            raise InputError(f"--list-stores {file} is no file in a folder that exists. Name another.")
        if not dry_run:
            file.write_bytes(listing)
    except OSError as error:
        raise InputError(f"Cannot write --list-stores {file}: {error.strerror}. Name another file.") from None


def _command(words: list[str]) -> int:
    parser = sweep_parser()
    for word in words:
        if remedy := _HYDRA_S_OWN.get(word.partition("=")[0]):
            raise InputError(f"{word} is an option of Hydra that this command does not have. {remedy}")
    given, unknown = parser.parse_known_intermixed_args(words)
    if unknown:
        raise InputError(f"{unknown[0]} is no option. Write a setting as key=value, or see --help.")
    if given.help:
        say(_help(parser, config_folders(given.config_dir)))
        return 0

    from pipeline.grid.expansion import config_text, read_sweep

    if given.cfg:
        say(config_text(given.overrides, given.config_dir, given.resolve).removesuffix("\n"))
        return 0
    # Building a prior can mean fitting one, and building a policy can run the user's code.
    sweep = interruptibly(lambda: read_sweep(given.overrides, given.config_dir))

    from pipeline.sweeps import run_requests

    if given.list_stores:
        stores = _listable(sweep.requests)
        _list_stores(stores, given.list_stores, dry_run=True)
    # The stores keep the command that repeats the sweep, which has no part in where they were listed.
    folders = [word for folder in given.config_dir for word in ("--config-dir", folder)]
    status: int = run_requests(*sweep, arguments=[*folders, *given.overrides])
    if given.list_stores and status == 0 and not sweep.dry_run:
        _list_stores(stores, given.list_stores)
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status: 2 for bad input."""
    return run_command(_command, arguments)
