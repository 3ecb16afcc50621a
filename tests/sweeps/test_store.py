import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
import zarr

from pipeline import InputError, exact, sweep
from pipeline.policies import FixedRun, RandomRun
from pipeline.policies.m_dist import Mass
from pipeline.priors import Beta, Discrete, Uniform
from pipeline.store import schema
from pipeline.sweeps import Request, latest_store, open_store, run_requests
from tests.sweeps.support import (
    HORIZON,
    POLICIES,
    PRIORS,
    SAMPLES,
    assert_same_cells,
    assert_simulated,
    count_replicates,
    edit_settings,
    files,
    run,
)


@dataclass(frozen=True)
class Picky(FixedRun):
    name = "picky"

    def undefined_reason(self, prior):
        return "it needs a uniform prior" if prior.name != "uniform" else None


@dataclass(frozen=True)
class Fitted(Beta):
    name = "fitted"

    def provenance(self):
        return {"summary": "fitted to 12 arms", "weights": [0.5, 0.5]}


@dataclass(frozen=True)
class Wordy(FixedRun):
    name = "wordy"
    shape: object = "round"


def test_a_store_holds_what_simulate_gives(small_blocks):
    assert_simulated(run(seed=2**64 - 1), seed=2**64 - 1)


def test_checkpoints_span_several_chunks():
    ds = run(PRIORS[:1], POLICIES[:1], horizon=2500, checkpoints="all", exact=True)

    assert ds.successes.encoding["chunks"][-1] == 1024
    assert_simulated(ds, PRIORS[:1], POLICIES[:1], checkpoints="all")
    np.testing.assert_allclose(ds.expected_regret[0, 0], exact.expected_regret(PRIORS[0], POLICIES[0], ds.n))


def test_plain_xarray_opens_it_without_a_warning_or_this_package():
    run()
    script = """
import sys, xarray
ds = xarray.open_zarr("s.zarr").load()
assert "pipeline" not in sys.modules
print(int(ds.successes.sel(policy="fixed_run(k=2)").notnull().sum()), *ds.dims)
"""
    done = subprocess.run([sys.executable, "-W", "error", "-c", script], capture_output=True, text=True)

    assert done.stderr == ""
    assert sorted(done.stdout.split()) == [str(2 * 6 * 13), "n", "policy", "prior", "replicate"]


def test_labels_are_in_natural_order_with_a_coordinate_for_each_parameter():
    policies = [FixedRun(10), RandomRun(Mass(2)), FixedRun(2.0), FixedRun(2)]
    ds = run([Discrete(), Beta(1, 3, 0.5)], policies, replicates=0, exact=True).compute()

    assert list(ds.policy.values) == ["fixed_run(k=2)", "fixed_run(k=10)", "random_run(m_dist=mass(alpha=2))"]
    np.testing.assert_array_equal(ds.coords["policy_k"], [2, 10, np.nan])
    np.testing.assert_array_equal(ds.coords["m_dist_alpha"], [np.nan, np.nan, 2])
    assert list(ds.coords["m_dist_name"].values) == ["", "", "mass"]
    assert list(ds.coords["prior_values"].values) == ["", "[0.25, 0.75]"]
    assert list(ds.c.values) == [0.5, 0.75]


def test_a_parameter_can_be_a_number_for_one_policy_and_text_for_another():
    run(policies=[Wordy()])
    ds = run(policies=[Wordy(shape=0.5)])

    assert list(ds.policy_shape.values) == ["round", ""]
    np.testing.assert_array_equal(ds.policy_shape_number, [np.nan, 0.5])


def test_exact_values_are_stored_and_can_come_first_or_last(monkeypatch):
    together = run(store="together.zarr", exact=True).compute()
    alone = run(store="first.zarr", replicates=0, exact=True).compute()
    without = run(store="last.zarr").compute()

    assert alone.sizes["replicate"] == 0
    assert without.expected_regret.isnull().all()
    for prior in PRIORS:
        np.testing.assert_array_equal(
            alone.lower_bound.sel(prior=prior.label), exact.lower_bound(prior, alone.n.values)
        )
        for policy in POLICIES:
            cell = {"prior": prior.label, "policy": policy.label}
            for name, curve in exact.exact_curves(prior, policy, alone.n.values)._asdict().items():
                np.testing.assert_allclose(alone[name].sel(cell), curve, rtol=1e-12)
            facts = exact.verdict(prior, policy)._asdict() | exact.predicted_rate(prior, policy)._asdict()
            for name, fact in facts.items():
                np.testing.assert_array_equal(without[name].sel(cell), fact)
    assert_same_cells(run(store="first.zarr"), together)
    simulated = count_replicates(monkeypatch)
    assert_same_cells(run(store="last.zarr", exact=True), together)
    assert simulated == []


def test_an_undefined_pair_stays_nan_and_is_printed(capsys):
    assert run_requests([Request(PRIORS, [Picky()], HORIZON, 3, store="s.zarr")], {"name": "inline"}) == 0

    ds = open_store("s.zarr").compute()
    assert list(ds.status.values.ravel()) == ["undefined", "done"]
    assert ds.reason[0, 0] == "it needs a uniform prior"
    assert ds.successes[0].isnull().all()
    assert ds.successes[1].notnull().all()
    assert f"{Picky().label} is undefined on beta(a=1, b=3, c=1): it needs" in capsys.readouterr().out


