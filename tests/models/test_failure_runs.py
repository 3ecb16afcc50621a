import numpy as np
import pytest
from scipy import stats

from pipeline import InputError
from pipeline.policies import FixedRun, HeavyRun, RandomRun
from pipeline.policies.m_dist import Constant, Mass, Poisson, Table, Tail
from pipeline.priors import Beta, LogitNormal, Uniform, WeibullOdds


@pytest.mark.parametrize(
    ("m_dist", "pmf"),
    [
        # On Beta(1, 3), E ξ = 3/2, E ξ² = 3, and later moments are infinite.
        (Tail(1), [1 / 3, 1 / 3, 1 / 3]),
        (Tail(0.3), [0.8, 0.1, 0.1]),
        (Tail(2), [0, 1 / 3, 2 / 3]),
        (Mass(1), [1 / 2, 1 / 3, 1 / 6]),
        (Mass(2), [3 / 11, 4 / 11, 4 / 11]),
        (Constant(3), [0, 0, 1]),
        (Table([0.25, 0.75, 0]), [0.25, 0.75]),
    ],
)
def test_laws_of_m(m_dist, pmf):
    np.testing.assert_allclose(m_dist.pmf(Beta(1, 3)), pmf, atol=1e-15)


def test_poisson_m_is_cut_only_below_1e_30():
    pmf = Poisson(3).pmf(Uniform())
    np.testing.assert_allclose(pmf, stats.poisson(3).pmf(np.arange(len(pmf))), rtol=1e-12)
    assert stats.poisson(3).sf(len(pmf) - 1) < 1e-30


@pytest.mark.parametrize(("m", "c"), [(1, 0.6), (4, 0.1), (300, 0.5)])
def test_pascal_counts_trials(m, c):
    lengths = RandomRun(Constant(m)).run_lengths(Uniform(0, c))
    misses = np.arange(lengths.first, lengths.last + 1) - m
    np.testing.assert_allclose(lengths.pmf, stats.nbinom(m, c).pmf(misses), rtol=1e-10)
    assert stats.nbinom(m, c).sf(misses[-1]) < 2e-30


def test_n_is_m_when_c_is_1():
    lengths = RandomRun(Constant(4)).run_lengths(Uniform())
    assert (lengths.first, lengths.pmf.tolist()) == (4, [1])


@pytest.mark.parametrize("shape", [0.1, 0.5, 0.9])
def test_heavy_run_lengths(shape):
    lengths = HeavyRun(shape).run_lengths(Uniform())
    assert lengths.pmf.sum() + lengths.tail_weight == pytest.approx(1, rel=1e-12)
    assert 1 - lengths.pmf[:9].sum() == pytest.approx(np.exp(-(9**shape)))


def test_theorem_3s_condition():
    priors = [Uniform(), Beta(1, 3), LogitNormal(), WeibullOdds()]
    assert [Constant(2).is_optimal(prior) for prior in priors] == [True, False, False, False]
    assert [Table([0.9, 0, 0.1]).is_optimal(prior) for prior in priors] == [True, True, False, False]
    assert [Poisson().is_optimal(prior) for prior in priors] == [True, True, True, False]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: FixedRun(0), "k=0"),
        (lambda: FixedRun(1.5), "k=1.5"),
        (lambda: FixedRun(True), "k=True"),
        (lambda: Mass(0.5), "alpha=0.5"),
        (lambda: Tail(0), "alpha=0"),
        (lambda: HeavyRun(1), "shape=1"),
        (lambda: RandomRun("tail"), "no law of M"),
        (lambda: RandomRun().run_lengths(Uniform(0, 1e-6)), "larger c"),
    ],
)
def test_bad_parameters_are_named(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_a_law_of_m_that_peaks_past_the_limit_is_refused_without_all_its_terms(monkeypatch):
    orders, moment = [], LogitNormal.log_xi_moment
    monkeypatch.setattr(LogitNormal, "log_xi_moment", lambda self, m: orders.append(m) or moment(self, m))
    with pytest.raises(InputError, match="reaches past M"):
        Mass(3).pmf(LogitNormal(0, 1e-6))
    assert len(orders) < 1000
