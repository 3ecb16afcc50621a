"""The target: in each cell and at each checkpoint, 93% of the 95% intervals that are shown cover.

Over 1,000 repeats, an interval that covers 95.5% of the time falls short of that with probability 1e-4.
"""

import numpy as np
import pytest

import analysis
from analysis.replicates import moments
from pipeline import simulate, sweep
from pipeline.estimates.intervals import worst_case_interval
from pipeline.policies import FixedRun, GrowingRun, HeavyRun, SuccessRun
from pipeline.priors import Beta, Discrete, Uniform
from tests.analysis.support import dataset, repeated

REPEATS = 1000


def coverage(ds):
    """Return over n how many repeats show an interval, and how many of those cover the exact value."""
    curves = analysis.regret_curves(ds, "replicates").squeeze("policy")
    exact = ds["expected_regret"].squeeze("policy")
    assert (curves["interval_low"].notnull() == curves["trusted"]).all()
    covered = (curves["interval_low"] <= exact) & (exact <= curves["interval_high"])
    return curves["trusted"].values.sum(axis=0), covered.values.sum(axis=0)


def coverage_with_and_without_neighbours(ds):
    """Return `coverage` at each checkpoint, and then at the last one as a sweep's only checkpoint."""
    return np.hstack([coverage(ds), coverage(ds.isel(n=[-1]))])


def plain_coverage(ds):
    last = ds.isel(n=-1)
    error = last["pseudo_regret"].std("replicate", ddof=1) / ds.sizes["replicate"] ** 0.5
    return (abs(last["pseudo_regret"].mean("replicate") - last["expected_regret"]) < 2 * error).mean()


def test_intervals_on_a_cell_with_little_skew_are_shown_and_cover_without_being_wide():
    ds = repeated(Uniform(), FixedRun(3), 10**6, REPEATS, 60)

    for replicates in (10, 30, 60):
        shown, covered = coverage_with_and_without_neighbours(ds.isel(replicate=slice(replicates)))
        assert shown.min() >= 0.95 * REPEATS
        assert (covered >= 0.93 * shown).all()
    assert covered.sum() < 0.98 * shown.sum()


@pytest.mark.parametrize("replicates", [10, 30, 200])
@pytest.mark.parametrize("tail", [1.1, 1.5, 1.8, 2.5])
def test_intervals_on_heavy_tails_are_often_shown_and_then_cover(tail, replicates):
    n = 10 ** np.arange(9, 16)
    regret = np.random.default_rng(0).pareto(tail, (REPEATS, 1, replicates, len(n)))
    ds = dataset(n, regret, np.full((REPEATS, 1, len(n)), 1 / (tail - 1)))

    shown, covered = coverage_with_and_without_neighbours(ds)

    # Neither withholding nor an interval that says nothing may stand in for covering.
    assert shown.min() > (0.05 if (tail, replicates) == (1.1, 200) else 0.45) * REPEATS
    low = analysis.regret_curves(ds, "replicates")["interval_low"].median() * (tail - 1)
    assert low > 0.05 or replicates < 200
    assert (covered >= 0.93 * shown).all()
    assert plain_coverage(ds) < 0.93


def test_the_few_intervals_that_a_very_skewed_cell_shows_cover_too():
    ds = repeated(Discrete([0.5, 1]), GrowingRun(), 10**9, REPEATS, 200)

    shown, covered = coverage_with_and_without_neighbours(ds)

    assert 0 < shown[-1] < REPEATS / 2
    assert (covered >= 0.93 * shown).all()
    assert plain_coverage(ds) < 0.5


# From nine atoms on, a label no longer lists the weights.
@pytest.mark.parametrize("common", [2, 8])
def test_an_atom_that_the_replicates_may_have_missed_is_allowed_for_from_the_prior(common):
    prior = Discrete([*np.linspace(0.6, 0.61, common), 1], [*[0.99 / common] * common, 0.01])
    ds = repeated(prior, FixedRun(1), 10, REPEATS, 30)

    shown, covered = coverage(ds)
    shown_unwarned, covered_unwarned = coverage(ds.drop_vars("lightest_atom"))

    assert shown.min() > REPEATS / 2
    assert (covered >= 0.93 * shown).all()
    assert covered_unwarned[0] < 0.93 * shown_unwarned[0]


