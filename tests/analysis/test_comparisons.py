import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import analysis
from analysis import crossings
from pipeline import InputError
from pipeline.policies import FixedRun, GrowingRun, RandomRun, m_dist
from pipeline.priors import Discrete, Uniform
from tests.analysis.support import CURVE, dataset, exact_sweep

N = 10 ** np.arange(2, 10)


def test_the_same_policy_under_two_names_is_a_tie():
    policies = [FixedRun(1), FixedRun(2), RandomRun(m_dist.Constant(2)), GrowingRun()]
    ds = exact_sweep([Uniform()], policies, 10**9)

    found = analysis.compare(ds, 1e6).squeeze()

    assert found["rank"].values.tolist() == [3, 1, 1, 4]
    assert found["worst_rank"].values.tolist() == [3, 2, 2, 4]
    assert found["tied"].values.tolist() == [False, True, True, False]
    assert found["mean"][1] == pytest.approx(5647.2158)
    assert set(analysis.best_policy(ds)["best"].values.flat) == {"fixed_run(k=1)", "fixed_run(k=2)"}


def test_equal_policies_are_seldom_told_apart_however_many_there_are():
    regret = np.random.default_rng(0).gamma(4, 1, (400, 40, 50, 2))
    ds = dataset([10**8, 10**9], regret)

    assert (analysis.compare(ds)["rank"] > 1).any("policy").mean() <= 0.05
    assert len(set(analysis.crossovers(ds.isel(prior=slice(100)))["prior"].values)) <= 5
    pointwise = analysis.regret_curves(ds).isel(n=-1)
    assert (pointwise["interval_low"].max("policy") > pointwise["interval_high"].min("policy")).mean() > 0.05


def test_unequal_policies_are_told_apart_with_their_quantiles_and_the_lower_bound():
    regret = np.linspace(0, 100, 101)[:, None] + np.reshape([0, 5, 60], (1, 3, 1, 1))
    ds = dataset([1000], regret, lower_bound=(("prior", "n"), [[25.0]]))

    found = analysis.compare(ds).squeeze()

    assert found["rank"].values.tolist() == [1, 1, 3]
    np.testing.assert_allclose(
        [found[q][0] for q in ("q05", "q25", "median", "q75", "q95")], [5, 25, 50, 75, 95]
    )
    np.testing.assert_allclose(found["over_lower_bound"], [2, 2.2, 4.4])


def test_a_skewed_cell_beats_only_what_its_unseen_tail_could_not_reach():
    rng = np.random.default_rng(0)
    regret = [np.append(np.ones(199), 1000), rng.normal(100, 1, 200), rng.normal(5e5, 1, 200)]

    found = analysis.compare(dataset([10**6], np.reshape(regret, (1, 3, 200, 1)))).squeeze()

    assert found["trusted"].values.tolist() == [False, True, True]
    assert found["rank"].values.tolist() == [1, 1, 3]


def test_cells_with_no_value_have_no_rank_and_say_why():
    regret = np.full((1, 5, 30, 2), np.nan)
    regret[0, 0], regret[0, 1, :, 0] = np.arange(60).reshape(30, 2), 1
    status = [["done", "done", "undefined", "pending", "not_requested"]]
    ds = dataset([100, 1000], regret, status=(("prior", "policy"), status))
    ds = ds.assign_coords(policy_last_pull=("policy", [1000, 100, 1000, 1000, 1000]))

    found = analysis.compare(ds).squeeze()

    np.testing.assert_array_equal(found["rank"], [1, *[np.nan] * 4])
    assert found["note"].values.tolist() == ["", "stopped early", "undefined", "pending", "not_requested"]
    assert analysis.best_policy(ds)["best"].values.tolist() == [["p1", "p0"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 2000}, "nearest is 1000"),
        ({"n": [100, 2000]}, "nearest is 1000"),
        ({"n": []}, "n is empty"),
        ({"n": "100"}, "whole number"),
        ({"n": 1.5}, "whole number"),
        ({"level": 95}, r"in \[0.5, 1\)"),
    ],
)
def test_bad_arguments_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        analysis.compare(dataset(N, expected=[[N / 2]]), **options)


@pytest.mark.parametrize("several", [[10**9, 1e3], iter((10**9, 1000, 1000)), np.array([1e9, 1e3])])
def test_several_horizons_give_what_each_gives_alone(several):
    regret = np.random.default_rng(0).gamma(2, 1, (2, 3, 50, 8)) * np.sqrt(N)
    ds = dataset(N, regret, least_regret=(("prior", "n"), [np.sqrt(N)] * 2))

    found = analysis.compare(ds, several)

    assert found["n"].values.tolist() == [10**9, 1000]
    for n in found["n"]:
        xr.testing.assert_allclose(found.sel(n=n), analysis.compare(ds, n), rtol=1e-12)
    assert analysis.compare(ds, [1000]).sizes["n"] == 1


def test_means_have_standard_errors_and_are_measured_against_the_least_regret():
    regret = np.random.default_rng(0).normal(30, 2, (2, 2, 50, 1))
    ds = dataset([1000], regret, [[[24], [np.nan]]] * 2, least_regret=(("prior", "n"), [[12], [0]]))
    mean, error = regret[0, 1].mean(), regret[0, 1].std(ddof=1) / 50**0.5

    for found in (analysis.compare(ds), analysis.regret_curves(ds).squeeze("n")):
        np.testing.assert_allclose(found["standard_error"][0], [0, error])
        np.testing.assert_allclose(found["over_least_regret"], [[2, mean / 12], [np.nan] * 2])
        np.testing.assert_allclose(found["excess_regret"][0], [12, mean - 12])
    assert analysis.best_policy(ds)["over_least_regret"][0].item() == 2


