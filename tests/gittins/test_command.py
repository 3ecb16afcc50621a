import io
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xarray as xr

from analysis.cli.gittins import main
from pipeline.gittins import bernoulli_table

ROWS = ["0.1,0,0.8,0.1,16", "0.5,0,0.1,0.4,19", "0.2,0.6,0,0.2,30", "0,0.8,0,0.2,4"]
NAMED = [f"{name},{row}" for name, row in zip("wxyz", ROWS, strict=True)]
# Solved exactly at discount 0.75, by enumerating the sets of states in which to go on.
INDICES = [85 / 4, 49402 / 2425, 30, 682748 / 51581]


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        assert main(line.split()) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    return run


def test_one_index_adds_the_counts_to_the_prior(run):
    assert float(run("--successes 1 --discount 0.9")) == pytest.approx(0.80005628278, abs=1e-6)
    assert float(run("--successes 1 --failures 4 --a 2 --b 3 --discount 0.9 --tol 1e-9")) == pytest.approx(
        0.36474405924, abs=1e-9
    )


def test_a_horizon_takes_the_place_of_the_discount(run):
    # Beta(2, 3) with two pulls left goes on only after a success: (2/5 + 1/5) successes in 7/5 pulls.
    assert run("--successes 1 --b 3 --horizon 2") == f"{3 / 7:.7g}\n"


def test_one_index_loads_no_table_or_plot_library():
    script = (
        "import sys; from analysis.cli.gittins import main; main(['--discount', '0.9']); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout

    assert "numba" in loaded.split()
    assert not {"xarray", "pandas", "matplotlib", "zarr"} & set(loaded.split())


@pytest.mark.filterwarnings("error")
def test_a_table_is_the_same_in_every_form(run, tmp_path):
    table = bernoulli_table(0.9, 7, b=2)
    printed = run("--table 7 --b 2 --discount 0.9")
    run("--table 7 --b 2 --discount 0.9 --out new/t.csv")
    run("--table 7 --b 2 --discount 0.9 --out t.zarr --heatmap t.png")
    frame = pd.read_csv(io.StringIO(printed), index_col=[0, 1])

    assert len(frame) == 36
    assert (tmp_path / "new/t.csv").read_text() == printed
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")
    xr.testing.assert_allclose(frame.to_xarray(), table, rtol=1e-14, atol=0)
    xr.testing.assert_identical(xr.open_zarr("t.zarr"), table)


def test_a_file_is_replaced_only_on_request_and_a_folder_never(run, tmp_path):
    (tmp_path / "t.csv").write_text("mine")
    (tmp_path / "t.zarr").mkdir()

    assert "exists" in run("--table 1 --discount 0.9 --out t.csv", 2)
    assert "discount=1 " in run("--table 1 --discount 1 --out t.csv --overwrite", 2)
    assert (tmp_path / "t.csv").read_text() == "mine"
    assert "folder" in run("--table 1 --discount 0.9 --out t.zarr --overwrite", 2)
    run("--table 1 --discount 0.9 --out t.csv --overwrite")
    assert (tmp_path / "t.csv").read_text().startswith("successes,")


@pytest.mark.parametrize(
    ("lines", "states"),
    [
        (ROWS, "0123"),
        (["My chain", "", *ROWS, ",,,,"], "0123"),
        (["w,x,y,z,reward", *ROWS], "wxyz"),
        (NAMED, "wxyz"),
        (["Table 1", "\ufeffState, p1, p2, p3, p4, REWARD ", *NAMED], "wxyz"),
        ([",w,x,y,z,reward", *(row.replace(",0,", ",,") for row in NAMED)], "wxyz"),
        ([line.replace(",", ";").replace(".", ",") for line in ["state,w,x,y,z,reward", *NAMED]], "wxyz"),
        (["state,w,x,y,z,reward,note", *(f"{row},text" for row in NAMED[::-1])], "zyxw"),
    ],
)
def test_a_chain_as_people_save_it(run, tmp_path, lines, states):
    (tmp_path / "c.csv").write_text("\r\n".join(lines), encoding="utf-8")
    found = pd.read_csv(io.StringIO(run("--chain c.csv --discount 0.75")), dtype={"state": str})

    assert "".join(found.state) == states
    np.testing.assert_allclose(found.sort_values("state")["index"], INDICES)


@pytest.mark.parametrize(
    ("cell", "reward"), [("(1.5)", -1.5), ("1.5-", -1.5), ('"1,250"', 1250), ("２．５", 2.5)]
)
def test_a_reward_as_people_write_it(run, tmp_path, cell, reward):
    (tmp_path / "c.csv").write_text(f"0.5,0.5,{cell}\n0,1,0", encoding="utf-8")

    assert pd.read_csv(io.StringIO(run("--chain c.csv --discount 0")))["index"].tolist() == [reward, 0]


def test_a_workbook_with_rounded_chances_and_a_name_like_a_formula(run, tmp_path):
    book = openpyxl.Workbook()
    for name in ("+a", "b", "c"):
        book.active.append([name, 0.333333, 0.333333, 0.333333, 3 * (name == "c")])
    book.save(tmp_path / "c.xlsx")
    found = pd.read_csv(io.StringIO(run("--chain c.xlsx --discount 0.5")))

    assert found.state.tolist() == ["'+a", "b", "c"]
    np.testing.assert_allclose(found["index"], [0.5, 0.5, 3], rtol=1e-12)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([], "no states"),
        (ROWS[:3], "3 rows of states and 5 columns"),
        (["0.5,0.4,1", "0,1,2"], "row 1: the chances sum to 0.9"),
        (["0.5,0.5,1", "0,1,nan"], "row 2, column 3"),
        (["0,5;0,5;1.250", "0;1;2"], "row 1: 1.250 has a point"),
        (["0.5,0.5,1", "0,1"], "row 2, column 3 is empty"),
        (["0.5,0.5,1", "-1,2,1"], "row 2"),
        (["state,w,x,y,q,reward", *NAMED], "row 5: no column is named 'z'"),
        (["state,w,x,y,z,reward", *NAMED, "Total,1,1,1,1,9"], "row 6: no column is named 'Total'"),
        (["state,w,x,y,z,reward", *NAMED[:3]], "row 2"),
        (["a,b,reward", "0.5,0.5,1,5", "0,1,2"], "row 2 has more cells"),
    ],
)
def test_refuses_a_chain(run, tmp_path, lines, message):
    (tmp_path / "c.csv").write_text("\n".join(lines))

    assert message in run("--chain c.csv --discount 0.5", 2)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--successes 1", "--discount --horizon is required"),
        ("--discount 0.9 --horizon 5", "not allowed with"),
        ("--horizon 0", "horizon=0"),
        ("--horizon 2.5", "horizon=2.5"),
        ("--horizon 5 --table 3", "--table has no meaning with --horizon"),
        ("--horizon 5 --tol 1e-3", "--tol has no meaning with --horizon"),
        ("--discount high", "'high'"),
        ("--discount 0.9 --failures -1", "failures=-1"),
        ("--discount 0.9 --a 0 --successes 2", "a=0"),
        ("--discount 0.9 --tol 0", "tol=0"),
        ("--discount 0.9 --table 2.5", "2.5"),
        ("--discount 0.9 --table 5 --successes 1", "--successes has no meaning for --table"),
        ("--discount 0.9 --heatmap t.png", "ask for --table"),
        ("--discount 0.9 --table 5 --out t.txt", ".csv or .zarr"),
        ("--discount 0.9 --chain missing.csv", "Cannot read"),
    ],
)
def test_refuses(run, tmp_path, line, message):
    assert message in run(line, 2)
    assert not list(tmp_path.iterdir())


