import numpy as np
import pytest

import analysis
from pipeline import expected_arms
from pipeline.estimates.evidence import USUAL_ERROR
from pipeline.policies import FixedRun, GrowingRun, HeavyRun
from pipeline.priors import Beta, Discrete, Uniform
from tests.analysis.support import CURVE, dataset, repeated


def outcomes(ds):
    return set(analysis.check_simulation(ds)["outcome"].values.flat)


@pytest.mark.parametrize(
    ("prior", "policy"),
    [
        (Beta(1, 3), FixedRun(2)),
        (Discrete(), HeavyRun()),
        # In these the sample has little skew, and the mean rests on an arm that it has not met.
        (Discrete([0.25, 0.5, 1], [0.5, 0.5, 1e-13]), FixedRun(1)),
        (Discrete([0.01, 0.5, 0.9], [0.5, 1e-5, 0.49999]), FixedRun(40)),
    ],
)
def test_the_check_does_not_cry_wolf_where_a_z_test_would(prior, policy):
    check = analysis.check_simulation(repeated(prior, policy, 10**9, 20, 100))

    assert "disagrees" not in check["outcome"]
    assert abs(check["z"]).max() > 4


def test_the_check_passes_a_right_curve_and_fails_another_policys():
    ds = repeated(Uniform(), FixedRun(3), 10**9, 5, 200)
    other = repeated(Uniform(), FixedRun(2), 10**9, 5, 1)

    assert outcomes(ds) == {"agrees"}
    assert outcomes(ds.assign(expected_regret=other["expected_regret"])) == {"disagrees"}


def test_a_settled_cell_is_checked_to_many_digits_but_not_past_the_exact_values_own_error():
    ds = repeated(Uniform(0, 0.6), FixedRun(1), 10**15, 1, 200)

    assert outcomes(ds.assign(expected_regret=ds["expected_regret"] * (1 + 0.9 * USUAL_ERROR))) == {"agrees"}
    assert outcomes(ds.assign(expected_regret=ds["expected_regret"] * (1 + 1e-5))) == {"disagrees"}


def test_successes_and_arms_are_checked_too():
    ds = repeated(Uniform(), GrowingRun(), 10**6, 1, 200)
    ds["expected_arms"] = (CURVE, [[expected_arms(Uniform(), GrowingRun(), ds["n"].values)]])

    assert outcomes(ds) == {"agrees"}
    for name, factor in (("successes", 0.7), ("arms", 1.5)):
        check = analysis.check_simulation(ds.assign({name: ds[name] * factor})).squeeze()
        assert (check["outcome"], check["quantity"]) == ("disagrees", name)


def test_a_difference_that_rare_runs_could_explain_is_inconclusive():
    regret = np.random.default_rng(0).normal(100, 1, (1, 1, 200, 1))

    assert outcomes(dataset([10**9], regret, [[[200]]])) == {"inconclusive"}
    assert outcomes(dataset([10**9], regret, [[[50]]])) == {"disagrees"}
    assert outcomes(dataset([10**9], regret)) == outcomes(dataset([10], expected=[[[1]]])) == {"not checked"}
