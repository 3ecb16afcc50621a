"""Prints the benchmark table: `python -m benchmarks [NAME …]`. Exits with status 1 if a target is missed."""

import argparse
import multiprocessing
import pkgutil
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

NAMES = [
    m.name.removeprefix("bench_")
    for m in pkgutil.iter_modules([str(Path(__file__).parent)])
    if "bench_" in m.name
]
HEADER = ["Feature", "Interface", "Case", "Time", "Peak MB", "Baseline", "Its time", "Ratio", "Target"]


def duration(seconds):
    scale, unit = next(((s, u) for s, u in [(1, "s"), (1e-3, "ms")] if seconds >= s), (1e-6, "µs"))
    return f"{float(f'{seconds / scale:.3g}'):g} {unit}"


def line(cells):
    return f"| {' | '.join(cells)} |"


def print_rows(name, quick):
    """Print one benchmark's rows, and return how many targets it missed."""
    missed = 0
    for row in import_module(f"benchmarks.bench_{name}").rows(quick):
        versus = (
            [duration(row.theirs.seconds), f"{float(f'{row.speedup:.3g}'):g}x"] if row.theirs else ["", ""]
        )
        targets = ", ".join(target if met else f"MISSED {target}" for target, met in row.targets.items())
        ours = [duration(row.ours.seconds), f"{row.ours.peak_mb:.0f}" if row.ours.peak_mb > 0 else ""]
        print(line([row.feature, row.interface, row.case, *ours, row.baseline, *versus, targets]), flush=True)
        missed += sum(not met for met in row.targets.values())
    return missed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; all by default")
    parser.add_argument("--quick", action="store_true", help="tiny inputs, to check that the benchmarks run")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"unknown benchmark {', '.join(unknown)}; use any of {', '.join(NAMES)}")
    print(line(HEADER), line(["---"] * len(HEADER)), sep="\n", flush=True)
    missed = 0
    for name in arguments.names or NAMES:
        # A fresh process each, so that one's memory is not charged to the next.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
            missed += fresh.submit(print_rows, name, arguments.quick).result()
    return int(missed > 0 and not arguments.quick)
