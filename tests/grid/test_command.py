"""longrun-sweep as users call it."""

import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import xarray as xr

from pipeline import simulate
from pipeline.cli import main
from pipeline.grid.expansion import read_sweep
from pipeline.policies import FixedRun
from pipeline.priors import Beta

CUSTOM = "pipeline.policies.Custom"
BAD_INPUT = [
    ("policy.k=0", "k=0 is not allowed. Use a whole number"),
    ("policy.k=1,1.5", "k=1.5 is not allowed"),
    ("prior=beta prior.a=-1", "a=-1 is not allowed"),
    ("prior=beta prior.c=0", "c=0 is not allowed"),
    ("prior=discrete prior.weights=[0.5,0.6]", "sum to 1.1"),
    ("policy=random_run m_dist=mass m_dist.alpha=0.5", "alpha=0.5 is not allowed"),
    ("horizon=1e16", "horizon=1e+16 is not allowed"),
    ("horizon=1,000,000", "horizon="),
    ("horizon=10^6", "Cannot read horizon=10^6"),
    ("policy.k=range(3,1)", "range(3,1) is empty"),
    ("policy.k=range(1,3,0)", "never ends"),
    ("policy.k=range(1,inf)", "never ends"),
    ("policy.k=interval(1,3)", "continuous"),
    ("policy.k=glob(*)", "takes no glob"),
    ("policy=glob(nope*)", "matches nothing"),
    ("policy.kk=2", "Did you mean policy.k?"),
    ("k=2", "Did you mean policy.k?"),
    ("policy=random_run m_dist=scipy m_dist.law=geom m_dist.p=0.5", "add it with +m_dist.p="),
    ("Horizon=5", "Did you mean horizon?"),
    ("+horizn=5", "Did you mean horizon?"),
    ("+policy.kk=2", "Did you mean policy.k?"),
    ("prior.b=2", "prior=beta"),
    ("cluster.jobs=2", "slurm"),
    ("m_dist=poisson", "policy=random_run"),
    ("prior=bta", "Did you mean beta?"),
    ("prior=[beta,uniform]", "no brackets"),
    ("policy.k=[1,2]", "no brackets"),
    ("policy=patient", "policy/patient.yaml in a --config-dir folder"),
    ("priors=beta,uniform", "write prior=a,b"),
    ("experiment=papr", "Did you mean paper?"),
    ("~prior", "no _target_"),
    ("~cluster", "no cluster"),
    ("~policy.k=3", "Cannot delete"),
    ("+seed=3", "use ++"),
    ("policy.k", "key=value"),
    ("policy.k=${seeed}", "'seeed' not found"),
    ("policy.k=${policy.k}", "Recursive"),
    ("prior=empirical", "prior.path=…"),
    ("hydra.run.dir=out", "only hydra.sweeper.params"),
    ("hydra/launcher=submitit_slurm -m", "cluster=local, slurm"),
    ("+hydra/launcher=joblib", "cluster=local, slurm"),
    ("hydra.launcher.n_jobs=2", "cluster=local, slurm"),
    ("-cn mine", "experiment=NAME"),
    ("--config-path=conf", "--config-dir"),
    ("cluster=slurm cluster.scheduler_options.port=1", "+cluster.scheduler_options.port="),
    ("seed=1,2 store=one.zarr", "${seed}"),
    ("replicates=1,2", "replicates is swept"),
    ("prior=beta prior.b=1,2 policy.k=${prior.b} store=one.zarr", "ties policies to priors"),
    ("cluster=local,inline", "one command has one"),
    ("dry_run=maybe", "true or false"),
    ("policy.k=range(1,1e15)", "policy.k alone takes 999,999,999,999,999 values"),
    ("prior=beta prior.a=range(1,1001) prior.b=range(1,1001) policy.k=1,2", "2,000,000 cells"),
    ("policy.k=1,2,3 max_cells=2", "raise max_cells"),
    ("policy.k=1,range(2,1e12)", "Shorten the range"),
    ("seed=range(1e30)", "stores"),
    ("--horizon 5", "--horizon is no option"),
    ("--config-dir nowhere", "no folder"),
]


@pytest.mark.parametrize(("line", "message"), BAD_INPUT)
def test_bad_input_is_refused_in_a_line_and_writes_nothing(line, message, capsys):
    assert main(shlex.split(line)) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert not list(Path().iterdir())


