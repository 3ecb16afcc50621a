"""Prints the benchmark table: `python -m benchmarks [NAME …]`.

It fails on a wrong answer, or on a missed target that the manual does not list.
"""

import argparse
import multiprocessing
import pkgutil
import re
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatchcase
from importlib import import_module
from pathlib import Path

NAMES = [
    m.name.removeprefix("bench_")
    for m in pkgutil.iter_modules([str(Path(__file__).parent)])
    if "bench_" in m.name
]
MANUAL = Path(__file__).parents[1] / "docs/methods/performance.md"
HEADER = ["Feature", "Interface", "Case", "Time", "Peak MB", "Baseline", "Its time", "Ratio", "Target"]


def duration(seconds):
    scale, unit = next(((s, u) for s, u in [(1, "s"), (1e-3, "ms")] if seconds >= s), (1e-6, "µs"))
    return f"{float(f'{seconds / scale:.3g}'):g} {unit}"


def line(cells):
    return f"| {' | '.join(cells)} |"


def known_misses():
    """Return the patterns in the last column of the manual's table of shortfalls."""
    table = MANUAL.read_text(encoding="utf-8").partition("## Where it falls short")[2]
    return re.findall(r"`(.+?)`", " ".join(re.findall(r"\| ([^|]*) \|$", table, re.MULTILINE)))


def outcomes(row, known):
    """Yield each target as it is printed, and whether it is a miss that the manual does not list."""
    for target, met in row.targets.items():
        is_listed = any(fnmatchcase(f"{row.feature}; {row.case}; {target}", pattern) for pattern in known)
        if met:
            yield target, False
        else:
            yield f"MISSED {target} ({'known' if is_listed else 'NEW'})", not is_listed


def print_rows(name, quick):
    """Print one benchmark's rows, and return how many targets it newly missed."""
    missed, known = 0, known_misses()
    for row in import_module(f"benchmarks.bench_{name}").rows(quick):
        versus = (
            [duration(row.theirs.seconds), f"{float(f'{row.speedup:.3g}'):g}x"] if row.theirs else ["", ""]
        )
        judged = dict(outcomes(row, known))
        targets = ", ".join(judged)
        ours = [duration(row.ours.seconds), f"{row.ours.peak_mb:.0f}" if row.ours.peak_mb > 0 else ""]
        print(line([row.feature, row.interface, row.case, *ours, row.baseline, *versus, targets]), flush=True)
        missed += sum(judged.values())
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
