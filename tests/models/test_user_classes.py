"""A user's own class is known by its code as well as by its parameters."""

from dataclasses import dataclass

import numpy as np
import pytest

from pipeline import InputError, expected_regret, limit, simulate
from pipeline.policies import FixedRun, RandomRun
from pipeline.policies.failure_runs import RunLengths, StationaryRun
from pipeline.policies.m_dist import Constant
from pipeline.priors import Beta, Discrete, Scipy

SOURCE = '''
from dataclasses import dataclass
from pipeline.priors import Beta
SHAPES = {"b": [3.0]}
def second_shape(depth=1):
    return second_shape(depth - 1) if depth else SHAPES["b"][0] + 0.5
@dataclass(frozen=True)
class Base(Beta):
    @property
    def extra(self):
        return 10.5
class Mine(Base):
    """A prior."""
    scale = 2.5
    def quantile(self, rank, worse):
        # a comment
        return Beta(1.5, second_shape()).quantile(rank, worse)
'''


def label(source):
    scope = {"__name__": __name__}
    exec(source, scope)
    return scope["Mine"]().label


@pytest.mark.parametrize("number", ["3.0", "0.5", "10.5", "2.5", "1.5"])
def test_an_edit_to_anything_that_it_uses_changes_the_label(number):
    assert label(SOURCE.replace(number, "7.25")) != label(SOURCE)


def test_comments_do_not_change_the_label():
    assert label("\n\n" + SOURCE.replace("a comment", "words").replace("A prior", "Mine")) == label(SOURCE)


def test_a_subclass_is_never_taken_for_its_parent():
    assert label(SOURCE) != Beta().label


def test_laws_of_m_that_need_moments_are_undefined_on_an_unknown_tail():
    prior = Scipy("johnsonsb", a=0, b=1)
    assert "tail is not known" in RandomRun().undefined_reason(prior)
    assert RandomRun(Constant(2)).undefined_reason(prior) is None
    assert RandomRun().undefined_reason(Beta()) is None


USES_A_GLOBAL = """
import collections, dataclasses, decimal, enum, logging, fractions, functools, pathlib, threading, types
import numpy, omegaconf, pandas, tqdm
from scipy import interpolate, stats
from pipeline.priors import Beta
class Holder:
    def __init__(self, b):
        self.b = b
class Config:
    __slots__ = ("_values",)
    def __init__(self, **values):
        self._values = values
def module(**values):
    made = types.ModuleType("settings")
    vars(made).update(values)
    return made
THING = {}
class Mine(Beta):
    def quantile(self, rank, worse):
        return THING.quantile(rank, worse)
"""


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Beta(1, 3)", "Beta(1, 4)"),
        ("stats.beta(1, 3)", "stats.beta(1, 4)"),
        ("stats.powerlaw(3)", "stats.bradford(3)"),
        ("Holder(3)", "Holder(4)"),
        ("{3}", "{4}"),
        ("types.SimpleNamespace(b=3)", "types.SimpleNamespace(b=4)"),
        ("fractions.Fraction(1, 3)", "fractions.Fraction(1, 4)"),
        ("decimal.Decimal(3)", "decimal.Decimal(4)"),
        ("Holder(dict(b=3))", "Holder(dict(b=4))"),
        ("Holder(Holder(3))", "Holder(Holder(4))"),
        ("enum.Enum('Shape', dict(B=3)).B", "enum.Enum('Shape', dict(B=4)).B"),
        ("dataclasses.make_dataclass('D', ['b'])(3)", "dataclasses.make_dataclass('D', ['b'])(4)"),
        ("pandas.DataFrame(dict(b=[3]))", "pandas.DataFrame(dict(b=[4]))"),
        ("stats.gaussian_kde([0, 3])", "stats.gaussian_kde([0, 4])"),
        ("stats.Normal(mu=3)", "stats.Normal(mu=4)"),
        ("(tqdm.tqdm, logging.getLogger('mine'), 3)", "(tqdm.tqdm, logging.getLogger('mine'), 4)"),
        ("Config(b=3)", "Config(b=4)"),
        ("dict(b=3).get", "dict(b=4).get"),
        ("stats.beta(1, 3).ppf", "stats.beta(1, 4).ppf"),
        ("collections.deque([3])", "collections.deque([4])"),
        ("collections.OrderedDict(b=3)", "collections.OrderedDict(b=4)"),
        ("collections.namedtuple('N', 'b')(3)", "collections.namedtuple('N', 'b')(4)"),
        ("pathlib.Path('3')", "pathlib.Path('4')"),
        ("omegaconf.OmegaConf.create(dict(b=3))", "omegaconf.OmegaConf.create(dict(b=4))"),
        ("numpy.eye(2000)[3]", "numpy.eye(2000)[4]"),
        ("numpy.vectorize(lambda x: 3)", "numpy.vectorize(lambda x: 4)"),
        ("functools.cache(lambda: 3)", "functools.cache(lambda: 4)"),
        ("Holder(module(quantile=3))", "Holder(module(quantile=4))"),
        (
            "type('T', (), dict(__getitem__=lambda s, i: 3))",
            "type('T', (), dict(__getitem__=lambda s, i: 4))",
        ),
        ("range(3)", "range(4)"),
        ("pandas.Series([3])", "pandas.Series([4])"),
        ("functools.partial(round, ndigits=3)", "functools.partial(round, ndigits=4)"),
        ("interpolate.CubicSpline([0, 1], [0, 3])", "interpolate.CubicSpline([0, 1], [0, 4])"),
    ],
)
def test_an_object_that_it_uses_is_part_of_the_label(before, after):
    first, again, edited = (label(USES_A_GLOBAL.format(thing)) for thing in (before, before, after))
    assert first == again != edited