@pytest.mark.parametrize(("error", "ranks"), [(0.04, [1, 2]), (0.06, [1, 1]), (np.nan, [1, 2])])
def test_exact_values_closer_than_their_errors_are_a_tie(error, ranks):
    ds = dataset(
        [1000], expected=[[[100], [100.1]]], expected_regret_error=(CURVE, np.full((1, 2, 1), error))
    )

    assert analysis.compare(ds)["rank"].values.tolist() == [ranks]
    assert analysis.best_policy(ds)["tied"].item() == (ranks == [1, 1])


def test_an_exact_curve_goes_on_past_the_replicates_and_they_fill_its_holes():
    regret = np.random.default_rng(0).normal(5, 1, (1, 1, 50, 3))
    regret[..., 2] = np.nan
    ds = dataset([10, 100, 1000], regret, [[[4, np.nan, 6]]]).assign_coords(
        policy_last_pull=("policy", [100])
    )

    found = analysis.compare(ds, ds["n"]).squeeze()

    np.testing.assert_allclose(found["mean"], [4, regret[..., 1].mean(), 6])
    assert found["source"].values.tolist() == ["exact", "replicates", "exact"]
    assert found["note"].values.tolist() == ["", "", ""]
    np.testing.assert_array_equal(analysis.compare(ds, ds["n"], "exact")["mean"].squeeze(), [4, np.nan, 6])


@settings(derandomize=True, deadline=None, max_examples=15)
@given(st.integers(0, 10**6), st.integers(2, 6))
def test_the_best_policy_has_led_since_its_last_crossover(seed, policies):
    ds = dataset(
        N, expected=np.exp(np.random.default_rng(seed).normal(0, 1, (1, policies, 8)).cumsum(axis=-1))
    )

    best, crossed = analysis.best_policy(ds).squeeze("prior"), analysis.crossovers(ds).to_pandas()

    for n, policy, since in zip(N, best["best"].values, best["since"].values, strict=True):
        won = crossed[(crossed["winner"] == policy) & (crossed["by"] <= n)]
        assert since == pytest.approx(max([N[0], *won["n"]]))


def test_a_policy_that_outlasts_a_better_one_leads_from_when_that_stops():
    ds = dataset(N, expected=[[np.where(N <= 1e4, 1, np.nan), np.full(8, 2)]])

    assert analysis.best_policy(ds)["since"].values.tolist() == [[100] * 3 + [1e5] * 5]


def test_crossovers_find_where_power_laws_meet():
    ds = dataset(N, expected=[[N**0.75, 20 * N**0.5, 0.9 * N, 0.9 * N * (1 + 1e-12 * (-1) ** np.arange(8))]])

    found = analysis.crossovers(ds).to_pandas()

    assert found[["winner", "loser"]].values.tolist() == [["p1", "p2"], ["p1", "p3"], ["p1", "p0"]]
    np.testing.assert_allclose(found["n"], [(20 / 0.9) ** 2] * 2 + [20**4])
    assert found[["after", "by"]].values.tolist()[-1] == [10**5, 10**6]
    assert analysis.crossovers(ds.isel(policy=[2, 3])).sizes["crossover"] == 0


def test_a_noisy_crossover_is_bracketed_by_the_checkpoints_that_are_sure():
    means = np.array([np.full(8, 50), [30, 40, 49.9, 50.1, 49.9, 60, 70, 80]])
    regret = means[None, :, None] + np.random.default_rng(0).normal(0, 5, (1, 2, 100, 8))

    found = analysis.crossovers(dataset(N, regret)).squeeze()

    assert (found["winner"], found["after"], found["by"], found["exact"]) == ("p0", 10**3, 10**7, False)
    assert 10**3 < found["n"] < 10**7


def test_too_many_pairs_are_refused(monkeypatch):
    monkeypatch.setattr(crossings, "MAX_PAIRS", 2)
    with pytest.raises(InputError, match="3 pairs"):
        analysis.crossovers(dataset(N, expected=[[N, N, N]]))


def test_best_k_is_the_least_of_the_exact_curves_and_warns_at_the_edge():
    ds = exact_sweep([Uniform(), Discrete()], [GrowingRun(), *map(FixedRun, range(1, 7))], 10**9)

    best = analysis.best_k(ds)

    late = ds["expected_regret"][:, 1:].sel(n=slice(10, None))
    np.testing.assert_array_equal(best["k"].sel(n=slice(10, None)), late.argmin("policy") + 1)
    assert best["at_edge"][:, -1].values.tolist() == [False, True]
    assert (best["k_low"][0, 0], best["k_high"][0, 0]) == (1, 6)  # one pull cannot tell them apart
    with pytest.raises(InputError, match="no fixed_run"):
        analysis.best_k(ds.isel(policy=[0]))
    with pytest.raises(InputError, match="no policy_name"):  # it does hold fixed_run
        analysis.best_k(ds.drop_vars("policy_name"))
