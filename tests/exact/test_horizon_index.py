"""The policy that nearly attains the least regret, and the bound against every policy's exact curve."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline import expected_regret, least_regret, simulate, verdict
from pipeline.exact import no_recall_regret
from pipeline.gittins.finite_horizon import best_stopping
from pipeline.policies import HorizonIndex
from pipeline.priors import Beta, Discrete, Uniform
from tests.exact.least_regret_values import LONG
from tests.exact.survey import INDEX, below_the_bound, survey
from tests.exact.test_least_regret import EXTREME_PRIORS, label
from tests.gittins.finite_horizon_twin import finite_priors
from tests.simulation.plain_loop import pull_by_pull
from tests.statistics import FALSE_ALARM, same_law_pvalue


@pytest.mark.parametrize("horizons", [slice(1), pytest.param(slice(1, None), marks=pytest.mark.heavy)])
@pytest.mark.parametrize("prior", LONG, ids=label)
def test_it_is_as_good_as_the_reference_and_near_the_bound(prior, horizons):
    n, _, _, reference = np.transpose(LONG[prior][horizons])
    regret, least = expected_regret(prior, HorizonIndex(), n), least_regret(prior, n)
    assert (regret <= 1.01 * reference).all()
    assert ((least <= regret) & (regret <= 1.25 * least)).all()


@pytest.mark.parametrize("prior", LONG, ids=label)
def test_at_short_horizons_it_lies_between_the_optimum_and_the_bound_and_a_quarter(prior):
    n = [10, 100, 1000]
    regret = expected_regret(prior, HorizonIndex(), n)
    assert (no_recall_regret(prior, n) <= regret * (1 + 1e-6)).all()
    assert (regret <= 1.25 * least_regret(prior, n)).all()


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(finite_priors(), st.integers(1, 300))
def test_its_regret_is_at_most_twice_the_bound(prior, n):
    assert 1 <= expected_regret(prior, HorizonIndex(), n) / least_regret(prior, n) * (1 + 1e-7) <= 2


@pytest.mark.parametrize("prior", [*EXTREME_PRIORS, Uniform(0.3, 0.3), Uniform(1, 1)], ids=label)
def test_it_has_a_boundary_on_every_prior(prior):
    failures = np.unique(np.geomspace(1, 1e15, 400).round())
    for n in (1, 2, 1000, 10**15):
        needed = HorizonIndex().needed(prior, n).at(failures)
        assert 1 <= needed[0] <= needed[-1] <= n
        assert (np.diff(needed) >= 0).all()


@pytest.mark.parametrize("prior", [Uniform(), Uniform(0, 0.6)], ids=label)
def test_the_sampler_has_the_law_of_the_plain_loop(prior):
    n, replicates = 3000, 5000
    looped = pull_by_pull(prior, HorizonIndex(tuned_for=n), [n], replicates).successes[:, 0]

    def pvalue(policy):
        return same_law_pvalue(
            simulate(prior, policy, n, replicates, checkpoints=[n]).successes.sel(n=n), looped
        )

    assert pvalue(HorizonIndex()) > FALSE_ALARM
    assert pvalue(HorizonIndex(tuned_for=n // 10)) < FALSE_ALARM


def test_an_assumed_prior_sets_the_rule_and_costs_regret():
    true, wrong, failures = Uniform(0, 0.6), Beta(1, 1), np.arange(1, 500)
    misled = HorizonIndex(assumed=wrong)
    np.testing.assert_array_equal(
        misled.needed(true, 500).at(failures), INDEX.needed(wrong, 500).at(failures)
    )
    assert expected_regret(true, misled, 500) > 1.5 * expected_regret(true, INDEX, 500)


def test_the_bound_and_the_policy_share_one_solution():
    best_stopping.cache_clear()
    least_regret(Beta(2, 3), 12345)
    HorizonIndex().needed(Beta(2, 3), 12345.0)
    HorizonIndex(tuned_for=12345, assumed=Beta(2, 3)).needed(Uniform(), 12345.0)
    assert best_stopping.cache_info().misses == 1


@pytest.mark.parametrize(
    ("prior", "policy", "outcome", "limit_kind"),
    [
        (Uniform(0, 0.6), HorizonIndex(), "optimal", "constant"),
        (Uniform(0, 0.6), HorizonIndex(assumed=Uniform()), "unknown", "unknown"),
        (Uniform(), HorizonIndex(tuned_for=10**15), "not optimal", "random"),
        (Discrete([0, 0.5]), HorizonIndex(tuned_for=100), "optimal", "constant"),
    ],
)
def test_verdicts(prior, policy, outcome, limit_kind):
    found = verdict(prior, policy)
    assert (found.verdict, found.limit_kind) == (outcome, limit_kind)


def test_a_plan_solves_nothing():
    script = (
        "import sys; from pipeline.cli import main; "
        "main(['policy=horizon_index', 'policy.tuned_for=null,1e6', 'dry_run=true']); print(*sys.modules)"
    )
    printed = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert "pipeline.policies.horizon_index" in printed.split()
    assert "pipeline.gittins.finite_horizon" not in printed.split()


@pytest.mark.heavy
def test_no_policy_is_below_the_bound():
    findings = list(survey(200))
    assert below_the_bound(findings) == []
    assert below_the_bound([found._replace(least=1.3 * found.least) for found in findings])
    assert all(found.regrets[INDEX] <= 2 * found.least for found in findings)
