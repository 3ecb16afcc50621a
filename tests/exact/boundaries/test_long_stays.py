"""The staged walk, which serves any boundary to 1e15 pulls, against closed forms, the lattice and samples."""

import math

import numpy as np
import pytest
from numpy.polynomial import legendre
from scipy import stats

from pipeline import simulate
from pipeline.checks import InputError
from pipeline.exact import exact_curves, least_regret
from pipeline.exact.boundaries import long_run_gap, staged_walk
from pipeline.exact.boundaries.staged_totals import GROWTHS
from pipeline.policies import CBT, AlphaRate, Boundary, Gittins, HorizonIndex, KFailure, SuccessRun, TwoTarget
from pipeline.policies.step_function import from_formula, from_knots
from pipeline.priors import Beta, Discrete, LogitNormal, Uniform, WeibullOdds
from pipeline.simulation.checkpoints import checkpoint_grid
from tests.exact.boundaries.cases import corners_at, random_boundary, random_prior
from tests.exact.boundaries.one_boundary import boundary_totals, lattice_totals, staged_totals
from tests.exact.boundaries.twins import straight_boundary
from tests.statistics import FALSE_ALARM

LARGE = np.array([10**7, 10**9, 10**12, 10**15])
PAPER_PRIORS = [Uniform(0, 0.6), Uniform(), Beta(1, 3), Discrete(), LogitNormal(), WeibullOdds(c=0.8)]
# So many failures need so many successes.
SLOPES = [(1, 1), (1, 9), (3, 1), (1, 1023), (1023, 1)]


def assert_covered(totals, error, regret, arms):
    assert np.all(abs(totals[0] - regret) <= error)
    assert np.all(error <= 2e-3 * regret)
    np.testing.assert_allclose(totals[2], arms, rtol=2e-3)


def straight(failures, successes):
    return AlphaRate(failures / (failures + successes)).needed(Uniform(), 1)


@pytest.mark.parametrize(("failures", "successes"), SLOPES)
def test_an_atom_on_a_straight_boundary(failures, successes):
    """Its stay has the tail 1/√t at every scale, so an error at any stage shows in the regret."""
    c = successes / (successes + failures)
    totals, error = boundary_totals(Discrete([c / 2, c]), straight(failures, successes), LARGE, None)
    offsets, weights = np.array([-c / 2, 0]), np.array([0.5, 0.5])
    expected = [straight_boundary(c, offsets, weights, failures, successes, n) for n in LARGE]
    assert_covered(totals, error, *np.transpose(expected))


@pytest.mark.parametrize(
    "excess", [2.0**-20, *(pytest.param(x, marks=pytest.mark.heavy) for x in (0, 2.0**-11))]
)
@pytest.mark.parametrize(("failures", "successes"), SLOPES)
def test_a_uniform_prior_that_ends_near_a_straight_boundary(failures, successes, excess):
    share = successes / (successes + failures)
    nodes, weights = legendre.leggauss(4)
    halvings = np.append(0.5 ** np.arange(32), 0)
    edges = np.unique([-share * halvings, share * (halvings - 1), excess * halvings])
    offsets = (edges[:-1, None] + np.diff(edges)[:, None] * (1 + nodes) / 2).ravel()
    weights = np.outer(np.diff(edges), weights).ravel() / (2 * (share + excess))
    totals, error = boundary_totals(Uniform(0, share + excess), straight(failures, successes), LARGE, None)
    expected = [straight_boundary(share + excess, offsets, weights, failures, successes, n) for n in LARGE]
    assert_covered(totals, error, *np.transpose(expected))


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(s, marks=pytest.mark.heavy) for s in range(8, 60))]
)
def test_stated_error_covers_the_lattice(seed):
    rng = np.random.default_rng(seed)
    prior, n = random_prior(rng), np.array([10_001, 13_000, 16_000])
    needed = random_boundary(rng, prior.c, 16_000)
    totals, error = boundary_totals(prior, needed, n, prior.c / 2)
    expected = lattice_totals(prior, needed, n, prior.c / 2).values
    assert_covered(totals, error, expected[0], expected[2])
    np.testing.assert_allclose(totals[1] / n, expected[1] / n, atol=1e-3)


