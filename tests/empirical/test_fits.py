"""Both fits recover known priors, and c rests on evidence."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, stats

from pipeline import expected_regret, limit, simulate, sweep
from pipeline.checks import InputError
from pipeline.policies import FixedRun, RandomRun
from pipeline.priors import Discrete, Empirical
from pipeline.priors.fitting import npmle
from pipeline.priors.fitting.beta_binomial import fit_beta
from pipeline.priors.fitting.counts import tally
from pipeline.priors.fitting.npmle import ALLOWED_LOSS, fit_npmle


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def fitted(tmp_path):
    def fit(successes, trials, fit="npmle"):
        table = np.column_stack(np.broadcast_arrays(successes, trials))
        np.savetxt(tmp_path / "arms.csv", table, "%d", ",", header="successes,trials", comments="")
        return Empirical(tmp_path / "arms.csv", fit)

    return fit


def counts_of(successes, trials):
    return tally(*(column.astype(float) for column in np.broadcast_arrays(successes, trials)))


def log_likelihood(counts, theta, weight):
    return counts.arms @ np.log(weight @ stats.binom.pmf(counts.successes, counts.trials, theta[:, None]))


def plain_em(counts, top, steps=5000):
    theta = np.linspace(0, top, 200)
    matrix, weight = stats.binom.pmf(counts.successes, counts.trials, theta[:, None]), np.full(200, 1 / 200)
    for _ in range(steps):
        weight *= matrix @ (counts.arms / (weight @ matrix)) / counts.arms.sum()
    return log_likelihood(counts, theta, weight)


def test_npmle_removes_the_binomial_noise(fitted, rng):
    successes = rng.binomial(10, rng.choice([0.25, 0.75], 20_000, p=[0.7, 0.3]))
    prior = fitted(successes, 10)
    # Pooled over its 6,000 arms the top has a standard error of 0.002; overlap with the rest doubles that.
    assert prior.c == pytest.approx(0.75, abs=0.02)
    error = stats.wasserstein_distance(prior.atoms.theta, [0.25, 0.75], prior.atoms.weight, [0.7, 0.3])
    assert error < 0.04 < stats.wasserstein_distance(successes / 10, [0.25, 0.75], None, [0.7, 0.3])
    assert prior.provenance()["top"]["arms"] == pytest.approx(20_000 * prior.atoms.weight[0], rel=1e-3)


def test_npmle_recovers_a_continuous_prior_from_arms_of_all_sizes(fitted, rng):
    trials = np.exp(rng.uniform(0, 7, 3000)).astype(int)
    prior = fitted(rng.binomial(trials, rng.uniform(0.1, 0.6, 3000)), trials)
    assert (
        stats.wasserstein_distance(prior.atoms.theta, np.linspace(0.1, 0.6, 999), prior.atoms.weight) < 0.02
    )
    assert prior.c == pytest.approx(0.6, abs=0.03)


def test_npmle_reaches_the_likelihood_of_plain_em_and_the_cap_costs_its_allowance(rng):
    counts = counts_of(rng.binomial(30, rng.beta(2, 5, 300)), 30)
    fit = fit_npmle(counts)
    capped, uncapped = (log_likelihood(counts, law.theta, law.weight) for law in (fit.law, fit.uncapped))
    assert uncapped == pytest.approx(plain_em(counts, 1), abs=0.05)
    assert capped == pytest.approx(plain_em(counts, fit.law.theta[-1]), abs=0.05)
    assert uncapped - capped == pytest.approx(ALLOWED_LOSS, abs=0.01)
    assert uncapped - plain_em(counts, fit.law.theta[-1] - 0.01) > ALLOWED_LOSS + 0.05


@pytest.mark.parametrize("lucky", [1, 2])
def test_a_lucky_arm_does_not_set_c(fitted, rng, lucky):
    successes = rng.binomial(1000, 0.01 ** (1 / lucky), 20)
    prior = fitted([*successes, lucky], [1000] * 20 + [lucky])
    assert prior.provenance()["top"]["uncapped_theta"] == 1
    assert prior.c == pytest.approx(fitted(successes, 1000).c, rel=0.1)


def test_one_success_in_one_trial_never_makes_c_1(fitted):
    assert fitted([1], [1]).c == pytest.approx(np.exp(-ALLOWED_LOSS), rel=1e-4)
    prior = fitted([1] + [100] * 50, [1] + [10**6] * 50)
    assert prior.c < 0.15
    assert "about 1 arm and 1 trial. That is little" in prior.provenance()["summary"]


def test_one_well_measured_arm_does_set_c(fitted, rng):
    prior = fitted([*rng.binomial(1000, 0.1, 500), 9000], [1000] * 500 + [10_000])
    assert prior.c == pytest.approx(0.9 - 1.96 * 0.003, abs=5e-4)
    assert prior.provenance()["top"]["trials"] == pytest.approx(10_000)


def test_the_cap_is_found_within_a_standard_error_of_the_largest_arm():
    error = (0.3 * 0.7 / 10**13) ** 0.5
    cap = fit_npmle(counts_of([10**12, 3 * 10**12], 10**13)).law.theta[-1]
    assert (0.3 - cap) / error == pytest.approx(1.96, abs=0.02)


def test_alike_arms_give_their_pooled_rate(fitted):
    assert fitted([30] * 40, 100).law == Discrete([0.3], [1])
    assert fitted([1, 0, 0, 0] * 50, 1).c == 0.25


def test_pooling_a_large_file_barely_moves_the_fit(rng, monkeypatch):
    trials = rng.integers(1, 400, 4000)
    counts = counts_of(rng.binomial(trials, rng.beta(2, 8, 4000)), trials)
    exact = fit_npmle(counts).law
    monkeypatch.setattr(npmle, "_MOST_OUTCOMES", 100)
    pooled = fit_npmle(counts).law
    assert pooled.log_likelihood != exact.log_likelihood
    assert log_likelihood(counts, *pooled[:2]) == pytest.approx(log_likelihood(counts, *exact[:2]), abs=0.5)
    assert pooled.theta[-1] == pytest.approx(exact.theta[-1], abs=0.005)


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.lists(st.tuples(st.floats(0, 15), st.floats(0, 1)), min_size=0, max_size=12))
def test_any_counts_give_a_proper_law(arms):
    trials = np.array([1] + [int(10**digits) for digits, _ in arms])
    counts = counts_of(np.round(trials * np.array([1] + [rate for _, rate in arms])), trials)
    law, uncapped, *_ = fit_npmle(counts)
    assert uncapped.log_likelihood - law.log_likelihood < ALLOWED_LOSS + 0.01
    assert law.weight.sum() == pytest.approx(1)
    assert (law.weight > 0).all()
    assert 0 < law.theta[-1] <= 1
    assert min(fit_beta(counts)) > 0.99e-3


@pytest.mark.parametrize(("a", "b"), [(2, 5), (0.05, 0.05), (2, 130), (500, 500)])
def test_beta_is_the_maximum_likelihood_and_near_the_truth(fitted, rng, a, b):
    trials = rng.integers(1, 3000, 1000)
    successes = rng.binomial(trials, rng.beta(a, b, 1000))
    law = fitted(successes, trials, "beta").law

    def loss(logs):
        return -stats.betabinom.logpmf(successes, trials, *np.exp(logs)).sum()

    best = optimize.minimize(loss, np.log([a, b]), method="Nelder-Mead", options={"xatol": 1e-6})
    assert [law.a, law.b] == pytest.approx(np.exp(best.x), rel=1e-4)
    # Twice the truth's loss is χ² with two degrees of freedom, and passes 23 once in 100,000.
    ours = loss(np.log([law.a, law.b]))
    assert 2 * (loss(np.log([a, b])) - ours) < 23 < 2 * (loss(np.log([2 * a, 2 * b])) - ours)


def test_beta_says_what_the_data_cannot_tell(fitted):
    prior = fitted([30] * 40, 100, "beta")
    assert prior.law.a / (prior.law.a + prior.law.b) == pytest.approx(0.3, rel=1e-4)
    assert "as narrow as a Beta prior can be. Its c = 1 comes from the Beta" in prior.provenance()["summary"]
    with pytest.raises(InputError, match="no arm has two trials"):
        fitted([1, 0], 1, "beta")
    with pytest.raises(InputError, match="no arm has a failure"):
        fitted([5, 5], 5, "beta")


def test_the_identity_follows_the_counts_and_the_fit(fitted):
    priors = [fitted([1, 5], 9), fitted([1, 6], 9), fitted([1, 5, 5], 9), fitted([1, 5], 9, "beta")]
    assert len(set(priors)) == len({prior.label for prior in priors}) == 4
    assert fitted([5, 1], 9) == priors[0]


@pytest.mark.parametrize("fit", ["npmle", "beta"])
def test_the_prior_acts_as_its_law_without_its_file(fitted, rng, tmp_path, fit):
    prior = fitted(rng.binomial(40, rng.beta(2, 3, 200)), 40, fit)
    (tmp_path / "arms.csv").unlink()
    copy = pickle.loads(pickle.dumps(prior))
    for policy in (FixedRun(2), RandomRun()):
        assert limit(copy, policy) == limit(prior.law, policy)
        assert expected_regret(copy, policy, 10**6) == expected_regret(prior.law, policy, 10**6)

    stored = sweep([copy], [FixedRun(2)], horizon=10**4, replicates=8, store=tmp_path / "store.zarr")
    assert (stored.successes.values[0, 0] == simulate(prior, FixedRun(2), 10**4, 8).successes.values).all()
    assert json.loads(json.dumps(prior.provenance())) == prior.provenance()
    assert str(tmp_path) not in json.dumps(prior.provenance())
