import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import analysis
from analysis.laws import name_law
from pipeline import InputError, simulate
from pipeline.policies import FixedRun, Gittins, GrowingRun, HeavyRun, RandomRun, m_dist
from pipeline.priors import Beta, Discrete, LogitNormal, Uniform, WeibullOdds
from pipeline.simulation import checkpoint_grid
from tests.analysis.support import CURVE, dataset, exact_sweep, repeated

A, B, K = (1, 3), np.arange(0.5, 4.1, 0.5), np.arange(1, 9)
HORIZONS = [10**power for power in range(1, 16)]


@pytest.fixture(scope="module")
def beta_grid():
    """The grid with no theory or labels in it, and each cell's true law and exponent."""
    ds = exact_sweep([Beta(a, b) for a in A for b in B], [FixedRun(int(k)) for k in K], 10**15)
    b = np.tile(B, len(A))[:, None]
    law = np.select([b > K, b == K], ["plateau", "log"], "power")
    return dataset(ds["n"], expected=ds["expected_regret"]), law, -np.minimum(1 / K, 1 - b / K), b + 1 == K


def test_every_law_of_the_beta_grid_is_named_with_its_exponent(beta_grid):
    ds, law, exponent, has_log_factor = beta_grid

    rates = analysis.convergence_rates(ds)

    np.testing.assert_array_equal(rates["law"], law)
    error = np.abs(rates["exponent"].values - exponent)
    assert error[(law == "power") & ~has_log_factor].max() < 0.015
    assert error[has_log_factor].max() < 0.045


@pytest.mark.parametrize("step", [1, 4, 12])
def test_shorter_horizons_and_sparser_checkpoints_never_get_a_wrong_name(beta_grid, step):
    ds, law, *_ = beta_grid
    for last in range(0, ds.sizes["n"], 3):
        named = analysis.convergence_rates(ds.isel(n=np.arange(last, -1, -step)))["law"].values
        assert ((named == law) | (named == "unclear")).all()
        if ds["n"][last] >= 1e14:
            assert (named == law).mean() > 0.75


def test_growing_run_is_never_a_power_or_a_plateau_on_a_continuous_prior():
    priors = [
        Uniform(),
        Uniform(0, 0.6),
        Beta(1, 3),
        Beta(0.05, 0.05),
        Beta(500, 500),
        LogitNormal(),
        WeibullOdds(),
    ]
    ds = exact_sweep(priors, [GrowingRun()], 10**15)

    laws = [
        analysis.convergence_rates(ds.sel(n=slice(horizon)))["apparent_law"].values for horizon in HORIZONS
    ]

    assert set(np.ravel(laws)) == {"log", "unclear"}
    assert laws[-1][0, 0] == "log"


@pytest.mark.parametrize(
    ("prior", "policy", "mimics"),
    [
        (Beta(500, 500), RandomRun(m_dist.Poisson()), "plateau"),
        (Discrete(), FixedRun(35), "power"),
        (Discrete([0.05, 1]), HeavyRun(0.7), "power"),
    ],
)
def test_a_name_that_theory_rules_out_is_withdrawn(prior, policy, mimics):
    rates = analysis.convergence_rates(exact_sweep([prior], [policy], 10**15))

    assert (rates["apparent_law"].item(), rates["law"].item()) == (mimics, "unclear")


def test_a_one_point_prior_has_no_gap():
    rates = analysis.convergence_rates(exact_sweep([Discrete([0.5], [1])], [FixedRun(2)], 10**6))

    assert rates["law"].item() == "zero"


