"""The analyses of single runs and of the worst prior, against plain loops and known laws."""

import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import analysis
from analysis.dataset import as_sweep
from pipeline import InputError, simulate
from pipeline.estimates import moments
from pipeline.policies import GrowingRun
from pipeline.priors import Discrete
from pipeline.store import schema
from tests.analysis.support import SAMPLE, dataset

N = np.array([10, 100, 1000, 10**4])
FALSE_ALARM = 1e-6


def random_sweep(seed, replicates):
    """Whole numbers, so with ties. The second policy stops early, and the first has fewer replicates."""
    regret = np.floor(np.random.default_rng(seed).random((2, 2, replicates + 2, 4)) ** 3 * N**0.8)
    regret[:, 1, :, -1] = regret[:, 0, replicates:] = np.nan
    return dataset(N, regret), regret / N


def covers_enough(is_covered, level):
    return is_covered.sum(axis=0) >= stats.binom.ppf(FALSE_ALARM, len(is_covered), level)


@pytest.mark.parametrize("values_per_block", [3, 2**21])
@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    st.integers(0, 999), st.integers(1, 30), st.sampled_from([0.1, 0.5, 0.9]), st.sampled_from([0, 0.1, 0.3])
)
def test_both_match_a_plain_loop(values_per_block, seed, replicates, share, gap):
    ds, gaps = random_sweep(seed, replicates)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(moments, "VALUES_PER_BLOCK", values_per_block)
        found, settled = analysis.gap_quantiles(ds, share), analysis.settling_time(ds, gap, share)
    for i, j in np.ndindex(2, 2):
        paths = gaps[i, j, : replicates + 2 * j, : 4 - j]
        np.testing.assert_allclose(found.gap[i, j, : 4 - j], np.quantile(paths, share, axis=0), atol=1e-12)
        enough = [n for k, n in enumerate(N[: 4 - j]) if (paths[:, k:] <= gap).all(axis=1).mean() >= share]
        np.testing.assert_equal(settled.pulls[i, j].item(), enough[0] if enough else np.nan)
        assert settled.last_checkpoint[i, j] == N[3 - j]
    assert found.isel(policy=1, n=-1).to_dataarray().isnull().all()


def test_the_median_of_a_hundred_lies_between_the_40th_and_the_61st():
    ds = dataset([1000], np.arange(1.0, 101).reshape(1, 1, 100, 1))
    found = analysis.gap_quantiles(ds, [0.5, 0.99]).squeeze() * 1000
    np.testing.assert_allclose(found.interval_low, [40, 97])
    np.testing.assert_allclose(found.interval_high, [61, 1000])


@pytest.mark.parametrize("replicates", [10, 200])
def test_intervals_cover_on_a_skewed_cell(replicates):
    """The truth is the law of a large pool of runs, from which the samples are drawn."""
    paths = simulate(Discrete([0.5, 1], [0.9, 0.1]), GrowingRun(), 10**6, 4000, checkpoints=2)
    pool, n = paths.regret.values.reshape(4000, -1), paths.n.values
    assert pool[:, -1].mean() > 10 * np.median(pool[:, -1])
    samples = dataset(n, pool[np.random.default_rng(0).integers(4000, size=(600, 1, replicates))])

    found = analysis.gap_quantiles(samples, level=0.9).isel(policy=0)
    low, high = found.interval_low.values, found.interval_high.values
    truth = np.quantile(pool / n, found["quantile"].values, axis=0, method="inverted_cdf")
    assert covers_enough((low <= truth + 1e-12) & (truth <= high + 1e-12), 0.9).all()
    assert not covers_enough((low <= truth[::-1]) & (truth[::-1] <= high), 0.9)[0, -1]

    settled = analysis.settling_time(samples, 0.05, 0.7, level=0.9).isel(policy=0).fillna(np.inf)
    low, high = settled.interval_low.values, settled.interval_high.values
    time = next(n[k] for k in range(len(n)) if (pool[:, k:] / n[k:] <= 0.05).all(axis=1).mean() >= 0.7)
    assert covers_enough((low <= time) & (time <= high), 0.9)
    assert not covers_enough((low <= time / 100) & (time / 100 <= high), 0.9)


