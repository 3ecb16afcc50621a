"""Experiments, and a user's own config folder."""

import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

import pytest

from pipeline.checks import InputError
from pipeline.clusters.shipping import packed
from pipeline.grid.expansion import read_sweep
from pipeline.policies import FixedRun, GrowingRun, RandomRun, m_dist
from pipeline.priors import Beta, Discrete, Uniform, WeibullOdds
from tests.grid.test_grammar import fixed_runs, only, requests

LISTED = """
    # @package _global_
    priors:
      - uniform
      - {prior: beta, a: 2, b: [3, 4]}
      - prior: beta
        a: 5
    policies:
      - policy: fixed_run
        k: range(1,3)
      - policy: random_run
        m_dist: poisson
        m_dist.s: 2,3
"""
OWN_PRIOR = """
    from dataclasses import dataclass
    from pipeline.priors import Uniform
    from own_helper import HALF

    @dataclass(frozen=True)
    class Upper(Uniform):
        name = "upper"

        def half(self):
            return HALF
"""


@pytest.fixture
def experiment(own_conf):
    return lambda text, line="": only(f"experiment=mine {line}", own_conf({"experiment/mine.yaml": text}))


def test_the_paper_experiment_covers_the_paper():
    request = only("experiment=paper")
    laws = [m_dist.Constant(), m_dist.Mass(), m_dist.Poisson(), m_dist.Tail()]
    assert request.policies == (*fixed_runs(*range(1, 7)), GrowingRun(), *map(RandomRun, laws))
    assert len(request.priors) >= 5
    assert sum(prior.c < 1 for prior in request.priors) >= 2
    assert (request.horizon, request.replicates) == (10**12, 200)
    assert request.target.startswith(os.path.join("results", "paper-"))


def test_the_command_line_wins_key_by_key():
    request = only("+experiment=smoke policy.k=5 prior=beta replicates=3")
    assert request.priors == (Beta(1, 3),)
    assert request.policies == (FixedRun(5), GrowingRun(), RandomRun())
    assert (request.horizon, request.replicates) == (10**6, 3)
    assert only("experiment=smoke policy=growing_run").policies == (GrowingRun(),)


def test_each_swept_experiment_keeps_its_own_grid():
    both = requests("experiment=paper,smoke")
    assert [r.target for r in both] == [only(f"experiment={name}").target for name in ("paper", "smoke")]


def test_entries_list_a_grid_that_is_no_product(experiment):
    request = experiment(LISTED)
    assert request.priors == (Beta(2, 3), Beta(2, 4), Beta(5, 1), Uniform())
    assert request.policies == (*fixed_runs(1, 2), RandomRun(m_dist.Poisson(2)), RandomRun(m_dist.Poisson(3)))


def test_the_command_line_narrows_and_adds_to_entries(experiment):
    request = experiment(LISTED, "prior=beta,weibull_odds prior.b=9 policy=random_run m_dist=tail")
    assert request.priors == (Beta(2, 9), Beta(5, 9), WeibullOdds())
    assert request.policies == (RandomRun(m_dist.Tail()),)
    assert experiment(LISTED, "priors=[{prior:beta,b:7}]").priors == (Beta(1, 7),)
    assert experiment(LISTED, "~priors").priors == (Uniform(),)


def test_a_yaml_list_is_a_sweep_unless_the_key_holds_a_list(experiment):
    request = experiment("""
        # @package _global_
        hydra:
          mode: MULTIRUN
          sweeper:
            params:
              prior: [discrete, uniform]
              prior.values: [[0.1, 0.2], [0.3, 0.4]]
              prior.weights: [0.25, 0.75]
              policy.k: [2, 3]
              checkpoints: [10, 100]
              horizon: 1e3
    """)
    assert request.priors == (*(Discrete(v, [0.25, 0.75]) for v in ([0.1, 0.2], [0.3, 0.4])), Uniform())
    assert request.policies == fixed_runs(2, 3)
    assert request.grid.tolist() == [10, 100, 1000]


def test_a_stock_hydra_experiment_works_and_can_be_overridden(own_conf):
    folder = own_conf({
        "experiment/mine.yaml": """
            # @package _global_
            defaults:
              - override /prior: beta
              - override /cluster: slurm
            prior: {b: 4}
            policy: {k: 3}
            cluster: {jobs: 9}
        """
    })  # fmt: skip
    (request,), cluster, _ = read_sweep(["experiment=mine"], [folder])
    assert (request.priors, request.policies, cluster["jobs"]) == ((Beta(1, 4),), (FixedRun(3),), 9)
    (request,), cluster, _ = read_sweep(["experiment=mine", "policy=growing_run", "cluster=inline"], [folder])
    assert (request.policies, cluster) == ((GrowingRun(),), {"name": "inline"})


