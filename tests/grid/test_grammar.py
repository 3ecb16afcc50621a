"""Command lines give the cells that Hydra's grammar promises."""

import itertools
import shlex
from decimal import Decimal

import hydra
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from omegaconf import OmegaConf

from pipeline.grid.axes import parse
from pipeline.grid.expansion import config_text, read_sweep
from pipeline.grid.folders import BUILT_IN
from pipeline.policies import FixedRun, GrowingRun, RandomRun, m_dist
from pipeline.priors import Beta, Discrete, Uniform
from pipeline.sweeps import Request


def requests(line, *folders):
    return read_sweep(shlex.split(line), folders).requests


def only(line, *folders):
    (request,) = requests(line, *folders)
    return request


def fixed_runs(*ks):
    return tuple(map(FixedRun, ks))


def test_no_overrides_give_the_python_defaults():
    request, default = only(""), Request([Uniform()], [FixedRun()])
    assert repr(request) == repr(default)


def test_a_swept_key_applies_to_the_cells_that_have_it():
    request = only("prior=uniform,beta prior.b=1,2,3 policy=fixed_run,growing_run policy.k=range(1,7)")
    assert request.priors == (Beta(1, 1), Beta(1, 2), Beta(1, 3), Uniform())
    assert request.policies == (*fixed_runs(1, 2, 3, 4, 5, 6), GrowingRun())


def test_m_dist_multiplies_random_run_alone():
    request = only(
        "policy=random_run,fixed_run m_dist=constant,poisson,tail,mass m_dist.alpha=1,2 m_dist.k=3"
    )
    laws = [
        m_dist.Constant(3),
        m_dist.Mass(1),
        m_dist.Mass(2),
        m_dist.Poisson(),
        m_dist.Tail(1),
        m_dist.Tail(2),
    ]
    assert request.policies == (FixedRun(1), *map(RandomRun, laws))


@pytest.mark.parametrize(
    ("line", "ks"),
    [
        ("policy.k=1,1.0,1", [1]),
        ("policy.k=choice(10,2)", [2, 10]),
        ("policy.k=range(5,1,-2)", [3, 5]),
        ("policy.k=range(1e3,3e3,1e3)", [1000, 2000]),
        ("policy.k=1,range(10,30,10),10", [1, 10, 20]),
        ("policy.k=int(range(1,3))", [1, 2]),
        ("policy.k=shuffle(range(1,4))", [1, 2, 3]),
        ("policy.k=sort(range(1,10,4),reverse=true)", [1, 5, 9]),
        ("policy.k=sort(3,1)", [1, 3]),
        ("policy.k=tag(fast,choice(1,2))", [1, 2]),
        ("policy.k=2 policy.k=3", [3]),
        ("++policy.k=4", [4]),
        ("policy.k=5 ~policy.k", [1]),
        ("seed=7 policy.k=${seed}", [7]),
        ("seed=7 policy.k=${..seed},2", [2, 7]),
        ("+x=2,3 policy.k=${x}", [2, 3]),
        ("\"policy.k='${oc.decode:${oc.env:NO_SUCH_VARIABLE,8}}'\"", [8]),
        ("+hydra.sweeper.params.policy.k=range(1,3)", [1, 2]),
        ("\"+hydra.sweeper.params.policy.k='4,5'\"", [4, 5]),
    ],
)
def test_ways_to_write_a_sweep(line, ks):
    assert only(line).policies == fixed_runs(*ks)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(
    st.integers(-50, 50), st.integers(1, 30), st.integers(1, 12), st.integers(0, 4), st.sampled_from([1, -1])
)
def test_a_range_of_decimals_is_exact(start, step, count, places, sign):
    decimals = [Decimal(start + sign * i * step).scaleb(-places) for i in range(count + 1)]
    axis = parse(f"x=range({decimals[0]},{decimals[-1]},{decimals[1] - decimals[0]})")
    assert list(axis.values) == [float(number) for number in decimals[:-1]]
    assert axis.count == count


def test_glob_picks_options():
    names = {p.name for p in only("policy=glob(*_run,exclude=[heavy*,success*])").policies}
    assert names == {"fixed_run", "growing_run", "random_run"}


def test_lists_are_values_and_can_be_swept():
    priors = only(
        "prior=discrete prior.values=[0.1,0.9],[0.2,0.8] prior.weights.0=0.3 prior.weights.1=0.7"
    ).priors
    assert priors == (Discrete([0.1, 0.9], [0.3, 0.7]), Discrete([0.2, 0.8], [0.3, 0.7]))
    assert only("horizon=1_000 checkpoints=[10,1e2]").grid.tolist() == [10, 100, 1000]


