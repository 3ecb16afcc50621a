"""The user's own policy: its law, its identity, its errors and its journey to a worker."""

import os
import pickle
import random
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import cloudpickle
import numba
import numpy as np
import pytest

from pipeline import InputError, simulate
from pipeline.policies import Custom, FixedRun, GrowingRun, KFailure, SuccessRun
from pipeline.priors import Beta, Scipy, Uniform
from pipeline.sweeps import open_store
from tests.rivals.test_laws import fast, least_pvalue
from tests.statistics import FALSE_ALARM

RULE = """
import math
import numba

SCALE = 2
LIMITS = [1, 2, 3]

def root(x, shift=1):
    return math.sqrt(x + shift)

@numba.njit
def allowed(successes):
    return SCALE * root(successes) + LIMITS[min(successes, 2)] + tools.EXTRA + tools.half(4)

def make(bonus):
    def stay(successes, failures, run, arm, k=3):
        return failures < allowed(successes) + bonus and run < k
    return stay

stay = make(0)
"""
TOOLS = "EXTRA = 0\nUNUSED = 0\ndef half(x): return x / 2"


def cell(source=RULE, tools=TOOLS, tools_name="tools"):
    """Run code as a notebook does: with no file behind it."""
    namespace = {"__name__": "__main__", "tools": ModuleType(tools_name)}
    exec(tools, vars(namespace["tools"]))
    exec(source, namespace)
    return namespace


def patient(successes, failures, run, arm, k=2, growth=0, *, in_total=False):
    return (failures if in_total else run) < k + growth * arm


@pytest.mark.parametrize(
    ("settings", "twin"),
    [({"k": 3}, FixedRun(3)), ({"k": 0, "growth": 1}, GrowingRun()), ({"in_total": True}, KFailure(2))],
)
@pytest.mark.parametrize("prior", [Beta(1, 2), Beta(30, 1)], ids=["by words", "by streaks"])
def test_a_rule_has_the_law_of_the_built_in_that_it_spells(prior, settings, twin):
    own = fast(prior, Custom(patient, **settings), [30, 1000], 3000)

    assert least_pvalue(own, fast(prior, twin, [30, 1000], 3000)) > FALSE_ALARM
    assert least_pvalue(own, fast(prior, FixedRun(2), [30, 1000], 3000)) < FALSE_ALARM


def test_a_rule_sees_the_counts_after_each_pull():
    policy = Custom(lambda s, f, run, arm: s + f < arm)
    path = simulate(Uniform(), policy, 10, 1, checkpoints="all")
    assert path.arms.values.tolist() == [[1, 2, 2, 3, 3, 3, 4, 4, 4, 4]]
    # The first 200 arms take 20,100 pulls, whether they go by words or by streaks.
    assert (simulate(Beta(30, 1), policy, 20_101, 50, checkpoints=[20_100]).arms == [200, 201]).all()


def test_a_random_rule_repeats_with_the_seed():
    policy = Custom(lambda s, f, run, arm: random.random() < 0.5 or np.random.rand() < 0.5)  # noqa: NPY002
    arms = fast(Uniform(), policy, [4000], 50)[1, :, 0]

    np.testing.assert_array_equal(fast(Uniform(), policy, [4000], 50)[1, :, 0], arms)
    assert len(set(arms)) > 20
    assert abs(arms.mean() - 1000.75) < 5.4 * np.sqrt(750 / 50)


def test_a_random_rule_leaves_numbas_own_streams_alone():
    @numba.njit
    def draw(seed):
        if seed:
            np.random.seed(seed)  # noqa: NPY002
            random.seed(seed)
        return np.random.rand(), random.random()  # noqa: NPY002

    undisturbed = draw(7), draw(0)
    before = draw(7)
    policy = Custom(lambda s, f, run, arm: random.random() < 0.5 or np.random.rand() < 0.5)  # noqa: NPY002
    fast(Uniform(), policy, [10], 2)

    assert (before, draw(0)) == undisturbed


