"""Contracts that hold for every file of conf/, from the moment that it exists."""

import inspect
import pkgutil
from dataclasses import fields

import numpy as np
import pytest
from omegaconf import OmegaConf

from pipeline import simulate
from pipeline.cli import main
from pipeline.exact import exact_curves
from pipeline.grid.folders import BUILT_IN, option_files
from pipeline.policies import FixedRun
from pipeline.policies.base import Kind
from pipeline.policies.clocks import CLOCKS
from pipeline.priors import Beta, Uniform
from pipeline.sweeps import Request
from tests.grid.test_grammar import only

# What an option needs beside its name.
REQUIRED = {
    "prior=empirical": "prior.path=${conf:data/simulated_arms.csv}",
    "m_dist": "policy=random_run",
    "m_dist=scipy": "policy=random_run m_dist.law=nbinom +m_dist.n=3 +m_dist.p=0.9 +m_dist.loc=1",
}
MODELS = [
    (group, name) for group in ("prior", "policy", "m_dist") for name in option_files([BUILT_IN], group)
]
EXPERIMENTS = option_files([BUILT_IN], "experiment")


def overrides(group, name):
    return f"{group}={name} {REQUIRED.get(f'{group}={name}', REQUIRED.get(group, ''))}"


def written(path):
    return OmegaConf.to_container(OmegaConf.load(BUILT_IN / path))


@pytest.mark.parametrize(("group", "name"), MODELS)
def test_a_file_states_its_classes_name_and_defaults(group, name):
    config = written(f"{group}/{name}.yaml")
    model = pkgutil.resolve_name(config.pop("_target_"))
    assert model.name == name
    parameters = [p for p in inspect.signature(model).parameters.values() if p.kind is not p.VAR_KEYWORD]
    assert {p.name for p in parameters} <= config.keys()
    for parameter in parameters:
        value = config[parameter.name]
        if parameter.default is not parameter.empty and "${" not in str(value):
            default = getattr(model, parameter.name, None) if parameter.default is None else parameter.default
            assert default == (tuple(value) if isinstance(value, list) else value)


@pytest.mark.parametrize(("group", "name"), MODELS)
def test_an_option_builds_and_simulates(group, name):
    request = only(overrides(group, name))
    (prior,), (policy,) = request.priors, request.policies
    assert name in f"{prior.label} {policy.label}"
    paths = simulate(prior, policy, horizon=300, replicates=400, checkpoints=[1, 30])
    assert ((paths.successes >= 0) & (paths.successes <= paths.n)).all()
    assert ((paths.arms >= 1) & (paths.arms <= paths.n)).all()
    # Regret less pseudo-regret is a martingale with steps of variance at most 1/4: five standard errors.
    noise = (prior.c * paths.n - paths.successes - paths.pseudo_regret).mean("replicate")
    assert (abs(noise) < 5 * np.sqrt(paths.n / 4 / 400)).all()


def policy_lines():
    """Yield the overrides for each policy, each law of M, and each clock of a policy that takes one."""
    for name in option_files([BUILT_IN], "policy"):
        yield f"policy={name}"
        if "clock" in written(f"policy/{name}.yaml"):
            yield from (f"policy={name} policy.clock={clock}" for clock in CLOCKS)
    yield from (overrides("m_dist", name) for name in option_files([BUILT_IN], "m_dist"))


@pytest.mark.parametrize("line", list(policy_lines()))
def test_a_policys_exact_regret_is_that_of_its_simulation(line):
    (policy,) = only(line).policies
    prior, n, replicates = Beta(2, 3), [30, 1000], 4000
    exact = exact_curves(prior, policy, n).expected_regret
    assert np.isfinite(exact).all() == (policy.kind in (Kind.RUN, Kind.BOUNDARY))
    if np.isfinite(exact).all():
        regret = simulate(prior, policy, n[-1], replicates, checkpoints=n).pseudo_regret.sel(n=n).squeeze()
        # Regret at such n has little skew, so five standard errors are a false alarm once in a million.
        mean, reach = regret.mean("replicate").values, 5 * regret.std("replicate").values / replicates**0.5
        assert (abs(mean - exact) < reach).all()
        assert (abs(mean - 1.1 * exact) > reach).all()


@pytest.mark.parametrize("name", option_files([BUILT_IN], "prior"))
def test_every_prior_can_be_assumed(name):
    required = REQUIRED.get(f"prior={name}", "")
    (policy,) = only(f"policy=gittins assumed={name} {required.replace('prior.', 'assumed.')}").policies
    assert (policy.assumed,) == only(f"prior={name} {required}").priors


def test_every_option_of_a_request_is_a_setting_with_its_default():
    config, default = written("config.yaml"), Request([Uniform()], [FixedRun()])
    for name in {field.name for field in fields(Request)} - {"priors", "policies", "experiment"}:
        assert (config[name] or None) == (getattr(default, name) or None)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_an_experiment_says_what_it_asks_and_passes_a_dry_run(name, capsys):
    assert written(f"experiment/{name}.yaml")["question"].endswith("?")
    assert main([f"experiment={name}", "dry_run=true"]) == 0
    assert f"{name}-" in capsys.readouterr().out
