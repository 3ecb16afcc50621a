"""The solver and the sampler on lines, steps and stairs, against references that use no outline."""

import math

import numpy as np
import pytest
from scipy import stats

from pipeline import simulate
from pipeline.exact import exact_curves
from pipeline.exact.boundaries.lattice import lattice_departures
from pipeline.policies import Boundary
from pipeline.priors import Discrete
from pipeline.stays.nodes import ARMS, REGRET
from tests.statistics import FALSE_ALARM
from tests.stays.rough_lines import DIP, STAIRS, STEP, RoughLine, between, near_an_atom, random_features

Z = stats.norm.isf(FALSE_ALARM / 2)


def heavy(seeds):
    return [pytest.param(seed, marks=pytest.mark.heavy) for seed in seeds]


def one_step(failures, offset, start, top):
    return max(failures - offset, top if failures >= start else 0)


def test_a_step_in_a_line_at_thousands_of_failures():
    """The regret is from a recursion over every state and pull."""
    policy = Boundary(one_step, offset=50, start=6000, top=6120)
    curves = exact_curves(Discrete([0.5025, 0.6], [0.9, 0.1]), policy, [200_000])
    assert abs(curves.expected_regret[0] - 13_686.4) <= curves.expected_regret_error[0] < 30


def test_a_step_in_a_line_decides_the_regret_at_a_trillion_pulls():
    """An arm that passes the step is 3,000 above the line and gaining, so it is kept."""
    prior = Discrete([0.505, 0.6], [0.9, 0.1])
    policy = Boundary(one_step, offset=100, start=100_000, top=103_000)
    kept = lattice_departures(prior, policy.needed(prior, 1), 203_001, None).amounts[-1]
    curves = exact_curves(prior, policy, [10**12])
    # The search adds about 1e5, which is 1e-5 of the regret.
    assert curves.expected_regret[0] == pytest.approx(kept[REGRET] / kept[ARMS] * 1e12, rel=6e-4)


def renewed(prior, policy, n):
    """Return the regret and arms after n pulls, from the lattice and the renewal equation's power series."""
    left = lattice_departures(prior, policy.needed(), n, None).amounts
    damping = 1e-12 ** (np.arange(n) / (4 * n))
    opened = np.fft.irfft(1 / (1 - np.fft.rfft(left[:n, ARMS] * damping, 4 * n)))[:n] / damping
    regret_by_age = np.cumsum(np.cumsum(left[:0:-1, REGRET])[::-1])
    return opened @ regret_by_age[::-1], opened.sum()


def rough_cell(seed, horizon):
    theta, policy = near_an_atom(np.random.default_rng(seed), horizon)
    return Discrete([theta, 0.3 + 0.7 * theta], [0.9, 0.1]), policy


@pytest.mark.parametrize("seed", [*range(8), *heavy(range(8, 60))])
def test_the_solver_and_the_sampler_match_the_lattice_on_a_rough_line(seed):
    n = 60_000
    prior, policy = rough_cell(seed, n)
    regret, arms = renewed(prior, policy, n)
    curves = exact_curves(prior, policy, [n])
    sample = simulate(prior, policy, n, 10_000, checkpoints=[n]).pseudo_regret.values.ravel()

    assert abs(curves.expected_regret[0] - regret) <= curves.expected_regret_error[0] < 2e-3 * regret
    assert curves.expected_arms[0] == pytest.approx(arms, rel=2e-3)
    assert abs(sample.mean() - regret) < Z * stats.sem(sample) < 0.1 * regret


def far_step(rng):
    """Return θ, a rough line whose one narrow step alone can end its stay, that failure, and that chance.

    The line is 20 standard deviations below the arm's path, and goes level before the arm could meet it.
    """
    theta, share = rng.uniform(0.2, 0.8), between(rng, 1e-4, 3e-3)
    odds, start = theta / (1 - theta), round(between(rng, 400 / share**2 / theta, 1e12))
    width, steepness = math.ceil(share * start), rng.choice([1, rng.uniform(1, 3)])
    top = math.floor(odds * start + rng.uniform(-1, 1) * math.sqrt(start * odds * (1 + odds)))
    level = start + width if steepness > 1 else 1.5 * start
    earlier = random_features(rng, 1e3, start / 1e4, lambda f: between(rng, 1e-5, 0.1) * f, (DIP, STAIRS))
    features = np.array([STEP, start, width, 1, DIP, level, 1e16, 1, *earlier])
    slope = float(steepness * odds)
    policy = RoughLine(slope, slope * (start + width) - top + 0.5, tuple(features.tolist()))
    return theta, policy, start, stats.nbinom.cdf(top - 1, start, 1 - theta)


@pytest.mark.parametrize("seed", [*range(8), *heavy(range(8, 60))])
def test_the_solver_and_the_sampler_see_a_narrow_step_far_out(seed):
    """Arms are left with one chance until one is kept, so their number is geometric. Unseen, it would be 1."""
    theta, policy, start, chance = far_step(np.random.default_rng(seed))
    prior, n = Discrete([theta, 0.5 + theta / 2], [0.9, 0.1]), 10**15
    arms = 1 / (1 - 0.9 * chance)
    search = (arms - 1) * start / (1 - theta)
    regret = (prior.c - theta) * (search + 0.9 * (1 - chance) * arms * (n - search))
    curves = exact_curves(prior, policy, [n])
    sample = simulate(prior, policy, n, 2_000, checkpoints=[n]).arms.values.ravel()

    assert abs(curves.expected_regret[0] - regret) <= curves.expected_regret_error[0] < 2e-3 * regret
    assert curves.expected_arms[0] == pytest.approx(arms, rel=1e-3)
    assert abs(sample.mean() - arms) < Z * math.sqrt(arms * (arms - 1) / len(sample)) < arms - 1


def test_stairs_too_jagged_to_resolve_have_no_value():
    """Four staircases of unrelated widths, each far higher than the noise, run on for thousands of stairs."""
    stairs = [(STAIRS, 1e3, width * 1e8, 1e9) for width in (1.0, math.sqrt(2), math.sqrt(3), math.sqrt(5))]
    policy = RoughLine(1.0, 1e9, tuple(np.ravel(stairs).tolist()))
    curves = exact_curves(Discrete([0.5, 0.6], [0.9, 0.1]), policy, [1000, 10**15])
    assert np.isfinite(curves).tolist() == [[True, False]] * len(curves)
