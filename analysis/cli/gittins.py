"""longrun-gittins: one index, a table of them, or those of a Markov chain."""

import argparse
import csv
import math
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, TextIO

from pipeline.checks import InputError, real_number
from pipeline.interrupts import interruptibly
from pipeline.terminal import remark, run_command

_EXAMPLES = """\
examples:
  longrun-gittins --successes 2 --failures 1 --discount 0.9
  longrun-gittins --successes 2 --failures 1 --horizon 100
  longrun-gittins --table 100 --discount 0.99 --out table.csv --heatmap table.png
  longrun-gittins --chain chain.csv --discount 0.75

A chain's file has a row for each state: its chance of moving to each state, then its reward."""
_SUFFIXES = {"out": (".csv", ".zarr"), "heatmap": (".png", ".svg", ".pdf")}
_OPTIONS_OF = {
    "one index": {"discount", "successes", "failures", "a", "b", "tol"},
    "--horizon": {"horizon", "successes", "failures", "a", "b"},
    "--table": {"discount", "table", "a", "b", "tol", "out", "heatmap"},
    "--chain": {"discount", "chain", "out"},
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See longrun-gittins --help.")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="longrun-gittins",
        description="Gittins indices on the per-pull scale. A Bernoulli arm's is certified to within --tol.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
    )
    add = parser.add_argument
    future = parser.add_mutually_exclusive_group(required=True).add_argument
    future("--discount", type=float, help="from 0 to below 1")
    future(
        "--horizon", type=float, metavar="PULLS", help="no discount, and so many pulls left; for one index"
    )
    add("--successes", type=float, metavar="N", help="seen so far (default 0)")
    add("--failures", type=float, metavar="N", help="seen so far (default 0)")
    add("--a", type=float, help="the prior is Beta(a, b) (default 1)")
    add("--b", type=float, help="(default 1)")
    add("--tol", type=float, help="the guaranteed error (default 1e-6)")
    add("--table", "--max-pulls", type=float, metavar="PULLS", help="every state within so many pulls")
    add("--chain", metavar="FILE", help="a Markov chain, as CSV or .xlsx")
    add("--out", type=Path, metavar="PATH", help="write to .csv, or a table to .zarr (default: print CSV)")
    add("--heatmap", type=Path, metavar="FILE", help="draw the table as .png, .svg or .pdf")
    add("--overwrite", action="store_true", help="replace files that exist")
    return parser


def _check_destination(option: str, path: Path, suffixes: Sequence[str], overwrite: bool) -> None:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"--{option} {path} has no known ending. Use {' or '.join(suffixes)}.")
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder, and those are never replaced. Choose another name.")
    if os.path.exists(path) and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or add --overwrite.")


def _save(path: Path, write: Callable[[Path], object]) -> None:
    """Write beside the path and then rename, so that a failure leaves nothing half done."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".longrun-") as folder:
            write(draft := Path(folder, path.name))
            draft.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    remark(f"Wrote {path}")


def _write_csv(header: Sequence[str], rows: Iterable[Iterable[object]], out: Path | None) -> None:
    def write(stream: TextIO) -> None:
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(rows)

    def write_file(path: Path) -> None:
        with path.open("w", encoding="utf-8", newline="") as stream:
            write(stream)

    _save(out, write_file) if out else write(sys.stdout)


def _posterior(successes: float = 0, failures: float = 0, a: float = 1, b: float = 1) -> tuple[float, float]:
    return (
        real_number("a", a, 0, ends="()") + real_number("successes", successes, 0),
        real_number("b", b, 0, ends="()") + real_number("failures", failures, 0),
    )


def _horizon_index(horizon: float, **arm: float) -> None:
    a, b = _posterior(**arm)

    from pipeline.gittins.finite_horizon import INDEX_EXACT_HORIZON, finite_horizon_index

    print(f"{finite_horizon_index(a, b, horizon):.7g}", flush=True)
    what = "That is" if horizon <= INDEX_EXACT_HORIZON else "That is a close upper bound on"
    remark(f"{what} Beta({a:.15g}, {b:.15g})'s index at horizon {horizon:,.0f}, with no discount.")


def _one_index(discount: float, tol: float = 1e-6, **arm: float) -> None:
    a, b = _posterior(**arm)

    from pipeline.gittins import bernoulli_index

    # The index is within half of tol, and rounding it to these places takes no more than the rest.
    index, places = bernoulli_index(a, b, discount, tol), max(math.ceil(-math.log10(tol)), 1)
    print(f"{index:.{places}f}", flush=True)
    remark(f"That is Beta({a:.15g}, {b:.15g})'s index at discount {discount!r}, within {tol:g}.")


def _table(
    discount: float, table: int, out: Path | None = None, heatmap: Path | None = None, **prior: float
) -> None:
    from pipeline.gittins import bernoulli_table

    ds = bernoulli_table(discount, table, **prior)
    if out and out.suffix.lower() == ".zarr":
        from zarr.errors import ZarrUserWarning

        with warnings.catch_warnings(
            action="ignore", category=ZarrUserWarning
        ):  # about consolidated metadata
            _save(out, partial(ds.to_zarr, mode="w-", zarr_format=3))
    elif out or not heatmap:
        size, columns = ds.successes.size, [ds[name].values for name in ds.data_vars]
        lines = (
            zip(*(column[s, : size - s].tolist() for column in columns), strict=True) for s in range(size)
        )
        rows = ((s, f, *values) for s, line in enumerate(lines) for f, values in enumerate(line))
        _write_csv(["successes", "failures", *map(str, ds.data_vars)], rows, out)
    if heatmap:
        from analysis.figures.indices import index_map

        _save(heatmap, index_map(ds).savefig)


def _chain(discount: float, chain: str, out: Path | None = None) -> None:
    from analysis.chain_file import read_chain
    from pipeline.gittins import chain_indices

    states, transitions, rewards = read_chain(chain)
    # A spreadsheet would run a name that starts like a formula.
    names = [re.sub(r"^(?!-\d+$)(?=[-=+@])", "'", name) for name in states]
    _write_csv(
        ["state", "index"],
        zip(names, chain_indices(transitions, rewards, discount).tolist(), strict=True),
        out,
    )


def _run(overwrite: bool = False, **options: Any) -> None:
    job = next((f"--{name}" for name in ("horizon", "chain", "table") if name in options), "one index")
    if job == "--horizon" and (stray := sorted(options.keys() - _OPTIONS_OF[job])):
        raise InputError(f"--{stray[0]} has no meaning with --horizon. Leave it out, or use --discount.")
    if stray := sorted(options.keys() - _OPTIONS_OF[job]):
        homes = " or ".join(name for name, allowed in _OPTIONS_OF.items() if stray[0] in allowed)
        raise InputError(f"--{stray[0]} has no meaning for {job}. Leave it out, or ask for {homes}.")
    for option in _SUFFIXES.keys() & options.keys():
        suffixes = (".csv",) if job == "--chain" else _SUFFIXES[option]
        _check_destination(option, options[option], suffixes, overwrite)
    jobs: dict[str, Callable[..., None]] = {
        "one index": _one_index,
        "--horizon": _horizon_index,
        "--table": _table,
        "--chain": _chain,
    }
    jobs[job](**options)


def _command(words: list[str]) -> None:
    options = vars(_parser().parse_args(words))
    interruptibly(partial(_run, **options))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status: 2 for bad input."""
    return run_command(_command, arguments)