@pytest.mark.parametrize(("tuned_for", "fact"), [(10**5, "limit_kind"), (None, "policy_single_path")])
def test_a_rare_run_that_keeps_an_arm_is_allowed_for_from_the_policy(tuned_for, fact):
    ds = repeated(Beta(1, 3), SuccessRun(tuned_for=tuned_for), 10**5, REPEATS, 30, checkpoints=[10**5])

    shown, covered = coverage(ds)
    shown_unwarned, covered_unwarned = coverage(ds.drop_vars(fact))

    assert shown > REPEATS / 2
    assert covered >= 0.93 * shown
    assert covered_unwarned < 0.93 * shown_unwarned


@pytest.mark.parametrize(
    ("prior", "policy", "horizon", "fact"),
    [
        (Discrete([*np.linspace(0.6, 0.7, 9), 1], [*[0.111] * 9, 0.001]), FixedRun(1), 10, "lightest_atom"),
        (Beta(1, 3), SuccessRun(tuned_for=10**6), 10**6, "limit_kind"),
        (Beta(1, 3), SuccessRun(), 10**6, "policy_single_path"),
    ],
)
def test_a_store_and_simulate_get_the_same_guards(prior, policy, horizon, fact, tmp_path):
    settings = {"horizon": horizon, "replicates": 30, "checkpoints": [horizon]}
    stored = sweep(
        prior, policy, store=tmp_path / "s.zarr", cluster="inline", exact=False, optimum=False, **settings
    )
    simulated = simulate(prior, policy, **settings)

    def width(ds):
        found = analysis.compare(ds).squeeze()
        return (found["interval_high"] - found["interval_low"]).item()

    assert width(stored) == width(simulated) > 3 * width(simulated.drop_vars(fact))


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("prior", "policy", "little_skew", "most"),
    [
        (Uniform(), FixedRun(1), True, 200),
        (Uniform(), FixedRun(2), True, 200),
        (Uniform(), GrowingRun(), True, 200),
        (Beta(1, 3), FixedRun(2), False, 200),
        (Discrete(), GrowingRun(), False, 200),
        (Discrete(), HeavyRun(), False, 200),
        (Discrete([0.5, 1]), GrowingRun(), False, 2000),
        (Discrete([0, 0.6, 1], [0.73, 0.02, 0.25]), HeavyRun(0.7), False, 2000),
    ],
)
def test_intervals_on_real_cells_cover_or_are_withheld_and_the_check_stays_quiet(
    prior, policy, little_skew, most
):
    ds = repeated(prior, policy, 10**9, REPEATS, most)

    for replicates in sorted({10, 30, 200, most}):
        part = ds.isel(replicate=slice(replicates))
        shown, covered = coverage_with_and_without_neighbours(part)
        least, plain = min(covered[shown > 0] / shown[shown > 0]), plain_coverage(part).item()
        print(prior.label, policy.label, replicates, f"shown {shown[-2]}, least {least:.3f}, plain {plain}")
        assert least >= 0.93
        assert shown.min() >= (0.95 if little_skew else 0.01) * REPEATS
    # Each repeat is checked at the rate of a sweep with one cell.
    assert (analysis.check_simulation(ds, false_alarm=0.999)["outcome"] == "disagrees").sum() <= 3


@pytest.mark.parametrize("chance", [1e-4, 0.005, 0.02, 0.5, 0.99])
def test_the_worst_case_interval_holds_even_for_a_rare_jump(chance):
    jumps = np.random.default_rng(0).random((REPEATS, 1, 200, 1)) < chance

    low, high = worst_case_interval(moments(dataset([1], jumps), "pseudo_regret"), np.ones(1), 0.05)

    assert ((low <= chance) & (chance <= high)).mean() >= 0.95
    assert np.median(high - low) < 0.3


@pytest.mark.parametrize(
    ("regret", "note"),
    [
        (np.arange(9.0), "too few replicates for an interval"),
        (np.full(200, 0.1), "no interval: every replicate is the same"),
        (np.append(np.arange(199.0), 1e5), "too skewed for an interval"),
    ],
)
def test_a_withheld_interval_says_why(regret, note):
    found = analysis.compare(dataset([10**9], regret.reshape(1, 1, -1, 1))).squeeze()

    assert (found["note"], found["trusted"]) == (note, False)
    assert np.isnan(found["interval_high"])
    assert found["mean"] == pytest.approx(regret.mean())
