"""A user's own class is known by its code as well as by its parameters."""

import numpy as np
import pytest

from pipeline import InputError, expected_regret, simulate
from pipeline.policies import FixedRun, RandomRun
from pipeline.policies.m_dist import Constant
from pipeline.priors import Beta, Scipy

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
import functools
import pandas
from scipy import interpolate, stats
from pipeline.priors import Beta
class Holder:
    def __init__(self, b):
        self.b = b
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
        ("range(3)", "range(4)"),
        ("pandas.Series([3])", "pandas.Series([4])"),
        ("functools.partial(round, ndigits=3)", "functools.partial(round, ndigits=4)"),
        ("interpolate.CubicSpline([0, 1], [0, 3])", "interpolate.CubicSpline([0, 1], [0, 4])"),
    ],
)
def test_an_object_that_it_uses_is_part_of_the_label(before, after):
    first, again, edited = (label(USES_A_GLOBAL.format(thing)) for thing in (before, before, after))
    assert first == again != edited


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