@pytest.mark.heavy
@pytest.mark.parametrize("prior", [Uniform(0, 0.6), Uniform(0, 0.95), Discrete([0.59, 0.6])], ids=repr)
def test_a_curved_boundary_matches_the_lattice_far_past_its_first_bridge(prior):
    needed, n = HorizonIndex().needed(prior, 10**6), np.array([30_000, 150_000])
    expected = lattice_totals(prior, needed, n, None).values
    assert_covered(*boundary_totals(prior, needed, n, None), expected[0], expected[2])


@pytest.mark.heavy
@pytest.mark.parametrize("seed", range(20))
def test_stated_error_covers_the_finest_stages(seed):
    rng = np.random.default_rng(seed)
    prior, n = random_prior(rng), 10 ** np.arange(5, 16)
    needed = random_boundary(rng, prior.c, 1e15)
    totals, error = boundary_totals(prior, needed, n, None)
    assert np.all(abs(totals[0] - staged_totals(prior, needed, n, None, GROWTHS[-1]).values[0]) <= error)


@pytest.mark.parametrize(
    "prior", [Uniform(), Beta(2, 3, 1e-5), Discrete([0, 1e-9]), Discrete([0.5, 1])], ids=repr
)
def test_stages_match_the_closed_form(prior):
    needed = corners_at([1, 3], [1, 10**5 if prior.c == 1 else 2])
    expected = boundary_totals(prior, needed, LARGE, prior.c / 2)[0]
    found = staged_totals(prior, needed, LARGE, prior.c / 2, GROWTHS[1]).values
    np.testing.assert_allclose(found, expected, rtol=4e-4)


def test_a_huge_k_gives_stays_of_known_length():
    """A poor arm stays for 4e12 pulls and a good one for 12e12, all but exactly."""
    n = np.array([3, 5, 9, 11, 13]) * 10**12
    curves = exact_curves(Discrete(), KFailure(3 * 10**12), n)
    poor_pulls = np.array([1.5, 2.25, 3.125, 3.375, 3.8125]) * 1e12
    assert np.all(abs(curves.expected_regret - poor_pulls / 2) <= curves.expected_regret_error)
    np.testing.assert_allclose(curves.expected_arms, [1, 1.5, 1.75, 1.75, 2.375], rtol=0.02)


def test_one_far_corner_keeps_the_arms_above_its_share():
    """An arm with θ below 0.9 is left after 1e9/v pulls, and any other is kept."""
    totals, error = boundary_totals(Uniform(), corners_at([10**9], [9 * 10**9]), np.array([10**15]), None)
    search = 1e9 * math.log(10) / 0.1
    assert abs(totals[0, 0] - (9e9 + 0.05 * (1e15 - search))) <= error[0] < 1e-3 * totals[0, 0]
    assert totals[2, 0] == pytest.approx(10, rel=1e-3)


def test_a_boundary_that_takes_too_much_work_has_no_value(monkeypatch):
    monkeypatch.setattr(staged_walk, "_walk", lambda *arguments: -1)
    curves = exact_curves(Uniform(), AlphaRate(0.3), [100, 10**6])
    assert np.isfinite(curves).tolist() == [[True, False]] * 4


def test_a_boundary_that_rises_ever_faster_has_a_long_run_gap():
    """With needed = f², an arm is left after about θ/v² pulls."""
    prior, failures = Uniform(0, 0.9), np.arange(1.0, 2001)
    needed = from_knots([*failures, 2001], [*failures**2, np.inf])
    regret = lattice_totals(prior, needed, np.array([9000, 10_000]), None).values[0]
    assert long_run_gap(prior, needed) == pytest.approx(np.diff(regret)[0] / 1000, rel=1e-3)


def test_long_run_gap_of_a_straight_boundary_is_walds():
    """With needed = f, the margin ends at −1, so the mean stay is 1/(1 − 2θ)."""
    mean_stay = -math.log(1 - 2 * 0.499) / (2 * 0.499)
    mean_reward = (mean_stay - 1) / 2
    assert long_run_gap(Uniform(0, 0.499), straight(1, 1)) == pytest.approx(
        0.499 - mean_reward / mean_stay, rel=1e-3
    )
    assert math.isnan(long_run_gap(Uniform(0, 0.5), straight(1, 1)))


