"""Schedules, boundaries and assumed priors, from the command line."""

import pytest

from pipeline.checks import InputError
from pipeline.policies import CBT, FixedRun, GrowingRun, RandomRun
from pipeline.policies.m_dist import Constant
from pipeline.priors import Beta, Uniform
from tests.grid.test_grammar import only

RULES = """
    def needed(failures, horizon, slope=2):
        return slope * failures * horizon**0.5

    def schedule(arm, power=0.5):
        return arm**power

    def factory(failures):
        from pipeline.policies import KFailure
        return KFailure(failures)
"""


def policies(line, *folders):
    return set(only(line, *folders).policies)


def test_schedules_and_scales_sweep():
    found = policies("policy=growing_run policy.schedule=sqrt,log policy.scale=1,3")
    assert found == {GrowingRun(name, scale) for name in ("sqrt", "log") for scale in (1, 3)}


def test_an_assumed_prior_goes_to_the_policies_that_read_the_prior():
    found = policies(
        "prior=uniform policy=cbt,fixed_run,random_run m_dist=constant assumed=beta assumed.b=2,3"
    )
    wrong = [Beta(1, 2), Beta(1, 3)]
    assert found == {
        FixedRun(),
        *(CBT(assumed=p) for p in wrong),
        *(RandomRun(Constant(), assumed=p) for p in wrong),
    }


def test_an_assumed_prior_is_set_apart_from_the_true_one():
    request = only("prior=beta prior.b=5 policy=cbt assumed=null,beta,uniform assumed.b=2")
    assert request.priors == (Beta(1, 5),)
    assert set(request.policies) == {CBT(), CBT(assumed=Beta(1, 2)), CBT(assumed=Uniform())}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("assumed=beta", "No cell has assumed: only cbt, gittins.* take one"),
        ("policy=cbt assumed.b=2", "No cell has assumed.b.*assumed=beta"),
        ("policy=cbt +assumed.b=2", "No cell has assumed.b"),
        ("policy=growing_run policy.schedule=root", "Use linear, sqrt, log"),
        ("policy=growing_run +policy.power=2", "No cell has policy.power"),
    ],
)
def test_a_key_that_would_do_nothing_is_refused(line, message):
    with pytest.raises(InputError, match=message):
        only(line)


@pytest.mark.parametrize(
    "target", ["own_rules.needed", "pipeline.policies.Boundary\nneeded: own_rules.needed"]
)
def test_a_users_boundary_sweeps_from_a_config_folder(own_conf, target):
    folder = own_conf({"own_rules.py": RULES, "policy/mine.yaml": f"_target_: {target}"})
    found = only("policy=mine,growing_run policy.slope=1,3 policy.tuned_for=1e4", folder).policies
    assert [p.needed(Uniform(), p.tuned_for).at(2) for p in found[:2]] == [200, 600]
    assert found[2] == GrowingRun()


@pytest.mark.parametrize("line", ["policy=mine", "policy=growing_run policy.schedule=own_rules.schedule"])
def test_a_users_schedule_sweeps_from_a_config_folder(own_conf, line):
    folder = own_conf({"own_rules.py": RULES, "policy/mine.yaml": "_target_: own_rules.schedule"})
    found = only(f"{line} policy.power=0.5,2 policy.scale=3", folder).policies
    assert [policy.run_rule(Uniform()).at(4) for policy in found] == [6, 48]


def test_a_function_that_is_given_its_failures_makes_a_policy(own_conf):
    folder = own_conf({"own_rules.py": RULES, "policy/mine.yaml": "_target_: own_rules.factory\nfailures: 4"})
    assert only("policy=mine", folder).policies[0].label == "k_failure(k=4)"
