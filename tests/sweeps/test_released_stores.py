"""A store of each released format opens whole, and takes today's theory. Never regenerate these."""

import itertools
import json
import shutil
import tarfile
import warnings
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import xarray as xr
from scipy import stats

import analysis
from pipeline import InputError, exact
from pipeline.policies import CBT, FixedRun, Greedy, GrowingRun, RandomRun, SuccessRun
from pipeline.policies.facts import policy_facts
from pipeline.policies.m_dist import Tail
from pipeline.priors import Beta, Discrete, Scipy, Uniform
from pipeline.store import schema
from pipeline.store.chunks import DamagedStore
from pipeline.store.integrity import UnverifiedStoreWarning
from pipeline.store.location import Location
from pipeline.store.migration import implied_facts
from pipeline.store.reading import OutdatedTheoryWarning
from pipeline.store.record import RECORD_KEY, read_record
from pipeline.sweeps import open_store, work
from tests.sweeps.support import (
    PRIORS,
    assert_same_cells,
    count_replicates,
    edit_settings,
    files,
    killed_at_write,
    run,
)

STORES = Path(__file__).with_name("stores")
pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata", "ignore:An earlier release solved")


def unpacked(name):
    with tarfile.open(STORES / f"{name}.tar.xz") as archive:
        archive.extractall("s.zarr", filter="data")
    return xr.open_zarr("s.zarr").load()


@pytest.mark.parametrize("open_it", [xr.open_zarr, analysis.open_sweep])
def test_format_1(open_it):
    # Made with prior=uniform,discrete policy=fixed_run,cbt policy.k=2 horizon=1000 checkpoints=1
    unpacked("format-1")
    ds = open_it("s.zarr").load()
    assert ds.status.values.tolist() == [["undefined", "done"], ["done", "done"]]
    assert ds.verdict.sel(policy="fixed_run(k=2)").values.tolist() == ["not optimal", "optimal"]
    np.testing.assert_array_equal(
        ds.successes.sel(n=1000), [[[np.nan] * 3, [677, 701, 675]], [[953, 914, 952], [937, 947, 943]]]
    )
    np.testing.assert_allclose(
        analysis.compare(ds, n=1000)["mean"].sel(policy="fixed_run(k=2)"), [68.278107, 95.356349]
    )


# This store has these, with 3 replicates to 1,000 pulls, and the fit to conf/data/simulated_arms.csv.
SAMPLER_2 = "format-1-sampler-2"
NARROW = Scipy(stats.truncnorm(-10, 10, 0.5, 0.05))
OLD_PRIORS = [Uniform(), Beta(9, 9), Discrete([0.2, 0.9], [0.99, 0.01])]
OLD_POLICIES = [FixedRun(2), CBT(), RandomRun(Tail(1)), SuccessRun(m=3)]
OLD_SETTINGS = {"replicates": 3, "checkpoints": 1, "exact": True}
MEMORY = ["stationary", "remembers_discarded", "returns_to_arms"]


def assert_holds(ds, old, names):
    for name in names:
        np.testing.assert_array_equal(ds[name].values.tolist(), old[name].values.tolist(), name)


def test_it_opens_whole_but_for_what_was_false():
    old = unpacked(SAMPLER_2)
    before, ds = files("s.zarr"), open_store("s.zarr").compute()
    untuned = {"policy": old.policy_single_path.values}
    verdicts = {fact.name for fact in schema.FACTS}

    assert files("s.zarr") == before
    assert_holds(ds, old, set(old.variables) - verdicts - {"lower_bound"})
    assert_holds(ds, old[["lower_bound"]].where(old.lower_bound <= old.c * old.n), ["lower_bound"])
    assert ds.lower_bound.sel(prior=Uniform().label, n=1000) == pytest.approx(2000**0.5)
    assert_holds(ds.isel(untuned), old.isel(untuned), set(old.variables) & verdicts)
    assert {name for name in schema.VARIABLES if "/" not in name} <= set(ds.variables)
    unknown = ["arm_gap", "expected_regret_error", "least_regret", "prior_mean", *MEMORY]
    assert ds[unknown].count().to_dataarray().sum() == 0
    for policy, name in itertools.product(OLD_POLICIES, ("told_horizon", "told_prior")):
        assert ds[name].sel(policy=policy.label) == policy_facts(policy)[name]
    assert ds.limit_kind.values[1].tolist() == ["", "constant", "constant", "random"]
    assert ds.where(ds.policy_k == 2, drop=True).sizes["policy"] == 1


