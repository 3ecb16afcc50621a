"""longrun-report: its arguments, its errors, and the commands that the page shows."""

import re
import shlex
import shutil
import subprocess
import sys
from html import unescape
from pathlib import Path

import pytest
import xarray as xr

import analysis
from analysis.cli.report import main
from pipeline import cli
from tests.analysis.report_support import small_sweep


def test_the_command_takes_the_latest_store_or_several(tmp_path, monkeypatch, capsys, few_figures):
    monkeypatch.chdir(tmp_path)
    assert cli.main(["horizon=100", "replicates=0", "cluster=inline", "store=a b.zarr"]) == 0
    shutil.copytree("a b.zarr", "c.zarr")

    assert main([]) == main(["a b.zarr", "c.zarr/", "--out", "both", "--format", "svg"]) == 0

    pages = {page.parent.as_posix() for page in Path().rglob("report.html")}
    assert pages == {"a b-report", "both/a b-report", "both/c-report"}
    assert (tmp_path / "a b-report/figures/gap.png").exists()
    assert "How well does Fixed run, k = 1 do on Uniform(0, 1)?\n" in capsys.readouterr().out


def test_the_commands_on_the_page_work_when_pasted(tmp_path, monkeypatch, few_figures):
    monkeypatch.chdir(tmp_path)
    Path("lists").mkdir()
    settings = ["policy.k=range(1,3)", "horizon=100", "replicates=0", "cluster=inline", "store=a b.zarr"]
    assert cli.main(["--list-stores", "lists/stores", *settings]) == 0
    assert main(["a b.zarr", "--out", "my report", "--format", "svg"]) == 0
    written = Path("my report/tables/answer.csv").read_bytes()
    html = Path("my report/report.html").read_text(encoding="utf-8")
    (sweeps, *sweep), (reports, *report) = (
        shlex.split(unescape(line)) for line in re.findall("<pre>(.*?)</pre>", html)
    )
    for folder in ("lists", "a b.zarr", "my report"):
        shutil.rmtree(folder)

    assert (sweeps, cli.main(sweep), reports, main(report)) == ("longrun-sweep", 0, "longrun-report", 0)
    assert Path("my report/tables/answer.csv").read_bytes() == written
    assert [file.name for file in Path("my report/figures").iterdir()] == ["gap.svg"]


def test_the_command_takes_stores_and_their_options_from_a_sweeps_arguments(
    tmp_path, monkeypatch, capsys, few_figures
):
    monkeypatch.chdir(tmp_path)
    given, real = [], analysis.opening.open_sweep
    monkeypatch.setattr(analysis.opening, "open_sweep", lambda *a: given.append(a) or real(*a))
    url = f"memory://{tmp_path.name}/s.zarr"
    sweep = ["-m", "horizon=10", "replicates=0", "cluster=inline", "+storage_options.secret=hunter2"]
    assert cli.main([*sweep, f"store={url}"]) == 0

    assert main(["--format", "svg", "--sweep", *sweep, f"store={url}"]) == 0
    assert main([url, "--format", "svg", "--sweep", sweep[-1]]) == 0

    assert given == [(url, {"secret": "hunter2"})] * 2
    assert Path("results/s-report/report.html").exists()
    written = b"".join(file.read_bytes() for file in Path().rglob("*.*") if file.is_file())
    assert b"hunter2" not in written + "".join(capsys.readouterr()).encode()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "No sweep has been run"),
        (["--sweep", "horizon=10", "--out", "out"], "before --sweep"),
        (["nowhere.zarr"], "no sweep's store"),
        (["other.zarr"], "not a sweep's"),
        (["s.zarr", "--out", "file"], "Cannot write the report"),
        (["s.zarr", "elsewhere/s.zarr", "--out", "out"], "would both report"),
        (["damaged.zarr"], "damaged"),
    ],
)
def test_bad_input_gets_a_short_error(tmp_path, monkeypatch, capsys, arguments, message, few_figures):
    monkeypatch.chdir(tmp_path)
    small_sweep("s.zarr", horizon=1)
    shutil.copytree("s.zarr", "damaged.zarr")
    next(Path("damaged.zarr/pseudo_regret").glob("c*")).write_bytes(b"rubbish")
    xr.Dataset().to_zarr("other.zarr", consolidated=False)
    Path("file").touch()

    assert main(arguments) == 2
    assert message in capsys.readouterr().err
    assert not list(Path().rglob("report.html"))


def test_importing_analysis_and_asking_for_help_load_nothing_heavy():
    check = "import sys, analysis.cli.report; assert not {'numpy', 'xarray', 'matplotlib'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
