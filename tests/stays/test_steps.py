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
from tests.exact.boundaries.cases import between
from tests.statistics import FALSE_ALARM
from tests.stays.rough_lines import DIP, STAIRS, STEP, RoughLine, near_an_atom, random_features

Z = stats.norm.isf(FALSE_ALARM / 2)


def heavy(seeds):
    return [pytest.param(seed, marks=pytest.mark.heavy) for seed in seeds]


def one_step(failures, offset, start, top):
    return max(failures - offset, top if failures >= start else 0)


def test_a_step_in_a_line_at_thousands_of_failures():
    """The regret is that which `renewed` finds on the lattice."""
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


@pytest.mark.parametrize("seed", [*range(4), *heavy(range(4, 40))])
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


@pytest.mark.parametrize("seed", [*range(6), *heavy(range(6, 40))])
def test_the_solver_and_the_sampler_see_a_narrow_step_far_out(seed):
    """Arms are left with one chance until one is kept, so their number is geometric, and not 1."""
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


def uneven_stairs(start, width):
    """Return stairs under the line f − 1, on three unrelated widths, from `start` to 1.3 times as far."""
    widths = np.round(width * np.sqrt([1, 2, 3]))
    stairs = [(STAIRS, start - 10 * width * i, each, 1e9) for i, each in enumerate(widths)]
    features = np.ravel([(DIP, 1, start, 1), (DIP, 1.3 * start, 1e16, 1), *stairs])
    return RoughLine(1.0, 1.0, tuple(features.tolist()))


def fair_arm_passes(failures, successes):
    """Return the chance that an arm with θ = 1/2 passes these far corners, where its counts are normal."""
    scores, step = np.linspace(-10, 10, 4096, endpoint=False, retstep=True)
    frequencies, chances = 2 * np.pi * np.fft.rfftfreq(len(scores), step), 1.0 * (scores == 0)
    edges = (successes - failures) / math.sqrt(2 * failures[0])
    for variance, edge in zip(np.diff(failures, prepend=0) / failures[0], edges, strict=True):
        chances = np.fft.irfft(np.fft.rfft(chances) * np.exp(-variance * frequencies**2 / 2))
        chances *= ((scores - edge) / step + 0.5).clip(0, 1)
    return chances.sum()


@pytest.mark.heavy
def test_uneven_stairs_that_fall_between_the_readings_are_compared_one_by_one():
    start, width = 1e13, 3e7
    policy, corners = uneven_stairs(start, width), np.arange(start + width, 1.3 * start, width)
    needed = policy.needed().at(corners)
    matter = corners - needed < 4 * np.sqrt(2 * corners)
    kept = 0.9 * fair_arm_passes(corners[matter], needed[matter]) + 0.1
    curves = exact_curves(Discrete([0.5, 0.6], [0.9, 0.1]), policy, [10**15])
    assert curves.expected_arms[0] == pytest.approx(1 / kept, rel=2e-3)


def test_uneven_stairs_too_fine_to_compare_have_no_value():
    curves = exact_curves(Discrete([0.5, 0.6], [0.9, 0.1]), uneven_stairs(1e13, 3e6), [1000, 10**15])
    assert np.isfinite(curves.expected_regret).tolist() == [True, False]


def test_fine_even_stairs_keep_their_value_at_a_kink():
    """They lie too far below the poor arm's path to end its stay."""
    policy = RoughLine(0.9, 100.0, (DIP, 1e13, 1e16, 1.0, STAIRS, 1.0, 3e6, 1e9))
    curves = exact_curves(Discrete([0.5, 0.6], [0.9, 0.1]), policy, [10**15])
    assert curves.expected_regret[0] == pytest.approx(0.09e15, rel=6e-4)