def test_an_experiment_needs_no_package_line_and_can_extend_another(experiment):
    assert experiment("horizon: 50\npolicy: growing_run").policies == (GrowingRun(),)
    request = experiment("# @package _global_\ndefaults: [smoke, _self_]\nseed: 4")
    assert (request.cells, request.seed) == (only("experiment=smoke").cells, 4)


def test_an_edited_copy_wins_over_the_built_in_file(own_conf):
    assert only("experiment=paper", own_conf({"experiment/paper.yaml": "horizon: 77"})).horizon == 77


def test_a_group_of_the_users_own(own_conf):
    folder = own_conf({f"size/{n}.yaml": f"# @package _global_\nhorizon: {n}" for n in (10, 20)})
    assert [request.horizon for request in requests("+size=10,20", folder)] == [10, 20]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("replicats: 5", "Did you mean replicates"),
        ("hydra: {sweeper: {params: {policy.kk: '1,2'}}}", r"policy.kk \(in experiment/mine.yaml\)"),
        ("hydra: {sweeper: {params: {policy.k: []}}}", "empty sweep"),
        ("priors: [{prior: uniform, b: 3}, beta]", "No cell has prior.b"),
        ("priors: [{b: 3}]", "names no prior"),
        ("priors: [bta]", "Did you mean beta"),
        ("priors: beta", "must be a list"),
        ("prior: {bb: 3}", "No cell has prior.bb"),
        ("horizon: [", "Cannot read experiment/mine.yaml.*line"),
        ("seed: 1\nseed: 2", "duplicate key seed"),
        ("- 1", "holds a list"),
        ("# @package _global_\ndefaults: [{override /prior: nope}]", "Could not find 'prior/nope'"),
    ],
)
def test_a_mistake_in_an_experiment_is_named(experiment, text, message):
    with pytest.raises(InputError, match=message) as caught:
        experiment(text)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("place", ["", "prior/", "../work/"])
def test_a_users_class_reaches_a_process_that_lacks_its_files(own_conf, tmp_path, place):
    folder = own_conf({
        "prior/upper.yaml": "_target_: own_priors.Upper\nlow: 0.5",
        f"{place}own_priors.py": OWN_PRIOR,
        "own_helper.py": "HALF = 0.5",
    })  # fmt: skip
    path = list(sys.path)
    priors = only("prior=upper prior.low=0.1,0.2", folder).priors
    assert sys.path == path
    assert not list(tmp_path.rglob("__pycache__"))

    code = "import sys; from pickle import load, loads; "
    code += "print([(p.label, p.half()) for p in map(loads, load(sys.stdin.buffer))])"
    done = subprocess.run(
        [sys.executable, "-I", "-c", code], input=pickle.dumps(packed(priors)), capture_output=True
    )
    printed = re.sub(r"class=\w{12}", "class=…", done.stdout.decode().strip())
    assert printed == str([(f"upper(low={low}, high=1, class=…)", 0.5) for low in (0.1, 0.2)])


def test_a_users_rule_can_be_the_target_or_be_handed_to_custom(own_conf):
    folder = own_conf({
        "own_rules.py": "def patient(successes, failures, run, arm, k=2):\n    return run < k",
        "policy/short.yaml": "_target_: own_rules.patient\nk: 2",
        "policy/long.yaml": "_target_: pipeline.policies.Custom\nstay: own_rules.patient\nk: 2",
    })  # fmt: skip
    policies = only("policy=short,long policy.k=3,4 +policy.max_horizon=100", folder).policies
    assert [(p.parameters()["k"], p.last_pull(1000)) for p in policies] == [(3, 100), (4, 100)]


@pytest.mark.parametrize(
    ("code", "message"),
    [("x = 1\n1 / 0", r"ZeroDivisionError.*own_bad.py, line 2"), ("def (", "SyntaxError"), ("", "Thing")],
)
def test_a_users_broken_module_is_named(own_conf, code, message):
    folder = own_conf({"prior/bad.yaml": "_target_: own_bad.Thing", "own_bad.py": code})
    with pytest.raises(InputError, match=message):
        only("prior=bad", folder)


def test_files_in_the_working_folder_shadow_no_library():
    Path("openpyxl.py").write_text("raise SystemExit('shadowed')")
    Path("arms.xlsx").write_text("not a workbook")
    with pytest.raises(InputError, match="as a workbook"):
        only("prior=empirical prior.path=arms.xlsx")
