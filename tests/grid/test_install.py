"""Installed outside the checkout, the command works in an empty folder."""

import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import xarray as xr

ROOT = Path(__file__).parents[2]
PACKAGED = ("pyproject.toml", "README.md", ".gitignore", "pipeline", "analysis", "conf")


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A git repository of the working tree's package, committed or not."""
    copy = tmp_path / "source"
    copy.mkdir()
    for name in PACKAGED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, copy / name)
    git = ("git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--no-verify", "-m", "Package"]):
        run(*git, *step)
    return copy


@pytest.mark.heavy
def test_a_wheel_and_a_git_url_each_give_a_working_command(source, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    commands = tmp_path / "venv" / "bin"
    run(commands / "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path / "wheels", source)
    (wheel,) = (tmp_path / "wheels").glob("*.whl")

    for name, package in (("wheel", wheel), ("git", f"git+{source.as_uri()}")):
        run(commands / "pip", "install", "--no-compile", "-c", ROOT / "constraints.txt", package)
        empty = tmp_path / name
        empty.mkdir()
        run(commands / "longrun-sweep", "experiment=smoke", cwd=empty)
        (store,) = (empty / "results").glob("smoke-*.zarr")
        assert xr.open_zarr(store).successes.notnull().all().compute()
        assert "400 arms" in run(
            commands / "longrun-sweep", "experiment=empirical", "dry_run=true", cwd=empty
        )
        run(commands / "longrun-report", store, "--out", "report", cwd=empty)
        assert list((empty / "report").glob("*.html"))
        run(commands / "pip", "uninstall", "--yes", "longrun-bandits")


def test_every_library_whose_private_modules_are_imported_is_capped():
    requirements = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    capped = {re.split(r"[-\[>]", line)[0] for line in requirements if "<" in line}
    private = re.compile(r"^ *(?:from|import) (\w+)(?:\.\w+)*?\.(?:_|core\b)", re.MULTILINE)
    files = [*ROOT.glob("pipeline/**/*.py"), *ROOT.glob("analysis/**/*.py")]
    used = {library for file in files for library in private.findall(file.read_text(encoding="utf-8"))}

    assert {"hydra", "numba"} <= used <= capped