def test_a_normal_arm(run, tmp_path):
    assert float(run("--normal --mean 100 --pulls 10 --sigma 2 --discount 0.9")) == pytest.approx(
        100 + 2 * 0.1313174, abs=2e-6
    )
    printed = pd.read_csv(io.StringIO(run("--normal --table 5 --discount 0.9")), index_col="pulls")["index"]
    run("--normal --table 5 --discount 0.9 --out t.zarr")
    assert printed[[1, 2, 5]].tolist() == pytest.approx([0.7465837, 0.4662061, 0.2332404], rel=1e-5)
    np.testing.assert_allclose(xr.open_zarr(tmp_path / "t.zarr")["index"], printed)
    assert "ask for --normal" in run("--sigma 2 --discount 0.9", 2)
    assert "--successes has no meaning for --normal" in run("--normal --successes 2 --discount 0.9", 2)


def test_a_restless_arms_files_are_matched_by_name(run, tmp_path):
    (tmp_path / "back.csv").write_text(
        "state,a,b,c,d,reward\na,.5,,,.5,-1\nb,.5,.5,,,0\nc,,.5,.5,,0\nd,,,.5,.5,1"
    )
    (tmp_path / "on.csv").write_text(
        "Active\n\nState;D;A;B;C;Reward\nC;0,5;0;0;0,5;0\nA;0;0,5;0,5;0;-1\nD;0,5;0,5;0;0;1\nB;0;0;0,5;0,5;0"
    )
    (tmp_path / "other.csv").write_text("\n".join(NAMED))
    (tmp_path / "rest.csv").write_text("w,1,0,0,0,0\nx,0,1,0,0,0\ny,0,0,1,0,0\nz,0,0,0,1,0")

    def indices(line):
        return pd.read_csv(io.StringIO(run(line)), index_col="state")["index"].to_dict()

    assert indices("--whittle back.csv on.csv") == pytest.approx({"a": -0.5, "b": 0.5, "c": 1, "d": -1})
    assert [*indices("--whittle rest.csv other.csv --discount 0.75").values()] == pytest.approx(INDICES)
    assert "not unichain: states w and x" in run("--whittle rest.csv other.csv", 2)
    assert "only one has the state 'a'" in run("--whittle back.csv other.csv", 2)
