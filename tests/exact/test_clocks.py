"""A clock in place of the horizon: its boundary, its facts, and how near the least regret it stays."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq

from pipeline import InputError, expected_regret, least_regret, verdict
from pipeline.policies import (
    CBT,
    Boundary,
    FixedRun,
    Greedy,
    GrowingRun,
    HorizonIndex,
    KFailure,
    SuccessRun,
    TwoTarget,
)
from pipeline.policies.clocks import CLOCKS
from pipeline.priors import Beta, Discrete, LogitNormal, Uniform, WeibullOdds
from pipeline.simulation import checkpoint_grid
from tests.exact.test_least_regret import EXTREME_PRIORS, label

PAPER_PRIORS = [Uniform(), Uniform(0, 0.6), Beta(1, 3), Discrete(), LogitNormal(), WeibullOdds(c=0.8)]
FAILURES = np.unique(np.geomspace(1, 1e15, 3000).round())


def straight(failures, horizon, power=0.5):
    return 10 * failures * horizon**power


def by_pulls(failures, pulls_before, power=2.0):
    return failures**power * (1 + pulls_before)


def by_arms(failures, arms_before):
    return failures * (1 + arms_before)


def by_both(failures, pulls_before, arms_before):
    return failures + pulls_before + arms_before


def with_horizon(failures, horizon, pulls_before):
    return failures * (horizon - pulls_before)


@pytest.mark.parametrize("clock", CLOCKS)
@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(st.integers(1, 10**5), st.integers(0, 49))
def test_the_boundary_solves_the_clocks_equation(clock, failures, epoch):
    kappa, multiple, _ = CLOCKS[clock]
    own = brentq(lambda horizon: horizon - kappa * (straight(failures, horizon) + failures), 1, 1e18)
    epochs = Boundary(straight, clock=clock).epochs(Uniform(), 1)
    before = epochs.starts[min(epoch, len(epochs.starts) - 1)]
    # Interpolating √H across an octave errs by 1.5% at most.
    expected = straight(failures, max(own, multiple * before))
    assert epochs.boundary(before).at(failures) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("clock", CLOCKS)
def test_a_boundary_that_falls_with_the_horizon_still_never_falls(clock):
    needed = Boundary(straight, clock=clock, power=-1.5).first_boundary(Uniform()).at(FAILURES)
    assert needed[0] > 0
    assert (np.diff(needed) >= 0).all()


@pytest.mark.heavy
@pytest.mark.parametrize("prior", [*EXTREME_PRIORS, Uniform(0.3, 0.3), Uniform(1, 1)], ids=label)
def test_horizon_index_has_a_boundary_on_every_prior(prior):
    for clock in CLOCKS:
        epochs = HorizonIndex(clock=clock).epochs(prior, 1)
        for start in (0, epochs.starts[-1]):
            needed = epochs.boundary(start).at(FAILURES)
            assert needed[0] >= 1
            assert (np.diff(needed) >= 0).all()


@pytest.mark.parametrize(("clock", "horizon", "most"), [("pulls", 10**15, 1.5), ("stay", 10**12, 4.5)])
@pytest.mark.parametrize(
    "prior",
    [PAPER_PRIORS[3], *(pytest.param(p, marks=pytest.mark.heavy) for p in np.delete(PAPER_PRIORS, 3))],
    ids=label,
)
def test_horizon_index_stays_near_the_least_regret(prior, clock, horizon, most):
    n = checkpoint_grid(horizon, 4)
    ratios = expected_regret(prior, HorizonIndex(clock=clock), n) / least_regret(prior, n)
    assert 1 - 1e-3 <= ratios.min() <= ratios.max() <= most


@pytest.mark.heavy
def test_the_last_epochs_are_not_told_where_the_run_ends():
    """Without a horizon, √2 is the least ratio on this prior. Holding H at 1e15 gives about 1.23."""
    ratio = expected_regret(Uniform(), HorizonIndex(clock="pulls"), 10**15) / least_regret(Uniform(), 10**15)
    assert ratio == pytest.approx(math.sqrt(2), abs=0.04)


@pytest.mark.parametrize(
    ("build", "stationary", "remembers_discarded", "returns_to_arms", "told_horizon"),
    [
        (FixedRun, True, False, False, False),
        (GrowingRun, False, False, False, False),
        (KFailure, True, False, False, False),
        (CBT, True, False, False, True),
        (lambda: CBT(clock="stay"), True, False, False, False),
        (lambda: CBT(clock="pulls"), False, True, False, False),
        (lambda: Boundary(by_arms), False, False, False, False),
        (lambda: Boundary(by_pulls), False, True, False, False),
        (lambda: Boundary(by_pulls, pulls_before=7), True, False, False, False),
        (lambda: SuccessRun(recall=True), False, True, True, True),
        (Greedy, False, True, True, True),
    ],
)
def test_facts(build, stationary, remembers_discarded, returns_to_arms, told_horizon):
    policy = build()
    assert (policy.stationary, policy.remembers_discarded) == (stationary, remembers_discarded)
    assert (policy.returns_to_arms, policy.told_horizon) == (returns_to_arms, told_horizon)
    assert policy.single_path != told_horizon


def test_a_clock_is_in_the_label_and_no_clock_is_not():
    assert (CBT().label, CBT(clock="stay").label) == ("cbt", "cbt(clock=stay)")
    assert len({Boundary(straight, clock=clock).label for clock in (None, *CLOCKS)}) == 3


@pytest.mark.parametrize(
    ("prior", "build", "outcome", "limit_kind"),
    [
        (Uniform(), lambda: CBT(clock="pulls"), "optimal", "constant"),
        (Beta(1, 3), lambda: CBT(clock="stay", assumed=Uniform()), "unknown", "unknown"),
        (Uniform(), lambda: TwoTarget(clock="pulls"), "not optimal", "random"),
        (Discrete([0, 0.5]), lambda: SuccessRun(clock="stay"), "optimal", "constant"),
        (Discrete([0, 0.5]), lambda: SuccessRun(clock="pulls"), "unknown", "unknown"),
        (Uniform(), lambda: HorizonIndex(clock="stay"), "unknown", "unknown"),
        # The first arm is kept for good with a chance above 0, whatever the later ones must do.
        (Uniform(), lambda: Boundary(by_arms), "not optimal", "random"),
        # The first epoch's boundary would have a finite mean stay, and so a limit. The policy need not.
        (Uniform(0, 0.4), lambda: Boundary(by_arms), "unknown", "unknown"),
    ],
)
def test_verdicts(prior, build, outcome, limit_kind):
    found = verdict(prior, build())
    assert (found.verdict, found.limit_kind) == (outcome, limit_kind)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: CBT(clock="time"), "Use pulls or stay"),
        (lambda: CBT(clock=["pulls"]), "Use pulls or stay"),
        (lambda: CBT(clock="pulls", tuned_for=100), "only one"),
        (lambda: SuccessRun(m=5, clock="stay"), "has none"),
        (lambda: SuccessRun(recall=True, clock="stay"), "recall"),
        (lambda: Boundary(by_pulls, clock="pulls"), "has none"),
        (lambda: Boundary(with_horizon, clock="pulls"), "only one"),
        (lambda: Boundary(by_both), "both pulls_before and arms_before"),
        (lambda: Boundary(by_pulls, power=-1), "never fall"),
    ],
)
def test_bad_input_is_refused(build, message):
    with pytest.raises(InputError, match=message):
        build()
