"""Ordinary xarray on the analyses' results, and the analyses on what ordinary xarray makes of sweeps."""

import io

import numpy as np
import pytest
import xarray as xr
from matplotlib.figure import Figure

import analysis
import pipeline
from analysis import figures
from pipeline.policies import FixedRun, GrowingRun, HeavyRun, RandomRun, m_dist
from pipeline.priors import Beta, Uniform

OVER_CELLS = ["compare", "regret_curves", "convergence_rates", "check_simulation"]


def swept(path, priors, policies, **options):
    pipeline.sweep(priors, policies, store=path, cluster="inline", progress=False, **options)
    return analysis.open_sweep(path)


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    """Two sweeps that share a prior, and differ in their policies, checkpoints and replicates."""
    folder = tmp_path_factory.mktemp("parts")
    runs, others = (
        [FixedRun(1), FixedRun(2), FixedRun(10), GrowingRun()],
        [HeavyRun(), RandomRun(m_dist.Tail())],
    )
    return (
        swept(folder / "a.zarr", [Beta(1, 1), Beta(1, 2)], runs, horizon=1000, replicates=30, checkpoints=2),
        swept(
            folder / "b.zarr",
            [Beta(1, 2), Uniform(0, 0.6)],
            others,
            horizon=10**4,
            replicates=20,
            checkpoints=3,
            exact=False,
        ),
    )


@pytest.fixture(scope="module")
def merged(parts):
    return xr.merge([part.compute() for part in parts], join="outer", compat="no_conflicts")


def cells_of(result, part):
    """Return a result at a part's labels and checkpoints, without the coordinates of its parameters."""
    at = {dim: part[dim].values for dim in ("prior", "policy", "n") if dim in result.dims}
    return result.sel(at).reset_coords(drop=True)


@pytest.mark.parametrize("name", OVER_CELLS)
def test_results_take_ordinary_operations_and_keep_their_parameters(parts, name):
    result, other = (getattr(analysis, name)(part).drop_vars("n", errors="ignore") for part in parts)
    if "n" in result.dims:
        result, other = result.isel(n=-1), other.isel(n=-1)
    numbers = next(values for values in result.data_vars.values() if values.dtype == float)

    chosen = result.where(result["policy_k"] > 1, drop=True)
    assert chosen["policy_k"].values.tolist() == [2, 10]
    assert chosen["policy_name"].values.tolist() == ["fixed_run"] * 2
    least = numbers.idxmin("policy")
    assert least.values.tolist() == result["policy"].values[numbers.argmin("policy")].tolist()
    assert least["prior_b"].values.tolist() == [1, 2]
    np.testing.assert_array_equal(result.reindex(policy=["fixed_run(k=2)", "none"])["policy_k"], [2, np.nan])
    xr.testing.assert_equal(result.where(result["policy_k"] > 1).combine_first(result)[numbers.name], numbers)
    for joined in (
        # Like any coordinate, one that both sides must pad survives `combine_first` only as a variable.
        result.reset_coords().combine_first(other.reset_coords()),
        xr.merge([result, other], join="outer", compat="no_conflicts"),
    ):
        assert joined.sizes == {"prior": 3, "policy": 6}
        assert joined["policy_k"].sel(policy="fixed_run(k=10)") == 10
        assert joined["m_dist_name"].values[-1] == "tail"
        xr.testing.assert_equal(cells_of(joined, result)[numbers.name], numbers.reset_coords(drop=True))


def test_results_over_priors_and_crossovers_take_them_too(parts):
    best, k, crossed = (f(parts[0]) for f in (analysis.best_policy, analysis.best_k, analysis.crossovers))

    assert best.where(best["prior_b"] == 2, drop=True)["best"].values[0, -1] == "fixed_run(k=2)"
    assert k.reindex(prior=k["prior"].values[::-1])["prior_b"].values.tolist() == [2, 1]
    assert best.reset_coords().combine_first(analysis.best_policy(parts[1]).reset_coords())[
        "prior_name"
    ].values.tolist() == [
        "beta",
        "beta",
        "uniform",
    ]
    won = crossed.where(crossed["winner"] == "fixed_run(k=2)", drop=True)
    assert 0 < won.sizes["crossover"] < crossed.sizes["crossover"]


