"""SciPy laws of M and of N, and tables that were cut: a tail that decides is used, or is unknown."""

import math
import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from pipeline import InputError, expected_regret, limit, verdict
from pipeline.policies import RandomRun
from pipeline.policies.failure_runs import RunLengths, StationaryRun
from pipeline.policies.m_dist import Constant, MDist, Poisson, Scipy, Table
from pipeline.policies.theory import LimitKind, ProvedBy
from pipeline.priors import Beta, Discrete, LogitNormal, Uniform, WeibullOdds

LOW = Uniform(0, 0.6)


def label(value):
    return getattr(value, "label", None)


@dataclass(frozen=True)
class Drawn(StationaryRun):
    name = "drawn"
    law: object

    def run_lengths(self, prior):
        return RunLengths(1, np.array(self.law)) if isinstance(self.law, tuple) else self.law


@dataclass(frozen=True)
class Stated(MDist):
    name = "stated"
    weights: tuple
    optimal: bool

    def pmf(self, prior):
        return np.array(self.weights)

    def is_optimal(self, prior):
        return self.optimal


def cut(law, at=1e-30):
    pmf = law.pmf(np.arange(1, 10_000))
    kept = pmf[: np.flatnonzero(pmf > at)[-1] + 1]
    return tuple((kept / kept.sum()).tolist())


def test_a_geometric_n_has_one_verdict_however_it_is_written():
    named, whole, table = RandomRun(Constant(1)), Drawn(stats.geom(0.6)), Drawn(cut(stats.geom(0.6)))
    assert [verdict(LOW, each).verdict for each in (named, whole, table)] == ["optimal", "optimal", "unknown"]
    assert math.isnan(limit(LOW, table))
    for policy in (whole, table):
        assert expected_regret(LOW, policy, 10**12) == pytest.approx(expected_regret(LOW, named, 10**12))


LAWS = [stats.geom(0.3), stats.geom(0.6), stats.geom(0.9), stats.nbinom(3, 0.7, loc=1), stats.logser(0.4)]
LAWS += [stats.poisson(2, loc=1), stats.zipf(4), stats.yulesimon(6), stats.binom(40, 0.5, loc=1)]
PRIORS = [Uniform(), LOW, Uniform(0, 0.2), Beta(1, 30), Beta(1, 3, 0.6), WeibullOdds(2, 0.01), LogitNormal()]
PRIORS += [Discrete(), Discrete([0.5, 1])]


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(st.sampled_from(LAWS), st.sampled_from(PRIORS), st.sampled_from([1e-7, 1e-12, 1e-30]), st.booleans())
def test_a_cut_never_changes_a_verdict(law, prior, at, is_n):
    weights = cut(law, at)
    pair = (Drawn(law), Drawn(weights)) if is_n else (RandomRun(Scipy(law)), RandomRun(Table(weights)))
    whole, table = (verdict(prior, policy) for policy in pair)
    assert whole.verdict != "unknown"
    assert "Theorem 3" not in table.verdict_reason
    if table.verdict != "unknown":
        assert (table.verdict, table.limit) == (whole.verdict, pytest.approx(whole.limit, abs=1e-4))


def test_a_cut_table_keeps_the_verdict_that_its_end_cannot_change():
    weights = cut(stats.geom(0.9))
    assert limit(LOW, Drawn(weights)) == pytest.approx(limit(LOW, Drawn(stats.geom(0.9))), rel=1e-12)
    for policy in (Drawn(weights), RandomRun(Table(weights))):
        assert verdict(Uniform(), policy).verdict == "optimal"


def test_a_users_law_of_m_is_believed_about_its_tail_but_not_credited_to_the_paper():
    geometric, poisson = cut(stats.geom(0.5)), cut(stats.poisson(1, loc=1))
    found = verdict(WeibullOdds(), RandomRun(Stated(geometric, True)))
    assert (found.verdict, found.proved_by) == ("optimal", ProvedBy.PROJECT)
    assert verdict(WeibullOdds(), RandomRun(Stated(geometric, False))).verdict == "unknown"
    assert verdict(Uniform(), RandomRun(Stated(cut(stats.zipf(9)), True))).verdict == "unknown"
    # With too high an assumed c, the pole of a geometric law can still lie below the true c.
    assert verdict(LOW, RandomRun(Stated(geometric, True), assumed=Uniform())).verdict == "unknown"
    stated, built_in = RandomRun(Stated(poisson, False)), RandomRun(Poisson(1))
    assert limit(WeibullOdds(), stated) == pytest.approx(limit(WeibullOdds(), built_in), rel=1e-9)