def test_forcing_a_key_leaves_alone_the_cells_that_cannot_take_it():
    assert only("policy=fixed_run,growing_run ++policy.k=3").policies == (FixedRun(3), GrowingRun())


def test_each_seed_and_horizon_gets_a_store():
    assert len({request.target for request in requests("seed=1,2 horizon=1e3,1e4")}) == 4
    named = requests("seed=1,2 horizon=1e6 store=s${seed}-${horizon}.zarr")
    assert [(r.seed, r.target) for r in named] == [(1, "s1-1000000.zarr"), (2, "s2-1000000.zarr")]


def test_a_policy_tied_to_its_prior_runs_on_that_prior_alone():
    tied = requests("prior=beta prior.a=1,2 prior.b=2,3 policy.k=${prior.b}")
    assert [(r.priors, r.policies) for r in tied] == [
        ((Beta(1, b), Beta(2, b)), fixed_runs(b)) for b in (2, 3)
    ]


def test_a_store_can_be_named_after_a_parameter():
    split = requests("prior=beta prior.b=1,2 policy.k=1,2 store=b${prior.b}")
    assert [(r.target, r.priors, r.cells) for r in split] == [(f"b{b}", (Beta(1, b),), 2) for b in (1, 2)]


@pytest.mark.parametrize(
    "path", ["résultats/run (2).zarr", "a=b.zarr", "s3://bucket/a.zarr", "~/my run.zarr"]
)
def test_a_path_needs_no_hydra_quoting(path):
    assert read_sweep([f"store={path}"]).requests[0].store == path


def test_the_cluster_and_the_other_settings_arrive():
    line = "cluster=slurm cluster.jobs=50 dry_run=true exact=false max_cpu_hours=2 +storage_options.anon=true"
    (request,), cluster, dry_run = read_sweep(line.split())
    assert (cluster["name"], cluster["jobs"], dry_run) == ("slurm", 50, True)
    assert (request.exact, request.max_cpu_hours, request.storage_options) == (False, 2, {"anon": True})


def test_cells_equal_those_that_hydra_composes_one_by_one():
    axes = {
        "prior": ["beta", "logit_normal"],
        "prior.c": ["0.5", "${m_dist.alpha}"],
        "policy": ["random_run"],
        "m_dist": ["tail", "mass"],
    }
    with hydra.initialize_config_dir(str(BUILT_IN), version_base="1.3"):
        jobs = [
            hydra.compose("config", [f"{key}={value}" for key, value in zip(axes, values, strict=True)])
            for values in itertools.product(*axes.values())
        ]
    theirs = {(hydra.utils.instantiate(job.prior), hydra.utils.instantiate(job.policy)) for job in jobs}
    request = only(" ".join(f"{key}={','.join(values)}" for key, values in axes.items()))
    assert set(itertools.product(request.priors, request.policies)) == theirs
    assert len(theirs) == 8


def test_cfg_prints_what_hydra_composes():
    overrides = ["prior=beta", "prior.b=${seed}", "seed=3", "cluster=pbs", "horizon=1e6"]
    with hydra.initialize_config_dir(str(BUILT_IN), version_base="1.3"):
        job = hydra.compose("config", overrides)
    for resolve in (False, True):
        theirs = OmegaConf.to_container(job, resolve=resolve) | {"experiment": "sweep"}
        del theirs["m_dist"]
        del theirs["assumed"]  # shown in the policy, as m_dist is
        assert yaml.safe_load(config_text(overrides, resolve=resolve)) == theirs


def test_cfg_lists_a_sweep_and_hides_credentials():
    text = config_text(["policy.k=1,2", "seed=1,2", "+storage_options.secret=hunter2"])
    documents = list(yaml.safe_load_all(text))
    assert [(d["seed"], [p["k"] for p in d["policies"]]) for d in documents] == [(1, [1, 2]), (2, [1, 2])]
    assert "hunter2" not in text


def test_cfg_does_not_print_a_password_that_a_store_s_url_takes_from_the_environment(monkeypatch):
    monkeypatch.setenv("WORD", "hunter2")
    text = config_text(["store='memory://ann:${oc.env:WORD}@host/s.zarr'"], resolve=True)
    assert yaml.safe_load(text)["store"] == "memory://host/s.zarr"
