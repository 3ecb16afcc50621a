"""A first run, which compiles its kernels, `make sweep`'s two commands, and two ways of stopping."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.harness import Row, Timing, time_call, time_command

# Each with its target in seconds.
FIRST_RUNS = {
    "experiment=smoke": (("longrun-sweep", "experiment=smoke"), 20),
    "one cell": (("longrun-sweep",), 30),
    "one Gittins index": (("longrun-gittins", "--discount", "0.9"), 30),
    "one cell of policy=gittins": (("longrun-sweep", "policy=gittins"), 30),
    "one cell of policy=cbt": (("longrun-sweep", "policy=cbt"), 30),
}
THOMPSON = "longrun-sweep policy=thompson horizon=1e9 replicates=2"
SLOW_COMMANDS = (
    f"{THOMPSON} cluster=inline",
    f"{THOMPSON} cluster.workers=2",
    "longrun-gittins --discount 0.999999 --tol 1e-7",
)
SECONDS_BEFORE_CTRL_C = 10


def _cold(folder):
    return {"cwd": folder, "env": {**os.environ, "NUMBA_CACHE_DIR": folder}}


def sweep_and_report_rows():
    case = "make sweep's commands"
    with tempfile.TemporaryDirectory() as cache:
        for is_first in (True, False):
            with tempfile.TemporaryDirectory() as folder:
                options = _cold(cache) | {"cwd": folder}
                sweep = time_command("longrun-sweep", "experiment=paper", **options)
                report = time_command("longrun-report", **options)
            both = Timing(sweep.seconds + report.seconds, max(sweep.peak_mb, report.peak_mb))
            if is_first:
                yield Row("first run, compiling", "command", "experiment=paper", sweep, max_seconds=30)
                yield Row("first run, compiling", "command", case, both, max_seconds=60)
            else:
                yield Row("sweep, then report", "command", case, both, max_seconds=30, max_mb=500)


def over_budget_row():
    """A first run measures a cell that a guess puts at seconds, and refuses it."""
    line = "prior.high=0.9 policy=alpha_rate horizon=1e15 cluster=inline"

    def refuse():
        with tempfile.TemporaryDirectory() as folder:
            command = [Path(sys.executable).with_name("longrun-sweep"), *line.split()]
            done = subprocess.run(command, capture_output=True, text=True, timeout=300, **_cold(folder))
        assert done.returncode == 2
        assert "policy.max_horizon=" in done.stderr

    return Row(
        "refuse a measured cost", "command", line, time_call(refuse, repeats=1, warm=False), max_seconds=60
    )


def ctrl_c_row(line):
    name, *words = line.split()
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            [Path(sys.executable).with_name(name), *words],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process,
    ):
        time.sleep(SECONDS_BEFORE_CTRL_C)
        began = time.perf_counter()
        process.send_signal(signal.SIGINT)
        assert process.wait() == 128 + signal.SIGINT
        return Row("stop after Ctrl-C", "command", line, Timing(time.perf_counter() - began), max_seconds=2)


def rows(quick):
    for case, (command, target) in (
        {"--help": (("longrun-sweep", "--help"), 30)} if quick else FIRST_RUNS
    ).items():
        with tempfile.TemporaryDirectory() as folder:
            cold = time_command(*command, **_cold(folder))
        yield Row("first run, compiling", "command", case, cold, max_seconds=target)
    if not quick:
        yield from sweep_and_report_rows()
        yield over_budget_row()
        yield from map(ctrl_c_row, SLOW_COMMANDS)
