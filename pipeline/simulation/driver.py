"""Simulates one cell, by handing it to its policy's family.

A family is a module of this package with two functions:
`fill(prior, policy, checkpoints, streams, paths)` writes the first len(checkpoints) columns of `paths`, and
`seconds(prior, policy, checkpoints)` estimates one replicate's CPU time, quickly and without compiling.
"""

import hashlib
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from pipeline.checks import InputError, whole_number
from pipeline.policies.base import Policy, check_cell
from pipeline.priors.base import Prior
from pipeline.simulation.checkpoints import Checkpoints, CheckpointSpec, checkpoint_grid
from pipeline.simulation.paths import Paths, Streams

if TYPE_CHECKING:
    import xarray as xr

# Raise this whenever a cell's draws change, so that no store mixes two samplers.
SAMPLER_VERSION = 3
MAX_SEED = 2**64 - 1
MAX_REPLICATES = 10**9
MAX_BYTES_IN_MEMORY = 16 * 2**30
HOPELESS_SECONDS = 24 * 3600
# Python sees Ctrl-C only between calls to a kernel.
_SECONDS_PER_CALL = 0.5


def _family(policy: Policy) -> ModuleType:
    return import_module(f"pipeline.simulation.{policy.family}")


def _reached(policy: Policy, checkpoints: Checkpoints) -> Checkpoints:
    return checkpoints[: np.searchsorted(checkpoints, policy.last_pull(int(checkpoints[-1])), side="right")]


def seconds_per_replicate(prior: Prior, policy: Policy, checkpoints: Checkpoints) -> float:
    """Estimate one replicate's CPU time. Raise InputError for a cell that is past a limit, or hopeless."""
    reached = _reached(policy, checkpoints)
    seconds = _family(policy).seconds(prior, policy, reached) if len(reached) else 0.0
    if seconds > HOPELESS_SECONDS:
        remedy = (
            "policy.max_horizon to stop it early" if hasattr(policy, "max_horizon") else "a shorter horizon"
        )
        raise InputError(
            f"{policy.label} on {prior.label} would take about {seconds / 3600:.2g} hours a replicate to "
            f"reach {reached[-1]:.3g} pulls, and the limit is {HOPELESS_SECONDS // 3600}. Use {remedy}."
        )
    return max(seconds, 1e-8 * len(checkpoints))


def sample_paths(
    prior: Prior, policy: Policy, checkpoints: Checkpoints, seed: int, replicates: range
) -> Paths:
    """Simulate these consecutive replicates. Each row depends on its own number, and not on the others."""
    identity = hashlib.sha256(f"{seed}\n{prior.label}\n{policy.label}".encode()).digest()
    key = np.frombuffer(identity, dtype="<u8").astype(np.uint64)
    paths = Paths(*np.full((len(Paths._fields), len(replicates), len(checkpoints)), np.nan))
    reached = _reached(policy, checkpoints)
    step = max(1, int(_SECONDS_PER_CALL / seconds_per_replicate(prior, policy, checkpoints)))
    for row in range(0, len(replicates) if len(reached) else 0, step):
        rows = Paths(*(array[row : row + step] for array in paths))
        _family(policy).fill(prior, policy, reached, Streams(key, replicates[row]), rows)
    return paths


def simulate(
    prior: Prior,
    policy: Policy,
    horizon: int = 10**9,
    replicates: int = 200,
    seed: int = 0,
    checkpoints: CheckpointSpec = 4,
) -> "xr.Dataset":
    """Return `successes`, `arms` and `pseudo_regret` over (replicate, n), exactly as a sweep stores them."""
    import xarray as xr

    check_cell(prior, policy)
    if reason := policy.undefined_reason(prior):
        raise InputError(f"{policy.label} is undefined on {prior.label}: {reason}")
    grid = checkpoint_grid(horizon, checkpoints)
    replicates = whole_number("replicates", replicates, 0, MAX_REPLICATES)
    seed = whole_number("seed", seed, 0, MAX_SEED)
    size = 8 * len(Paths._fields) * replicates * len(grid)
    if size > MAX_BYTES_IN_MEMORY:
        raise InputError(
            f"{replicates:,} replicates at {len(grid):,} checkpoints need {size / 2**30:,.0f} GiB, and the "
            f"limit in memory is {MAX_BYTES_IN_MEMORY // 2**30}. Use fewer, or pipeline.sweep with a store."
        )
    paths = sample_paths(prior, policy, grid, seed, range(replicates))
    return xr.Dataset(
        {name: (("replicate", "n"), array) for name, array in paths._asdict().items()},
        {
            "replicate": np.arange(replicates),
            "n": grid,
            "prior": prior.label,
            "policy": policy.label,
            "c": prior.c,
            "policy_single_path": policy.single_path,
        },
        {"seed": seed, "sampler_version": SAMPLER_VERSION},
    )
