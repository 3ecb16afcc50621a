"""longrun-gittins: the indices of a Beta or Normal arm, a Markov chain, or a restless arm."""

import argparse
import math
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from analysis.cli.outputs import check_destination, save, write_csv
from pipeline.checks import InputError, real_number
from pipeline.console.interrupts import interruptibly
from pipeline.console.terminal import remark, run_command

_EXAMPLES = """\
examples:
  longrun-gittins --successes 2 --failures 1 --discount 0.9
  longrun-gittins --successes 2 --failures 1 --horizon 100
  longrun-gittins --table 100 --discount 0.99 --out table.csv --heatmap table.png
  longrun-gittins --chain chain.csv --discount 0.75
  longrun-gittins --normal --mean 1.2 --pulls 5 --sigma 2 --discount 0.99
  longrun-gittins --whittle passive.csv active.csv

A chain's file has a row for each state: its chance of moving to each state, then its reward."""
_SUFFIXES = {"out": (".csv", ".zarr"), "heatmap": (".png", ".svg", ".pdf")}
_OPTIONS_OF = {
    "one index": {"discount", "successes", "failures", "a", "b", "tol"},
    "--horizon": {"horizon", "successes", "failures", "a", "b"},
    "--table": {"discount", "table", "a", "b", "tol", "out", "heatmap"},
    "--chain": {"discount", "chain", "out"},
    "--normal": {"discount", "normal", "mean", "pulls", "sigma"},
    "--normal --table": {"discount", "normal", "table", "mean", "sigma", "out"},
    "--whittle": {"discount", "whittle", "out"},
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See longrun-gittins --help.")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="longrun-gittins",
        description="Gittins and Whittle indices, on the per-pull scale.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        argument_default=argparse.SUPPRESS,
    )
    add = parser.add_argument
    future = parser.add_mutually_exclusive_group().add_argument
    future("--discount", type=float, help="from 0 to below 1; for --whittle, up to its default of 1")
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
    add("--normal", action="store_true", help="Normal rewards, with the belief N(mean, sigma²/pulls)")
    add("--mean", type=float, help="(default 0)")
    add("--pulls", type=float, help="(default 1)")
    add("--sigma", type=float, help="a reward's standard deviation (default 1)")
    add(
        "--whittle",
        nargs=2,
        metavar=("PASSIVE", "ACTIVE"),
        help="a restless arm: a chain's file for each action",
    )
    add("--out", type=Path, metavar="PATH", help="write to .csv, or a table to .zarr (default: print CSV)")
    add("--heatmap", type=Path, metavar="FILE", help="draw the table as .png, .svg or .pdf")
    add("--overwrite", action="store_true", help="replace files that exist")
    return parser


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


def _save_zarr(ds: Any, out: Path) -> None:
    from zarr.errors import ZarrUserWarning

    with warnings.catch_warnings(action="ignore", category=ZarrUserWarning):  # about consolidated metadata
        save(out, partial(ds.to_zarr, mode="w-", zarr_format=3))


def _table(
    discount: float, table: int, out: Path | None = None, heatmap: Path | None = None, **prior: float
) -> None:
    from pipeline.gittins import bernoulli_table

    ds = bernoulli_table(discount, table, **prior)
    if out and out.suffix.lower() == ".zarr":
        _save_zarr(ds, out)
    elif out or not heatmap:
        size, columns = ds.successes.size, [ds[name].values for name in ds.data_vars]
        lines = (
            zip(*(column[s, : size - s].tolist() for column in columns), strict=True) for s in range(size)
        )
        rows = ((s, f, *values) for s, line in enumerate(lines) for f, values in enumerate(line))
        write_csv(["successes", "failures", *map(str, ds.data_vars)], rows, out)
    if heatmap:
        from analysis.figures.indices import index_map

        save(heatmap, index_map(ds).savefig)


def _normal_index(discount: float, mean: float = 0, pulls: float = 1, sigma: float = 1) -> None:
    from pipeline.gittins import normal_index

    index = normal_index(mean, pulls, discount, sigma)
    # Six digits of what the index adds to the mean.
    places = max(5 - math.floor(math.log10(index - mean)), 1) if index > mean else 15
    print(f"{index:.{places}f}", flush=True)
    remark(f"That is the index of N({mean:.15g}, {sigma:.15g}²/{pulls:.15g}) at discount {discount!r}.")


def _normal_table(discount: float, table: int, out: Path | None = None, **belief: float) -> None:
    from pipeline.gittins import normal_table

    ds = normal_table(discount, table, **belief)
    if out and out.suffix.lower() == ".zarr":
        _save_zarr(ds, out)
    else:
        write_csv(["pulls", "index"], zip(ds["pulls"].values, ds["index"].values.tolist(), strict=True), out)


def _write_indices(states: Sequence[str], indices: Any, out: Path | None) -> None:
    write_csv(["state", "index"], zip(states, indices.tolist(), strict=True), out)


def _chain(discount: float, chain: str, out: Path | None = None) -> None:
    from pipeline.gittins import chain_indices
    from pipeline.gittins.chains.files import read_chain

    states, transitions, rewards = read_chain(chain)
    _write_indices(states, chain_indices(transitions, rewards, discount), out)


def _whittle(whittle: Sequence[str], discount: float = 1, out: Path | None = None) -> None:
    from pipeline.gittins import whittle_indices
    from pipeline.gittins.chains.files import read_restless_arm

    passive, active = read_restless_arm(*whittle)
    arm = passive.transitions, active.transitions, passive.rewards, active.rewards
    _write_indices(passive.states, whittle_indices(*arm, discount, names=passive.states), out)


_JOBS: dict[str, Callable[..., None]] = {
    "one index": _one_index,
    "--horizon": _horizon_index,
    "--table": _table,
    "--chain": _chain,
    "--normal": _normal_index,
    "--normal --table": _normal_table,
    "--whittle": _whittle,
}


def _job(options: dict[str, Any]) -> str:
    """Return the job that the options ask for, or refuse one that has no meaning for it."""
    asked = (f"--{name}" for name in ("horizon", "whittle", "chain", "normal", "table") if name in options)
    job = next(asked, "one index")
    if job == "--normal" and "table" in options:
        job += " --table"
    if job not in ("--horizon", "--whittle") and "discount" not in options:
        raise InputError("One of the arguments --discount --horizon is required. See longrun-gittins --help.")
    if stray := sorted(options.keys() - _OPTIONS_OF[job]):
        if job == "--horizon":
            raise InputError(f"--{stray[0]} has no meaning with --horizon. Leave it out, or use --discount.")
        homes = " or ".join(name for name, allowed in _OPTIONS_OF.items() if stray[0] in allowed)
        raise InputError(f"--{stray[0]} has no meaning for {job}. Leave it out, or ask for {homes}.")
    return job


def _run(overwrite: bool = False, **options: Any) -> None:
    job = _job(options)
    for option in _SUFFIXES.keys() & options.keys():
        check_destination(
            option, options[option], _SUFFIXES[option] if "table" in options else (".csv",), overwrite
        )
    options.pop("normal", None)
    _JOBS[job](**options)


def _command(words: list[str]) -> None:
    options = vars(_parser().parse_args(words))
    interruptibly(partial(_run, **options))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status: 2 for bad input."""
    return run_command(_command, arguments)
