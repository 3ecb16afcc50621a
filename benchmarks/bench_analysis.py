"""The analyses and the report, beside the short xarray scripts that a user would otherwise write."""

import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import analysis
import pipeline
from analysis.comparisons import QUANTILES
from benchmarks.harness import Row, time_call, time_command
from pipeline.policies import FixedRun, GrowingRun
from pipeline.priors import Beta, Uniform

EVERY_ANALYSIS = """
import sys, analysis
ds = analysis.open_sweep(sys.argv[1])
ranked = analysis.compare(ds, source="replicates")
assert abs(ranked["mean"] / ds["expected_regret"].isel(n=-1) - 1).max() < 0.2
assert analysis.convergence_rates(ds, source="replicates")["exponent"].notnull().all()
analysis.crossovers(ds, source="replicates")
"""
RISK_ANALYSES = """
import sys, analysis
ds = analysis.open_sweep(sys.argv[1])
gaps = analysis.gap_quantiles(ds)
assert ((gaps["interval_low"] <= gaps["gap"]) & (gaps["gap"] <= gaps["interval_high"])).all()
assert (gaps["gap"].diff("quantile") >= 0).all()
analysis.settling_time(ds, 0.01)
worst = analysis.worst_case(ds, source="replicates")["over_least_regret"]
assert abs(worst / analysis.worst_case(ds)["over_least_regret"] - 1).max() < 0.2
"""


def plain_compare(ds):
    """Means, t-intervals and quantiles, with no allowance for skew."""
    last = ds[["pseudo_regret", "regret"]].isel(n=-1).compute()
    mean, sd = last["pseudo_regret"].mean("replicate"), last["pseudo_regret"].std("replicate", ddof=1)
    reach = (
        stats.t.isf(0.025 / ds.sizes["policy"], ds.sizes["replicate"] - 1) * sd / ds.sizes["replicate"] ** 0.5
    )
    quantiles = last["regret"].quantile([0.05, 0.25, 0.5, 0.75, 0.95], "replicate", skipna=False)
    return mean, reach, mean.values.argsort(axis=1), quantiles


def plain_rates(ds, fit_from):
    """The slope of the last decades with scipy's bootstrap, and no law."""
    regret = ds["pseudo_regret"].sel(n=slice(fit_from, None)).compute()
    centred = np.log(regret["n"].values) - np.log(regret["n"].values).mean()

    def slope(sample, axis):
        return centred @ np.log(sample.mean(axis)) / (centred @ centred) - 1

    cells = regret.values.reshape(-1, *regret.shape[2:])
    options = {"n_resamples": 1000, "method": "percentile", "batch": 100}
    for cell in cells:
        stats.bootstrap((cell,), slope, **options)
    return np.reshape([slope(cell, 0) for cell in cells], regret.shape[:2])


def swept(store, priors, policies, **options):
    pipeline.sweep(priors, policies, store=store, cluster="inline", progress=False, **options)
    return analysis.open_sweep(store)


def python_rows(ds, case, repeats):
    ranked, rates = analysis.compare(ds, source="replicates"), analysis.convergence_rates(ds, "replicates")
    fit_from = rates["fit_from"].max().item()
    mean, _, _, quantiles = plain_compare(ds)
    np.testing.assert_allclose(ranked["mean"], mean, rtol=1e-9)
    np.testing.assert_allclose([ranked[name] for name in QUANTILES], quantiles, rtol=1e-9, atol=1e-6)
    np.testing.assert_allclose(rates["exponent"], plain_rates(ds, fit_from), atol=1e-9)

    def timed(call):
        return time_call(call, repeats, warm=False)

    ours, plain = timed(lambda: analysis.compare(ds, source="replicates")), timed(lambda: plain_compare(ds))
    yield Row("compare", "python", case, ours, "xarray script, no skew", plain, min_speedup=2)
    ours, plain = (
        timed(lambda: analysis.convergence_rates(ds, "replicates")),
        timed(lambda: plain_rates(ds, fit_from)),
    )
    yield Row("convergence_rates", "python", case, ours, "scipy's bootstrap, no law", plain, min_speedup=2)
    yield Row("crossovers", "python", case, timed(lambda: analysis.crossovers(ds)))
    yield Row(
        "figures.gap, as PNG", "python", case, timed(lambda: analysis.figures.gap(ds).savefig(io.BytesIO()))
    )


def report_row(store, case, **targets):
    out = Path(f"{store}-report")
    timing = time_command("longrun-report", store, "--out", out)
    assert "disagrees" not in set(pd.read_csv(out / "tables/check.csv")["outcome"])
    assert pd.read_csv(out / "tables/ranking.csv")["rank"].min() == 1
    return Row("longrun-report", "report", case, timing, **targets)


def report_rows(folder, priors):
    time_command("longrun-sweep", "experiment=paper", f"store={folder}/paper.zarr", cwd=folder)
    yield report_row(folder / "paper.zarr", "the paper experiment", max_seconds=20)
    for count in (10, 100):
        many = [Beta(priors[0].a, 1 + b / 10) for b in range(count)]
        swept(
            store := folder / f"{count}.zarr", many, map(FixedRun, range(1, 21)), horizon=10**9, replicates=0
        )
        yield report_row(store, f"{20 * count:,} exact cells")
    awkward = {
        "one replicate": {"horizon": 10**15, "replicates": 1},
        "10,000 checkpoints": {"horizon": 10**4, "checkpoints": "all"},
    }
    for case, options in awkward.items():
        swept(store := folder / f"{case}.zarr", priors[0], [FixedRun(200), GrowingRun()], **options)
        yield report_row(store, case)


def large_rows(folder):
    """Stores of 0.2 and 2 GB, as arrays in memory, with a million replicates and more."""
    for replicates in (140_000, 1_400_000):
        store = folder / f"large-{replicates}.zarr"
        size = f"{replicates * 3 * 8 * 60 / 1e9:.1f} GB store, {replicates:,} replicates"
        settings = ["policy.k=30", "horizon=1e15", f"replicates={replicates}", f"store={store}"]
        time_command("longrun-sweep", *settings, cwd=folder)
        timing = time_command("python", "-c", EVERY_ANALYSIS, store)
        yield Row("compare, rates and crossovers", "python", size, timing, max_mb=1000)
        timing = time_command("python", "-c", RISK_ANALYSES, store)
        yield Row("gap_quantiles, settling_time and worst_case", "python", size, timing, max_mb=1000)
        yield report_row(store, size, max_mb=1000)


def rows(quick):
    rng = np.random.default_rng(0 if quick else None)
    priors = [Beta(*rng.uniform(0.5, 3, 2).round(2)), Uniform(0, round(rng.uniform(0.6, 1), 2))]
    policies = [FixedRun(4), FixedRun(8), GrowingRun()]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for replicates in [30] if quick else [200, 10_000]:
            ds = swept(
                folder / f"{replicates}.zarr",
                priors,
                policies,
                horizon=10**6,
                replicates=replicates,
                optimum=False,
            )
            yield from python_rows(ds, f"6 cells, {replicates:,} replicates", 1 if quick else 3)
        if not quick:
            yield from report_rows(folder, priors)
            yield from large_rows(folder)