def test_sweeping_it_again_refreshes_its_theory_and_keeps_its_replicates(monkeypatch):
    old, simulated = unpacked(SAMPLER_2), count_replicates(monkeypatch)
    priors, policies = [Uniform(), NARROW], [FixedRun(2), SuccessRun(m=3)]
    run(priors, policies, optimum=True, **OLD_SETTINGS)
    ds = xr.open_zarr("s.zarr").load()
    fresh = run(priors, policies, store="new.zarr", optimum=True, **OLD_SETTINGS | {"replicates": 0})

    assert simulated == []
    assert_holds(ds, old, ["successes", "arms", "pseudo_regret", "status", "replicates_done"])
    assert (ds.format_version, ds.sampler_version, len(json.loads(ds.commands))) == (2, 2, 1)
    asked = ds.sel(prior=fresh.prior, policy=fresh.policy)
    for name in (*schema.THEORY_OF, "prior_mean"):
        assert asked[name].variable.equals(fresh[name].variable), name
    assert asked[["expected_regret", "least_regret"]].notnull().all().to_dataarray().all()
    assert open_store("s.zarr").arm_gap.isnull().all()
    assert not Path("s.zarr/bookkeeping/theory").exists()
    run(priors, policies, optimum=True, repair=True, max_cpu_hours=1e-12, **OLD_SETTINGS)


def test_what_was_false_is_shown_neither_before_nor_after_a_sweep_of_other_cells():
    old, uniform = unpacked(SAMPLER_2), {"prior": Uniform().label}
    assert old.lower_bound.sel(prior=NARROW.label, n=1000) > 1e12
    assert old.verdict.sel(uniform | {"policy": "cbt"}) == "not optimal"
    opened = open_store("s.zarr").compute()
    run(OLD_PRIORS[1:2], OLD_POLICIES[:1], **OLD_SETTINGS)

    for ds in (opened, open_store("s.zarr"), xr.open_zarr("s.zarr")):
        assert ds.lower_bound.sel(prior=NARROW.label).isnull().all()
        assert ds.lower_bound.sel(uniform).sel(n=1000) == pytest.approx(2000**0.5)
        assert ds.verdict.sel(uniform).values.tolist() == ["unknown", "optimal", "optimal", "not optimal"]


def test_a_fact_that_the_store_lacks_is_nan_until_its_policy_is_swept():
    unpacked(SAMPLER_2)
    run(Uniform(), FixedRun(2), **OLD_SETTINGS)
    for ds in (open_store("s.zarr"), xr.open_zarr("s.zarr")):
        np.testing.assert_array_equal(ds.stationary, [np.nan, 1, np.nan, np.nan])

    run(Uniform(), OLD_POLICIES, **OLD_SETTINGS | {"exact": False})
    ds = xr.open_zarr("s.zarr")
    for policy, name in itertools.product(OLD_POLICIES, MEMORY):
        assert ds[name].sel(policy=policy.label).values.item() is policy_facts(policy)[name]


def test_the_memory_of_a_released_policy_follows_from_its_kind():
    policies = [FixedRun(2), GrowingRun(), CBT(), SuccessRun(m=3), SuccessRun(m=3, recall=True), Greedy()]
    facts = [policy_facts(policy) | {"policy_name": policy.name} for policy in policies]
    facts.append({"policy_name": "mine", "rule_kind": ""} | dict.fromkeys(MEMORY, np.nan))
    implied = implied_facts(
        {name: np.array([row[name] for row in facts]) for name in ("policy_name", "rule_kind")}
    )

    for name in MEMORY:
        np.testing.assert_array_equal(implied[name], [row[name] for row in facts], name)


def test_it_takes_no_replicate_from_another_sampler():
    unpacked(SAMPLER_2)
    before = files("s.zarr")
    for priors, replicates in ((Uniform(), 4), (Beta(1, 2), 3)):
        with pytest.raises(InputError, match=r"its sampler version is 2, .* Use replicates=0"):
            run(priors, FixedRun(2), **OLD_SETTINGS | {"replicates": replicates})
    assert files("s.zarr") == before

    wider = run(Beta(1, 2), FixedRun(2), **OLD_SETTINGS | {"replicates": 0})
    assert wider.expected_regret.sel(prior=Beta(1, 2).label, policy="fixed_run(k=2)").notnull().all()


