"""A user's own class is known by its code as well as by its parameters."""

import pytest

from pipeline.policies import RandomRun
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
