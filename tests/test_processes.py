"""The commands and Python's entry points as processes: signals, closed pipes and plain terminals."""

import contextlib
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from pipeline.console.interrupts import Computation, Interrupted, interruptibly
from pipeline.sweeps import open_store
from tests.sweeps.support import is_gone, wait_for

ROOT = Path(__file__).parent.parent
COMMANDS = Path(sys.executable).parent
# A busy machine stretches the wall time, so the 2 s are held to CPU time. bench_start.py gives the former.
PATIENCE_SECONDS = 30
RULES = """
def endless(successes, failures, run, arm):
    x = 0.5
    while arm == 777 and x < 1:  # not among the counts that a rule is tried out on
        x = 3.9 * x * (1 - x)
    return x > 0.5
"""
THOMPSON = "policy=thompson horizon=1e9 replicates=2 exact=false store=s.zarr"
IN_PYTHON = """
import pipeline, sys
from pipeline.policies import Custom
from pipeline.priors import Uniform
from my_rules import endless
try:
    pipeline.{}(Uniform(), Custom(endless), 1000, 2)
except KeyboardInterrupt:
    sys.exit(130)
"""
# Says when a kernel has been entered and has not returned for half a second of CPU time, once a path exists.
WATCHER = """
import pathlib, sys, threading, time
def watch():
    seen = set()
    while True:
        frames = [frame for thread, frame in sys._current_frames().items() if thread != threading.get_ident()]
        ours = [frame for frame in frames if "pipeline" in frame.f_code.co_filename.split("/")]
        now = set((frame, frame.f_lasti) for frame in ours if "cache" not in frame.f_code.co_filename)
        if now & seen and pathlib.Path({once!r}).exists():
            return pathlib.Path("stuck").touch()
        seen, until = now, time.process_time() + 0.5
        while time.process_time() < until:
            time.sleep(0.05)
threading.Thread(target=watch, daemon=True).start()
"""