@pytest.mark.parametrize(
    ("prior", "law", "outcome", "cites_the_paper"),
    [
        (Uniform(), Scipy("poisson", mu=1, loc=1), "optimal", True),
        (Beta(1, 201), Scipy("binom", n=200, p=0.5, loc=1), "optimal", True),  # by a weight of 6e-61
        (Beta(1, 202), Scipy("binom", n=200, p=0.5, loc=1), "not optimal", False),
        (Beta(1, 3), Scipy("geom", p=1), "not optimal", False),
        (Beta(1, 3), Scipy(stats.rv_discrete(values=([1, 3, 9], [1 - 1e-9, 1e-9, 0]))), "optimal", True),
        (WeibullOdds(), Scipy("nbinom", n=3, p=0.9, loc=1), "optimal", False),
        (LOW, Scipy("planck", lambda_=2, loc=1), "optimal", False),
        (Uniform(), Scipy("zipf", a=3), "not optimal", False),
        (Discrete([0.5, 1]), Scipy("zipf", a=3), "optimal", False),
        (Discrete([0, 0.5]), Scipy("yulesimon", alpha=2), "optimal", False),
    ],
    ids=label,
)
def test_theorem_3_is_cited_only_where_zeta_is_finite_everywhere(prior, law, outcome, cites_the_paper):
    found = verdict(prior, RandomRun(law))
    assert found.verdict == outcome
    assert ("Theorem 3" in found.verdict_reason) == (found.proved_by is ProvedBy.PAPER) == cites_the_paper


@pytest.mark.parametrize(
    ("prior", "policy"),
    [
        (LOW, Drawn(stats.geom(0.8))),
        (Discrete(), Drawn(stats.nbinom(2.5, 0.95, loc=4))),
        (LOW, Drawn(stats.logser(0.2))),
        (Beta(1, 9, 0.6), Drawn(stats.logser(0.4, loc=2))),  # the pole is at c
        (Beta(1, 9, 0.6), Drawn(stats.nbinom(2, 0.6, loc=1))),
        (LOW, Drawn(stats.poisson(2, loc=3))),
        (Uniform(0, 0.3), RandomRun(Scipy("planck", lambda_=2, loc=1), assumed=Uniform(0, 0.7))),
        (WeibullOdds(2, 1, 0.9), RandomRun(Scipy("poisson", mu=1, loc=2))),
        (Beta(1, 9, 0.7), RandomRun(Scipy("randint", low=1, high=4))),
        (WeibullOdds(3, 0.2, 0.5), RandomRun(Scipy("binom", n=60, p=0.3, loc=1))),
    ],
    ids=label,
)
def test_the_curve_of_a_scipy_law_ends_on_its_limit(prior, policy):
    gap = expected_regret(prior, policy, 10**15) / 1e15
    assert gap == pytest.approx(prior.c - limit(prior, policy), rel=1e-6)


def test_the_order_of_a_pole_at_c_decides():
    found = [verdict(Beta(1, 2.5, 0.6), Drawn(stats.nbinom(n, 0.6, loc=1))).verdict for n in (2.4, 2.5)]
    assert found == ["not optimal", "optimal"]


@pytest.mark.parametrize("prior", [Uniform(), LOW], ids=label)
def test_a_power_tail_leaves_a_gap_for_ever(prior):
    """The arm in play is tilted by λ^p, where P(N > x) ~ x^−p. The gap nears that mean like 1/log n."""
    policy = RandomRun(Scipy("zipf", a=1.5))
    mass, shortfall = (
        integrate.quad(lambda x, k=k: (prior.c - x) ** k * (-math.log1p(-x)) ** 0.5, 0, prior.c)[0]
        for k in (0, 1)
    )
    assert verdict(prior, policy).limit_kind is LimitKind.RANDOM
    assert expected_regret(prior, policy, 10**15) / 1e15 == pytest.approx(shortfall / mass, rel=0.02)


def test_a_family_of_the_users_own_is_known_by_its_chances_and_its_tail_is_not_guessed():
    def halving(ratio):
        return type("Own", (stats.rv_discrete,), {"_pmf": lambda _, m: (1 - ratio) * ratio ** (m - 1)})(a=1)

    first, again, other = (Scipy(halving(ratio)) for ratio in (0.4, 0.4, 0.41))
    assert first == again != other
    assert verdict(LOW, Drawn(halving(0.4)())).verdict == "unknown"


def test_a_rare_value_beyond_a_hole_is_kept():
    law = stats.rv_discrete(values=([1, 1000], [1 - 1e-9, 1e-9]))
    assert Drawn(law).run_rule(LOW).pmf[[0, 999]] == pytest.approx([1, 1e-9], rel=1e-8, abs=0)


def test_a_name_and_an_object_are_one_law():
    named = Scipy("nbinom", n=3, p=0.9, loc=1)
    assert named == Scipy(stats.nbinom(3, 0.9, 1)) == pickle.loads(pickle.dumps(named))
    assert named != Scipy("nbinom", n=3, p=0.9, loc=2)


@pytest.mark.parametrize(
    ("law", "parameters", "message"),
    [
        ("poisson", {"mu": 2}, "starts at 0.*Add 1 to its loc"),
        ("poisson", {"mu": 2, "loc": 1.5}, "whole loc"),
        ("skellam", {"mu1": 1, "mu2": 1}, "whole numbers"),
        ("expon", {"loc": 1}, "discrete one"),
        ("nbinom", {"n": 3}, "Give n, p, and any loc,"),
        ("geom", {"p": 2}, "outside their range"),
        ("geometric", {}, "no scipy.stats law"),
        (stats.rv_discrete(values=([1, 2.5, 4], [0.5, 0.25, 0.25])), {}, "sum to 0.75"),
        (stats.rv_discrete(values=([1, 2.5], [0.5, 0.5])), {}, "does not lie on the whole numbers"),
    ],
)
def test_what_is_no_law_on_the_positive_integers_is_refused(law, parameters, message):
    with pytest.raises(InputError, match=message):
        Scipy(law, **parameters)
