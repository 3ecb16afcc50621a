"""Sweeps built in memory, in the store's shape."""

import numpy as np
import xarray as xr

from analysis.dataset import SIMULATED
from pipeline import exact, simulate
from pipeline.simulation import checkpoint_grid

CURVE = ("prior", "policy", "n")
SAMPLE = ("prior", "policy", "replicate", "n")


def dataset(n, regret=None, expected=None, c=1.0, **variables):
    """Return a sweep from regrets over SAMPLE, exact ones over CURVE, or both."""
    n = np.asarray(n, dtype=np.int64)
    priors, policies = np.shape(expected if regret is None else regret)[:2]
    if regret is not None:
        regret = np.asarray(regret, dtype=float)
        variables |= {"pseudo_regret": (SAMPLE, regret), "successes": (SAMPLE, c * n - regret)}
    if expected is not None:
        variables["expected_regret"] = (CURVE, np.array(expected, dtype=float))
    coords = {
        "prior": [f"prior{i}" for i in range(priors)],
        "policy": [f"p{j}" for j in range(policies)],
        "n": n,
    }
    return xr.Dataset({"c": ("prior", np.full(priors, c)), **variables}, coords)


def exact_sweep(priors, policies, horizon):
    """Return exact curves and theory, as a sweep with no replicates stores them."""
    n = checkpoint_grid(horizon, 4)
    expected = [
        [exact.exact_curves(prior, policy, n).expected_regret for policy in policies] for prior in priors
    ]
    facts = [
        [
            exact.verdict(prior, policy)._asdict() | exact.predicted_rate(prior, policy)._asdict()
            for policy in policies
        ]
        for prior in priors
    ]
    theory = {name: (CURVE[:2], [[cell[name] for cell in row] for row in facts]) for name in facts[0][0]}
    ds = dataset(n, expected=expected, **theory).assign(c=("prior", [prior.c for prior in priors]))
    return ds.assign_coords(
        prior=[prior.label for prior in priors],
        policy=[policy.label for policy in policies],
        prior_name=("prior", [prior.name for prior in priors]),
        policy_name=("policy", [policy.name for policy in policies]),
        m_dist_name=(
            "policy",
            [policy.m_dist.name if policy.name == "random_run" else "" for policy in policies],
        ),
        policy_k=("policy", [getattr(policy, "k", np.nan) for policy in policies]),
    )


def repeated(prior, policy, horizon, repeats, replicates, checkpoints=1):
    """Return independent repeats of one cell, laid along `prior`, beside its exact curve."""
    paths = simulate(prior, policy, horizon, repeats * replicates, checkpoints=checkpoints)
    n = paths["n"].values
    shaped = {name: paths[name].values.reshape(repeats, 1, replicates, len(n)) for name in SIMULATED}
    expected = np.broadcast_to(exact.expected_regret(prior, policy, n), (repeats, 1, len(n)))
    ds = dataset(n, shaped["pseudo_regret"], expected, prior.c)
    ds = ds.assign(
        {fact: paths[fact].item() for fact in ("lightest_atom", "limit_kind", "policy_single_path")}
    )
    return ds.assign(successes=(SAMPLE, shaped["successes"]), arms=(SAMPLE, shaped["arms"]))
