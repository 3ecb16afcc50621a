"""The kernel cache is never stale, and whatever is wrong with it, the run goes on."""

import os
import platform
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pipeline

CALLER = """from pipeline import callee
from pipeline.kernels import jit
@jit.kernel
def run(pair):
    return callee.value() + pair.first
"""
CALLEE = "from pipeline.kernels.jit import helper\n@helper\ndef value():\n    return {}\n"
SCRIPT = """from collections import namedtuple
from pipeline.caller import run
Pair = namedtuple("Pair", "{}")
print(run(Pair(0, 10)))
"""


class Package:
    """A copy of the package's top level, with one kernel, which returns 1."""

    def __init__(self, folder, cache):
        self.folder, self.cache = folder, cache
        source = Path(pipeline.__file__).parent
        for part in ("kernels", "console"):
            shutil.copytree(source / part, folder / "pipeline" / part)
        for module in source.glob("*.py"):
            shutil.copy(module, folder / "pipeline")
        self.write(__init__="", caller=CALLER, callee=CALLEE.format(1))

    def write(self, **modules):
        for name, source in modules.items():
            (self.folder / f"pipeline/{name}.py").write_text(source)

    def start(self, fields="first second", preexec_fn=None, **variables):
        return subprocess.Popen(
            [sys.executable, "-B", "-c", SCRIPT.format(fields)],
            cwd=self.folder,
            env=os.environ | {"NUMBA_CACHE_DIR": str(self.cache)} | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=preexec_fn,
        )

    def run(self, **options):
        return outcome(self.start(**options))

    def files(self):
        return [path for path in self.cache.rglob("*") if path.is_file()]


def outcome(process):
    """Return the kernel's value, and whether it was compiled."""
    printed, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    assert len(errors.splitlines()) <= 1, errors
    return int(printed), "Compiling" in errors


@pytest.fixture
def package(tmp_path):
    return Package(tmp_path / "here", tmp_path / "cache")


def test_only_a_change_that_bears_on_a_kernel_recompiles_it(package, tmp_path):
    assert package.run() == (1, True)
    elsewhere = Package(tmp_path / "elsewhere", package.cache)
    elsewhere.write(__init__="# edited", unrelated="x = 1")
    assert elsewhere.run() == (1, False)
    assert package.run(fields="second first") == (11, True)
    package.write(callee=CALLEE.format(2))
    assert package.run() == (2, True)


def test_a_damaged_entry_is_compiled_again_and_mended(package):
    package.run()
    for harm in (lambda content: b"", lambda content: content[:-200] + bytes(100) + content[-100:]):
        for file in package.files():
            file.write_bytes(harm(file.read_bytes()))
        assert package.run() == (1, True)
    assert package.run() == (1, False)


def test_a_full_disk_costs_only_the_cache(package):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    assert package.run(preexec_fn=fill_the_disk) == (1, True)
    assert package.files() == []


def test_a_cache_whose_entries_cannot_be_written_costs_only_itself(package):
    """A folder stands where a file belongs, and then the reverse, which stops root too."""
    package.run()
    for file in package.files():
        file.unlink()
        file.mkdir()
    assert package.run() == (1, True)
    package.cache = package.folder / "pipeline/caller.py/cache"
    assert package.run() == (1, True)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 CPU")
def test_two_kinds_of_cpu_share_no_file(package):
    other = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ""}
    package.run()
    ours = {file: file.read_bytes() for file in package.files()}

    assert package.run(**other) == (1, True)
    assert {file: file.read_bytes() for file in ours} == ours
    assert package.run(**other) == (1, False)


def test_of_processes_that_start_together_one_compiles(package):
    assert sorted(map(outcome, [package.start() for _ in range(3)])) == [(1, False), (1, False), (1, True)]