@pytest.mark.parametrize("open_it", [pytest.param(xr.open_zarr, marks=pytest.mark.heavy), open_store])
def test_it_survives_a_save_that_loses_its_settings(open_it):
    old = unpacked(SAMPLER_2)
    open_it("s.zarr").successes.mean("replicate").rename("mine").to_zarr("s.zarr", mode="a")

    with pytest.warns(UnverifiedStoreWarning):
        opened = open_store("s.zarr").compute()
    for ds in (opened, run(Uniform(), FixedRun(2), **OLD_SETTINGS), xr.open_zarr("s.zarr")):
        assert_holds(ds.compute(), old, ["successes", "status", "prior", "policy"])
        np.testing.assert_array_equal(ds.mine, old.successes.mean("replicate"))
        assert "seed" not in ds.attrs


@pytest.mark.parametrize("stride", [53, pytest.param(3, marks=pytest.mark.heavy)])
def test_a_kill_at_any_write_of_a_migration_is_recoverable(stride):
    def migrate(store):
        return run(Uniform(), FixedRun(2), store=store, **OLD_SETTINGS)

    old = unpacked(SAMPLER_2)
    whole = migrate(shutil.copytree("s.zarr", "whole.zarr")).compute()
    for number in itertools.count(0, stride):
        store = shutil.copytree("s.zarr", f"{number}.zarr")
        if not killed_at_write(number, lambda: migrate(store)):  # noqa: B023
            break
        assert_holds(open_store(store, chunks=None), old, ["successes", "prior"])
        assert_same_cells(migrate(store), whole)
    assert number > 80


@pytest.mark.parametrize("open_it", [xr.open_zarr, analysis.open_sweep])
def test_format_2(open_it):
    # Made with prior=uniform,discrete policy.k=2 horizon=1000 checkpoints=1 replicates=3
    unpacked("format-2")
    ds = open_it("s.zarr").load().isel(policy=0).sel(n=1000)

    assert ds.format_version == 2
    assert ds.limit_kind.values.tolist() == ["constant", "constant"]
    assert ds.successes.values.tolist() == [[692, 705, 617], [966, 961, 894]]
    assert set(ds.arm_gap.values[0]) <= {0, 0.5}
    np.testing.assert_allclose(ds.expected_regret, [68.278107, 95.356349])
    assert ds.least_regret[1] == pytest.approx(46.43, abs=0.005)
    assert open_it is xr.open_zarr or [ds[name].item() for name in MEMORY] == [True, False, False]


def test_outdated_theory_is_pointed_out_until_it_is_refreshed():
    unpacked("format-2")
    with pytest.warns(OutdatedTheoryWarning, match="2 cells"):
        analysis.open_sweep("s.zarr")
    run(*FORMAT_2_CELLS, **EXACT_ONLY)
    with warnings.catch_warnings(action="error", category=OutdatedTheoryWarning):
        analysis.open_sweep("s.zarr")


def test_format_1_is_refused_once_its_checkpoints_are_saved_over():
    unpacked("format-1").expected_regret.rename("mine").sortby("n", ascending=False).to_zarr(
        "s.zarr", mode="a"
    )
    with pytest.raises(InputError, match="saved over them"):
        open_store("s.zarr")


FORMAT_2_CELLS = [Uniform(), Discrete()], FixedRun(2)
EXACT_ONLY = OLD_SETTINGS | {"replicates": 0}


def test_format_2_tells_a_result_that_was_saved_over():
    old = unpacked("format-2")
    np.log10(old.expected_regret).to_zarr("s.zarr", mode="a")

    with pytest.raises(DamagedStore, match="saved other values over `expected_regret`"):
        open_store("s.zarr")
    ds = run(*FORMAT_2_CELLS, **EXACT_ONLY)
    np.testing.assert_allclose(ds.expected_regret, old.expected_regret, rtol=1e-6)
    assert_holds(ds, old, ["successes", "arm_gap"])


