import numpy as np
import pytest

import analysis
from analysis.intervals import sure_interval
from analysis.replicates import moments
from pipeline.policies import FixedRun, GrowingRun, HeavyRun
from pipeline.priors import Beta, Discrete, Uniform
from tests.analysis.support import dataset, repeated

REPEATS = 1000


def coverage(ds):
    """Return over (repeat, n) where an interval is shown, and where it covers the exact value."""
    curves = analysis.regret_curves(ds, "replicates").squeeze("policy")
    exact = ds["expected_regret"].squeeze("policy")
    assert (curves["interval_low"].notnull() == curves["trusted"]).all()
    return curves["trusted"].values, (
        (curves["interval_low"] <= exact) & (exact <= curves["interval_high"])
    ).values


def plain_coverage(ds):
    last = ds.isel(n=-1)
    error = last["pseudo_regret"].std("replicate", ddof=1) / ds.sizes["replicate"] ** 0.5
    return (abs(last["pseudo_regret"].mean("replicate") - last["expected_regret"]) < 2 * error).mean()


def test_intervals_on_a_mild_cell_are_shown_and_cover_without_being_wide():
    shown, covered = coverage(repeated(Uniform(), FixedRun(3), 10**6, REPEATS, 60))

    assert shown.mean(axis=0).min() >= 0.95
    assert (covered.sum(axis=0) >= 0.93 * shown.sum(axis=0)).all()
    assert covered.sum() < 0.98 * shown.sum()


@pytest.mark.parametrize("tail", [1.3, 1.5, 1.8, 2.5])
def test_intervals_on_heavy_tails_cover_or_are_withheld(tail):
    n = 10 ** np.arange(9, 16)
    regret = np.random.default_rng(0).pareto(tail, (REPEATS, 1, 200, len(n)))
    ds = dataset(n, regret, np.full((REPEATS, 1, len(n)), 1 / (tail - 1)))

    shown, covered = coverage(ds)

    assert covered.sum() >= 0.93 * shown.sum()
    assert plain_coverage(ds) < 0.93


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("prior", "policy", "mild"),
    [
        (Uniform(), FixedRun(1), True),
        (Uniform(), FixedRun(2), True),
        (Uniform(), GrowingRun(), True),
        (Beta(1, 3), FixedRun(2), False),
        (Discrete(), GrowingRun(), False),
        (Discrete(), HeavyRun(), False),
    ],
)
def test_intervals_on_real_cells_cover_or_are_withheld_and_the_check_stays_quiet(prior, policy, mild):
    ds = repeated(prior, policy, 10**9, REPEATS, 200)

    shown, covered = coverage(ds)

    print(prior.label, policy.label, shown.mean(0), covered.sum() / shown.sum(), plain_coverage(ds).item())
    assert covered.sum() >= 0.93 * shown.sum()
    assert (shown & ~covered).mean(axis=0).max() <= 0.07
    assert (shown.mean(axis=0).min() >= 0.95) == mild
    # Each repeat is checked at the rate of a sweep with one cell.
    assert (analysis.check_simulation(ds, false_alarm=0.999)["outcome"] == "disagrees").sum() <= 3


@pytest.mark.parametrize("chance", [1e-4, 0.005, 0.02, 0.5, 0.99])
def test_the_sure_interval_holds_even_for_a_rare_jump(chance):
    jumps = np.random.default_rng(0).random((REPEATS, 1, 200, 1)) < chance

    low, high = sure_interval(moments(dataset([1], jumps), "pseudo_regret"), np.ones(1), 0.05)

    assert ((low <= chance) & (chance <= high)).mean() >= 0.95
    assert np.median(high - low) < 0.3


@pytest.mark.parametrize(
    ("regret", "note"),
    [
        (np.arange(19.0), "too few replicates for an interval"),
        (np.full(200, 0.1), "no interval: every replicate is the same"),
        (np.append(np.arange(199.0), 1e5), "too skewed for an interval"),
    ],
)
def test_a_withheld_interval_says_why(regret, note):
    found = analysis.compare(dataset([10**9], regret.reshape(1, 1, -1, 1))).squeeze()

    assert (found["note"], found["trusted"]) == (note, False)
    assert np.isnan(found["interval_high"])
    assert found["mean"] == pytest.approx(regret.mean())
