import re
from pathlib import Path

import numpy as np
import pytest

from pipeline import InputError, exact
from pipeline.cli import main
from pipeline.policies import FixedRun
from pipeline.priors import Beta
from pipeline.sweeps import Request, SweepFailed, open_store, plan, run_requests
from pipeline.sweeps.display import plan_text
from tests.sweeps.support import HORIZON, POLICIES, PRIORS, Stoppable, files, run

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


def test_python_has_a_dry_run_too(capsys):
    assert not run(dry_run=True).variables
    assert "2 priors × 2 policies = 4 cells" in capsys.readouterr().out
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("replicats", "Did you mean replicates"),
        ("max_cpu_hour", "Did you mean max_cpu_hours"),
        ("n_jobs", "It has .*cluster"),
        ("dry_run", "True or False"),
    ],
)
def test_a_bad_option_in_python_is_named(option, message):
    with pytest.raises(InputError, match=message):
        run(**{option: 2})


def test_the_plan_s_size_bounds_the_store_s():
    big = request(replicates=3000, exact=False)
    (planned,) = plan.make_plans([big])
    run_requests([big], INLINE)

    assert planned.new_bytes / 20 < sum(map(len, files("s.zarr").values())) < planned.new_bytes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_cells": 3}, "4 cells, and the budget is 3.*max_cells"),
        ({"replicates": 10**9, "max_cpu_hours": 0.01}, "CPU hours.*slowest cell is .* on .*max_cpu_hours"),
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


@pytest.mark.parametrize("stops", ["100,1000", "1000,100", "100,null,10"])
def test_of_several_max_horizons_the_furthest_is_kept_and_the_plan_says_so(stops, capsys):
    words = ["policy=k_failure", f"policy.max_horizon={stops}", "horizon=1000", "replicates=2", "exact=false"]
    assert main([*words, "optimum=false", "cluster=inline", "store=s.zarr"]) == 0

    assert open_store("s.zarr").successes.notnull().all()
    assert "at 100 and at 1,000 pulls. It is one cell, which runs to 1,000" in capsys.readouterr().out


def test_exact_curves_go_on_past_the_last_pull():
    ds = run(PRIORS[:1], Stoppable(2, 10), exact=True).sel(n=HORIZON).compute()

    assert ds.successes.isnull().all()
    assert ds.expected_regret.item() == pytest.approx(exact.expected_regret(PRIORS[0], FixedRun(2), HORIZON))


def test_least_regret_is_computed_once_for_each_prior(monkeypatch):
    solved, least_regret = [], exact.least_regret
    monkeypatch.setattr(
        exact, "least_regret", lambda prior, n: solved.append(prior) or least_regret(prior, n)
    )

    assert run(PRIORS[:1], checkpoints=1, optimum=False).least_regret.isnull().all()
    run(PRIORS[:1], checkpoints=1, optimum=None)
    ds = run(checkpoints=1, replicates=0, optimum=True)

    assert solved == PRIORS
    for prior in PRIORS:
        np.testing.assert_array_equal(
            ds.least_regret.sel(prior=prior.label), least_regret(prior, ds.n.values)
        )


@pytest.mark.parametrize(
    ("count", "options", "wanted"),
    [(50, {}, True), (51, {}, False), (51, {"optimum": True}, True), (1, {"checkpoints": "all"}, False)],
)
def test_least_regret_is_on_by_default_where_it_is_quick(count, options, wanted):
    (planned,) = plan.make_plans(
        [request(priors=[Beta(1, b + 1) for b in range(count)], horizon=2000, **options)]
    )

    assert ("least_regret" in planned.prior_curves_missing[0]) == wanted
    assert ("Use optimum=true" in plan_text(planned)) != wanted


def test_a_bound_that_fails_is_reported_and_costs_no_cell(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(exact, "least_regret", lambda *_: 1 / 0)
        with pytest.raises(SweepFailed, match=r"Bounds on regret on uniform.*ZeroDivisionError"):
            run(PRIORS[:1], checkpoints=1, optimum=True)

    assert (open_store("s.zarr").status == "done").all()
    assert run(PRIORS[:1], checkpoints=1, optimum=True).least_regret.notnull().all()