def test_replicates_that_cannot_be_drawn_again_are_discarded_only_by_a_repair():
    old = unpacked("format-2")
    edit_settings("s.zarr", sampler_version=1)
    (old.successes / 2).to_zarr("s.zarr", mode="a")
    before = files("s.zarr")

    with pytest.raises(InputError, match="cannot draw those replicates again"):
        run(*FORMAT_2_CELLS, **EXACT_ONLY)
    assert files("s.zarr") == before
    assert run(*FORMAT_2_CELLS, repair=True, **EXACT_ONLY).successes.isnull().all()


def test_format_2_keeps_a_whole_dataset_that_was_saved_back_and_can_check_it_from_then_on():
    old = unpacked("format-2")
    old.assign(mine=old.successes.mean("replicate")).to_zarr("s.zarr", mode="a")

    with pytest.warns(UnverifiedStoreWarning):
        assert_holds(open_store("s.zarr"), old, ["successes", "expected_regret", "verdict"])
    swept = run(*FORMAT_2_CELLS, **EXACT_ONLY).compute()
    assert_holds(swept, old, ["successes", "arms"])
    swept.assign(arms=swept.arms + 1).to_zarr("s.zarr", mode="a")
    with pytest.raises(DamagedStore, match="over `arms` in"):
        open_store("s.zarr")


def test_a_later_theory_replaces_curves_and_verdicts_and_no_replicate(monkeypatch):
    with monkeypatch.context() as earlier:
        curves, verdict = exact.exact_curves, exact.verdict
        earlier.setattr(exact, "exact_curves", lambda *cell: exact.Curves(*np.nan * np.array(curves(*cell))))
        earlier.setattr(exact, "verdict", lambda *cell: verdict(*cell)._replace(verdict="unknown"))
        earlier.setattr(exact, "lower_bound", lambda prior, n: 1e9 * n)
        stale = run(exact=True).compute()
    assert_same_cells(run(exact=True), stale)
    right = run(store="new.zarr", exact=True)

    monkeypatch.setattr(schema, "THEORY_VERSION", schema.THEORY_VERSION + 1)
    simulated = count_replicates(monkeypatch)
    assert run(exact=False).verdict.equals(right.verdict)
    assert_same_cells(run(exact=True), right)
    assert simulated == []


@pytest.mark.parametrize("name", ["arm_gap", "expected_arms", "proved_by", "lower_bound", "prior_mean"])
def test_a_store_that_lacks_a_variable_opens_and_gains_it(name):
    whole = run(exact=True).compute()
    record = read_record(Location("s.zarr"))
    del record.layout.arrays[name]
    record.columns.pop(name, None)
    Path("s.zarr", RECORD_KEY).write_bytes(record.file())
    shutil.rmtree(f"s.zarr/{name}")

    ds = open_store("s.zarr").compute()
    assert (ds[name].isnull() | (ds[name] == "")).all()
    assert ds.drop_vars(name).equals(whole.drop_vars([name, "regret", "gap", "average_reward"]))
    part = run(PRIORS[:1], exact=True).compute()
    assert part[name].sel(prior=PRIORS[0].label).equals(whole[name].sel(prior=PRIORS[0].label))
    assert_same_cells(run(exact=True), whole)


def test_a_new_variable_needs_only_its_line_in_the_schema_and_its_field_in_the_paths(monkeypatch):
    run(store="older.zarr")
    failures, sample_paths = replace(schema.SAMPLES[0], name="failures"), work.sample_paths

    def with_failures(prior, policy, grid, *rest, **options):
        paths = sample_paths(prior, policy, grid, *rest, **options)
        fields = {variable.name: getattr(paths, variable.name) for variable in schema.SAMPLES[:-1]}
        return SimpleNamespace(**fields, failures=grid - paths.successes)

    monkeypatch.setattr(schema, "SAMPLES", (*schema.SAMPLES, failures))
    monkeypatch.setitem(schema.VARIABLES, "failures", failures)
    monkeypatch.setattr(work, "sample_paths", with_failures)

    assert open_store("older.zarr").failures.isnull().all()
    for store in ("older.zarr", "new.zarr"):
        run(store=store).load().to_zarr(store, mode="a")
        ds = analysis.open_sweep(store)
        assert (ds.failures + ds.successes == ds.n).all()