def test_runs_tuned_to_each_checkpoint_have_no_settling_time():
    ds = random_sweep(0, 20)[0].assign_coords(policy_single_path=("policy", [False, True]))
    settled = analysis.settling_time(ds, 1).isel(prior=0)
    np.testing.assert_equal(settled.pulls.values, [np.nan, 10])
    assert "tuned" in settled.note.values[0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ds: analysis.gap_quantiles(ds, [5, 95]), "q=5"),
        (lambda ds: analysis.gap_quantiles(ds, []), "q is empty"),
        (lambda ds: analysis.settling_time(ds, -0.1), "gap=-0.1"),
        (lambda ds: analysis.settling_time(ds, 0.1, share=95), "share=95"),
        (lambda ds: analysis.gap_quantiles(ds.isel(replicate=[])), "replicates above 0"),
        (analysis.worst_case, "optimum=true"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call(random_sweep(0, 5)[0])


def test_the_worst_case_is_over_priors_and_checkpoints():
    # The third prior has one point, and the third policy is not defined on the second prior.
    least = [[1, 2], [10, 20], [0, 0]]
    expected = [[[3, 4], [1, 3], [1, 2]], [[10, 50], [20, 22], [np.nan] * 2], [[0, 0]] * 3]
    ds = dataset([10, 100], expected=expected, least_regret=(("prior", "n"), np.array(least, float)))
    found = analysis.worst_case(ds)
    np.testing.assert_allclose(found.over_least_regret, [3, 2, np.nan])
    assert found.worst_prior.values.tolist() == ["prior0", "prior1", ""]
    np.testing.assert_equal(found.worst_n.values, [10, 10, np.nan])
    assert found.note.values.tolist() == ["", "", "no value on prior1 at n=10"]
    assert found.over_least_regret.idxmin("policy") == "p1"
    np.testing.assert_allclose(analysis.worst_case(ds, 100).over_least_regret, [2.5, 1.5, np.nan])


def test_a_simulated_worst_case_has_an_interval():
    regret = np.random.default_rng(0).gamma(4, np.reshape([0.5, 0.75], (2, 1, 1, 1)), (2, 300, 200, 1))
    found = analysis.worst_case(dataset([1000], regret, least_regret=(("prior", "n"), np.ones((2, 1)))))
    low, high = found.interval_low.values, found.interval_high.values
    assert covers_enough((low <= 3) & (high >= 3), 0.95)
    assert not covers_enough((low <= 2.5) & (high >= 2.5), 0.95)


@pytest.mark.parametrize("name", ["compare", "regret_curves", "convergence_rates", "gap_quantiles"])
def test_seeds_joined_along_a_new_dimension_are_refused(name):
    seeds = [random_sweep(seed, 20)[0] for seed in (0, 1)]
    with pytest.raises(InputError, match="2 sweeps along its dimension seed"):
        getattr(analysis, name)(xr.concat(seeds, "seed"))
    xr.testing.assert_equal(*(getattr(analysis, name)(ds) for ds in (xr.concat(seeds[1:], "seed"), seeds[1])))


def test_seeds_joined_along_replicate_are_pooled():
    seeds = [random_sweep(seed, 20)[0] for seed in (0, 1)]
    pooled = analysis.regret_curves(xr.concat(seeds, "replicate", data_vars="all"))["mean"]
    xr.testing.assert_allclose(pooled, sum(analysis.regret_curves(ds)["mean"] for ds in seeds) / 2)


def test_a_variable_that_is_new_to_the_schema_is_kept(monkeypatch):
    monkeypatch.setitem(schema.VARIABLES, "switches", schema.Variable("switches", SAMPLE, "float64", ""))
    ds = random_sweep(0, 3)[0]
    np.testing.assert_equal(as_sweep(ds.assign(switches=ds.successes)).switches.values, ds.successes.values)