def textbook_curves(n, power, stretch, offset):
    """Return each gap with its law."""
    t = np.log(n) + 1 + offset
    return {
        "power": (n**-power, "power"),
        "power times log": (n**-power * t, "power"),
        "log": (t ** -(2 * power), "log"),
        "plateau": (0.1 + n**-power / 2, "plateau"),
        "stretched": (np.exp(-(t**stretch)), "log"),  # slower than any power
    }


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.floats(0.02, 1),
    st.floats(0.1, 0.9),
    st.floats(0, 10),
    st.sampled_from(HORIZONS),
    st.sampled_from([1e-7, 2e-3]),
)
def test_textbook_curves_never_get_a_wrong_name(power, stretch, offset, horizon, error):
    n = checkpoint_grid(horizon, 4).astype(float)

    for gap, law in textbook_curves(n, power, stretch, offset).values():
        assert name_law(n, gap, error=error) in (law, "unclear")


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.floats(0.35, 1), st.floats(0, 10), st.sampled_from([10**12, 10**15]))
def test_textbook_curves_that_have_had_time_are_named(power, offset, horizon):
    n = checkpoint_grid(horizon, 4).astype(float)
    curves = textbook_curves(n, power, 0.5, offset)
    del curves["stretched"]
    curves["log"] = textbook_curves(n, power / 4, 0.5, offset)["log"]

    for gap, law in curves.values():
        assert name_law(n, gap) == law


def test_an_exact_curve_is_read_with_its_own_error():
    n = 10 ** np.arange(13)
    rough = n**0.5 * (1 + 5e-4 * (-1) ** np.arange(13))
    ds = dataset(n, expected=[[rough]], expected_regret_error=(CURVE, [[6e-4 * rough]]))

    rates, unwarned = (
        analysis.convergence_rates(d).squeeze() for d in (ds, ds.drop_vars("expected_regret_error"))
    )

    assert rates["law"] == "power"
    assert -0.501 < rates["exponent_low"] < -0.5 < rates["exponent_high"] < -0.499
    assert not unwarned["exponent_low"] < -0.5 < unwarned["exponent_high"]


def test_the_source_can_be_chosen_and_a_cell_that_stops_early_is_fitted_to_its_end():
    n = 10 ** np.arange(13)
    regret = np.random.default_rng(0).uniform(0.5, 1, (1, 2, 400, 13)) * n**0.5
    regret[0, 1, :, 10:] = np.nan
    ds = dataset(n, regret, [[n**0.75, n * np.nan]])

    auto, simulated, exact = (
        analysis.convergence_rates(ds, source) for source in ("auto", "replicates", "exact")
    )

    assert auto["source"].values.tolist() == [["exact", "replicates"]]
    assert auto["fit_to"].values.tolist() == [[1e12, 1e9]]
    np.testing.assert_allclose(auto["exponent"], [[-0.25, -0.5]], atol=0.01)
    np.testing.assert_allclose(auto["local_slope"][0, 0, 1:], -0.25)
    np.testing.assert_allclose(simulated["exponent"], -0.5, atol=0.01)
    assert (simulated["law"] == "power").all()
    assert exact["law"].values.tolist() == [["power", "unclear"]]
    with pytest.raises(InputError, match="auto, exact or replicates"):
        analysis.convergence_rates(ds, "simulated")


def test_one_replicate_gives_a_slope_but_no_law_or_interval():
    n = 10 ** np.arange(13)

    rates = analysis.convergence_rates(dataset(n, [[[n**0.5]]])).squeeze()

    assert rates["exponent"] == pytest.approx(-0.5)
    assert (rates["law"], rates["note"]) == ("unclear", "too few replicates for an interval")
    assert np.isnan(rates["exponent_low"])


@pytest.mark.parametrize(
    ("prior", "policy", "law"),
    [
        (Uniform(), Gittins(0.9), "plateau"),
        (Beta(1, 3), Gittins(0.99), "plateau"),
        (Uniform(0.4, 0.6), FixedRun(200), "unclear"),  # never leaves its first arm
    ],
)
def test_replicates_that_settle_on_different_arms_make_a_plateau(prior, policy, law):
    paths = simulate(prior, policy, 10**15, 1000)

    assert analysis.convergence_rates(paths)["apparent_law"].item() == law


