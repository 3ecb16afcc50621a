"""A first run, which compiles its kernels, and `make sweep`'s two commands together."""

import os
import tempfile

from benchmarks.harness import Row, Timing, time_command

FIRST_RUNS = {
    "one cell": ("longrun-sweep",),
    "experiment=paper": ("longrun-sweep", "experiment=paper"),
    "one Gittins index": ("longrun-gittins", "--discount", "0.9"),
    "one cell of policy=gittins": ("longrun-sweep", "policy=gittins"),
    "one cell of policy=cbt": ("longrun-sweep", "policy=cbt"),
}


def rows(quick):
    for case, command in {"--help": ("longrun-sweep", "--help")}.items() if quick else FIRST_RUNS.items():
        with tempfile.TemporaryDirectory() as folder:
            cold = time_command(*command, cwd=folder, env={**os.environ, "NUMBA_CACHE_DIR": folder})
        yield Row("first run, compiling", "command", case, cold, max_seconds=30)
    if not quick:
        with tempfile.TemporaryDirectory() as folder:
            steps = [time_command("longrun-sweep", "experiment=paper", cwd=folder)]
            steps.append(time_command("longrun-report", cwd=folder))
        both = Timing(sum(step.seconds for step in steps), max(step.peak_mb for step in steps))
        yield Row("sweep, then report", "command", "make sweep's commands", both, max_seconds=90, max_mb=500)
