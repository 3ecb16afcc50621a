"""The Makefile, on an environment whose commands only record their arguments."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
RECORDER = """#!{python}
import json, os, pathlib, sys
name, *words = sys.argv
name = os.path.basename(name)
with open({log!r}, "a") as log:
    print(json.dumps([name, *words]), file=log)
if name == "python" and words[0] == "-I":
    os.execv(sys.executable, [sys.executable, *words])
if name == "longrun-sweep" and "fail" in words:
    sys.exit(2)
if name == "longrun-sweep" and "dry_run=true" not in words:
    listed = "" if "+storage_options.a=b" in words else "first.zarr\\nsecond one.zarr\\n"
    pathlib.Path(words[1]).write_text(listed)
"""

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


def run_make(*words):
    ours = ("MAKE", "MFLAGS", "ARGS", "STORE", "CLUSTER", "EXPERIMENT")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(ours)}
    return subprocess.run(["make", "-C", ROOT, *words], env=environment, capture_output=True, text=True)


@pytest.fixture
def make(tmp_path):
    """Run make, and return the commands that it ran."""
    folder, log = tmp_path / "venv" / "bin", tmp_path / "log"
    folder.mkdir(parents=True)
    for name in ("python", "pip", "pytest", "ruff", "mypy", "longrun-sweep", "longrun-report"):
        (folder / name).write_text(RECORDER.format(python=f"{sys.executable} -S", log=str(log)))
        (folder / name).chmod(0o755)

    def run(*words, status=0):
        log.write_text("")
        done = run_make(f"VENV={folder.parent}", *words)
        assert done.returncode == status, done.stderr
        return [call for call in map(json.loads, log.read_text().splitlines()) if call[1:2] != ["-I"]]

    return run


def test_sweep_installs_once_and_reports_on_each_store(make):
    install, sweep, *reports = make("sweep")
    assert install[-4:] == ["-c", "constraints.txt", "-e", "."]
    assert sweep[3:] == ["experiment=paper"]
    assert reports == [["longrun-report", "first.zarr"], ["longrun-report", "second one.zarr"]]
    assert [call[0] for call in make("sweep", "ARGS=dry_run=true")] == ["longrun-sweep"]
    assert [call[0] for call in make("sweep", "ARGS=fail", status=2)] == ["longrun-sweep"]


def test_a_url_with_storage_options_is_reported_on_through_the_sweeps_arguments(make):
    _, sweep, report = make("sweep", "STORE=s3://bucket/a.zarr", "ARGS=+storage_options.a=b")
    assert report == ["longrun-report", "--sweep", *sweep[3:]]


def test_args_and_store_arrive_as_typed(make):
    words = [
        "policy.k=range(1,7)",
        "prior.values=[0.1,0.9]",
        "a=${seed}",
        "policy=glob(*)",
        "~b",
        "c=$(d);#`e`",
    ]
    typed = f"ARGS={' '.join(words)} 'f=two words' g=\"it's\""
    sweep = make("sweep", typed, "STORE=my run/${seed}'s.zarr", "CLUSTER=slurm", "EXPERIMENT=")[1]
    assert sweep[3:] == ["cluster=slurm", "store=my run/${seed}'s.zarr", *words, "f=two words", "g=it's"]


@pytest.mark.parametrize(
    ("words", "extra", "last"),
    [
        (["report", "STORE=s3://bucket/a.zarr"], ".[s3]", ["longrun-report", "s3://bucket/a.zarr"]),
        (["sweep", "ARGS=store=s3://bucket/a.zarr"], ".[s3]", ["longrun-report", "second one.zarr"]),
        (["report"], ".", ["longrun-report"]),
        (["verify"], ".[test]", ["pytest", "-n", "auto", "--maxprocesses", "4", "-m", "heavy"]),
        (["check"], ".[test]", ["mypy"]),
        (["bench", "ARGS=grid"], ".[bench]", ["python", "-m", "benchmarks", "grid"]),
    ],
)
def test_a_target_installs_only_what_it_needs(make, words, extra, last):
    calls = make(*words)
    assert (calls[0][-1], calls[-1]) == (extra, last)


def test_an_unusable_python_is_named(tmp_path):
    done = run_make("test", f"VENV={tmp_path / 'venv'}", "PYTHON=false")
    assert "needs Python 3.11 or later" in done.stderr
    assert not (tmp_path / "venv").exists()