def test_a_rule_that_takes_the_horizon_is_tuned_to_each_checkpoint():
    def streak(successes, failures, run, arm, horizon):
        return not failures or (successes + 1) ** 2 > horizon

    own, once = (fast(Uniform(), Custom(streak, tuned_for=n), [50, 900], 3000) for n in (None, 900))
    built_in = fast(Uniform(), SuccessRun(), [50, 900], 3000)

    assert least_pvalue(own, built_in) > FALSE_ALARM > least_pvalue(once[..., :1], built_in[..., :1])
    assert least_pvalue(once, fast(Uniform(), SuccessRun(30), [50, 900], 3000)) > FALSE_ALARM


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("run < k", "run <= k"),
        ("SCALE = 2", "SCALE = 2.5"),
        ("[1, 2, 3]", "[1, 2, 4]"),
        ("math.sqrt", "math.log"),
        ("shift=1", "shift=2"),
        ("min(successes, 2)", "min(successes, 1)"),
        ("make(0)", "make(1)"),
        ("EXTRA = 0", "EXTRA = 1"),
        ("x / 2", "x / 3"),
        ("k=3", "k=4"),
    ],
)
def test_any_edit_that_the_rule_can_see_changes_its_label(old, new):
    edited = cell(RULE.replace(old, new), TOOLS.replace(old, new))
    assert Custom(edited["stay"]).label != Custom(cell()["stay"]).label


def test_a_module_that_borrows_a_standard_name_is_still_read(monkeypatch, tmp_path):
    def label(tools):
        namespace = cell(tools=f"__file__ = {str(tmp_path / 'wave.py')!r}\n{tools}", tools_name="wave")
        monkeypatch.setitem(sys.modules, "wave", namespace["tools"])
        return Custom(namespace["stay"]).label

    assert label(TOOLS) != label(TOOLS.replace("EXTRA = 0", "EXTRA = 1"))


def test_comments_layout_and_spelling_leave_the_label():
    source = "\n\n# A note.\n" + RULE.replace("k=3):", 'k=5):\n        "Why."')
    edited = Custom(cell(source, TOOLS.replace("UNUSED = 0", "UNUSED = 1"))["stay"], k=3.0, max_horizon=9)

    assert edited.label == Custom(cell()["stay"]).label
    assert edited.label.startswith("custom(rule=stay, k=3, code=")


def test_a_later_edit_does_not_reach_a_policy_that_exists():
    namespace = cell(RULE.replace("SCALE = 2", "SCALE = 0.125"))
    policy = Custom(namespace["stay"])
    namespace["SCALE"], namespace["tools"].EXTRA, namespace["LIMITS"][0] = 100, 100, 100

    assert not policy.function.frozen.function(0, 4, 0, 1, 3)
    assert Custom(namespace["stay"]).function.frozen.function(0, 4, 0, 1, 3)


@pytest.mark.heavy
def test_another_process_gives_the_same_label_and_numbers(tmp_path):
    policy = Custom(cell()["stay"])
    code = f"""
import pickle, sys, types
from pipeline.policies import Custom
from pipeline.priors import Uniform
from pipeline.simulation import checkpoint_grid, sample_paths
sent = pickle.load(sys.stdin.buffer)
paths = sample_paths(Uniform(), sent, checkpoint_grid(500, [500]), 0, range(4))
tools = types.ModuleType("tools")
exec({TOOLS!r}, vars(tools))
exec({RULE!r})
pickle.dump((Custom(stay).label, paths), sys.stdout.buffer)
"""
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    done = subprocess.run(
        [sys.executable, "-c", code],
        input=cloudpickle.dumps(policy),
        capture_output=True,
        cwd=tmp_path,
        env=environment,
    )
    assert not done.returncode, done.stderr.decode()
    label, paths = pickle.loads(done.stdout)

    assert label == policy.label
    np.testing.assert_array_equal(paths, fast(Uniform(), policy, [500], 4))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def stay(s, f): return True", "wrong arguments"),
        ("def stay(failures, successes, run, arm): return True", "in that order"),
        ("def stay(s, f, r, a, **more): return True", "wrong arguments"),
        ("def stay(s, f, r, a, k): return r < k", "needs a value for k"),
        ("def stay(s, f, r, a, k='3'): return r < k", "k='3' is not allowed"),
        ("def stay(s, f, r, a, name=3): return r < name", "reserved"),
        ("def stay(s, f, r, a): return r < limit", "does not compile.*'limit' is not defined"),
        ("def stay(s, f, r, a): return bool(open('x'))", "does not compile.*open"),
        ("K = {1: 2}\ndef stay(s, f, r, a): return r < K[1]", "uses K, a dict"),
        ("def stay(s, f, r, a):\n    if r: return False", "True or False on every branch"),
        ("def stay(s, f, r, a): return 3 - r", "returns int64"),
        ("def stay(s, f, r, a): return s / f > 1", r"failures=0.*ZeroDivisionError"),
        ("T = [5, 5]\ndef stay(s, f, r, a): return r < T[f]", r"failures=2.*IndexError"),
        ("def stay(s, f, r, a): return 2**-r > 0.2", "Write it as a float"),
        ("stay = 'no_such_module.stay'", "cannot be loaded"),
        ("stay = 3", "no plain function"),
    ],
)
def test_a_faulty_rule_gets_a_short_clear_error(source, message):
    with pytest.raises(InputError, match=message) as raised:
        Custom(cell(source)["stay"])
    assert "\n" not in str(raised.value)