@pytest.mark.parametrize("thing", ["threading.Lock()", "(x for x in [3])", "lambda: globals()['B']"])
def test_what_cannot_be_digested_is_refused(thing):
    with pytest.raises(InputError, match=r"uses (THING|globals).*cannot go into a label"):
        label(USES_A_GLOBAL.format(thing))


def test_a_field_that_prints_in_short_is_in_the_label_in_full():
    @dataclass(frozen=True)
    class Mine(Beta):
        table: object = None

    first, second = np.zeros((2, 5000))
    second[2500] = 1
    assert Mine(table=first).label == Mine(table=first.copy()).label != Mine(table=second).label


@dataclass(frozen=True)
class Drawn(StationaryRun):
    name = "drawn"
    first: float
    pmf: tuple

    def run_lengths(self, prior):
        return RunLengths(self.first, np.array(self.pmf))


@pytest.mark.parametrize(
    ("first", "pmf", "message"),
    [
        (1, (1.5, -0.5), "holds -0.5"),
        (1, (0.5, np.nan), "holds nan"),
        (1, (0.5, 0.4), "sums to 0.9"),
        (1, (), "list of 1 to"),
        (0, (1,), "first=0"),
        (1.5, (1,), "first=1.5"),
    ],
)
@pytest.mark.parametrize("ask", [expected_regret, simulate, lambda prior, policy, n: limit(prior, policy)])
def test_a_law_of_n_that_is_no_law_is_refused(ask, first, pmf, message):
    with pytest.raises(InputError, match=f"no law of N.*{message}"):
        ask(Beta(), Drawn(first, pmf), 100)


@pytest.mark.parametrize("pmf", [(1.5, -0.5), (0.5, 0.4)])
def test_a_law_of_m_that_is_no_law_is_refused(pmf):
    class Mine(Constant):
        def pmf(self, prior):
            return np.array(pmf)

    with pytest.raises(InputError, match="no law of M"):
        expected_regret(Beta(1, 1, 0.5), RandomRun(Mine()), 100)


@pytest.mark.parametrize(
    "prior", [Beta(1, 9), Beta(2, 3, 0.7), Discrete([0, 0.4, 0.9], [0.5, 0.4, 0.1])], ids=str
)
def test_a_users_law_of_n_gets_the_limit_of_its_curve(prior):
    policy = Drawn(2, (0.5, 0, 0.5, 0))
    assert prior.c - limit(prior, policy) == pytest.approx(
        expected_regret(prior, policy, 10**15) / 1e15, rel=1e-6
    )
    assert limit(Beta(1, 4), policy) == 1 > limit(Beta(1, 4.1), policy)


def test_a_constant_that_is_edited_in_one_process_gets_fresh_tables():
    scope = {"__name__": __name__}
    exec(USES_A_GLOBAL.format("None"), scope)
    for b in (1, 1000):
        scope["THING"] = inner = Beta(1, b)
        prior = scope["Mine"]()
        # 1 − θ has a relative deviation below 0.6, so the mean of 2,000 is within 10% at seven of its own.
        shortfalls = simulate(prior, FixedRun(), horizon=1, replicates=2000).pseudo_regret
        assert float(shortfalls.mean()) == pytest.approx(b / (b + 1), rel=0.1)
        assert np.isclose(expected_regret(prior, FixedRun(), 100), expected_regret(inner, FixedRun(), 100))


def test_a_parameter_that_is_no_field_is_refused():
    class Mine(Beta):
        def __init__(self, width):
            self.width = width

    with pytest.raises(InputError, match=r"Mine sets width.*@dataclass"):
        Mine(2)
