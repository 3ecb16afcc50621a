"""Each sampler against its law, over the range in which the simulator uses it."""

import numba
import numpy as np
import pytest
from scipy import optimize, stats

from pipeline.simulation.draws import distributions, stream
from tests.statistics import FALSE_ALARM, fit_pvalue

KEY = np.array([1, 2, 3], np.uint64)
SIZES = [300_000, pytest.param(20_000_000, marks=pytest.mark.heavy)]
LEVELS = np.array([1e-4, 1e-3, 0.01, *np.arange(0.05, 0.96, 0.05), 0.99, 0.999, 0.9999])


@numba.njit
def sample(law, size, x, y):
    rng, values = stream.new_stream(), np.empty(size)
    stream.restart(rng, KEY, 0)
    for i in range(size):
        if law == 0:
            values[i] = distributions.normal(rng)
        elif law == 1:
            values[i] = distributions.exponential(rng)
        elif law == 2:
            values[i] = distributions.gamma(rng, x)
        elif law == 3:
            values[i] = distributions.poisson(rng, x)
        else:
            values[i] = distributions.binomial(rng, x, y, 1 - y)
    return values


def assert_law(values, right, wrong):
    edges = right.ppf(LEVELS)
    assert fit_pvalue(values, right.cdf, edges) > FALSE_ALARM
    assert fit_pvalue(values, wrong.cdf, edges) < FALSE_ALARM


def test_bits_are_those_of_numpys_sfc64():
    @numba.njit
    def take(rng):
        return [stream.random_bits(rng) for _ in range(50)]

    generator = np.random.SFC64(7)
    assert take(generator.state["state"]["state"].copy()) == generator.random_raw(50).tolist()


def test_neighbouring_streams_are_uniform_and_unrelated():
    @numba.njit
    def first_draws(count):
        rng, values = stream.new_stream(), np.empty(count)
        for number in range(count):
            stream.restart(rng, KEY, number)
            values[number] = stream.uniform(rng)
        return values

    values = first_draws(400_000)
    assert_law(values[::2] + values[1::2], stats.triang(0.5, 0, 2), stats.triang(0.47, 0, 2))


@pytest.mark.parametrize("size", SIZES)
def test_normal_and_exponential(size):
    assert_law(sample(0, size, 0.0, 0.0), stats.norm(), stats.norm(0, 1.02))
    assert_law(sample(1, size, 0.0, 0.0), stats.expon(), stats.expon(0, 1.03))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("shape", [1.0, 2.0, 7.0, 300.0, 1e5])
def test_gamma(shape, size):
    assert_law(sample(2, size, shape, 0.0), stats.gamma(shape), stats.gamma(shape + 0.03 * shape**0.5))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("mean", [0.02, 1.0, 9.99, 10.0, 37.5, 64.0, 1e3, 1e6])
def test_poisson(mean, size):
    assert_law(sample(3, size, mean, 0.0), stats.poisson(mean), stats.poisson(mean + 0.03 * mean**0.5))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    ("n", "p"), [(1, 0.3), (5, 0.9), (19, 0.5), (20, 0.5), (100, 0.11), (300, 0.7), (1e7, 0.4)]
)
def test_binomial(n, p, size):
    wrong = stats.binom(int(n), p + 0.03 * (p * (1 - p) / n) ** 0.5)
    assert_law(sample(4, size, float(n), p), stats.binom(int(n), p), wrong)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("mean", [3.0, 10.0, 500.0])
def test_binomial_of_a_huge_count_and_a_tiny_chance(mean, size):
    values = sample(4, size, 1e15, mean / 1e15)
    assert_law(values, stats.poisson(mean), stats.poisson(mean + 0.03 * mean**0.5))


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("x", [1e11, 1e13, 3e14, 1e15])
@pytest.mark.parametrize(("law", "mean", "variance"), [(2, 1, 1), (3, 1, 1), (4, 0.3, 0.21)])
def test_huge_counts_have_the_right_spread(law, mean, variance, x, size):
    # The skew is below 1e-5 here. The wrong law is NumPy's fault: a variance 9% too high.
    standardised = (sample(law, size, x, 0.3) - mean * x) / np.sqrt(variance * x)
    assert_law(standardised, stats.norm(), stats.norm(0, 1.09**0.5))


def test_certain_outcomes():
    assert not sample(3, 100, 0.0, 0.0).any()
    assert not sample(4, 100, 0.0, 0.4).any()
    assert not sample(4, 100, 1e15, 0.0).any()
    assert (sample(4, 100, 1e15, 1.0) == 1e15).all()


@pytest.mark.parametrize(
    ("mean", "close"), [(distributions.LARGE_MEAN, True), (5000.5, True), (100.0, False)]
)
def test_the_poisson_expansion_is_used_only_where_it_is_within_1e_8(mean, close):
    counts = np.arange(int(mean - 8 * mean**0.5), int(mean + 8 * mean**0.5))
    scores = [
        optimize.brentq(lambda z, k=k: mean + distributions.poisson_offset.py_func(mean, z) - k, -12, 12)
        for k in counts
    ]
    distance = np.abs(np.diff(stats.norm.cdf(scores)) - stats.poisson.pmf(counts[:-1], mean)).sum() / 2
    assert (distance < 1e-8) == close