def test_an_unknown_setting_lists_the_known_ones():
    with pytest.raises(InputError, match=r"no setting K\. It has: k, growth, in_total"):
        Custom(patient, K=3)


def test_a_rule_that_raises_late_gives_an_error_and_no_numbers():
    policy = Custom(lambda s, f, run, arm: run < 1 + 1 / (arm - 500) ** 2)
    with pytest.raises(InputError, match="raised ZeroDivisionError"):
        simulate(Uniform(0, 0.5), policy, horizon=10**4, replicates=1)


def test_a_hopeless_horizon_is_refused_until_max_horizon_is_set():
    with pytest.raises(InputError, match="max_horizon"):
        simulate(Uniform(), Custom(patient), horizon=10**15)
    stopped = simulate(Uniform(), Custom(patient, max_horizon=100), horizon=10**15, replicates=2)
    assert stopped.successes.dropna("n").n.max() == 100


@pytest.mark.heavy
def test_a_rule_and_a_scipy_prior_sweep_from_a_config_folder_on_workers(tmp_path):
    (tmp_path / "conf" / "policy").mkdir(parents=True)
    source = "EXTRA = 1\ndef stay(successes, failures, run, arm, k=2):\n    return run < k + EXTRA\n"
    (tmp_path / "conf" / "rules_of_mine.py").write_text(source)
    (tmp_path / "conf" / "policy" / "mine.yaml").write_text(
        "_target_: pipeline.policies.Custom\nstay: rules_of_mine.stay\nk: 2\nmax_horizon: 1000\n"
    )
    overrides = "policy=mine policy.k=1,2 prior=scipy prior.law=triang +prior.c=0.3 horizon=1e6 replicates=5"
    command = [Path(sys.executable).with_name("longrun-sweep"), "--config-dir", "conf", *overrides.split()]
    done = subprocess.run(
        [*command, "cluster.workers=1", "store=out.zarr"], capture_output=True, cwd=tmp_path
    )
    assert not done.returncode, done.stderr.decode()

    stored = open_store(tmp_path / "out.zarr")
    policy = Custom(cell(source)["stay"], max_horizon=1000)
    expected = simulate(Scipy("triang", c=0.3), policy, horizon=10**6, replicates=5)
    assert stored.policy_k.values.tolist() == [1, 2]
    np.testing.assert_array_equal(stored.successes.sel(policy=policy.label)[0], expected.successes)


def counts_its_pulls(successes, failures, run, arm, memory, k=1, *, time):
    """Arm i gets i pulls, so long as the memory has counted every pull of this path."""
    memory[15] += k
    return memory[15] == time and 2 * time < arm * (arm + 1)


def test_a_rule_sees_the_time_and_keeps_a_memory_through_one_path():
    policy = Custom(counts_its_pulls)
    for prior in (Beta(1, 2), Beta(30, 1)):  # by words, and by streaks
        assert (simulate(prior, policy, 20_101, 5, checkpoints=[1, 20_100]).arms == [1, 200, 201]).all()
    assert policy.label.startswith("custom(rule=counts_its_pulls, k=1, code=")


def test_a_memory_holds_sixteen_numbers():
    with pytest.raises(InputError, match=r"time=17\) raises IndexError"):
        Custom(lambda s, f, run, arm, time, memory: memory[time - 1] == 0)


@pytest.mark.parametrize(
    ("rule", "stationary", "remembers"),
    [
        (lambda s, f, run, arm, time, memory: run < 2, True, False),
        (lambda s, f, run, arm, time=3, memory=1: run < time + memory, True, False),
        (lambda s, f, r, number: r < number, False, False),
        (lambda s, f, run, arm, time: run < time, False, True),
        (lambda s, f, run, arm, memory: max([memory[i] for i in range(2)]) < run, False, True),
    ],
)
def test_a_rules_facts_follow_from_what_it_reads(rule, stationary, remembers):
    policy = Custom(rule)
    assert (policy.stationary, policy.remembers_discarded, policy.returns_to_arms) == (
        stationary,
        remembers,
        False,
    )


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="bytecode differs by version")
def test_a_released_label_is_kept():
    """The digest is the one that the released version printed for this rule."""
    assert Custom(cell()["stay"]).label == "custom(rule=stay, k=3, code=991db034cafe)"