@pytest.mark.heavy
@pytest.mark.parametrize("prior", PAPER_PRIORS, ids=repr)
def test_every_built_in_boundary_has_a_whole_curve_on_the_papers_priors(prior):
    n = checkpoint_grid(10**15, 4)
    least = least_regret(prior, n)
    policies = [
        KFailure(),
        KFailure(10**6),
        AlphaRate(),
        AlphaRate(0.25),
        AlphaRate(0.4),
        SuccessRun(),
        Gittins(),
    ]
    for policy in [*policies, TwoTarget(assumed=Uniform()), CBT(assumed=Uniform()), HorizonIndex()]:
        curves = exact_curves(prior, policy, n)
        # On atoms, a huge k gives stays of known lengths, so the arms are a staircase.
        has_steps = prior.atoms is not None and policy == KFailure(10**6)
        assert np.isfinite([curves.expected_regret, curves.expected_poor_share]).all(), policy
        assert np.isfinite(curves.expected_arms).all() != has_steps, policy
        assert np.all(curves.expected_regret + curves.expected_regret_error >= least), policy


def slowly_steeper(failures):
    return 0.1 * failures * math.log(failures)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("prior", "make_policy", "n"),
    [
        (Uniform(), lambda: CBT(), 10**8),
        (Uniform(0, 0.6), lambda: HorizonIndex(), 10**7),
        (Uniform(0, 0.6), lambda: AlphaRate(0.4375), 10**15),
        (Uniform(0, 1e-4), lambda: Gittins(), 10**12),
        (Uniform(0, 1e-4), lambda: AlphaRate(0.99995), 10**10),
        (Beta(1, 3), lambda: KFailure(10**9), 10**10),
        (Uniform(0, 0.6), lambda: Boundary(slowly_steeper), 10**7),
    ],
    ids=["cbt", "horizon_index", "alpha_rate", "gittins tiny", "alpha_rate tiny", "k_failure", "own"],
)
def test_curves_match_large_samples(prior, make_policy, n):
    policy = make_policy()
    curves = exact_curves(prior, policy, [n])
    sample = simulate(prior, policy, horizon=n, checkpoints=[n], replicates=20_000, seed=1)
    regret = prior.c * n - sample.successes.values.ravel()
    allowed = stats.norm.isf(FALSE_ALARM / 2) * stats.sem(regret) + curves.expected_regret_error[0]
    assert abs(regret.mean() - curves.expected_regret[0]) < allowed < 0.05 * regret.mean()


def test_a_ripple_that_the_shortest_series_misses():
    prior, needed = Discrete([0, 0.6346], [0.0576, 0.9424]), corners_at([616], [np.inf])
    n = np.arange(10_001, 40_000, 500)
    totals, error = boundary_totals(prior, needed, n, None)
    assert np.all(abs(totals[0] - lattice_totals(prior, needed, n, None).values[0]) <= error)


def test_a_staircase_of_regret_is_resolved_or_its_error_says_so():
    """An arm that starts with a success stays for 2e12 pulls. On average, two poor arms come before each."""
    prior, needed = Discrete([0, 0.5]), corners_at([1, 10**12], [1, np.inf])
    long_stays = np.array([1, 4, 50, 100, 450])
    totals, error = boundary_totals(prior, needed, long_stays * 2 * 10**12 - 15 * 10**11, None)
    assert np.all(abs(totals[0] - long_stays) <= error)
    assert np.all(error[:3] < 2e-3 * long_stays[:3])


def undefined_for_a_while(failures, parameters):
    return math.nan if 30_000 < failures < 90_000 else failures


def test_a_boundary_that_gives_nan_is_refused():
    with pytest.raises(InputError, match="is NaN"):
        boundary_totals(Uniform(), from_formula(undefined_for_a_while, []), np.array([10**9]), None)


def test_a_kept_arm_is_still_kept_at_the_last_pull():
    """With tiny θ, an arm's failures pass 1e15 just as its pulls do. No arm is left for that."""
    prior = Uniform(0, 1e-4)
    arms = boundary_totals(prior, AlphaRate(0.99995).needed(prior, 1), np.array([10**14, 10**15]), None)[0][2]
    assert arms[1] == pytest.approx(arms[0], rel=1e-4)
