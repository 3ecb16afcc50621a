"""Each boundary asks for just the successes that its rule, as its source words it, asks for."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from pipeline import InputError, expected_regret
from pipeline.gittins import stopping_boundary
from pipeline.policies import CBT, AlphaRate, Boundary, Gittins, GrowingRun, KFailure, SuccessRun, TwoTarget
from pipeline.policies.boundary import BoundaryPolicy
from pipeline.policies.horizons import Tuned
from pipeline.policies.step_function import from_knots
from pipeline.priors import Beta, Discrete, Uniform

quick = settings(derandomize=True, deadline=None, database=None)
FAILURES = np.unique(np.geomspace(1, 1e7, 300).round())


def assert_is_the_least_that_stays(steps, leaves):
    needed = steps.at(FAILURES)
    assert not leaves(needed, FAILURES).any()
    assert leaves(needed[needed > 0] - 1, FAILURES[needed > 0]).all()
    assert (np.diff(needed) >= 0).all()


@quick
@given(st.floats(1e-6, 0.999999) | st.sampled_from([0.1, 0.3, 0.4375, 1 / 3]))
def test_alpha_rate(alpha):
    assert_is_the_least_that_stays(AlphaRate(alpha).needed(Uniform(), 1), lambda s, f: f / (s + f) > alpha)


@quick
@given(st.floats(0, 10), st.sampled_from([1, 2, 5]))
def test_cbt(decades, b):
    n = round(10**decades)
    rho, width = ((b + 1) / n) ** (1 / (b + 1)), max(1, math.log(math.log(max(n, 3))))

    def leaves(s, f):
        x = f / (s + f)
        return np.maximum(x / width, x - width * np.sqrt(x * (1 - x) / (s + f))) > rho * (1 + 1e-15)

    assert_is_the_least_that_stays(CBT().needed(Beta(1, b), n), leaves)


@pytest.mark.parametrize("prior", [Uniform(), Uniform(0, 0.01), Beta(50, 1), Discrete()], ids=str)
def test_gittins(prior):
    rule = stopping_boundary(prior, 0.9)
    assert_is_the_least_that_stays(Gittins(0.9).needed(prior, 1), lambda s, f: s + f >= rule.leave_at(s))


@pytest.mark.parametrize(
    ("policy", "n", "needed"),
    [
        (KFailure(3), 1, [0, 0, math.inf, math.inf]),
        (AlphaRate(0), 1, [math.inf] * 4),
        (SuccessRun(), 10**4, [100] * 4),
        (TwoTarget(), 2000, [10, 10, 94, 94]),  # floats make the cube root of 1,000 just under 10
        (TwoTarget(2), 20_000, [21, 200, 200, 200]),
        (TwoTarget(assumed=Beta(1, 2)), 3000, [5, 5, 30, 30]),
    ],
)
def test_rules_that_stop_asking(policy, n, needed):
    assert policy.needed(Uniform(), n).at([1, 2, 3, 1e15]).tolist() == needed


def test_an_assumed_prior_builds_the_rule_and_is_in_the_label():
    policy = CBT(assumed=Beta(1, 3), tuned_for=100)
    assert policy.label == "cbt(tuned_for=100, assumed=beta(a=1, b=3, c=1))"
    assert policy.undefined_reason(Uniform(0, 0.6)) is None
    assert "assumed prior c = 0.6" in CBT(assumed=Uniform(0, 0.6)).undefined_reason(Uniform())
    with pytest.raises(InputError, match=r"here c = 0\.6\.$"):
        expected_regret(Uniform(0, 0.6), CBT(), 100)
    built, true = policy.needed(Uniform(0, 0.6), 100), CBT().needed(Beta(1, 3), 100)
    np.testing.assert_array_equal(built.at(FAILURES), true.at(FAILURES))
    with pytest.raises(InputError, match="assumed='beta' is no prior"):
        Gittins(assumed="beta")
    with pytest.raises(InputError, match=r"assumed is a scipy.stats law.*Scipy\(law\)"):
        Gittins(assumed=stats.beta(1, 2))


@quick
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 9)), min_size=1, max_size=8))
def test_first_above_inverts_a_step_function(rises):
    counts, values = np.cumsum(rises, axis=0).T
    steps, levels = from_knots(counts, values), np.arange(values[-1] + 1)
    table = steps.at(np.arange(1, 50))
    expected = np.searchsorted(table, levels, side="right") + 1
    np.testing.assert_array_equal(steps.first_above(levels), np.where(expected < 50, expected, np.inf))


LEVELS = [0, 3, 10]


@pytest.mark.parametrize(
    ("needed", "counts"),
    [
        (lambda failures: failures**2 * 5 - 7, [1, 2, 10**7, 10**15]),
        (lambda failures: math.ceil(2**failures / 3), [1, 40, 70]),
        (lambda failures: LEVELS[failures - 1] if failures < 4 else math.inf, [1, 3, 4, 10**15]),
        (lambda failures: (failures >> 1) * 3, [1, 5, 10**15]),
    ],
)
def test_a_users_boundary_gives_pythons_answer_far_past_64_bits(needed, counts):
    expected = [max(0.0, np.ceil(float(needed(count)))) for count in counts]
    np.testing.assert_allclose(Boundary(needed).needed(Uniform(), 1).at(counts), expected, rtol=1e-15)


def tuned(failures, horizon, slope=1):
    return slope * failures * math.sqrt(horizon)


def test_a_boundary_that_takes_the_horizon_is_tuned():
    each, once, fixed = Boundary(tuned), Boundary(tuned, tuned_for=400), Boundary(tuned, horizon=400)

    assert [policy.single_path for policy in (each, once, fixed)] == [False, True, True]
    assert [policy.tunings(np.array([4, 9])).tolist() for policy in (each, once)] == [[4, 9], [400]]
    assert (each.needed(Uniform(), 9).at(2), fixed.needed(Uniform(), 1).at(2)) == (6, 40)
    assert once.label.startswith("boundary(rule=tuned, slope=1, tuned_for=400, code=")


class Level(Tuned, BoundaryPolicy):
    name = "level"

    def needed(self, prior, horizon):
        return from_knots([1], [horizon])


def test_a_tuned_subclass_that_states_only_its_boundary_gets_a_verdict():
    assert Level(tuned_for=100).verdict(Uniform()).limit_kind == "random"


def harmonic_sum(failures):
    total = 0.0
    for count in range(1, failures + 1):
        total += 1 / count
    return total


@pytest.mark.parametrize(
    ("kind", "function", "message"),
    [
        (Boundary, lambda failures: 10 - failures, r"failures=1\) asks for 9.*only 8. It must never fall"),
        (Boundary, lambda failures: failures * (failures < 10**9), "never fall"),
        (Boundary, lambda failures, horizon: failures % horizon, "horizon=1000.*never fall"),
        (Boundary, lambda failures: failures > 2, "returns bool"),
        (Boundary, lambda failures: math.log(failures - 1), r"failures=1\) raises"),
        (Boundary, lambda failures: LEVELS[min(failures // 100, 3)], r"failures=300\) raises"),
        (Boundary, lambda failures: failures * np.random.rand(), "random numbers"),  # noqa: NPY002
        (Boundary, lambda horizon, failures: failures, "wrong arguments"),
        (Boundary, harmonic_sum, "takes over 1 ms.*as a formula"),
        (GrowingRun, lambda arm: 5 - arm % 2, r"arm=2\) asks for 5.*never fall"),
        (GrowingRun, lambda arm, horizon: arm, "needs a value for horizon"),
        (GrowingRun, "square", "Use linear, sqrt, log"),
    ],
)
def test_a_faulty_boundary_or_schedule_is_refused(kind, function, message):
    with pytest.raises(InputError, match=message):
        kind(function)


@pytest.mark.parametrize(
    ("policy", "runs"),
    [
        (GrowingRun(), [1, 2, 30, 10**15]),
        (GrowingRun(scale=0.1), [1, 1, 3, 10**14]),  # floats make 0.1 × 30 just over 3
        (GrowingRun("sqrt", 2), [2, 3, 11, 63_245_554]),
        (GrowingRun("log", 3), [1, 3, 11, 104]),
    ],
)
def test_built_in_schedules(policy, runs):
    assert policy.run_rule(Uniform()).at([1, 2, 30, 10**15]).tolist() == runs


def test_a_users_schedule_is_scaled_once_and_is_at_least_1():
    outside, inside = (
        GrowingRun(lambda arm: arm - 2, 3),
        GrowingRun(lambda arm, scale=1: scale * (arm - 2), 3),
    )
    for policy in (outside, inside):
        assert policy.run_rule(Uniform()).at([1, 2, 4]).tolist() == [1, 1, 6]
        assert policy.label.startswith("growing_run(schedule=lambda, scale=3, code=")
