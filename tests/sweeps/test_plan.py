import re
from pathlib import Path

import pytest

from pipeline import InputError
from pipeline.sweeps import Request, open_store, plan, run_requests
from tests.sweeps.support import HORIZON, POLICIES, PRIORS, files, run

INLINE = {"name": "inline"}


def request(**options):
    defaults = {
        "priors": PRIORS,
        "policies": POLICIES,
        "horizon": HORIZON,
        "replicates": 6,
        "store": "s.zarr",
    }
    return Request(**defaults | options)


def test_a_dry_run_prints_the_plan_and_writes_nothing(capsys):
    assert run_requests([request()], INLINE, dry_run=True) == 0

    printed = capsys.readouterr().out
    assert "2 priors × 2 policies = 4 cells; 6 replicates to 1,000 pulls; 13 checkpoints" in printed
    assert re.search(r"4 cells, .* of CPU time, up to [\d.]+ kB", printed)
    assert not list(Path().iterdir())


def test_the_plan_s_size_bounds_the_store_s():
    big = request(replicates=3000, exact=False)
    (planned,) = plan.make_plans([big])
    run_requests([big], INLINE)

    assert planned.new_bytes / 20 < sum(map(len, files("s.zarr").values())) < planned.new_bytes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_cells": 3}, "4 cells, and the budget is 3.*max_cells"),
        ({"replicates": 10**9, "max_cpu_hours": 0.01}, "CPU hours.*dearest cell is .* on .*max_cpu_hours"),
        ({"replicates": 10**5, "horizon": 10**5, "checkpoints": "all", "max_cpu_hours": 1e9}, "GB.*max_giga"),
        ({"replicates": 10**9, "max_cpu_hours": 1e9, "max_gigabytes": 1e9, "checkpoints": "all"}, "blocks"),
    ],
)
def test_a_sweep_over_budget_is_refused(options, message, monkeypatch):
    monkeypatch.setattr(plan, "MAX_BLOCKS", 10**6)
    with pytest.raises(InputError, match=message):
        run_requests([request(**options)], INLINE)
    assert not list(Path().iterdir())


def test_budgets_count_only_what_is_missing():
    run()
    run(max_cpu_hours=1e-12, max_gigabytes=1e-12)
    with pytest.raises(InputError, match="CPU hours"):
        run(replicates=7, max_cpu_hours=1e-12)


def test_several_stores_share_a_run_and_one_bad_request_stops_all():
    with pytest.raises(InputError, match="Two sweeps would share"):
        run_requests([request(), request(seed=1, store="./s.zarr")], INLINE)
    assert not list(Path().iterdir())
    assert run_requests([request(seed=seed, store=f"{seed}.zarr") for seed in (0, 1)], INLINE) == 0
    assert [open_store(f"{seed}.zarr").attrs["seed"] for seed in (0, 1)] == [0, 1]
    with pytest.raises(InputError, match="its seed is 1"):
        run_requests([request(store="new.zarr"), request(store="1.zarr")], INLINE)
    assert not Path("new.zarr").exists()