def test_provenance_is_saved_and_its_summary_shown(capsys):
    run_requests([Request([Fitted(), Uniform()], FixedRun(), HORIZON, 1, store="s.zarr")], {"name": "inline"})

    saved = open_store("s.zarr").prior_provenance.values
    assert (json.loads(saved[0]), saved[1]) == (Fitted().provenance(), "")
    assert f"{Fitted().label}: fitted to 12 arms" in capsys.readouterr().out


def test_the_default_store_ignores_replicates_and_becomes_the_latest():
    with pytest.raises(InputError, match="No sweep has been run"):
        latest_store()
    run(store=None, replicates=2)
    run(store=None, replicates=3)
    first = latest_store()
    run(store=None, seed=1)

    assert sorted(Path("results").glob("sweep-*.zarr")) == sorted([Path(first), Path(latest_store())])
    assert open_store(first).sizes["replicate"] == 3
    assert open_store(latest_store()).attrs["seed"] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 2}, "its seed is 0, and this sweep's is 2. Use seed=0, or choose another store"),
        ({"horizon": 2000}, "its horizon is 1000, and this sweep's is 2000"),
        ({"checkpoints": [5, 50]}, r"its checkpoints are 4 a decade, and this sweep's are \[5, 50, 1000\]"),
    ],
)
def test_other_settings_are_refused(change, message):
    run()
    before = files(".")
    with pytest.raises(InputError, match=message):
        run(**change)
    assert files(".") == before


@pytest.mark.parametrize(
    ("setting", "message"),
    [("sampler_version", "sampler version is 99.*replicates=0"), ("format_version", "Upgrade")],
)
def test_another_release_s_store_is_refused(setting, message):
    run()
    edit_settings("s.zarr", **{setting: 99})
    before = files(".")
    with pytest.raises(InputError, match=message):
        run(replicates=7)
    assert files(".") == before


def _ordinary_folder(path):
    path.mkdir()
    (path / "thesis.tex").write_text("precious")


def _copy_by_xarray(path):
    run(store="original.zarr").compute().drop_encoding().to_zarr(path)


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
@pytest.mark.parametrize(
    ("make", "message"),
    [
        (_ordinary_folder, "holds other files"),
        (_copy_by_xarray, "rewritten by another tool"),
        (lambda path: path.write_text("precious"), "is a file"),
        (zarr.create_group, "not a sweep's"),
    ],
)
def test_anything_else_at_the_path_is_left_alone(make, message, tmp_path):
    make(tmp_path / "s.zarr")
    before = files(".")
    with pytest.raises(InputError, match=message):
        run()
    assert files(".") == before


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_a_selection_saved_by_xarray_opens_too():
    run().isel(prior=[0]).compute().drop_encoding().to_zarr("part.zarr")
    assert_simulated(open_store("part.zarr"), PRIORS[1:])


@pytest.mark.parametrize("name", ["with space/a [b]*.zarr", "empty"])
def test_awkward_paths(name):
    Path("empty").mkdir()
    assert_simulated(run(PRIORS[:1], store=name), PRIORS[:1])


def test_a_store_inside_a_folder_that_cannot_be_listed():
    run(store="warm.zarr").compute()  # so that nothing is left to import or compile as another user
    user = os.geteuid()
    with tempfile.TemporaryDirectory() as home:
        store = Path(home, "s.zarr")
        store.mkdir()
        store.chmod(0o777)
        Path(home).chmod(0o311)  # what 0711 is to everyone but its owner
        os.seteuid(user or 65534)  # root may list any folder
        try:
            with pytest.raises(PermissionError):
                os.listdir(home)
            ds = run(store=store).compute()
        finally:
            os.seteuid(user)
    assert_simulated(ds)


def test_a_store_on_another_file_system(tmp_path, small_blocks):
    url = f"memory://{tmp_path.name}/s.zarr"
    run(PRIORS[:1], store=url, replicates=3)
    assert_simulated(run(store=url))


def test_opening_says_when_there_is_no_store():
    with pytest.raises(InputError, match=r"no sweep's store at missing\.zarr"):
        open_store("missing.zarr")


def test_the_dataset_is_lazy_and_is_the_schema():
    ds = run()
    declared = {name for name in schema.VARIABLES if not name.startswith(schema.BOOKKEEPING)}
    parameters = {"prior_a", "prior_b", "prior_c", "prior_low", "prior_high", "policy_k"}
    parameters |= {"policy_schedule", "policy_scale"}
    derived = {"regret", "gap", "average_reward"}

    assert set(ds.variables) == declared | parameters | derived
    assert all(ds[name].chunks for name in (*SAMPLES, *derived))
    assert ds.drop_vars(derived).compute().identical(xr.open_zarr("s.zarr").compute())
    assert set(open_store("s.zarr", consolidated=False).variables) == declared | parameters


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"priors": []}, "no prior"),
        ({"policies": ["fixed_run"]}, "is no policy"),
        ({"horizon": 1e16}, "horizon=1e"),
        ({"replicates": -1}, "replicates=-1"),
        ({"replicates": 0, "exact": False}, "nothing to compute"),
        ({"exact": "no"}, "true or false"),
        ({"optimum": "yes"}, "true, false or null"),
        ({"store": ""}, "path or URL"),
        ({"store": "nonesuch://bucket/s.zarr"}, "nonesuch"),
        ({"checkpoints": "some"}, "checkpoints=some"),
        ({"client": "tcp://127.0.0.1:1"}, "distributed.Client"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(options, message):
    with pytest.raises(InputError, match=message):
        sweep(**{"priors": PRIORS, "policies": POLICIES, "horizon": HORIZON} | options)
    assert not list(Path().iterdir())
