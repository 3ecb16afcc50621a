"""The arguments that a policy fills in for a user's function, and those that it cannot."""

import pytest

from pipeline import InputError
from pipeline.policies import Boundary, Custom, GrowingRun


@pytest.mark.parametrize(
    ("policy", "rule", "message"),
    [
        (Boundary, lambda failures, t: t, "asks for t.*sees failures.*pulls_before or arms_before"),
        (Boundary, lambda failures, time: time, "asks for time.*pulls_before"),
        (Boundary, lambda failures, arm: arm, "asks for arm.*arms_before"),
        (Boundary, lambda failures, pulls_before, arms_before: 1, "both"),
        (GrowingRun, lambda arm, time: time, r"asks for time.*It sees arm\. "),
        (Custom, lambda s, f, run, arm, t: run < t, "asks for t.*successes, failures, run, arm"),
    ],
)
def test_a_rule_is_told_what_it_can_see(policy, rule, message):
    with pytest.raises(InputError, match=message) as raised:
        policy(rule)
    assert "default" not in str(raised.value)


def falls_late(failures, pulls_before):
    return failures if pulls_before < 64 else 9 / failures


def test_an_error_names_the_epoch():
    with pytest.raises(InputError, match=r"falls_late\(failures=1, pulls_before=64\) asks for 9"):
        Boundary(falls_late)


def test_a_name_that_is_given_a_value_stays_a_setting():
    policy = Boundary(falls_late, pulls_before=3)
    assert policy.counted_in is None
    assert policy.label.startswith("boundary(rule=falls_late, pulls_before=3, code=")


def test_a_rule_keeps_its_own_setting_called_clock():
    policy = Boundary(lambda failures, clock=2: clock * failures, clock=3)
    assert policy.clock is None
    assert policy.label.startswith("boundary(rule=lambda, clock=3, code=")
    on_a_clock = Boundary(lambda failures, horizon, k=1: k * failures * horizon**0.5, clock="stay")
    assert on_a_clock.label.startswith("boundary(rule=lambda, k=1, clock=stay, code=")