def test_a_store_that_is_some_other_folder_is_left_alone(capsys):
    Path("thesis").mkdir()
    Path("thesis/chapter.tex").write_text("precious")
    assert main(["store=thesis", "cluster=inline", "horizon=10"]) == 2
    assert "thesis" in capsys.readouterr().err
    assert sorted(map(str, Path().rglob("*"))) == ["thesis", "thesis/chapter.tex"]
    assert Path("thesis/chapter.tex").read_text() == "precious"


def test_an_unreadable_credential_is_not_echoed(capsys):
    assert main(["+storage_options={secret:hunter2"]) == 2
    assert "hunter2" not in capsys.readouterr().err


def test_help_lists_the_choices_and_loads_no_heavy_library(own_conf):
    folder = own_conf({"experiment/mine.yaml": "# @package _global_\n# Is it mine?\n"})
    code = "import sys; from pipeline.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    shown = subprocess.check_output([sys.executable, "-c", code, "--help", "-cd", folder], text=True)
    assert all(word in shown for word in ("horizon=1e9", "growing_run", "slurm", "paper", "Is it mine?"))
    assert {"hydra", "numpy", "numba", "dask", "zarr"}.isdisjoint(shown.splitlines()[-1].split())


def test_a_sweep_writes_and_lists_a_store_for_each_seed():
    line = "prior=beta -m prior.b=3 policy.k=1,2 horizon=1e4 replicates=5 seed=1,2 cluster=inline"
    assert main([*line.split(), "--list-stores", "stores.txt"]) == 0
    for seed, store in zip((1, 2), Path("stores.txt").read_text().splitlines(), strict=True):
        stored = xr.open_zarr(store).successes.sel(prior=Beta(1, 3).label, policy="fixed_run(k=2)")
        assert (stored.values == simulate(Beta(1, 3), FixedRun(2), 10**4, 5, seed).successes.values).all()
    assert sorted(path.name for path in Path().iterdir()) == ["results", "stores.txt"]


def test_a_url_that_needs_options_is_not_handed_on_without_them(tmp_path, capsys):
    words = [f"store=memory://{tmp_path.name}/s.zarr", "horizon=10", "cluster=inline", "--list-stores"]
    assert main([*words, "plain.txt"]) == 0
    assert main([*words, "options.txt", "+storage_options.endpoint_url=elsewhere"]) == 0
    assert Path("plain.txt").read_text().startswith("memory://")
    assert Path("options.txt").read_text() == ""
    assert "needs storage_options" in capsys.readouterr().err
    assert main([*words, "no/folder.txt"]) == 2


def test_listing_the_stores_replaces_no_other_text(capsys):
    Path("notes.txt").write_text("s.zarr\nprecious\n")
    words = ["store=s.zarr", "horizon=10", "cluster=inline", "--list-stores"]

    assert main([*words, "notes.txt"]) == main([*words, "no/folder.txt"]) == main([*words, "."]) == 2
    assert "notes.txt holds other text" in capsys.readouterr().err
    assert Path("notes.txt").read_text() == "s.zarr\nprecious\n"
    assert not Path("s.zarr").exists()
    assert main([*words, "stores.txt"]) == main([*words, "stores.txt"]) == 0


def test_the_command_that_a_store_keeps_can_be_pasted():
    Path("venv").mkdir()
    assert main(["--list-stores", "venv/stores-1", "store=s.zarr", "horizon=10", "cluster=inline"]) == 0
    (kept,) = json.loads(xr.open_zarr("s.zarr").attrs["commands"])
    Path("venv").rename("elsewhere")

    assert kept["command"] == "longrun-sweep store=s.zarr horizon=10 cluster=inline"
    assert main(shlex.split(kept["command"])[1:]) == 0