def noisy_rates(prior, policy, horizon, repeats, replicates):
    """Return the rates of many repeats, and whether each shown interval covers the exact curve's slope."""
    ds = repeated(prior, policy, horizon, repeats, replicates)
    rates, slope = (
        analysis.convergence_rates(ds, "replicates"),
        analysis.convergence_rates(ds.isel(prior=[0])),
    )
    low, high, slope = rates["exponent_low"].values, rates["exponent_high"].values, slope["exponent"].item()
    return rates, ((low <= slope) & (slope <= high))[~np.isnan(low)]


def test_resampled_intervals_cover_the_exact_slope_and_are_no_wider_than_they_need():
    rates, covered = noisy_rates(Uniform(), FixedRun(2), 10**9, 300, 100)

    assert len(covered) >= 0.95 * 300
    assert 0.95 - 3.5 * (0.95 * 0.05 / 300) ** 0.5 < covered.mean() < 0.995
    assert set(rates["law"].values.flat) <= {"power", "unclear"}
    assert (rates["law"] == "power").mean() > 0.5


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("prior", "policy", "law", "repeats", "least_named"),
    [
        (Uniform(), FixedRun(1), "log", 200, 0),
        (Uniform(), FixedRun(3), "power", 1000, 0.8),
        (Uniform(), GrowingRun(), "log", 1000, 0),
        (Uniform(), HeavyRun(), "log", 200, 0),
        (Uniform(), RandomRun(m_dist.Poisson()), "none of them", 100, 0),
        (Beta(500, 500), GrowingRun(), "log", 100, 0),
        (Beta(1, 3), FixedRun(2), "plateau", 100, 0),
        (Uniform(0, 0.6), FixedRun(2), "plateau", 100, 0.9),
        (LogitNormal(), FixedRun(6), "plateau", 200, 0),
        (Discrete(), GrowingRun(), "power", 200, 0),
    ],
)
def test_noisy_replicates_never_get_a_wrong_name(prior, policy, law, repeats, least_named):
    rates, covered = noisy_rates(prior, policy, 10**12, repeats, 200)

    print(f"named {(rates['law'] == law).mean().item()}, shown {len(covered) / repeats}")
    assert set(rates["law"].values.flat) <= {law, "unclear"}
    assert (rates["law"] == law).mean() >= least_named
    assert len(covered) > repeats / 2
    assert (~covered).sum() <= 0.07 * repeats + 3 * (repeats < 1000) * (0.05 * repeats) ** 0.5


def random_cell(rng):
    def between(low, high):
        return float(np.exp(rng.uniform(np.log(low), np.log(high))))

    c = float(rng.choice([1, 1, 1, 0.99, 0.9, 0.6]))
    priors = [
        Beta(between(0.2, 10), between(0.2, 10), c),
        Beta(between(0.2, 10), rng.integers(1, 5) + rng.choice([-0.1, -0.02, 0, 0.02, 0.1]), c),
        LogitNormal(rng.normal(), between(0.3, 3), c),
        WeibullOdds(between(0.5, 4), between(0.3, 3), c),
        Discrete([*rng.uniform(0, c, 2), c], rng.dirichlet(np.ones(3)).tolist()),
    ]
    policies = [
        FixedRun(int(between(1, 12))),
        FixedRun(int(between(1, 30))),
        GrowingRun(),
        RandomRun(m_dist.Constant(int(between(1, 6)))),
        RandomRun(m_dist.Poisson(between(0.3, 4))),
    ]
    return priors[rng.integers(len(priors))], policies[rng.integers(len(policies))]


@pytest.mark.heavy
def test_the_curve_alone_seldom_misleads_on_random_cells():
    rng, named, withdrawn = np.random.default_rng(0), 0, 0
    for prior, policy in (random_cell(rng) for _ in range(300)):
        ds = exact_sweep([prior], [policy], 10**15)
        for horizon in (10**6, 10**9, 10**12, 10**15):
            rates = analysis.convergence_rates(ds.sel(n=slice(horizon)))
            named += rates["apparent_law"].item() != "unclear"
            withdrawn += rates["apparent_law"].item() != rates["law"].item()
    print(f"{named} named, {withdrawn} withdrawn")
    assert named > 500
    assert withdrawn < 0.04 * named