@pytest.fixture(autouse=True)
def _in_a_folder_with_an_endless_rule(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("conf/policy").mkdir(parents=True)
    Path("conf/policy/endless.yaml").write_text("_target_: my_rules.endless")
    Path("my_rules.py").write_text(RULES)


def entry(command, words):
    line = [str(COMMANDS / f"longrun-{command}"), *words.split()]
    return f"import runpy; sys.argv = {line}; runpy.run_path(sys.argv[0], run_name='__main__')"


def cpu_seconds_of_children():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def stop_inside_a_kernel(code, number, once="."):
    """Return the exit status, and what was printed on stderr."""
    used = cpu_seconds_of_children()
    with psutil.Popen(
        [sys.executable, "-c", WATCHER.format(once=once) + code],
        stderr=subprocess.PIPE,
        text=True,
        # A shell ignores SIGINT on behalf of its background jobs, as this test run may be.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_for(lambda: Path("stuck").exists() or process.poll() is not None, 300)
            assert process.poll() is None, process.stderr.read()
            children = process.children(recursive=True)
            used += sum(sum(each.cpu_times()[:4]) for each in (process, *children))
            process.send_signal(number)
            _, errors = process.communicate(timeout=PATIENCE_SECONDS)
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    assert cpu_seconds_of_children() - used < 2
    assert "Traceback" not in errors
    assert all(map(is_gone, children))
    return process.returncode, errors


@pytest.mark.parametrize(
    ("words", "number"),
    [
        ("-cd conf policy=endless horizon=1000 store=s.zarr", signal.SIGTERM),
        pytest.param(f"{THOMPSON} cluster=inline", signal.SIGINT, marks=pytest.mark.heavy),
        pytest.param(f"{THOMPSON} cluster=inline", signal.SIGTERM, marks=pytest.mark.heavy),
    ],
)
def test_a_sweep_stops_inside_a_kernel_and_leaves_its_store_in_order(words, number):
    status, errors = stop_inside_a_kernel(entry("sweep", words), number, once="s.zarr/bookkeeping")

    assert status == 128 + number
    assert errors.splitlines()[-1].startswith("Stopped.")
    assert not Path("s.zarr/bookkeeping/writers").exists()
    assert open_store("s.zarr").status.values.tolist() == [["pending"]]


@pytest.mark.heavy
def test_a_sweep_that_is_stopped_while_it_measures_its_cost_writes_nothing():
    status, errors = stop_inside_a_kernel(entry("sweep", f"{THOMPSON} cluster=inline"), signal.SIGINT)

    assert status == 128 + signal.SIGINT
    assert errors.splitlines()[-1] == "Stopped. Nothing was written."
    assert not Path("s.zarr").exists()


@pytest.mark.heavy
def test_an_index_stops_inside_its_kernel():
    code = entry("gittins", "--discount 0.999999 --tol 1e-7")
    assert stop_inside_a_kernel(code, signal.SIGTERM)[0] == 128 + signal.SIGTERM


@pytest.mark.heavy
@pytest.mark.parametrize("function", ["simulate", "sweep"])
def test_python_gets_its_keyboard_interrupt_from_inside_a_rule_that_never_returns(function):
    assert stop_inside_a_kernel(IN_PYTHON.format(function), signal.SIGINT)[0] == 130


def test_an_abandoned_computation_cleans_up_and_ends():
    began = threading.Event()

    def endless():
        with Path("draft").open("w") as draft, contextlib.ExitStack() as cleaning:
            cleaning.callback(draft.write, "cleaned up")
            began.set()
            while True:
                time.sleep(0.001)

    computation = Computation(endless)
    computation.start()
    began.wait()
    computation.abandon()

    assert isinstance(computation.exception(PATIENCE_SECONDS), Interrupted)
    assert Path("draft").read_text() == "cleaned up"


def test_a_computation_s_error_is_raised_in_the_caller():
    with pytest.raises(ZeroDivisionError):
        interruptibly(lambda: 1 / 0)


def longrun(command, words, **options):
    return subprocess.run([COMMANDS / f"longrun-{command}", *words.split()], timeout=600, **options)


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


SMALL = "horizon=100 replicates=3 policy.k=1,2 cluster=inline store=s.zarr"


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("sweep", "--help"),
        ("sweep", "--cfg job"),
        ("report", "--help"),
        ("gittins", "--table 3 --discount 0.5"),
    ],
)
def test_a_closed_pipe_draws_no_complaint(command, words, closed_pipe):
    done = longrun(command, words, stdout=closed_pipe, stderr=subprocess.PIPE, text=True)

    assert done.returncode in (0, 128 + signal.SIGPIPE)
    assert [line for line in done.stderr.splitlines() if not line.startswith("Compiling")] == []


def test_bad_input_keeps_its_status_when_nobody_reads_the_error(closed_pipe):
    assert longrun("sweep", "policy.k=0", stderr=closed_pipe).returncode == 2


def test_a_sweep_finishes_though_nobody_reads_it(closed_pipe):
    assert longrun("sweep", SMALL, stdout=closed_pipe, stderr=closed_pipe).returncode == 0
    assert (open_store("s.zarr").status == "done").all()


@pytest.fixture
def in_ascii():
    environment = os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    return {"env": environment, "capture_output": True, "check": True}


def test_an_ascii_terminal_gets_symbols_spelled_out_and_names_as_they_are(in_ascii):
    printed = longrun("sweep", "policy.k=1,2 dry_run=true store=é.zarr", **in_ascii).stdout

    assert b"1 prior x 2 policies" in printed
    assert "é.zarr".encode() in printed
    assert longrun("sweep", "--help", **in_ascii).stdout.isascii()


@pytest.mark.heavy
def test_a_report_survives_an_ascii_terminal_and_a_closed_pipe(in_ascii, closed_pipe):
    longrun("sweep", SMALL, **in_ascii)

    assert b"Report: " in longrun("report", "", **in_ascii).stdout
    assert longrun("report", "--out piped", stdout=closed_pipe, stderr=subprocess.PIPE).stderr == b""
    assert list(Path("piped").glob("*.html"))


def test_tests_run_outside_the_checkout(monkeypatch):
    monkeypatch.undo()
    assert not Path.cwd().is_relative_to(ROOT)
