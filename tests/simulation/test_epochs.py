"""Boundaries that change from one epoch to the next."""

import math
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pipeline import simulate
from pipeline.exact import exact_curves
from pipeline.policies import CBT, Boundary, HorizonIndex
from pipeline.policies.boundary import BoundaryPolicy
from pipeline.policies.epochs import EPOCH_STARTS, CountedIn, Epochs
from pipeline.policies.step_function import from_knots
from pipeline.priors import Beta, Discrete, Uniform
from pipeline.simulation import checkpoint_grid, driver, sample_paths, samplers
from tests.simulation.plain_loop import pull_by_pull
from tests.simulation.test_far_horizons import FAR, assert_mean_is, heavily, sample_that_sees
from tests.simulation.test_law import assert_same_law, fast, label, least_pvalue
from tests.statistics import FALSE_ALARM

LOW, NEVER_PAYS = Uniform(0, 0.6), Discrete([0, 0.5], [1, 1e-30])
# Some are an epoch's first pull or its last.
CHECKPOINTS = [1, 7, 128, 129, 3_000, 4_096, 4_097, 30_000]


def by_pulls(failures, pulls_before):
    return max((failures - 0.5 * math.sqrt(failures)) * math.sqrt(pulls_before), failures**2)


def closing_in(failures, pulls_before):
    return 1.5 * failures * (1 - (pulls_before + failures + 4) ** -0.4) - 2 * math.sqrt(failures)


def by_arms(failures, arms_before):
    return max((failures - 0.5 * math.sqrt(failures)) * arms_before / 2, failures**2)


@dataclass(frozen=True)
class Alternating(BoundaryPolicy):
    """Leave at failure `short` in one epoch and `long` in the next, so that an arm in the wrong one shows."""

    name = "alternating"
    count: str = "pulls_before"
    short: int = 1
    long: int = 5
    late: int = 0  # by how much each epoch but the first starts late

    def needed(self, prior, horizon):
        raise NotImplementedError

    @property
    def counted_in(self):
        return CountedIn(self.count)

    def epochs(self, prior, horizon):
        starts = (0, *(start + self.late for start in EPOCH_STARTS[1:]))

        def wall(start):
            last = self.long if starts.index(start) % 2 else self.short
            return from_knots([last - 1, last], [0, math.inf])

        return Epochs(self.counted_in, starts, wall)


CHANGING = [
    (LOW, Alternating()),
    (LOW, Alternating("arms_before")),
    (Uniform(), Alternating("arms_before", 2, 300)),
    (Uniform(), Boundary(by_pulls)),
    (LOW, Boundary(closing_in)),
    (Uniform(), Boundary(by_arms)),
    (Beta(1, 3), CBT(clock="pulls")),
    (Beta(1, 3), CBT(clock="stay")),
]


@pytest.mark.parametrize("replicates", [1_000, pytest.param(5_000, marks=pytest.mark.heavy)])
@pytest.mark.parametrize(("prior", "policy"), CHANGING, ids=label)
def test_a_changing_boundary_has_the_law_of_the_plain_loop(prior, policy, replicates):
    assert_same_law(prior, policy, CHECKPOINTS, replicates)


@pytest.mark.heavy
def test_the_index_on_the_pulls_clock_has_the_law_of_the_plain_loop():
    assert_same_law(LOW, HorizonIndex(clock="pulls"), CHECKPOINTS, 2_000)


@pytest.mark.parametrize(("count", "late"), [("pulls_before", 3), ("arms_before", 1)])
def test_the_comparison_rejects_epochs_that_start_late(count, late):
    plain = pull_by_pull(LOW, Alternating(count), CHECKPOINTS, 1_000)
    assert least_pvalue(fast(LOW, Alternating(count, late=late), CHECKPOINTS, 4_000), plain) < FALSE_ALARM


@pytest.mark.parametrize(
    ("prior", "policy", "horizon", "error"),
    [
        (LOW, Alternating(), FAR, 0.01),
        (LOW, Alternating("arms_before"), FAR, 0.01),
        heavily(Uniform(), Boundary(by_arms), FAR, 0.2),
        heavily(Uniform(), Boundary(by_pulls), FAR, 0.1),
        heavily(Uniform(), HorizonIndex(clock="pulls"), FAR, 0.2),
        heavily(LOW, Boundary(closing_in), 10**9, 0.3),
    ],
    ids=label,
)
def test_a_changing_boundary_has_its_exact_means(prior, policy, horizon, error):
    checkpoints = [horizon // 10, horizon]
    paths = sample_that_sees(error, prior, policy, checkpoints, fewest=200)
    exact = exact_curves(prior, policy, np.array(checkpoints))
    rounding = exact.expected_regret_error / exact.expected_regret
    assert_mean_is(paths.pseudo_regret, exact.expected_regret, error, rounding)


def arms_of_known_stays(policy, n):
    """Count the arms opened in n pulls, an epoch at a time, where every pull fails."""
    pulls = arms = 0
    for place, end in enumerate([*EPOCH_STARTS[1:], 2 * n]):
        stay = policy.long if place % 2 else policy.short
        in_epoch = end - arms if policy.count == "arms_before" else -((pulls - end) // stay)
        opened = max(min(in_epoch, -((pulls - n) // stay)), 0)
        pulls, arms = pulls + opened * stay, arms + opened
    return arms


@settings(derandomize=True, deadline=None, max_examples=10, database=None)
@given(st.sampled_from(CountedIn), st.integers(1, 9), st.sampled_from([2, 7, 1000, 10**6 + 3]))
def test_no_arm_strays_into_another_epoch_however_many_are_pooled(count, short, long):
    policy = Alternating(count.value, short, long)
    paths = simulate(NEVER_PAYS, policy, FAR, 1, checkpoints=1)

    assert paths.arms[0].values.tolist() == [arms_of_known_stays(policy, n) for n in paths.n.values.tolist()]


def test_only_the_epochs_that_a_replicate_reaches_are_built(monkeypatch):
    asked, epochs = [], Alternating.epochs

    def noting(policy, prior, horizon):
        plain = epochs(policy, prior, horizon)
        return plain._replace(boundary=lambda start: asked.append(start) or plain.boundary(start))

    monkeypatch.setattr(Alternating, "epochs", noting)
    sample_paths(NEVER_PAYS, Alternating(short=1000, long=2000), np.array([5000]), 0, range(3))

    # The arms are opened after 0, 1,000, 2,000, 4,000 pulls.
    assert asked == [0, 512, 1024, 2048]


@pytest.mark.parametrize(("prior", "policy"), CHANGING[3:6], ids=label)
def test_a_replicate_depends_neither_on_the_others_nor_on_where_it_stops(prior, policy, monkeypatch):
    grid = checkpoint_grid(10**9, 2)
    whole = np.array(sample_paths(prior, policy, grid, 5, range(30)))
    samplers._kept_samplers.cache_clear()
    monkeypatch.setattr(driver, "_MOST_GROWTH", 1)
    monkeypatch.setattr(Boundary, "last_pull", lambda policy, horizon: 10**7)
    whole[:, :, grid > 10**7] = np.nan

    np.testing.assert_array_equal(sample_paths(prior, policy, grid, 5, range(17, 23)), whole[:, 17:23])
    assert len(np.unique(whole[2, :, 14])) == 30