@pytest.mark.parametrize("text", ["2024_001", "1.10", "1e3", "0123", "12", "+5"])
@pytest.mark.parametrize("where", ["typed", "in the cluster's file", "in an experiment", "in its grid"])
def test_text_that_looks_like_a_number_is_kept_as_written(text, where, own_conf):
    top = f"store: {text}\nstorage_options: {{password: {text}, port: 2_2}}\n"
    own = f"account: {text}, prologue: [{text}, ls], jobs: 1_0"
    swept = own.replace("[", "[[").replace("]", "]]")
    folder = own_conf({
        "cluster/site.yaml": f"{{name: slurm, {own}}}",
        "experiment/2024_001.yaml": top,
        "experiment/block.yaml": f"{top}cluster: {{{own}}}",
        "experiment/grid.yaml": f"{top}hydra: {{sweeper: {{params: {{cluster: {{{swept}}}}}}}}}",
    })  # fmt: skip
    line = {
        "typed": f"cluster=slurm cluster.account={text} cluster.prologue=[{text},ls] cluster.jobs=1_0 "
        f"store={text} +storage_options.password={text} +storage_options.port=2_2",
        "in the cluster's file": "cluster=site experiment=2024_001",
        "in an experiment": "cluster=slurm experiment=block",
        "in its grid": "cluster=slurm experiment=grid",
    }[where]

    (request,), cluster, _ = read_sweep(line.split(), [folder])

    assert (cluster["account"], cluster["prologue"], cluster["jobs"]) == (text, [text, "ls"], 10)
    assert (request.store, request.storage_options) == (text, {"password": text, "port": 22})


@pytest.mark.parametrize("line", ["dry_run=true", "--cfg job", "--help"])
def test_a_look_writes_and_lists_nothing(line):
    assert main([*line.split(), "--list-stores", "stores.txt"]) == 0
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "file", ["_target_: my_rules.patient", f"_target_: {CUSTOM}\nstay: my_rules.patient"]
)
def test_a_rules_settings_are_keys_although_its_file_leaves_them_out(own_conf, file):
    folder = own_conf({
        "my_rules.py": "def patient(successes, failures, run, arm, k=2):\n    return run < k",
        "policy/patient.yaml": file,
    })  # fmt: skip
    words = ["policy=patient,fixed_run", "policy.k=3", "policy.max_horizon=100"]

    own, built_in = read_sweep(words, [folder]).requests[0].policies

    assert (own.parameters()["k"], own.last_pull(10**9), built_in) == (3, 100, FixedRun(3))
    assert main(["-cd", str(folder), "policy=patient", "policy.run=3"]) == 2


def test_a_refused_horizon_is_given_as_it_would_be_typed(capsys):
    words = ["store=s.zarr", "replicates=0", "checkpoints=1"]
    assert (main([*words, "horizon=1e12"]), main(words)) == (0, 2)
    assert "its horizon is 1e12, and this sweep's is 1e9. Use horizon=1e12," in capsys.readouterr().err


@pytest.mark.heavy
def test_a_users_rule_runs_on_workers_and_an_edit_gets_a_new_store(own_conf):
    def sweep(rule, cluster):
        folder = own_conf({
            "own_rules.py": f"def patient(successes, failures, run, arm):\n    return {rule}",
            "policy/patient.yaml": "_target_: own_rules.patient",
        })  # fmt: skip
        words = ["-cd", folder, "policy=patient", "horizon=100", "replicates=4", *cluster.split()]
        command = [Path(sys.executable).with_name("longrun-sweep"), *words, "--list-stores", "stores.txt"]
        Path("stores.txt").unlink(missing_ok=True)
        subprocess.run(command, check=True)
        return xr.open_zarr(Path("stores.txt").read_text().strip()).arms.sel(n=100).values

    assert (sweep("run > -1", "cluster.workers=1") == 1).all()
    assert (sweep("run < -1", "cluster=inline") == 100).all()


def test_an_experiment_s_answer_reaches_its_request_whole(own_conf):
    declared = (
        "answer: {measure: gap, by: [policy_name], groups: [{name: 'Runs, at last', rule_kind: [run]}]}"
    )
    folder = own_conf({"experiment/mine.yaml": declared})
    words = [
        "experiment=mine",
        "answer.measure=regret",
        "answer.by=[policy_name,policy_k]",
        "+answer.horizons=3",
    ]
    (request,) = read_sweep(words, [folder]).requests

    answer = json.loads(request.answer)
    assert (answer["measure"], answer["by"], answer["horizons"]) == ("regret", ["policy_name", "policy_k"], 3)
    assert answer["groups"] == [{"name": "Runs, at last", "rule_kind": ["run"]}]


def test_a_clock_is_swept_like_any_other_key():
    (request,) = read_sweep(["policy=cbt,horizon_index", "policy.clock=null,pulls,stay"]).requests
    assert sorted(str(policy.clock) for policy in request.policies) == sorted(2 * ["None", "pulls", "stay"])