@pytest.mark.parametrize("source", ["auto", "replicates"])
def test_a_merge_gives_each_cell_what_its_own_sweep_gives(parts, merged, source):
    for part in parts:
        for name, variables in (
            ("regret_curves", ["mean", "standard_error", "interval_high", "over_least_regret"]),
            ("convergence_rates", ["law", "exponent", "exponent_low", "fit_to", "local_slope"]),
        ):
            alone, together = (getattr(analysis, name)(ds, source)[variables] for ds in (part, merged))
            xr.testing.assert_allclose(cells_of(together, part), cells_of(alone, part), rtol=1e-9)
        alone, together = (analysis.compare(ds, 1000, source)[["mean", "median"]] for ds in (part, merged))
        xr.testing.assert_allclose(cells_of(together, part), cells_of(alone, part))


def test_a_merge_is_ranked_only_where_its_policies_share_a_checkpoint(parts, merged):
    shared = "beta(a=1, b=2, c=1)"

    best, ranked = analysis.best_policy(merged).sel(prior=shared), analysis.compare(merged, 1000)

    assert best["n"][best["best"] != ""].values.tolist() == [1, 10, 100, 1000, 2154, 4642, 10_000]
    assert ranked["rank"].sel(prior=shared).notnull().all()
    assert ranked["note"].sel(prior="uniform(low=0, high=0.6)", policy="growing_run") == "not_requested"
    assert analysis.compare(merged)["note"].sel(prior=shared, policy="growing_run") == "stopped early"
    xr.testing.assert_equal(
        cells_of(analysis.best_k(merged), parts[0])["k"], cells_of(analysis.best_k(parts[0]), parts[0])["k"]
    )
    assert set(analysis.check_simulation(merged)["outcome"].values.flat) == {"agrees", "not checked"}
    assert (
        analysis.crossovers(merged).sizes["crossover"] >= analysis.crossovers(parts[0]).sizes["crossover"] > 0
    )


@pytest.mark.parametrize("name", sorted(set(figures.__all__) - {"index_map"}))
def test_every_figure_draws_a_merge(merged, name):
    figure = getattr(figures, name)(merged)
    figure.savefig(io.BytesIO(), format="raw", dpi=20)

    assert all(axes.lines or axes.patches for axes in figure.axes)
    assert not [
        text for text in figure.findobj(lambda a: hasattr(a, "get_text")) if "nan" in text.get_text().lower()
    ]


def test_discounted_rewards_of_a_merge_use_the_replicates_that_each_cell_has():
    parts = [
        pipeline.simulate(Uniform(), FixedRun(k), 20, replicates, checkpoints="all")[["successes"]]
        for k, replicates in ((1, 5), (2, 9))
    ]
    merged = xr.concat(parts, "policy", join="outer", coords="different", compat="equals")

    found = analysis.discounted_reward(merged, 0.5)

    for j, part in enumerate(parts):
        alone = analysis.discounted_reward(part, 0.5)
        assert [found[name].values[j] for name in ("mean", "standard_error")] == pytest.approx(
            [alone["mean"].item(), alone["standard_error"].item()]
        )


def test_sweeps_joined_by_combine_first_give_what_their_merge_gives(parts, merged):
    combined = parts[0].compute().reset_coords().combine_first(parts[1].compute().reset_coords())

    xr.testing.assert_equal(analysis.compare(combined, 1000), analysis.compare(merged, 1000))


def test_a_masked_sweep_is_analysed_where_it_is_left(parts):
    ds = parts[0]
    whole = analysis.compare(ds)["over_least_regret"]

    optimal = analysis.compare(ds.where(ds["verdict"] == "optimal", drop=True))
    by_b = analysis.compare(ds.swap_dims(prior="prior_b").sel(prior_b=[2]))

    xr.testing.assert_equal(optimal["over_least_regret"], whole.where(ds["verdict"] == "optimal"))
    xr.testing.assert_equal(by_b["over_least_regret"], whole[[1]])


def test_a_heat_map_over_k_and_b_leaves_out_the_policies_without_k(parts):
    found = analysis.compare(parts[0])

    grid = found["gap"].where(found["policy_name"] == "fixed_run", drop=True)
    mesh = grid.swap_dims(prior="prior_b", policy="policy_k").plot(ax=Figure().subplots())

    np.testing.assert_array_equal(mesh.get_array(), found["gap"][:, :3])
    assert mesh.axes.get_ylabel() == "prior_b"
